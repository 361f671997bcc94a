"""An array whose bytes lie in one stretch of a file, as in .npy, .npz and .safetensors.

It is read and written with system calls, not mapped: mapped pages count as resident, the kernel
maps far more than a strided block touches, and a full disk would be a SIGBUS.
"""

import errno
import math
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from io import FileIO
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from restride._backends.interface import Host
from restride._files.store import FileError, Stored
from restride._plan.box import Shape
from restride._plan.chunked.patches import dot
from restride._plan.chunked.regions import Region, reader
from restride._plan.chunked.windows import Window
from restride._support.disk import reader_of, write_all

# One call from Python takes as long as copying this many bytes.
_READ_CALL, _WRITE_CALL = 12 << 10, 48 << 10
_LARGE = 64 << 20  # an output file from this size is sent to the disk as it is made
_LONG = 256 << 10  # runs of at least this length can be flushed, as few pages are half written
_PIECE = 16 << 20
_NO_KERNEL_COPY = (errno.EXDEV, errno.ENOSYS, errno.EINVAL, errno.EOPNOTSUPP, errno.EPERM)
_BATCH = 512  # runs that are prefetched together
# Threads that both make short calls spend their time handing over the GIL, so they take turns.
_short_calls = threading.Lock()


class _Runs(NamedTuple):
    """Where a region lies in the file, in bytes."""

    first: int
    length: int
    counts: list[int]  # of the loops over the runs
    steps: list[int]


class FlatFile:
    chunk: Shape | None = None
    overhead = 0

    def __init__(
        self, path: Path, offset: int, shape: Shape, dtype: np.dtype[Any], final: bool = False
    ) -> None:
        """A `final` array is written and not read again."""
        self.path, self.offset, self.shape, self.dtype = path.absolute(), offset, shape, dtype
        self.frame: Shape = (math.prod(shape),)
        self.gaps: Shape = (_READ_CALL // (dtype.itemsize or 1),)
        self._nbytes = self.frame[0] * dtype.itemsize
        self._flushes = final and _is_large(path)

    def read_cost(self, window: Window) -> float:
        return math.prod(window.counts) * _READ_CALL + window.size * self.dtype.itemsize

    def read(self, window: Window, into: Host, shifts: Iterable[int] = (0,)) -> None:
        """Reads the window once at each shift."""
        itemsize, data = self.dtype.itemsize, into.data
        run, end = window.rectangle[0] * itemsize, self.offset + self._nbytes
        (first,) = window.corner([0] * len(window.steps))
        steps = [step * itemsize for (step,) in window.steps]
        counts, firsts = window.counts, (self.offset + (first + s) * itemsize for s in shifts)
        starts = chain.from_iterable(_offsets(at, counts, steps) for at in firsts)
        with open(self.path, "rb", buffering=0) as file:
            read, at = reader_of(file), 0
            while batch := list(islice(starts, _BATCH)):
                if len(batch) > 8 and run < _LONG:
                    _prefetch(file.fileno(), batch, run)
                with _turn(run):
                    for start in batch:
                        if start < 0 or read([data[at : at + run]], start) < run:
                            low, high = max(start, 0), max(start, 0, min(start + run, end))
                            part = data[at + low - start : at + run][: high - low]
                            self._read_all(file, part, low)
                        at += run

    def _read_all(self, file: FileIO, data: memoryview, start: int) -> None:
        while data:
            done = reader_of(file)([data], start)
            if not done:
                raise FileError(self.path, "it was cut short while it was being read")
            data, start = data[done:], start + done

    def write_cost(self, region: Region) -> float:
        _, run, counts, _ = self._runs(region)
        # Short runs cannot be flushed while they are written, so they cost new page cache.
        return math.prod(counts) * (_WRITE_CALL + run * (3 if self._flushes and run < _LONG else 1))

    def write(self, region: Region, data: Host) -> None:
        first, run, counts, steps = self._runs(region)
        with open(self.path, "rb+", buffering=0) as file, _turn(run):
            fd, view, unflushed = file.fileno(), data.data, 0
            for i, start in enumerate(_offsets(first, counts, steps)):
                for at in range(0, run, _PIECE):
                    piece = view[i * run + at : i * run + min(run, at + _PIECE)]
                    write_all(fd, piece, start + at)
                    unflushed += len(piece)
                    is_due = unflushed >= min(_PIECE, len(view))
                    if is_due and self._flushes and run >= _LONG:
                        _start_writing(fd)
                        unflushed = 0

    def _runs(self, region: Region) -> _Runs:
        box, itemsize = reader(self.shape, region), self.dtype.itemsize
        loops = list(box.loops)
        run = loops.pop()[0] if loops and loops[-1][1] == 1 else 1
        counts, steps = [loop[0] for loop in loops], [loop[1] * itemsize for loop in loops]
        return _Runs(self.offset + box.src * itemsize, run * itemsize, counts, steps)


def copy_stored(source: Stored, path: Path, start: int, advance: Callable[[float], None]) -> None:
    """Copies an array's bytes to their place in an output."""
    flushes = source.nbytes >= _LONG and _is_large(path)
    with source.path.open("rb", buffering=0) as old, path.open("rb+", buffering=0) as new:
        at = 0
        while at < source.nbytes:
            count = min(_PIECE, source.nbytes - at)
            done = _copy_range(old, new.fileno(), count, source.start + at, start + at)
            if not done:
                raise FileError(source.path, "it was cut short while it was being read")
            if flushes:
                _start_writing(new.fileno())
            at += done
            advance(done)


def _copy_range(old: FileIO, new: int, count: int, source: int, target: int) -> int:
    """Within the kernel, if the system and the two file systems allow that."""
    try:
        if sys.platform == "linux" and hasattr(os, "copy_file_range"):
            return os.copy_file_range(old.fileno(), new, count, source, target)
    except OSError as error:
        if error.errno not in _NO_KERNEL_COPY:
            raise
    old.seek(source)
    data = old.read(min(count, _PIECE // 4))
    write_all(new, memoryview(data), target)
    return len(data)


def _is_large(path: Path) -> bool:
    return sys.platform == "linux" and path.stat().st_size >= _LARGE


def _start_writing(fd: int) -> None:
    """Starts the disk on a file's new pages, and frees those that it has finished."""
    if sys.platform == "linux":
        os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)


def _turn(run: int) -> AbstractContextManager[object]:
    return _short_calls if run < _LONG // 4 else nullcontext()


def _prefetch(fd: int, starts: Sequence[int], run: int) -> None:
    """If the runs are not cached, asks for them all, so that the disk seeks for many at once.

    What follows each is asked for too: the next blocks are likely to read it.
    """
    if sys.platform != "linux" or not hasattr(os, "RWF_NOWAIT"):
        return
    try:
        os.preadv(fd, [bytearray(1)], max(0, starts[len(starts) // 2] + run - 1), os.RWF_NOWAIT)
    except BlockingIOError:
        for start in starts:
            os.posix_fadvise(fd, max(0, start), 4 * run, os.POSIX_FADV_WILLNEED)
    except OSError:  # the file system cannot tell
        return


def _offsets(first: int, counts: Sequence[int], steps: Sequence[int]) -> Iterator[int]:
    if not counts:
        yield first
        return
    for index in product(*map(range, counts[:-1])):
        start = first + dot(index, steps[:-1])
        yield from range(start, start + counts[-1] * steps[-1], steps[-1])
