"""A Zarr array as a store of blocks."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._files.store import FileError, chunks_touched, rectangles, refusing
from restride._files.zarr.library import AT_ONCE, settling
from restride._plan.box import Shape
from restride._plan.chunked.regions import Region, shape_of, slices_of, tiles
from restride._plan.chunked.windows import Window
from restride._support.optional import require

_CHUNK_CALL = 2 << 20  # zarr-python takes as long for a chunk as copying this many bytes
_CODEC = 4  # decoding or encoding a byte, likewise


class Chunks:
    """With `checked`, what is written is read back, since a filter may round or wrap values."""

    def __init__(
        self, array: Any, label: str, writing: bool = False, checked: bool = False
    ) -> None:
        self._array, self._label, self._checked = array, label, checked
        self.path: Path = array.store.root
        self.shape: Shape = array.shape
        self.dtype: np.dtype[Any] = array.dtype
        self.chunk: Shape | None = (array.shards if writing else None) or array.chunks
        self.frame, self.gaps = self.shape or (1,), self.chunk or (1,)
        self._chunk_bytes = math.prod(self.gaps) * self.dtype.itemsize
        self.overhead = 3 * AT_ONCE * self._chunk_bytes  # raw, decoded and a spare of each

    def _cost(self, corner: Sequence[int], lengths: Shape) -> float:
        count = chunks_touched(corner, lengths, self.gaps)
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
        for source, target in rectangles(window, self.shape):
            with refusing(self._label, "a chunk cannot be read"), settling():
                self._array.get_basic_selection(source, out=wrap(buffer[(*target, ...)]))

    def write_cost(self, region: Region) -> float:
        return self._cost([span.start for span in region], shape_of(region))

    def write(self, region: Region, data: Host) -> None:
        values = data.view(self.dtype).reshape(shape_of(region))
        with refusing(self._label, "a chunk cannot be written"), settling():
            self._array[slices_of(region)] = values
            if self._checked and not self._holds(region, values):
                raise FileError(
                    self._label,
                    "the input's filters would change the result's values; give --drop filters",
                )

    def _holds(self, region: Region, values: Host) -> bool:
        corner = [span.start for span in region]
        for tile in tiles(values.shape, self.chunk or ()):
            there = [slice(at + s.start, at + s.stop) for at, s in zip(corner, tile, strict=True)]
            stored, wanted = self._array[tuple(there)], values[slices_of(tile)]
            if not np.array_equal(stored, wanted, equal_nan=self.dtype.kind in "fcmM"):
                return False
        return True
