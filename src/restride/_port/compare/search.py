"""Choosing lengths for free axes, and shrinking a failure."""

import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Sequence

Sizes = tuple[int, ...]  # a length for each free axis

_AWKWARD = (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 16)
_LONGEST = 1100  # so that lengths on either side of 1024 are tried
_EXHAUSTIVE = 300  # combinations of lengths, up to which all are tried


def lengths_for(numbers: Iterable[int], least: int) -> list[int]:
    """The awkward lengths, and those about each number in the source, where behaviour turns."""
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
    """Until no axis, alone or with the others that equal it, can be shorter and still fail."""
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
