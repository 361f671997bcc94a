"""Restating a map with fewer loops and fewer boxes."""

from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter

from restride._plan.box import Box, Fill, Loop, Loops, is_nested

_DST = itemgetter(2)  # of a loop or a box


def tidy(loops: Iterable[Loop]) -> Loops:
    """Drops loops of count 1, merges contiguous ones, and sorts by falling destination step."""
    result: list[Loop] = []
    for loop in sorted(loops, key=_DST):
        if loop[0] == 1:
            continue
        if result:
            count, src, dst = result[-1]
            if loop[1] == count * src and loop[2] == count * dst:
                result[-1] = (count * loop[0], src, dst)
                continue
        result.append(loop)
    result.reverse()
    return tuple(result)


def tidied(box: Box) -> Box:
    source, src, dst, loops = box
    if len(loops) == 1 and loops[0][0] != 1:
        return box
    return Box(source, src, dst, tidy(loops))


def simplify(boxes: Iterable[Box]) -> tuple[Box, ...]:
    """Tidies the boxes, sorts them by destination, and merges as many as it can."""
    result = sorted(map(tidied, boxes), key=_DST)
    before = None
    while len(result) not in (1, before):
        before = len(result)
        result = _join(result)
        if len(result) == before:
            result = _coalesce(result)
    return tuple(result)


def _is_valid(loops: Iterable[Loop]) -> bool:
    return is_nested((count, dst) for count, _, dst in loops)


def _count_along(box: Box, loop: Loop, others: Loops) -> int:
    """How many counts of `loop` the box makes up, if its other loops are `others`; else 0."""
    if box.loops == others:
        return 1
    for i, (count, src, dst) in enumerate(box.loops):
        if dst == loop[2] and src == loop[1] and box.loops[:i] + box.loops[i + 1 :] == others:
            return count
    return 0


def _join(boxes: list[Box]) -> list[Box]:
    """Lengthens a box's loop with a neighbour that continues it."""
    at = {box.dst: box for box in boxes}
    for box in boxes:
        grown = box if at.get(box.dst) is box else None
        while grown:
            grown = _absorb_neighbour(grown, at)
    return sorted(at.values(), key=_DST)


def _absorb_neighbour(box: Box, at: dict[int, Box]) -> Box | None:
    for i, loop in enumerate(box.loops):
        count, src, dst = loop
        for k in (count, -1):
            other = at.get(box.dst + k * dst)
            if other is None or other.source != box.source or other.src != box.src + k * src:
                continue
            others = box.loops[:i] + box.loops[i + 1 :]
            more = _count_along(other, loop, others)
            loops = (*others, (count + more, src, dst))
            if more and (k > 0 or more == 1) and _is_valid(loops):
                first, second = (box, other) if k > 0 else (other, box)
                del at[second.dst]
                joined = at[first.dst] = Box(*first[:3], tidy(loops))
                return joined
    return None


def _coalesce(boxes: list[Box]) -> list[Box]:
    """Turns equal boxes whose offsets advance evenly into one box with one more loop."""
    groups: dict[tuple[int | Fill, Loops], list[Box]] = defaultdict(list)
    for box in boxes:
        groups[box.source, box.loops].append(box)
    if len(groups) == len(boxes):
        return boxes
    result = []
    for group in groups.values():
        start = 0
        while start < len(group):
            first, count = group[start], 1
            if start + 1 < len(group):
                src, dst = group[start + 1].src - first.src, group[start + 1].dst - first.dst
                while (
                    start + count < len(group)
                    and group[start + count][1:3]
                    == (first.src + count * src, first.dst + count * dst)
                    and _is_valid((*first.loops, (count + 1, src, dst)))
                ):
                    count += 1
                if count > 1:
                    first = Box(*first[:3], tidy((*first.loops, (count, src, dst))))
            result.append(first)
            start += count
    return sorted(result, key=_DST)
