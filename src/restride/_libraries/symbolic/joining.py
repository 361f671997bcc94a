"""A plan's boxes put together by concatenation: cut the result between boxes, again and again."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from restride._libraries.symbolic import terms
from restride._libraries.symbolic.breaking import cut_across, straightened
from restride._libraries.symbolic.reading import (
    carries,
    inner_strides,
    moving,
    parted,
    quotient,
    read,
    rely_on,
)
from restride._libraries.symbolic.terms import Term
from restride._plan.box import Box, Fill, Loop, Shape, dense_strides
from restride._plan.sizes import divide, example, same

_SPARE_BOXES = 200  # that breaking boxes may add; past this, a table makes the smaller graph


class Joiner:
    def __init__(self, sources: Mapping[int, Term], dtype: np.dtype[Any], native: bool) -> None:
        self._sources, self._dtype, self._native = sources, dtype, native
        self._spare = _SPARE_BOXES

    def join(self, shape: Shape, boxes: Sequence[Box]) -> Term:
        """The boxes write each element of `shape` once."""
        first = boxes[0].source
        if isinstance(first, Fill) and all(box.source == first for box in boxes):
            return terms.full(shape, first, self._dtype)
        if len(boxes) == 1:
            counts, _, steps = list(zip(*_in_order(boxes[0]), strict=True)) or [(), (), ()]
            rely_on([steps == dense_strides(counts), math.prod(counts) == math.prod(shape)])
            return terms.reshape(self._read(boxes[0]), shape)
        for axes, aligned in _shapes(shape, boxes):
            for axis in range(len(axes)):
                if parts := _parts(axes, axis, aligned):
                    joined = terms.concat([self.join(*part) for part in parts], axis)
                    return terms.reshape(joined, shape)
        broken = straightened(shape, boxes) or cut_across(axes, aligned) or ()
        if 0 < len(broken) - len(boxes) <= self._spare:
            self._spare -= len(broken) - len(boxes)
            return self.join(shape, broken)
        return terms.reshape(self._shuffled(boxes), shape)

    def _read(self, box: Box) -> Term:
        loops = _in_order(box)
        if isinstance(box.source, Fill):
            return terms.full([box.size], box.source, self._dtype)
        return read(self._sources[box.source], box.src, loops, native=self._native)

    def _shuffled(self, boxes: Sequence[Box]) -> Term:
        """For boxes that interleave with no short period: a table puts them in place."""
        places = []
        for box in boxes:
            at = np.asarray(box.dst)
            for count, _, step in _in_order(box):
                at = np.add.outer(at, np.arange(int(count)) * int(step))
            places.append(at.ravel())
        together = terms.concat([terms.flat(self._read(box)) for box in boxes], 0)
        return terms.gather(together, 0, terms.table(np.argsort(np.concatenate(places))))


def _in_order(box: Box) -> list[Loop]:
    return sorted(moving(box.loops), key=lambda loop: -example(loop[2]))


def _shapes(shape: Shape, boxes: Sequence[Box]) -> Iterator[tuple[Shape, Sequence[Box]]]:
    """Shapes along whose axes every box runs straight: the result's own, then ever finer ones."""
    size, strides = math.prod(shape), [1]

    def part_at(stride: int) -> bool:
        nonlocal boxes
        pairs = [sorted((stride, other), key=example) for other in (*strides, size)]
        if any(same(a, b) or quotient(b, a) is None for a, b in pairs):
            return False
        split = [box._replace(loops=tuple(parted(moving(box.loops), 2, stride))) for box in boxes]
        for box in split:
            moves = [(count, step) for count, _, step in box.loops]
            slants = any(example(s) > example(stride) and not quotient(s, stride) for _, s in moves)
            if slants or carries(box.dst, moves, stride):
                return False
        boxes = split
        strides.append(stride)
        return True

    def axes() -> Shape:
        inner = sorted(strides, key=example, reverse=True)
        return tuple([divide(a, b)[0] for a, b in zip([size, *inner], inner, strict=False)])

    own = all([part_at(stride) for stride in inner_strides(shape)])  # noqa: C419  # tries them all
    yield shape if own else axes(), boxes
    steps = {n: None for box in boxes for count, _, step in box.loops for n in (step, count * step)}
    for stride in sorted(steps, key=example, reverse=True):
        if part_at(stride):
            yield axes(), boxes


def _parts(shape: Shape, axis: int, boxes: Sequence[Box]) -> list[tuple[Shape, list[Box]]]:
    """The parts from cutting across `axis` wherever no box is in the way. There may be none."""
    length, stride = shape[axis], dense_strides(shape)[axis]

    def digits(offset: int) -> tuple[int, int, int]:
        above, below = divide(offset, stride)
        return (*divide(above, length), below)

    spans = []
    for box in boxes:
        low = digits(box.dst)[1]
        reaches = [(count - 1) * digits(step)[1] for count, _, step in moving(box.loops)]
        rely_on(reach >= 0 for reach in reaches)
        spans.append((low, low + sum(reaches) + 1, box))
    spans.sort(key=lambda span: example(span[0]))
    groups: list[tuple[int, list[tuple[int, int, Box]]]] = []
    reached = 0
    for span in spans:
        if example(span[0]) >= reached:
            groups.append((span[0], []))
        groups[-1][1].append(span)
        reached = max(reached, example(span[1]))
    if len(groups) == 1:
        return []
    parts = []
    for (start, group), stop in zip(groups, [*[at for at, _ in groups[1:]], length], strict=True):
        rely_on(start <= low and high <= stop for low, high, _ in group)

        def moved(offset: int, count: int = stop - start) -> int:
            above, along, below = digits(offset)
            return (above * count + along) * stride + below

        inside = [
            box._replace(
                dst=moved(box.dst) - start * stride,
                loops=tuple([(count, src, moved(dst)) for count, src, dst in box.loops]),
            )
            for _, _, box in group
        ]
        parts.append(((*shape[:axis], stop - start, *shape[axis + 1 :]), inside))
    return parts
