"""Copies in which an array of indices says where each element, or each slice, comes from."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._dispatch.operators import copying
from restride._errors import ArgumentError, BoundsError
from restride._ops.arguments import Int, Ints, axes_of, axis_of, integer, integer_array, rectangular
from restride._ops.indices import check_along, coordinates, positions, row_numbers
from restride._ops.picks import MAX_RUNS, from_runs, pick
from restride._plan.box import Plan, Shape, dense_strides
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces, check_shape
from restride._plan.work import Indices, Work

__all__ = ["delete", "gather", "gather_nd", "reverse_sequence"]


@copying
def gather(x: Layout, /, indices: Any, axis: Int) -> Work:
    """Picks one element for each index. The index gives its position on `axis`, and it keeps its
    positions on the other axes.

    `indices` has the shape of `x`, except on `axis`. Negative indices count from the end.

    >>> rs.gather(np.arange(6).reshape(2, 3), [[2, 0], [1, 1]], 1)
    array([[2, 0],
           [4, 4]])
    """
    axis, given = axis_of(axis, x.ndim), rectangular(indices, "indices")
    check_along(given.shape, x.shape, axis)
    shape, rank = given.shape, x.ndim
    # Indices that are broadcast along the last axes pick whole rows, from a much smaller table.
    while rank > axis + 1 and shape[rank - 1] and not given.strides[rank - 1]:
        given, rank = given[..., 0], rank - 1
    where: list[Indices] = list(np.indices(given.shape, np.int64, sparse=True))
    where[axis] = positions(given, x.shape[axis])
    return _slices_at(x, where, shape)


@copying
def gather_nd(x: Layout, /, indices: Any, *, batch_axes: Int = 0) -> Work:
    """Picks elements or slices by their coordinates. The last axis of `indices` holds the
    coordinates on the first axes of `x`, and the other axes of `x` are kept whole.

    The first `batch_axes` axes are shared by `x` and `indices`, and the coordinates start after
    them. Negative coordinates count from the end.

    >>> rs.gather_nd(np.arange(6).reshape(2, 3), [[1, 2], [0, 0]])
    array([5, 0])
    >>> rs.gather_nd(np.arange(6).reshape(2, 3), [[1], [0]])
    array([[3, 4, 5],
           [0, 1, 2]])
    """
    table, batch = integer_array(indices, "indices"), integer(batch_axes, "batch_axes", 0)
    if batch and (batch >= table.ndim or table.shape[:batch] != x.shape[:batch]):
        raise ArgumentError(
            f"indices has shape {table.shape}; it must start with the {batch} batch axes of the "
            "input, and have one more axis"
        )
    given = coordinates(table, x.shape[batch:])
    where = [*np.indices(table.shape[:-1], np.int64, sparse=True)[:batch], *given]
    shape = (*table.shape[:-1], *x.shape[len(where) :])
    if not given:  # no coordinates, so each place in `indices` gets the whole slice
        repeats = [(length, 0) for length in table.shape[batch:-1]]
        return x.with_axes([*x.axes[:batch], *repeats, *x.axes[batch:]]).plan()
    return _slices_at(x, where, shape)


def _slices_at(x: Layout, where: Sequence[Indices], shape: Shape) -> Work:
    """`where` has the positions on the first axes, as arrays that broadcast together."""
    check_shape(shape, x.dtype.itemsize)
    if 0 in shape:
        return Plan(shape, ())
    leading, rest = x.shape[: len(where)], x.shape[len(where) :]
    rows = row_numbers(where, leading)
    if merged := x.reshaped((math.prod(leading), *rest)):
        return pick(merged, 0, rows, shape)
    size = math.prod(rest)
    return pick(x, None, (rows[:, None] * size + np.arange(size)).ravel(), shape)


@copying
def delete(x: Layout, /, indices: Ints, axis: Int) -> Work:
    """Leaves out the named positions of an axis. Negative ones count from the end, and one that
    is named twice is left out once.

    >>> rs.delete(np.arange(8).reshape(2, 4), [1, -1], 1)
    array([[0, 2],
           [4, 6]])
    """
    axis = axis_of(axis, x.ndim)
    length = x.shape[axis]
    removed = np.unique(positions(indices, length))
    shape = (*x.shape[:axis], length - len(removed), *x.shape[axis + 1 :])
    if len(removed) >= MAX_RUNS:
        return pick(x, axis, np.delete(np.arange(length, dtype=np.int64), removed), shape)
    gaps = zip([-1, *removed.tolist()], [*removed.tolist(), length], strict=True)
    runs = [(low + 1, high - low - 1, 1) for low, high in gaps if high - low > 1]
    return from_runs(x, axis, runs, shape)


@copying
def reverse_sequence(x: Layout, /, lengths: Ints, *, axis: Int, batch_axis: Int) -> Plan:
    """Reverses the first `lengths[i]` positions of `axis` in item i of `batch_axis`. The positions
    after them stay as they are.

    Both axes are required, because frameworks' defaults disagree.

    >>> rs.reverse_sequence(np.arange(8).reshape(2, 4), [3, 2], axis=1, batch_axis=0)
    array([[2, 1, 0, 3],
           [5, 4, 6, 7]])
    """
    pair = integer(axis, "axis"), integer(batch_axis, "batch_axis")
    along, batch = axes_of(pair, x.ndim, "the pair of axis and batch_axis")
    counts, length = integer_array(lengths, "lengths"), x.shape[along]
    if counts.shape != (x.shape[batch],):
        raise ArgumentError(f"lengths needs {x.shape[batch]} numbers, got shape {counts.shape}")
    if (outside := counts[(counts < 0) | (counts > length)]).size:
        raise BoundsError(f"lengths holds {outside[0]}; each must be from 0 to {length}")
    if 0 in x.shape:
        return Plan(x.shape, ())
    check_pieces(2 * len(counts))
    steps, boxes = dense_strides(x.shape), []
    for i, count in enumerate(counts.tolist()):
        item, dst = x.sliced(batch, i, 1), i * steps[batch]
        if count:
            boxes.append(item.sliced(along, count - 1, count, -1).box(dst, steps))
        if count < length:
            rest = item.sliced(along, count, length - count)
            boxes.append(rest.box(dst + count * steps[along], steps))
    return Plan(x.shape, tuple(boxes))
