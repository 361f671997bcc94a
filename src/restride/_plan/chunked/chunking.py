"""Choosing the chunks of a plan's output."""

import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Mapping, Sequence
from itertools import pairwise

from restride._plan.box import Fill, Shape, dense_strides
from restride._plan.chunked.grid import Chunks, Grid, largest
from restride._plan.chunked.patches import Move, Patch

_MAX_REPEATS = 64  # up to this many copies of a tiled input are each cut as the input is


def natural_chunks(patches: Sequence[Patch], grids: Mapping[int, Grid], shape: Shape) -> Chunks:
    """Cuts the output at the places to which the plan moves its inputs' chunk boundaries. The
    patches count the output as one flat axis.

    All the cuts of the largest patch are kept. A cut of another patch is added only if it does not
    make a very thin chunk.
    """
    reading = [(p, grids[p.source]) for p in patches if not isinstance(p.source, Fill)]
    reading.sort(key=lambda pair: -pair[0].size)
    result = []
    for length, stride in zip(shape, dense_strides(shape), strict=True):
        cuts, room = [0, length], 0.0
        for patch, grid in reading:
            start = patch.at[0] // stride % length
            moves = [
                (count, step)
                for count, step in sorted(patch.moves, key=lambda move: -move[1][0])
                if step[0] < stride * length and count * step[0] > stride
            ]
            offsets = _crossings(patch, moves, grid, stride * length)
            own = {start + (2 * offset + stride) // (2 * stride) for offset in offsets}
            if not room:
                cuts = sorted({*cuts, *[cut for cut in own if cut < length]})
                extent = min(length, moves[0][0] * moves[0][1][0] / stride) if moves else 1
                room = extent / (len(cuts) - 1) / 2
            for cut in sorted({start, *own}):
                i = bisect_left(cuts, cut)
                if 0 < i < len(cuts) and min(cut - cuts[i - 1], cuts[i] - cut) > room:
                    insort(cuts, cut)
        result.append(tuple([b - a for a, b in pairwise(cuts)]))
    return tuple(result)


def _crossings(patch: Patch, moves: Sequence[Move], grid: Grid, period: int) -> list[int]:
    """The output offsets, below `period`, at which the first move enters another chunk."""
    if not moves:
        return []
    total, (dst, *src) = moves[0]
    count = min(total, -(-period // dst))
    found: set[int] = set()
    for axis, step in enumerate(src, 1):
        bounds, at = grid.bounds[axis - 1], patch.at[axis]
        # An inner move crosses boundaries at other offsets in each later round.
        inner = count < total or any(abs(other[axis]) > abs(step) for _, other in patch.moves)
        if not step or (inner and bounds[-1] / (len(bounds) - 1) >= count * abs(step)):
            continue
        low, high = sorted([at, at + (count - 1) * step])
        crossed = bounds[bisect_right(bounds, low) : bisect_right(bounds, high)]
        found.update(-((at - b) // step) if step > 0 else (at - b) // -step + 1 for b in crossed)
    if len(found) == count - 1 or (not any(src) and count <= _MAX_REPEATS):
        within = _crossings(patch, moves[1:], grid, dst)
        if within:
            return [k * dst + offset for k in range(count) for offset in (0, *within)][1:]
    return [k * dst for k in found]


def split_to(chunks: Chunks, limit: int) -> Chunks:
    """Cuts chunks evenly, outer axes first, until none has more than `limit` elements."""
    result = list(chunks)
    for axis, lengths in enumerate(chunks):
        longest = largest(tuple(result))
        if math.prod(longest) <= limit:
            break
        allowed = max(1, limit * longest[axis] // math.prod(longest))
        result[axis] = tuple([part for length in lengths for part in _evenly(length, allowed)])
    return tuple(result)


def _evenly(length: int, allowed: int) -> list[int]:
    parts = -(-length // allowed)
    return [length // parts + (i < length % parts) for i in range(parts)]
