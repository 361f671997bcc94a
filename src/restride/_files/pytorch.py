"""Reading what `torch.save` wrote, through torch's weights-only loader, which runs no code.

The loader maps the file, which tells where each tensor lies. The data is then read from there like
that of any flat file, because mapped pages would count as resident memory.
"""

import mmap
import zipfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from restride._errors import MissingExtraError
from restride._files.flat import FlatFile
from restride._files.npz import data_offset
from restride._files.store import FileError, Member, Scratch, Store, Stored
from restride._plan.box import reach
from restride._plan.chunked.regions import whole
from restride._support.optional import require

OLD_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # in files from before torch 1.6
_NO_TYPE = ("complex32", "float4", "bits")


def is_archive(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.rpartition("/")[2] == "data.pkl" for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return path.suffix.lower() in (".pt", ".pth", ".bin", ".ckpt")


class Reader:
    """Nested dicts and lists give dotted names. Numbers and strings in them are metadata."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.sizes: Mapping[str, int] = {}
        try:
            import torch
        except ModuleNotFoundError:
            raise MissingExtraError(f"{path}: this needs torch: pip install torch") from None
        try:
            records = _records(path)
            loaded = torch.load(path, "cpu", weights_only=True, mmap=records is not None)
            found = list(_leaves("", loaded))
        except MemoryError:
            raise
        except Exception as error:  # a damaged pickle fails in any way
            if isinstance(error, OSError) and error.errno:
                raise
            problem = f"torch's weights-only loader refuses this pickle ({_reason(error)})"
            raise FileError(path, problem) from None
        self._tensors: dict[str, Any] = {}
        self.metadata: dict[str, Any] = {"format": "pt"}
        for name, value in found:
            if name in self._tensors:
                raise FileError(path, f"two of its entries would be named {name}")
            if isinstance(value, torch.Tensor):
                self._tensors[name] = value
            elif value is not None:
                self.metadata[name] = value if isinstance(value, int | float) else str(value)
        self.names = list(self._tensors)
        storages = [x.untyped_storage() for x in self._tensors.values() if _is_plain(x)]
        self._base = _mapped_at(storages, records) if records else None

    def member(self, name: str) -> Member:
        x = self._tensors[name]
        kind = str(x.dtype).removeprefix("torch.")
        if not _is_plain(x) or kind.startswith(_NO_TYPE):
            raise FileError(f"{self.path}:{name}", "it is not a plain, dense tensor of whole bytes")
        dtype = np.dtype(getattr(np if hasattr(np, kind) else require("ml_dtypes", "files"), kind))
        shape, strides = tuple(x.shape), None if x.is_contiguous() else tuple(x.stride())
        count = reach(0, zip(shape, x.stride(), strict=True))[1] + 1 if x.numel() else 0
        if self._base is None or not count:
            return Member(shape, dtype, partial(_spill, x, count, dtype), strides)
        store = FlatFile(self.path, x.data_ptr() - self._base, (count,), dtype)
        stored = None if strides else Stored(self.path, store.offset, count * dtype.itemsize)
        return Member(shape, dtype, lambda _: store, strides, stored=stored)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict | list | tuple):
        yield name, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(f"{name}.{key}" if name else str(key), item)


def _is_plain(x: Any) -> bool:
    special = x.is_quantized or x.is_nested or x.is_meta or x.is_conj() or x.is_neg()
    return str(x.layout) == "torch.strided" and not special


def _records(path: Path) -> set[tuple[int, int]] | None:
    """The offset and the size of each storage. None if the file cannot be mapped as it is."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return None
        with zipfile.ZipFile(file) as archive:
            infos = archive.infolist()
            if any(info.filename.endswith("/constants.pkl") for info in infos):
                raise ValueError("it is a TorchScript program; save its state_dict()")
            orders = [archive.read(i) for i in infos if i.filename.endswith("/byteorder")]
        if b"big" in orders or any(info.compress_type != zipfile.ZIP_STORED for info in infos):
            return None
        data = [info for info in infos if info.filename.split("/")[-2:-1] == ["data"]]
        return {(data_offset(file, info), info.file_size) for info in data}


def _mapped_at(storages: list[Any], records: set[tuple[int, int]]) -> int | None:
    """The address of the file's first byte: the one that puts every storage on a record."""
    spans = {(each.data_ptr(), each.nbytes()) for each in storages if each.nbytes()}
    address, size = min(spans, default=(0, -1))
    bases = [address - offset for offset, nbytes in records if nbytes == size]
    fitting = [
        base
        for base in bases
        if base % mmap.PAGESIZE == 0 and all((at - base, n) in records for at, n in spans)
    ]
    return fitting[0] if len(fitting) == 1 else None


def _spill(x: Any, count: int, dtype: np.dtype[Any], scratch: Scratch) -> Store:
    """Writes the memory that a loaded tensor spans to a scratch file."""
    import torch

    store = FlatFile(scratch.file(count * dtype.itemsize), 0, (count,), dtype)
    if count:
        store.write(whole((count,)), x.detach().as_strided([count], [1]).view(torch.uint8).numpy())
    return store


def _reason(error: Exception) -> str:
    """Without torch's advice to turn the protection off."""
    text = str(error).rpartition("WeightsUnpickler error:")[2].strip()
    return text.partition(". ")[0].partition("\n")[0][:200] or type(error).__name__
