"""Handing a plan or a lookup to the C++ core."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.settings import kernels, yield_to_siblings
from restride._backends.interface import Host, Library
from restride._plan.box import Box, Fill, Plan, dense_strides
from restride._plan.lookup import Lookup

SMALL_BYTES = 64 << 10  # well below the size at which the core takes a second thread


class Kernel(ABC):
    """One pass. `run` takes the arrays for `sources`, whose steps are `units[source]` bytes."""

    def __init__(
        self, work: Any, dtype: np.dtype[Any], sources: Sequence[int], units: Mapping[int, int]
    ) -> None:
        self.work, self.shape, self.dtype, self.sources = work, work.shape, dtype, sources
        self._units = self._units_for(sources, units)
        self._nbytes: int = math.prod(work.shape) * dtype.itemsize

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds once prepared."""
        return 1000 + int(self.work.weight)

    @abstractmethod
    def run(self, out: Host, inputs: Sequence[Host]) -> None:
        """`out` is contiguous, and shares no memory with an input."""

    def make(self, library: Library, inputs: Sequence[Host], out: Host | None) -> Host:
        """Fills `out`, or a new array."""
        if out is None:
            out = _core.empty(self.shape, self.dtype, library.aligned)
        self.run(out, inputs)
        return out

    def _units_for(self, sources: Sequence[int], units: Mapping[int, int]) -> list[int]:
        return [units.get(source, self.dtype.itemsize) for source in sources]


class Copy(Kernel):
    work: Plan
    _fills: tuple[Host, ...] = ()
    _program: _core.Program | None = None

    @property
    def weight(self) -> int:
        tables = min(self._nbytes, 100_000) + self._nbytes // 4096
        return 1000 + 1000 * len(self.work.boxes) + tables

    def run(self, out: Host, inputs: Sequence[Host]) -> None:
        if self._nbytes > SMALL_BYTES:
            yield_to_siblings()
        if self._program is None:
            if not self._nbytes:
                return
            # Not prepared sooner: an output too large to allocate must fail before this grows.
            self._program = self._prepare(self.work)
        self._program.run(out, (*inputs, *self._fills) if self._fills else inputs)

    def _prepare(self, plan: Plan) -> _core.Program:
        itemsize = self.dtype.itemsize
        numbers: dict[int | Fill, int] = {source: i for i, source in enumerate(self.sources)}
        boxes: Sequence[Box | tuple[int, int, int, Any]] = [
            (numbers.setdefault(source, len(numbers)), src, dst, loops)
            for source, src, dst, loops in plan.boxes
        ]
        fills = [source.data or bytes(itemsize) for source in numbers if isinstance(source, Fill)]
        self._fills = tuple([np.frombuffer(data, np.uint8) for data in fills])
        units = self._units + [itemsize] * len(fills)
        stream = self._nbytes >= kernels.stream_bytes
        return _core.Program(
            boxes, units, itemsize, self._nbytes, kernels.isa, stream, kernels.intel
        )


class Gather(Kernel):
    work: Lookup

    def run(self, out: Host, inputs: Sequence[Host]) -> None:
        if self._nbytes > SMALL_BYTES:
            yield_to_siblings()
        if not self._nbytes:
            return
        x, axis = self.work.layout, self.work.axis
        i = self.sources.index(x.source)
        loops = list(zip(x.shape, x.strides, dense_strides(x.shape), strict=True))
        outer, inner = loops[:axis][::-1], loops[axis + 1 :]
        where = (x.offset, outer, x.axes[axis], inner, self._units[i], self.dtype.itemsize)
        stream = self._nbytes >= kernels.stream_bytes
        _core.gather(out, inputs[i], self.work.indices, *where, kernels.isa, stream)
