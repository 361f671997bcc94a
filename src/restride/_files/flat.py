"""An array whose bytes lie in one stretch of a file, as in .npy, .npz and .safetensors.

It is read and written with system calls, not mapped: mapped pages count as resident, the kernel
maps far more than a strided block touches, and a full disk would be a SIGBUS.
"""

import math
import os
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from restride._files.store import FileError, Host
from restride._plan.box import Shape
from restride._plan.patches import dot
from restride._plan.regions import Region, reader
from restride._plan.windows import Window

# One call from Python takes as long as copying this many bytes.
_READ_CALL, _WRITE_CALL = 12 << 10, 48 << 10


class FlatFile:
    chunk: Shape | None = None
    overhead = 0

    def __init__(self, path: Path, offset: int, shape: Shape, dtype: np.dtype[Any]) -> None:
        self.path, self.offset, self.shape, self.dtype = path.absolute(), offset, shape, dtype
        self.frame: Shape = (math.prod(shape),)
        self.gaps: Shape = (_READ_CALL // (dtype.itemsize or 1),)

    def read_cost(self, window: Window) -> float:
        return math.prod(window.counts) * _READ_CALL + window.size * self.dtype.itemsize

    def read(self, window: Window, into: Host) -> None:
        itemsize, data = self.dtype.itemsize, into.data
        run, end = window.rectangle[0] * itemsize, self.offset + self.frame[0] * itemsize
        (first,) = window.corner([0] * len(window.steps))
        steps = [step * itemsize for (step,) in window.steps]
        with open(self.path, "rb", buffering=0) as file:
            fd, at = file.fileno(), 0
            for start in _offsets(self.offset + first * itemsize, window.counts, steps):
                if start < 0 or os.preadv(fd, [data[at : at + run]], start) < run:
                    low, high = max(start, 0), min(start + run, end)
                    if low < high:
                        self._read_all(fd, data[at + low - start : at + high - start], low)
                at += run

    def _read_all(self, fd: int, data: memoryview, start: int) -> None:
        while data:
            done = os.preadv(fd, [data], start)
            if not done:
                raise FileError(self.path, "it was cut short while it was being read")
            data, start = data[done:], start + done

    def write_cost(self, region: Region) -> float:
        _, run, counts, _ = self._runs(region)
        return math.prod(counts) * (_WRITE_CALL + run)

    def write(self, region: Region, data: Host) -> None:
        first, run, counts, steps = self._runs(region)
        with open(self.path, "rb+", buffering=0) as file:
            fd, view, at = file.fileno(), data.data, 0
            for start in _offsets(first, counts, steps):
                write_all(fd, view[at : at + run], start)
                at += run

    def _runs(self, region: Region) -> tuple[int, int, list[int], list[int]]:
        """In bytes: the first run's start, each run's length, and the loops over them."""
        box, itemsize = reader(self.shape, region), self.dtype.itemsize
        loops = list(box.loops)
        run = loops.pop()[0] if loops and loops[-1][1] == 1 else 1
        counts, steps = [loop[0] for loop in loops], [loop[1] * itemsize for loop in loops]
        return self.offset + box.src * itemsize, run * itemsize, counts, steps


def write_all(fd: int, data: memoryview, start: int) -> None:
    while data:
        done = os.pwrite(fd, data, start)
        data, start = data[done:], start + done


def _offsets(first: int, counts: Sequence[int], steps: Sequence[int]) -> Iterator[int]:
    if not counts:
        yield first
        return
    for index in product(*map(range, counts[:-1])):
        start = first + dot(index, steps[:-1])
        yield from range(start, start + counts[-1] * steps[-1], steps[-1])
