"""Building the graph: a task for each output chunk, which depends on just the chunks it reads."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise, product
from typing import Any

import dask
import dask.array
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize
from dask.utils import parse_bytes

from restride._backends.dask.tasks import Assemble, Gather, join
from restride._backends.steps import Pick, to_steps
from restride._errors import ArgumentError
from restride._plan.box import Fill, Plan, Shape
from restride._plan.chunking import natural_chunks, split_to
from restride._plan.compose import OverBudget
from restride._plan.grid import Chunks, Grid, Index, TooManyPairs, largest, pairs, regular_chunks
from restride._plan.patches import Patch, clip_to, to_patches
from restride._plan.simplify import tidy
from restride._trace.stages import Schedule

_SPARE_PATCHES = 2000  # a reshape that needs more than this in coordinates gets whole rows instead
_FAN = 4  # reads of each input chunk that count as linear
_FREE_EDGES = 50_000  # a graph this small is quick whatever its shape
_FEW = 4  # chunks on either side, for which a rechunk could save nothing

# Dask's annotations are too partial to help.
Array = Any
da: Any = dask.array


def build(schedule: Schedule, inputs: Sequence[Any], chunks: Any) -> list[Array]:
    arrays = dict(zip(schedule.units, map(_lazy, inputs), strict=True))
    for target, step in to_steps(schedule).items():
        wanted = None
        if chunks is not None and target in schedule.outputs:
            wanted = _normalised(chunks, step.shape, step.result_dtype)
        if 0 in step.shape or not step.dtype.itemsize:
            arrays[target] = da.from_array(np.empty(step.shape, step.result_dtype), wanted or -1)
            continue
        result = _Pass(step.plan, step.dtype, arrays).run(None if step.pick else wanted)
        if step.pick:
            result = _picked(result, step.pick)
        if step.cast is not None:
            result = result.astype(step.cast)
        arrays[target] = result.rechunk(wanted) if wanted and wanted != result.chunks else result
    return [arrays[number] for number in schedule.outputs]


def _lazy(x: Any) -> Array:
    if isinstance(x, da.Array):
        return x
    # Dask copies what it is given, which for a memory map would load it all.
    if isinstance(x, np.memmap):
        return da.from_array(_Mapped(x), "auto", name=False, meta=np.empty((), x.dtype))
    return da.from_array(np.asarray(x), "auto" if x.nbytes else -1)


class _Mapped:
    def __init__(self, x: Any) -> None:
        self._x, self.shape, self.dtype, self.ndim = np.asarray(x), x.shape, x.dtype, x.ndim

    def __getitem__(self, key: Any) -> Any:
        return self._x[key]


def _normalised(chunks: Any, shape: Shape, dtype: np.dtype[Any]) -> Chunks:
    try:
        if isinstance(chunks, Mapping):
            chunks = {range(len(shape))[axis]: length for axis, length in chunks.items()}
        result = da.core.normalize_chunks(chunks, shape, dtype=dtype)
        if tuple(map(sum, result)) != shape or any(n < 0 for axis in result for n in axis):
            raise ValueError("they do not add up")
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ArgumentError(f"chunks={chunks!r} does not suit shape {shape}: {error}") from None
    return tuple([tuple(map(int, axis)) for axis in result])


@lru_cache(maxsize=8)  # a cut asks once for each of its pieces
def _grid(chunks: Chunks) -> Grid:
    return Grid(tuple([tuple(map(int, axis)) for axis in chunks]))


def _configured_size(dtype: np.dtype[Any]) -> int:
    return max(1, int(parse_bytes(dask.config.get("array.chunk-size"))) // dtype.itemsize)


def _collection(
    name: str, tasks: Any, chunks: Chunks, dtype: Any, inputs: Sequence[Array]
) -> Array:
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=inputs)
    result = da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))
    # Dask's own join of the chunks runs on one thread, and took longer than making them.
    result.__dask_postcompute__ = partial(_postcompute, *result.__dask_postcompute__())
    return result


def _postcompute(finalize: Any, args: Any) -> tuple[Any, tuple[()]]:
    return partial(join, finalize, args), ()


class _Pass:
    """One plan on chunked inputs."""

    def __init__(self, plan: Plan, dtype: np.dtype[Any], arrays: Mapping[int, Array]) -> None:
        self.plan, self.dtype = plan, dtype
        self.arrays = {source: arrays[source] for source in plan.sources}
        self.grids = {source: _grid(x.chunks) for source, x in self.arrays.items()}

    @property
    def count(self) -> int:
        return sum(grid.count for grid in self.grids.values())

    def run(self, wanted: Chunks | None) -> Array:
        """The result: in the `wanted` chunks, unless Dask's rechunk is the better way to them."""
        if (same := self._unchanged()) is not None and wanted in (None, same.chunks):
            return same
        if wanted is not None:
            grid = Grid(wanted)
            try:
                return self._direct(grid, self._patches(grid.shape), choosy=True)
            except (OverBudget, TooManyPairs):
                return self.run(None)
        try:
            flat = self._patches((math.prod(self.plan.shape),))
        except OverBudget:
            for source, x in self.arrays.items():
                whole = split_to(tuple([(length,) for length in x.shape]), self._size(source))
                self._rechunk(source, whole)
            flat = self._patches((math.prod(self.plan.shape),), math.inf)
        grid = Grid(self._choose(flat))
        try:
            patches = self._patches(grid.shape)
        except OverBudget:
            whole = tuple([(length,) for length in self.plan.shape])
            grid = Grid(split_to(whole, grid.largest))
            patches = self._patches(grid.shape, math.inf)
        try:
            return self._direct(grid, patches, choosy=True)
        except TooManyPairs:
            self._align(grid)
            return self._direct(grid, self._patches(grid.shape, math.inf), choosy=False)

    def _unchanged(self) -> Array | None:
        if len(self.plan.boxes) != 1 or not self.arrays:
            return None
        (x,), (box,) = self.arrays.values(), self.plan.boxes
        is_copy = box.src == 0 and all(src == dst for _, src, dst in tidy(box.loops))
        return x.copy() if is_copy and x.shape == self.plan.shape else None

    def _patches(self, shape: Shape, budget: float = _SPARE_PATCHES) -> list[Patch]:
        frames = {source: grid.shape for source, grid in self.grids.items()}
        return to_patches(self.plan, shape, frames, budget * (1 + len(self.plan.boxes) // 100))

    def _size(self, source: int) -> int:
        return self.grids[source].largest

    def _rechunk(self, source: int, chunks: Chunks) -> None:
        self.arrays[source] = self.arrays[source].rechunk(chunks)
        self.grids[source] = Grid(chunks)

    def _choose(self, flat: Sequence[Patch]) -> Chunks:
        """The inputs' own boundaries, and more where chunks would be much larger than theirs."""
        shape, most = self.plan.shape, _configured_size(self.dtype)
        natural = natural_chunks(flat, self.grids, shape)
        size = max(map(self._size, self.grids), default=1)
        # A result larger than its inputs, as from a tile, gets larger chunks before more of them.
        limit = max(2 * size, min(most, 2 * math.prod(shape) // max(1, self.count)))
        count, longest = math.prod(map(len, natural)), math.prod(largest(natural))
        if count > 1 and self.count * longest // limit > _FREE_EDGES:
            # Each cut of a chunk that gathers many inputs is one more read of them all.
            limit = max(limit, min(most, -(-longest // _FAN)))
        return split_to(natural, limit)

    def _align(self, grid: Grid) -> None:
        """Rechunks each input to the shape of what one output chunk reads from it."""
        shapes = {source: tuple(map(int, x.shape)) or (1,) for source, x in self.arrays.items()}
        try:
            patches = to_patches(self.plan, grid.shape, shapes, _SPARE_PATCHES)
        except OverBudget:
            return
        region = grid.region(tuple([(len(bounds) - 2) // 2 for bounds in grid.bounds]))
        parts, rank = clip_to(patches, 0, region), len(region)
        for source, shape in shapes.items():
            own = [part for part in parts if part.source == source]
            if own and self.grids[source].count > 1:
                reaches = map(max(own, key=lambda p: p.size).reach, range(rank, rank + len(shape)))
                hull = tuple([high - low + 1 for low, high in reaches])
                size = max(self._size(source), math.prod(map(len, region)))
                if math.prod(hull) <= max(_FAN * size, _configured_size(self.dtype)):
                    self._rechunk(source, regular_chunks(shape, hull))

    def _typical(self, grid: Grid, patches: Sequence[Patch]) -> int:
        """The fewest input chunks that any of a few output chunks reads."""
        counts = []
        for share in 0.2, 0.5, 0.8:
            index = tuple([int((len(bounds) - 1) * share) for bounds in grid.bounds])
            reads = {
                (part.source, pair)
                for part in clip_to(patches, 0, grid.region(index))
                if not isinstance(part.source, Fill)
                for pair in pairs(part, [grid, self.grids[part.source]])
            }
            counts.append(len(reads))
        return min(counts)

    def _direct(self, grid: Grid, patches: Sequence[Patch], choosy: bool) -> Array:
        """If `choosy`, refuses a graph in which nearly everything depends on everything."""
        limit = max(_FREE_EDGES, 4 * _FAN * (self.count + grid.count)) if choosy else math.inf
        if grid.count * self.count > limit and grid.count * self._typical(grid, patches) > limit:
            raise TooManyPairs  # without searching up to the limit first
        rank, edges = len(grid.shape), 0
        touching: dict[Index, dict[int, Patch]] = defaultdict(dict)
        reads: dict[Index, dict[tuple[int, Index], None]] = defaultdict(dict)
        for number, patch in enumerate(patches):
            source = patch.source
            grids = [grid] if isinstance(source, Fill) else [grid, self.grids[source]]
            for pair in pairs(patch, grids, limit):
                index = pair[:rank]
                touching[index][number] = patch
                if not isinstance(source, Fill) and (source, pair[rank:]) not in reads[index]:
                    reads[index][source, pair[rank:]] = None
                    edges += 1
            if edges > limit:
                raise TooManyPairs
        if choosy and edges == self.count * grid.count and min(self.count, grid.count) >= _FEW:
            raise TooManyPairs
        return self._graph(grid, touching, reads)

    def _graph(
        self,
        grid: Grid,
        touching: Mapping[Index, Mapping[int, Patch]],
        reads: Mapping[Index, Mapping[tuple[int, Index], None]],
    ) -> Array:
        names = {source: x.name for source, x in self.arrays.items()}
        name = "restride-" + tokenize(repr((self.plan, self.dtype, names, grid.chunks)))
        places: dict[tuple[int, Index], Any] = {}
        tasks = {}
        for index in grid.indices():
            key = grid.key(index)
            inputs = reads.get(index, {})
            for source, at in inputs:
                if (source, at) not in places:
                    own = self.grids[source]
                    ref = TaskRef((names[source], *own.key(at)))
                    places[source, at] = ((source, own.region(at)), ref)
            job = Assemble(
                tuple([lengths[i] for lengths, i in zip(grid.chunks, key, strict=True)]),
                self.dtype,
                grid.region(index),
                tuple(touching.get(index, {}).values()),
                [places[read][0] for read in inputs],
            )
            tasks[name, *key] = Task((name, *key), job, *[places[read][1] for read in inputs])
        return _collection(name, tasks, grid.chunks, self.dtype, list(self.arrays.values()))


def _picked(x: Array, pick: Pick) -> Array:
    """Output chunks along the axis are as long as the input's."""
    axis, indices = pick
    length = max(x.chunks[axis])
    # Many picks from a short axis, as from a table of embeddings, make chunks that fill out.
    row = math.prod(largest(x.chunks)) // length
    length = max(length, min(len(indices) // x.numblocks[axis], _configured_size(x.dtype) // row))
    groups = [indices[start : start + length] for start in range(0, len(indices), length)]
    needs = _needs(x.chunks[axis], groups)
    edges, sides = sum(map(len, needs)), (x.numblocks[axis], len(groups))
    rows = x.npartitions // sides[0]
    is_dense = edges == math.prod(sides) and min(sides) >= _FEW
    if is_dense or edges * rows > max(_FREE_EDGES, 4 * _FAN * sum(sides) * rows):
        # A shuffle: with the axis whole, and the others cut finer, each chunk shuffles alone.
        size = math.prod(largest(x.chunks))
        others = x.chunks[:axis] + x.chunks[axis + 1 :]
        if x.shape[axis] <= max(size, _configured_size(x.dtype)):
            others = split_to(others, max(1, size // x.shape[axis]))
            x = x.rechunk((*others[:axis], (x.shape[axis],), *others[axis:]))
            length = max(length, x.shape[axis])
            groups = [indices[start : start + length] for start in range(0, len(indices), length)]
            needs = [[0]] * len(groups)
    own = _grid(x.chunks).chunks
    spans = [range(*pair) for pair in pairwise([0, *accumulate(own[axis])])]
    chunks = (*own[:axis], tuple(map(len, groups)), *own[axis + 1 :])
    name = "restride-take-" + tokenize(x.name, axis, indices, length)
    tasks = {}
    for key in product(*[range(len(lengths)) for lengths in chunks]):
        shape = tuple([lengths[i] for lengths, i in zip(chunks, key, strict=True)])
        need = needs[key[axis]]
        job = Gather(shape, x.dtype, axis, groups[key[axis]], [spans[i] for i in need])
        refs = [TaskRef((x.name, *key[:axis], i, *key[axis + 1 :])) for i in need]
        tasks[name, *key] = Task((name, *key), job, *refs)
    return _collection(name, tasks, chunks, x.dtype, [x])


def _needs(lengths: Sequence[int], groups: Sequence[Any]) -> list[list[int]]:
    """The chunks that hold each group of indices."""
    ends = np.cumsum(lengths)
    return [np.unique(np.searchsorted(ends, group, "right")).tolist() for group in groups]
