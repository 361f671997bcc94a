"""Lengths that are not known until run time, as polynomials that the planner takes for integers.

Each symbol has an example value, which decides every comparison. A comparison that could go the
other way is noted as a condition, so what is planned is right wherever the conditions hold.
"""

import itertools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_Terms = dict[tuple[int, ...], int]  # from the symbols of a product, sorted, to its coefficient
LEAST = 2  # every symbol is assumed to be at least this; the caller handles lengths 0 and 1
_UNREACHABLE = 2**59  # no array is as long, so a test against such a limit needs no condition
_RELATIONS = {">=": operator.ge, "==": operator.eq, "!=": operator.ne}


class Condition(NamedTuple):
    """`size >= 0`, `size == 0` or `size != 0`."""

    size: Any
    relation: str

    def test(self, values: Sequence[Any]) -> Any:
        """Evaluates the condition. If `values` are a framework's tensors, so is the answer."""
        left = _sum({k: c for k, c in self.size.terms.items() if c > 0}, values)
        right = _sum({k: -c for k, c in self.size.terms.items() if c < 0}, values)
        return _RELATIONS[self.relation](left, right)


class Replace(BaseException):
    """Plan again with `value` in place of a symbol. No `except Exception` may swallow it."""

    def __init__(self, symbol: int, value: Any) -> None:
        self.symbol, self.value = symbol, value


