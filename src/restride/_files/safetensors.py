"""Safetensors checkpoints: the header's length, a JSON header, then every tensor's bytes.

The format's own library maps a whole file to read it and needs every tensor in memory to write
one, so the header is handled here and the data is streamed.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from restride._files import checksums, index
from restride._files.annotations import Annotations, to_table
from restride._files.flat import FlatFile, copy_stored
from restride._files.meaning import AXES
from restride._files.store import Contents, FileError, Member, Result, Scratch, Store, Stored
from restride._plan.box import Shape
from restride._support.disk import sync_path
from restride._support.dtypes import name_of
from restride._support.optional import require

_MAX_HEADER = 100_000_000  # the format's own limit
_METADATA = "__metadata__"
# The format's name for each type, with its bits and its name in NumPy or ml_dtypes.
_TYPES = {
    "BOOL": (8, "bool"),
    **{f"I{bits}": (bits, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": (bits, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"F{bits}": (bits, f"float{bits}") for bits in (16, 32, 64)},
    "C64": (64, "complex64"),
    "BF16": (16, "bfloat16"),
    "F8_E4M3": (8, "float8_e4m3fn"),
    "F8_E5M2": (8, "float8_e5m2"),
    "F8_E8M0": (8, "float8_e8m0fnu"),
    "F8_E4M3FNUZ": (8, "float8_e4m3fnuz"),
    "F8_E5M2FNUZ": (8, "float8_e5m2fnuz"),
}
_PACKED = {"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6}  # several elements share a byte
_CODES = {name: code for code, (_, name) in _TYPES.items()}
_BITS = {code: bits for code, (bits, _) in _TYPES.items()} | _PACKED


class _Entry(NamedTuple):
    code: str
    shape: Shape
    start: int
    nbytes: int

    @property
    def place(self) -> tuple[int, int]:
        """For sorting: an empty tensor comes before the one that starts where it does."""
        return self.start, self.nbytes


class Reader:
    def __init__(self, path: Path, header_only: bool = False) -> None:
        """With `header_only` the data may be missing, and the file may be the header's JSON."""
        self.path = path
        size = path.stat().st_size
        with path.open("rb") as file:
            is_json = header_only and path.suffix.lower() == ".json"
            length = size if is_json else int.from_bytes(file.read(8), "little")
            if file.tell() + length > size or length > _MAX_HEADER:
                problem = f"its header claims {length} bytes, and the file has {size}"
                raise FileError(path, f"it is truncated or no .safetensors: {problem}")
            try:
                header = json.loads(file.read(length))
                table = dict(header.pop(_METADATA, None) or {})
                self.entries = {name: _entry(name, e, 8 + length) for name, e in header.items()}
            except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
                raise FileError(path, f"it has no valid .safetensors header ({error})") from None
        self.names = list(self.entries)
        self.annotations = Annotations(table, self.entries)
        self.metadata = self.annotations.of_file
        self.sizes = {name: entry.nbytes for name, entry in self.entries.items()}
        end = 8 + length
        for name, entry in sorted(self.entries.items(), key=lambda item: item[1].place):
            if entry.start != end:
                raise FileError(path, f"tensor {name} overlaps another, or leaves a gap")
            end += entry.nbytes
        if end != size and not header_only:
            state = "truncated" if size < end else "longer than its header says"
            raise FileError(path, f"it is {state}: its tensors end at byte {end}, not {size}")

    def member(self, name: str) -> Member:
        code, shape, start, nbytes = self.entries[name]

        def open_store(_: Scratch) -> Store:
            if code in _PACKED:
                raise FileError(f"{self.path}:{name}", f"only a .safetensors can hold type {code}")
            return FlatFile(self.path, start, shape, dtype)

        if code in _PACKED:
            dtype = np.dtype([(code, "V1")])  # a stand-in that only carries the name
        elif code in _TYPES:
            known = _TYPES[code][1]
            module = np if hasattr(np, known) else require("ml_dtypes", "files")
            dtype = np.dtype(getattr(module, known))
        else:
            raise FileError(f"{self.path}:{name}", f"restride does not know type {code}")
        attributes, axes = self.annotations.split(name, shape)
        stored = Stored(self.path, start, nbytes)
        return Member(shape, dtype, open_store, attributes=attributes, axes=axes, stored=stored)


