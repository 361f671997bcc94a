"""Expressions in the few operations that every framework has. Lengths may be `Size`s."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from restride._plan.box import Fill, Shape
from restride._plan.sizes import same


@dataclass(frozen=True, eq=False)
class Term:
    """The method `name` of a `Symbolic` library, on the operands' values and then `arguments`."""

    name: str
    operands: tuple["Term", ...]
    arguments: tuple[Any, ...]
    shape: Shape
    dtype: np.dtype[Any]

    def then(self, name: str, shape: Sequence[int], *arguments: Any) -> "Term":
        return Term(name, (self,), arguments, tuple(shape), self.dtype)

    def replacing(self, axis: int, *lengths: int) -> Shape:
        """The shape, with these lengths in place of one axis."""
        return (*self.shape[:axis], *lengths, *self.shape[axis + 1 :])


def given(number: int, shape: Shape, dtype: np.dtype[Any]) -> Term:
    return Term("given", (), (number,), shape, dtype)


def full(shape: Sequence[int], fill: Fill, dtype: np.dtype[Any]) -> Term:
    value = np.frombuffer(fill.data or bytes(dtype.itemsize), dtype).reshape(())
    return Term("full", (), (tuple(shape), value), tuple(shape), dtype)


def reshape(x: Term, shape: Sequence[int]) -> Term:
    if x.name == "reshape":
        (x,) = x.operands
    if len(shape) == len(x.shape) and all(map(same, shape, x.shape)):
        return x
    return x.then("reshape", shape, tuple(shape))


def permute(x: Term, axes: Sequence[int]) -> Term:
    if list(axes) == sorted(axes):
        return x
    return x.then("permute", [x.shape[axis] for axis in axes], tuple(axes))


def narrow(x: Term, axis: int, start: int, count: int, step: int = 1) -> Term:
    if same(count, x.shape[axis]):
        return x
    return x.then("narrow", x.replacing(axis, count), axis, start, count, step)


def concat(xs: Sequence[Term], axis: int) -> Term:
    if len(xs) == 1:
        return xs[0]
    shape = xs[0].replacing(axis, sum(x.shape[axis] for x in xs))
    return Term("concat", tuple(xs), (axis,), shape, xs[0].dtype)


def gather(x: Term, axis: int, indices: Term) -> Term:
    """`indices` has one axis."""
    return Term("gather", (x, indices), (axis,), x.replacing(axis, *indices.shape), x.dtype)


def table(indices: np.ndarray[Any, Any]) -> Term:
    return Term("constant", (), (indices,), indices.shape, indices.dtype)


def cast(x: Term, dtype: np.dtype[Any]) -> Term:
    return Term("cast", (x,), (dtype,), x.shape, dtype)


def flat(x: Term) -> Term:
    return reshape(x, (math.prod(x.shape),))


def copied(x: Term) -> Term:
    """In C order, and sharing no memory with an input."""
    inner = x.operands[0] if x.name == "reshape" else x
    maker = inner
    while maker.name in ("reshape", "permute"):
        (maker,) = maker.operands
    is_new = maker.name in ("concat", "flip", "full", "gather")
    return reshape(inner.then("dense" if is_new else "copy", inner.shape), x.shape)


def windows(x: Term, axis: int, count: int, size: int, step: int, *, native: bool) -> Term:
    """An axis that `count` windows span exactly becomes two: (count, size)."""
    if native:
        last = len(x.shape)
        x = x.then("unfold", (*x.replacing(axis, count), size), axis, size, step)
        return permute(x, [*range(axis + 1), last, *range(axis + 1, last)])
    # Cut it into rows of one step, then double each row's width with the rows that follow it.
    needed = -(-size // step)
    if not same(spare := needed * step - size, 0):
        x = concat([x, full(x.replacing(axis, spare), Fill(), x.dtype)], axis)
    rows, held = count + needed - 1, 1
    x = reshape(x, x.replacing(axis, rows, step))
    while held < needed:
        more = min(held, needed - held)
        later = narrow(x, axis + 1, (held - more) * step, more * step)
        rows, held = rows - more, held + more
        x = concat([narrow(x, axis, 0, rows), narrow(later, axis, more, rows)], axis + 1)
    return narrow(x, axis + 1, 0, size)


def diagonal(x: Term, first: int, second: int, *, native: bool) -> Term:
    """Of two axes of one length. It becomes the last axis."""
    others = [axis for axis in range(len(x.shape)) if axis not in (first, second)]
    lengths, n = [x.shape[axis] for axis in others], x.shape[first]
    if native:
        return x.then("diagonal", [*lengths, n], first, second)
    x = reshape(permute(x, [*others, first, second]), [*lengths, n * n])
    return narrow(x, len(others), 0, n, n + 1)
