"""A schedule restated for arrays that are made a block at a time: on disk, or by Dask."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from restride._graph.graph import Cast
from restride._graph.stages import Schedule
from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout, Lookup


class Pick(NamedTuple):
    axis: int
    indices: np.ndarray[Any, np.dtype[np.int64]]
    shape: Shape  # of what is picked


class Step(NamedTuple):
    """A plan on C-ordered arrays of `dtype`; then perhaps a pick along one axis, or a cast."""

    plan: Plan
    dtype: np.dtype[Any]
    pick: Pick | None = None
    cast: np.dtype[Any] | None = None

    @property
    def shape(self) -> Shape:
        return self.pick.shape if self.pick else self.plan.shape

    @property
    def result_dtype(self) -> np.dtype[Any]:
        return self.dtype if self.cast is None else self.cast


def to_steps(schedule: Schedule) -> dict[int, Step]:
    """The steps by the buffer that each fills, in an order in which they can run."""
    steps: dict[int, Step] = {}
    readers = Counter(source for stage in schedule.stages for source in stage.work.sources)
    readers.update(schedule.outputs)
    for target, work, dtype in schedule.stages:
        if isinstance(work, Lookup):
            step = Step(work.layout.plan(), dtype, Pick(work.axis, work.indices, work.picked_shape))
            if step.shape != work.shape:
                steps[~target] = step
                step = Step(Layout.dense(work.shape, ~target, dtype).plan(), dtype)
        elif isinstance(work, Cast):
            x = work.layout
            step = Step(x.plan(work.shape), x.dtype, cast=dtype)
            before = steps.get(x.source)
            alone = readers[x.source] == 1
            if alone and before and before.cast is None and before.shape == work.shape:
                step = steps.pop(x.source)._replace(cast=dtype)
        else:
            step = Step(work, dtype)
        steps[target] = step
    return steps
