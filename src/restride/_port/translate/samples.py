"""Finding shapes that some code accepts, when the user has not given them in full.

The search is seeded, so the same code always gets the same samples. It starts from lengths that the
code's own numbers suggest, then changes one thing at a time, to and around each of those numbers.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice

from restride._plan.box import Shape
from restride._port.patterns import Pattern, filled, free_axes

# A shape for each input, or a list of them.
Shapes = dict[str, Shape | list[Shape]]
_Point = tuple[Shape, ...]

_ROUND = (12, 8, 24, 16, 32, 28, 60, 64, 224, 840)
_PER_RANK = 12  # accepted samples that are sought for each rank
_AT_LEAST = 60  # and for all the ranks together
_TRIES = 1200  # random changes in which to find them
_USUAL_RANK, _MAX_RANK = 5, 8
_MAX_SIZE = 2**44


class _Search:
    def __init__(self, lists: Sequence[Sequence[int]], accepts: Callable[[_Point], bool]) -> None:
        self.random, self._accepts = random.Random(0), accepts
        self.tried: dict[_Point, bool] = {}
        self.found: dict[tuple[int, ...], list[_Point]] = {}  # by ranks, without empty ones
        numbers = sorted({abs(n) for each in lists for n in each if 1 < abs(n) < 2**31})
        totals = {f(map(abs, each)) for each in lists for f in (sum, math.prod)}
        totals = {n for n in totals if 0 < n < 2**31}
        common = math.lcm(*numbers) if len(numbers) < 12 else 1
        multiples = [common * k for k in (1, 2, 3, common) if common * k < 2**20]
        # Lengths that the code is likely to accept.
        self.starts = sorted({*multiples, *totals, *numbers, *[n * n for n in numbers[:4]], 1, 6})
        self.starts += [n for n in _ROUND if n not in self.starts]
        beyond = 2 * max([*numbers, 8]) + 3
        near = {n + by for n in numbers[:8] + numbers[-8:] for by in (-1, 0, 1)}
        # Lengths at which it may turn to another branch.
        self.edges = sorted({0, 1, 2, 3, beyond, *near})
        self.steps = [1, 2, 3, 5, *numbers[:6], *multiples[:1]]
        self.lengths = sorted({*self.edges, 4, 5, 7, 11, 13, *multiples[:3]} - {0})

    def visit(self, point: _Point) -> bool:
        """Whether it is both new and accepted."""
        if point in self.tried or any(math.prod(shape) > _MAX_SIZE for shape in point):
            return False
        self.tried[point] = is_good = self._accepts(point)
        if is_good and not any(0 in shape for shape in point):
            self.found.setdefault(tuple(map(len, point)), []).append(point)
        return is_good

    def sweep(self, point: _Point, lengths: Sequence[int]) -> None:
        """Each axis takes each length: in all the inputs at once, or else in each alone."""
        for axis in range(max(map(len, point))):
            for length in lengths:
                changed = [_with(shape, axis, length) for shape in point]
                self.visit(tuple(changed))
                for i in range(len(point) if len(point) > 1 and length < 2 else 0):
                    self.visit((*point[:i], changed[i], *point[i + 1 :]))

    def stretch(self, point: _Point) -> None:
        """Long axes tell apart formulas that agree on short ones, such as n // 23 and n // 24."""
        self.visit(tuple([tuple([n * self.edges[-1] for n in shape]) for shape in point]))
        for axis in range(max(map(len, point))):
            for factor in (1009, 211, 37):
                longer = [_with(s, axis, s[axis] * factor) if s[axis:] else s for s in point]
                if self.visit(tuple(longer)):
                    break

    def wander(self) -> None:
        """Resizes accepted samples at random, until each rank has enough."""
        tries: Counter[tuple[int, ...]] = Counter()
        for _ in range(_TRIES):
            wanted = max(_PER_RANK, _AT_LEAST // len(self.found)) if len(self.found) < 12 else 4
            short = [key for key, points in self.found.items() if len(points) < wanted]
            if not short:
                return
            key = min(short, key=tries.__getitem__)
            tries[key] += 1
            point = self.resized(self.random.choice(self.found[key]))
            self.visit(self.resized(point) if self.random.random() < 0.3 else point)

    def resized(self, point: _Point) -> _Point:
        pick, longest = self.random.choice, max(map(len, point))
        if not longest:
            return point
        axis, other = (self.random.randrange(-longest, longest) for _ in range(2))
        new, step, way = pick(self.lengths), pick(self.steps), self.random.randrange(5)

        def changed(shape: Shape) -> Shape:
            if not -len(shape) <= min(axis, other) <= max(axis, other) < len(shape):
                return shape
            old = shape[axis]
            if way == 0:  # a factor moves to another axis, which keeps the size
                factor = math.gcd(old, step * new)
                shape = _with(shape, axis, old // factor)
                return _with(shape, other, shape[other] * factor)
            length = (new, old + step, old - step, old * pick((2, 3)) if old < 64 else old // 2)
            return _with(shape, axis, max(length[way - 1], 1))

        return self.in_some(point, changed)

    def in_some(self, point: _Point, change: Callable[[Shape], Shape]) -> _Point:
        alone = self.random.randrange(-len(point), len(point))
        return tuple([change(s) if alone < 0 or alone == i else s for i, s in enumerate(point)])


def _with(shape: Shape, axis: int, length: int) -> Shape:
    if not -len(shape) <= axis < len(shape):
        return shape
    axis %= len(shape)
    return (*shape[:axis], length, *shape[axis + 1 :])


def search_any(
    names: Sequence[str],
    sequences: Collection[str],
    lists: Sequence[Sequence[int]],
    accepts: Callable[[Shapes], bool],
) -> None:
    """Offers shapes of any rank. `lists` are the numbers in the code, as it groups them."""

    def shapes_at(point: _Point) -> Shapes:
        each = iter(point)
        shapes: Shapes = {}
        for name in names:
            shapes[name] = shape = next(each)
            if name in sequences:
                shapes[name] = [shape, next(each), shape][: 2 + sum(shape) % 2]
        return shapes

    search = _Search(lists, lambda point: accepts(shapes_at(point)))
    count = len(names) + len(sequences)
    for rank in range(_MAX_RANK + 1):
        if rank > _USUAL_RANK and search.found and rank > min(map(max, search.found)) + 2:
            break
        seeds = _seeds(search, lists, rank, count)
        list(islice(filter(search.visit, seeds), 2))
    if not search.found:
        return
    most = max(_USUAL_RANK, *map(max, search.found))

    def reranked(shape: Shape) -> Shape:
        at = search.random.randint(0, len(shape))
        if search.random.random() < 0.5:
            return (*shape[:at], 1, *shape[at:]) if len(shape) < most else shape
        return (*shape[:at], math.prod(shape[at : at + 2]), *shape[at + 2 :])[:most]

    for _ in range(30 * count):
        point = search.random.choice(search.random.choice(list(search.found.values())))
        search.visit(search.in_some(point, reranked))
    search.wander()
    for i, (ranks, points) in enumerate(sorted(search.found.items(), key=lambda e: sum(e[0]))):
        is_key = i < 3 or set(ranks) == {4}  # code may be written for these ranks alone
        if is_key or i < 8:
            search.sweep(max(points, key=_roominess), search.edges if is_key else (0, 1))
            search.stretch(points[0])


def _roominess(point: _Point) -> int:
    return min((length for shape in point for length in shape), default=0)


def _seeds(
    search: _Search, lists: Sequence[Sequence[int]], rank: int, count: int
) -> Iterator[_Point]:
    pick = search.random.choice
    for length in search.starts:
        yield ((length,) * rank,) * count
    for each in lists[:20]:
        shape = tuple([abs(n) or 1 for n in each])
        yield (((1,) * rank + shape)[len(shape) :],) * count
    for length in search.starts[:24]:
        for axis in range(rank):
            yield (_with((1,) * rank, axis, length),) * count
            yield (_with((length,) * rank, axis, 1),) * count
    for _ in range(40):
        shape = tuple([pick([1, pick(search.starts)]) for _ in range(rank)])
        yield (shape,) * count
        if count > 1:
            length = pick(search.starts)
            yield tuple([(length,) * max(rank - pick((0, 0, 1, 2)), 0) for _ in range(count)])


def search_free(
    patterns: Mapping[str, Pattern | list[Pattern]],
    lists: Sequence[Sequence[int]],
    accepts: Callable[[Shapes], bool],
) -> None:
    """Offers shapes in which each named axis takes many lengths."""
    flat = [each for p in patterns.values() for each in (p if isinstance(p, list) else [p])]
    free = free_axes(flat)

    def shapes_at(point: _Point) -> Shapes:
        lengths = dict(zip(free, point[0], strict=True))
        return {
            name: [filled(q, lengths) for q in p] if isinstance(p, list) else filled(p, lengths)
            for name, p in patterns.items()
        }

    given = [[n] for pattern in flat for n in pattern if isinstance(n, int) and n < 64]
    search = _Search([*lists, *given], lambda point: accepts(shapes_at(point)))
    list(islice(filter(search.visit, _seeds(search, lists, len(free), 1)), 3))
    if search.found:
        search.wander()
        search.sweep(max(search.found[len(free),], key=_roominess), search.edges)
        search.stretch(search.found[len(free),][0])
