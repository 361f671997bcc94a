"""From an argument's value in each sample to one piece of code that gives them all."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Shape
from restride._port.translate.symbols import Number, Spread, Symbol, UnwritableError, ceiling

Shapes = tuple[str, Sequence[Shape]]  # an array's name, and its shape in each sample
_MAX_LENGTHS = 12  # whose products are tried


class Axis(NamedTuple):
    """An axis in one sample. Where the rank varies, it may count from either end."""

    given: int
    rank: int


def generalise(values: Sequence[Any], arrays: Sequence[Shapes]) -> Any:
    """Keeps what the values share, and states the rest in terms of the arrays' shapes."""
    first = values[0]
    if any(type(value) is not type(first) for value in values):
        raise _varies()
    if isinstance(first, Axis):
        return _axis(values)
    if isinstance(first, slice):
        return slice(*generalise([(s.start, s.stop, s.step) for s in values], arrays))
    if isinstance(first, dict):
        if any(list(value) != list(first) for value in values):
            raise _varies()
        return {key: generalise([value[key] for value in values], arrays) for key in first}
    if isinstance(first, list | tuple):
        if len(set(map(len, values))) > 1:
            return type(first)(_with_spread(values, arrays))
        return type(first)(generalise(items, arrays) for items in zip(*values, strict=True))
    if isinstance(first, np.ndarray):
        if all(np.array_equal(first, value, first.dtype.kind in "fc") for value in values[1:]):
            return first
    elif len(set(map(repr, values))) == 1:
        return first
    elif type(first) is int:
        return fit(values, arrays)
    raise _varies()


def _varies() -> UnwritableError:
    return UnwritableError("its arguments depend on the shape")


def _axis(axes: Sequence[Axis]) -> int:
    from_start = [given % (rank or 1) for given, rank in axes]
    from_end = [index - (axis.rank or 1) for index, axis in zip(from_start, axes, strict=True)]
    for reading in ([axis.given for axis in axes], from_start, from_end):
        if len(set(reading)) == 1:
            return reading[0]
    raise _varies()


def _with_spread(values: Sequence[Sequence[Any]], arrays: Sequence[Shapes]) -> list[Any]:
    shortest = min(map(len, values))
    ends = sorted(product(range(shortest + 1), repeat=2), key=sum)
    for (head, tail), (name, shapes), start, stop in product(ends, arrays, range(5), range(5)):
        if head + tail <= shortest and all(
            tuple(value[head : len(value) - tail]) == shape[start : -stop or None]
            for value, shape in zip(values, shapes, strict=True)
        ):
            return [
                *generalise([list(value[:head]) for value in values], arrays),
                spread((name, shapes), start, -stop or None),
                *generalise([list(value[len(value) - tail :]) for value in values], arrays),
            ]
    raise _varies()


def spread(array: Shapes, start: int, stop: int | None) -> Spread:
    name, shapes = array
    part = f"[{start or ''}:{'' if stop is None else stop}]" if start or stop is not None else ""
    return Spread(f"{name}.shape{part}", [shape[start:stop] for shape in shapes])


def fit(values: Sequence[int], arrays: Sequence[Shapes]) -> Number:
    """The plainest formula in the arrays' lengths that has these values."""
    wanted = tuple(values)
    if len(set(wanted)) == 1:
        return wanted[0]
    lengths = _lengths(arrays)
    for length in lengths:
        if length.values == wanted:
            return length
    for base in _bases(lengths[:_MAX_LENGTHS]):
        for formula in _formulas(base, wanted) if isinstance(base, Symbol) else ():
            if isinstance(formula, Symbol) and formula.values == wanted:
                return formula
    raise _varies()


def _lengths(arrays: Sequence[Shapes]) -> list[Symbol]:
    found: dict[tuple[int, ...], Symbol] = {}
    for name, shapes in arrays:
        rank = min(map(len, shapes))
        for axis in (*range(rank), *range(-1, -rank - 1, -1)):
            values = tuple([shape[axis] for shape in shapes])
            if len(set(values)) > 1:
                found.setdefault(values, Symbol(f"{name}.shape[{axis}]", values))
    return list(found.values())


def _bases(lengths: Sequence[Symbol]) -> Iterator[Number]:
    yield from lengths
    for a, b in combinations(lengths, 2):
        yield from (a * b, a + b, a - b, a * a, b * b)
    for count in (3, 4) if len(lengths) <= 6 else ():
        yield from map(math.prod, combinations(lengths, count))


def _formulas(base: Symbol, wanted: tuple[int, ...]) -> Iterator[Number]:
    """Each form's constants are solved from the samples where the base is least and greatest."""
    pairs = list(zip(base.values, wanted, strict=True))
    if len(dict(pairs)) != len(set(pairs)):
        return  # it is no function of this base
    (low, at_low), (high, at_high) = min(pairs), max(pairs)
    slope = (at_high - at_low) // (high - low)
    offset = at_low - slope * low
    yield base * slope + offset if slope > 0 else offset - base * -slope
    if at_high > at_low:
        if at_high > 0 and high % at_high == 0:
            yield base // (high // at_high)
        estimate = (high - low) // (at_high - at_low)
        for size in range(max(2, estimate // 2), min(2 * estimate + 2, estimate + 64)):
            yield base // size
            yield ceiling(base, size)
            # The least shift that reaches every value, as in a count of windows.
            yield (base + max(value * size - length for length, value in pairs)) // size
    for size in {math.gcd(*wanted), math.gcd(*[length + value for length, value in pairs])} - {0}:
        yield from (base // size * size, ceiling(base, size) * size, -base % size)
        yield size - base % size
    if 0 < at_high < high:
        share = Fraction(at_high, high).limit_denominator(16)
        yield base * share.numerator // share.denominator
        yield base // share.denominator * share.numerator
    if size := math.gcd(*[length - value for length, value in pairs]):
        yield base % size
