"""Fusing a graph's buffers into stages, each of which is one pass over memory."""

import itertools
import math
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._graph.graph import Buffer, Input
from restride._plan.box import Box, Plan, Shape
from restride._plan.compose import OverBudget, compose
from restride._plan.computed import Computed, compose_computed
from restride._plan.layout import Layout
from restride._plan.locate import Locator
from restride._plan.simplify import tidy
from restride._plan.work import Rewiring, Work

# A stage ends if fusing would add more than this many boxes to those of its separate operators.
_SPARE_BOXES = 256
# A large result is allowed more boxes, since planning them takes little time beside the copy.
_CUTS_PER_PIECE, _BYTES_PER_CUT = 8, 64 << 10
# With this many small boxes and this many readers, a buffer is made sooner than planned through.
_MANY = 64


class Stage(NamedTuple):
    """One pass, which fills buffer `target`."""

    target: int
    work: Work
    dtype: np.dtype[Any]


class Schedule(NamedTuple):
    """What a fused function runs. Print it to see its stages and their boxes."""

    units: dict[int, int]  # bytes in a step of each input buffer; other buffers step by element
    stages: tuple[Stage, ...]
    outputs: tuple[int, ...]

    @staticmethod
    def of(work: Work, dtype: np.dtype[Any], units: dict[int, int]) -> "Schedule":
        """One stage on inputs that are numbered from 0."""
        return Schedule(units, (Stage(len(units), work, dtype),), (len(units),))

    @property
    def results(self) -> list[tuple[Shape, np.dtype[Any]]]:
        """Each result's shape and dtype."""
        by_target = {stage.target: stage for stage in self.stages}
        return [(by_target[i].work.shape, by_target[i].dtype) for i in self.outputs]

    def restated(self, kinds: Container[type]) -> "Schedule":
        """The same results from only these kinds of work."""
        if all(type(stage.work) in kinds for stage in self.stages):
            return self
        stages: list[Stage] = []
        numbers = itertools.count(1 + max(*self.units, *[s.target for s in self.stages], 0))

        def add(work: Work, dtype: np.dtype[Any], target: int | None = None) -> int:
            while type(work) not in kinds:
                simpler = work.restated(add, dtype)
                if simpler is work:
                    raise NotImplementedError(f"this back end cannot run a {type(work).__name__}")
                work = simpler
            stages.append(Stage(next(numbers) if target is None else target, work, dtype))
            return stages[-1].target

        for target, work, dtype in self.stages:
            add(work, dtype, target)
        return self._replace(stages=tuple(stages))

    def __repr__(self) -> str:
        count = len(self.stages)
        return "\n".join([f"{count} stage{'' if count == 1 else 's'}", *self.lines()])

    def lines(self, first_output: int = 0) -> list[str]:
        names = {number: f"in{i}" for i, number in enumerate(self.units)}
        names |= {stage.target: f"tmp{i}" for i, stage in enumerate(self.stages)}
        names |= {number: f"out{i}" for i, number in enumerate(self.outputs, first_output)}
        lines = []
        for target, work, dtype in self.stages:
            first, *others = work.describe(names)
            lines += [f"{names[target]} {work.shape} {dtype}: {first}", *others]
        return lines


def schedule(buffers: Sequence[Buffer], outputs: Sequence[Layout]) -> Schedule:
    return _Scheduler(buffers, outputs).finish()


