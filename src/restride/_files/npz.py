"""NumPy's .npz files: a zip of .npy files."""

import shutil
import struct
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from pathlib import Path
from typing import IO, Any

from restride._files import npy
from restride._files.store import Contents, FileError, Member, Scratch, Store, refusing

_PIECE = 1 << 20
_DAMAGED = "it is truncated, damaged or no .npz"
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field
_FINDER = "__MACOSX/"  # where macOS adds a file of attributes for each one that it zips
_OTHER_ZIPS = {
    "data.pkl": "it is a PyTorch pickle, which restride never loads; save it as .safetensors",
    **dict.fromkeys(("zarr.json", ".zarray", ".zgroup"), "it is Zarr in a zip; unzip it first"),
}


class Reader:
    metadata: Mapping[str, Any] = {}

    def __init__(self, path: Path) -> None:
        self.path = path
        with refusing(path, _DAMAGED):
            self._zip = zipfile.ZipFile(path)
        self.comment = self._zip.comment
        self.infos = {
            info.filename.removesuffix(".npy"): info
            for info in self._zip.infolist()
            if not info.is_dir() and not info.filename.startswith(_FINDER)
        }
        for name in self._zip.namelist():
            if problem := _OTHER_ZIPS.get(name.rpartition("/")[2]):
                self.close()
                raise FileError(path, problem)
        self.names = list(self.infos)
        self.sizes = {name: info.file_size for name, info in self.infos.items()}

    def close(self) -> None:
        self._zip.close()

    @contextmanager
    def stream(self, name: str) -> Iterator[IO[bytes]]:
        with refusing(f"{self.path}:{name}", _DAMAGED), self._zip.open(self.infos[name]) as file:
            yield file

    def member(self, name: str) -> Member:
        with self.stream(name) as file:
            header = npy.read_header(file, self.infos[name].file_size, f"{self.path}:{name}")
        return Member(
            header.shape,
            header.dtype,
            lambda scratch: self._open(name, header, scratch),
            header.fortran,
        )

    def _open(self, name: str, header: npy.Header, scratch: Scratch) -> Store:
        """A stored member is read where it lies, once zipfile has checked its sum."""
        info = self.infos[name]
        with self.stream(name) as member:
            if info.compress_type != zipfile.ZIP_STORED:
                path = scratch.file(info.file_size)
                with path.open("rb+") as file:
                    shutil.copyfileobj(member, file, _PIECE)
            else:
                while member.read(_PIECE):
                    pass
            if member.tell() != info.file_size:
                raise FileError(f"{self.path}:{name}", "it is truncated")
        if info.compress_type != zipfile.ZIP_STORED:
            return header.store(path, 0)
        with self.path.open("rb") as file:
            file.seek(info.header_offset)
            lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
            return header.store(self.path, file.tell() + sum(lengths))


def write(path: Path, contents: Contents, scratch: Scratch) -> None:
    """A zip is written in order and blocks are not, so each array passes through a scratch file."""
    base: Reader | None = contents.base
    methods = {info.compress_type for info in base.infos.values()} if base else set()
    method = max(methods, default=zipfile.ZIP_STORED)
    unfinished = scratch.file(0)
    with unfinished.open("rb+") as file, zipfile.ZipFile(file, "w", method) as archive:
        archive.comment = base.comment if base else b""
        for entry in contents.in_order():
            if isinstance(entry, str):
                assert base is not None
                with base.stream(entry) as data:
                    _add(archive, copy(base.infos[entry]), data)
                contents.advance(base.sizes[entry])
                continue
            part = npy.write_scratch(entry, scratch)
            with part.open("rb") as data:
                _add(archive, f"{entry.name}.npy", data)
            scratch.discard(part)
    scratch.publish(unfinished, path)


def _add(archive: zipfile.ZipFile, name: str | zipfile.ZipInfo, data: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(data, member, _PIECE)
