"""Running a schedule in the CPU core."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.compute import Compute
from restride._backends.cpu.copy import Copy, Gather, Kernel
from restride._backends.cpu.scatter import ScatterKernel
from restride._backends.interface import Host, Library
from restride._backends.loop import KernelTable, StageLoop, kernels_for
from restride._backends.targets import check_targets, store
from restride._graph.stages import Schedule
from restride._plan.box import Plan
from restride._plan.cast import Cast
from restride._plan.computed import Computed
from restride._plan.lookup import Lookup
from restride._plan.scatter import Scatter

# Each is called with the work, its dtype, the numbers of its inputs, and the schedule's units.
_KERNELS: Mapping[type, Any] = {
    Plan: Copy,
    Lookup: Gather,
    Computed: Compute,
    Scatter: ScatterKernel,
}


class _LibraryCast:
    weight = 1000

    def __init__(self, work: Cast, dtype: np.dtype[Any], units: Mapping[int, int]) -> None:
        self._work, self._dtype, self.sources = work, dtype, work.sources
        self._unit = units.get(work.layout.source, work.layout.dtype.itemsize)

    def make(self, library: Library, inputs: Sequence[Host], out: Host | None) -> Host:
        x, unit = self._work.layout, self._unit
        strides = tuple([stride * unit for stride in x.strides])
        run = _core.view(inputs[0], x.offset * unit, x.shape, strides, True)
        return library.cast_host(run.reshape(self._work.shape), self._dtype)


def only_kernel(schedule: Schedule) -> Kernel | None:
    """If one kernel of the core is the whole schedule, that kernel, which takes all the inputs."""
    if len(schedule.stages) != 1:
        return None
    _, work, dtype = schedule.stages[0]
    kernel = _KERNELS.get(type(work))
    return kernel(work, dtype, list(schedule.units), schedule.units) if kernel else None


class CpuStages:
    def __init__(self, schedule: Schedule) -> None:
        def in_core(work: Any, dtype: np.dtype[Any]) -> Any:
            return _KERNELS[type(work)](work, dtype, work.sources, schedule.units)

        table: KernelTable[Kernel | _LibraryCast] = {
            **dict.fromkeys(_KERNELS, in_core),
            Cast: lambda work, dtype: _LibraryCast(work, dtype, schedule.units),
        }
        kernels = kernels_for(schedule, table)
        self.weight = sum(kernel.weight for kernel in kernels.values())
        self._loop = StageLoop(schedule, kernels)
        self._outputs, self._results = schedule.outputs, schedule.results
        # Stages after which nothing can fail may write straight to the caller's `out`.
        self._direct = set()
        for target, kernel in reversed(kernels.items()):
            if target not in schedule.outputs or not isinstance(kernel, Kernel):
                break
            self._direct.add(target)

    def run(
        self, library: Library, arrays: Sequence[Any], outs: Sequence[Any] | None
    ) -> Sequence[Any]:
        hosts = library.hosts(arrays)
        targets = [] if outs is None else check_targets(library, outs, self._results)
        # A target that overlaps an input is written last, when nothing reads the inputs any more.
        direct = {
            number: target
            for number, target in zip(self._outputs, targets, strict=False)
            if number in self._direct and _core.writes_directly(target, hosts)
        }

        def make(target: int, kernel: Kernel | _LibraryCast, buffers: Mapping[int, Host]) -> Host:
            return kernel.make(library, [buffers[s] for s in kernel.sources], direct.get(target))

        results = self._loop.run(hosts, make)
        if outs is None:
            return [library.wrap(result, arrays) for result in results]
        for out, target, result in zip(outs, targets, results, strict=True):
            store(target, result)
            library.mark_written(out)
        return outs
