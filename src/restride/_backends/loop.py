"""The loop that runs a schedule's stages. Every back end uses it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from restride._graph.stages import Schedule


class HasSources(Protocol):
    @property
    def sources(self) -> Sequence[int]: ...


A = TypeVar("A")  # a back end's array
K = TypeVar("K", bound=HasSources)  # a back end's kernel: one stage, ready to run
# For each kind of work that a back end runs itself, what makes a kernel of a work and a dtype.
KernelTable = Mapping[type, Callable[[Any, np.dtype[Any]], K]]


def kernels_for(schedule: Schedule, table: KernelTable[K]) -> dict[int, K]:
    """The kernels in running order, by the buffer that each fills."""
    stages = schedule.restated(table).stages
    return {target: table[type(work)](work, dtype) for target, work, dtype in stages}


class StageLoop(Generic[K]):
    def __init__(self, schedule: Schedule, kernels: Mapping[int, K]) -> None:
        self.kernels = kernels
        self._inputs, self._outputs = schedule.units, schedule.outputs
        last_reader = {s: target for target, kernel in kernels.items() for s in kernel.sources}
        self._expiring: dict[int, list[int]] = {target: [] for target in kernels}
        for source in last_reader.keys() & kernels.keys() - set(schedule.outputs):
            self._expiring[last_reader[source]].append(source)

    def run(self, inputs: Sequence[A], make: Callable[[int, K, Mapping[int, A]], A]) -> list[A]:
        """Returns the outputs. `make(target, kernel, buffers)` runs one kernel.

        An intermediate buffer is dropped as soon as its last reader has run.
        """
        buffers = dict(zip(self._inputs, inputs, strict=True))
        for target, kernel in self.kernels.items():
            buffers[target] = make(target, kernel, buffers)
            for expired in self._expiring[target]:
                del buffers[expired]
        return [buffers[number] for number in self._outputs]
