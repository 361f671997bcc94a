"""Choosing shapes to try, for `compare` and for the check of a translation."""

import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

from restride._plan.box import Shape

Sizes = tuple[int, ...]  # a length for each free axis
_Way = Callable[[int, list[int]], list[int]]  # from a rank and numbers, to a shape

_AWKWARD = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16)
_LONGEST = 1100  # so that lengths on either side of 1024 are tried
_MAX_LENGTH = 2**24  # a larger number, as in x[: 2**63], is no hint at a length
_EXHAUSTIVE = 300  # combinations of lengths, up to which all are tried


def lengths_for(numbers: Iterable[int], least: int) -> list[int]:
    """The awkward lengths, and those near each number in the source, where behaviour may change."""
    near = {m for n in numbers for m in (n - 1, n, n + 1, 2 * n, 2 * n + 1, n * n, 2 * n * n)}
    chosen = {*_AWKWARD, *(n for n in near if n <= _LONGEST), *range(least, least + 8)}
    return sorted(n for n in chosen if n >= least)


def candidates(axes: int, lengths: Sequence[int], accepted: Sequence[Sizes]) -> Iterator[Sizes]:
    """Ordinary sizes first. `accepted` grows meanwhile with those that gave results: changing
    a few of their axes gets past conditions, such as divisibility, that chance rarely meets.
    """
    rng = random.Random(0)
    ordinary = [n for n in lengths if n > 1]
    yield tuple(ordinary[(i + 2) % len(ordinary)] for i in range(axes))
    yield from ((n,) * axes for n in [*ordinary, *lengths])
    if accepted:
        yield from _neighbours(accepted[0], lengths[:4])
    if len(lengths) ** axes <= _EXHAUSTIVE:
        yield from itertools.product(lengths, repeat=axes)
        return
    for _ in range(100_000):
        sizes = rng.choices(lengths, k=axes)
        if accepted and rng.random() < 0.7:
            changed = rng.choices(range(axes), k=2)
            sizes = [sizes[i] if i in changed else n for i, n in enumerate(rng.choice(accepted))]
        yield tuple(sizes)


def _neighbours(sizes: Sizes, lengths: Iterable[int]) -> Iterator[Sizes]:
    for length in lengths:
        for axis in range(len(sizes)):
            yield (*sizes[:axis], length, *sizes[axis + 1 :])


def shrink(sizes: Sizes, lengths: Sequence[int], fails: Callable[[Sizes], bool]) -> Sizes:
    """Shortens axes, alone or with all that equal them, for as long as the failure stays."""
    while True:
        options = sorted({*lengths, *range(lengths[0], min(max(sizes, default=0), 33))})
        alone = (other for other in _neighbours(sizes, options) if other < sizes)
        together = (
            tuple(n if length == old else length for length in sizes)
            for n in options
            for old in sorted(set(sizes))
            if n < old
        )
        smaller = next(filter(fails, itertools.chain(alone, together)), None)
        if smaller is None:
            return sizes
        sizes = smaller


def edges_of(numbers: Iterable[int]) -> list[int]:
    """A few lengths: short ones, those on either side of the largest numbers, and a longer one."""
    largest = sorted({abs(n) for n in numbers if abs(n) < _MAX_LENGTH})[-2:]
    near = {n + by for n in largest for by in (-1, 0, 1)}
    return sorted({1, 2, 3, *near, 2 * max([*largest, 8]) + 3} - {0, -1})


class ShapeGuesses:
    """Shapes that a call is likely to take, given the integers among its arguments.

    Each way of guessing suits one family of calls. A way that has worked is used more often.
    """

    def __init__(self, rng: random.Random) -> None:
        self._random = rng
        self._ways: list[_Way] = [
            self._any,
            self._factors,
            self._aligned,
            self._multiples,
            self._total,
        ]
        self._good: list[_Way] = []
        self._turn, self._last = 0, self._ways[0]

    def shape(self, rank: int, groups: Sequence[Sequence[int]]) -> Shape:
        if self._good and self._random.random() < 0.6:
            self._last = self._random.choice(self._good)
        else:
            self._last, self._turn = self._ways[self._turn % len(self._ways)], self._turn + 1
        numbers = [n for n in self._random.choice([groups[0], *groups]) if abs(n) < _MAX_LENGTH]
        return tuple(self._last(rank, numbers)) if rank else ()

    def succeeded(self) -> None:
        self._good.append(self._last)

    def _any(self, rank: int, numbers: list[int]) -> list[int]:
        lengths = [*range(1, 8), *edges_of(numbers)]
        return self._random.choices(lengths, k=rank)

    def _factors(self, rank: int, numbers: list[int]) -> list[int]:
        """For a reshape: the same number of elements."""
        lengths = [self._random.choice([2, 3, 5]) if n == -1 else abs(n) for n in numbers]
        if 0 in lengths and self._random.random() < 0.5:  # in Paddle a 0 keeps a length
            return [n or 2 for n in (lengths + [1] * rank)[:rank]]
        return _regrouped(self._random, lengths, rank)

    def _aligned(self, rank: int, numbers: list[int]) -> list[int]:
        """For a broadcast or a squeeze: the numbers themselves, or 1."""
        ends = ([1] * rank + numbers)[len(numbers) :]
        return [self._random.choice([n, n, 1] if n > 0 else [1, 2, 3]) for n in ends]

    def _multiples(self, rank: int, numbers: list[int]) -> list[int]:
        """For blocks and equal pieces."""
        factors = [n for n in numbers if n > 1] or [2]
        step = self._random.choice([math.prod(factors), math.lcm(*factors) ** 2])
        return [min(step, _MAX_LENGTH) * self._random.choice([1, 1, 2, 3]) for _ in range(rank)]

    def _total(self, rank: int, numbers: list[int]) -> list[int]:
        """For a cut into given sizes, or an axis that is divided into several."""
        sizes = [abs(n) for n in numbers] or [1]
        total = self._random.choice([sum(sizes), sum(sizes), math.prod(sizes)])
        return [self._random.choice([total, total, total, 2]) for _ in range(rank)]


def variant_of(rng: random.Random, shape: Shape, rank: int, axes: Sequence[int]) -> Shape:
    """A shape for a second operand: one that joins `shape` on one of `axes`, has as many elements,
    or is a broadcast of it."""
    way = rng.randrange(6)
    if way == 0 or (rank != len(shape) and way < 4):
        return tuple(_regrouped(rng, shape, rank))
    if way == 1 or rank != len(shape):
        return tuple([3 if n == 1 else n for n in ((1,) * rank + shape)[len(shape) :]])
    if way < 4 and shape:
        axis = rng.choice(axes) % rank
        return (*shape[:axis], rng.randint(1, 4), *shape[axis + 1 :])
    return shape


def _regrouped(rng: random.Random, lengths: Sequence[int], rank: int) -> list[int]:
    shape = [1] * rank
    for length in lengths if rank else ():
        shape[rng.randrange(rank)] *= length
    return shape
