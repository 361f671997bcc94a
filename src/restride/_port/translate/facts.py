"""What is certain about a value in the source, from the given shapes and from the code alone."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from restride._frontend.expressions.interpret import ARITHMETIC

TENSOR, TENSORS, INT, INTS, DTYPE, OTHER = "tensor", "tensors", "int", "ints", "dtype", "other"
_ANY = frozenset({TENSOR, TENSORS, INT, INTS, DTYPE, OTHER})
_SINGLE = frozenset({TENSOR, INT, OTHER})
_SEQUENCE = frozenset({TENSORS, INTS, OTHER})
UNKNOWN: Any = type("Unknown", (), {"__repr__": lambda _: "?"})()
_MAX_ITEMS, _MAX_NUMBER = 256, 2**64  # of the values that are worked out


@dataclass(frozen=True)
class Free:
    """A length that is not known, except that it is a multiple of `factor`."""

    factor: int = 1


Lengths = tuple[int | Free, ...]


@dataclass(frozen=True, eq=False)
class ValueFact:
    kinds: frozenset[str] = _ANY  # those that the value may be of
    shape: Lengths | None = None  # of a tensor, or of each tensor in a list
    dtype: np.dtype[Any] | None = None  # likewise
    items: "tuple[ValueFact, ...] | None" = None  # of a sequence whose length is known
    value: Any = UNKNOWN
    low: float = -math.inf  # of an integer, or of each integer in a sequence
    high: float = math.inf
    is_list: bool = False  # so that its items may change
    is_shape: bool = False  # it is the framework's own type for a shape
    is_view: bool = False  # in the source it shares memory with another tensor
    is_strided: bool = False  # a layout call made it, and may have left it out of C order
    was_tensor: bool = False  # a shape that is a tensor in the source, as from `tf.shape`

    def is_a(self, kind: str) -> bool:
        return self.kinds == {kind}

    @property
    def is_known(self) -> bool:
        return self.value is not UNKNOWN

    @property
    def is_fixed(self) -> bool:
        """Whether every length of a tensor, or of a list of tensors, is known."""
        if self.items is not None:
            return all(item.is_fixed for item in self.items)
        is_whole = self.shape is not None and all(isinstance(n, int) for n in self.shape)
        return is_whole and self.is_a(TENSOR)

    def without_lengths(self) -> "ValueFact":
        items = self.items and tuple([item.without_lengths() for item in self.items])
        return replace(self, shape=self.shape and (Free(),) * len(self.shape), items=items)

    def stored(self) -> "ValueFact":
        """What stays true of a variable that holds it."""
        if not self.is_list:
            return replace(self, is_shape=False)
        return ValueFact(self.kinds if self.items else _SEQUENCE)


def of_kind(kind: str, **fields: Any) -> ValueFact:
    return ValueFact(frozenset({kind}), **fields)


def of_value(value: Any) -> ValueFact:
    if isinstance(value, np.ndarray):
        return of_kind(TENSOR, shape=value.shape, dtype=value.dtype, value=value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return of_kind(INT, value=int(value), low=int(value), high=int(value))
    if isinstance(value, list | tuple) and len(value) <= _MAX_ITEMS:
        return of_items([of_value(item) for item in value], isinstance(value, list))
    return of_kind(DTYPE if is_dtype(value) else OTHER, value=value)


def is_dtype(value: Any) -> bool:
    return isinstance(value, np.dtype) or (
        isinstance(value, type) and issubclass(value, np.generic)
    )


def of_items(items: Sequence[ValueFact], is_list: bool = False) -> ValueFact:
    plurals = [many for one, many in ((TENSOR, TENSORS), (INT, INTS)) if _may_all_be(items, one)]
    values = [item.value for item in items]
    is_known = all(item.is_known for item in items)
    return ValueFact(
        frozenset(plurals or [OTHER]),
        items=tuple(items),
        value=(values if is_list else tuple(values)) if is_known else UNKNOWN,
        low=min((item.low for item in items), default=0),
        is_list=is_list,
    )


def _may_all_be(items: Sequence[ValueFact], kind: str) -> bool:
    return all(kind in item.kinds for item in items)


def of_sequence() -> ValueFact:
    return ValueFact(_SEQUENCE)


def shape_of(tensor: ValueFact) -> ValueFact:
    if tensor.shape is None:
        return of_kind(INTS, low=0, is_shape=True)
    lengths = [of_value(n) if isinstance(n, int) else of_kind(INT, low=0) for n in tensor.shape]
    return replace(of_items(lengths), kinds=frozenset({INTS}), is_shape=True)


def any_item(sequence: ValueFact) -> ValueFact:
    if sequence.items:
        return either(*sequence.items)
    if sequence.is_a(INTS):
        return of_kind(INT, low=sequence.low)
    if sequence.is_a(TENSORS):
        return replace(sequence, kinds=frozenset({TENSOR}), items=None, is_list=False)
    if sequence.is_a(TENSOR):
        return of_kind(TENSOR, shape=sequence.shape and sequence.shape[1:], dtype=sequence.dtype)
    return ValueFact()


def item_of(sequence: ValueFact, key: Any) -> ValueFact:
    """`key` is an integer or a slice, whose parts may be UNKNOWN."""
    items = sequence.items
    if not isinstance(key, slice):
        is_inside = items and type(key) is int and -len(items) <= key < len(items)
        return items[key] if items and is_inside else any_item(sequence)
    parts = (key.start, key.stop, key.step)
    if items is None or key.step == 0 or not all(n is None or type(n) is int for n in parts):
        shape = sequence.shape if sequence.is_a(TENSORS) else None
        return replace(sequence, items=None, value=UNKNOWN, shape=shape)
    part = of_items(items[key], sequence.is_list)
    return replace(
        part, kinds=sequence.kinds, is_shape=sequence.is_shape, was_tensor=sequence.was_tensor
    )


def either(first: ValueFact, *others: ValueFact) -> ValueFact:
    """What holds whichever of these the value is."""
    for other in others:
        a, b, shape = first.shape, other.shape, None
        if a is not None and b is not None and len(a) == len(b):
            shape = tuple([m if m == n else Free() for m, n in zip(a, b, strict=True)])
        items = None
        if first.items and other.items and len(first.items) == len(other.items):
            items = tuple(map(either, first.items, other.items))
        is_same = first.is_a(INT) and other.is_a(INT) and first.value == other.value
        first = ValueFact(
            first.kinds | other.kinds,
            shape,
            first.dtype if repr(first.dtype) == repr(other.dtype) else None,
            items,
            first.value if is_same else UNKNOWN,
            min(first.low, other.low),
            max(first.high, other.high),
            first.is_list or other.is_list,
            is_view=first.is_view or other.is_view,
            is_strided=first.is_strided or other.is_strided,
        )
    return first


# Functions of numbers, and whether each always gives an integer.
_FUNCTIONS: dict[str, tuple[Callable[..., Any], bool]] = {
    **{f.__name__: (f, f is int) for f in (int, float, abs, min, max, round, sum)},
    **{f"math.{name}": (getattr(math, name), name != "sqrt") for name in ("sqrt", "isqrt")},
    **{f"math.{name}": (getattr(math, name), True) for name in ("ceil", "floor", "prod")},
}


def _computed(function: Callable[..., Any], operands: Sequence[ValueFact]) -> ValueFact | None:
    def is_plain(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(map(is_plain, value))
        return isinstance(value, int | float) and abs(value) < _MAX_NUMBER

    values = [fact.value for fact in operands]
    if not all(map(is_plain, values)):
        return None
    is_repeated = function is operator.mul and any(isinstance(v, tuple) for v in values)
    if (is_repeated or function is operator.pow) and any(
        not isinstance(v, tuple) and abs(v) > _MAX_ITEMS for v in values[not is_repeated :]
    ):
        return None
    try:
        return of_value(function(*values))
    except (ArithmeticError, TypeError, ValueError):
        return None


def of_arithmetic(sign: ast.AST, a: ValueFact, b: ValueFact) -> ValueFact:
    function = ARITHMETIC.get(type(sign))
    if function and (known := _computed(function, (a, b))):
        return known
    if a.is_a(TENSOR) or b.is_a(TENSOR):
        return of_kind(TENSOR)
    if isinstance(sign, ast.cmpop):
        return ValueFact(_SINGLE)
    if sequences := [x for x in (a, b) if x.kinds & {INTS, TENSORS} and x.kinds <= _SEQUENCE]:
        if isinstance(sign, ast.Add) and a.items is not None and b.items is not None:
            return of_items(a.items + b.items, a.is_list)
        return ValueFact(frozenset.intersection(_SEQUENCE, *[x.kinds | {OTHER} for x in sequences]))
    if a.is_a(INT) and b.is_a(INT) and function not in (None, operator.truediv, operator.pow):
        low, high = _bounds(type(sign), a, b)
        return of_kind(INT, low=low, high=high)
    may_join = isinstance(sign, ast.Mult) or (
        isinstance(sign, ast.Add) and all(x.kinds & {INTS, TENSORS} for x in (a, b))
    )
    if isinstance(sign, ast.Mod) and b.high > 0:
        return ValueFact(_SINGLE, low=0, high=b.high - 1)
    return ValueFact() if may_join else ValueFact(_SINGLE)


def of_sign(sign: ast.unaryop, fact: ValueFact) -> ValueFact:
    if isinstance(sign, ast.Not):
        return _computed(operator.not_, [fact]) or of_kind(OTHER)
    if fact.is_a(TENSOR):
        return replace(fact, value=UNKNOWN)
    return (
        of_arithmetic(ast.Sub(), of_value(0), fact)
        if isinstance(sign, ast.USub)
        else ValueFact(_SINGLE)
    )


def _bounds(sign: type, a: ValueFact, b: ValueFact) -> tuple[float, float]:
    if sign is ast.Add:
        return a.low + b.low, a.high + b.high
    if sign is ast.Sub:
        return a.low - b.high, a.high - b.low
    if sign is ast.Mod and b.high > 0:  # a modulus is taken to be positive
        return 0, b.high - 1
    if sign is ast.FloorDiv and a.low >= 0 and b.low >= 0:
        return 0, a.high
    if sign is ast.Mult:
        ends = [m * n if m and n else 0 for m, n in product((a.low, a.high), (b.low, b.high))]
        return min(ends), max(ends)
    return -math.inf, math.inf


def of_call(name: str, arguments: Sequence[ValueFact]) -> ValueFact | None:
    """Of a builtin or a function of `math`; None for any other function."""
    first = arguments[0] if arguments else ValueFact()
    if name == "len":
        if first.is_a(TENSOR) and first.shape:
            return item_of(shape_of(first), 0)
        return of_kind(INT, low=0) if first.items is None else of_value(len(first.items))
    if name in ("tuple", "list"):
        if first.items is not None:
            return of_items(first.items, name == "list")
        return replace(first, is_shape=False) if first.is_a(INTS) else of_sequence()
    if name == "range":
        return of_kind(INTS, low=0 if len(arguments) == 1 else -math.inf)
    if name not in _FUNCTIONS:
        return None
    function, gives_int = _FUNCTIONS[name]
    if known := _computed(function, arguments):
        return known
    if name in ("min", "max") and len(arguments) > 1 and all(x.is_a(INT) for x in arguments):
        low, high = (function(getattr(x, end) for x in arguments) for end in ("low", "high"))
        return of_kind(INT, low=low, high=high)
    return of_kind(INT) if gives_int else ValueFact(_SINGLE)
