"""The graph for a table of indices along one axis."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from restride._backends.dask.result import collection
from restride._backends.dask.sizes import configured_size, grid_of, is_all_to_all, most_edges
from restride._backends.dask.tasks import PickChunk
from restride._backends.steps import Pick
from restride._plan.chunked.chunking import split_to
from restride._plan.chunked.grid import largest


def picked(x: Any, pick: Pick) -> Any:
    """Output chunks along the axis are as long as the input's."""
    axis, indices, _ = pick
    length = max(x.chunks[axis])
    # Many picks from a short axis, as from a table of embeddings, get longer chunks.
    row = math.prod(largest(x.chunks)) // length
    length = max(length, min(len(indices) // x.numblocks[axis], configured_size(x.dtype) // row))
    groups = _in_groups(indices, length)
    needs = _needs(x.chunks[axis], groups)
    edges, sides = sum(map(len, needs)), (x.numblocks[axis], len(groups))
    rows = x.npartitions // sides[0]
    if is_all_to_all(edges, *sides) or edges * rows > most_edges(sum(sides) * rows):
        # Rechunk so that the axis is uncut. Each output chunk then reads one input chunk.
        size = math.prod(largest(x.chunks))
        others = x.chunks[:axis] + x.chunks[axis + 1 :]
        if x.shape[axis] <= max(size, configured_size(x.dtype)):
            others = split_to(others, max(1, size // x.shape[axis]))
            x = x.rechunk((*others[:axis], (x.shape[axis],), *others[axis:]))
            length = max(length, x.shape[axis])
            groups = _in_groups(indices, length)
            needs = [[0]] * len(groups)
    own = grid_of(x.chunks).chunks
    spans = [range(*pair) for pair in pairwise([0, *accumulate(own[axis])])]
    chunks = (*own[:axis], tuple(map(len, groups)), *own[axis + 1 :])
    name = "restride-take-" + tokenize(x.name, axis, indices, length)
    tasks = {}
    for key in product(*[range(len(lengths)) for lengths in chunks]):
        shape = tuple([lengths[i] for lengths, i in zip(chunks, key, strict=True)])
        need = needs[key[axis]]
        job = PickChunk(shape, x.dtype, axis, groups[key[axis]], [spans[i] for i in need])
        refs = [TaskRef((x.name, *key[:axis], i, *key[axis + 1 :])) for i in need]
        tasks[name, *key] = Task((name, *key), job, *refs)
    return collection(name, tasks, chunks, x.dtype, [x])


def _in_groups(indices: Any, length: int) -> list[Any]:
    return [indices[start : start + length] for start in range(0, len(indices), length)]


def _needs(lengths: Sequence[int], groups: Sequence[Any]) -> list[list[int]]:
    """The chunks that hold each group of indices."""
    ends = np.cumsum(lengths)
    return [np.unique(np.searchsorted(ends, group, "right")).tolist() for group in groups]
