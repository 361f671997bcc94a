"""Plans for maps that treat each axis on its own: the product of a few pieces per axis."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from restride._plan.box import Box, Fill, Loops, Plan, Shape, dense_strides
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces, check_shape
from restride._plan.lookups import Lookups
from restride._plan.work import Indices

_FEW_BOXES = 256
_ELEMENTS_PER_BOX = 10_000  # as many are picked from tables in the time that planning a box takes

# One axis's share of a box: source offset, destination offset, loops.
AxisPiece = tuple[int, int, Loops]


class AxisMap(NamedTuple):
    """The pieces of one axis that are copied, and those that are filled."""

    body: Sequence[AxisPiece]
    gaps: Sequence[AxisPiece] = ()
    whole: Loops = ()  # body and gaps together; needed only if some axis has gaps


def kept(count: int, src_step: int, dst_step: int) -> AxisMap:
    loops = ((count, src_step, dst_step),)
    return AxisMap([(0, 0, loops)], (), loops)


def product(x: Layout, shape: Shape, axes: Sequence[AxisMap], fill: Fill = Fill()) -> Plan:  # noqa: B008
    """An element is copied if it is in the body of every axis, and filled otherwise."""
    if 0 in shape:
        return Plan(shape, ())
    check_shape(shape, x.dtype.itemsize)
    copied, filled = 1, 0
    for axis in axes:
        copied, filled = copied * len(axis.body), filled + copied * len(axis.gaps)
    check_pieces(copied + filled)
    boxes = []
    pieces: list[AxisPiece] = [(x.offset, 0, ())]
    for i, axis in enumerate(axes):
        if axis.gaps:
            rest = tuple([(n, 0, d) for later in axes[i + 1 :] for n, _, d in later.whole])
            gaps = [(dst, _filling(loops) + rest) for _, dst, loops in axis.gaps]
            for _, at, loops in pieces:
                outer = _filling(loops)
                boxes += [Box(fill, 0, at + dst, outer + inner) for dst, inner in gaps]
        pieces = [(s + t, d + e, a + b) for s, d, a in pieces for t, e, b in axis.body]
    boxes += [Box(x.source, *piece) for piece in pieces]
    return Plan(shape, tuple(boxes))


def product_or_tables(x: Layout, shape: Shape, axes: Sequence[AxisMap]) -> Plan | Lookups:
    """For maps without gaps, each of which writes its own axis of `shape`. Pieces multiply, so
    where the boxes would be many and small, each axis gets a table instead."""
    count = math.prod([len(axis.body) for axis in axes])
    if count <= _FEW_BOXES or any(type(n) is not int for n in (*shape, *x.strides)):
        return product(x, shape, axes)
    check_shape(shape, x.dtype.itemsize)
    if not 0 < math.prod(shape) < count * _ELEMENTS_PER_BOX:
        return product(x, shape, axes)
    check_pieces(count)
    tables = {}
    for i, (axis, src, dst) in enumerate(zip(axes, x.strides, dense_strides(shape), strict=True)):
        if len(axis.body) > 1 or shape[i] != x.shape[i] or axis.body[0][0]:
            tables[i] = _table(axis, shape[i], src, dst)
    return Lookups.of(x, tables)


def _table(axis: AxisMap, length: int, src_step: int, dst_step: int) -> Indices:
    table = np.empty(length, np.int64)
    for src, dst, loops in axis.body:
        reads, writes = np.array(src), np.array(dst)
        for count, read_step, write_step in loops:
            reads = np.add.outer(reads, np.arange(count) * read_step)
            writes = np.add.outer(writes, np.arange(count) * write_step)
        table[writes // dst_step] = reads // (src_step or 1)
    return table


def _filling(loops: Loops) -> Loops:
    return tuple([(count, 0, dst) for count, _, dst in loops])


def _rectangles(start: int, stop: int, block: int) -> Iterator[tuple[int, int, int]]:
    """Covers [start, stop) with a part block, whole blocks and a part block: (at, blocks, each)."""
    while start < stop:
        each = min(block - start % block, stop - start)
        blocks = (stop - start) // block if each == block else 1
        yield start, blocks, each
        start += blocks * each


def merged(start: int, stop: int, block: int, src_steps: tuple[int, int], dst_step: int) -> AxisMap:
    """Reads positions [start, stop) of two source axes, (quotient, remainder), into one axis."""
    high, low = src_steps
    return AxisMap(
        [
            (
                at // block * high + at % block * low,
                (at - start) * dst_step,
                ((blocks, high, block * dst_step), (each, low, dst_step)),
            )
            for at, blocks, each in _rectangles(start, stop, block)
        ]
    )


def blocked(
    length: int, src_step: int, pads: tuple[int, int], block: int, dst_steps: tuple[int, int]
) -> AxisMap:
    """Pads one source axis, and writes it to two: (quotient, remainder) by `block`."""
    high, low = dst_steps
    before, total = pads[0], pads[0] + length + pads[1]
    if block == 1:  # a shortcut for plain padding, where planning is most of a small call
        body = [(0, before * high, ((length, src_step, high),))] if length else []
        ends = ((0, before), (before + length, pads[1]))
        return AxisMap(
            body, [(0, at * high, ((n, 0, high),)) for at, n in ends if n], ((total, 0, high),)
        )

    def pieces(start: int, stop: int) -> list[AxisPiece]:
        return [
            (
                (at - before) * src_step,
                at // block * high + at % block * low,
                ((blocks, block * src_step, high), (each, src_step, low)),
            )
            for at, blocks, each in _rectangles(start, stop, block)
        ]

    gaps = pieces(0, before) + pieces(before + length, total)
    whole = ((total // block, 0, high), (block, 0, low))
    return AxisMap(pieces(before, before + length), gaps, whole)
