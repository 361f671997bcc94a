"""One layout call in the source, and the ways to read it as a step.

Its constant arguments are values. Every other argument is a `Hole`, which stands for the user's
code. A reading gives each hole a role, such as "tensor" or "axis", from the entry's meaning.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any, NamedTuple

from restride._dialects.meaning import Meaning
from restride._dialects.table import Api, Overload
from restride._errors import Error
from restride._port.translate.facts import DTYPE, INT, INTS, OTHER, TENSOR, TENSORS, ValueFact
from restride._port.translate.meanings import JOINS, KEY, QUERIES, STEPS, Parameter

TABLES = ("indices", "positions", "counts", "mask")  # roles of tensors whose values matter
# The kinds of value that may play each role.
KINDS = {
    **dict.fromkeys(("tensor", *TABLES), frozenset({TENSOR})),
    **dict.fromkeys(("int", "axis", "index"), frozenset({INT})),
    **dict.fromkeys(("ints", "axes"), frozenset({INTS})),
    "tensors": frozenset({TENSORS}),
    "dtype": frozenset({DTYPE}),
    "number": frozenset({INT, OTHER}),
    "ignored": ValueFact().kinds,
}
OPERANDS = ("tensor", "tensors")
# Parameters that change no value. The other frameworks place a new tensor by themselves.
_IGNORED = ("name", "non_blocking", "blocking", "output_size")
DEVICES = ("device", "place")
_MAX_ROLE_CHOICES = 4
_PLURALS: dict[tuple[str, ...], tuple[str, ...]] = {("int",): ("ints",), ("axis",): ("axes",)}


@dataclass(frozen=True)
class Hole:
    name: str

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Starred:
    hole: Hole


@dataclass(frozen=True)
class TensorMember:
    """A tensor's `shape` or `dtype`."""

    hole: Hole
    name: str


@dataclass(frozen=True)
class LayoutCall:
    api: Api
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    facts: Mapping[str, ValueFact]  # by hole
    named: frozenset[str]  # the holes that are plain variables
    counts: frozenset[str]  # those whose name suggests one number, and not a shape
    tables: frozenset[str]  # those whose name suggests a tensor of indices

    def call(self, values: Mapping[str, Any], api: Api | None = None) -> Any:
        return (api or self.api).run(*filled((self.args, dict(self.kwargs)), values))

    def with_facts(self, change: Callable[[ValueFact], ValueFact]) -> "LayoutCall":
        return replace(self, facts={name: change(fact) for name, fact in self.facts.items()})

    def with_constants(self) -> "LayoutCall":
        """Each argument whose value is known becomes that value. Operands stay."""
        operands = {hole.name for hole in holes_in(self.args[:1])}
        values = {
            name: fact.value
            for name, fact in self.facts.items()
            if fact.is_known and not (name in operands and fact.kinds & {TENSOR, TENSORS})
        }
        args, kwargs = filled((self.args, dict(self.kwargs)), values)
        facts = {name: fact for name, fact in self.facts.items() if name not in values}
        return replace(self, args=args, kwargs=kwargs, facts=facts)


def filled(thing: Any, values: Mapping[str, Any]) -> Any:
    """With these values in its holes. A member is looked up as "name.shape" or "name.dtype"."""
    if isinstance(thing, Hole):
        return values.get(thing.name, thing)
    if isinstance(thing, TensorMember):
        return values[f"{thing.hole}.{thing.name}"]
    if isinstance(thing, slice):
        return slice(*filled((thing.start, thing.stop, thing.step), values))
    if isinstance(thing, dict):
        return {key: filled(item, values) for key, item in thing.items()}
    if type(thing) not in (list, tuple):
        return thing
    items: list[Any] = []
    for item in thing:
        is_spread = isinstance(item, Starred) and item.hole.name in values
        items += values[item.hole.name] if is_spread else [filled(item, values)]
    return type(thing)(items)


def leaves_of(thing: Any) -> Iterator[Any]:
    if isinstance(thing, slice):
        thing = thing.start, thing.stop, thing.step
    if isinstance(thing, dict | list | tuple):
        for item in thing.values() if isinstance(thing, dict) else thing:
            yield from leaves_of(item)
    else:
        yield thing


def holes_in(thing: Any) -> list[Hole]:
    parts = [
        leaf.hole if isinstance(leaf, Starred | TensorMember) else leaf for leaf in leaves_of(thing)
    ]
    return [part for part in parts if isinstance(part, Hole)]


class Interpretation(NamedTuple):
    """With no meaning, the call is traced, and its canonical calls are translated."""

    roles: Mapping[str, str]  # by hole
    meaning: Meaning | None = None
    operand: Any = None
    given: Mapping[str, Any] = {}  # the entry's arguments by name, as the meaning refers to them


def bindings(site: LayoutCall) -> Iterator[tuple[Overload, dict[str, Any]]]:
    """Each signature that the arguments fit, with the arguments by name."""
    for overload in site.api.overloads:
        try:
            bound = overload.bind(site.args, site.kwargs)
        except Error:
            continue
        bound.apply_defaults()
        given = dict(bound.arguments)
        for name, parameter in overload.signature.parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL and len(given[name]) == 1:
                (only,) = given[name]
                given[name] = given[name] if isinstance(only, Starred) else only
        if not any(isinstance(value, Starred) for value in given.values()):
            yield overload, given


