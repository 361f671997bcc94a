"""Following single elements through the plans that execute, backwards and forwards.

Nothing here costs more for a larger tensor: a box is solved for one offset, never enumerated.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from restride._graph.graph import Buffer, Input
from restride._graph.origins import Hop, Origins, Place
from restride._graph.stages import Stage, schedule
from restride._plan.box import Box, Fill, Loops, Plan, Shape
from restride._plan.layout import Layout
from restride._plan.locate import Locator
from restride._plan.simplify import tidy
from restride._plan.work import Work

# The limit on steps of a forward search: a reserve, and more for each element. Only overlapping
# windows and index tables over large tensors use them up.
_RESERVE, _PER_ELEMENT = 100_000, 200


class Run(NamedTuple):
    """The offsets `start + sum(k * step)` of one result, which all hold the same element."""

    result: int
    start: int
    loops: tuple[tuple[int, int], ...]

    @property
    def size(self) -> int:
        return math.prod(count for count, _ in self.loops)

    @property
    def total(self) -> int:
        """The sum of the offsets."""
        last = self.start + sum((count - 1) * step for count, step in self.loops)
        return (self.start + last) * self.size // 2

    def offsets(self) -> Iterator[int]:
        counts = [count for count, _ in self.loops]
        for n in range(self.size):
            steps = zip(unravel(n, counts), self.loops, strict=True)
            yield self.start + sum(k * step for k, (_, step) in steps)


class TooTangled(Exception):
    """An element has too many readers to list."""


def unravel(offset: int, shape: Sequence[int]) -> Shape:
    index = []
    for length in reversed(shape):
        offset, k = divmod(offset, length)
        index.append(k)
    return tuple(reversed(index))


def ravel(index: Sequence[int], shape: Sequence[int]) -> int:
    offset = 0
    for k, length in zip(index, shape, strict=True):
        offset = offset * length + k
    return offset


def copies_in_order(work: Work, size: int) -> bool:
    """Whether a route's stage only copies the whole of a source of `size` elements."""
    whole = [(0, 0, ((size, 1, 1),) if size > 1 else ())]
    return work.composes and [box[1:] for box in work.reads.boxes] == whole


class Route:
    """The fused map to `results` from the graph's inputs, or from any of `sources` on the way."""

    def __init__(
        self, buffers: Sequence[Buffer], results: Sequence[Layout], sources: Iterable[int] = ()
    ) -> None:
        buffers = list(buffers)
        for number in sources:
            dtype = buffers[number].dtype
            buffers[number] = Buffer(Input(dtype.itemsize), dtype)
        fused = schedule(buffers, results)
        self.outputs = fused.outputs
        self.origins = Origins(map(_as_copy, fused.stages))
        self.stages = self.origins.stages
        self._results = {number: i for i, number in enumerate(self.outputs)}
        self._readers: dict[int, _Readers] = {}
        self._reads: dict[int, list[tuple[Stage, Box]]] = defaultdict(list)
        self._tries = _RESERVE
        for stage in self.stages.values():
            for box in _tidied(stage.work.reads).boxes:
                if isinstance(box.source, int):
                    self._reads[box.source].append((stage, box))

    @property
    def sources(self) -> set[int]:
        """The buffers that its stages read."""
        return set(self._reads)

    def back(self, result: int, offset: int) -> list[Hop]:
        """The stages that an element of a result came through, the last first."""
        return self.origins.back(Place(self.outputs[result], offset))

    def source(self, result: int, offset: int) -> Place | Fill:
        return self.back(result, offset)[-1].source

    def forward(self, place: Place) -> Iterator[Run]:
        """Everywhere in the results that an element goes. May raise `TooTangled`."""
        self._tries = max(self._tries, 0) + _PER_ELEMENT
        return self._forward(place)

    def uses(self, place: Place) -> int | None:
        """How often the results hold an element: 0, 1, or 2 for more. None if that is unknown."""
        try:
            return min(2, sum(run.size for run in islice(self.forward(place), 2)))
        except TooTangled:
            return None

    def first_result(self, place: Place) -> int | None:
        """The number of a result that holds an element, if one is known to."""
        try:
            return next((run.result for run in self.forward(place)), None)
        except TooTangled:
            return None

    def _forward(self, place: Place) -> Iterator[Run]:
        if place.buffer not in self._reads:
            return
        if place.buffer not in self._readers:
            self._readers[place.buffer] = _Readers(self._reads[place.buffer])
        for stage, box, copies in self._readers[place.buffer].near(place.offset):
            for start in self._solve(box.loops, place.offset - box.dst, box.src):
                for run in self._written(stage, Run(-1, start, copies)):
                    if stage.target in self._results:
                        yield run._replace(result=self._results[stage.target])
                    for offset in run.offsets() if stage.target in self._reads else ():
                        self._try()
                        yield from self._forward(Place(stage.target, offset))

    def _written(self, stage: Stage, run: Run) -> Iterator[Run]:
        """`run` counts in the stage's `reads`, and the answers count in its result."""
        if not stage.work.reorders:
            yield run
            return
        for offset in run.offsets():
            self._try()
            for at in stage.work.written_from(offset):
                self._try()
                yield Run(-1, at, ())

    def _solve(self, loops: Loops, wanted: int, written: int) -> Iterator[int]:
        """Where a reversed box writes, for all counters whose reads add up to `wanted`."""
        self._try()
        if not loops:
            if wanted == 0:
                yield written
            return
        (count, dst, src), inner = loops[0], loops[1:]
        if wanted % math.gcd(*[step for _, _, step in loops]):
            return
        rest = sum((n - 1) * step for n, _, step in inner)
        for k in range(max(0, -((rest - wanted) // src)), min(count, wanted // src + 1)):
            yield from self._solve(inner, wanted - k * src, written + k * dst)

    def _try(self) -> None:
        self._tries -= 1
        if self._tries < 0:
            raise TooTangled


class _Readers:
    """The boxes that read one buffer, reversed so that a `Locator` can index what they read."""

    def __init__(self, reads: Sequence[tuple[Stage, Box]]) -> None:
        self._stages = [stage for stage, _ in reads]
        self._copies = []
        boxes = []
        for i, (_, box) in enumerate(reads):
            src, dst, loops = box.src, box.dst, []
            for count, read, write in box.loops:
                if read < 0:
                    src, dst = src + (count - 1) * read, dst + (count - 1) * write
                    read, write = -read, -write
                loops.append((count, write, read))
            self._copies.append(tuple((count, write) for count, write, read in loops if not read))
            moving = sorted((loop for loop in loops if loop[2]), key=lambda loop: -loop[2])
            boxes.append(Box(i, dst, src, tuple(moving)))
        self._locator = Locator(boxes)

    def near(self, offset: int) -> Iterator[tuple[Stage, Box, tuple[tuple[int, int], ...]]]:
        for box in sorted(self._locator.candidates(Box(0, offset, 0, ()))):
            assert isinstance(box.source, int)
            yield self._stages[box.source], box, self._copies[box.source]


def _as_copy(stage: Stage) -> Stage:
    """A cast moves nothing, so for a figure it is a copy."""
    work = stage.work
    if work.composes or work.reorders:  # a schedule's plans are tidy already
        return stage
    return Stage(stage.target, _tidied(work.reads), stage.dtype)


def _tidied(plan: Plan) -> Plan:
    boxes = [Box(source, src, dst, tidy(loops)) for source, src, dst, loops in plan.boxes]
    return Plan(plan.shape, tuple(boxes))
