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
from restride._support.disk import sync_path

_PIECE = 1 << 20
_DAMAGED = "it is truncated, damaged or no .npz"
_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the name and the extra field
_FINDER = "__MACOSX/"  # where macOS adds a file of attributes for each one that it zips
_OF_ZARR = ("zarr.json", ".zarray", ".zgroup")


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
        if any(name.rpartition("/")[2] in _OF_ZARR for name in self._zip.namelist()):
            self.close()
            raise FileError(path, "it is Zarr in a zip; unzip it first")
        arrays = set(self.infos.values())
        self.others = [info for info in self._zip.infolist() if info not in arrays]
        self.names = list(self.infos)
        self.sizes = {name: info.file_size for name, info in self.infos.items()}

    def close(self) -> None:
        self._zip.close()

    @contextmanager
    def stream(self, info: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        label = f"{self.path}:{info.filename.removesuffix('.npy')}"
        with refusing(label, _DAMAGED), self._zip.open(info) as file:
            yield file

    def member(self, name: str) -> Member:
        with self.stream(self.infos[name]) as file:
            header = npy.read_header(file, self.infos[name].file_size, f"{self.path}:{name}")
        return Member(
            header.shape,
            header.dtype,
            lambda scratch: self._open(name, header, scratch),
            header.strides,
        )

    def _open(self, name: str, header: npy.Header, scratch: Scratch) -> Store:
        """A stored member is read where it lies, once zipfile has checked its sum."""
        info = self.infos[name]
        with self.stream(info) as member:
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
            return header.store(self.path, data_offset(file, info))


def data_offset(file: IO[bytes], info: zipfile.ZipInfo) -> int:
    """Where a member's bytes start in its zip."""
    file.seek(info.header_offset)
    name, extra = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    return int(file.tell() + name + extra)


@contextmanager
def writing(path: Path, contents: Contents, scratch: Scratch) -> Iterator[None]:
    """A zip is written in order and blocks are not, so each array passes through a scratch file."""
    for result in contents.results:
        npy.check_fits(path, result)
    base: Reader | None = contents.base
    olds = {new.name: old for old, results in contents.replaced.items() for new in results}
    unfinished = scratch.file(0)
    with unfinished.open("rb+") as file, zipfile.ZipFile(file, "w") as archive:
        archive.comment = base.comment if base else b""
        for entry in contents.in_order():
            if isinstance(entry, str):
                assert base is not None
                with base.stream(base.infos[entry]) as data:
                    _add(archive, copy(base.infos[entry]), data)
                contents.advance(base.sizes[entry])
                continue
            part = npy.write_scratch(entry, scratch)
            with part.open("rb") as data:
                name = f"{entry.name}.npy"
                _add(archive, _like(base.infos[olds[entry.name]], name) if base else name, data)
            scratch.discard(part)
        if base:
            for info in base.others:
                with base.stream(info) as data:
                    _add(archive, copy(info), data)
    sync_path(unfinished)
    yield
    scratch.publish(unfinished, path)


def _like(old: zipfile.ZipInfo, name: str) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name)
    info.compress_type, info.comment = old.compress_type, old.comment
    info.create_system, info.external_attr = old.create_system, old.external_attr
    return info


def _add(archive: zipfile.ZipFile, name: str | zipfile.ZipInfo, data: IO[bytes]) -> None:
    with archive.open(name, "w", force_zip64=True) as member:
        shutil.copyfileobj(data, member, _PIECE)
