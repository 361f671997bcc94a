"""Shared memory that has no name.

The segment is a file in /dev/shm that is in no directory, so the kernel frees it with its last user
however the processes end. Others reach it through the creator's entry in /proc.
"""

import contextlib
import ctypes
import errno
import mmap
import os
import weakref
from io import FileIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from restride._backends.interface import Host
from restride._batching.errors import NoSpaceError, SharedMemoryError
from restride._support.machine import free_memory

_FOLDER = "/dev/shm"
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


def adopt(descriptor: int) -> FileIO:
    """A file that a forked child does not keep."""
    file = FileIO(descriptor, "r+")
    _files.add(file)
    return file


class Address(NamedTuple):
    """How to open a file that some process holds."""

    path: str
    device: int
    inode: int

    @staticmethod
    def of(file: FileIO) -> "Address":
        status = os.fstat(file.fileno())
        path = f"/proc/{os.readlink('/proc/self')}/fd/{file.fileno()}"
        return Address(path, status.st_dev, status.st_ino)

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
            return adopt(os.open(f"/proc/self/fd/{pinned}", os.O_RDWR | os.O_NONBLOCK))
        finally:
            os.close(pinned)


def create(size: int) -> FileIO:
    """Zeros, with every page reserved now: a page that cannot be had later is a SIGBUS."""
    try:
        file = adopt(os.open(_FOLDER, os.O_TMPFILE | os.O_RDWR | os.O_EXCL, 0o600))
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
            raise _no_space(size, f"{_FOLDER} refused: {error.strerror}") from None
        undo.pop_all()
    return file


def _check_space(size: int) -> None:
    folder = os.statvfs(_FOLDER)
    if folder.f_blocks and size > (free := folder.f_bavail * folder.f_frsize):
        raise _no_space(size, f"{_FOLDER} has {free:,} free (in Docker, raise --shm-size)")
    if size > (left := free_memory()):
        raise _no_space(size, f"the machine, or this process's container, has {left:,} free")


def _no_space(size: int, reason: str) -> NoSpaceError:
    message = f"ConcatBuffer: {size:,} bytes of shared memory are needed, but {reason}"
    return NoSpaceError(errno.ENOSPC, message)


def _use_huge_pages(file: FileIO, size: int) -> None:
    """Small pages cost several times the copy itself to allocate, fault in and free. /dev/shm
    seldom gives huge ones unasked, but from Linux 6.1 it makes one around any page that exists."""
    if size < _HUGE_PAGE or not _huge_pages_allowed():
        return
    mapping = _Mapping(file, 0, size)
    for offset in range(0, size - _HUGE_PAGE + 1, _HUGE_PAGE):
        os.pwrite(file.fileno(), b"\0", offset)
        if _libc.madvise(mapping.address + offset, _HUGE_PAGE, _MADV_COLLAPSE):
            return


def _huge_pages_allowed() -> bool:
    try:
        return "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
    except OSError:
        return False


def map_bytes(file: FileIO, offset: int, size: int, *, populate: bool = False) -> Host:
    """Part of the file as an array. It stays mapped for as long as the array or a view lives."""
    mapping = _Mapping(file, offset, size)
    if populate:  # one call in place of a fault for each page; older kernels just refuse
        before = mapping.address % mmap.PAGESIZE
        _libc.madvise(mapping.address - before, size + before, _MADV_POPULATE_WRITE)
    return np.asarray(mapping)


class _Mapping:
    """Whole huge pages at an aligned address, which lets the kernel map each in one step."""

    def __init__(self, file: FileIO, offset: int, size: int) -> None:
        before = offset % _HUGE_PAGE
        length = ((before + size) // _HUGE_PAGE + 1) * _HUGE_PAGE
        room = _map(None, length + _HUGE_PAGE, 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
        weakref.finalize(self, _libc.munmap, room, length + _HUGE_PAGE).atexit = False
        start = room + -room % _HUGE_PAGE
        access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | _MAP_FIXED
        self.address = _map(start, length, access, flags, file.fileno(), offset - before) + before
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (self.address, False),
        }


def _map(*args: int | None) -> int:
    address: int = _libc.mmap(*args)
    if address == ctypes.c_void_p(-1).value:
        code = ctypes.get_errno()
        raise SharedMemoryError(code, f"ConcatBuffer: cannot map memory: {os.strerror(code)}")
    return address
