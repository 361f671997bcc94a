"""Making one block of a step's result from the parts of its inputs that it needs."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from restride._backends.cpu.copy import Copy
from restride._backends.interface import Host
from restride._backends.steps import BlockStep, Pick
from restride._errors import ArgumentError
from restride._files.casts import cast
from restride._files.flat import FlatFile
from restride._files.store import Store
from restride._plan.box import Box, Fill, Plan
from restride._plan.chunked.patches import Patch, to_patches
from restride._plan.chunked.regions import Region, Restrictor, shape_of, with_axis
from restride._plan.chunked.windows import WindowRead, cover
from restride._plan.compose import OverBudget
from restride._plan.layout import Layout

_SPARE_BOXES = 1024  # a block that needs more than this beyond the plan's own is halved
_BLOCK_COST = 2 << 20  # planning a block takes as long as copying this many bytes
_LINE = 64
_INDEX_BYTES = 40  # for each index of a pick, while they are sorted


class Estimate(NamedTuple):
    cost: float  # in bytes of plain copying
    nbytes: float  # of memory


class _Rows(NamedTuple):
    """What index 0 of a pick reads. Each next index reads the same shape, `stride` further on."""

    store: FlatFile
    reading: WindowRead
    stride: int


class _NoRoom(Exception):
    pass


class Arena:
    """One thread's memory. It is used again for every block, so it is faulted in only once."""

    def __init__(self, nbytes: int) -> None:
        self.limit, self.used = nbytes, 0
        self._memory = np.empty(nbytes + _LINE, np.uint8)
        self._start = -self._memory.ctypes.data % _LINE

    def take(self, nbytes: int) -> Host:
        start = self._start + self.used
        if self.used + nbytes > self.limit:
            raise _NoRoom
        self.used += -(-nbytes // _LINE) * _LINE
        return self._memory[start : start + nbytes]


class BlockMaker:
    """It can be pickled, and used from many threads at once."""

    def __init__(
        self, step: BlockStep, sources: Mapping[int, Store], sink: Store, force: bool
    ) -> None:
        """With `force`, a cast may lose values."""
        self.step, self.sources, self.sink, self._force = step, sources, sink, force
        self._restrict = Restrictor(step.plan)
        self._operands = [BlockMaker(operand, sources, sink, force) for operand in step.operands]
        # Only the byte order can differ beyond the step's own cast.
        self._casts = sink.dtype != step.dtype or step.cast is not None

    @property
    def least_memory(self) -> int:
        """The bytes that a block of one element needs."""
        own = 8 * (self.step.dtype.itemsize + self.sink.dtype.itemsize + _LINE)
        return own + sum(operand.least_memory for operand in self._operands)

    def estimate(self, region: Region) -> Estimate:
        itemsize, size = self.step.dtype.itemsize, math.prod(shape_of(region))
        nbytes = size * (itemsize + self._casts * self.sink.dtype.itemsize)
        cost, passes = _BLOCK_COST + nbytes + self.sink.write_cost(region), 1.0
        if self._operands:
            costs, sizes = zip(*[x.estimate(region) for x in self._operands], strict=True)
            return Estimate(sum(costs), nbytes + sum(sizes))
        if pick := self.step.pick:
            span = region[pick.axis]
            if rows := self._rows(region, pick):
                window = rows.reading.window
                cost += len(span) * rows.store.read_cost(window)
                return Estimate(cost, 2 * nbytes + len(span) * window.size * itemsize)
            # Indices are read in stretches no longer than the block, and far ones need more.
            indices = pick.indices[span.start : span.stop]
            low, high = int(indices.min()), int(indices.max()) + 1
            passes = min(len(span), max(1, (high - low) / len(span)))
            region = with_axis(region, pick.axis, range(low, min(high, low + len(span))))
            nbytes += 2 * size * itemsize + _INDEX_BYTES * len(span)
        try:
            _, readings = self._plan(region)
        except OverBudget:
            return Estimate(math.inf, math.inf)
        for store, (window, _) in readings:
            cost += passes * store.read_cost(window)
            nbytes += window.size * itemsize + _LINE
        return Estimate(cost, nbytes)

    def make(self, region: Region, arena: Arena) -> None:
        """Writes a region to the sink. If it needs more memory than was estimated, it is halved."""
        arena.used = 0
        try:
            if pick := self.step.pick:
                block = self._picked(region, pick, arena)
            else:
                block = (self._computed if self._operands else self._planned)(region, arena)
            if self._casts:
                block = self._cast(block, arena)
        except (_NoRoom, OverBudget):
            cuts = [
                [with_axis(region, axis, part) for part in (span[:half], span[half:])]
                for axis, span in enumerate(region)
                if (half := len(span) // 2)
            ]
            for part in min(cuts, key=lambda cut: sum(self.estimate(r).nbytes for r in cut)):
                self.make(part, arena)
        else:
            self.sink.write(region, block)

    def _plan(self, region: Region) -> tuple[list[Box], list[tuple[Store, WindowRead]]]:
        """The boxes that fill with a constant, and what the others read."""
        plan = self._restrict(region, _SPARE_BOXES)
        fills = [box for box in plan.boxes if isinstance(box.source, Fill)]
        frames = {source: self.sources[source].frame for source in plan.sources}
        reads = Plan(plan.shape, tuple([box for box in plan.boxes if box.source in frames]))
        groups: dict[Any, list[Patch]] = defaultdict(list)
        for patch in to_patches(reads, (math.prod(plan.shape),), frames, _SPARE_BOXES):
            groups[patch.source].append(patch)
        readings = []
        for source, patches in groups.items():
            store = self.sources[source]
            readings += [(store, r) for r in cover(patches, store.gaps, store.read_cost)]
        return fills, readings

    def _planned(self, region: Region, arena: Arena) -> Host:
        dtype, shape = self.step.dtype, shape_of(region)
        size = math.prod(shape)
        boxes, readings = self._plan(region)
        buffers = [arena.take(reading.window.size * dtype.itemsize) for _, reading in readings]
        for i, (_, reading) in enumerate(readings):
            boxes += reading.boxes(i)
        first = boxes[0]
        is_ready = first[:2] == (0, 0) and len(boxes) == 1 and readings[0][1].window.size == size
        is_ready = is_ready and all(src == dst for _, src, dst in first.loops)
        out = buffers[0] if is_ready else arena.take(size * dtype.itemsize)
        for (store, reading), buffer in zip(readings, buffers, strict=True):
            store.read(reading.window, buffer)
        if not is_ready:
            Copy(Plan(shape, tuple(boxes)), dtype, range(len(buffers)), {}).run(out, buffers)
        return out

    def _computed(self, region: Region, arena: Arena) -> Host:
        combine, dtype = self.step.combine, self.step.dtype
        assert combine
        blocks = [x._planned(region, arena).view(x.step.dtype) for x in self._operands]
        out = arena.take(math.prod(shape_of(region)) * dtype.itemsize)
        try:
            with np.errstate(all="ignore", over="ignore" if self._force else "raise"):
                combine.fill(out.view(dtype), blocks, self._converted)
        except FloatingPointError as error:
            raise ArgumentError(
                f"{error}; use a wider type, or give --force for infinities"
            ) from None
        return out

    def _converted(self, values: Host, dtype: np.dtype[Any]) -> Host:
        new = np.empty(values.shape, dtype)
        cast(values.reshape(-1), new.reshape(-1), checked=not self._force)
        return new

    def _rows(self, region: Region, pick: Pick) -> _Rows | None:
        """How to read each index by itself. None if reading them all together is cheaper."""
        (box,), span = self.step.plan.boxes, region[pick.axis]
        (store,) = self.sources.values()
        if not isinstance(store, FlatFile):
            return None
        _, [(_, reading)] = self._plan(with_axis(region, pick.axis, range(1)))
        indices = pick.indices[span.start : span.stop]
        stretch = with_axis(region, pick.axis, range(int(indices.min()), int(indices.max()) + 1))
        together = sum(store.read_cost(r.window) for _, r in self._plan(stretch)[1])
        if len(span) * store.read_cost(reading.window) >= together:
            return None
        return _Rows(store, reading, box.loops[pick.axis][1])

    def _picked(self, region: Region, pick: Pick, arena: Arena) -> Host:
        rows = self._rows(region, pick)
        if rows is None:
            return self._picked_in_stretches(region, pick, arena)
        shape, span, dtype = shape_of(region), region[pick.axis], self.step.dtype
        window, size = rows.reading.window, math.prod(shape)
        read, stacked = (arena.take(n * dtype.itemsize) for n in (len(span) * window.size, size))
        out = arena.take(len(stacked)) if math.prod(shape[: pick.axis]) > 1 else stacked
        shifts = (int(index) * rows.stride for index in pick.indices[span.start : span.stop])
        rows.store.read(window, read, shifts)
        each = (len(span), window.size, size // len(span))
        boxes = [box._replace(loops=(each, *box.loops)) for box in rows.reading.boxes(0)]
        Copy(Plan((size,), tuple(boxes)), dtype, [0], {}).run(stacked, [read])
        if out is not stacked:  # the picked axis is first, and goes to its place
            lengths = (len(span), math.prod(shape[: pick.axis]), math.prod(shape[pick.axis + 1 :]))
            plan = Layout.dense(lengths, 0, dtype).permuted((1, 0, 2)).plan()
            Copy(plan, dtype, [0], {}).run(out, [stacked])
        return out

    def _picked_in_stretches(self, region: Region, pick: Pick, arena: Arena) -> Host:
        axis, span, shape = pick.axis, region[pick.axis], shape_of(region)
        itemsize = self.step.dtype.itemsize
        out = arena.take(math.prod(shape) * itemsize)
        row = np.dtype((np.void, math.prod(shape[axis + 1 :]) * itemsize))
        rows = out.view(row).reshape(-1, len(span))
        indices = pick.indices[span.start : span.stop]
        order = np.argsort(indices, kind="stable")
        wanted = indices[order]
        # A stretch of the axis ends where skipping to the next index is cheaper than reading on.
        gap = 1 + _BLOCK_COST // (len(rows) * row.itemsize)
        ends = np.append(np.flatnonzero(np.diff(wanted) > gap) + 1, len(wanted))
        start, mark = 0, arena.used
        while start < len(wanted):
            low = int(wanted[start])
            stop = min(
                int(ends[np.searchsorted(ends, start, "right")]),
                int(np.searchsorted(wanted, low + len(span))),
            )
            arena.used = mark
            stretch = range(low, int(wanted[stop - 1]) + 1)
            read = self._planned(with_axis(region, axis, stretch), arena)
            read = read.view(row).reshape(-1, len(stretch))
            rows[:, order[start:stop]] = read.take(wanted[start:stop] - low, axis=1)
            start = stop
        arena.used = mark
        return out

    def _cast(self, block: Host, arena: Arena) -> Host:
        before, after = self.step.dtype, self.sink.dtype
        out = arena.take(len(block) // before.itemsize * after.itemsize)
        cast(block.view(before), out.view(after), checked=not self._force)
        return out
