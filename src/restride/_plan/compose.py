"""Fusion: one plan that does what a plan does to the outputs of other plans.

An outer box reads the addresses `at + sum(k * step)` of an inner plan's output. An inner box's
destination loops are nested, so an address decodes into its counters by division, largest step
first. Division is not linear, so the outer box is cut into parts on which it is.
"""

import math
from collections.abc import Iterator, Mapping

from restride._plan.box import Box, Loop, Plan, clip_counts, reach
from restride._plan.locate import Locator
from restride._plan.simplify import simplify, tidied, tidy

# A part of an outer box, partly decoded: the address still to decode, the source offset so far,
# the destination offset, and loops of (count, address step, source step, destination step).
_Loop = tuple[int, int, int, int]
_Part = tuple[int, int, int, tuple[_Loop, ...]]

_WORK_PER_BOX = 60  # cuts tried, for each box of the budget


class OverBudget(Exception):
    """The plans do not fuse into few enough boxes."""


def compose(
    outer: Plan,
    inners: Mapping[int, Plan],
    budget: float = math.inf,
    locators: dict[int, Locator] | None = None,
) -> Plan:
    """Reads through `inners[source]` wherever `outer` reads that source. Other sources stay.

    `locators` keeps the index of each inner plan, for a caller that reads through it many times.
    """
    cutter = Cutter(budget)
    locators = {} if locators is None else locators
    boxes = []
    for box in outer.boxes:
        source, src, dst, loops = box
        if not isinstance(source, int) or source not in inners:
            boxes.append(box)
            continue
        plan, loops = inners[source], tidy(loops)
        if len(loops) == 1 and _is_run(src, loops[0], plan):  # as in a join on the first axis
            boxes += [Box(origin, at, dst + to, each) for origin, at, to, each in plan.boxes]
        else:
            if source not in locators:
                locators[source] = Locator([tidied(box) for box in plan.boxes])
            box = Box(source, src, dst, loops)
            for inner in locators[source].candidates(box):
                boxes += cutter.read_through(box, inner)
        if len(boxes) > 4 * budget:
            raise OverBudget
    result = simplify(boxes)
    if len(result) > budget:
        raise OverBudget
    return Plan(outer.shape, result)


def _is_run(src: int, loop: Loop, plan: Plan) -> bool:
    """Whether the loop copies all of the plan's output in order."""
    return loop[1] == 1 and loop[2] == 1 and src == 0 and loop[0] == math.prod(plan.shape)