def _entry(name: str, fields: Any, base: int) -> _Entry:
    code, shape, (start, stop) = fields["dtype"], tuple(fields["shape"]), fields["data_offsets"]
    if not all(type(n) is int and n >= 0 for n in (*shape, start, stop, stop - start)):
        raise ValueError(f"{name} has shape {shape} and offsets {start}, {stop}")
    if code in _BITS and math.prod(shape) * _BITS[code] != 8 * (stop - start):
        raise ValueError(f"{name} is {shape} {code}, and has {stop - start} bytes")
    return _Entry(code, shape, base + start, stop - start)


@contextmanager
def writing(path: Path, contents: Contents, scratch: Scratch) -> Iterator[None]:
    base: Reader = contents.base
    entries: dict[str, _Entry] = {}
    fills: dict[str, Callable[[Path, int], None]] = {}
    attributes: dict[str, Mapping[str, Any]] = {}
    for item in contents.in_order():
        if isinstance(item, str):
            entries[item] = entry = base.entries[item]
            stored = Stored(base.path, entry.start, entry.nbytes)
            fills[item] = partial(copy_stored, stored, advance=contents.advance)
            attributes[item] = base.annotations.of(item)
        else:
            entries[item.name] = _describe(path, item)
            fills[item.name] = _filler(item, contents.advance)
            axes = {AXES: item.axes} if item.axes and any(item.axes) else {}
            attributes[item.name] = {**item.attributes, **axes}
    table = to_table(contents.metadata, attributes, base.annotations if base else None)
    sums = {key: text for key, text in checksums.LONGEST.items() if key in table}
    table = {key: text for key, text in table.items() if key not in checksums.KEYS}
    index.updates(path, _sizes(entries), _read_sizes)  # refuses a clash before the work
    # The widest types go first, so that each tensor is aligned with no padding between.
    order, end = sorted(entries, key=lambda name: -_BITS.get(entries[name].code, 8)), 0
    for name in order:
        entries[name], end = entries[name]._replace(start=end), end + entries[name].nbytes
    length = -(-len(_header(table | sums, entries)) // 8) * 8
    if length > _MAX_HEADER:
        raise FileError(path, f"its header would take {length} bytes, more than the format allows")
    unfinished, spans = scratch.file(8 + length + end), {}
    for name in order:
        code, shape, start, nbytes = entries[name]
        spans[name] = checksums.Span(8 + length + start, nbytes, code[0] in "IU" and not shape)
        fills[name](unfinished, spans[name].start)
    header = _header(table | checksums.compute(sums, unfinished, spans), entries)
    with unfinished.open("rb+") as file:
        file.write(length.to_bytes(8, "little") + header.ljust(length))
    sync_path(unfinished)
    yield
    with index.updating(path, _sizes(entries), _read_sizes):
        scratch.publish(unfinished, path)


def _header(table: Mapping[str, str], entries: Mapping[str, _Entry]) -> bytes:
    header: dict[str, Any] = {_METADATA: table} if table else {}
    for name, (code, shape, start, nbytes) in entries.items():
        header[name] = {"dtype": code, "shape": shape, "data_offsets": [start, start + nbytes]}
    return json.dumps(header, separators=(",", ":")).encode()


def _sizes(entries: Mapping[str, _Entry]) -> index.Sizes:
    return {name: (entry.nbytes, math.prod(entry.shape)) for name, entry in entries.items()}


def _read_sizes(path: Path) -> index.Sizes:
    return _sizes(Reader(path).entries)


def check_fits(path: Path, result: Result) -> None:
    if result.dtype.name not in _CODES and not (result.stored and name_of(result.dtype) in _PACKED):
        raise FileError(path, f".safetensors has no type for {result.dtype}, as in {result.name}")
    if result.name == _METADATA:
        raise FileError(path, f"no tensor may be named {_METADATA}")


def _describe(path: Path, result: Result) -> _Entry:
    check_fits(path, result)
    code = _CODES.get(result.dtype.name) or name_of(result.dtype)
    return _Entry(code, result.shape, 0, math.prod(result.shape) * _BITS[code] // 8)


def _filler(result: Result, advance: Callable[[float], None]) -> Callable[[Path, int], None]:
    if result.stored:
        return partial(copy_stored, result.stored, advance=advance)
    dtype = result.dtype if result.dtype.isnative else result.dtype.newbyteorder("<")
    return lambda path, start: result.fill(FlatFile(path, start, result.shape, dtype, final=True))
