"""Copies with new values written at given positions."""

import math
from typing import Any

import numpy as np

from restride._dispatch.operators import updating
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import Int, Ints, axis_of, integer_array
from restride._ops.indices import check_along, coordinates, positions, row_numbers
from restride._plan.box import Box, Fill, Plan, Shape, dense_strides
from restride._plan.fill import encode_fill
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces, check_shape
from restride._plan.scatter import scattered
from restride._plan.work import Indices, Work

__all__ = ["insert", "scatter", "scatter_nd"]


@updating
def scatter(x: Layout, /, indices: Any, values: Any, axis: Int) -> Work:
    """Copies `x`, and writes one value for each index. The index gives its position on `axis`, and
    it keeps its positions on the other axes. It is the counterpart of `gather`.

    `indices` has the shape of `x`, except on `axis`. It may also be a vector, and then names whole
    slices, as in `take`. `values` is a number, or an array that broadcasts to what is written.
    Where an index is repeated, the last value in C order stays, and only it gets a gradient.

    >>> rs.scatter(np.arange(6).reshape(2, 3), [[2], [0]], np.array([[7], [8]]), 1)
    array([[0, 1, 7],
           [8, 4, 5]])
    >>> rs.scatter(np.arange(6).reshape(2, 3), [0, 2], 0, 1)
    array([[0, 1, 0],
           [0, 4, 0]])
    """
    axis = axis_of(axis, x.ndim)
    table, before, after = positions(indices, x.shape[axis]), x.shape[:axis], x.shape[axis + 1 :]
    if table.ndim == 1:
        written = _Values(values, x, (*before, len(table), *after)).plan()
        folded = (math.prod(before), x.shape[axis], math.prod(after))
        return scattered(x.plan(), written, folded, table)
    check_along(table.shape, x.shape, axis)
    where: list[Indices] = list(np.indices(table.shape, np.int64, sparse=True))
    where[axis] = table
    written = _Values(values, x, table.shape).plan()
    return scattered(x.plan(), written, (1, x.size, 1), row_numbers(where, x.shape))


@updating
def scatter_nd(x: Layout, /, indices: Any, values: Any) -> Work:
    """Copies `x`, and writes elements or slices at their coordinates. The last axis of `indices`
    holds the coordinates on the first axes of `x`. It is the counterpart of `gather_nd`.

    `values` is a number, or an array that broadcasts to what is written. Where coordinates are
    repeated, the last value in C order stays, and only it gets a gradient.

    >>> rs.scatter_nd(np.arange(6).reshape(2, 3), [[1, 2], [0, 0]], np.array([7, 8]))
    array([[8, 1, 2],
           [3, 4, 7]])
    """
    table = integer_array(indices, "indices")
    where = coordinates(table, x.shape)
    leading, rest = x.shape[: len(where)], x.shape[len(where) :]
    written = _Values(values, x, (*table.shape[:-1], *rest)).plan()
    rows = row_numbers(where, leading) if where else np.zeros(table.shape[:-1], np.int64).ravel()
    return scattered(x.plan(), written, (1, math.prod(leading), math.prod(rest)), rows)


@updating
def insert(x: Layout, /, indices: Ints, values: Any, axis: Int) -> Plan:
    """Inserts a slice before each named position of an axis. The axis's length names its end, and
    negative positions count from the end. Slices for the same position keep their order.

    `values` is a number, or an array that broadcasts to the new slices. For a single integer, that
    is the shape of `x` without `axis`.

    >>> rs.insert(np.arange(4).reshape(2, 2), [0, 2], np.array([[6, 7], [8, 9]]), 1)
    array([[6, 0, 1, 7],
           [8, 2, 3, 9]])
    """
    axis, table = axis_of(axis, x.ndim), integer_array(indices, "indices")
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if table.ndim > 1:
        raise ArgumentError(f"indices must be an integer or a vector, not of shape {table.shape}")
    new = _Values(values, x, (*before, *table.shape, *after))
    layout = new.layout if table.ndim else new.layout.expanded(axis)
    check_pieces(2 * table.size + 1)
    places = table.ravel().tolist()
    if outside := [place for place in places if not -length <= place <= length]:
        raise BoundsError(f"indices holds {outside[0]}, outside an axis of length {length}")
    shape = (*before, length + len(places), *after)
    runs: list[list[Any]] = []  # whether it is of new slices, its first slice, and its count
    kept = 0
    for place, i in sorted((p + length if p < 0 else p, i) for i, p in enumerate(places)):
        if place == kept and runs and runs[-1][1] + runs[-1][2] == i:
            runs[-1][2] += 1
        else:
            runs += [[False, kept, place - kept], [True, i, 1]]
        kept = place
    steps, boxes, at = dense_strides(shape), [], 0
    for is_new, first, count in [*runs, [False, kept, length - kept]]:
        box = (layout if is_new else x).sliced(axis, first, count).box(at * steps[axis], steps)
        boxes += [new.reading(box) if is_new else box] if box.size else []
        at += count
    return Plan(shape, tuple(boxes))


class _Values:
    """An array or a number, broadcast to `shape`."""

    def __init__(self, values: Any, x: Layout, shape: Shape) -> None:
        check_shape(shape, x.dtype.itemsize)
        self._fill: Fill | None = None
        if not isinstance(values, Layout):
            if isinstance(values, list):
                raise ArgumentTypeError("values must be an array or a number, not a list")
            self._fill, values = encode_fill(values, x.dtype), Layout((), (), 0, 0, x.dtype)
        if values.dtype != x.dtype:
            raise ArgumentTypeError(f"values has dtype {values.dtype}, and the input {x.dtype}")
        axes = [(1, 0)] * (len(shape) - values.ndim) + values.axes
        if len(axes) > len(shape) or any(
            n not in (1, m) for (n, _), m in zip(axes, shape, strict=True)
        ):
            raise ArgumentError(f"values of shape {values.shape} do not broadcast to {shape}")
        pairs = zip(axes, shape, strict=True)
        self.layout: Layout = values.with_axes((m, step if n == m else 0) for (n, step), m in pairs)

    def reading(self, box: Box) -> Box:
        """A box of `layout`, made to read the number if that is what was given."""
        return box if self._fill is None else box._replace(source=self._fill)

    def plan(self) -> Plan:
        return Plan(self.layout.shape, tuple(map(self.reading, self.layout.plan().boxes)))
