"""Zarr arrays and groups in a folder, read and written through zarr-python."""

import math
import os
import shutil
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from restride._arrays.library import Host
from restride._files.store import Contents, FileError, Member, Result, Scratch, refusing
from restride._files.unfinished import replacing_folder
from restride._optional import require
from restride._plan.box import Shape
from restride._plan.regions import Region, shape_of, slices_of
from restride._plan.windows import Window

_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_CHUNK_BYTES = 4 << 20  # for a result whose inputs suggest none
_CHUNK_CALL = 2 << 20  # zarr-python takes as long for a chunk as copying this many bytes
_CODEC = 4  # decoding or encoding a byte, likewise
_AT_ONCE = 2  # chunks that one read or write has in hand
_AXIS_NAMES = "_ARRAY_DIMENSIONS"  # xarray's attribute, which a rearranged array has outgrown


def is_store(path: Path) -> bool:
    return any((path / marker).is_file() for marker in _MARKERS)


def consolidating_parent(path: Path) -> Path | None:
    """A group above `path` that holds its own copy of its members' shapes, which readers trust."""
    for folder in takewhile(is_store, Path(os.path.realpath(path)).parents):
        with refusing(folder, "it is not valid Zarr"):
            if _is_consolidated(folder):
                return folder
    return None


def _is_consolidated(folder: Path) -> bool:
    metadata = _zarr().open(folder, mode="r").metadata
    return getattr(metadata, "consolidated_metadata", None) is not None


def _zarr() -> Any:
    zarr = require("zarr", "files")
    if zarr.__version__.startswith(("2.", "3.0.")):
        raise FileError(f"Zarr needs zarr-python 3.1 or later, and this is {zarr.__version__}")
    return zarr


@contextmanager
def limited() -> Iterator[None]:
    """By default a read decodes ten chunks at once, all of them beyond the memory limit."""
    with _zarr().config.set({"async.concurrency": _AT_ONCE}):
        yield


class _Store:
    def __init__(self, array: Any, label: str, writing: bool = False) -> None:
        self._array, self._label = array, label
        self.path: Path = array.store.root
        self.shape: Shape = array.shape
        self.dtype: np.dtype[Any] = array.dtype
        self.chunk: Shape | None = (array.shards if writing else None) or array.chunks
        self.frame, self.gaps = self.shape or (1,), self.chunk or (1,)
        self._chunk_bytes = math.prod(self.gaps) * self.dtype.itemsize
        self.overhead = 3 * _AT_ONCE * self._chunk_bytes  # raw, decoded and a spare of each

    def _cost(self, corner: Sequence[int], lengths: Shape) -> float:
        count: int = math.prod(
            (start + length - 1) // chunk - start // chunk + 1
            for start, length, chunk in zip(corner, lengths, self.gaps, strict=False)
        )
        return float(_CHUNK_CALL + count * (_CHUNK_CALL + _CODEC * self._chunk_bytes))

    def read_cost(self, window: Window) -> float:
        corner = window.corner([0] * len(window.steps))
        return math.prod(window.counts) * self._cost(corner, window.rectangle)

    def read(self, window: Window, into: Host) -> None:
        buffer: Any = into.view(self.dtype).reshape(window.shape)
        if not self.shape:
            buffer[...] = self._array[...]
            return
        wrap = require("zarr.buffer.cpu", "files").NDBuffer.from_numpy_array
        for index in window.indices():
            source, target = [], []
            for start, n, length in zip(
                window.corner(index), window.rectangle, self.shape, strict=True
            ):
                low, high = max(start, 0), min(start + n, length)
                source.append(slice(low, high))
                target.append(slice(low - start, high - start))
            if all(span.start < span.stop for span in source):
                with refusing(self._label, "a chunk cannot be read"):
                    out = wrap(buffer[(*index, *target, ...)])
                    self._array.get_basic_selection(tuple(source), out=out)

    def write_cost(self, region: Region) -> float:
        return self._cost([span.start for span in region], shape_of(region))

    def write(self, region: Region, data: Host) -> None:
        with refusing(self._label, "a chunk cannot be written"):
            self._array[slices_of(region)] = data.view(self.dtype).reshape(shape_of(region))


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        zarr = _zarr()
        with refusing(path, "it is not valid Zarr"):
            store = zarr.storage.LocalStore(path.absolute(), read_only=True)
            self.root = zarr.open(store, mode="r")
            nodes = {"": self.root}
            if isinstance(self.root, zarr.Group):
                # Consolidated metadata may be out of date, and the arrays' own cannot.
                self.root = zarr.open_group(store, mode="r", use_consolidated=False)
                with warnings.catch_warnings(action="ignore"):  # about files that are not Zarr's
                    nodes = dict(self.root.members(max_depth=None))
        self.arrays = {name: x for name, x in sorted(nodes.items()) if isinstance(x, zarr.Array)}
        self.names = list(self.arrays)
        self.sizes: dict[str, int] = {}
        self.metadata = dict(self.root.attrs)

    def member(self, name: str) -> Member:
        array, label = self.arrays[name], f"{self.path}:{name}" if name else str(self.path)
        if array.dtype.hasobject:
            raise FileError(label, f"its elements, of {array.dtype}, have no fixed size")
        return Member(array.shape, array.dtype, lambda _: _Store(array, label), False, array.chunks)


