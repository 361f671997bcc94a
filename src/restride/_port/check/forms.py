"""What each hole of a call may hold, by the signatures in torch's dialect."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._dialects.table import Overload
from restride._errors import Error
from restride._port.check.calls import Call
from restride._port.check.facts import SEQUENCES, Fact, widened
from restride._port.check.running import compiled

_INDEX_PARAMETERS = ("index", "indices", "mask", "repeats", "tensor_indices_or_sections", "key")
# The forms that each kind of parameter takes.
_BY_LABEL = {
    "a tensor": ["tensor"],
    "a list of tensors": ["tensors"],
    "int": ["int"],
    "number": ["int"],
    "ints": ["ints"],
    "int or ints": ["int", "ints"],
    "a string": ["text"],
}
# The forms that each kind of fact allows. The other kinds allow any.
_BY_FACT = {
    "tensor": ("tensor", "index", "int", "tensors"),
    "operand": ("tensor", "index", "int"),
    "int": ("int",),
    "text": ("text",),
    **dict.fromkeys(SEQUENCES, ("ints", "tensors")),
}


class Form(NamedTuple):
    kind: str  # tensor, tensors, index (a tensor whose values matter), int, ints or text
    parameter: str


class _Hole:
    def __init__(self, number: int, is_spread: bool = False) -> None:
        self.number, self.is_spread = number, is_spread

    def __neg__(self) -> "_Hole":
        return self

    def __iter__(self) -> Iterator["_Hole"]:
        yield _Hole(self.number, is_spread=True)


class _Anything:
    """Stands for `torch`, in a constant such as `torch.channels_last`."""

    def __getattr__(self, name: str) -> "_Anything":
        return self


def arguments_of(call: Call, values: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The call's arguments, with these values in its holes."""
    parts = call.arguments
    if call.name == "__getitem__":
        parts = (parts[0], f"key[{parts[1]}]")
    names = {f"v{i}": value for i, value in enumerate(values)}
    names |= {"collect": lambda *a, **k: (a, k), "key": np.s_, "torch": _Anything()}
    return eval(compiled(f"collect({', '.join(parts)})"), names)  # type: ignore[no-any-return]


def overloads_of(call: Call) -> Iterator[tuple[Overload, dict[str, Any]]]:
    """The signatures that have the call's keywords and its number of arguments."""
    try:
        args, kwargs = arguments_of(call, [_Hole(i) for i in range(len(call.facts))])
    except (TypeError, SyntaxError):  # as for **options, or a keyword that is given twice
        return
    for overload in call.api.overloads:
        try:
            yield overload, overload.bind(args, kwargs).arguments
        except Error:
            continue


@functools.lru_cache(4096)
def readings(call: Call) -> list[tuple[Form, ...]]:
    """Each likely way to fill the holes. An unknown value is taken for a tensor only where
    nothing else will do."""
    found: dict[tuple[Form, ...], int] = {}
    for overload, arguments in overloads_of(call):
        choices: dict[int, list[Form]] = {}
        for name, value in arguments.items():
            kind = overload.kinds.get(name)
            label = kind.label.removesuffix(" or None") if kind else ""
            if (call.name, name) == ("embedding", "input"):
                name, label = "indices", "a tensor"
            for number, kinds in _holes_in(value, label, name, call.facts):
                allowed = _BY_FACT.get(widened(call.facts[number]).kind, kinds)
                choices.setdefault(number, [Form(k, name) for k in kinds if k in allowed])
        each = [choices.get(number, []) for number in range(len(call.facts))]
        for forms in itertools.islice(itertools.product(*each), 8):
            found[forms] = sum(
                (fact.kind == "tensor") != (form.kind in ("tensor", "index"))
                for fact, form in zip(call.facts, forms, strict=True)
            )
    return [forms for forms, guesses in found.items() if guesses == min(found.values())]


def _holes_in(
    value: Any, label: str, name: str, facts: Sequence[Fact]
) -> Iterator[tuple[int, list[str]]]:
    if isinstance(value, _Hole):
        kinds = _BY_LABEL.get(label, []) if label else _unlabelled(name, facts[value.number])
        if value.is_spread:  # an item of a sequence, or perhaps several arguments
            kinds = [f"{kind}s" for kind in kinds if kind in ("int", "tensor")]
        is_index = kinds == ["tensor"] and name in _INDEX_PARAMETERS
        yield value.number, ["index"] if is_index else kinds
    elif isinstance(value, slice):
        for part in (value.start, value.stop, value.step):
            yield from _holes_in(part, "int", "step" if part is value.step else "bound", facts)
    elif isinstance(value, list | tuple | dict):
        inner = {"a list of tensors": "a tensor", "": ""}.get(label, "int")
        inner = "int" if name == "key" and isinstance(value, list) else inner
        for item in value.values() if isinstance(value, dict) else value:
            yield from _holes_in(item, inner, name, facts)


def _unlabelled(name: str, fact: Fact) -> list[str]:
    if name in ("input", "tensors", "operands", "x") or fact.kind in ("tensor", "index"):
        return ["tensor"]
    return ["ints"] if fact.kind == "list" else ["int"]


def data_holes(call: Call) -> set[int]:
    """The holes whose tensors are moved. The values of the others' are indices or sizes."""
    first = next(iter(readings(call)), ())
    return {i for i, form in enumerate(first) if form.kind in ("tensor", "tensors")}
