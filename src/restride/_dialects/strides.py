"""Calls whose answer depends on how a tensor lies in memory. They never guess a stride."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._backends.interface import layout_of
from restride._dialects.common import empty_like
from restride._errors import ArgumentError, TraceError
from restride._graph.graph import Input, value_of
from restride._libraries import library_of
from restride._ops.arguments import axis_of
from restride._ops.picks import select
from restride._plan.box import dense_strides, is_nested
from restride._plan.layout import Layout

_MAX_TABLE = 1 << 26  # positions, which take 512 MiB


def known_layout(x: Any) -> Layout | None:
    """With strides in elements. None for a traced copy, whose real strides are not known."""
    if value := value_of(x):
        if not value.exact:
            return None
        layout, origin = value.layout, value.graph.buffers[value.layout.source].origin
        unit = getattr(origin, "unit", layout.dtype.itemsize)
    else:
        layout, unit = layout_of(library_of([x]).inspect(x), 0)
    return layout if unit == layout.dtype.itemsize else None


def exact_layout(x: Any, need: str) -> Layout:
    layout = known_layout(x)
    if layout is None:
        raise TraceError(
            f"{need} depends on the strides of an intermediate copy, which are not known; "
            "call .contiguous() first"
        )
    if value := value_of(x):
        value.graph.reads_strides = True
    return layout


def in_c_order(copy: Any) -> Any:
    """Notes that the framework, too, lays this new copy out in C order."""
    if value := value_of(copy):
        object.__setattr__(value, "exact", True)  # in place, since the graph knows it by identity
    return copy


def contiguous(x: Any) -> Any:
    layout = known_layout(x)
    return x if layout and layout.is_contiguous() else in_c_order(rs.copy(x))


def reshape(x: Any, shape: Sequence[int]) -> Any:
    result = rs.reshape(x, shape)
    return in_c_order(result) if known_layout(x) else result


def view(x: Any, shape: Sequence[int]) -> Any:
    """A reshape that is refused where it would copy. Its values never depend on strides."""
    layout, result = known_layout(x), rs.reshape(x, shape)
    target = value.layout.shape if (value := value_of(result)) else tuple(result.shape)
    if layout and layout.reshaped(target) is None:
        raise ArgumentError(
            f"the input's strides {layout.strides} allow no view of shape {target}; use reshape"
        )
    return result


def storage_offset(x: Any) -> int:
    """In elements. An array of a library without storages counts as starting its own."""
    value = value_of(x)
    if value is None:
        name = library_of([x]).name
        if name == "paddle":
            return int(x.offset // x.element_size())
        return int(x.storage_offset()) if name == "torch" else 0
    layout, graph = exact_layout(x, "the storage offset"), value.graph
    if layout.source in graph.known:
        return layout.offset + storage_offset(graph.known[layout.source])
    is_input = isinstance(graph.buffers[layout.source].origin, Input)
    if graph.library.name in ("torch", "paddle") or not is_input:
        raise TraceError(
            "where a tensor lies in its storage may change from call to call, so it cannot be "
            "traced; slice the tensor in place of giving an offset"
        )
    return layout.offset


def strides_of(x: Any, axis: int | None) -> Any:
    """All of them, or one axis's."""
    layout, value = exact_layout(x, "a stride"), value_of(x)
    axes = range(layout.ndim) if axis is None else [axis_of(axis, layout.ndim)]
    is_derived = value and any(value in call.results for call in value.graph.calls)
    if is_derived and (layout.size == 0 or any(layout.shape[i] == 1 for i in axes)):
        raise TraceError("a view's stride is arbitrary where an axis has length 0 or 1")
    return layout.strides if axis is None else layout.strides[axis]


def as_strided(x: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """`offset` counts from `x`'s first element. Nothing but `x`'s own elements may be read."""
    if len(shape) != len(strides) or min([*shape, *strides], default=0) < 0:
        raise ArgumentError(
            f"size {tuple(shape)} and stride {tuple(strides)} must pair up, and not be negative"
        )
    layout = exact_layout(x, "as_strided")
    if 0 in shape:
        return empty_like(x, shape)
    if min(layout.strides, default=0) < 0:
        raise ArgumentError("the input has a negative stride, which no tensor can have")
    if 0 in layout.shape:
        raise _outside()
    # Slowest axis first, and each element of a broadcast axis only once.
    order = sorted(range(layout.ndim), key=lambda axis: -layout.strides[axis])
    if order != sorted(order):
        x, layout = rs.permute_dims(x, order), layout.permuted(order)
    if any(stride == 0 and length > 1 for length, stride in layout.axes):
        x = select(x, tuple([slice(None) if stride else 0 for stride in layout.strides]))
        layout = layout.with_axes(axis for axis in layout.axes if axis[1])
    axes = list(zip(shape, strides, strict=True))
    if layout.is_contiguous():
        return in_c_order(_windows(rs.flatten(x), layout.size, axes, offset))
    return rs.take(x, _positions(layout, axes, offset), None)


def _outside() -> ArgumentError:
    return ArgumentError("size, stride and offset reach memory that is not the input's own")


def _windows(run: Any, length: int, axes: list[tuple[int, int]], offset: int) -> Any:
    """Makes each axis by sliding a window, whose length is the span of the later axes."""
    span = 1 + sum((count - 1) * stride for count, stride in axes)
    if offset < 0 or offset + span > length:
        raise _outside()
    x = rs.narrow(run, 0, offset, span)
    for count, stride in axes:
        span -= (count - 1) * stride
        x = rs.sliding_windows(x, span, -1, step=stride or 1)
    return rs.broadcast_to(rs.squeeze(x, -1), [count for count, _ in axes])


def _positions(layout: Layout, axes: list[tuple[int, int]], offset: int) -> Any:
    """For an input with gaps: the C-order index of the element at each address."""
    if np.prod([count for count, _ in axes], dtype=float) > _MAX_TABLE:
        raise ArgumentError("the result is too large for an input with gaps; make it contiguous")
    if not is_nested(layout.axes):
        raise ArgumentError("the input's elements overlap, so an address names no one element")
    grids = np.indices([count for count, _ in axes], sparse=True)
    left = np.asarray(offset + sum(g * stride for g, (_, stride) in zip(grids, axes, strict=True)))
    positions = np.zeros_like(left)
    for (length, stride), step in zip(layout.axes, dense_strides(layout.shape), strict=True):
        if length > 1:
            index = np.clip(left // stride, 0, length - 1)
            positions, left = positions + index * step, left - index * stride
    if left.any():
        raise _outside()
    return positions
