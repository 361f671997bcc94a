"""NumPy's .npy files. NumPy parses and writes the header; the data is streamed."""

import io
import math
import re
import tokenize
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from restride._files.flat import FlatFile
from restride._files.meaning import check_is_plain
from restride._files.store import Contents, FileError, Member, Result, Scratch, extra_type
from restride._plan.box import Shape, dense_strides

_MAX_HEADER = 1 << 20
# Python 2 wrote lengths as 3L, which NumPy reads only with a warning. Strings stay as they are.
_LONG_SUFFIX = re.compile(rb"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")|(?<=\d)L""")


class Header(NamedTuple):
    shape: Shape
    fortran: bool
    dtype: np.dtype[Any]
    nbytes: int  # of the header itself

    @property
    def strides(self) -> Shape | None:
        return dense_strides(self.shape[::-1])[::-1] if self.fortran else None

    def store(self, path: Path, start: int) -> FlatFile:
        shape = self.shape[::-1] if self.fortran else self.shape
        return FlatFile(path, start + self.nbytes, shape, self.dtype)


def read_header(file: IO[bytes], size: int, label: str) -> Header:
    """Checks the header against `size`, the bytes in the whole file."""
    try:
        major, _ = npy.read_magic(file)
        length = int.from_bytes(file.read(2 if major == 1 else 4), "little")
        if major not in (1, 2, 3) or length > _MAX_HEADER:
            raise ValueError(f"version {major}, {length} bytes")
        text = file.read(length)
        if len(text) < length or not length:
            raise FileError(label, "it is truncated, within its header")
        if major == 3:  # NumPy has no public reader for this one, which differs only in encoding
            text = text.decode().encode("latin-1", "backslashreplace")
        text = _LONG_SUFFIX.sub(rb"\1", text)
        stream = io.BytesIO(len(text).to_bytes(4, "little") + text)
        shape, fortran, dtype = npy.read_array_header_2_0(stream, _MAX_HEADER)
        np.broadcast_shapes(shape[:32], ())
        if min(shape, default=0) < 0 or dtype.shape:
            raise ValueError(f"shape {shape} of {dtype}")
    except FileError:
        raise
    except (ValueError, TypeError, SyntaxError, RecursionError, tokenize.TokenError) as error:
        raise FileError(label, f"it has no valid .npy header ({str(error)[:200]})") from None
    if dtype.hasobject:
        raise FileError(label, "it holds pickled objects, which restride never loads")
    header = Header(shape, fortran and len(shape) > 1, dtype, (10 if major == 1 else 12) + length)
    wanted, found = math.prod(shape) * dtype.itemsize, size - header.nbytes
    if wanted != found:
        state = "truncated" if found < wanted else "longer than its header says"
        raise FileError(label, f"it is {state}: {shape} {dtype} takes {wanted} bytes, not {found}")
    return header


class Reader:
    names = ("",)
    metadata: Mapping[str, Any] = {}
    sizes: Mapping[str, int] = {}

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._header = read_header(file, path.stat().st_size, str(path))

    def member(self, name: str) -> Member:
        header = self._header
        return Member(
            header.shape, header.dtype, lambda _: header.store(self.path, 0), header.strides
        )


@contextmanager
def writing(path: Path, contents: Contents, scratch: Scratch) -> Iterator[None]:
    if len(contents.results) != 1:
        count = len(contents.results)
        raise FileError(path, f"a .npy holds one array, and there are {count}; write a .npz")
    check_fits(path, contents.results[0])
    unfinished = write_scratch(contents.results[0], scratch, final=True)
    yield
    scratch.publish(unfinished, path)


def check_fits(path: Path, result: Result) -> None:
    """The format holds NumPy's own types, and nothing about what the numbers mean."""
    if dtype := extra_type(result.dtype):
        raise FileError(
            path,
            f"{path.suffix} has no type for {result.name}, of {dtype}; write a .safetensors, "
            "or convert it with .astype('float32')",
        )
    check_is_plain(path, result)


def write_scratch(result: Result, scratch: Scratch, final: bool = False) -> Path:
    header = _header_for(result)
    path = scratch.file(len(header) + math.prod(result.shape) * result.dtype.itemsize)
    with path.open("rb+") as file:
        file.write(header)
    result.fill(FlatFile(path, len(header), result.shape, result.dtype, final))
    return path


class _Escaped(list[Any]):
    """Field names beyond Latin-1, spelt so that any version of the header can hold them."""

    def __repr__(self) -> str:
        return ascii(list(self))


def _header_for(result: Result) -> bytes:
    descr: Any = npy.dtype_to_descr(result.dtype)
    descr = _Escaped(descr) if isinstance(descr, list) else descr
    fields = {"descr": descr, "fortran_order": False, "shape": result.shape}
    stream = io.BytesIO()
    try:
        npy.write_array_header_1_0(stream, fields)
    except ValueError:  # too long for it
        npy.write_array_header_2_0(stream, fields)
    return stream.getvalue()
