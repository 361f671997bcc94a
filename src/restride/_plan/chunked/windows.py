"""The parts of a stored array that some patches read, packed into dense buffers.

A window is a rectangle of the source, repeated along a few long steps: one stretch from each row
for a transpose, one slab from each block for batch-to-space. Short gaps are read, not skipped.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

from restride._plan.box import Box, Shape, dense_strides
from restride._plan.chunked.patches import Patch, Vector, dot

_NEIGHBOURS = 6  # a patch tries to join this many windows before it gets its own


class Window(NamedTuple):
    """Coordinates count `steps` from `origin` first, and then the source's own axes."""

    origin: Vector
    steps: tuple[Vector, ...]
    low: Vector
    high: Vector

    @property
    def shape(self) -> Shape:
        return tuple([high - low + 1 for low, high in zip(self.low, self.high, strict=True)])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def counts(self) -> Shape:
        return self.shape[: len(self.steps)]

    @property
    def rectangle(self) -> Shape:
        return self.shape[len(self.steps) :]

    def corner(self, index: Sequence[int]) -> Vector:
        """Where one rectangle starts. It may stick out of the source, where no patch reads."""
        at = _add(self.origin, self.low[len(self.steps) :], 1)
        for k, low, step in zip(index, self.low, self.steps, strict=False):
            at = _add(at, step, low + k)
        return at

    def indices(self) -> Iterator[tuple[int, ...]]:
        return product(*map(range, self.counts))


class WindowRead(NamedTuple):
    window: Window
    members: list[Patch]  # flat in the output, and in the window's coordinates

    def boxes(self, source: int) -> list[Box]:
        """The patches as boxes on the window's buffer."""
        strides = dense_strides(self.window.shape)
        start = dot(self.window.low, strides)
        return [
            Box(
                source,
                dot(at[1:], strides) - start,
                at[0],
                tuple([(count, dot(step[1:], strides), step[0]) for count, step in moves]),
            )
            for _, at, moves in self.members
        ]


def cover(
    patches: Sequence[Patch], gaps: Shape, cost: Callable[[Window], float]
) -> list[WindowRead]:
    """Windows for patches on one source, whose output is flat. They share one if it is cheaper."""
    readings: list[WindowRead] = []
    for patch in sorted(patches, key=lambda patch: -patch.size):
        own = _open(patch, gaps)
        alone = cost(own.window)
        for i in range(len(readings))[:_NEIGHBOURS]:
            window, members = readings[i]
            member = _express(patch, window)
            grown = _around(member, window)
            if cost(grown) <= cost(window) + alone and grown.size <= 2 * (
                window.size + own.window.size + math.prod(gaps)
            ):
                members.append(member)
                readings[i] = WindowRead(grown, members)
                break
        else:
            readings.append(own)
    return readings


def _open(patch: Patch, gaps: Shape) -> WindowRead:
    """Short steps widen the rectangle, and each long one repeats it."""
    extent, far = [1] * len(gaps), []
    moves = sorted(patch.moves, key=lambda move: _length(move[1][1:]))
    for count, (_, *step) in moves:
        if all(abs(s) <= e + gap for s, e, gap in zip(step, extent, gaps, strict=True)):
            extent = [e + (count - 1) * abs(s) for e, s in zip(extent, step, strict=True)]
        elif (forward := _forward(step)) not in far:
            far.append(forward)
    zero = (0,) * (len(far) + len(gaps))
    window = Window(patch.at[1:], tuple(reversed(far)), zero, zero)
    member = _express(patch, window)
    return WindowRead(_around(member, window), [member])


def _express(patch: Patch, window: Window) -> Patch:
    """The patch in the window's coordinates. Any way to split a step is right; the nearest is
    the one that grows the window least."""
    steps, far = window.steps, len(window.steps)
    middle = [(a + b) // 2 for a, b in zip(window.low, window.high, strict=True)]
    centre = _add(window.origin, middle[far:], 1)
    for k, step in zip(middle, steps, strict=False):
        centre = _add(centre, step, k)
    at = _add(_split(_add(patch.at[1:], centre, -1), steps), middle, 1)
    moves = tuple([(count, step[:1] + _split(step[1:], steps)) for count, step in patch.moves])
    return Patch(patch.source, patch.at[:1] + at, moves)


def _split(vector: Vector, steps: Sequence[Vector]) -> Vector:
    digits = [0] * len(steps)
    if (forward := _forward(vector)) in steps:
        digits[steps.index(forward)] = 1 if forward == vector else -1
        return (*digits, *[0] * len(vector))
    for i, step in enumerate(steps):
        norm = dot(step, step)
        digits[i] = (2 * dot(vector, step) + norm) // (2 * norm)
        vector = _add(vector, step, -digits[i])
    return (*digits, *vector)


def _around(member: Patch, window: Window) -> Window:
    lows, highs = zip(*map(member.reach, range(1, len(member.at))), strict=True)
    low, high = tuple(map(min, lows, window.low)), tuple(map(max, highs, window.high))
    return Window(window.origin, window.steps, low, high)


def _length(vector: Sequence[int]) -> int:
    return max(map(abs, vector))


def _forward(vector: Sequence[int]) -> Vector:
    return max(tuple(vector), tuple([-v for v in vector]))


def _add(a: Sequence[int], b: Sequence[int], times: int) -> Vector:
    return tuple([x + times * y for x, y in zip(a, b, strict=True)])