class Scope:
    """The symbols of one attempt at planning."""

    def __init__(self, examples: Sequence[int]) -> None:
        self.examples = list(examples)
        self.symbols: list[Any] = [Size({(i,): 1}, self) for i in range(len(examples))]
        self.from_least = [symbol + LEAST for symbol in self.symbols]
        self.conditions: dict[Any, Condition] = {}

    def require(self, size: "Size", relation: str) -> None:
        common = math.gcd(*size.terms.values())
        size = Size({k: c // common for k, c in size.terms.items()}, self)
        self.conditions[frozenset(size.terms.items()), relation] = Condition(size, relation)


class Size:
    """A polynomial in the symbols. Arithmetic that leaves no symbol gives a plain int."""

    __slots__ = ("scope", "terms")

    def __init__(self, terms: _Terms, scope: Scope) -> None:
        self.terms, self.scope = terms, scope

    def __repr__(self) -> str:
        return str(example(self))

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def _of(self, terms: _Terms) -> Any:
        terms = {k: c for k, c in terms.items() if c}
        return Size(terms, self.scope) if any(terms) else terms.get((), 0)

    def __add__(self, other: Any) -> Any:
        terms = dict(self.terms)
        for k, c in _terms(other).items():
            terms[k] = terms.get(k, 0) + c
        return self._of(terms)

    def __mul__(self, other: Any) -> Any:
        terms: _Terms = {}
        for (a, c), (b, d) in itertools.product(self.terms.items(), _terms(other).items()):
            k = tuple(sorted(a + b))
            terms[k] = terms.get(k, 0) + c * d
        return self._of(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __pow__(self, power: int) -> Any:
        return math.prod([self] * power)

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return _checked_divmod(self, other)

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return _checked_divmod(other, self)

    def __floordiv__(self, other: Any) -> Any:
        return _checked_divmod(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Any:
        return _checked_divmod(other, self)[0]

    def __mod__(self, other: Any) -> Any:
        return _checked_divmod(self, other)[1]

    def __rmod__(self, other: Any) -> Any:
        return _checked_divmod(other, self)[1]

    def __ge__(self, other: Any) -> bool:
        return _not_negative(self - other)

    def __le__(self, other: Any) -> bool:
        return _not_negative(other - self)

    def __gt__(self, other: Any) -> bool:
        return _not_negative(self - other - 1)

    def __lt__(self, other: Any) -> bool:
        return _not_negative(other - self - 1)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, int | np.integer | Size) and _is_zero(self - other)

    def __bool__(self) -> bool:
        return not _is_zero(self)

    def __index__(self) -> int:
        """Code that needs a true integer gets one symbol fixed at its example, and runs again."""
        symbol = max(i for product in self.terms for i in product)
        raise Replace(symbol, self.scope.examples[symbol])

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.asarray(self.__index__())


def _terms(value: Any) -> _Terms:
    return value.terms if isinstance(value, Size) else {(): operator.index(value)}


def _sum(terms: _Terms, values: Sequence[Any]) -> Any:
    """Evaluates terms. It never adds 0 or multiplies by 1, which would add nodes to a graph."""
    parts = []
    for symbols, coefficient in terms.items():
        first, *others = [values[i] for i in symbols] + [coefficient] * (coefficient != 1) or [1]
        parts.append(math.prod(others, start=first))
    return sum(parts[1:], start=parts[0]) if parts else 0


def value_at(size: Any, values: Sequence[Any]) -> Any:
    """Evaluates a size with `values` for its symbols. Any other object is returned as it is."""
    return _sum(size.terms, values) if isinstance(size, Size) else size


def example(size: Any) -> int:
    return value_at(size, size.scope.examples) if isinstance(size, Size) else size  # type: ignore[no-any-return]


def same(a: Any, b: Any) -> bool:
    """Whether they are equal whatever the symbols are. Unlike `==`, it notes no condition."""
    return a == b if type(a) is type(b) is int else _terms(a) == _terms(b)


def divide(a: Any, b: Any) -> tuple[Any, Any]:
    """q and r with a = q * b + r always, and 0 <= r < b at the examples. It notes no condition."""
    if not isinstance(a, Size) and not isinstance(b, Size):
        return a // b, a % b
    owner = a if isinstance(a, Size) else b
    lead, weight = max(_terms(b).items(), key=lambda term: _degree(term[0]))
    quotient, left, remainder = 0, a, 0
    while not same(left, 0):
        symbols, coefficient = max(_terms(left).items(), key=lambda term: _degree(term[0]))
        others = Counter(symbols)
        others.subtract(lead)
        if coefficient % weight or min(others.values(), default=0) < 0:
            part = owner._of({symbols: coefficient})
            left, remainder = left - part, remainder + part
        else:
            part = owner._of({tuple(others.elements()): coefficient // weight})
            left, quotient = left - part * b, quotient + part
    carry = example(remainder) // example(b)
    return quotient + carry, remainder - carry * b


def _degree(symbols: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    return len(symbols), symbols


def _checked_divmod(a: Any, b: Any) -> tuple[Any, Any]:
    if b < 0:
        quotient, remainder = _checked_divmod(-a, -b)
        return quotient, -remainder
    quotient, remainder = divide(a, b)
    if isinstance(remainder, Size):
        if not isinstance(b, Size):
            raise _divisible(remainder, b)
        if example(remainder) == 0 and remainder == 0:
            return quotient, 0
    _not_negative(remainder)
    _not_negative(b - remainder - 1)
    return quotient, remainder


def _divisible(size: Size, divisor: int) -> Replace:
    """Rewrites one symbol as whole blocks plus a remainder, so that the division can be exact."""
    product, scope = max(size.terms, key=_degree), size.scope
    factor, symbol = divisor // math.gcd(divisor, size.terms[product]), product[-1]
    blocks, rest = divmod(scope.examples[symbol], factor)
    if len(product) > 1 and (rest or blocks < LEAST):  # a later axis is the less likely to vary
        return Replace(symbol, scope.examples[symbol])
    return Replace(symbol, scope.symbols[symbol] * factor + rest)


def _is_sure(size: Size) -> bool:
    """Whether it is not negative for any values of the symbols."""
    if size.terms.get((), 0) >= _UNREACHABLE or min(size.terms.values()) > 0:
        return True
    shifted = _sum(size.terms, size.scope.from_least)
    return min(shifted.terms.values()) > 0  # type: ignore[no-any-return]


def _not_negative(size: Any) -> bool:
    if not isinstance(size, Size):
        return size >= 0  # type: ignore[no-any-return]
    holds = example(size) >= 0
    claim = size if holds else -size - 1
    if not _is_sure(claim):
        size.scope.require(claim, ">=")
    return holds


def _is_zero(size: Any) -> bool:
    if not isinstance(size, Size):
        return size == 0  # type: ignore[no-any-return]
    if found := example(size):
        whole = size.terms.get((), 0) % math.gcd(*[c for k, c in size.terms.items() if k]) == 0
        if whole and not _is_sure((size if found > 0 else -size) - 1):
            size.scope.require(size, "!=")
        return False
    # Solving for one symbol lets everything after this see that the two sides are the same.
    for symbols, coefficient in sorted(size.terms.items(), reverse=True):
        rest = {k: c for k, c in size.terms.items() if k != symbols}
        alone = len(symbols) == 1 and not any(symbols[0] in k for k in rest)
        if alone and not any(c % coefficient for c in rest.values()):
            raise Replace(symbols[0], size._of({k: -c // coefficient for k, c in rest.items()}))
    size.scope.require(size, "==")
    return True
