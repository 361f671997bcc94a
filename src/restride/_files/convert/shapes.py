"""Telling a rule's old shapes from its new ones.

An expression can only be traced forwards. So likely shapes are tried until one set gives the new
shapes. Then its neighbours are tried: the same elements in other shapes, slices moved from one
tensor to another, and lengths that differ by one. If any of them gives the new shapes too, the old
ones cannot be told.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice, permutations, product

from restride._files.convert.moves import Slot
from restride._files.convert.recipe import Rule
from restride._plan.box import Shape

Shapes = Mapping[Slot, Shape]
_MAX_TRACED = 6000  # tensors in all the guesses for one rule, which takes about a second
_MAX_LIST = 4096
_MAX_ORDERS = 120  # every order of five axes


def filled(rule: Rule, shapes: Sequence[Shape], count: int, ranks: int) -> Shapes:
    """A shape for each name in `from`, the same in each rank and throughout a list of `count`."""
    return {
        Slot(place, number, rank): shape
        for place, (pattern, shape) in enumerate(zip(rule.sources, shapes, strict=True))
        for number in range(count if pattern.gathers else 1)
        for rank in range(ranks)
    }


def first_fit(guesses: Iterable[Shapes], fits: Callable[[Shapes], bool]) -> Shapes | None:
    traced = 0
    for guess in guesses:
        if fits(guess):
            return guess
        if (traced := traced + len(guess)) > _MAX_TRACED:
            break
    return None


def with_stated(rule: Rule, stated: Sequence[Shape], new: Shapes, ranks: int) -> Iterator[Shapes]:
    """The recipe gives the shapes, so only the length of a list is unknown."""
    counts = [1]
    if any(pattern.gathers for pattern in rule.sources):
        one, two = (_size(filled(rule, stated, count, ranks)) for count in (1, 2))
        first = {slot: shape for slot, shape in new.items() if slot.rank == 0}
        totals = [_size(each) * times for each in (new, first) for times in (1, ranks)]
        counts = [(total - one) // max(two - one, 1) + 1 for total in totals]
    for count in dict.fromkeys(counts):
        if 0 < count <= _MAX_LIST:
            yield filled(rule, stated, count, ranks)


def guesses(rule: Rule, new: Shapes, ranks: int) -> Iterator[Shapes]:
    """What joins, cuts, transposes and axes of length 1 would have started from."""
    sources, lengths = len(rule.sources), max(slot.number for slot in new) + 1
    own = [shape for slot, shape in new.items() if slot[1:] == (0, 0)]
    if len(own) == sources:
        for shapes in own, [shape[::-1] for shape in own]:
            yield filled(rule, shapes, lengths, ranks)
    bases = [
        part
        for whole in _wholes(new)
        for of_rank in _parts(whole, ranks)
        for part in _parts(of_rank, sources)
    ]
    listed = [(shape, 1) for shape in bases]
    if any(pattern.gathers for pattern in rule.sources):
        listed += [(shape, lengths) for shape in bases]
        unstacked = [(_without(x, i), n) for x in bases for i, n in enumerate(x) if n <= _MAX_LIST]
        listed += sorted((pair for pair in unstacked if pair[1]), key=lambda pair: pair[1])
    seen = set()
    for variants in (_itself, _orders, _with_units, _larger):
        for base, count in listed:
            for shape in variants(base):
                if (shape, count) not in seen:
                    seen.add((shape, count))
                    yield filled(rule, [shape] * sources, count, ranks)


def neighbours(rule: Rule, old: Shapes) -> Iterator[Shapes]:
    groups = [[slot for slot in old if old[slot] == shape] for shape in set(old.values())]
    if not rule.same_shape and len(rule.sources) > 1:
        groups += [[slot for slot in old if slot.pattern == i] for i in range(len(rule.sources))]
    for group in groups:
        for shape in dict.fromkeys([*_reshapes(old[group[0]]), *_resized(old[group[0]])]):
            if shape != old[group[0]]:
                yield {**old, **dict.fromkeys(group, shape)}
    if not rule.same_shape:
        for field in range(len(Slot._fields)):
            places = sorted({slot[field] for slot in old})
            for a, b in combinations(places if field == 0 else places[:2], 2):
                yield from _moved(old, field, a, b)
    yield from _other_lists(rule, old)


def _size(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def _with(shape: Shape, axis: int, *lengths: int) -> Shape:
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def _without(shape: Shape, axis: int) -> Shape:
    return _with(shape, axis)


def _joins(shapes: Sequence[Shape]) -> list[Shape | None]:
    """One of the shapes, then all of them joined along each axis, then all of them stacked."""
    first = shapes[0]
    if len(shapes) == 1:
        return [first]
    found: list[Shape | None] = [first]
    for axis in range(len(first)):
        fit = all(
            len(x) == len(first) and _without(x, axis) == _without(first, axis) for x in shapes
        )
        found.append(_with(first, axis, sum(x[axis] for x in shapes)) if fit else None)
    if len(set(shapes)) == 1:
        found += [(*first[:axis], len(shapes), *first[axis:]) for axis in range(len(first) + 1)]
    return found


def _wholes(new: Shapes) -> Iterator[Shape]:
    """The new tensors put together: over ranks, then over lists, then over the names in `to`."""

    def joined(shapes: Mapping[tuple[int, ...], Shape]) -> Iterator[Shape]:
        if () in shapes:
            yield shapes[()]
            return
        groups: dict[tuple[int, ...], list[Shape]] = {}
        for key, shape in shapes.items():
            groups.setdefault(key[:-1], []).append(shape)
        for choice in zip(*map(_joins, groups.values()), strict=False):
            if None not in choice:
                yield from joined({key: x or () for key, x in zip(groups, choice, strict=True)})

    return iter(dict.fromkeys(joined({tuple(slot): shape for slot, shape in new.items()})))


def _parts(shape: Shape, count: int) -> list[Shape]:
    """What `count` equal tensors may have been, if they were joined, stacked or all the same."""
    cut = [_with(shape, i, n // count) for i, n in enumerate(shape) if n % count == 0]
    unstacked = [_without(shape, i) for i, n in enumerate(shape) if n == count]
    return [*cut, *unstacked, shape] if count > 1 else [shape]


def _itself(shape: Shape) -> Iterable[Shape]:
    return [shape]


def _orders(shape: Shape) -> Iterable[Shape]:
    return islice(permutations(shape), _MAX_ORDERS)


def _with_units(shape: Shape) -> Iterator[Shape]:
    """With fewer or more axes of length 1, or with neighbouring axes merged."""
    bare = tuple([n for n in shape if n != 1])
    fewer = [_without(shape, i) for i, n in enumerate(shape) if n == 1]
    merged = [(*shape[:i], shape[i] * n, *shape[i + 2 :]) for i, n in enumerate(shape[1:])]
    for each in (bare, *fewer, *merged):
        yield from _orders(each)
    for each in (shape, shape[::-1]):
        for axis, units in product(range(len(shape) + 1), ((1,), (1, 1))):
            yield (*each[:axis], *units, *each[axis:])


def _larger(shape: Shape) -> Iterator[Shape]:
    """What a slice or a pad may have started from."""
    for axis, n in enumerate(shape):
        yield from (_with(shape, axis, m) for m in (n + 1, n + 2, 2 * n, n - 1, n - 2) if m > 0)


def _divisors(n: int) -> list[int]:
    small = [k for k in range(1, math.isqrt(n) + 1) if n % k == 0]
    return sorted({*small, *(n // k for k in small)})


def _reshapes(shape: Shape) -> Iterator[Shape]:
    yield from (shape[::-1], (math.prod(shape),), (*shape, 1))
    for axis, n in enumerate(shape):
        yield _with(shape, axis, 1, n)
        yield from [_without(shape, axis)] * (n == 1)
        if axis:
            yield (*shape[: axis - 1], shape[axis - 1] * n, *shape[axis + 1 :])
        for k in _divisors(n)[1:4]:
            yield _with(shape, axis, k, n // k)
            for other, m in enumerate(shape):
                if other != axis:
                    yield _with(_with(shape, axis, n // k), other, m * k)


def _resized(shape: Shape) -> Iterator[Shape]:
    for axis, n in enumerate(shape):
        yield from (_with(shape, axis, m) for m in (n - 1, n + 1, 2 * n) if m > 0)


def _moved(old: Shapes, field: int, a: int, b: int) -> Iterator[Shapes]:
    """With slices taken from the tensors whose slot has `a` in that field, and given to `b`."""
    signs = {slot: (slot[field] == b) - (slot[field] == a) for slot in old}
    giver = next(shape for slot, shape in old.items() if signs[slot] < 0)
    for axis, n in enumerate(giver):
        if all(len(shape) > axis for slot, shape in old.items() if signs[slot]):
            for k in _divisors(n)[:-1]:
                yield {
                    slot: _with(x, axis, max(1, x[axis] + signs[slot] * k)) if signs[slot] else x
                    for slot, x in old.items()
                }


def _other_lists(rule: Rule, old: Shapes) -> Iterator[Shapes]:
    """With the gathered lists cut into another number of tensors."""
    listed = {slot: shape for slot, shape in old.items() if rule.sources[slot.pattern].gathers}
    if not listed:
        return
    rest = {slot: shape for slot, shape in old.items() if slot not in listed}
    count, first = max(slot.number for slot in listed) + 1, next(iter(listed.values()))
    for axis, n in enumerate(first):
        for times in [k for k in _divisors(n)[1:2] if k * count <= _MAX_LIST]:
            yield rest | {
                slot._replace(number=slot.number * times + k): _with(x, axis, n // times)
                for slot, x in listed.items()
                for k in range(times)
            }
        if count > 1:
            yield rest | {s: _with(x, axis, n * count) for s, x in listed.items() if not s.number}
        if n > 1 and not rule.same_shape:
            last = {slot: x for slot, x in listed.items() if slot.number == count - 1}
            shorter = {slot: _with(x, axis, n - 1) for slot, x in last.items()}
            added = {slot._replace(number=count): _with(x, axis, 1) for slot, x in last.items()}
            yield {**old, **shorter, **added}