def interpretations(site: LayoutCall) -> list[Interpretation]:
    """Likeliest first."""
    found, fitting = [], list(bindings(site))
    for overload, given in fitting:
        for meaning in overload.meanings:
            if meaning.step not in QUERIES:
                readings = _by_meaning(site, meaning, dict(given))
                is_overloaded = meaning.step == "cast" and len(fitting) > 1
                found += [each for each in readings if not is_overloaded or _is_clear(site, each)]
    for overload, given in fitting:
        if not overload.converts or all(len(f.kinds) == 1 for f in list(site.facts.values())[1:]):
            found += _by_tracing(site, overload, given)
    return found


def _is_clear(site: LayoutCall, reading: Interpretation) -> bool:
    """`x.to(y)` may name a dtype, a device or a tensor, so the kind of y has to be known."""
    others = [name for name in list(site.facts)[1:] if reading.roles[name] != "ignored"]
    return all(len(site.facts[name].kinds) == 1 for name in others)


def _by_meaning(site: LayoutCall, meaning: Meaning, given: dict[str, Any]) -> list[Interpretation]:
    choices = _Choices(site)
    first, operand = next(iter(given.items()))
    unused = dict(given)
    given |= given.get("kwargs", {})  # as NumPy's `constant_values`
    if first in meaning.parameters.values():
        operand = None
    else:
        del unused[first]
        if not choices.add_operand(operand, meaning.step):
            return []
    for key, name in meaning.parameters.items():
        owner, _, member = name.partition(".")
        unused.pop(owner, None)
        if member and isinstance(given[owner], Hole):
            given[name] = TensorMember(given[owner], member)
            choices.add(given[owner], ("tensor",))
        elif member:
            return []
        else:
            choices.add_argument(given.get(name), STEPS[meaning.step].parameters[key])
    for name, value in unused.items():
        if name in _IGNORED or (name in DEVICES and meaning.step in ("full", "cast")):
            for hole in holes_in(value):
                choices.options.setdefault(hole.name, ("ignored",))
    return [Interpretation(roles, meaning, operand, given) for roles in choices.each()]


def _by_tracing(
    site: LayoutCall, overload: Overload, given: dict[str, Any]
) -> list[Interpretation]:
    """Only tensors may be unknown."""
    choices = _Choices(site)
    for i, (name, value) in enumerate(given.items()):
        label = overload.kinds[name].label if name in overload.kinds else ""
        starred = [leaf for leaf in leaves_of(value) if isinstance(leaf, Starred)]
        for hole in holes_in(value):
            fact = site.facts[hole.name]
            if not i or label == "a tensor" or fact.is_a(TENSOR) or fact.is_a(TENSORS):
                roles: tuple[str, ...] = OPERANDS[::-1] if "list" in label else OPERANDS
                if label == "a tensor" and not fact.is_a(TENSORS):
                    roles = ("tensor",)
                if not isinstance(value, Hole):
                    roles = ("tensors",) if Starred(hole) in starred else ("tensor",)
                choices.add(hole, roles)
    return [Interpretation(roles) for roles in choices.each()]


class _Choices:
    def __init__(self, site: LayoutCall) -> None:
        self.site = site
        self.options: dict[str, tuple[str, ...]] = {}

    def add(self, hole: Hole, roles: tuple[str, ...]) -> None:
        kinds = self.site.facts[hole.name].kinds
        roles = tuple([role for role in roles if KINDS[role] & kinds])
        if hole.name in self.options:  # the same variable again
            roles = tuple([r for r in self.options[hole.name] if KINDS[r] in map(KINDS.get, roles)])
        elif hole.name in self.site.counts:
            roles = tuple(sorted(roles, key=lambda role: INT not in KINDS[role]))
        self.options[hole.name] = roles

    def add_operand(self, operand: Any, step: str) -> bool:
        takes = ("tensors",) if step in JOINS else OPERANDS[: 1 + (step == "rearrange")]
        if isinstance(operand, Hole):
            self.add(operand, takes)
            return True
        is_list = "tensors" in takes and isinstance(operand, list | tuple) and len(operand) > 0
        if not is_list or not all(isinstance(item, Hole) for item in operand):
            return False
        for item in operand:
            self.add(item, ("tensor",))
        return True

    def add_argument(self, value: Any, parameter: Parameter) -> None:
        if isinstance(value, Hole):
            self.add(value, parameter.roles)
            return
        for part in value if parameter is KEY and isinstance(value, tuple) else [value]:
            is_entry = parameter is not KEY or isinstance(part, Hole)
            for leaf in leaves_of(part):
                if isinstance(leaf, Hole):
                    self.add(leaf, parameter.inner if is_entry else ("int",))
                elif isinstance(leaf, Starred):
                    self.add(leaf.hole, _PLURALS.get(parameter.inner, ()))

    def each(self) -> list[dict[str, str]]:
        if self.options.keys() != self.site.facts.keys():
            return []
        chosen = islice(product(*self.options.values()), _MAX_ROLE_CHOICES)
        return [dict(zip(self.options, roles, strict=True)) for roles in chosen]
