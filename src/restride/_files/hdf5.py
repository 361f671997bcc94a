"""Reading HDF5 datasets and their attributes, through h5py."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._files.store import FileError, Member, Names, chunks_touched, rectangles, refusing
from restride._plan.box import Shape
from restride._plan.chunked.regions import Region
from restride._plan.chunked.windows import Window
from restride._support.optional import require

MAGIC = b"\x89HDF\r\n\x1a\n"
_CALL = 256 << 10  # a read through h5py takes as long as copying this many bytes
_ROW = 2 << 10  # and each row of it this many
_CODEC = 4  # decoding a byte of a chunk, likewise
# How HDF5 and netCDF record axes and their own versions. The axes' names are carried as such.
_BOOKKEEPING = ("DIMENSION_LIST", "DIMENSION_LABELS", "REFERENCE_LIST", "_Netcdf4", "_NCProperties")


def _open(path: Path) -> Any:
    return require("h5py", "files").File(path, "r")


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes: Mapping[str, int] = {}
        self.names: list[str] = []
        h5py = require("h5py", "files")
        with refusing(path, "it is not valid HDF5"), _open(path) as file:
            self.metadata = _attributes(file)
            links: list[str] = []
            file.visit_links(links.append)
            for name in links:
                node = file[name]
                if isinstance(node, h5py.Dataset):
                    self.names.append(name)
                else:
                    self.metadata |= {f"{name}.{k}": v for k, v in _attributes(node).items()}

    def member(self, name: str) -> Member:
        label = f"{self.path}:{name}"
        with refusing(label, "it cannot be read"), _open(self.path) as file:
            x = file[name]
            if x.shape is None or x.dtype.hasobject or x.dtype.shape:
                raise FileError(label, f"it is not an array of plain elements, but of {x.dtype}")
            dtype = x.dtype if x.dtype.names else np.dtype(x.dtype.str)  # without h5py's own notes
            store = _Dataset(self.path.absolute(), name, x.shape, dtype, x.chunks)
            attributes, axes = _attributes(x), _axes(x)
        return Member(
            store.shape, dtype, lambda _: store, chunk=store.chunk, attributes=attributes, axes=axes
        )


def _attributes(node: Any) -> dict[str, Any]:
    of_scale = ("CLASS", "NAME") if getattr(node, "is_scale", False) else ()
    keys = [key for key in node.attrs if not key.startswith(_BOOKKEEPING) and key not in of_scale]
    found = {key: _plain(node.attrs[key]) for key in keys}
    # netCDF has no scalar attributes, and stores one number as a list of one.
    is_netcdf = "_NCProperties" in node.file.attrs
    return {
        k: v[0] if is_netcdf and type(v) is list and len(v) == 1 else v for k, v in found.items()
    }


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value if isinstance(value, str | int | float) else str(value)


def _axes(x: Any) -> Names | None:
    """An axis is named by its label, or else by the dimension scale that is attached to it."""
    scales = [
        axis[0] if len(axis) else x if x.is_scale and x.ndim == 1 else None for axis in x.dims
    ]
    names = [
        axis.label or (None if scale is None else scale.name.rpartition("/")[2])
        for axis, scale in zip(x.dims, scales, strict=True)
    ]
    return tuple(names) if any(names) else None


class _Dataset:
    """It opens the file for each read, so that it can be sent to a cluster's workers."""

    def __init__(
        self, path: Path, name: str, shape: Shape, dtype: np.dtype[Any], chunk: Shape | None
    ) -> None:
        self.path, self._name, self.shape, self.dtype, self.chunk = path, name, shape, dtype, chunk
        self.frame: Shape = shape or (1,)
        self.gaps: Shape = chunk or (*[1] * (len(self.frame) - 1), _ROW // dtype.itemsize + 1)
        self._chunk_bytes = math.prod(chunk) * dtype.itemsize if chunk else 0
        self.overhead = 2 * self._chunk_bytes

    def read_cost(self, window: Window) -> float:
        lengths, corner = window.rectangle, window.corner([0] * len(window.steps))
        if self.chunk:
            each = chunks_touched(corner, lengths, self.chunk) * _CODEC * self._chunk_bytes
        else:
            each = math.prod(lengths[:-1]) * (_ROW + lengths[-1] * self.dtype.itemsize)
        return math.prod(window.counts) * (_CALL + each)

    def read(self, window: Window, into: Host) -> None:
        buffer: Any = into.view(self.dtype).reshape(window.shape)
        with refusing(f"{self.path}:{self._name}", "it cannot be read"), _open(self.path) as file:
            x = file[self._name]
            if not self.shape:
                buffer[...] = x[()]
                return
            for source, target in rectangles(window, self.shape):
                x.read_direct(buffer[target[: len(window.steps)]], source, target[-len(source) :])

    def write_cost(self, region: Region) -> float:
        return math.inf

    def write(self, region: Region, data: Host) -> None:
        raise FileError(self.path, "HDF5 is only read")
