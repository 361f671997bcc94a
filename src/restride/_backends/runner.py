"""Running a schedule on a library's arrays: in the CPU core, or by the library's own back end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.stages import CpuStages, only_kernel
from restride._backends.interface import Executable, Library
from restride._backends.targets import check_targets, store
from restride._errors import ArgumentError
from restride._graph.stages import Schedule
from restride._plan.work import Work


class Runner:
    def __init__(self, schedule: Schedule, chunks: Any = None) -> None:
        self.schedule = schedule
        self._chunks = chunks
        self._compiled: dict[Library, Executable] = {}
        self._stages: CpuStages | None = None
        self.derived: Any = None  # its last gradient, which `_autodiff` keeps here
        # Most schedules are one kernel, which callers may run directly to save time.
        self.only = only_kernel(schedule) if chunks is None else None

    @staticmethod
    def of(work: Work, dtype: np.dtype[Any], units: dict[int, int]) -> "Runner":
        """One pass over inputs that are numbered from 0."""
        return Runner(Schedule.of(work, dtype, units))

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds once prepared."""
        return (self.only or self._staged()).weight

    def run(
        self, library: Library, arrays: Sequence[Any], outs: Sequence[Any] | None = None
    ) -> Sequence[Any]:
        """`arrays` are the schedule's inputs, in order."""
        if not library.tracks(arrays):
            return self.execute(library, arrays, outs)
        if outs is not None:
            raise ArgumentError("out= cannot carry gradients, and an input needs them")
        return library.record(self, arrays)

    def execute(
        self, library: Library, arrays: Sequence[Any], outs: Sequence[Any] | None = None
    ) -> Sequence[Any]:
        """As `run`, but no gradient is recorded."""
        if not library.in_core:
            if library not in self._compiled:
                self._compiled[library] = library.compile(self.schedule, self._chunks)
            return self._compiled[library](library.resolve(arrays), outs)
        kernel = self.only
        if kernel is None:
            if self._chunks is not None:
                raise ArgumentError(f"chunks= applies to Dask arrays, not to those of {library}")
            return self._staged().run(library, arrays, outs)
        hosts = library.hosts(arrays)
        if outs is None:
            return [library.wrap(kernel.make(library, hosts, None), arrays)]
        (target,) = check_targets(library, outs, [(kernel.shape, kernel.dtype)])
        direct = _core.writes_directly(target, hosts)
        store(target, kernel.make(library, hosts, target if direct else None))
        library.mark_written(outs[0])
        return outs

    def _staged(self) -> CpuStages:
        if self._stages is None:
            self._stages = CpuStages(self.schedule)
        return self._stages
