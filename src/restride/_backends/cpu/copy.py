"""Handing a plan or a lookup to the C++ core."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.settings import kernels, yield_to_siblings
from restride._backends.interface import Host
from restride._plan.box import Box, Fill, Plan, dense_strides
from restride._plan.layout import Lookup

_SMALL_BYTES = 64 << 10  # well below the size at which the core takes a second thread


class Copy:
    """One pass. `run` takes the arrays for `sources`, whose steps are `units[source]` bytes."""

    def __init__(
        self,
        work: Plan | Lookup,
        dtype: np.dtype[Any],
        sources: Sequence[int],
        units: Mapping[int, int],
    ) -> None:
        self.work, self.shape, self.dtype, self.sources = work, work.shape, dtype, sources
        self._units = [units.get(source, dtype.itemsize) for source in sources]
        self._nbytes = math.prod(work.shape) * dtype.itemsize
        self._fills: tuple[Host, ...] = ()
        self._program: _core.Program | None = None

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds once prepared."""
        if isinstance(self.work, Lookup):
            return 1000 + len(self.work.table)
        tables = min(self._nbytes, 100_000) + self._nbytes // 4096
        return 1000 + 1000 * len(self.work.boxes) + tables

    def run(self, out: Host, inputs: Sequence[Host]) -> None:
        if self._nbytes > _SMALL_BYTES:
            yield_to_siblings()
        if self._program is None:
            if not self._nbytes:
                return
            if isinstance(self.work, Lookup):
                return self._gather(self.work, out, inputs[0])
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

    def _gather(self, lookup: Lookup, out: Host, source: Host) -> None:
        x, axis = lookup.layout, lookup.axis
        loops = list(zip(x.shape, x.strides, dense_strides(x.shape), strict=True))
        outer, inner = loops[:axis][::-1], loops[axis + 1 :]
        where = (x.offset, outer, x.axes[axis], inner, self._units[0], self.dtype.itemsize)
        stream = self._nbytes >= kernels.stream_bytes
        _core.gather(out, source, lookup.indices, *where, kernels.isa, stream)
