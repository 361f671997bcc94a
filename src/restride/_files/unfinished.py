"""Files that nobody sees until they are whole, and that a failure takes with it."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from restride._atomic import replacing

_OWN_FILES = Path("/proc/self/fd")


class Workspace:
    """Unfinished files beside the output: the disk that the user chose, unlike a temporary folder.

    Where the system allows they have no name, so that even a kill leaves nothing behind.
    """

    def __init__(self, output: Path, shared: bool, verify: Callable[[], None]) -> None:
        """`verify` may refuse a finished output, just before it is published."""
        self._shared, self.verify = shared, verify
        self._folder = Path(os.path.realpath(output)).parent
        self._open: dict[Path, int] = {}

    def file(self, nbytes: int) -> Path:
        """Its space is claimed at once, so that a full disk is found before the work is done."""
        path, fd = self._create()
        self._open[path] = fd
        if nbytes and hasattr(os, "posix_fallocate"):
            try:
                os.posix_fallocate(fd, 0, nbytes)
            except OSError as error:
                if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):
                    raise
        os.ftruncate(fd, nbytes)
        return path

    def _create(self) -> tuple[Path, int]:
        if not self._shared and hasattr(os, "O_TMPFILE") and _OWN_FILES.is_dir():
            with suppress(OSError):  # not every file system has it
                fd = os.open(self._folder, os.O_TMPFILE | os.O_RDWR, 0o666)
                return _OWN_FILES / str(fd), fd
        path = self._folder / f".restride.{secrets.token_hex(4)}.part"
        return path, os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o666)

    def discard(self, path: Path) -> None:
        if path in self._open:
            os.close(self._open.pop(path))
            if path.parent != _OWN_FILES:
                path.unlink(missing_ok=True)

    def owns(self, name: object) -> bool:
        """Whether a name in an error is one of those that mean nothing to the user."""
        path = Path(str(name))
        return path.parent == _OWN_FILES or any(part.endswith(".part") for part in path.parts)

    def close(self) -> None:
        for path in list(self._open):
            self.discard(path)

    def publish(self, path: Path, output: Path) -> None:
        """Puts a finished file in the output's place."""
        os.fsync(self._open[path])  # the slow part comes while it has no name
        self.verify()
        with replacing(output) as temporary:
            if path.parent != _OWN_FILES:
                path.replace(temporary)
                return
            temporary.unlink()
            try:
                # With a folder's descriptor Python calls linkat, which follows the link.
                os.link(path, temporary, src_dir_fd=self._open[path], follow_symlinks=True)
            except OSError:
                shutil.copyfile(path, temporary)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """A new, empty folder that takes the place of `path` if the block ends without an exception."""
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".{target.stem[:40]}.{secrets.token_hex(4)}.part")
    temporary.mkdir()
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
            _exchange(temporary, target)
        else:
            temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _exchange(a: Path, b: Path) -> None:
    """Swaps two folders: in one step on Linux and macOS, if the file system can."""
    import ctypes

    libc, names = ctypes.CDLL(None), (os.fsencode(a), os.fsencode(b))
    here, swap = -100, 2  # AT_FDCWD; RENAME_EXCHANGE and RENAME_SWAP
    if hasattr(libc, "renameat2") and libc.renameat2(here, names[0], here, names[1], swap) == 0:
        return
    if hasattr(libc, "renamex_np") and libc.renamex_np(*names, swap) == 0:
        return
    aside = a.with_suffix(".old")
    b.rename(aside)
    try:
        a.rename(b)
    except BaseException:
        aside.rename(a if b.exists() else b)
        raise
    aside.rename(a)
