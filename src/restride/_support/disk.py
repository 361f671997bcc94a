"""The calls on files that differ between Linux, macOS and Windows."""

import errno
import functools
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

if sys.platform == "win32":
    from restride._support import windows
else:
    import fcntl

# Windows opens a file as text by default, and that alone cuts off a last byte of 0x1A.
READ_WRITE: int = os.O_RDWR | getattr(os, "O_BINARY", 0)
_DEVICES = r"(CON|PRN|AUX|NUL|(COM|LPT)[1-9]) *(\..*)?"
_RESERVED = re.compile(rf'.*[<>:"|?*\0-\x1f].*|.*[. ]|{_DEVICES}', re.IGNORECASE | re.DOTALL)
_IN_USE = (5, 32)  # Windows' codes: access denied, and sharing violation
_IN_USE_SECONDS = 1


def is_reserved(name: str) -> bool:
    """Whether the system would take this file name for a drive, a device or another name."""
    return sys.platform == "win32" and bool(_RESERVED.fullmatch(name))


def reader_of(file: FileIO) -> Callable[[Sequence[memoryview], int], int]:
    """`os.preadv` for one buffer. Windows lacks it, and macOS refuses it from 2 GiB."""

    def seek_and_read(buffers: Sequence[memoryview], start: int) -> int:
        file.seek(start)
        return file.readinto(buffers[0])

    if sys.platform == "linux":
        return functools.partial(os.preadv, file.fileno())
    return seek_and_read


def write_all(fd: int, data: memoryview, start: int) -> None:
    """No other thread may use this descriptor."""
    while data:
        if sys.platform == "linux":
            done = os.pwrite(fd, data, start)
        else:
            os.lseek(fd, start, os.SEEK_SET)
            done = os.write(fd, data)
        data, start = data[done:], start + done


def extend(fd: int, nbytes: int) -> None:
    """Gives an empty file its size. Its space is claimed too, where the system can do that."""
    if sys.platform == "win32":
        return windows.extend(fd, nbytes)
    if nbytes and sys.platform == "linux":
        try:
            os.posix_fallocate(fd, 0, nbytes)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
                raise
    os.ftruncate(fd, nbytes)


def sync(fd: int, empty_drive: bool = True) -> None:
    """On macOS, `fsync` leaves data in the drive's own cache. Emptying that is slow and serves
    every file, so of many files only the last needs to."""
    if sys.platform == "darwin" and empty_drive:
        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(fd, fcntl.F_FULLFSYNC)
            return
    os.fsync(fd)


def sync_path(path: str | Path, empty_drive: bool = True) -> None:
    try:
        fd = os.open(path, READ_WRITE if sys.platform == "win32" else os.O_RDONLY)
    except PermissionError:
        if sys.platform == "win32":  # which cannot do it for a folder or a read-only file
            return
        raise
    try:
        sync(fd, empty_drive)
    finally:
        os.close(fd)


def rename(old: Path, new: Path) -> None:
    """Replaces a file that is at `new`. Windows refuses while either is open, and its virus
    scanner and indexer open each new file for a moment."""
    deadline = time.monotonic() + _IN_USE_SECONDS
    while True:
        try:
            return os.replace(old, new)
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
            if time.monotonic() > deadline:
                problem = "it cannot be replaced: a program has it open, or it is protected"
                raise PermissionError(errno.EACCES, problem, str(new)) from None
        time.sleep(0.02)


@contextmanager
def locking(folder: Path) -> Iterator[None]:
    """Waits until no other run holds this folder's lock."""
    if sys.platform == "win32":
        status = folder.stat()
        name = f"Local\\restride-folder-{status.st_dev}-{status.st_ino}"
        while (handle := windows.claim_name(name)) is None:
            time.sleep(0.01)
        try:
            yield
        finally:
            windows.close_handle(handle)
    else:
        fd = os.open(folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems cannot lock a folder
                fcntl.flock(fd, fcntl.LOCK_EX)
            yield
        finally:
            os.close(fd)
