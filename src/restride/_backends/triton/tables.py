"""Sending tables of int64 to a device, without waiting for it."""

import threading
from typing import Any

import numpy as np

from restride._backends.triton.device import Device
from restride._backends.triton.driver import NUMBERS_PER_WRITE, WRITE_NUMBERS
from restride._support.cache import Cache

_INT64 = np.dtype(np.int64)
_PER_THREAD_STREAM = 2  # CUDA's one handle that names a different stream in each thread
_tables: Cache[Any] = Cache(64 << 20)


def send_table(device: Device, data: bytes, stream: int) -> Any:
    """An array that starts with these numbers, ready for the next kernel on `stream`.

    A copy is kept for each stream, which orders its writing, its use and its release with no
    event. A graph outlives any cache, so it is given its own, written again at each replay.
    """
    if device.is_capturing():
        return _write(device, data, stream)
    if not device.writes_tables:  # so that a later capture of this call has nothing to compile
        _write(device, bytes(_INT64.itemsize), stream)
        device.writes_tables = True
    thread = threading.get_ident() if stream == _PER_THREAD_STREAM else 0
    key = (device, stream, thread, data)
    table = _tables.get(key)
    if table is None:
        table = device.transfer(np.frombuffer(data, _INT64).copy())
        # The weight is overstated, so that tables of short-lived addresses are dropped soon.
        _tables.put(key, table, (16 << 10) + 2 * len(data))
    return table


def _write(device: Device, data: bytes, stream: int) -> Any:
    """Sends a table as kernel arguments. A captured copy would read host memory at each replay."""
    data += bytes(-len(data) % (NUMBERS_PER_WRITE * _INT64.itemsize))
    rows = np.frombuffer(data, _INT64).reshape(-1, NUMBERS_PER_WRITE)
    table = device.empty((rows.size,), _INT64)
    start = device.address(table)
    for i, row in enumerate(rows):
        device.launch(WRITE_NUMBERS, 1, [start + i * row.nbytes, tuple(row.tolist())], stream)
    return table
