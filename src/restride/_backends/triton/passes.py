"""One pass over memory on a device: its launches, and the tables that they read."""

from collections.abc import Mapping

import numpy as np

from restride._backends.triton.device import Device
from restride._backends.triton.driver import TritonKernel
from restride._backends.triton.launches import SOURCES_IN_ARGUMENTS, Launch, plan_launches
from restride._backends.triton.pieces import Units
from restride._backends.triton.tables import send_table
from restride._backends.triton.tiling import VECTOR_BYTES
from restride._plan.box import Plan
from restride._plan.lookup import Lookup


class Pass:
    def __init__(self, device: Device, work: Plan | Lookup, units: Units) -> None:
        self._device, self._work, self._units = device, work, units
        self.sources = work.sources
        self._launches: dict[int, list[tuple[TritonKernel, Launch]]] = {}

    def run(self, dst: int, addresses: Mapping[int, int], stream: int) -> None:
        bits = dst | VECTOR_BYTES
        for source in self.sources:
            bits |= addresses[source]
        alignment = bits & -bits
        if alignment not in self._launches:
            launches = plan_launches(self._work, self._units, alignment, self._device.tuning)
            self._launches[alignment] = [(TritonKernel.of(each.variant), each) for each in launches]
        for kernel, launch in self._launches[alignment]:
            self._start(kernel, launch, dst, addresses, stream)

    def _start(
        self,
        kernel: TritonKernel,
        launch: Launch,
        dst: int,
        addresses: Mapping[int, int],
        stream: int,
    ) -> None:
        device, picker = self._device, launch.picker
        held = []  # until the kernel is queued, so that no other allocation takes their memory

        def send(data: bytes) -> int:
            held.append(send_table(device, data, stream))
            return device.address(held[-1])

        src = addresses[launch.sources[0]] if launch.sources else dst
        args = [dst, src, 0, 0]
        if picker and picker.indexed:
            count, step, _ = picker.indexed
            strands = [(addresses[source] + at - src) // step for source, at in picker.strands]
            args[2:] = send(picker.indices or np.array(strands, np.int64).tobytes()), count
        if launch.table:
            unit = kernel.aligned[1]
            distances = [(addresses[source] - src) // unit for source in launch.sources]
            far = [0] * SOURCES_IN_ARGUMENTS
            if len(distances) > SOURCES_IN_ARGUMENTS:
                far[0] = send(np.array(distances, np.int64).tobytes())
            else:
                far[: len(distances)] = distances
            args += [send(launch.table), *launch.numbers, *far]
        else:
            args += launch.numbers
        device.launch(kernel, launch.programs, args, stream)
