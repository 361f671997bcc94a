"""What a plan is made of."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

Shape = tuple[int, ...]
Loop = tuple[int, int, int]  # count, source step, destination step
Loops = tuple[Loop, ...]


class Fill(NamedTuple):
    """A constant in place of an input: one element's bytes, or none for all zeros."""

    data: bytes = b""


class Box(NamedTuple):
    """Copies `source[src + sum(k * source step)]` to `out[dst + sum(k * destination step)]`.

    Destination steps are positive and nested: each exceeds the span of all smaller ones.
    """

    source: int | Fill
    src: int
    dst: int
    loops: Loops

    @property
    def size(self) -> int:
        return math.prod(loop[0] for loop in self.loops)


class Plan(NamedTuple):
    """An output shape, and boxes that write each of its elements once, counted in C order."""

    shape: Shape
    boxes: tuple[Box, ...]

    @property
    def sources(self) -> list[int]:
        return list(dict.fromkeys(b.source for b in self.boxes if isinstance(b.source, int)))


def dense_strides(shape: Sequence[int]) -> Shape:
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= length or 1
    return tuple(reversed(strides))


def spaced_strides(shape: Sequence[int]) -> Shape:
    """Strides under which no step between two elements, forwards or back, carries."""
    return dense_strides([2 * length + 1 for length in shape])


def digits(offset: int, spaced: Shape) -> tuple[int, ...]:
    """The index, or the change of index, that an offset under `spaced_strides` stands for."""
    result = []
    for stride in spaced:
        result.append((offset + stride // 2) // stride)
        offset -= result[-1] * stride
    return tuple(result)


def reach(start: int, loops: Iterable[Sequence[int]]) -> tuple[int, int]:
    """The least and the greatest offset that the loops' first steps lead to from `start`."""
    low = high = start
    for loop in loops:
        far = (loop[0] - 1) * loop[1]
        if far < 0:
            low += far
        else:
            high += far
    return low, high


def span(loops: Iterable[Loop]) -> int:
    """From the first element written to just past the last."""
    return 1 + sum((count - 1) * step for count, _, step in loops)


def is_nested(axes: Iterable[tuple[int, int]], width: int = 1) -> bool:
    """Whether each (count, step) clears all smaller steps, so that no offset can occur twice."""
    for step, count in sorted((abs(step), count) for count, step in axes if count > 1):
        if step < width:
            return False
        width += (count - 1) * step
    return True


def clip_counts(
    count: int, step: int, low: int, high: int, limit: int
) -> tuple[range, Iterable[int]]:
    """Sorts the counts k of a loop by where [low, high] + k * step lies: those wholly in
    [0, limit), and those only partly."""
    touching = _counts_within(-high, limit - 1 - low, step, count)
    inside = _counts_within(-low, limit - 1 - high, step, count)
    if not inside:
        return inside, touching
    return inside, chain(range(touching.start, inside.start), range(inside.stop, touching.stop))


def _counts_within(low: int, high: int, step: int, count: int) -> range:
    """The k in range(count) with low <= k * step <= high."""
    if step < 0:
        low, high, step = -high, -low, -step
    return range(max(0, -(-low // step)), min(count, high // step + 1))
