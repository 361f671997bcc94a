"""Flips, rolls, repeats, picks and pads in terms of other steps."""

import math
from typing import Any

import numpy as np

from restride._dialects.padding import MODES
from restride._port.translate.code import (
    MAX_LITERAL,
    MAX_PIECES,
    Ints,
    Widths,
    every_axis,
    on_axes,
    sliced,
    table,
)
from restride._port.translate.decompose.parts import joined, lengths_beyond, reshaped
from restride._port.translate.symbols import Spread, Unevaluated, require_listed
from restride._port.translate.writer import Proposals, Rules, Term

RULES = rule = Rules()
_SHORT_AXIS = 8  # which is padded by a table of its indices


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis is None:
        axis = tuple(range(x.rank))
        yield x.do("flip", axis=axis) if axis else x
    elif not axis:
        yield x


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    require_listed(axes)
    a, b = axes
    if flipped := [(), (b,), (a, b), (a,)][k % 4]:
        x = x.do("flip", axis=flipped)
    yield x.do("swapaxes", axis1=a, axis2=b) if k % 2 else x


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    if x.is_exact and math.prod(x.shape) <= 1:
        yield x
    require_listed(axis or ())
    if axis and len(shift) == 1 and isinstance(shifts := shift[0], Spread):  # one for each axis
        shift = shifts.items(len(axis))
    require_listed(shift)
    if not axis:
        shift = (sum(shift),)
        flat = x if x.has_rank and x.rank == 1 else x.do("flatten", start=0, end=-1)
        yield reshaped(flat.do("roll", shift=shift, axis=(0,)), x.lengths())
        return
    count = max(len(shift), len(axis))
    if len(shift) != len(axis):
        yield x.do("roll", shift=(shift * count)[:count], axis=(axis * count)[:count])
        return
    for by, along in zip(shift, axis, strict=True):
        length = x.length(along)
        is_short = isinstance(length, int) and isinstance(by, int) and abs(by) < length
        if cut := -by if is_short or length == 0 else -by % length:
            x = joined("concat", [sliced(x, along, cut), sliced(x, along, None, cut)], along)
    yield x


@rule()
def roll_halves(x: Term, axis: Ints | None, sign: int) -> Proposals:
    axis = tuple(range(x.rank)) if axis is None else axis
    require_listed(axis)
    halves = [x.length(each) // 2 for each in axis]
    yield x.do("roll", shift=tuple([n if sign > 0 else -n for n in halves]), axis=axis)


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    require_listed(repetitions)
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
        shape = (*x.lengths(0, axis), x.length(axis) * repeats, *lengths_beyond(x, axis))
        after = x.counted(axis) + (x.counted(axis) >= 0)
        if isinstance(repeats, int) and 0 < repeats <= MAX_PIECES:
            yield joined("stack", [x] * repeats, after).do("reshape", shape=shape)
        wide = (*x.lengths(0, axis), x.length(axis), repeats, *lengths_beyond(x, axis))
        yield (
            x.do("expand_dims", axis=(after,))
            .do("broadcast_to", shape=wide)
            .do("reshape", shape=shape)
        )
    elif all(isinstance(count, int) for count in repeats) and sum(repeats) <= MAX_LITERAL:
        yield x.do("take", indices=np.repeat(np.arange(len(repeats)), repeats), axis=axis)


@rule()
def take(x: Term, indices: Any, axis: int | None) -> Proposals:
    if axis is None:
        yield x.do("flatten", start=0, end=-1).do("take", indices=indices, axis=0)
    elif isinstance(indices, Unevaluated):
        yield x.do("select", key=on_axes(x, {axis: indices}))
    elif not indices.ndim:
        yield x.do("select", key=on_axes(x, {axis: int(indices)}))
    elif indices.ndim > 1 and indices.size:
        picked = x.do("take", indices=indices.ravel(), axis=axis)
        yield picked.do("unflatten", axis=axis, sizes=indices.shape)
    elif indices.size:
        yield x.do("select", key=on_axes(x, {axis: table(indices)}))


@rule()
def pad_last_first(x: Term, widths: Ints, mode: str, value: Any) -> Proposals:
    yield _flat_pad(x, range(-1, -1 - len(widths) // 2, -1), widths, mode, value)


@rule()
def pad_first_first(x: Term, widths: Ints, mode: str, value: Any) -> Proposals:
    yield _flat_pad(x, range(len(widths) // 2), widths, mode, value)


def _flat_pad(x: Term, axes: range, widths: Ints, mode: str, value: Any) -> Term:
    """A negative number crops."""
    require_listed(widths)
    mode, added, crops = MODES.get(mode, mode), {}, {}
    for axis, *pair in zip(axes, widths[::2], widths[1::2], strict=False):
        first, last = (-n if isinstance(n, int) and n < 0 else 0 for n in pair)
        if first or last:
            crops[axis] = slice(first or None, -last or None)
        if any(rest := (0 if first else pair[0], 0 if last else pair[1])):
            added[axis] = rest
    is_cropped_first = mode in ("constant", "wrap")
    if crops and is_cropped_first:
        x = x.do("select", key=on_axes(x, crops))
    if added:
        x = x.do("pad", widths=added, mode=mode, value=value)
    return x.do("select", key=on_axes(x, crops)) if crops and not is_cropped_first else x


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    """An axis at a time, as the array between slices of itself."""
    rows = dict(enumerate(every_axis(x, widths))) if None in widths else widths
    if any(isinstance(n, int) and n < 0 for pair in rows.values() for n in pair):
        return
    for axis, (before, after) in rows.items():
        assert axis is not None
        if before or after:
            x = _extended(x, axis, before, after, mode, value)
    yield x


def _extended(x: Term, axis: int, before: Any, after: Any, mode: str, value: Any) -> Term:
    length, skip = x.length(axis), int(mode == "reflect")
    if mode != "constant" and all(isinstance(n, int) for n in (length, before, after)):
        is_periodic = mode != "edge" and max(before, after) > length - skip
        if is_periodic or before + length + after <= _SHORT_AXIS:
            indices = np.pad(np.arange(length), (before, after), mode)  # type: ignore[call-overload]
            return x.do("take", indices=indices, axis=axis)

    def margin(width: Any, is_first: bool) -> Term:
        if mode == "constant":
            shape = (*x.lengths(0, axis), width, *lengths_beyond(x, axis))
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
