"""A strided view of one source: what an operator is given in place of an array."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Box, Plan, Shape, dense_strides, is_nested


class Layout(NamedTuple):
    """Element `index` is at `offset + sum(index * strides)` in its source.

    The methods check nothing: operators validate their arguments first.
    """

    shape: Shape
    strides: Shape
    offset: int
    source: int
    dtype: np.dtype[Any]

    @staticmethod
    def dense(shape: Shape, source: int, dtype: np.dtype[Any]) -> "Layout":
        return Layout(shape, dense_strides(shape), 0, source, dtype)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides))  # noqa: B905 (the keyword doubles its time)

    @property
    def may_overlap(self) -> bool:
        return self.size > 0 and not is_nested(self.axes)

    def is_contiguous(self, step: int = 1) -> bool:
        """Whether it is in C order, with `step` from one element to the next."""
        pairs = zip(self.axes, dense_strides(self.shape), strict=True)
        return self.size == 0 or all(n == 1 or s == dense * step for (n, s), dense in pairs)

    def with_axes(self, axes: Iterable[tuple[int, int]], shift: int = 0) -> "Layout":
        """The same source seen through other (length, stride) pairs."""
        shape, strides = tuple(zip(*axes, strict=True)) or ((), ())
        return Layout(shape, strides, self.offset + shift, self.source, self.dtype)

    def permuted(self, order: Iterable[int]) -> "Layout":
        axes = self.axes
        return self.with_axes([axes[i] for i in order])

    def sliced(self, axis: int, start: int, count: int, step: int = 1) -> "Layout":
        axes, stride = self.axes, self.strides[axis]
        axes[axis] = (count, stride * step if step != 1 and count > 1 else stride)
        return self.with_axes(axes, start * stride if count else 0)

    def flipped(self, axes: Iterable[int]) -> "Layout":
        result = self
        for axis in axes:
            result = result.sliced(axis, self.shape[axis] - 1, self.shape[axis], -1)
        return result

    def unflattened(self, axis: int, sizes: Sequence[int]) -> "Layout":
        axes, stride = self.axes, self.strides[axis]
        axes[axis : axis + 1] = zip(sizes, [s * stride for s in dense_strides(sizes)], strict=True)
        return self.with_axes(axes)

    def expanded(self, axis: int, count: int = 1) -> "Layout":
        """With a new axis that repeats everything `count` times."""
        axes = self.axes
        axes.insert(axis, (count, 0))
        return self.with_axes(axes)

    def reshaped(self, shape: Shape) -> "Layout | None":
        """The same elements in the same C order, or None if no strides can express that."""
        if self.size == 0:
            return self._replace(shape=shape, strides=dense_strides(shape))
        old = [axis for axis in self.axes if axis[0] != 1]
        strides, left, step = [], 1, old[-1][1] if old else 1
        for length in reversed(shape):
            if left == 1 and length != 1:
                left, step = old.pop()
            while left % length:
                count, stride = old.pop()
                if stride != left * step:
                    return None
                left *= count
            strides.append(step)
            left, step = left // length, step * length
        return self._replace(shape=shape, strides=tuple(reversed(strides)))

    def box(self, dst: int, dst_strides: Sequence[int]) -> Box:
        loops = tuple(zip(self.shape, self.strides, dst_strides, strict=True))
        return Box(self.source, self.offset, dst, loops)

    def plan(self, shape: Shape | None = None) -> Plan:
        """Copies the elements in C order, into any shape of the same size."""
        boxes = () if 0 in self.shape else (self.box(0, dense_strides(self.shape)),)
        return Plan(self.shape if shape is None else shape, boxes)
