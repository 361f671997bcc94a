"""Cuts and joins in terms of other steps."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from restride._port.translate.decompose.parts import has_few_pieces, joined, loop_name, without_rest
from restride._port.translate.meanings import NAMED_AXES
from restride._port.translate.running import specs_in
from restride._port.translate.spelling import MAX_PIECES, Ints, on_axes, sliced, subscript
from restride._port.translate.symbols import Symbol, UnwritableError, ceiling, number
from restride._port.translate.writer import Proposals, Rules, Term

RULES = rule = Rules()
_FEW_CUTS = 4  # at computed indices, beyond which a size reads better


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
    name, shapes = x.shapes
    return number(f"min(1, {name}.ndim - 1)", [min(1, len(shape) - 1) for shape in shapes])


def _at_least(xs: Term, rank: int) -> Term:
    if all(len(spec.shape) >= rank for kind in xs.kinds for spec in specs_in(kind)):
        return xs
    parts = []
    for x in xs.items or [xs.do("item", index=i) for i in range(len(xs.kinds[0]))]:
        added = {1: (0, 2), 2: (2,)}.get(x.rank) if rank == 3 else None
        added = added or tuple(range(rank - x.rank))
        parts.append(x.do("expand_dims", axis=added) if added else x)
    return xs.writer.listed(parts)


@rule()
def named_split(x: Term, name: str, cuts: int | Ints) -> Proposals:
    axis = _second_if_any(x) if name == "hsplit" else NAMED_AXES[name]
    if isinstance(cuts, tuple):
        yield x.do("cut_at", indices=cuts, axis=axis)
    else:
        yield x.do("sections", count=cuts, axis=axis)


@rule()
def split_evenly(x: Term, count: int, axis: int) -> Proposals:
    yield x.do("sections", count=count, axis=axis)


@rule()
def chunk(x: Term, count: int, axis: int) -> Proposals:
    size = ceiling(x.length(axis), count)
    if (
        isinstance(size, Symbol) and count <= _FEW_CUTS
    ):  # right only if every sample has all the pieces
        yield x.do("cut_at", indices=tuple([size * i for i in range(1, count)]), axis=axis)
    yield x.do("split_size", size=size, axis=axis)


@rule()
def sections(x: Term, count: int, axis: int) -> Proposals:
    length = x.length(axis)
    sizes = [(length + (count - 1 - i)) // count for i in range(count)]
    yield x.do("split_sizes", sizes=tuple(sizes), axis=axis)


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    length = x.length(axis)
    if has_few_pieces(x, size, axis):
        sizes = [min(size, length - at) for at in range(0, length or 1, size)]
        yield x.do("split_sizes", sizes=tuple(sizes), axis=axis)
    i = loop_name(x)
    piece = subscript(x, on_axes(x, {axis: slice(Symbol(i, ()), Symbol(f"{i} + {size}", ()))}))
    yield f"[{piece} for {i} in range(0, {length}, {size})]"


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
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
    if len(indices) > MAX_PIECES:
        raise UnwritableError(f"it needs {len(indices) + 1} slices")
    return [sliced(x, axis, start, stop) for start, stop in pairwise([None, *indices, None])]


@rule()
def unstack(x: Term, axis: int) -> Proposals:
    length, i = x.length(axis), loop_name(x)
    if length == 0:
        yield []
    yield f"[{subscript(x, on_axes(x, {axis: Symbol(i, ())}))} for {i} in range({length})]"


@rule()
def concat(xs: Term, axis: int) -> Proposals:
    """Without the empty arrays."""
    parts = [x for x in xs.items or () if x.length(axis) != 0]
    if parts and len(parts) < len(xs.items or ()):
        yield joined("concat", parts, axis)
