"""What the Triton back end needs from a library, besides what every adapter offers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._backends.triton import driver
from restride._backends.triton.tiling import CUDA
from restride._plan.box import Shape


class Device(Library):
    """One library's arrays on one device. No method may wait for the device."""

    in_core = False
    tuning = CUDA
    index = 0
    writes_tables = False  # whether the kernel that writes a graph's tables has run here

    def holds(self, x: Any) -> bool:
        raise NotImplementedError

    def address(self, x: Any) -> int:
        """Of the first element."""
        raise NotImplementedError

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        """Contiguous memory that, once dropped, is reused only later on the current stream."""
        raise NotImplementedError

    def transfer(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        """A copy on the device, ready for later work on the current stream."""
        raise NotImplementedError

    def check_target(self, out: Any) -> None:
        """Refuses an `out` that must not be written."""

    def selected(self) -> AbstractContextManager[Any]:
        """Makes this the current device. The methods below are called only inside it."""
        return nullcontext()

    def stream(self) -> int:
        raise NotImplementedError

    def is_capturing(self) -> bool:
        """Whether the current stream is being recorded into a CUDA graph."""
        raise NotImplementedError

    def launch(
        self, kernel: driver.TritonKernel, programs: int, args: Sequence[Any], stream: int
    ) -> None:
        driver.launch(kernel, programs, args, self.index, stream)