def write(path: Path, contents: Contents, scratch: Scratch) -> None:
    zarr, base = _zarr(), contents.base
    with limited(), replacing_folder(path) as folder:
        if base is not None:
            _rewrite(path, folder, base, contents)
        elif len(contents.results) == 1 and not contents.named:
            _add(path, folder, contents.results[0], "", {})
        else:
            zarr.create_group(folder, attributes=dict(contents.metadata))
            for result in contents.results:
                _add(path, folder, result, result.name, {})
        scratch.verify()


def _rewrite(path: Path, folder: Path, base: Reader, contents: Contents) -> None:
    """Everything but the replaced arrays is copied as files, without being decoded."""
    skipped = {base.path / name for name in contents.replaced}

    def copy(source: Path, target: Path) -> None:
        if not source.is_dir():
            shutil.copyfile(source, target)
        elif source not in skipped and not source.samefile(folder):
            target.mkdir(exist_ok=True)
            for entry in source.iterdir():
                copy(entry, target / entry.name)

    copy(base.path, folder)
    for name, results in contents.replaced.items():
        old = base.arrays[name]
        options = {
            "attributes": {key: value for key, value in old.attrs.items() if key != _AXIS_NAMES},
            "zarr_format": old.metadata.zarr_format,
            "compressors": old.compressors or None,
        }
        for result in results:
            same = {"fill_value": old.fill_value} if result.dtype == old.dtype else {}
            _add(path, folder, result, result.name, options | same)
    if _is_consolidated(folder):
        with warnings.catch_warnings(action="ignore"):  # that version 3 does not specify it
            _zarr().consolidate_metadata(folder)


def _add(path: Path, folder: Path, result: Result, name: str, options: dict[str, Any]) -> None:
    with refusing(path, f"Zarr cannot hold {name or 'the result'}, of {result.dtype}"):
        if result.dtype.isbuiltin == 2:
            raise TypeError("use .safetensors, or convert it with astype")
        with warnings.catch_warnings(action="ignore"):  # about types that only Python reads
            array = _zarr().create_array(
                folder,
                name=name or None,
                shape=result.shape,
                dtype=result.dtype,
                chunks=result.chunk() or _balanced(result.shape, result.dtype.itemsize),
                # Zarr skips a chunk that compares equal to the fill value, as -0.0 does to 0.
                config={"write_empty_chunks": result.dtype.kind not in "biu"},
                **options,
            )
    result.fill(_Store(array, str(path), writing=True))


def _balanced(shape: Shape, itemsize: int) -> Shape:
    chunk = [max(length, 1) for length in shape]
    while math.prod(chunk) * itemsize > max(_CHUNK_BYTES, itemsize):
        axis = chunk.index(max(chunk))
        chunk[axis] = -(-chunk[axis] // 2)
    return tuple(chunk)
