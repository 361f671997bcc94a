"""Numbers that depend on the inputs' shapes.

A translation is written for several sample shapes at once. A number that is the same in all of them
is a plain int; any other is a `Symbol`, which has its value in each and the code that computes it.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class UnwritableError(Exception):
    """This way of writing a step does not work. The message says why."""


class Symbol:
    """It is true and unequal to every int, since it is not known to be 0 or anything else."""

    def __init__(self, code: str, values: Sequence[int]) -> None:
        self.code, self.values = code, tuple(values)

    def __repr__(self) -> str:
        return self.code

    def __add__(self, other: "Number") -> "Number":
        if isinstance(other, int) and other <= 0:
            return self - -other
        return _apply(operator.add, "+", self, other)

    def __sub__(self, other: "Number") -> "Number":
        if isinstance(other, int) and other < 0:
            return self + -other
        return self if other == 0 else _apply(operator.sub, "-", self, other)

    def __rsub__(self, other: int) -> "Number":
        return -self if other == 0 else _apply(operator.sub, "-", other, self)

    def __mul__(self, other: "Number") -> "Number":
        return self if other == 1 else _apply(operator.mul, "*", self, other)

    def __floordiv__(self, other: "Number") -> "Number":
        return self if other == 1 else _apply(operator.floordiv, "//", self, other)

    def __rfloordiv__(self, other: int) -> "Number":
        return _apply(operator.floordiv, "//", other, self)

    def __mod__(self, other: "Number") -> "Number":
        return _apply(operator.mod, "%", self, other)

    def __rmod__(self, other: int) -> "Number":
        return _apply(operator.mod, "%", other, self)

    def __neg__(self) -> "Number":
        return Symbol(f"(-{self})", [-value for value in self.values])

    def __index__(self, other: Any = None) -> NoReturn:
        raise UnwritableError("it depends on the length of an axis")

    __radd__, __rmul__ = __add__, __mul__
    __lt__ = __le__ = __gt__ = __ge__ = __index__


class Spread:
    """Any number of lengths within a shape, as `*x.shape[2:]`."""

    def __init__(self, code: str, values: Sequence[tuple[int, ...]]) -> None:
        self.code, self.values = code, tuple(values)

    def __repr__(self) -> str:
        return f"*{self.code}"


Number = int | Symbol


def number(code: str, values: Sequence[int]) -> Number:
    return values[0] if len(set(values)) == 1 else Symbol(code, values)


def _apply(function: Callable[[int, int], int], sign: str, left: Number, right: Number) -> Number:
    count = len((left if isinstance(left, Symbol) else right).values)  # type: ignore[union-attr]
    try:
        values = [function(value_in(left, i), value_in(right, i)) for i in range(count)]
    except ZeroDivisionError:
        raise UnwritableError("it would divide by the length of an empty axis") from None
    return number(f"({left} {sign} {right})", values)


def ceiling(length: Number, size: int) -> Number:
    return (length + (size - 1)) // size


def larger(a: Number, b: int) -> Number:
    if isinstance(a, int):
        return max(a, b)
    return a if min(a.values) >= b else number(f"max({a}, {b})", [max(v, b) for v in a.values])


def value_in(thing: Any, sample: int) -> Any:
    """`thing`, with each symbol's value in that sample."""
    if isinstance(thing, Symbol):
        return thing.values[sample]
    if isinstance(thing, slice):
        return slice(*value_in((thing.start, thing.stop, thing.step), sample))
    if isinstance(thing, dict):
        return {key: value_in(item, sample) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        items: list[Any] = []
        for item in thing:
            items += item.values[sample] if isinstance(item, Spread) else [value_in(item, sample)]
        return type(thing)(items)
    return thing
