"""Telling the formats apart, and FILE:NAME arguments."""

import errno
import os
import re
import stat
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from restride._files import checksums, folder, hdf5, npy, npz, pytorch, safetensors, zarr
from restride._files.store import FileError, first_bytes
from restride._support.disk import is_reserved
from restride._support.user_text import plain_punctuation

_BY_SUFFIX = {".npy": npy, ".npz": npz, ".safetensors": safetensors, ".zarr": zarr}
_ONLY_READ = {
    **dict.fromkeys((".pt", ".pth", ".bin", ".ckpt"), pytorch),
    **dict.fromkeys((".h5", ".hdf5", ".nc"), hdf5),
}
# An output with one of these is surely meant to be a file, so it is not taken for a folder's name.
_OF_FILES = (*_ONLY_READ, ".pdparams", ".onnx", ".gguf", ".pkl", ".safetensor", ".json", ".txt")
_NAMED = re.compile(r"(.*?\.(?:npz|safetensors|zarr))[/\\]?[:：](.+)", re.IGNORECASE | re.DOTALL)


class Place(NamedTuple):
    path: Path
    name: str | None  # of an array in the file
    format: ModuleType  # it has `Reader`, and `writing` unless it is only read


def fitting_metadata(output: Place, metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Checksums are computed again for a .safetensors. In another format they would be false."""
    stale = () if output.format in (safetensors, folder) else checksums.KEYS
    return {key: value for key, value in metadata.items() if key not in stale}


def find_input(text: str) -> Place:
    """Splits FILE:ARRAY after the longest path that exists, since both may contain colons."""
    if not text:
        raise FileError("an input is NAME=FILE, and one has no file")
    text = os.path.expanduser(text)  # most shells do not expand ~ after NAME=
    path, name = text, None
    if not os.path.exists(text):
        colons = [i for i, c in enumerate(text) if plain_punctuation(c) == ":"]
        drive = os.path.splitdrive(text)[0]
        cuts = [i for i in colons if i >= len(drive) and os.path.exists(text[:i])]
        if cuts:
            path, name = text[: cuts[-1]], text[cuts[-1] + 1 :]
        elif match := _NAMED.fullmatch(text):
            path = match[1]
    return Place(Path(path), name, format_of(Path(path)))


def format_of(path: Path) -> ModuleType:
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        return zarr if zarr.is_store(path) else folder
    if not stat.S_ISREG(mode):
        raise FileError(path, "it is not a regular file, so it cannot be read out of order")
    start, suffix = first_bytes(path), path.suffix.lower()
    if start.startswith(b"\x93NUMPY"):
        return npy
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return pytorch if pytorch.is_archive(path) else npz
    if hdf5.MAGIC in (start[:8], start[512:520]):  # MATLAB puts a block of its own first
        return hdf5
    if start.startswith(b"\x80") and pytorch.OLD_MAGIC in start[:32]:
        return pytorch
    if start[8:9] == b"{" or suffix == ".safetensors":
        return safetensors
    if start.startswith(b"\x80"):
        raise FileError(path, "it looks like a pickle, which restride never loads")
    if known := {".npy": npy, ".npz": npz, ".h5": hdf5, ".hdf5": hdf5}.get(suffix):
        return known  # whose reader says what is wrong
    raise FileError(path, "it is not .npy, .npz, .safetensors, Zarr, HDF5 or a torch checkpoint")


def find_output(text: str, may_be_folder: bool = False) -> Place:
    match = _NAMED.fullmatch(text)
    path, name = (Path(match[1]), match[2]) if match else (Path(text), None)
    format = zarr if zarr.is_store(path) else _BY_SUFFIX.get(path.suffix.lower())
    if format is None and zarr.is_group(path.parent):
        format = zarr
    is_folder = (
        text.endswith(("/", os.sep)) or path.is_dir() or path.suffix.lower() not in _OF_FILES
    )
    if format is None and may_be_folder and is_folder and text:
        format = folder
    if format is None:
        problem = "an output's name must end in .npy, .npz, .safetensors or .zarr"
        raise FileError(path, problem + ", or be a folder's" * may_be_folder)
    if is_reserved(path.name) and path.name != "..":
        raise FileError(path, "Windows does not allow a file of this name")
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(path.parent))
    if not path.exists():
        return Place(path, name, format)
    if format is folder and not path.is_dir():
        raise FileError(path, "it exists and is not a folder")
    if format not in (zarr, folder) and not path.is_file():
        raise FileError(path, "it exists and is not a regular file")
    if format is zarr and not zarr.is_store(path) and (not path.is_dir() or any(path.iterdir())):
        raise FileError(path, "it exists and is not Zarr, so it is not replaced")
    if not path.is_symlink() and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    return Place(path, name, format)
