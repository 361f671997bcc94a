"""A verdict in words: the reason, and the example with each side's result."""

import ast
import functools
import math
import re
from typing import Any, NamedTuple

import numpy as np

from restride._dialects import dialect_named
from restride._errors import Error, fact_of
from restride._frontend.expressions import evaluate
from restride._graph.graph import value_of
from restride._port.check.calls import Call
from restride._port.check.running import PREFIXES, Outcome, Sample, Tensor, run
from restride._port.check.verdict import Verdict
from restride._port.translate import translate
from restride._support.language import words_of

_MAX_SHOWN = 24  # elements
_MAX_PIECES = 6


def say(key: str, lang: str, *values: Any, **fields: Any) -> str:
    return str(words_of(str(__package__))[key](lang, *values, **fields))


class Example(NamedTuple):
    code: str  # in torch
    inputs: dict[str, Tensor]
    ours: str
    theirs: str | None  # None where the target fails, or the dialect cannot say what it gives


def reason_for(call: Call, verdict: Verdict, target: str, lang: str) -> str:
    dialect, theirs = dialect_named(target), run(call.code, verdict.sample, target)
    root = dialect.root if ".Tensor." in call.path else PREFIXES[target]
    path = root + call.path.removeprefix("torch")
    api, name = dialect.apis.get(path), path.replace(".__getitem__", "[...]")
    if verdict.kind == "trap":
        trap = theirs.traps[0]
        return say("trap", lang, api=name, summary=trap.summary, condition=trap.condition)
    if verdict.kind == "limit":
        return str(theirs.limit(lang))
    if api is None or (api.role == "property" != call.api.role):
        return say("property" if api else "missing", lang, api=name)
    if verdict.kind == "differs":
        return say("differs", lang, api=name) + _reading(call, theirs, lang)
    taken = {key for o in api.overloads for key in (*o.signature.parameters, *o.aliases)}
    for argument in call.arguments:
        if (match := re.match(r"(\w+)=", argument)) and match[1] not in taken:
            return say("keyword", lang, api=name, keyword=match[1])
    error = theirs.error
    return say(
        "fails", lang, api=name, message=fact_of(error) if isinstance(error, Error) else error
    )


def _reading(call: Call, theirs: Outcome, lang: str) -> str:
    """The target's names for the numbers often show what it takes them for."""
    if not theirs.graph.uses or call.name == "__getitem__":
        return ""
    use = theirs.graph.uses[-1]
    given = list(use.overload.bind(use.args, use.kwargs).arguments.items())[1:]
    arguments = ", ".join(f"{key}={value!r}" for key, value in given)
    return say("read_as", lang, arguments=arguments) if given and "<" not in arguments else ""


def example_of(call: Call, verdict: Verdict, target: str, lang: str) -> Example:
    code, inputs = _written_out(call.code, verdict.sample)
    ours, theirs = (run(call.code, verdict.sample, f).result for f in ("torch", target))
    if verdict.kind != "differs":
        return Example(code, inputs, _shapes(ours, lang), None)
    if _shapes(ours, lang) == _shapes(theirs, lang) and _is_small(inputs):
        swapped = code.replace("torch.tensor(", "np.array(").replace(
            "torch.", f"{PREFIXES[target]}."
        )
        try:
            return Example(
                code, inputs, _values(code, inputs, "torch"), _values(swapped, inputs, target)
            )
        except Error:
            pass
    return Example(code, inputs, _shapes(ours, lang), _shapes(theirs, lang))


def _written_out(code: str, sample: Sample) -> tuple[str, dict[str, Tensor]]:
    inputs: dict[str, Tensor] = {}

    def text(value: Any) -> str:
        if isinstance(value, Tensor):
            if value.values is not None and value.size <= _MAX_SHOWN:
                return f"torch.tensor({value.array().tolist()})"
            name = "xyz"[len(inputs)] if len(inputs) < 3 else f"x{len(inputs)}"
            inputs[name] = value
            return name
        if isinstance(value, list | tuple):
            inner = ", ".join(map(text, value))
            return (
                f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(value) == 1)})"
            )
        return repr(value)

    texts = list(map(text, sample))
    return ast.unparse(ast.parse(re.sub(r"\bv(\d+)\b", lambda m: texts[int(m[1])], code))), inputs


def _is_small(inputs: dict[str, Tensor]) -> bool:
    return sum(x.size for x in inputs.values()) <= _MAX_SHOWN


def _shapes(result: Any, lang: str) -> str:
    if value := value_of(result):
        return say("shape", lang, value.layout.shape)
    if isinstance(result, np.ndarray):
        return say("shape", lang, result.shape)
    values = list(map(value_of, result)) if isinstance(result, list | tuple) else []
    if not values or not all(values):
        return repr(result)
    shapes = [str(value.layout.shape) for value in values[:_MAX_PIECES] if value]
    return say("shapes", lang, ", ".join(shapes + ["..."] * (len(values) > _MAX_PIECES)))


def _values(code: str, inputs: dict[str, Tensor], framework: str) -> str:
    """On inputs that hold 1, 2, 3, ..."""
    arrays, start = {}, 1
    for name, x in inputs.items():
        arrays[name] = np.arange(start, start + math.prod(x.shape)).reshape(x.shape)
        start += x.size
    result = evaluate(code, arrays, dialect=framework)
    pieces = result if isinstance(result, list | tuple) else [result]
    return ", ".join(str(np.asarray(piece).tolist()) for piece in pieces)


def translation_of(example: Example, target: str) -> str | None:
    inputs = example.inputs.items()
    if any(x.strides or x.values or not x.size for _, x in inputs):
        return None
    return _translated(example.code, tuple(inputs), target)


@functools.cache
def _translated(code: str, inputs: tuple[tuple[str, Tensor], ...], target: str) -> str | None:
    """For any lengths, since the example's are so short that they hide what the call does."""
    shapes = {name: [f"n{axis}" for axis in range(len(x.shape))] for name, x in inputs}
    dtypes = {name: x.dtype for name, x in inputs}
    try:
        return translate(code, to=target, shapes=shapes, dtypes=dtypes, dialect="torch").code
    except Error:
        return None
