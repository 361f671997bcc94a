"""A scatter on the CPU: the core copies the array, and NumPy makes the indexed writes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.copy import Copy, Kernel
from restride._backends.interface import Host
from restride._plan.scatter import Scatter


class ScatterKernel(Kernel):
    work: Scatter

    def __init__(
        self, work: Scatter, dtype: np.dtype[Any], sources: Sequence[int], units: Mapping[int, int]
    ) -> None:
        super().__init__(work, dtype, sources, units)
        self._base = Copy(work.base, dtype, sources, units)
        self._values = Copy(work.values, dtype, sources, units)

    def run(self, out: Host, inputs: Sequence[Host]) -> None:
        if not self._nbytes:
            return
        # Everything that allocates comes first, so that a failure leaves `out` as it was.
        values = _core.empty(self._values.shape, self.dtype, False)
        self._values.run(values, inputs)
        chosen = self._rows(values).take(self.work.chosen, 1)
        self._base.run(out, inputs)
        self._rows(out)[:, self.work.targets] = chosen

    def _rows(self, x: Host) -> Host:
        """With each row as one element. NumPy indexes integers faster than raw bytes."""
        before, _, after = self.work.folded
        nbytes = after * self.dtype.itemsize
        raw = f"u{nbytes}" if nbytes in (1, 2, 4, 8) else f"V{nbytes}"
        return np.ndarray((before, x.nbytes // nbytes // before), raw, x.reshape(-1).view(np.uint8))
