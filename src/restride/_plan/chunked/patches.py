"""Boxes in coordinates, for arrays that are stored as rectangles and have no flat address."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from restride._plan.box import (
    Box,
    Fill,
    Plan,
    Shape,
    clip_counts,
    dense_strides,
    digits,
    spaced_strides,
)
from restride._plan.compose import compose

Vector = tuple[int, ...]  # the output's coordinates, then the source's
Move = tuple[int, Vector]  # count, step


class Patch(NamedTuple):
    """Pairs an output element with a source element at each `at + sum(k * step)`."""

    source: int | Fill
    at: Vector
    moves: tuple[Move, ...]

    @property
    def size(self) -> int:
        return math.prod(count for count, _ in self.moves)

    def reach(self, axis: int) -> tuple[int, int]:
        """The least and the greatest value of one coordinate."""
        low = high = self.at[axis]
        for count, step in self.moves:
            far = (count - 1) * step[axis]
            if far < 0:
                low += far
            else:
                high += far
        return low, high


def to_patches(
    plan: Plan, shape: Shape, sources: Mapping[int, Shape], budget: float = math.inf
) -> list[Patch]:
    """The plan, with its output and its C-ordered sources counted along these shapes.

    Coordinates are addresses in an array with wide gaps between its rows, so `compose` finds them.
    """
    budget += len(plan.boxes)
    inners = {
        source: Plan(
            lengths, (_box(source, lengths, spaced_strides(lengths), dense_strides(lengths)),)
        )
        for source, lengths in sources.items()
        if len(lengths) > 1
    }
    if inners:
        plan = compose(plan, inners, budget)
    if len(shape) > 1:
        outer = Plan(shape, (_box(0, shape, dense_strides(shape), spaced_strides(shape)),))
        plan = compose(outer, {0: plan}, budget)
    result, out = [], spaced_strides(shape)
    for source, src, dst, loops in plan.boxes:
        own = () if isinstance(source, Fill) else spaced_strides(sources[source])
        moves = [(n, digits(d, out) + digits(s, own)) for n, s, d in loops if n > 1]
        result.append(Patch(source, digits(dst, out) + digits(src, own), tuple(moves)))
    return result


def _box(source: int, shape: Shape, src: Shape, dst: Shape) -> Box:
    return Box(source, 0, 0, tuple(zip(shape, src, dst, strict=True)))


def clip(patch: Patch, axis: int, start: int, stop: int) -> list[Patch]:
    """The parts whose coordinate `axis` is in [start, stop)."""
    low, high = patch.reach(axis)
    if low >= stop or high < start:
        return []
    if low >= start and high < stop:
        return [patch]
    # On the widest move, the counts that lie wholly inside make one part; the edges recurse.
    moves = patch.moves
    i = max(range(len(moves)), key=lambda i: (abs(moves[i][1][axis]), moves[i][0]))
    count, step = moves[i][0], moves[i][1][axis]
    low, high = low - min(0, (count - 1) * step), high - max(0, (count - 1) * step)
    inside, edges = clip_counts(count, step, low - start, high - start, stop - start)
    parts = [_narrow(patch, i, inside.start, len(inside))] if inside else []
    for k in edges:
        parts += clip(_narrow(patch, i, k, 1), axis, start, stop)
    return parts


def clip_to(patches: Sequence[Patch], first: int, region: Sequence[range]) -> Sequence[Patch]:
    """The parts whose coordinates from `first` on are in the region."""
    for axis, span in enumerate(region, first):
        patches = [part for patch in patches for part in clip(patch, axis, span.start, span.stop)]
    return patches


def _narrow(patch: Patch, i: int, start: int, count: int) -> Patch:
    source, at, moves = patch
    step = moves[i][1]
    if start:
        at = tuple([a + start * s for a, s in zip(at, step, strict=True)])
    return Patch(source, at, moves[:i] + ((count, step),) * (count > 1) + moves[i + 1 :])


def dot(a: Sequence[int], b: Sequence[int]) -> int:
    return sum([x * y for x, y in zip(a, b, strict=True)])
