"""Writing a step as one call of an entry that spells it, from the entry's own signature.

Required arguments go by position and the others by name, unless they have their default.
"""

import inspect
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from restride._dialects.meaning import Meaning
from restride._dialects.table import Api, Dialect, Overload
from restride._port.translate import meanings
from restride._port.translate.code import dtype_code, one_if_alike, scalar, sequence, table, tensor
from restride._port.translate.meanings import JOINS, LAYOUTS, STEPS, Parameter
from restride._port.translate.symbols import Spread, Unevaluated, is_listed
from restride._port.translate.writer import Proposals, Rule, Term

_MAX_FORMS = 6  # of one call, which are tried


class Spelling(NamedTuple):
    api: Api
    overload: Overload
    meaning: Meaning

    @property
    def is_variadic(self) -> bool:
        return any(p.kind is p.VAR_POSITIONAL for p in self.overload.signature.parameters.values())


@cache
def entry_rules(dialect: Dialect) -> dict[str, Rule]:
    found: dict[str, list[Spelling]] = {}
    for api in dialect.apis.values():
        for overload in api.overloads:
            if overload.is_spelling and api.dtypes.get("CPU") != ():
                for meaning in overload.meanings:
                    found.setdefault(meaning.step, []).append(Spelling(api, overload, meaning))
    return {step: partial(_propose, dialect, spellings) for step, spellings in found.items()}


def _propose(dialect: Dialect, spellings: list[Spelling], x: Term, **arguments: Any) -> Proposals:
    """A function suits a variable, and a method suits a chain."""
    is_whole = any(isinstance(v, tuple) and _is_lone_spread(v) for v in arguments.values())

    def rank(spelling: Spelling) -> tuple[bool, ...]:
        is_member = spelling.api.role in ("method", "property")
        return (
            is_member == x.is_named,
            not spelling.api.path.startswith(dialect.preferred),
            spelling.overload.meanings[0].step != spelling.meaning.step,
            spelling.is_variadic == is_whole,
        )

    for spelling in sorted(spellings, key=rank):
        yield from _calls(spelling, x, arguments)


def _is_lone_spread(values: tuple[Any, ...]) -> bool:
    return len(values) == 1 and isinstance(values[0], Spread)


def _calls(spelling: Spelling, x: Term, arguments: Mapping[str, Any]) -> Iterator[str]:
    api, overload, (step, mapped, constants) = spelling
    kinds = STEPS[step].parameters
    if any(repr(kinds[key].read(v)) != repr(arguments[key]) for key, v in constants.items()):
        return
    keys = {name: key for key, name in mapped.items()}
    first, *parameters = overload.signature.parameters.values()
    operand = x.name
    if first.kind is first.VAR_POSITIONAL:
        operand = ", ".join(map(repr, x.items)) if x.items else f"*{x}"
    options = [
        _options(p, kinds[keys[p.name]], x, arguments, keys[p.name]) if p.name in keys else [None]
        for p in parameters
    ]
    for chosen in islice(product(*options), _MAX_FORMS):
        parts, is_in_order = [], True
        for p, code in zip(parameters, chosen, strict=True):
            is_required = p.default is p.empty and p.kind is not p.KEYWORD_ONLY
            is_in_order &= code is not None and is_required and step not in JOINS
            if code is not None:
                parts.append(code if is_in_order else f"{p.name}={code}")
        yield api.written([operand, *parts])


def _options(
    parameter: inspect.Parameter, kind: Parameter, x: Term, arguments: Mapping[str, Any], key: str
) -> list[str | None]:
    """Ways to give one argument. None leaves it out."""
    value = arguments[key]
    if parameter.kind is parameter.VAR_POSITIONAL:
        if _is_lone_spread(value):
            return [value[0].code, repr(value[0])]
        return [", ".join(map(repr, value)) or "()"]
    forms: list[str | None] = list(_forms(kind, value, x, arguments.get("axis")))
    if parameter.default is parameter.empty:
        return forms
    is_nothing = value is None or (kind is meanings.NUMBER and forms[0] in ("0", "False"))
    default = parameter.default
    defaults = {repr(default), repr(list(default)) if isinstance(default, tuple) else None}
    return [None, *forms] if is_nothing or forms[0] in defaults else forms


def _forms(kind: Parameter, value: Any, x: Term, axis: Any) -> Iterator[str]:
    make = x.writer.target.dialect.sequence
    if value is None or isinstance(value, Unevaluated):
        yield repr(value)
    elif isinstance(value, np.dtype):
        yield dtype_code(x, value)
    elif kind is meanings.LAYOUT:
        yield from (repr(short) for short, name in LAYOUTS.items() if name == value)
    elif isinstance(value, np.ndarray):
        if value.size:
            if kind is not meanings.POSITIONS:  # which no framework takes as a list
                yield repr(table(value))
            yield tensor(x.writer, table(value))
            if value.min() < 0 and axis is not None:
                yield tensor(x.writer, table(value, x.length(axis)))
    elif kind is meanings.MARGINS:
        (top, bottom), (left, right) = value
        is_even = repr((top, left)) == repr((bottom, right))
        yield repr(one_if_alike([top, left] if is_even else [top, left, bottom, right], make))
    elif kind is meanings.PAIR:
        yield repr(one_if_alike(value, make))
    elif not isinstance(value, tuple):
        yield scalar(value)
    elif value and isinstance(value[0], tuple):
        yield repr(list(map(list, value)))
    else:
        yield from _sequences(kind, value, x)


def _sequences(kind: Parameter, values: tuple[Any, ...], x: Term) -> Iterator[str]:
    is_counts = kind is meanings.COUNTS
    prefers_one = kind.roles[:1] in (("int",), ("axis",)) and kind is not meanings.CUTS
    if len(values) == 1 and is_listed(values) and prefers_one:
        yield repr(values[0])
    is_list = kind in (meanings.LIST, meanings.CUTS) or is_counts
    yield sequence(values, list if is_list else x.writer.target.dialect.sequence)
    if _is_lone_spread(values):
        yield f"tuple({values[0].code})"
    if is_counts and values:
        yield tensor(x.writer, list(values))
