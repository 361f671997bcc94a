"""Building the graph: a task for each output chunk, which depends on just the chunks it reads."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from dask.task_spec import Task, TaskRef
from dask.tokenize import tokenize

from restride._backends.dask.picks import picked
from restride._backends.dask.planning import as_configured, as_graph
from restride._backends.dask.result import collection, da
from restride._backends.dask.sizes import (
    FAN,
    FREE_EDGES,
    configured_size,
    grid_of,
    is_all_to_all,
    most_edges,
)
from restride._backends.dask.tasks import Assemble
from restride._backends.loop import StageLoop
from restride._backends.steps import BlockStep, to_steps
from restride._errors import ArgumentError
from restride._graph.stages import Schedule
from restride._plan.box import Fill, Plan, Shape
from restride._plan.chunked.chunking import natural_chunks, split_to
from restride._plan.chunked.grid import (
    Chunks,
    Grid,
    Index,
    TooManyPairs,
    largest,
    pairs,
    regular_chunks,
)
from restride._plan.chunked.patches import Patch, clip_to, to_patches
from restride._plan.chunked.regions import Region, shape_of, whole
from restride._plan.compose import OverBudget
from restride._plan.simplify import tidy

_SPARE_PATCHES = 2000  # if a reshape needs more patches than this, rows are left uncut
_HELD = 1.5  # one task may hold input chunks of up to this many times the result's size


class _InputChunk(NamedTuple):
    """An input chunk."""

    source: int
    region: Region
    ref: TaskRef


def build(schedule: Schedule, inputs: Sequence[Any], chunks: Any) -> list[Any]:
    def make(target: int, step: BlockStep, arrays: Mapping[int, Any]) -> Any:
        wanted = None
        if chunks is not None and target in schedule.outputs:
            wanted = _normalised(chunks, step.shape, step.result_dtype)
        if 0 in step.shape or not step.dtype.itemsize:
            return da.core.from_array(np.empty(step.shape, step.result_dtype), wanted or -1)
        if step.combine:
            return _computed(step, arrays, wanted)
        result = _ChunkedPass(step.plan, step.dtype, arrays).run(None if step.pick else wanted)
        if step.pick:
            result = picked(result, step.pick)
        if step.cast is not None:
            result = result.astype(step.cast)
        return result.rechunk(wanted) if wanted and wanted != result.chunks else result

    results = StageLoop(schedule, to_steps(schedule)).run(list(map(_lazy, inputs)), make)
    return list(map(as_configured, results))


def _computed(step: BlockStep, arrays: Mapping[int, Any], wanted: Chunks | None) -> Any:
    """Every operand gets the chunks that suit the largest."""
    passes = [_ChunkedPass(operand.plan, operand.dtype, arrays) for operand in step.operands]
    lead = max(passes, key=lambda each: sum(x.size for x in each.arrays.values()))
    first = lead.run(wanted)
    chunks = wanted or first.chunks
    blocks = [(first if each is lead else each.run(chunks)).rechunk(chunks) for each in passes]
    meta = np.empty((0,) * len(step.shape), step.dtype)
    token = "restride-compute-" + tokenize(repr(step.combine), [x.name for x in blocks])
    return da.core.map_blocks(step.combine, *blocks, meta=meta, name=token)


def _lazy(x: Any) -> Any:
    if isinstance(x, da.Array | da.core.Array):
        return as_graph(x)
    # Dask copies what it is given, which for a memory map would load it all.
    if isinstance(x, np.memmap):
        return da.core.from_array(_Mapped(x), "auto", name=False, meta=np.empty((), x.dtype))
    return da.core.from_array(np.asarray(x), "auto" if x.nbytes else -1)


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


class _ChunkedPass:
    """One plan on chunked inputs."""

    def __init__(self, plan: Plan, dtype: np.dtype[Any], arrays: Mapping[int, Any]) -> None:
        self.plan, self.dtype = plan, dtype
        self.arrays = {source: arrays[source] for source in plan.sources}
        self.grids = {source: grid_of(x.chunks) for source, x in self.arrays.items()}

    @property
    def count(self) -> int:
        return sum(grid.count for grid in self.grids.values())

    def run(self, wanted: Chunks | None) -> Any:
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
                self._rechunk(source, split_to(_uncut(x.shape), self._size(source)))
            flat = self._patches((math.prod(self.plan.shape),), math.inf)
        grid = Grid(self._choose(flat))
        try:
            patches = self._patches(grid.shape)
        except OverBudget:
            grid = Grid(split_to(_uncut(self.plan.shape), grid.largest))
            patches = self._patches(grid.shape, math.inf)
        try:
            return self._direct(grid, patches, choosy=True)
        except TooManyPairs:
            self._align(grid)
            return self._direct(grid, self._patches(grid.shape, math.inf), choosy=False)

    def _unchanged(self) -> Any | None:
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
        """Output chunks that follow the inputs' boundaries, cut further if too large."""
        shape, most = self.plan.shape, configured_size(self.dtype)
        natural = natural_chunks(flat, self.grids, shape)
        size = max(map(self._size, self.grids), default=1)
        # A result larger than its inputs, as from a tile, gets larger chunks rather than more.
        limit = max(2 * size, min(most, 2 * math.prod(shape) // max(1, self.count)))
        count, longest = math.prod(map(len, natural)), math.prod(largest(natural))
        if count > 1 and self.count * longest // limit > FREE_EDGES:
            # Each cut of a chunk that gathers many inputs is one more read of them all.
            limit = max(limit, min(most, -(-longest // FAN)))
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
                if math.prod(hull) <= max(FAN * size, configured_size(self.dtype)):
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

    def _direct(self, grid: Grid, patches: Sequence[Patch], choosy: bool) -> Any:
        """One task for each output chunk. If `choosy`, raises TooManyPairs where nearly every
        output chunk would read every input chunk."""
        limit = most_edges(self.count + grid.count) if choosy else math.inf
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
        if choosy and is_all_to_all(edges, self.count, grid.count):
            raise TooManyPairs
        return self._graph(grid, patches, touching, reads)

    def _graph(
        self,
        grid: Grid,
        patches: Sequence[Patch],
        touching: Mapping[Index, Mapping[int, Patch]],
        reads: Mapping[Index, Mapping[tuple[int, Index], None]],
    ) -> Any:
        names = {source: x.name for source, x in self.arrays.items()}
        name = "restride-" + tokenize(repr((self.plan, self.dtype, names, grid.chunks)))
        places = {
            (source, at): _InputChunk(
                source,
                self.grids[source].region(at),
                TaskRef((names[source], *self.grids[source].key(at))),
            )
            for source, at in dict.fromkeys(chain.from_iterable(reads.values()))
        }
        tasks = {}
        for index in grid.indices():
            key = grid.key(index)
            shape = tuple([lengths[i] for lengths, i in zip(grid.chunks, key, strict=True)])
            own = tuple(touching.get(index, {}).values())
            inputs = [places[read] for read in reads.get(index, {})]
            tasks[name, *key] = self._task((name, *key), shape, grid.region(index), own, inputs)
        at_once = self._at_once(f"{name}-whole", grid, patches, list(places.values()))
        return collection(name, tasks, grid.chunks, self.dtype, list(self.arrays.values()), at_once)

    def _at_once(
        self, name: str, grid: Grid, patches: Sequence[Patch], places: Sequence[_InputChunk]
    ) -> Any:
        """The result as one task, unless holding all that it reads costs much more memory than
        holding its chunks would, or cutting every patch to every input takes long."""
        shape, held = self.plan.shape, sum(math.prod(shape_of(place.region)) for place in places)
        is_slow = len(patches) * len(places) > most_edges(len(places))
        if not shape or is_slow or held > _HELD * math.prod(shape):
            return None
        key = (name, *[0] * len(shape))
        task = self._task(key, shape, whole(grid.shape), patches, places)
        return collection(name, {key: task}, _uncut(shape), self.dtype, list(self.arrays.values()))

    def _task(
        self,
        key: tuple[Any, ...],
        shape: Shape,
        region: Region,
        patches: Sequence[Patch],
        places: Sequence[_InputChunk],
    ) -> Task:
        job = Assemble(shape, self.dtype, region, patches, [(p.source, p.region) for p in places])
        return Task(key, job, *[place.ref for place in places])


def _uncut(shape: Shape) -> Chunks:
    return tuple([(length,) for length in shape])
