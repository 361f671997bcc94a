"""Windows that slide along axes."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from restride._dispatch.operators import copying, view
from restride._errors import ArgumentError
from restride._ops.arguments import (
    Ints,
    Pairs,
    axis_integers,
    axis_of,
    is_sequence,
    pairs,
    per_axis,
    plain,
)
from restride._plan.box import Box, Fill, Plan, Shape, dense_strides
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces, check_shape
from restride._plan.separable import AxisMap, AxisPiece, kept, product
from restride._plan.simplify import simplify

__all__ = ["col2im", "im2col", "sliding_windows"]


@view
def sliding_windows(x: Layout, /, size: Ints, axis: Ints, *, step: Ints = 1) -> Layout:
    """Views windows of `size` along each named axis, `step` apart. The window axes go last.

    >>> rs.sliding_windows(np.arange(5), 3, 0, step=2)
    array([[0, 1, 2],
           [2, 3, 4]])
    """
    along = [axis_of(i, x.ndim) for i in axis_integers(axis, "axis")]
    sizes, steps = per_axis(size, "size", len(along), 0), per_axis(step, "step", len(along), 1)
    axes = x.axes
    for i, width, hop in zip(along, sizes, steps, strict=True):
        length, stride = axes[i]
        if width > length:
            raise ArgumentError(f"size {width} is longer than axis {i}, of length {length}")
        count = (length - width) // hop + 1
        axes[i] = (count, stride * hop if count > 1 else stride)
        axes.append((width, stride))
    return x.with_axes(axes)


@copying
def im2col(
    x: Layout, /, size: Ints, *, stride: Ints = 1, dilation: Ints = 1, padding: Ints | Pairs = 0
) -> Plan:
    """Turns each window of an NCHW batch into a column: (N, C * kh * kw, windows).

    Each argument is one number, or one for height and one for width. `padding` adds zeros, and
    may also be `((top, bottom), (left, right))`.

    >>> rs.im2col(np.arange(6).reshape(1, 1, 2, 3), 2)
    array([[[0, 1],
            [1, 2],
            [3, 4],
            [4, 5]]])
    """
    if x.ndim != 4:
        raise ArgumentError("the input must have four axes, NCHW")
    sizes, hops, spreads, pads, counts = _windows(x.shape[2:], size, stride, dilation, padding)
    batch, channels = x.shape[:2]
    shape = (batch, channels * sizes[0] * sizes[1], counts[0] * counts[1])
    check_shape(shape, x.dtype.itemsize)
    if 0 in shape:
        return Plan(shape, ())
    # Each tap that reaches into the padding needs boxes of its own.
    check_pieces(math.prod(min(sizes[i], sum(pads[i]) + 1) for i in (0, 1)))
    dst = dense_strides((batch, channels, *sizes, *counts))
    maps = [kept(*x.axes[i], dst[i]) for i in (0, 1)]
    for i in (0, 1):
        taps, windows = (sizes[i], spreads[i], dst[2 + i]), (counts[i], hops[i], dst[4 + i])
        maps.append(_tapped(*x.axes[2 + i], pads[i][0], taps, windows))
    return product(x, shape, maps)


@copying
def col2im(
    x: Layout,
    /,
    shape: Ints,
    size: Ints,
    *,
    stride: Ints = 1,
    dilation: Ints = 1,
    padding: Ints | Pairs = 0,
) -> Plan:
    """Puts columns of (N, C * window size, windows) back into images of the spatial `shape`. It
    undoes `im2col`, with the same options, for any number of spatial axes.

    Places that no window covers are zero. Windows that overlap would have to be added, and are
    refused.

    >>> rs.col2im(np.arange(8).reshape(1, 4, 2), (2, 4), 2, stride=2)
    array([[[[0, 2, 1, 3],
             [4, 6, 5, 7]]]])
    """
    if x.ndim != 3:
        raise ArgumentError("the input must have three axes: batch, channels by taps, and windows")
    lengths = axis_integers(shape, "shape", 0)
    sizes, hops, spreads, pads, counts = _windows(lengths, size, stride, dilation, padding)
    channels, left = divmod(x.shape[1], math.prod(sizes))
    if left:
        raise ArgumentError(f"axis 1 has length {x.shape[1]}, not a multiple of size {sizes}")
    if x.shape[2] != math.prod(counts):
        raise ArgumentError(f"axis 2 has length {x.shape[2]}, but there are {counts} windows")
    result = (x.shape[0], channels, *lengths)
    check_shape(result, x.dtype.itemsize)
    if 0 in result:
        return Plan(result, ())
    x, dst = x.unflattened(2, counts).unflattened(1, (channels, *sizes)), dense_strides(result)
    maps = [kept(*x.axes[i], dst[i]) for i in (0, 1)]
    for i, length in enumerate(lengths):
        taps = (sizes[i], spreads[i], x.strides[2 + i])
        windows = (counts[i], hops[i], x.strides[2 + len(lengths) + i])
        maps.append(_untapped(length, dst[2 + i], pads[i][0], taps, windows))
    return product(x, result, maps)


def _windows(
    lengths: Shape, size: Any, stride: Any, dilation: Any, padding: Any
) -> tuple[Shape, Shape, Shape, list[tuple[int, int]], Shape]:
    """For each spatial axis: the size, stride, dilation, padding and number of the windows."""
    rank = len(lengths)
    sizes, hops = per_axis(size, "size", rank, 1), per_axis(stride, "stride", rank, 1)
    spreads, padding = per_axis(dilation, "dilation", rank, 1), plain(padding)
    if is_sequence(padding) and any(is_sequence(plain(row)) for row in padding):
        pads = pairs(padding, "padding", rank)
    else:
        pads = [(p, p) for p in per_axis(padding, "padding", rank, 0)]
    counts = []
    for i, length in enumerate(lengths):
        extent, room = (sizes[i] - 1) * spreads[i] + 1, length + sum(pads[i])
        if extent > room:
            raise ArgumentError(f"size spans {extent}, but axis {2 + i} has {room} with padding")
        counts.append((room - extent) // hops[i] + 1)
    return sizes, hops, spreads, pads, tuple(counts)


def _untapped(
    length: int, dst: int, before: int, taps: tuple[int, int, int], windows: tuple[int, int, int]
) -> AxisMap:
    """Tap k of window w writes index k * spread + w * hop - before, if the axis has it."""
    (size, spread, tap_src), (count, hop, window_src) = taps, windows
    check_pieces(size + length // 16)
    covered, body = np.zeros(length, bool), []
    for k in range(size):
        start = k * spread - before
        low, high = (min(max(-((start - edge) // hop), 0), count) for edge in (0, length))
        if low < high:
            places = covered[start + low * hop : start + (high - 1) * hop + 1 : hop]
            if places.any():
                raise ArgumentError("the windows overlap, so their elements would have to be added")
            places[:] = True
            loops = ((high - low, window_src, hop * dst),)
            body.append(Box(0, k * tap_src + low * window_src, (start + low * hop) * dst, loops))
    edges = np.flatnonzero(np.diff(covered, prepend=True, append=True)).reshape(-1, 2).tolist()
    gaps = [Box(Fill(), 0, low * dst, ((high - low, 0, dst),)) for low, high in edges]
    pieces = ([box[1:] for box in simplify(boxes)] for boxes in (body, gaps))
    return AxisMap(next(pieces), next(pieces), ((length, 0, dst),))


def _tapped(
    length: int, src: int, before: int, taps: tuple[int, int, int], windows: tuple[int, int, int]
) -> AxisMap:
    """Tap k of window w reads index k * spread + w * hop - before, if the axis has it."""
    (size, spread, tap_dst), (count, hop, window_dst) = taps, windows

    def inside(k: int) -> tuple[int, ...]:
        ends = (-((k * spread - before - edge) // hop) for edge in (0, length))
        return tuple(min(max(end, 0), count) for end in ends)

    def piece(k: int, n: int, low: int, high: int) -> list[AxisPiece]:
        loops = ((n, spread * src, tap_dst), (high - low, hop * src, window_dst))
        start = (k * spread + low * hop - before) * src
        return [(start, k * tap_dst + low * window_dst, loops)] if low < high else []

    body, gaps = [], []
    starts = [k for k in range(size) if k == 0 or inside(k) != inside(k - 1)]
    for k, end in pairwise([*starts, size]):
        low, high = inside(k)
        body += piece(k, end - k, low, high)
        gaps += piece(k, end - k, 0, low) + piece(k, end - k, high, count)
    return AxisMap(body, gaps, ((size, 0, tap_dst), (count, 0, window_dst)))
