"""Reshapes, permutations and slices in terms of other steps."""

import math
from operator import index
from typing import Any

from restride._port.translate.code import ALL, Ints, is_backward, is_pick, on_axes, sliced
from restride._port.translate.decompose.parts import lengths_beyond, permuted, reshaped
from restride._port.translate.meanings import read_table
from restride._port.translate.symbols import Symbol, is_listed, require_listed, smaller
from restride._port.translate.writer import Proposals, Rules, Term

RULES = rule = Rules()


@rule()
def contiguous(x: Term) -> Proposals:
    """For a target in which no call depends on strides."""
    yield x


@rule()
def reshape_keeping_zeros(x: Term, shape: Ints) -> Proposals:
    yield x.do("reshape", shape=tuple([x.length(i) if n == 0 else n for i, n in enumerate(shape)]))


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    before, after = x.lengths(0, start), lengths_beyond(x, end)
    if x.is_exact and (before or after):
        merged = math.prod(x.shape[start : end + 1 or None])
        yield x.do("reshape", shape=(*before, merged, *after))
    few = x.lengths(start, None if end == -1 else end + 1)
    if (
        len(few) == 2 and is_listed(few) and (before or after)
    ):  # a -1 would not do for an empty batch
        yield x.do("reshape", shape=(*before, few[0] * few[1], *after))
    yield x.do("reshape", shape=(*before, -1, *after))


@rule()
def unflatten(x: Term, axis: int, sizes: Ints) -> Proposals:
    if x.is_exact and 0 in x.shape and -1 in sizes:
        sizes = tuple([x.length(axis) // -math.prod(sizes) if n == -1 else n for n in sizes])
    yield x.do("reshape", shape=(*x.lengths(0, axis), *sizes, *lengths_beyond(x, axis)))


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis == ():
        yield x
    if axis is not None:
        removed = set(map(index, map(x.counted, axis)))
        yield reshaped(x, [n for i, n in enumerate(x.shape) if i not in removed])


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    """Those axes whose length is 1."""
    require_listed(axes)
    if x.has_rank and not x.rank:
        yield x
    if all(isinstance(x.length(axis), int) for axis in axes):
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
    a, b = index(x.counted(axis1)), index(x.counted(axis2))
    yield permuted(x, [{a: b, b: a}.get(i, i) for i in range(x.rank)])


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    old, new = ([index(x.counted(axis)) for axis in axes] for axes in (source, destination))
    moved = dict(zip(new, old, strict=True))
    others = (i for i in range(x.rank) if i not in moved.values())
    yield permuted(x, [moved[i] if i in moved else next(others) for i in range(x.rank)])


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    if -1 in shape:
        require_listed(shape[shape.index(-1) :])
        kept = [x.length(i - len(shape)) if n == -1 else n for i, n in enumerate(shape)]
        yield x.do("broadcast_to", shape=tuple(kept))
    elif x.has_rank and repr(x.shape) == repr(list(shape)):
        yield x


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    """Every so many elements of the two axes, flattened."""
    rows, columns = x.length(axis1), x.length(axis2)
    count = smaller(rows - max(-offset, 0), columns - max(offset, 0))
    if isinstance(count, Symbol) or count > 0:
        start = offset if offset > 0 else -offset * columns
        x = x.do("moveaxis", source=(axis1, axis2), destination=(-2, -1))
        flat = x.do("flatten", start=-2, end=-1)
        yield sliced(flat, -1, start, start + (count - 1) * (columns + 1) + 1, columns + 1)


@rule()
def narrow(x: Term, axis: int, start: Any, length: Any) -> Proposals:
    stop = start + length
    if isinstance(stop, int):
        yield sliced(x, axis, start, None if start < 0 and stop == 0 else stop)
        return
    if isinstance(start, Symbol) or start >= 0:
        yield sliced(x, axis, start, stop)
    yield sliced(sliced(x, axis, start), axis, None, length)  # for a start that counts from the end


@rule()
def pick(x: Term, axis: int, index: Any) -> Proposals:
    yield x.do("select", key=on_axes(x, {axis: index}))


@rule()
def slice_axes(x: Term, axes: Ints, starts: Ints, stops: Ints, steps: Ints | None) -> Proposals:
    require_listed(axes, starts, stops, steps or ())
    hops = [None if step == 1 else step for step in steps or [1] * len(axes)]
    slices = map(
        slice, [n or (0 if hop else None) for n, hop in zip(starts, hops, strict=True)], stops, hops
    )
    yield x.do("select", key=on_axes(x, dict(zip(axes, slices, strict=True))))


@rule("select")
def select_by_take(x: Term, key: tuple[Any, ...]) -> Proposals:
    """One list or tensor in the key becomes a `take`, after the rest of the key."""
    places = [i for i, entry in enumerate(key) if is_pick(entry)]
    if len(places) != 1:
        return
    before, entry, after = key[: places[0]], key[places[0]], key[places[0] + 1 :]
    from_end = ... in before
    kept = sum(e is None or isinstance(e, slice) for e in (after if from_end else before))
    if any(e not in (ALL, ...) for e in (*before, *after)):
        x = x.do("select", key=(*before, ALL, *after))
    indices = read_table(entry)
    yield x.do("take", indices=indices, axis=-1 - kept if from_end else kept)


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