class _Scheduler(Rewiring):
    """Rewires each work to read only buffers that exist: inputs, and the results of stages."""

    def __init__(self, buffers: Sequence[Buffer], outputs: Sequence[Layout]) -> None:
        self.outputs = outputs
        self.buffers = buffers
        self.units = {
            i: b.origin.unit for i, b in enumerate(buffers) if isinstance(b.origin, Input)
        }
        # Buffers that no stage fills yet, each as a Plan or a Computed on real ones.
        self.pending: dict[int, Any] = {}
        self.stages: dict[int, Stage] = {}
        self.next_buffer = len(buffers)
        self.boxes_alone = 0
        self.locators: dict[int, Locator] = {}
        self.readers: Counter[int] = Counter()  # the works and results that read each buffer
        self.boxes_read: Counter[int] = Counter()  # that its readers have got from it so far

    def finish(self) -> Schedule:
        for number in self._needed():
            origin, dtype = self.buffers[number]
            if isinstance(origin, Input):
                continue
            work = origin.rewired(self, dtype)
            if work.composes:
                self.pending[number] = work.reads
                if self._is_crowded(number):
                    self._materialise(number)
            else:
                self.stages[number] = Stage(number, work, dtype)
        # Fuse first, so that every intermediate stage comes before the first write to a result.
        plans = [self._fuse(layout.plan(), layout.dtype) for layout in self.outputs]
        results: list[int] = []
        for plan, layout in zip(plans, self.outputs, strict=True):
            results.append(self._adopt(plan, results) or self._emit(plan, layout.dtype))
        return Schedule(self.units, tuple(self.stages.values()), tuple(results))

    def plan(self, plan: Any, dtype: np.dtype[Any]) -> Any:
        self.boxes_alone += len(plan.boxes)
        return self._fuse(plan, dtype)

    def copy(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        fused = self.plan(plan, dtype)
        if type(fused) is Plan:
            return fused
        return Layout.dense(plan.shape, self._emit(fused, dtype), dtype).plan()

    def computed(self, work: Computed, dtype: np.dtype[Any]) -> Any:
        return self.plan(work, dtype)

    def view(self, layout: Layout) -> Layout:
        self._materialise(layout.source)
        return layout

    def _needed(self) -> list[int]:
        self.readers.update([layout.source for layout in self.outputs if layout.size])
        for number in reversed(range(len(self.buffers))):
            origin = self.buffers[number].origin
            if not isinstance(origin, Input) and number in self.readers:
                self.readers.update(origin.sources)
        return sorted(self.readers)

    def _is_crowded(self, number: int) -> bool:
        """Whether planning each of its readers through it would take longer than making it."""
        readers, plan = self.readers[number], self.pending[number]
        if min(readers, len(plan.boxes)) < _MANY:
            return False
        pieces = readers + len(plan.boxes)
        nbytes = math.prod(plan.shape) * self.buffers[number].dtype.itemsize
        # Readers that cut across its boxes each get many, and their total grows as a square.
        is_square = self.boxes_read[number] > _CUTS_PER_PIECE * pieces
        return is_square or nbytes < pieces * _BYTES_PER_CUT

    def _fuse(self, plan: Any, dtype: np.dtype[Any]) -> Any:
        """Takes and returns a Plan or a Computed."""
        inners = {s: self.pending[s] for s in plan.sources if s in self.pending}
        if not inners and len(plan.boxes) == 1:  # a shortcut, since a cut may have many pieces
            (box,) = plan.boxes
            return plan._replace(boxes=(Box(box.source, box.src, box.dst, tidy(box.loops)),))
        if len(inners) == 1 and (whole := self._run_of(plan)) and whole.offset == 0:
            inner = inners[whole.source]
            if math.prod(inner.shape) == whole.size:  # a reshape, at most
                return inner.with_shape(plan.shape)
        nbytes = math.prod(plan.shape) * dtype.itemsize
        cuts = min(_CUTS_PER_PIECE * self.boxes_alone, nbytes // _BYTES_PER_CUT)
        budget = self.boxes_alone + _SPARE_BOXES + cuts
        try:
            if Computed not in map(type, (plan, *inners.values())):
                fused: Any = compose(plan, inners, budget, self.locators)
            else:
                formulas = {
                    s: Computed.of(work, self.buffers[s].dtype) for s, work in inners.items()
                }
                fused = compose_computed(Computed.of(plan, dtype), formulas, budget)
        except OverBudget:
            for source in inners:
                self._materialise(source)
            return plan if type(plan) is Computed else compose(plan, {})
        for source in inners:
            if self.readers[source] >= _MANY:
                self.boxes_read[source] += len(fused.boxes) // len(inners)
                if self._is_crowded(source):
                    self._materialise(source)
        return fused

    def _materialise(self, number: int) -> None:
        if number in self.pending:
            dtype = self.buffers[number].dtype
            self.stages[number] = Stage(number, self.pending.pop(number), dtype)

    def _emit(self, plan: Plan, dtype: np.dtype[Any]) -> int:
        number = self.next_buffer
        self.next_buffer += 1
        self.stages[number] = Stage(number, plan, dtype)
        return number

    def _run_of(self, plan: Plan) -> Layout | None:
        """If the plan only copies one contiguous run of a buffer, that run."""
        if len(plan.boxes) != 1 or not isinstance(source := plan.boxes[0].source, int):
            return None
        box, dtype = plan.boxes[0], self.buffers[source].dtype
        unit = self.units.get(source, dtype.itemsize)
        if unit != dtype.itemsize or tidy(box.loops) not in ((), ((box.size, 1, 1),)):
            return None
        return Layout.dense(plan.shape, source, dtype)._replace(offset=box.src)

    def contiguous(self, layout: Layout) -> Layout:
        plan = self._fuse(layout.plan(), layout.dtype)
        run = self._run_of(plan)
        return run or Layout.dense(layout.shape, self._emit(plan, layout.dtype), layout.dtype)

    def _adopt(self, plan: Plan, taken: Sequence[int]) -> int | None:
        """If the result is the whole buffer of a stage, that buffer, so that it is not copied."""
        if len(plan.boxes) != 1 or plan.boxes[0].source not in self.stages:
            return None
        run = self._run_of(plan)
        if run is None:
            return None
        stage = self.stages[run.source]
        if math.prod(stage.work.shape) != run.size or run.source in taken:
            return None
        self.stages[run.source] = stage._replace(work=stage.work.with_shape(plan.shape))
        return run.source
