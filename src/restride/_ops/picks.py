"""Copies that choose or repeat elements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._dispatch.operators import copying, view
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError, TraceError
from restride._graph.graph import Value, value_of
from restride._ops.arguments import (
    Int,
    Ints,
    axis_integers,
    axis_of,
    integer,
    integer_array,
    shown,
    span_of,
)
from restride._ops.indices import positions
from restride._plan.box import Plan, Shape, dense_strides, reach
from restride._plan.layout import Layout
from restride._plan.limits import check_shape
from restride._plan.lookup import Lookup
from restride._plan.separable import AxisMap, kept, product
from restride._plan.work import Indices

__all__ = ["repeat", "strided_slice", "take", "tile"]

_Run = tuple[int, int, int]  # first index, count, step
MAX_RUNS = 32  # evenly spaced runs become boxes, which fuse; more than this become a table


@copying
def strided_slice(x: Layout, /, key: Any) -> Plan:
    """Copies what basic indexing selects: integers, slices, `None` and `...`.

    >>> rs.strided_slice(np.arange(12).reshape(3, 4), np.s_[::-1, 1::2])
    array([[ 9, 11],
           [ 5,  7],
           [ 1,  3]])
    """
    return _select(x, key).plan()


def _select(x: Layout, /, key: Any) -> Layout:
    entries = list(key) if isinstance(key, tuple) else [key]
    dots = [i for i, entry in enumerate(entries) if entry is ...]
    named = sum(entry is not None for entry in entries) - len(dots)
    if len(dots) > 1 or named > x.ndim:
        problem = "more than one ..." if len(dots) > 1 else f"{named} indices for {x.ndim} axes"
        raise BoundsError(f"key has {problem}")
    at = dots[0] if dots else len(entries)
    entries[at : at + 1] = [slice(None)] * (x.ndim - named)
    remaining = enumerate(x.axes)
    axes, shift = [], 0
    for entry in entries:
        if entry is None:
            axes.append((1, 0))
            continue
        axis, (length, stride) = next(remaining)
        if isinstance(entry, slice):
            start, count, step = _span(entry, length)
            axes.append((count, stride * step if step != 1 and count > 1 else stride))
            shift += start * stride if count else 0
        else:
            index = _index(entry)
            if not -length <= index < length:
                raise BoundsError(f"key: index {index} is outside axis {axis}, of length {length}")
            shift += index % length * stride
    return x.with_axes(axes, shift)


select = view(_select)  # the same as a view, for the dialects' x[key]


def _index(entry: Any) -> int:
    try:
        return integer(entry, "key")
    except TraceError:
        raise
    except ArgumentTypeError:
        raise ArgumentTypeError(
            f"each entry of key must be an integer, a slice, None or ..., not {shown(entry)}"
        ) from None


def _span(entry: slice, length: int) -> tuple[int, int, int]:
    try:
        return span_of(entry, length)
    except TraceError:
        raise
    except TypeError:
        raise ArgumentTypeError(f"key has a slice of non-integers: {entry}") from None
    except ValueError:
        raise ArgumentError("key has a slice whose step is zero") from None


@copying
def take(x: Layout, /, indices: Any, axis: Int | None) -> Plan | Lookup:
    """Picks positions of an axis. The axes of `indices` replace that axis. Negative indices count
    from the end. With `axis=None` they count all the elements in C order.

    >>> rs.take(np.arange(6).reshape(2, 3), [2, 0], 1)
    array([[2, 0],
           [5, 3]])
    """
    if (late := value_of(indices)) and late.graph.library.symbolic:
        return _take_late(x, late, axis)
    axis = None if axis is None else axis_of(axis, x.ndim)
    table = positions(indices, x.size if axis is None else x.shape[axis])
    shape = table.shape if axis is None else (*x.shape[:axis], *table.shape, *x.shape[axis + 1 :])
    return pick(x, axis, table.ravel(), shape)


def _take_late(x: Layout, indices: Value, axis: Int | None) -> Lookup:
    shape, dtype = indices.layout.shape, indices.layout.dtype
    if dtype.kind not in "iu":
        raise ArgumentTypeError(f"indices takes integers, not {dtype}")
    if axis is None:  # the strides do not matter: a framework's operators see only C order
        x, axis = Layout.dense((x.size,), x.source, x.dtype), 0
    axis = axis_of(axis, x.ndim)
    return Lookup((*x.shape[:axis], *shape, *x.shape[axis + 1 :]), x, axis, b"", indices)


@copying
def repeat(x: Layout, /, repeats: Ints, axis: Int | None = None) -> Plan | Lookup:
    """Repeats each element of an axis: all alike, or each by its own count. Without `axis` the
    input is flattened first.

    >>> rs.repeat(np.array([1, 2, 3]), 2)
    array([1, 1, 2, 2, 3, 3])
    >>> rs.repeat(np.array([1, 2, 3]), [2, 0, 1])
    array([1, 1, 3])
    """
    counts = integer_array(repeats, "repeats")
    axis = None if axis is None else axis_of(axis, x.ndim)
    length = x.size if axis is None else x.shape[axis]
    if counts.ndim > 1 or counts.size not in (1, length):
        raise ArgumentError(f"repeats needs one count or {length}, got shape {counts.shape}")
    if counts.size and counts.min() < 0:
        raise ArgumentError(f"repeats must not be negative, got {shown(repeats)}")

    def shape(total: int) -> Shape:
        return (total,) if axis is None else (*x.shape[:axis], total, *x.shape[axis + 1 :])

    each = int(counts.max(initial=0))
    if (counts == each).all():
        return x.expanded(x.ndim if axis is None else axis + 1, each).plan(shape(length * each))
    if length <= MAX_RUNS and (axis is not None or x.ndim == 1):
        runs = [(i, count, 0) for i, count in enumerate(counts.tolist()) if count]
        return from_runs(x, axis or 0, runs, shape(sum(counts.tolist())))
    if each * length >= 2**60:
        raise ArgumentError(f"repeats holds {each}, which is too large")
    check_shape(shape(int(counts.sum())), x.dtype.itemsize)
    table = np.repeat(np.arange(length, dtype=np.int64), counts)
    return pick(x, axis, table, shape(table.size))


@copying
def tile(x: Layout, /, repetitions: Ints) -> Plan:
    """Repeats the whole array along each axis. The shorter of shape and repetitions gains leading
    ones.

    >>> rs.tile(np.array([1, 2]), (2, 2))
    array([[1, 2, 1, 2],
           [1, 2, 1, 2]])
    """
    counts = axis_integers(repetitions, "repetitions", 0)
    counts = (1,) * (x.ndim - len(counts)) + counts
    axes = list(zip(counts, [(1, 0)] * (len(counts) - x.ndim) + x.axes, strict=True))
    woven = x.with_axes(pair for count, axis in axes for pair in ((count, 0), axis))
    return woven.plan(tuple(count * axis[0] for count, axis in axes))


def pick(x: Layout, axis: int | None, table: Indices, shape: Shape) -> Plan | Lookup:
    if 0 in shape:
        return Plan(shape, ())
    if axis is None:
        x, table = _flat(x, table)
        axis = 0
    runs = _runs(table)
    return from_runs(x, axis, runs, shape) if runs else Lookup(shape, x, axis, table.tobytes())


def _flat(x: Layout, table: Indices) -> tuple[Layout, Indices]:
    """A layout of one axis that spans all the elements, and the table as positions on it."""
    if flat := x.reshaped((x.size,)):
        return flat, table
    low, high = reach(0, x.axes)
    offsets = np.array(x.strides, np.int64) @ np.array(np.unravel_index(table, x.shape), np.int64)
    return x.with_axes([(high - low + 1, 1)], low), offsets - low


def _runs(table: Indices) -> list[_Run] | None:
    """The table as a few evenly spaced runs, if it is."""
    steps = np.diff(table)
    changes = np.flatnonzero(np.diff(steps)) + 1
    if len(changes) > 2 * MAX_RUNS:
        return None
    runs, start = [], 0
    for end in [*changes.tolist(), len(steps)]:  # the steps before `end` are equal
        if end > start:
            runs.append((int(table[start]), end - start + 1, int(steps[start])))
            start = end + 1
    if start < len(table):
        runs.append((int(table[start]), 1, 0))
    return runs if len(runs) <= MAX_RUNS else None


def from_runs(x: Layout, axis: int, runs: Sequence[_Run], shape: Shape) -> Plan:
    total = sum(count for _, count, _ in runs)
    steps = dense_strides((*x.shape[:axis], total, *x.shape[axis + 1 :]))
    maps = [kept(*pair, step) for pair, step in zip(x.axes, steps, strict=True)]
    src, dst, pieces, at = x.strides[axis], steps[axis], [], 0
    for first, count, step in runs:
        pieces.append((first * src, at * dst, ((count, step * src, dst),)))
        at += count
    maps[axis] = AxisMap(pieces)
    return product(x, shape, maps)
