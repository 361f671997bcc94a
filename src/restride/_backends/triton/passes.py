"""One pass over memory on a device: its launches, and the tables that they read."""

import threading
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from restride._backends.triton.driver import NUMBERS_PER_WRITE, WRITE_NUMBERS, Kernel
from restride._backends.triton.launches import SOURCES_IN_ARGUMENTS, Launch, plan_launches
from restride._backends.triton.pieces import Units
from restride._backends.triton.tiling import VECTOR_BYTES
from restride._cache import Cache
from restride._plan.box import Plan
from restride._plan.layout import Lookup

if TYPE_CHECKING:
    from restride._backends.triton.device import Device

_INT64 = np.dtype(np.int64)
_PER_THREAD_STREAM = 2  # CUDA's one handle that names a different stream in each thread
_tables: Cache[Any] = Cache(64 << 20)


class Pass:
    def __init__(self, device: "Device", work: Plan | Lookup, units: Units) -> None:
        self._device, self._work, self._units = device, work, units
        self._sources = work.sources
        self._launches: dict[int, list[tuple[Kernel, Launch]]] = {}

    def run(self, dst: int, addresses: Mapping[int, int], stream: int) -> None:
        bits = dst | VECTOR_BYTES
        for source in self._sources:
            bits |= addresses[source]
        alignment = bits & -bits
        if alignment not in self._launches:
            launches = plan_launches(self._work, self._units, alignment, self._device.tuning)
            self._launches[alignment] = [(Kernel.of(each.variant), each) for each in launches]
        for kernel, launch in self._launches[alignment]:
            self._start(kernel, launch, dst, addresses, stream)

    def _start(
        self, kernel: Kernel, launch: Launch, dst: int, addresses: Mapping[int, int], stream: int
    ) -> None:
        device, picker = self._device, launch.picker
        held = []  # until the kernel is queued, so that no other allocation takes their memory

        def send(data: bytes) -> int:
            held.append(_on_device(device, data, stream))
            return device.address(held[-1])

        src = addresses[launch.sources[0]] if launch.sources else dst
        args = [dst, src, 0, 0]
        if picker and picker.indexed:
            count, step, _ = picker.indexed
            strands = [(addresses[source] + at - src) // step for source, at in picker.strands]
            args[2:] = send(picker.indices or np.array(strands, _INT64).tobytes()), count
        if launch.table:
            distances = [addresses[source] - src for source in launch.sources]
            far = [0] * SOURCES_IN_ARGUMENTS
            if len(distances) > SOURCES_IN_ARGUMENTS:
                far[0] = send(np.array(distances, _INT64).tobytes())
            else:
                far[: len(distances)] = distances
            args += [send(launch.table), *launch.numbers, *far]
        else:
            args += launch.numbers
        device.launch(kernel, launch.programs, args, stream)


def _on_device(device: "Device", data: bytes, stream: int) -> Any:
    """The int64 table, ready for the next kernel on `stream`.

    A copy is kept for each stream, which orders its writing, its use and its release with no
    event. A graph outlives any cache, so it is given its own, written again at each replay.
    """
    if device.is_capturing():
        return _write(device, data, stream)
    thread = threading.get_ident() if stream == _PER_THREAD_STREAM else 0
    key: Hashable = (device, stream, thread, data)
    table = _tables.get(key)
    if table is None:
        table = device.upload(np.frombuffer(data, _INT64).copy())
        _tables.put(key, table, 1000 + 2 * len(data))
    return table


def _write(device: "Device", data: bytes, stream: int) -> Any:
    """Through kernel arguments: a recorded copy would read the host again, long after."""
    data += bytes(-len(data) % (NUMBERS_PER_WRITE * _INT64.itemsize))
    rows = np.frombuffer(data, _INT64).reshape(-1, NUMBERS_PER_WRITE)
    table = device.empty(rows.shape, _INT64)
    start = device.address(table)
    for i, row in enumerate(rows):
        device.launch(WRITE_NUMBERS, 1, [start + i * row.nbytes, tuple(row.tolist())], stream)
    return table
