"""What the streaming engine needs from a file format."""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from restride._backends.interface import Host
from restride._errors import Error
from restride._plan.box import Shape
from restride._plan.chunked.regions import Region
from restride._plan.chunked.windows import Window
from restride._plan.layout import Layout

Names = tuple[str | None, ...]  # of an array's axes
_LFS = b"version https://git-lfs"


class FileError(Error, ValueError):
    """A file is not what it claims to be, or cannot hold what it is given."""

    def __init__(self, *parts: str | os.PathLike[str]) -> None:
        super().__init__(": ".join(map(str, parts)))


@contextmanager
def refusing(label: object, problem: str) -> Iterator[None]:
    """Turns whatever a library makes of a bad file into one line."""
    try:
        yield
    except (Error, MemoryError):
        raise
    except Exception as error:  # each codec has exceptions of its own
        if isinstance(error, OSError) and error.errno:
            raise
        raise FileError(str(label), f"{problem} ({error})") from None


def first_bytes(path: Path) -> bytes:
    """Enough of a file to tell its format."""
    with open(path, "rb") as file:
        start = file.read(1024)
    if start.startswith(_LFS):
        raise FileError(path, "it is a Git LFS pointer, not the data; run `git lfs pull`")
    return start


def extra_type(dtype: np.dtype[Any]) -> str | None:
    """The name of a type in it that is not NumPy's own, such as bfloat16."""
    if dtype.names:
        return next(filter(None, (extra_type(dtype[name].base) for name in dtype.names)), None)
    return dtype.name if dtype.isbuiltin == 2 else None


class Store(Protocol):
    """A C-ordered array on disk. It can be pickled, and used from many threads at once.

    Costs are in bytes of plain copying. Data comes and goes as bytes.
    """

    path: Path
    shape: Shape
    dtype: np.dtype[Any]
    frame: Shape  # the axes that windows count along
    gaps: Shape  # how many elements along each are cheaper to read than to skip
    chunk: Shape | None  # the block that it decodes or encodes at once
    overhead: int  # the bytes that a read or a write takes for itself

    def read_cost(self, window: Window) -> float: ...
    def read(self, window: Window, into: Host) -> None: ...
    def write_cost(self, region: Region) -> float: ...
    def write(self, region: Region, data: Host) -> None: ...


def chunks_touched(corner: Sequence[int], lengths: Shape, chunk: Shape) -> int:
    return math.prod(
        (start + length - 1) // size - start // size + 1
        for start, length, size in zip(corner, lengths, chunk, strict=False)
    )


def rectangles(window: Window, shape: Shape) -> Iterator[tuple[tuple[slice, ...], tuple[Any, ...]]]:
    """For each rectangle of a window, the part of an array that it covers, and where that part
    goes in the window's buffer."""
    for index in window.indices():
        source, target = [], []
        for start, n, length in zip(window.corner(index), window.rectangle, shape, strict=True):
            low, high = max(start, 0), min(start + n, length)
            source.append(slice(low, high))
            target.append(slice(low - start, high - start))
        if all(span.start < span.stop for span in source):
            yield tuple(source), (*index, *target)


class Scratch(Protocol):
    """Where unfinished files go."""

    def file(self, nbytes: int) -> Path: ...
    def discard(self, path: Path) -> None: ...
    def verify(self) -> None: ...
    def publish(self, path: Path, output: Path) -> None: ...


class Stored(NamedTuple):
    """Where an array's little-endian bytes lie in C order, so that they can simply be copied."""

    path: Path
    start: int
    nbytes: int


class Member(NamedTuple):
    """An array of which only the header has been read."""

    shape: Shape
    dtype: np.dtype[Any]
    open: Callable[[Scratch], Store]
    strides: Shape | None = None  # in its store, unless it is in C order
    chunk: Shape | None = None
    shard: Shape | None = None
    attributes: Mapping[str, Any] = {}
    axes: Names | None = None
    zarr: Any = None  # zarr-python's array, which says how it is stored
    stored: Stored | None = None

    @property
    def is_packed(self) -> bool:
        """Whether its elements are smaller than a byte."""
        return bool(self.stored and self.stored.nbytes < math.prod(self.shape))

    def layout(self, source: int) -> Layout:
        dense = Layout.dense(self.shape, source, self.dtype)
        return dense if self.strides is None else dense._replace(strides=self.strides)


class Archive(Protocol):
    """An input file. A .npy has one member, with an empty name."""

    @property
    def path(self) -> Path: ...
    @property
    def names(self) -> Sequence[str]: ...
    @property
    def metadata(self) -> Mapping[str, Any]:
        """What describes the whole file, and no array of it."""

    @property
    def sizes(self) -> Mapping[str, int]:
        """The bytes to copy to keep a member, where that is quickly known."""

    def member(self, name: str) -> Member: ...


class Storage(NamedTuple):
    """What the user changes on purpose."""

    chunks: Shape | None = None
    shards: Shape | None = None  # empty for none
    filters: bool = True


class Result(NamedTuple):
    """An array that is computed when its writer has a place for it."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]
    fill: Callable[[Store], None]
    chunk: Callable[[bool], Shape | None]  # its inputs' chunks (or shards), mapped to it
    attributes: Mapping[str, Any] = {}
    axes: Names | None = None  # None if no input has names; empty if the user wants none
    model: Member | None = None  # the Zarr input whose storage settings it takes
    follows: tuple[int | None, ...] = ()  # for each axis, which of the model's it is
    fill_value: Any = None  # the one that was chosen for a Zarr input, in this type
    storage: Storage = Storage()
    stored: Stored | None = None  # if it is an input, unchanged


class Contents(NamedTuple):
    """What an output file is to hold."""

    results: Sequence[Result]
    metadata: Mapping[str, Any] = {}
    # A file of the same format whose members are kept, but for those replaced by results.
    base: Any = None
    replaced: Mapping[str, Sequence[Result]] = {}
    wipes: bool = False  # whether all that is in the output's place is to be removed
    named: bool = False  # whether a single result must be stored under its name
    advance: Callable[[float], None] = lambda nbytes: None  # is told how many bytes were copied
    folder: Any = None  # the model folder whose other files go with the results
    shard_size: int | None = None

    @property
    def is_bare(self) -> bool:
        return len(self.results) == 1 and not self.named

    @property
    def names(self) -> list[str]:
        return [entry if isinstance(entry, str) else entry.name for entry in self.in_order()]

    def in_order(self) -> list[Result | str]:
        """The results, and in their places among them the names of the members that are kept."""
        if self.base is None:
            return list(self.results)
        return [entry for name in self.base.names for entry in self.replaced.get(name, [name])]
