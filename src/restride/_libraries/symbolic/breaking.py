"""Breaking boxes that lie in the way of every straight cut. Only a fused plan has such boxes."""

import math
from collections.abc import Sequence

from restride._libraries.symbolic.reading import inner_strides, moving, parted
from restride._plan.box import Box, Loop, Shape, dense_strides, span


def straightened(shape: Shape, boxes: Sequence[Box]) -> list[Box] | None:
    """Breaks the boxes that run from the end of one row into the next. None if no box does."""
    size = math.prod(shape)
    steps = sorted({step for box in boxes for _, _, step in moving(box.loops)}, reverse=True)
    for row in (*inner_strides(shape), *steps):
        if size % row == 0 and all(step < row or step % row == 0 for step in steps):
            whole = [part for box in boxes for part in _in_whole_rows(box, row)]
            parts = [part for box in whole for part in _broken(box, 1, row, row)]
            if len(parts) > len(boxes):
                return parts
    return None


def cut_across(shape: Shape, boxes: Sequence[Box]) -> list[Box] | None:
    """Breaks the boxes at a plane where one of them starts. Their loops must follow the axes."""
    for length, stride in zip(shape, dense_strides(shape), strict=True):
        if starts := sorted({box.dst // stride % length for box in boxes} - {0}):
            at = starts[len(starts) // 2] * stride
            return [part for box in boxes for part in _broken(box, stride, length * stride, at)]
    return None


def _in_whole_rows(box: Box, row: int) -> list[Box]:
    """A loop that is longer than a row becomes one over whole rows, and a box for what is left."""
    loops = moving(box.loops)
    for i, (count, src, dst) in enumerate(loops):
        if dst < row < count * dst and row % dst == 0:
            others, most = (*loops[:i], *loops[i + 1 :]), count - count % (row // dst)
            first = box._replace(loops=(*others, *parted([(most, src, dst)], 2, row)))
            return [first, *_counts(box, others, loops[i], most, count)]
    return [box]


def _counts(box: Box, others: Sequence[Loop], loop: Loop, start: int, stop: int) -> list[Box]:
    """The part of a box, if any, with only these counts of one loop."""
    _, src, dst = loop
    loops = tuple(moving((*others, (stop - start, src, dst))))
    part = Box(box.source, box.src + start * src, box.dst + start * dst, loops)
    return [part] if start < stop else []


def _broken(box: Box, low: int, high: int, at: int) -> list[Box]:
    """In parts that each lie before `at` or from it on, counting steps from `low` up to `high`."""
    loops = sorted(moving(box.loops), key=lambda loop: -loop[2])
    along, room = [loop for loop in loops if low <= loop[2] < high], at - box.dst % high
    if room <= 0 or span(along) <= room:
        return [box]
    outer, others = along[0], [loop for loop in loops if loop is not along[0]]
    k = (room - 1) // outer[2]  # the last count that starts before `at`
    after = _counts(box, others, outer, k + 1, outer[0])
    if k * outer[2] + span(along[1:]) <= room:  # and it ends there too
        return [*_counts(box, others, outer, 0, k + 1), *after]
    (middle,) = _counts(box, others, outer, k, k + 1)
    return [*_counts(box, others, outer, 0, k), *_broken(middle, low, high, at), *after]
