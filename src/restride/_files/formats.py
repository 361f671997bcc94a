"""Telling the formats apart, and FILE:NAME arguments."""

import errno
import os
import re
import stat
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from restride._files import npy, npz, safetensors, zarr
from restride._files.store import FileError

_BY_SUFFIX = {".npy": npy, ".npz": npz, ".safetensors": safetensors, ".zarr": zarr}
_LFS = b"version https://git-lfs"
_NAMED_OUTPUT = re.compile(r"(.*?\.(?:npz|safetensors|zarr))/?:(.+)", re.IGNORECASE | re.DOTALL)


class Place(NamedTuple):
    path: Path
    name: str | None  # of an array in the file
    format: ModuleType  # it has `Reader` and `write`


def find_input(text: str) -> Place:
    """A file's own name may have a colon, and so may a tensor's."""
    if not text:
        raise FileError("an input is NAME=FILE, and one has no file")
    text = os.path.expanduser(text)  # few shells do, after NAME=
    path, name = text, None
    if not os.path.exists(text):
        cuts = [i for i, c in enumerate(text) if c == ":" and os.path.exists(text[:i])]
        if cuts:
            path, name = text[: cuts[-1]], text[cuts[-1] + 1 :]
        elif match := _NAMED_OUTPUT.fullmatch(text):
            path = match[1]
    return Place(Path(path), name, format_of(Path(path)))


def format_of(path: Path) -> ModuleType:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        if not zarr.is_store(path):
            raise FileError(path, "it is a folder, and not a Zarr array or group")
        return zarr
    if not stat.S_ISREG(mode):
        raise FileError(path, "it is not a regular file, so it cannot be read out of order")
    with open(path, "rb") as file:
        start = file.read(len(_LFS))
    suffix = path.suffix.lower()
    if start.startswith(b"\x93NUMPY"):
        return npy
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return npz
    if start == _LFS:
        raise FileError(path, "it is a Git LFS pointer, not the data; run `git lfs pull`")
    if start[8:9] == b"{" or suffix == ".safetensors":
        return safetensors
    if start.startswith(b"\x80"):
        raise FileError(path, "it looks like a pickle, which restride never loads")
    if suffix in (".npy", ".npz"):
        return _BY_SUFFIX[suffix]  # whose reader says what is wrong
    raise FileError(path, "it is not .npy, .npz, .safetensors or Zarr")


def find_output(text: str) -> Place:
    match = _NAMED_OUTPUT.fullmatch(text)
    path, name = (Path(match[1]), match[2]) if match else (Path(text), None)
    format = zarr if zarr.is_store(path) else _BY_SUFFIX.get(path.suffix.lower())
    if format is None and zarr.is_group(path.parent):
        format = zarr
    if format is None:
        raise FileError(path, "an output's name must end in .npy, .npz, .safetensors or .zarr")
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    if not path.exists():
        return Place(path, name, format)
    if format is not zarr and not path.is_file():
        raise FileError(path, "it exists and is not a regular file")
    if format is zarr and not zarr.is_store(path) and (not path.is_dir() or any(path.iterdir())):
        raise FileError(path, "it exists and is not Zarr, so it is not replaced")
    if not path.is_symlink() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return Place(path, name, format)
