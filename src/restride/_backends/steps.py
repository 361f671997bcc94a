"""A schedule restated for arrays that are made a block at a time: on disk, or by Dask."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from restride._backends.cpu.combine import Combine, as_plans
from restride._backends.loop import KernelTable
from restride._graph.stages import Schedule
from restride._plan.box import Plan, Shape
from restride._plan.cast import Cast
from restride._plan.computed import Computed
from restride._plan.layout import Layout
from restride._plan.lookup import Lookup


class Pick(NamedTuple):
    axis: int
    indices: np.ndarray[Any, np.dtype[np.int64]]
    shape: Shape  # of what is picked


class BlockStep(NamedTuple):
    """A plan on C-ordered arrays of `dtype`; then perhaps a pick along one axis, or a cast."""

    plan: Plan
    dtype: np.dtype[Any]
    pick: Pick | None = None
    cast: np.dtype[Any] | None = None
    # Or else it is computed from the same block of each operand, and `plan` is the first one's.
    combine: Combine | None = None
    operands: tuple["BlockStep", ...] = ()

    @property
    def shape(self) -> Shape:
        return self.pick.shape if self.pick else self.plan.shape

    @property
    def sources(self) -> list[int]:
        plans = [step.plan for step in self.operands or [self]]
        return list(dict.fromkeys([source for plan in plans for source in plan.sources]))

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return self.dtype if self.cast is None else self.cast


def _picking(work: Lookup, dtype: np.dtype[Any]) -> BlockStep:
    return BlockStep(work.reads, dtype, Pick(work.axis, work.indices, work.picked_shape))


def _casting(work: Cast, dtype: np.dtype[Any]) -> BlockStep:
    return BlockStep(work.reads, work.layout.dtype, cast=dtype)


def _computing(work: Computed, dtype: np.dtype[Any]) -> BlockStep:
    plans, combine = as_plans(work, dtype)
    operands = tuple([BlockStep(*each) for each in plans])
    return BlockStep(operands[0].plan, dtype, combine=combine, operands=operands)


_STEPS: KernelTable[BlockStep] = {
    Computed: _computing,
    Plan: BlockStep,
    Lookup: _picking,
    Cast: _casting,
}


def to_steps(schedule: Schedule) -> dict[int, BlockStep]:
    """The steps by the buffer that each fills, in an order in which they can run."""
    stages = schedule.restated(_STEPS).stages
    steps: dict[int, BlockStep] = {}
    readers = Counter(source for stage in stages for source in stage.work.sources)
    readers.update(schedule.outputs)
    for target, work, dtype in stages:
        step = _STEPS[type(work)](work, dtype)
        if step.shape != work.shape:  # a pick whose indices have several axes
            steps[~target] = step
            step = BlockStep(Layout.dense(work.shape, ~target, dtype).plan(), dtype)
        elif step.cast is not None:  # it joins the step before, if nothing else reads that
            (source,) = work.sources
            before = steps.get(source)
            if (
                before
                and readers[source] == 1
                and before.cast is None
                and before.combine is None
                and before.shape == work.shape
            ):
                step = steps.pop(source)._replace(cast=dtype)
        steps[target] = step
    return steps
