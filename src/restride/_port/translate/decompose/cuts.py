"""Cuts and joins in terms of other steps."""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from restride._port.translate.code import MAX_PIECES, Ints, on_axes, sliced, subscript
from restride._port.translate.decompose.parts import (
    even_count,
    has_few_pieces,
    joined,
    without_rest,
)
from restride._port.translate.meanings import SPLIT_AXES
from restride._port.translate.symbols import (
    Symbol,
    UnwritableError,
    ceiling,
    require_listed,
    smaller,
)
from restride._port.translate.writer import LOOP, Proposals, Rules, Term

RULES = rule = Rules()


@rule()
def item(xs: Term, index: Any) -> Proposals:
    yield xs.items[index] if xs.items and isinstance(index, int) else f"{xs}[{index}]"


@rule()
def hstack(xs: Term) -> Proposals:
    parts = _at_least(xs, 1)
    yield parts.do("concat", axis=_second_if_any(parts))


@rule()
def vstack(xs: Term) -> Proposals:
    yield _at_least(xs, 2).do("concat", axis=0)


@rule()
def dstack(xs: Term) -> Proposals:
    yield _at_least(xs, 3).do("concat", axis=2)


def _second_if_any(x: Term) -> Any:
    return smaller(1, x.ndim() - 1)


def _at_least(xs: Term, rank: int) -> Term:
    if xs.items is None and not xs.is_exact:
        if xs.rank < rank:
            raise UnwritableError("it depends on the number of arrays")
        return xs
    parts = []
    for x in xs.items or [xs.do("item", index=i) for i in range(len(xs.specs[0]))]:
        added = {1: (0, 2), 2: (2,)}.get(x.rank) if rank == 3 else None
        added = added or tuple(range(rank - x.rank))
        parts.append(x.do("expand_dims", axis=added) if added else x)
    return xs.writer.listed(parts)


def _split_on(name: str, x: Term, cuts: int | Ints) -> Proposals:
    axis = _second_if_any(x) if name == "hsplit" else SPLIT_AXES[name]
    if isinstance(cuts, tuple):
        yield x.do("cut_at", indices=cuts, axis=axis)
    else:
        yield x.do("split_evenly", count=cuts, axis=axis)


def _sections_on(name: str, x: Term, cuts: int | Ints) -> Proposals:
    """For a source that does not ask for equal pieces."""
    if not isinstance(cuts, tuple):
        axis = _second_if_any(x) if name == "hsplit" else SPLIT_AXES[name]
        yield x.do("sections", count=cuts, axis=axis)


for _name in SPLIT_AXES:
    rule(_name)(partial(_split_on, _name))
    rule(_name)(partial(_sections_on, _name))


@rule()
def split_evenly(x: Term, count: int, axis: int) -> Proposals:
    yield x.do("sections", count=count, axis=axis)


@rule()
def chunk(x: Term, count: int, axis: int) -> Proposals:
    yield x.do("split_size", size=ceiling(x.length(axis), count), axis=axis)


@rule()
def sections(x: Term, count: int, axis: int) -> Proposals:
    length = x.length(axis)
    if count > MAX_PIECES:
        raise UnwritableError(f"it needs {count} sizes")
    if isinstance(length, int) and length % count == 0:
        yield x.do("split_evenly", count=count, axis=axis)
    sizes = [(length + (count - 1 - i)) // count for i in range(count)]
    yield x.do("split_sizes", sizes=tuple(sizes), axis=axis)


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    length = x.length(axis)
    if count := even_count(x, size, axis):
        yield x.do("split_evenly", count=count, axis=axis)
    if has_few_pieces(x, size, axis):
        sizes = [min(size, length - at) for at in range(0, length or 1, size)]
        yield x.do("split_sizes", sizes=tuple(sizes), axis=axis)
    i = LOOP
    piece = subscript(x, on_axes(x, {axis: slice(Symbol(i), Symbol(f"{i} + {size}"))}))
    yield f"[{piece} for {i} in range(0, {length}, {size})]"


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    require_listed(sizes)
    if -1 in sizes:
        yield x.do("split_sizes", sizes=without_rest(x, sizes, axis), axis=axis)
    elif sizes:
        yield _between(x, tuple(accumulate(sizes[:-1])), axis)
    else:
        yield []


@rule()
def cut_at(x: Term, indices: Ints, axis: int) -> Proposals:
    yield _between(x, indices, axis)


def _between(x: Term, indices: Sequence[Any], axis: int) -> list[Term]:
    require_listed(indices)
    if len(indices) > MAX_PIECES:
        raise UnwritableError(f"it needs {len(indices) + 1} slices")
    return [sliced(x, axis, start, stop) for start, stop in pairwise([None, *indices, None])]


@rule()
def unstack(x: Term, axis: int) -> Proposals:
    length, i = x.length(axis), LOOP
    if length == 0:
        yield []
    yield f"[{subscript(x, on_axes(x, {axis: Symbol(i)}))} for {i} in range({length})]"


@rule()
def concat(xs: Term, axis: int) -> Proposals:
    """Without the empty arrays."""
    parts = [x for x in xs.items or () if x.known != (0,) and x.length(axis) != 0]
    if parts and len(parts) < len(xs.items or ()):
        yield joined("concat", parts, axis)
