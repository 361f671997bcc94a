"""Timing calls side by side, and the copy limit that they are measured against."""

import ctypes
import functools
import math
import mmap
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[], object]


def best(call: Call, seconds: float, least: int = 2) -> float:
    """The shortest of as many calls as fit in `seconds`. Freeing the result is part of a call."""
    shortest, calls, deadline = math.inf, 0, time.perf_counter() + seconds
    while calls < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        shortest = min(shortest, time.perf_counter() - start)
        calls += 1
    return shortest


def race(calls: Mapping[str, Call], seconds: float = 0.02, rounds: int = 3) -> dict[str, float]:
    """Each call's best time. They take turns, so that a slow spell of the machine hits them all."""
    times = dict.fromkeys(calls, math.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            times[name] = min(times[name], best(call, seconds))
    return times


def race_limit(
    nbytes: int, calls: Mapping[str, Call], seconds: float = 0.02, rounds: int = 3
) -> dict[str, float]:
    """Adds "limit": the fastest straight copy of `nbytes`, threaded or not, streamed or not."""
    copy, (source, target) = _straight_copy(), _buffers(1 << nbytes.bit_length())
    copies = {
        f"copy {way}": functools.partial(copy, target.ctypes.data, source.ctypes.data, nbytes, *way)
        for way in [(1, 1), (1, 0), (0, 1), (0, 0)]  # OpenMP's threads go to sleep during the last
    }
    times = race({**copies, **calls}, seconds, rounds)
    times["limit"] = min(times.pop(name) for name in copies)
    return times


@functools.cache
def _straight_copy() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder, "copy_limit.so"), Path(__file__).with_name("copy_limit.c")
        flags = ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", library], check=True)
        copy = ctypes.CDLL(str(library)).copy
    copy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int]
    copy.restype = None
    return copy


@functools.lru_cache(maxsize=6)
def _buffers(nbytes: int) -> list[Any]:
    """Two arrays that are already in memory, and each start a page.

    Neighbours on the heap would not, and a target that is a line or two further into its page than
    the source halves the speed of a copy: each load waits for a store that looks like its own.
    """
    blocks = [np.ones(nbytes + mmap.PAGESIZE, np.uint8) for _ in range(2)]
    return [block[-block.ctypes.data % mmap.PAGESIZE :][:nbytes] for block in blocks]


def random_array(shape: tuple[int, ...], dtype: Any, seed: int = 0) -> Any:
    """Random bits, less those that make a NaN or a subnormal, which a peer may not preserve."""
    dtype, rng = np.dtype(dtype), np.random.SFC64(seed)
    nbytes = math.prod(shape) * dtype.itemsize
    data = rng.random_raw(nbytes // 8 + 1)
    if dtype.kind in "fc":
        data &= np.uint64(0xBFFF_BFFF_BFFF_BFFF)
        data |= np.uint64(0x2000_2000_2000_2000)
    return data.view(np.uint8)[:nbytes].view(dtype).reshape(shape)


def check(name: str, result: Any, expected: Any) -> None:
    result, expected = np.ascontiguousarray(result), np.ascontiguousarray(expected)
    same = result.shape == expected.shape and result.dtype == expected.dtype
    if not (same and np.array_equal(result.view(np.uint8), expected.view(np.uint8))):
        raise AssertionError(f"{name} gave a wrong result")


def geomean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)
