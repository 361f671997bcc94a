"""Writing a file so that it is either whole or as it was."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new, empty file that takes the place of `path` if the block ends without an exception."""
    target = Path(os.path.realpath(path))  # a link stays a link
    temporary = target.parent / f".{target.stem[:40]}.{secrets.token_hex(4)}.part{target.suffix}"
    try:
        if target.is_dir():
            raise IsADirectoryError(errno.EISDIR, "Is a directory")
        if target.exists() and not target.is_file():  # a pipe or a device would be destroyed
            raise OSError(errno.EINVAL, "Not a regular file")
        temporary.touch(exist_ok=False)
    except OSError as error:
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
