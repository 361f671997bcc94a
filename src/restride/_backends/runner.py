"""Running a schedule's stages in turn on a library's arrays."""

from collections.abc import Sequence
from typing import Any

from restride import _core
from restride._arrays.library import Library
from restride._backends.cpu import Copy, Host
from restride._backends.targets import check_targets, store
from restride._plan.box import Plan
from restride._trace.graph import Cast
from restride._trace.stages import Schedule


class Runner:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        stages, units = schedule.stages, schedule.units
        self._copies = [
            None if isinstance(work, Cast) else Copy(work, dtype, work.sources, units)
            for _, work, dtype in stages
        ]
        by_target = {stage.target: stage for stage in stages}
        self._results = [(by_target[i].work.shape, by_target[i].dtype) for i in schedule.outputs]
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
        self.weight = sum(copy.weight if copy else 1000 for copy in self._copies)
        # The usual case, which `run` takes with the least Python: one plan that is the result.
        self._only = None
        if len(stages) == 1 and isinstance(stages[0].work, Plan):
            self._only = Copy(stages[0].work, stages[0].dtype, list(units), units)

    def run(
        self, library: Library, arrays: Sequence[Any], outs: Sequence[Any] | None = None
    ) -> Sequence[Any]:
        """`arrays` are the schedule's inputs, in order."""
        if self._only and outs is None:
            return [run_copy(self._only, library, arrays, None)]
        hosts = library.hosts(arrays)
        buffers = dict(zip(self.schedule.units, hosts, strict=True))
        targets: dict[int, Host] = {}
        if outs is not None:
            checked = check_targets(library, outs, self._results)
            targets = dict(zip(self.schedule.outputs, checked, strict=True))
        # A target that overlaps an input is written last, when nothing reads the inputs any more.
        for i, (target, work, dtype) in enumerate(self.schedule.stages):
            copy, out = self._copies[i], targets.get(target)
            if isinstance(work, Cast):
                x = work.layout
                unit = self.schedule.units.get(x.source, x.dtype.itemsize)
                strides = tuple(stride * unit for stride in x.strides)
                run = _core.view(buffers[x.source], x.offset * unit, x.shape, strides, True)
                out = library.cast_host(run.reshape(work.shape), dtype)
            elif copy:
                if out is None or target not in self._direct or not _core.writes_directly(out, hosts):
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


def run_copy(copy: Copy, library: Library, arrays: Sequence[Any], out: Any) -> Any:
    """Runs a single pass into a new array, or into `out`."""
    hosts = library.hosts(arrays)
    if out is None:
        result = _core.empty(copy.shape, copy.dtype, library.aligned)
        copy.run(result, hosts)
        return library.wrap(result, arrays)
    (target,) = check_targets(library, [out], [(copy.shape, copy.dtype)])
    direct = _core.writes_directly(target, hosts)
    result = target if direct else _core.empty(copy.shape, copy.dtype, False)
    copy.run(result, hosts)
    store(target, result)
    library.mark_written(out)
    return out
