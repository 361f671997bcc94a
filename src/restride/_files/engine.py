"""Running a step's blocks side by side, on threads or on a Dask cluster, within a memory limit."""

import math
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice
from queue import SimpleQueue
from typing import Any, Protocol

from restride._backends.cpu.settings import get_threads
from restride._files.blocks import Arena, BlockMaker
from restride._files.tiling import choose_tile
from restride._plan.box import Shape
from restride._plan.chunked.regions import Region, shape_of, tiles, whole
from restride._support.machine import resident_bytes

Done = Generator[Region, None, None]

_MAX_THREADS = 4  # more would make each block smaller, and its reads and writes shorter
_RESERVE = 8 << 20  # for plans, tables and the threads' stacks


class Workers(Protocol):
    def share(self, overhead: int) -> int:
        """The memory for each block, if reading and writing it takes `overhead` more."""

    def run(self, maker: BlockMaker, regions: Iterable[Region], nbytes: int) -> Done:
        """Yields each region when it is written. Nothing is still writing once it has ended."""

    def close(self) -> None: ...


def stream(
    maker: BlockMaker, grain: Shape | None, workers: Workers, advance: Callable[[float], None]
) -> None:
    """Fills the maker's sink, and reports each block as a share of the whole."""
    shape = maker.step.shape
    if 0 in shape or not maker.sink.dtype.itemsize:
        return advance(1)
    overhead = max(store.overhead for store in [maker.sink, *maker.sources.values()])
    nbytes = max(workers.share(overhead), maker.least_memory)
    grain = maker.sink.chunk or grain or (1,) * len(shape)
    tile = choose_tile(shape, grain, nbytes, maker.estimate)
    # Some blocks need more than the estimate, so allow eight times as much, within the limit.
    nbytes = int(min(nbytes, 8 * maker.estimate(whole(tile)).nbytes + (16 << 20)))
    with closing(workers.run(maker, tiles(shape, tile), nbytes)) as done:
        for region in done:
            advance(math.prod(shape_of(region)) / math.prod(shape))


class Threads:
    """While one block is rearranged, another is read or written."""

    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._count = min(max(2, get_threads()), _MAX_THREADS)
        self._active = self._count  # `share` lowers it where memory is short
        self._pool = ThreadPoolExecutor(self._count, "restride-block")

    def close(self) -> None:
        self._pool.shutdown()

    def share(self, overhead: int) -> int:
        # If Python alone exceeds the limit, the blocks still get a small share of it.
        least = max(self._memory // 8, min(self._memory, _RESERVE // 2))
        free = max(self._memory - resident_bytes() - _RESERVE, least)
        self._active = max(1, min(self._count, free // max(1, 2 * overhead)))
        return max(free // self._active - overhead, overhead // 2)

    def run(self, maker: BlockMaker, regions: Iterable[Region], nbytes: int) -> Done:
        arenas: SimpleQueue[Arena] = SimpleQueue()
        for _ in range(self._active):
            arenas.put(Arena(nbytes))

        def make(region: Region) -> Region:
            arena = arenas.get()
            try:
                maker.make(region, arena)
            finally:
                arenas.put(arena)
            return region

        return _as_done(lambda region: self._pool.submit(make, region), regions, self._active + 1)


def _as_done(
    submit: Callable[[Region], Future[Any]], regions: Iterable[Region], width: int
) -> Done:
    """Keeps `width` blocks submitted."""
    waiting = iter(regions)
    running: set[Future[Any]] = set()
    try:
        while True:
            for region in islice(waiting, width - len(running)):
                running.add(submit(region))
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(future)
                yield future.result()
    finally:
        wait([future for future in running if not future.cancel()])
