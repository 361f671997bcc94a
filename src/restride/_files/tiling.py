"""Choosing the shape of the blocks in which a result is made."""

import math
from collections.abc import Callable

from restride._files.blocks import Estimate
from restride._plan.box import Shape
from restride._plan.chunked.regions import Region, shape_of

_SMALL = 32 << 20  # for smaller blocks, planning costs more than better cache use saves
_TOLERANCE = 1.1  # a smaller block is preferred if it costs at most this factor more


def choose_tile(
    shape: Shape, grain: Shape, memory: int, estimate: Callable[[Region], Estimate]
) -> Shape:
    """Halves the whole result, each time along the axis where that costs least, until it fits.

    Tiles are multiples of `grain`. A transpose ends near a square, so that reads and writes are
    both long; a plan that keeps its order ends in slabs.
    """

    def judge(tile: Shape) -> Estimate:
        region = tuple(
            range(start := (length // step - 1) // 2 * step, start + step)
            for length, step in zip(shape, tile, strict=True)
        )
        cost, nbytes = estimate(region)
        return Estimate(cost / math.prod(shape_of(region)), nbytes)

    before, tile, now = shape, shape, judge(shape)
    ceiling = math.inf
    while now.nbytes > min(memory, _SMALL):
        if now.nbytes <= memory:
            ceiling = min(ceiling, now.cost * _TOLERANCE)
        halves = [
            (*tile[:axis], -(-length // (2 * unit)) * unit, *tile[axis + 1 :])
            for axis, (length, unit) in enumerate(zip(tile, grain, strict=True))
            if length > unit
        ]
        if not halves:
            break
        # Cost is weighted by memory: a halving that saves little needs more halvings after it.
        judged = [(half, judge(half)) for half in halves]
        half, then = min(judged, key=lambda pair: pair[1].cost * pair[1].nbytes)
        if then.cost > ceiling:
            break
        before, tile, now = tile, half, then
    if before != tile:
        # The last halving may have left much of the memory unused.
        for share in 0.75, 0.5, 0.25:
            between = tuple(
                short + int((long - short) * share) // unit * unit
                for short, long, unit in zip(tile, before, grain, strict=True)
            )
            cost, nbytes = judge(between)
            if nbytes <= memory:
                return between if cost * _TOLERANCE**2 < now.cost else tile
    return tile
