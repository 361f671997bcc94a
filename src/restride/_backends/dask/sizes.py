"""How large a chunk should be, and how dense a graph."""

from functools import lru_cache
from typing import Any

import dask
import numpy as np
from dask.utils import parse_bytes

from restride._plan.chunked.grid import Chunks, Grid

FAN = 4  # a graph counts as linear if each input chunk is read up to this many times
FREE_EDGES = 50_000  # a graph this small is quick whatever its shape
_FEW = 4  # with fewer chunks than this on either side, a rechunk saves nothing


def most_edges(chunks: int) -> int:
    """The reads that a graph of so many chunks may have and still count as linear."""
    return max(FREE_EDGES, 4 * FAN * chunks)


def is_all_to_all(edges: int, inputs: int, outputs: int) -> bool:
    return edges == inputs * outputs and min(inputs, outputs) >= _FEW


@lru_cache(maxsize=8)  # a cut asks once for each of its pieces
def grid_of(chunks: Chunks) -> Grid:
    return Grid(tuple([tuple(map(int, axis)) for axis in chunks]))


def configured_size(dtype: np.dtype[Any]) -> int:
    return max(1, int(parse_bytes(dask.config.get("array.chunk-size"))) // dtype.itemsize)
