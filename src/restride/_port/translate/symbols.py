"""Arguments that are not known until the translated code runs.

A `Symbol` is a piece of code: the user's own, or a formula that a rule states. It also carries its
value in each sample, which is used to check a proposal and never to make one.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class UnwritableError(Exception):
    """This way of writing a step does not work. The message says why."""


class Unevaluated:
    """It is true, and unequal to every constant. A rule that needs its value fails."""

    def __init__(self, code: str, values: Sequence[Any] = ()) -> None:
        self.code, self.values = code, tuple(values)

    def __repr__(self) -> str:
        return self.code

    def _refuse(self, other: Any = None, /) -> Any:
        raise UnwritableError(f"it depends on the value of {self.code}")

    def __index__(self) -> NoReturn:
        raise UnwritableError(f"it depends on the value of {self.code}")

    __lt__ = __le__ = __gt__ = __ge__ = __abs__ = __neg__ = __pow__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refuse


class Indices(Unevaluated):
    """A tensor of integers, or a mask."""


class Spread(Unevaluated):
    """Several integers within a sequence, as `*x.shape[2:]`. `is_fixed` if their count is known."""

    def __init__(self, code: str, values: Sequence[Any], is_fixed: bool = False) -> None:
        super().__init__(code, values)
        self.is_fixed = is_fixed

    def __repr__(self) -> str:
        return f"*{self.code}"

    def items(self, count: int) -> "tuple[Symbol, ...]":
        """For a call that takes exactly so many."""
        if any(len(each) != count for each in self.values):
            self._refuse()
        return tuple(
            [Symbol(f"{self.code}[{i}]", [each[i] for each in self.values]) for i in range(count)]
        )


class Symbol(Unevaluated):
    """One number, or a dtype. Arithmetic on it gives the code of that arithmetic."""

    def __add__(self, other: Any = None) -> Any:
        if isinstance(other, int) and other <= 0:
            return self - -other
        return _apply(operator.add, "+", self, other)

    def __sub__(self, other: Any = None) -> Any:
        if isinstance(other, int) and other < 0:
            return self + -other
        return self if other == 0 else _apply(operator.sub, "-", self, other)

    def __rsub__(self, other: Any = None) -> Any:
        return -self if other == 0 else _apply(operator.sub, "-", other, self)

    def __mul__(self, other: Any = None) -> Any:
        return self if other == 1 else _apply(operator.mul, "*", self, other)

    def __floordiv__(self, other: Any = None) -> Any:
        return self if other == 1 else _apply(operator.floordiv, "//", self, other)

    def __rfloordiv__(self, other: Any = None) -> Any:
        return _apply(operator.floordiv, "//", other, self)

    def __mod__(self, other: Any = None) -> Any:
        return _apply(operator.mod, "%", self, other)

    def __rmod__(self, other: Any = None) -> Any:
        return _apply(operator.mod, "%", other, self)

    def __pow__(self, other: Any = None) -> Any:
        return self if other == 1 else _apply(operator.pow, "**", self, other)

    def __neg__(self, other: Any = None) -> Any:
        return Symbol(f"(-{self})", [-value for value in self.values])

    def __radd__(self, other: Any = None) -> Any:
        return self + other if other == 0 else _apply(operator.add, "+", other, self)

    def __rmul__(self, other: Any = None) -> Any:
        return self * other


Number = int | Symbol


def _apply(function: Callable[[Any, Any], Any], sign: str, left: Any, right: Any) -> Symbol:
    return formula(f"({left} {sign} {right})", function, left, right)


def formula(code: str, function: Callable[..., Any], *operands: Any) -> Symbol:
    """`function` computes from the operands what `code` says. At least one is a symbol."""
    if not all(isinstance(each, int | Symbol) for each in operands):
        raise UnwritableError(f"it depends on the items of {' and '.join(map(str, operands))}")
    count = max(len(each.values) for each in operands if isinstance(each, Symbol))
    try:
        return Symbol(code, [function(*value_in(operands, i)) for i in range(count)])
    except ZeroDivisionError:
        raise UnwritableError("it would divide by 0") from None


def ceiling(length: Number, size: Number) -> Any:
    """`length / size`, rounded up."""
    return (
        (length + size - 1) // size if isinstance(size, Symbol) else (length + (size - 1)) // size
    )


def larger(a: Number, b: int) -> Any:
    return max(a, b) if isinstance(a, int) else formula(f"max({a}, {b})", max, a, b)


def smaller(a: Number, b: Number) -> Any:
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return formula(f"min({a}, {b})", min, a, b)


def is_listed(values: Sequence[Any]) -> bool:
    """Whether each item stands for one number."""
    return not any(isinstance(item, Spread) for item in values)


def require_listed(*sequences: Sequence[Any]) -> None:
    for item in (item for values in sequences for item in values if isinstance(item, Spread)):
        raise UnwritableError(f"it depends on the items of {item.code}")


def value_in(thing: Any, sample: int) -> Any:
    """`thing`, with each symbol replaced by its value in that sample."""
    if isinstance(thing, Unevaluated):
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
