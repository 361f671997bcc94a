"""An array cut into chunks, and which input chunks each output chunk reads."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, product

from restride._plan.box import Shape
from restride._plan.chunked.patches import Patch, clip
from restride._plan.chunked.regions import Region

Chunks = tuple[tuple[int, ...], ...]  # the lengths of the chunks along each axis, as in Dask
Index = tuple[int, ...]


def regular_chunks(shape: Shape, chunk: Shape) -> Chunks:
    return tuple(
        (step,) * (length // step) + (length % step,) * (length % step > 0) or (0,)
        for length, step in zip(shape, chunk, strict=True)
    )


def largest(chunks: Chunks) -> Shape:
    return tuple(map(max, chunks))


class Grid:
    """Chunk boundaries. An axis that is not cut is merged into the one before, so that a reshape
    across it needs no division."""

    def __init__(self, chunks: Chunks) -> None:
        self.chunks = chunks
        self.count = math.prod(map(len, chunks))
        self.largest = math.prod(largest(chunks))  # elements
        self._leads = [i for i, lengths in enumerate(chunks) if len(lengths) > 1]
        starts = self._leads if self._leads[:1] == [0] else [0, *self._leads]
        self._cut = len(starts) - len(self._leads)  # the first merged axis that has boundaries
        self.bounds: list[list[int]] = []
        self.shortest: list[int] = []
        for start, stop in zip(starts, [*starts[1:], len(chunks)], strict=True):
            pitch = math.prod(map(sum, chunks[start + 1 : stop]))
            lengths = [length * pitch for length in (chunks[start] if chunks else (1,))]
            self.bounds.append([0, *accumulate(lengths)])
            self.shortest.append(min(filter(None, lengths), default=0))
        self.shape = tuple([bounds[-1] for bounds in self.bounds])

    def indices(self) -> Iterator[Index]:
        return product(*[range(len(bounds) - 1) for bounds in self.bounds])

    def region(self, index: Index) -> Region:
        return tuple([range(b[i], b[i + 1]) for b, i in zip(self.bounds, index, strict=True)])

    def key(self, index: Index) -> Index:
        """The chunk's number along each of the array's own axes."""
        key = [0] * len(self.chunks)
        for axis, i in zip(self._leads, index[self._cut :], strict=True):
            key[axis] = i
        return tuple(key)


class TooManyPairs(Exception):
    """The number of pairs of chunks is above the caller's limit."""


def pairs(patch: Patch, grids: Sequence[Grid], limit: float = math.inf) -> list[Index]:
    """Every combination of chunks, one from each grid, that holds an element of the patch.

    Coordinates that no move ties together are searched apart and then multiplied, so a transpose
    of 100 by 100 chunks costs 200 searches.
    """
    bounds = [b for grid in grids for b in grid.bounds]
    shortest = [s for grid in grids for s in grid.shortest]
    groups = [{axis} for axis in range(len(bounds))]
    for _, step in patch.moves:
        tied = [group for group in groups if any(step[axis] for axis in group)]
        groups = [group for group in groups if group not in tied] + [set().union(*tied)]
    order: list[int] = []
    combined: list[Index] = [()]
    for axes in map(sorted, filter(None, groups)):
        moves = tuple([move for move in patch.moves if any(move[1][axis] for axis in axes)])
        search = _PairSearch(bounds, shortest, limit / len(combined))
        search.visit([patch._replace(moves=moves)], axes, ())
        order += axes
        combined = [a + b for a in combined for b in search.found]
    places = [order.index(axis) for axis in range(len(bounds))]
    return [tuple([index[i] for i in places]) for index in combined]


class _PairSearch:
    def __init__(self, bounds: list[list[int]], shortest: list[int], limit: float) -> None:
        self.bounds, self.shortest, self.limit = bounds, shortest, limit
        self.found: dict[Index, None] = {}

    def visit(self, parts: list[Patch], axes: list[int], prefix: Index) -> None:
        """Halves the parts at a boundary of the first axis, until they lie in one chunk of it."""
        if not parts:
            return
        axis, bounds = axes[0], self.bounds[axes[0]]
        if len(axes) == 1:
            parts = [part for part in parts if not self._take_range(part, axis, prefix)]
            if not parts:
                return
        lows, highs = zip(*[part.reach(axis) for part in parts], strict=True)
        first, last = bisect_right(bounds, min(lows)) - 1, bisect_right(bounds, max(highs)) - 1
        if first == last:
            return self.visit(parts, axes[1:], (*prefix, first))
        middle = bounds[(first + last + 1) // 2]
        for start, stop in (0, middle), (middle, bounds[-1]):
            self.visit([p for part in parts for p in clip(part, axis, start, stop)], axes, prefix)

    def _take_range(self, part: Patch, axis: int, prefix: Index) -> bool:
        """A part whose steps are too short to skip a chunk touches every chunk between its ends."""
        bounds = self.bounds[axis]
        low, high = part.reach(axis)
        first, last = bisect_right(bounds, low) - 1, bisect_right(bounds, high) - 1
        if last - first > 1:
            covered = 0
            for step, count in sorted([(abs(step[axis]), count) for count, step in part.moves]):
                if step - covered > self.shortest[axis]:
                    return False
                covered += (count - 1) * step
        for i in range(first, last + 1):
            if bounds[i] < bounds[i + 1]:
                self.found[(*prefix, i)] = None
        if len(self.found) > self.limit:
            raise TooManyPairs
        return True
