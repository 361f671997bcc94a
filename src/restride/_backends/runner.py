"""Running a schedule on a library's arrays: in the CPU core, or by the library's own back end."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.copy import Copy
from restride._backends.interface import Executable, Host, Library
from restride._backends.targets import check_targets, store
from restride._errors import ArgumentError
from restride._graph.graph import Cast
from restride._graph.stages import Schedule, Stage
from restride._plan.box import Plan
from restride._plan.layout import Lookup


class Runner:
    def __init__(self, schedule: Schedule, chunks: Any = None) -> None:
        self.schedule = schedule
        self._chunks = chunks
        self._compiled: dict[Library, Executable] = {}
        self._stages: _Stages | None = None
        self.derived: Any = None  # kept for the gradient module
        # The usual case, which takes the least Python: one pass that is the result.
        self.only: Copy | None = None
        stages, units = schedule.stages, schedule.units
        if len(stages) == 1 and chunks is None:
            _, work, dtype = stages[0]
            if isinstance(work, Plan) or (isinstance(work, Lookup) and len(units) == 1):
                self.only = Copy(work, dtype, list(units), units)

    @staticmethod
    def of(work: Plan | Lookup, dtype: np.dtype[Any], units: dict[int, int]) -> "Runner":
        """One pass over inputs that are numbered from 0."""
        return Runner(Schedule(units, (Stage(len(units), work, dtype),), (len(units),)))

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds once prepared."""
        if self.only:
            return self.only.weight
        return sum(copy.weight if copy else 1000 for copy in self._staged().copies)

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
        """The same, with no thought for gradients."""
        if not library.in_core:
            if library not in self._compiled:
                self._compiled[library] = library.compile(self.schedule, self._chunks)
            return self._compiled[library](library.resolve(arrays), outs)
        copy = self.only
        if copy is None:
            if self._chunks is not None:
                raise ArgumentError(f"chunks= applies to Dask arrays, not to those of {library}")
            return self._staged().run(library, arrays, outs)
        hosts = library.hosts(arrays)
        if outs is None:
            result = _core.empty(copy.shape, copy.dtype, library.aligned)
            copy.run(result, hosts)
            return [library.wrap(result, arrays)]
        (target,) = check_targets(library, outs, [(copy.shape, copy.dtype)])
        direct = _core.writes_directly(target, hosts)
        result = target if direct else _core.empty(copy.shape, copy.dtype, False)
        copy.run(result, hosts)
        store(target, result)
        library.mark_written(outs[0])
        return outs

    def _staged(self) -> "_Stages":
        if self._stages is None:
            self._stages = _Stages(self.schedule)
        return self._stages


class _Stages:
    """Several passes in the CPU core, with casts between them."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        stages, units = schedule.stages, schedule.units
        self.copies = [
            None if isinstance(work, Cast) else Copy(work, dtype, work.sources, units)
            for _, work, dtype in stages
        ]
        self._results = schedule.results
        last_reader = {s: i for i, stage in enumerate(stages) for s in stage.work.sources}
        self._expiring: list[list[int]] = [[] for _ in stages]
        for source in last_reader.keys() - units.keys() - set(schedule.outputs):
            self._expiring[last_reader[source]].append(source)
        # Stages after which nothing can fail may write straight to the caller's `out`.
        self._direct = set()
        for stage in reversed(stages):
            if stage.target not in schedule.outputs or isinstance(stage.work, Cast):
                break
            self._direct.add(stage.target)

    def run(
        self, library: Library, arrays: Sequence[Any], outs: Sequence[Any] | None
    ) -> Sequence[Any]:
        hosts = library.hosts(arrays)
        buffers = dict(zip(self.schedule.units, hosts, strict=True))
        targets: dict[int, Host] = {}
        if outs is not None:
            checked = check_targets(library, outs, self._results)
            targets = dict(zip(self.schedule.outputs, checked, strict=True))
        # A target that overlaps an input is written last, when nothing reads the inputs any more.
        for i, (target, work, dtype) in enumerate(self.schedule.stages):
            copy, out = self.copies[i], targets.get(target)
            if isinstance(work, Cast):
                x = work.layout
                unit = self.schedule.units.get(x.source, x.dtype.itemsize)
                strides = tuple(stride * unit for stride in x.strides)
                run = _core.view(buffers[x.source], x.offset * unit, x.shape, strides, True)
                out = library.cast_host(run.reshape(work.shape), dtype)
            elif copy:
                if (
                    out is None
                    or target not in self._direct
                    or not _core.writes_directly(out, hosts)
                ):
                    out = _core.empty(work.shape, dtype, library.aligned)
                copy.run(out, [buffers[source] for source in copy.sources])
            assert out is not None
            buffers[target] = out
            for expired in self._expiring[i]:
                del buffers[expired]
        if outs is None:
            return [library.wrap(buffers[number], arrays) for number in self.schedule.outputs]
        for number, out in zip(self.schedule.outputs, outs, strict=True):
            store(targets[number], buffers[number])
            library.mark_written(out)
        return outs