class Cutter:
    """Raises OverBudget once it has done the work for about `budget` boxes."""

    def __init__(self, budget: float) -> None:
        self._work = budget * _WORK_PER_BOX

    def read_through(self, outer: Box, inner: Box) -> list[Box]:
        """The elements of `outer` that `inner` wrote, as boxes on the source of `inner`."""
        loops = tuple([(count, step, 0, dst) for count, step, dst in outer.loops])
        spans = [1]
        for count, _, step in reversed(inner.loops):
            spans.append(spans[-1] + (count - 1) * step)
        parts = list(self._clip((outer.src - inner.dst, inner.src, outer.dst, loops), spans.pop()))
        for _, src_step, divisor in inner.loops:
            rest = spans.pop()
            if divisor == 1:  # the last loop, where the address is the counter
                return [
                    Box(
                        inner.source,
                        src + at * src_step,
                        dst,
                        tuple([(n, s + a * src_step, d) for n, a, s, d in loops]),
                    )
                    for at, src, dst, loops in parts
                ]
            parts = [p for part in parts for p in self._divide(part, divisor, src_step, rest)]
        return [
            Box(inner.source, src, dst, tuple([(n, s, d) for n, _, s, d in loops]))
            for _, src, dst, loops in parts
        ]

    def _clip(self, part: _Part, limit: int) -> Iterator[_Part]:
        """The parts whose addresses are in [0, limit)."""
        self._work -= 1
        if self._work < 0:
            raise OverBudget
        at, loops = part[0], part[3]
        low, high = reach(at, loops)
        if low >= limit or high < 0:
            return
        if low >= 0 and high < limit:
            yield part
            return
        # On the widest loop, the counts that lie wholly inside make one part; the edges recurse.
        i = max(range(len(loops)), key=lambda i: abs(loops[i][1]))
        count, step = loops[i][:2]
        low, high = reach(at, loops[:i] + loops[i + 1 :])
        inside, edges = clip_counts(count, step, low, high, limit)
        if inside:
            yield _narrow(part, i, inside.start, len(inside))
        for k in edges:
            yield from self._clip(_narrow(part, i, k, 1), limit)

    def _divide(self, part: _Part, divisor: int, src_step: int, limit: int) -> Iterator[_Part]:
        """Moves address // divisor into the source offset; keeps remainders in [0, limit)."""
        at, src, dst, loops = part
        quotient, at = divmod(at, divisor)
        src += quotient * src_step
        given, loops = loops, _reduce(loops, divisor, src_step, nearest=False)
        low, high = reach(at, loops)
        if low >= 0 and high < limit:  # the usual case: nothing carries, and nothing is cut
            yield at, src, dst, loops
            return
        # A step's remainder may be taken of either sign: choose so that few carries remain.
        other = _reduce(given, divisor, src_step, nearest=True)
        if len(_carries(at, other, divisor, divisor)) < high // divisor - low // divisor + 1:
            loops = other
        part = (at, src, dst, loops)
        carries = _carries(at, loops, divisor, limit)
        if len(carries) > 1:
            factored = _factor(part, divisor)
            for piece in factored:
                yield from self._divide(piece, divisor, src_step, limit)
            if factored:
                return
        for carry in carries:
            moved = (at - carry * divisor, part[1] + carry * src_step, dst, loops)
            yield from self._clip(moved, limit)


def _narrow(part: _Part, i: int, start: int, count: int, period: int = 1) -> _Part:
    """Keeps `count` groups of `period` counts of loop i, from `start`."""
    at, src, dst, loops = part
    _, a, s, d = loops[i]
    new = [(count, a * period, s * period, d * period), (period, a, s, d)]
    kept = tuple([loop for loop in new if loop[0] > 1])
    return at + start * a, src + start * s, dst + start * d, loops[:i] + kept + loops[i + 1 :]


def _reduce(
    loops: tuple[_Loop, ...], divisor: int, src_step: int, nearest: bool
) -> tuple[_Loop, ...]:
    result = []
    for count, step, src, dst in loops:
        quotient = (abs(step) + (divisor // 2 if nearest else 0)) // divisor
        if step < 0:
            quotient = -quotient
        result.append((count, step - quotient * divisor, src + quotient * src_step, dst))
    return tuple(result)


def _carries(at: int, loops: tuple[_Loop, ...], divisor: int, limit: int) -> range:
    """The quotients that the addresses may have, given a remainder below `limit`."""
    low, high = reach(at, loops)
    return range((low - limit) // divisor + 1, high // divisor + 1)


def _factor(part: _Part, divisor: int) -> list[_Part]:
    """Splits a loop at the period after which its remainders repeat, if any loop has two."""
    at, _, _, loops = part
    for i in sorted(range(len(loops)), key=lambda i: -abs(loops[i][0] * loops[i][1])):
        count, step = loops[i][:2]
        period = divisor // math.gcd(step, divisor)
        if not 1 < period < count:
            continue
        # Start the periods where the remainder wraps, so that they need no further cut.
        low, high = reach(at, loops[:i] + loops[i + 1 :])
        head = 0
        if divisor % step == 0 and low // abs(step) == high // abs(step):
            position = low // abs(step)
            head = (-position if step > 0 else position + 1) % period
        whole, tail = divmod(count - head, period)
        cuts = [(0, head, 1), (head, whole, period), (count - tail, tail, 1)]
        return [_narrow(part, i, *cut) for cut in cuts if cut[1]]
    return []
