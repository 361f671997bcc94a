"""The Dask array that a graph becomes, and how it becomes one NumPy array."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import accumulate, product
from typing import Any

import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task

from restride import _core
from restride._backends.cpu.copy import Copy
from restride._backends.interface import layout_of
from restride._plan.box import Plan, dense_strides
from restride._plan.chunked.grid import Chunks
from restride._plan.chunked.patches import dot

da: Any = dask.array  # Dask's annotations are too partial to help


class ChunkedResult(da.core.Array):  # type: ignore[misc]
    """A Dask array whose `compute` joins the chunks in the CPU core, which is faster."""

    _at_once: tuple[str, Any] = "", None

    def __dask_postcompute__(self) -> tuple[Any, tuple[()]]:
        # Dask's own join of the chunks runs on one thread, and takes longer than making them.
        return partial(_join, *super().__dask_postcompute__()), ()

    def compute(self, **options: Any) -> Any:
        name, at_once = self._at_once
        if at_once is None or name != self.name:  # assigning to an array renames it
            return super().compute(**options)
        return at_once.to_delayed().item().compute(**options)


def collection(
    name: str,
    tasks: Mapping[Any, Task],
    chunks: Chunks,
    dtype: np.dtype[Any],
    inputs: Sequence[Any],
    at_once: ChunkedResult | None = None,
) -> ChunkedResult:
    """`at_once` is the same array in one chunk, which `compute` makes instead of joining many."""
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=inputs)
    result = ChunkedResult(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
    result._at_once = name, at_once
    return result


def _join(otherwise: Callable[..., Any], args: Sequence[Any], nested: list[Any]) -> Any:
    """What `compute` returns, from chunks in lists as deep as their rank.

    An array may have been assigned to since it was made, so anything unusual is left to Dask.
    """
    chunks, counts = [nested], []
    while isinstance(chunks[0], list):
        counts.append(len(chunks[0]))
        chunks = [chunk for row in chunks for chunk in row]
    hosts: list[Any] = chunks
    first = hosts[0]
    if not all(type(x) is np.ndarray and x.dtype == first.dtype for x in hosts):
        return otherwise(nested, *args)
    if any(x.ndim != len(counts) for x in hosts) or first.dtype.hasobject:
        return otherwise(nested, *args)
    lengths = [
        [hosts[i * step].shape[axis] for i in range(count)]
        for axis, (count, step) in enumerate(zip(counts, dense_strides(counts), strict=True))
    ]
    if [x.shape for x in hosts] != list(product(*lengths)):
        return otherwise(nested, *args)
    shape = tuple(map(sum, lengths))
    strides, boxes, units = dense_strides(shape), [], {}
    corners = product(*[[0, *accumulate(axis[:-1])] for axis in lengths])
    for i, (host, corner) in enumerate(zip(hosts, corners, strict=True)):
        layout, units[i] = layout_of((host.shape, host.strides, host.dtype), i)
        if host.size:
            boxes.append(layout.box(dot(corner, strides), strides))
    out = _core.empty(shape, first.dtype, False)
    Copy(Plan(shape, tuple(boxes)), first.dtype, range(len(hosts)), units).run(out, hosts)
    return out
