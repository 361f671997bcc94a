"""Steps in terms of other steps, for a target that has no operator for them."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from restride._port.translate.meanings import NAMED_AXES
from restride._port.translate.running import specs_in
from restride._port.translate.spelling import (
    ALL,
    MAX_PIECES,
    Proposals,
    Widths,
    every_axis,
    is_backward,
    on_axes,
    sliced,
    subscript,
)
from restride._port.translate.symbols import Symbol, UnwritableError, ceiling, number
from restride._port.translate.writer import Rules, Term

FALLBACKS = rule = Rules()
Ints = tuple[int, ...]
_FEW = 4  # slices, beyond which a comprehension reads better


def reshaped(x: Term, shape: Sequence[Any]) -> Term:
    """A length that would need an earlier value kept becomes -1."""
    if x.has_rank and repr(x.shape) == repr(list(shape)):
        return x
    terms = [name for name, term in x.writer.terms.items() if not term.is_input]
    kept = [i for i, n in enumerate(shape) if any(f"{name}." in repr(n) for name in terms)]
    if kept and isinstance(shape[kept[0]], Symbol) and -1 not in shape:
        shape = [*shape[: kept[0]], -1, *shape[kept[0] + 1 :]]
    return x.do("reshape", shape=tuple(shape))


def permuted(x: Term, order: Sequence[int]) -> Term:
    return x if list(order) == sorted(order) else x.do("permute_dims", axes=tuple(order))


def joined(step: str, parts: Sequence[Term], axis: int) -> Term:
    if len(parts) > MAX_PIECES:
        raise UnwritableError(f"it needs {len(parts)} slices")
    if step == "concat" and len(parts) == 1:
        return parts[0]
    return parts[0].writer.listed(parts).do(step, axis=axis)


def _after(x: Term, axis: int) -> list[Any]:
    return [] if axis == -1 else x.lengths(axis + 1)


@rule()
def item(xs: Term, index: Any) -> Proposals:
    yield xs.items[index] if xs.items and isinstance(index, int) else f"{xs}[{index}]"


@rule()
def contiguous(x: Term) -> Proposals:
    yield x


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    before, after = x.lengths(0, start), _after(x, end)
    if x.has_rank and x.writer.count == 1 and (before or after):
        merged = math.prod(x.shape[start : end + 1 or None])
        yield x.do("reshape", shape=(*before, merged, *after))
    few = x.lengths(start, None if end == -1 else end + 1)
    if len(few) == 2 and (before or after):  # a -1 would not do for an empty batch
        yield x.do("reshape", shape=(*before, few[0] * few[1], *after))
    yield x.do("reshape", shape=(*before, -1, *after))


@rule()
def unflatten(x: Term, axis: int, sizes: Ints) -> Proposals:
    if 0 in x.shapes[1][0] and -1 in sizes:
        sizes = tuple([x.length(axis) // -math.prod(sizes) if n == -1 else n for n in sizes])
    yield x.do("reshape", shape=(*x.lengths(0, axis), *sizes, *_after(x, axis)))


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis == ():
        yield x
    if axis is not None:
        removed = set(map(x.counted, axis))
        yield reshaped(x, [n for i, n in enumerate(x.shape) if i not in removed])


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    """Those axes whose length is 1."""
    if x.has_rank and not x.rank:
        yield x
    ones = tuple(dict.fromkeys(x.counted(axis) for axis in axes if x.length(axis) == 1))
    yield x.do("squeeze", axis=ones) if ones else x


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    if len(axis) != 1:
        if x.has_rank:
            axis = tuple([i % (x.rank + len(axis)) for i in axis])
        for i in sorted(axis, key=lambda i: (i < 0, abs(i))):
            x = x.do("expand_dims", axis=(i,))
        yield x
    else:
        at = axis[0] % (x.rank + 1)
        yield reshaped(x, [*x.shape[:at], 1, *x.shape[at:]])


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield permuted(x, range(x.rank)[::-1])


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    a, b = x.counted(axis1), x.counted(axis2)
    yield permuted(x, [{a: b, b: a}.get(i, i) for i in range(x.rank)])


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    moved = dict(zip(map(x.counted, destination), map(x.counted, source), strict=True))
    others = (i for i in range(x.rank) if i not in moved.values())
    yield permuted(x, [moved[i] if i in moved else next(others) for i in range(x.rank)])


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    if -1 in shape:
        kept = [x.length(i - len(shape)) if n == -1 else n for i, n in enumerate(shape)]
        yield x.do("broadcast_to", shape=tuple(kept))
    elif x.has_rank and repr(x.shape) == repr(list(shape)):
        yield x


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    """Every so many elements of the two axes, flattened."""
    rows, columns = x.length(axis1), x.length(axis2)
    count = min(rows - max(-offset, 0), columns - max(offset, 0))
    if count > 0:
        start = offset if offset > 0 else -offset * columns
        x = x.do("moveaxis", source=(axis1, axis2), destination=(-2, -1))
        flat = x.do("flatten", start=-2, end=-1)
        yield sliced(flat, -1, start, start + (count - 1) * (columns + 1) + 1, columns + 1)


@rule()
def narrow(x: Term, axis: int, start: Any, length: Any) -> Proposals:
    stop = start + length
    if isinstance(start, int) and start < 0 and stop == 0:
        stop = None
    elif isinstance(stop, Symbol) and isinstance(left := x.length(axis) - stop, int):
        stop = -left or None
    yield sliced(x, axis, start, stop)


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    """Backward slices, as forward ones of the flipped axes."""
    entries = [entry for entry in key if entry is not None]
    dots = entries.index(...) if ... in entries else len(entries)
    axes = [i if i < dots else i - len(entries) for i, e in enumerate(entries) if is_backward(e)]
    if axes:
        x = x.do("flip", axis=tuple(axes))
        key = tuple([_mirrored(entry) if is_backward(entry) else entry for entry in key])
        while key and key[-1] in (ALL, ...) and ... not in key[:-1]:
            key = key[:-1]
        yield x.do("select", key=key) if any(e not in (ALL, ...) for e in key) else x
    elif all(entry in (ALL, ...) for entry in key):
        yield x


def _mirrored(entry: slice) -> slice:
    start, stop = (end if end is None else -1 - end for end in (entry.start, entry.stop))
    return slice(start or None, stop, None if entry.step == -1 else -entry.step)


@rule("hstack")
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
    if isinstance(size, Symbol) and count <= _FEW:  # right only if every sample has all the pieces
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
    if isinstance(length, int) and isinstance(size, int) and length <= 2 * _FEW * size:
        sizes = [min(size, length - at) for at in range(0, length or 1, size)]
        yield x.do("split_sizes", sizes=tuple(sizes), axis=axis)
    i = loop_name(x)
    piece = subscript(x, on_axes(x, {axis: slice(Symbol(i, ()), Symbol(f"{i} + {size}", ()))}))
    yield f"[{piece} for {i} in range(0, {length}, {size})]"


def loop_name(x: Term) -> str:
    name = "i"
    while name in x.writer.terms:
        name += "_"
    return name


def without_rest(x: Term, sizes: Sequence[Any], axis: int) -> tuple[Any, ...]:
    """With the -1 worked out."""
    return tuple([x.length(axis) - (sum(sizes) + 1) if n == -1 else n for n in sizes])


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


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis is None:
        axis = tuple(range(x.rank))
        yield x.do("flip", axis=axis) if axis else x
    elif not axis:
        yield x


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    a, b = axes
    if flipped := [(), (b,), (a, b), (a,)][k % 4]:
        x = x.do("flip", axis=flipped)
    yield x.do("swapaxes", axis1=a, axis2=b) if k % 2 else x


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    if x.writer.count == 1 and math.prod(x.shape) <= 1:
        yield x
    if axis is None:
        flat = x if x.has_rank and x.rank == 1 else x.do("flatten", start=0, end=-1)
        yield reshaped(flat.do("roll", shift=shift, axis=(0,)), x.lengths())
        return
    for by, along in zip(shift, axis, strict=True):
        length = x.length(along)
        is_short = isinstance(length, int) and isinstance(by, int) and abs(by) < length
        if cut := -by if is_short else -by % length:
            x = joined("concat", [sliced(x, along, cut), sliced(x, along, None, cut)], along)
    yield x


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    added = len(repetitions) - x.rank
    if added > 0:
        yield reshaped(x, [1] * added + x.shape).do("tile", repetitions=repetitions)
    elif added < 0:
        yield x.do("tile", repetitions=(1,) * -added + repetitions)
    elif all(count == 1 for count in repetitions):
        yield x


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    if axis is None:
        yield x.do("flatten", start=0, end=-1).do("repeat", repeats=repeats, axis=0)
    elif not isinstance(repeats, tuple):
        shape = (*x.lengths(0, axis), x.length(axis) * repeats, *_after(x, axis))
        after = x.counted(axis) + (x.counted(axis) >= 0)
        if 0 < repeats <= MAX_PIECES:
            yield joined("stack", [x] * repeats, after).do("reshape", shape=shape)
    else:
        yield x.do("take", indices=np.repeat(np.arange(len(repeats)), repeats), axis=axis)


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if axis is None:
        yield x.do("flatten", start=0, end=-1).do("take", indices=indices, axis=0)
    elif not indices.ndim:
        yield x.do("select", key=on_axes(x, {axis: int(indices)}))
    elif indices.ndim > 1 and indices.size:
        picked = x.do("take", indices=indices.ravel(), axis=axis)
        yield picked.do("unflatten", axis=axis, sizes=indices.shape)


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    """An axis at a time, as the array between slices of itself."""
    rows = dict(enumerate(every_axis(x, widths))) if None in widths else widths
    for axis, (before, after) in rows.items():
        assert axis is not None
        if before or after:
            x = _extended(x, axis, before, after, mode, value)
    yield x


def _extended(x: Term, axis: int, before: Any, after: Any, mode: str, value: Any) -> Term:
    length, skip = x.length(axis), int(mode == "reflect")
    if mode != "constant" and isinstance(length, int):
        is_periodic = mode != "edge" and max(before, after) > length - skip
        if is_periodic or before + length + after <= 2 * _FEW:
            indices = np.pad(np.arange(length), (before, after), mode)  # type: ignore[call-overload]
            return x.do("take", indices=indices, axis=axis)

    def margin(width: Any, is_first: bool) -> Term:
        if mode == "constant":
            shape = (*x.lengths(0, axis), width, *_after(x, axis))
            return x.filled(shape, value)
        if mode == "edge":
            edge = sliced(x, axis, None, 1) if is_first else sliced(x, axis, -1)
            return edge if width == 1 else edge.do("repeat", repeats=width, axis=axis)
        if is_first != (mode == "wrap"):
            part = sliced(x, axis, skip, skip + width)
        else:
            part = sliced(x, axis, -skip - width, -skip or None)
        return part if mode == "wrap" or width == 1 else part.do("flip", axis=(axis,))

    sides = [margin(before, True)] if before else [], [margin(after, False)] if after else []
    return joined("concat", [*sides[0], x, *sides[1]], axis)
