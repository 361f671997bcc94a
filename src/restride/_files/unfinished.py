"""Output files that stay hidden until they are whole, and are removed on a failure."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from restride._files.trees import remove
from restride._support import disk
from restride._support.atomic import UNFINISHED, guard_like, replacing, unfinished_name

_OWN_FILES = Path("/proc/self/fd")
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Workspace:
    """Keeps unfinished files beside the output, since a temporary folder may be on a small disk.

    Where the system allows they have no name, so that even a kill leaves nothing behind.
    """

    def __init__(self, output: Path, shared: bool, verify: Callable[[], None]) -> None:
        """`verify` may refuse a finished output, just before it is published."""
        self._shared, self.verify = shared, verify
        self._folder = Path(os.path.realpath(output.parent if output.name else output / ".."))
        self._output = output
        self._open: dict[Path, int | None] = {}  # a file with no name lives by its descriptor

    def file(self, nbytes: int) -> Path:
        """Its space is claimed at once, so that a full disk is found before the work is done."""
        path, fd = self._create()
        self._open[path] = fd
        disk.extend(fd, nbytes)
        if path.parent != _OWN_FILES:  # Windows could not rename it while it is open
            self._open[path] = None
            os.close(fd)
            if self._output.is_file():
                guard_like(self._output, path)
        return path

    def _create(self) -> tuple[Path, int]:
        if not self._shared and hasattr(os, "O_TMPFILE") and _OWN_FILES.is_dir():
            with suppress(OSError):  # not every file system has it
                fd = os.open(self._folder, os.O_TMPFILE | os.O_RDWR, 0o666)
                return _OWN_FILES / str(fd), fd
        path = unfinished_name(self._folder / "restride")
        return path, os.open(path, os.O_CREAT | os.O_EXCL | disk.READ_WRITE, 0o666)

    def discard(self, path: Path) -> None:
        if path not in self._open:
            return
        if (fd := self._open.pop(path)) is not None:
            os.close(fd)
        if path.parent != _OWN_FILES:
            path.unlink(missing_ok=True)

    def __enter__(self) -> "Workspace":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """A failure is reported under the output's name, since unfinished files have none that
        would mean anything to the user."""
        self.close()
        if isinstance(error, OSError) and not hasattr(error, "is_named"):
            path = Path(str(error.filename))
            is_ours = path.parent == _OWN_FILES or any(map(UNFINISHED.fullmatch, path.parts))
            if is_ours or error.errno in _NO_ROOM:
                error.filename, vars(error)["is_named"] = str(self._output), True

    def close(self) -> None:
        for path in list(self._open):
            self.discard(path)

    def publish(self, path: Path, output: Path) -> None:
        """Puts a finished file in the output's place. Others may share what a link points to, as
        in a Hugging Face cache, so it is the link that is replaced."""
        disk.sync_path(path)  # first, so that a kill during the slow sync leaves no file
        self.verify()
        with replacing(output, through_link=False) as temporary:
            self._name(path, temporary)
        disk.sync_path(self._folder)

    def _name(self, path: Path, name: Path) -> None:
        if path.parent != _OWN_FILES:
            disk.rename(path, name)
            return
        name.unlink()
        try:
            # With a folder's descriptor Python calls linkat, which follows the link.
            os.link(path, name, src_dir_fd=self._open[path], follow_symlinks=True)
        except OSError:
            shutil.copyfile(path, name)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A new, empty folder that takes the place of `path` if the block ends without an exception."""
    temporary = unfinished_name(path)
    temporary.mkdir(0o700 if path.exists() and sys.platform != "win32" else 0o777)
    try:
        guard_like(path, temporary)
        yield temporary
        if os.path.lexists(path):
            _exchange(temporary, path)
        else:
            disk.rename(temporary, path)
        disk.sync_path(path.parent)
    finally:
        remove(temporary)


def _exchange(a: Path, b: Path) -> None:
    if _exchange_in_one_step(a, b):
        return
    aside = a.with_suffix(".old")
    disk.rename(b, aside)
    try:
        disk.rename(a, b)
    except BaseException:
        disk.rename(aside, a if b.exists() else b)
        raise
    disk.rename(aside, a)


def _exchange_in_one_step(a: Path, b: Path) -> bool:
    """Linux and macOS can, if the file system can."""
    if sys.platform == "win32":
        return False
    import ctypes

    libc, names = ctypes.CDLL(None), (os.fsencode(a), os.fsencode(b))
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE and RENAME_SWAP
    if hasattr(libc, "renameat2"):
        return bool(libc.renameat2(here, names[0], here, names[1], swap) == 0)
    return hasattr(libc, "renamex_np") and libc.renamex_np(*names, swap) == 0
