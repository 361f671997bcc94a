"""Boxes and plans: the index map of a copy, as nested loops over flat offsets."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

Shape = tuple[int, ...]
Loop = tuple[int, int, int]  # count, source step, destination step
Loops = tuple[Loop, ...]
T = TypeVar("T")

_PRINTED_BOXES = 50  # of one plan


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

    def describe(self, names: Mapping[int, str]) -> str:
        source = "fill" if isinstance(self.source, Fill) else f"{names[self.source]}[{self.src}]"
        loops = " ".join(f"{count}x({src}>{dst})" for count, src, dst in self.loops)
        return f"  [{self.dst}] = {source} {loops}".rstrip()


class Plan(NamedTuple):
    """An output shape, and boxes that write each of its elements once, counted in C order.

    It is the simplest kind of `Work`, where its methods are described.
    """

    shape: Shape
    boxes: tuple[Box, ...]

    @property
    def sources(self) -> list[int]:
        return list(dict.fromkeys(b.source for b in self.boxes if isinstance(b.source, int)))

    @property
    def weight(self) -> int:
        return 400 * len(self.boxes)

    @property
    def reads(self) -> "Plan":
        return self

    @property
    def composes(self) -> bool:
        return True

    @property
    def reorders(self) -> bool:
        return False

    def read_for(self, at: T) -> T:
        return at

    def written_from(self, at: int) -> list[int]:
        return [at]

    def transpose(self, algebra: object, grad: T, dtype: object) -> T:
        return grad

    def with_shape(self, shape: Shape) -> "Plan":
        return Plan(shape, self.boxes)

    def rewired(self, change: Any, dtype: object) -> "Plan":
        plan: Plan = change.plan(self, dtype)
        return plan

    def restated(self, add: object, dtype: object) -> "Plan":
        return self

    def describe(self, names: Mapping[int, str]) -> list[str]:
        count = len(self.boxes)
        lines = [box.describe(names) for box in self.boxes[:_PRINTED_BOXES]]
        return [
            f"{count} box{'' if count == 1 else 'es'}",
            *lines,
            *["  ..."] * (count > len(lines)),
        ]


def dense_strides(shape: Sequence[int]) -> Shape:
    strides, step = [], 1
    for length in reversed(shape):
        strides.append(step)
        step *= length or 1
    return tuple(reversed(strides))


def spaced_strides(shape: Sequence[int]) -> Shape:
    """Strides with gaps so wide that any offset between two elements decodes to one change of
    index. See `digits`."""
    return dense_strides([2 * length + 1 for length in shape])


def digits(offset: int, spaced: Shape) -> tuple[int, ...]:
    """The index, or the change of index, that an offset under `spaced_strides` stands for."""
    result = []
    for stride in spaced:
        result.append((offset + stride // 2) // stride)
        offset -= result[-1] * stride
    return tuple(result)


def reach(start: int, loops: Iterable[Sequence[int]]) -> tuple[int, int]:
    """The least and the greatest offset reached from `start`, by loops of (count, step, ...)."""
    low = high = start
    for loop in loops:
        far = (loop[0] - 1) * loop[1]
        if far < 0:
            low += far
        else:
            high += far
    return low, high


def span(loops: Iterable[Loop]) -> int:
    """The distance from the first element that the loops write to just past the last."""
    return 1 + sum((count - 1) * step for count, _, step in loops)


def is_nested(axes: Iterable[tuple[int, int]], width: int = 1) -> bool:
    """Whether each step is longer than the span of all smaller ones, so that no offset occurs
    twice. `axes` are (count, step) pairs."""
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
