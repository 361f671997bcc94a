"""A segment on Linux: shared memory that has no name.

The segment is a file in /dev/shm that is in no directory, so the kernel frees it with its last user
however the processes end. Others reach it through the creator's entry in /proc. It ends in a token
that tells it from any other. The bell is a pipe that is never drained.
"""

import contextlib
import ctypes
import errno
import fcntl
import mmap
import os
import select
import struct
import sys
import weakref
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from restride._backends.interface import Host
from restride._batching.errors import SharedMemoryError
from restride._batching.segment import Created, Mapping, no_space
from restride._support.machine import free_memory

assert sys.platform == "linux"

_FOLDER = "/dev/shm"
_TOKEN_BYTES = 16
_FLOCK = struct.Struct("hhqqi4x")
_HUGE_PAGE = 2 << 20
_MAP_FIXED, _MADV_POPULATE_WRITE, _MADV_COLLAPSE = 0x10, 23, 25  # which Python does not name

# Python's mmap cannot align a mapping, and keeps a descriptor open for as long as it lives.
_libc = ctypes.CDLL(None, use_errno=True)
_range = (ctypes.c_void_p, ctypes.c_size_t)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [*_range, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.munmap.argtypes = _range
_libc.madvise.argtypes = [*_range, ctypes.c_int]

_files: weakref.WeakSet[FileIO] = weakref.WeakSet()


def _close_inherited() -> None:
    """Or a pool's idle workers would pin the segment, and hold a dead writer's locks."""
    for file in list(_files):
        file.close()


os.register_at_fork(after_in_child=_close_inherited)


def create(size: int) -> Created:
    with contextlib.ExitStack() as held:
        memory, token = held.enter_context(_reserve(size + _TOKEN_BYTES)), os.urandom(_TOKEN_BYTES)
        os.pwrite(memory.fileno(), token, size)
        bell, unused = os.pipe()
        os.close(unused)
        places = _Place.of(memory), _Place.of(held.enter_context(_adopt(bell)))
        return _Address(*places, token, size), held.pop_all().close


def _adopt(descriptor: int) -> FileIO:
    """A file that a forked child does not keep."""
    file = FileIO(descriptor, "r+")
    _files.add(file)
    return file


class _Place(NamedTuple):
    """How to open a file that some process holds."""

    path: str
    device: int
    inode: int

    @staticmethod
    def of(file: FileIO) -> "_Place":
        status = os.fstat(file.fileno())
        path = f"/proc/{os.readlink('/proc/self')}/fd/{file.fileno()}"
        return _Place(path, status.st_dev, status.st_ino)

    def open(self) -> FileIO | None:
        """The file anew, with locks of its own; None once its holder has let go."""
        try:
            # The number may by now belong to any other file, which O_PATH leaves untouched.
            pinned = os.open(self.path, os.O_PATH)
        except (FileNotFoundError, ProcessLookupError):
            return None
        except PermissionError:
            raise SharedMemoryError(
                errno.EACCES,
                f"ConcatBuffer: this process may not open {self.path}; it must run as the same "
                "user as the buffer's creator",
            ) from None
        try:
            status = os.fstat(pinned)
            if (status.st_dev, status.st_ino) != (self.device, self.inode):
                return None
            return _adopt(os.open(f"/proc/self/fd/{pinned}", os.O_RDWR | os.O_NONBLOCK))
        finally:
            os.close(pinned)


class _Address(NamedTuple):
    memory: _Place
    bell: _Place
    token: bytes
    token_at: int

    def open(self) -> "_Access | None":
        if file := self.memory.open():
            if os.pread(file.fileno(), _TOKEN_BYTES, self.token_at) == self.token:
                return _Access(file)
            file.close()
        return None

    def ring(self) -> None:
        if bell := self.bell.open():
            with bell, contextlib.suppress(BlockingIOError):
                os.write(bell.fileno(), b"\0")

    def listen(self, seconds: float) -> None:
        if bell := self.bell.open():
            with bell:
                poll = select.poll()
                poll.register(bell, select.POLLIN)
                poll.poll(seconds * 1000)


class _Access:
    def __init__(self, file: FileIO) -> None:
        self._file = file

    def read(self, at: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, at)

    def write(self, at: int, data: bytes | memoryview) -> None:
        written = 0
        while written < len(data):
            written += os.pwrite(self._file.fileno(), data[written:], at + written)

    def map(self, at: int, size: int, populate: bool = False) -> Host:
        # A mapping keeps its file's locks alive, even in a forked child, so it gets its own file.
        with _adopt(os.open(f"/proc/self/fd/{self._file.fileno()}", os.O_RDWR)) as lockless:
            mapping = _map_aligned(lockless, at, size)
        if populate:  # one call in place of a fault for each page; older kernels just refuse
            before = mapping.address % mmap.PAGESIZE
            _libc.madvise(mapping.address - before, size + before, _MADV_POPULATE_WRITE)
        return mapping.array()

    def try_lock(self, at: int) -> bool:
        try:
            self._lock(at, fcntl.F_WRLCK)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def unlock(self, at: int) -> None:
        self._lock(at, fcntl.F_UNLCK)

    def is_locked(self, at: int) -> bool:
        return self._lock(at, fcntl.F_WRLCK, fcntl.F_OFD_GETLK) != fcntl.F_UNLCK

    def close(self) -> None:
        self._file.close()

    def _lock(self, at: int, kind: int, command: int = fcntl.F_OFD_SETLK) -> int:
        """These locks belong to the open file, not to the process."""
        answer = fcntl.fcntl(self._file, command, _FLOCK.pack(kind, os.SEEK_SET, at, 1, 0))
        return int(_FLOCK.unpack(answer)[0])


def _reserve(size: int) -> FileIO:
    """Zeros, with every page reserved now: a page that cannot be had later is a SIGBUS."""
    try:
        file = _adopt(os.open(_FOLDER, os.O_TMPFILE | os.O_RDWR | os.O_EXCL, 0o600))
    except OSError as error:
        message = f"ConcatBuffer: cannot make shared memory in {_FOLDER}: {error.strerror}"
        raise SharedMemoryError(error.errno, message) from None
    with contextlib.ExitStack() as undo:
        undo.enter_context(file)
        _check_space(size)
        try:
            file.truncate(size)
            _use_huge_pages(file, size)
            os.posix_fallocate(file.fileno(), 0, size)
        except OSError as error:  # another process was quicker, or a limit is lower than it looked
            raise no_space(size, f"{_FOLDER} refused: {error.strerror}") from None
        undo.pop_all()
    return file


def _check_space(size: int) -> None:
    folder = os.statvfs(_FOLDER)
    if folder.f_blocks and size > (free := folder.f_bavail * folder.f_frsize):
        raise no_space(size, f"{_FOLDER} has {free:,} free (in Docker, raise --shm-size)")
    if size > (left := free_memory()):
        raise no_space(size, f"the machine, or this process's container, has {left:,} free")


def _use_huge_pages(file: FileIO, size: int) -> None:
    """Small pages cost several times the copy itself to allocate, fault in and free. /dev/shm
    seldom gives huge ones unasked, but from Linux 6.1 it makes one around any page that exists."""
    if size < _HUGE_PAGE or not _huge_pages_allowed():
        return
    mapping = _map_aligned(file, 0, size)
    for offset in range(0, size - _HUGE_PAGE + 1, _HUGE_PAGE):
        os.pwrite(file.fileno(), b"\0", offset)
        if _libc.madvise(mapping.address + offset, _HUGE_PAGE, _MADV_COLLAPSE):
            return


def _huge_pages_allowed() -> bool:
    try:
        return "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    except OSError:
        return False


def _map_aligned(file: FileIO, offset: int, size: int) -> Mapping:
    """Whole huge pages at an aligned address, which lets the kernel map each in one step."""
    before = offset % _HUGE_PAGE
    length = ((before + size) // _HUGE_PAGE + 1) * _HUGE_PAGE
    room = _map(None, length + _HUGE_PAGE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    start = room + -room % _HUGE_PAGE
    mapping = Mapping(start + before, size)
    weakref.finalize(mapping, _libc.munmap, room, length + _HUGE_PAGE).atexit = False
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
    _map(start, length, access, flags, file.fileno(), offset - before)
    return mapping


def _map(*args: int | None) -> int:
    address: int = _libc.mmap(*args)
    if address == ctypes.c_void_p(-1).value:
        code = ctypes.get_errno()
        raise SharedMemoryError(code, f"ConcatBuffer: cannot map memory: {os.strerror(code)}")
    return address
