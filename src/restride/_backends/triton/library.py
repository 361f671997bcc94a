"""The base classes of the adapters whose schedules run through Triton."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Executable
from restride._backends.triton import driver
from restride._backends.triton.device import Device
from restride._backends.triton.stages import DeviceStages
from restride._backends.triton.tables import send_table
from restride._errors import ArgumentError
from restride._graph.stages import Schedule


class DeviceLibrary(Device):
    def compile(self, schedule: Schedule, chunks: Any) -> Executable:
        if chunks is not None:
            raise ArgumentError(f"chunks= applies to Dask arrays, not to those of {self}")
        driver.load_triton()
        return DeviceStages(self, schedule).run

    def upload(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        """The numbers on the device, to be read only. Safe while a graph is being captured."""
        with self.selected():
            return send_table(self, numbers.tobytes(), self.stream())[: len(numbers)]


class Interpreted(DeviceLibrary):
    """Host memory, which Triton's interpreter treats as a device's."""

    def stream(self) -> int:
        return 0

    def is_capturing(self) -> bool:
        return False

    def launch(
        self, kernel: driver.TritonKernel, programs: int, args: Sequence[Any], stream: int
    ) -> None:
        driver.interpret(kernel, programs, args)
