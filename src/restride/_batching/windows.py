"""A segment on Windows: named objects, which the system frees with their last user however the
processes end.

The memory is a section of the paging file. The bell is an event. A lock is held for as long as an
event of its name exists, and the creator holds one such name to say that it is still there.
"""

import errno
import mmap
import secrets
import sys
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from restride._backends.interface import Host
from restride._batching.errors import SharedMemoryError
from restride._batching.segment import Created, Mapping, no_space
from restride._support import windows

assert sys.platform == "win32"

_PAGING_FILE, _PAGE_READWRITE, _FILE_MAP_WRITE = -1, 4, 2
_SYNCHRONIZE_AND_MODIFY = 0x100002


def create(size: int) -> Created:
    """Zeros, with every page committed now."""
    name = f"Local\\restride-{secrets.token_hex(16)}"
    with ExitStack() as held:
        try:
            memory = windows.create_mapping(
                _PAGING_FILE, None, _PAGE_READWRITE, *_words(size), name
            )
        except OSError as error:
            raise no_space(size, f"Windows refused: {error.strerror}") from None
        held.callback(windows.close_handle, memory)
        for part in ("bell", "creator"):
            event = windows.create_event(None, True, False, f"{name}-{part}")
            held.callback(windows.close_handle, event)
        return _Address(name, size), held.pop_all().close


class _Address(NamedTuple):
    name: str
    size: int

    def open(self) -> "_Access | None":
        try:
            if not _exists(f"{self.name}-creator"):  # a worker may still hold the memory
                return None
            return _Access(self, windows.open_mapping(_FILE_MAP_WRITE, False, self.name))
        except FileNotFoundError:
            return None
        except PermissionError:
            problem = "this process must run as the same user as the buffer's creator"
            raise SharedMemoryError(errno.EACCES, f"ConcatBuffer: {problem}") from None

    def ring(self) -> None:
        with _event(f"{self.name}-bell") as bell:
            if bell:
                windows.set_event(bell)

    def listen(self, seconds: float) -> None:
        with _event(f"{self.name}-bell") as bell:
            if bell:
                windows.wait_for(bell, int(seconds * 1000) + 1)


class _Access:
    def __init__(self, address: _Address, memory: int) -> None:
        self._name, self._size, self._memory = *address, memory
        self._locks: dict[int, int] = {}
        self._recent: tuple[int, memoryview] = 0, memoryview(b"")

    def read(self, at: int, size: int) -> bytes:
        return bytes(self._bytes(at, size))

    def write(self, at: int, data: bytes | memoryview) -> None:
        self._bytes(at, len(data))[:] = data

    def _bytes(self, at: int, size: int) -> memoryview:
        """An operation looks at the same few pages many times, so the last view is kept."""
        start, view = self._recent
        if not start <= at <= at + size <= start + len(view):
            start = at - at % mmap.ALLOCATIONGRANULARITY
            end = min(at + size + mmap.ALLOCATIONGRANULARITY, self._size)
            _, view = self._recent = start, self.map(start, end - start).data
        return view[at - start : at - start + size]

    def map(self, at: int, size: int, populate: bool = False) -> Host:
        before = at % mmap.ALLOCATIONGRANULARITY
        length = max(before + size, 1)  # zero would mean all the rest
        try:
            view = windows.map_view(self._memory, _FILE_MAP_WRITE, *_words(at - before), length)
        except OSError as error:
            message = f"ConcatBuffer: cannot map memory: {error.strerror}"
            raise SharedMemoryError(error.errno, message) from None
        mapping = Mapping(view + before, size)
        weakref.finalize(mapping, windows.unmap_view, view).atexit = False
        return mapping.array()

    def try_lock(self, at: int) -> bool:
        if at in self._locks:
            windows.set_event(self._locks[at])  # only as a barrier
        elif handle := windows.claim_name(f"{self._name}-{at}"):
            self._locks[at] = handle
        return at in self._locks

    def unlock(self, at: int) -> None:
        windows.close_handle(self._locks.pop(at))

    def is_locked(self, at: int) -> bool:
        return _exists(f"{self._name}-{at}")

    def close(self) -> None:
        self._recent = 0, memoryview(b"")
        for at in list(self._locks):
            self.unlock(at)
        windows.close_handle(self._memory)


@contextmanager
def _event(name: str) -> Iterator[int | None]:
    try:
        handle = windows.open_event(_SYNCHRONIZE_AND_MODIFY, False, name)
    except FileNotFoundError:
        handle = None
    try:
        yield handle
    finally:
        if handle:
            windows.close_handle(handle)


def _exists(name: str) -> bool:
    with _event(name) as handle:
        return handle is not None


def _words(number: int) -> tuple[int, int]:
    """The high and the low 32 bits."""
    return divmod(number, 1 << 32)
