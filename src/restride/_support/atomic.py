"""Writing a file so that it is either whole or as it was."""

import errno
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from restride._support import disk

if sys.platform == "win32":
    from restride._support import windows

UNFINISHED = re.compile(r"\..*\.[0-9a-f]{8}\.part(\.[^.]*)?", re.DOTALL)


def unfinished_name(target: Path, suffix: str = "") -> Path:
    return target.parent / f".{target.stem[:40]}.{secrets.token_hex(4)}.part{suffix}"


@contextmanager
def replacing(path: str | os.PathLike[str], through_link: bool = True) -> Iterator[Path]:
    """A new, empty file that takes the place of `path` if the block ends without an exception.

    If `path` is a link, either the file behind it is replaced or the link itself.
    """
    target = Path(os.path.realpath(path) if through_link else path)
    temporary = unfinished_name(target, target.suffix)
    try:
        if disk.is_reserved(Path(path).name):
            raise OSError(errno.EINVAL, "Windows does not allow a file of this name")
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, "Is a directory")
        if target.exists() and not target.is_file():  # a pipe or a device would be destroyed
            raise OSError(errno.EINVAL, "Not a regular file")
        if sys.platform == "win32" and target.exists() and not os.access(target, os.W_OK):
            raise PermissionError(errno.EACCES, "It is read-only")
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        guard_like(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            if target.exists():
                inherit(target, temporary)
            disk.sync(file.fileno())
        disk.rename(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def guard_like(old: Path, new: Path) -> None:
    """Windows keeps readers out with an access list, and not with a mode. `new` gets that of `old`,
    if there is an `old`."""
    if sys.platform == "win32" and old.exists() and not new.is_symlink():
        windows.copy_access_list(old, new)


def inherit(old: Path, new: Path, strict: bool = True) -> None:
    """Gives `new` the owner, mode and extended attributes of `old`. Unless `strict`, it may keep
    its own owner, as a copy of another user's file does."""
    now = new.stat()
    with nullcontext() if strict else suppress(PermissionError):
        take_owner(old, new)
    shutil.copystat(old, new)
    os.utime(new, ns=(now.st_atime_ns, now.st_mtime_ns))  # its contents are new


def take_owner(old: Path, new: Path) -> None:
    if sys.platform == "win32":
        return guard_like(old, new)
    before, now = old.lstat(), new.lstat()
    if (before.st_uid, before.st_gid) != (now.st_uid, now.st_gid):
        try:
            os.chown(new, before.st_uid, before.st_gid, follow_symlinks=False)
        except PermissionError:
            problem = "you cannot give a new file its owner and group; write to another name"
            raise PermissionError(errno.EPERM, problem, str(old)) from None
