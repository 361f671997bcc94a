"""Windows, blocks and formats in terms of reshapes, permutations, pads and slices."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from restride._ops.formats import FORMATS, N0, default_c0
from restride._port.translate.code import ALL, Ints, Pairs, on_axes, sliced, subscript
from restride._port.translate.decompose.parts import joined, padded, permuted, reshaped
from restride._port.translate.symbols import (
    Symbol,
    UnwritableError,
    ceiling,
    larger,
    require_listed,
)
from restride._port.translate.writer import LOOP, Proposals, Rules, Term

RULES = rule = Rules()
_FEW_TAPS = 4  # beyond which a comprehension reads better
_MAX_RANK = 6  # that every framework can permute


def regrouped(x: Term, parts: dict[Any, Any], groups: Sequence[Sequence[Any]]) -> Term:
    """Reshapes `x` to the axes `parts`, which has their lengths, and merges each of `groups`."""
    shape = [math.prod(parts[name] for name in group) for group in groups]
    names, order = list(parts), [name for group in groups for name in group]
    lengths = dict(parts)
    long_names, long_order = ([n for n in each if parts[n] != 1] for each in (names, order))
    if len(names) > _MAX_RANK or long_names == long_order:
        names, order = long_names, long_order
        for name in names[::-1]:  # axes that stay together are one
            at, to = names.index(name), order.index(name)
            if at and to and names[at - 1] == order[to - 1]:
                lengths[names[at - 1]] *= lengths[name]
                del names[at], order[to]
    while len(names) > _MAX_RANK:  # bring one axis to its place, and merge it with those before
        first, second = order[:2]
        for name, place in ((first, 0), (second, 1)):
            at = names.index(name)
            runs = [names[:place], names[place:at], [name], names[at + 1 :]]
            if at > place:
                x = reshaped(x, [math.prod(lengths[n] for n in run) for run in runs])
                x = permuted(x, (0, 2, 1, 3))
                names.insert(place, names.pop(at))
        lengths[first] *= lengths[second]
        del names[1], order[1]
    if names != order:
        x = permuted(reshaped(x, [lengths[n] for n in names]), [names.index(n) for n in order])
    return reshaped(x, shape)


def _cropped(x: Term, crops: Pairs) -> Term:
    ends = {i: slice(a or None, -b if b else None) for i, (a, b) in enumerate(crops, 1) if a or b}
    return x.do("select", key=on_axes(x, ends)) if ends else x


def _need_elements(x: Term) -> None:
    if x.is_exact and 0 in x.shape:
        raise UnwritableError("the input is empty")


@rule()
def batch_to_space_nd(x: Term, block_shape: Ints, crops: Pairs | None) -> Proposals:
    require_listed(block_shape)
    count = len(block_shape)
    if crops is None:
        yield x.do("batch_to_space_nd", block_shape=block_shape, crops=((0, 0),) * count)
        return
    if x.has_rank:
        _need_elements(x)
        parts: dict[Any, Any] = {(i, "block"): size for i, size in enumerate(block_shape, 1)}
        parts |= dict(enumerate(x.shape)) | {0: x.length(0) // math.prod(block_shape)}
        groups = [[i, (i, "block")] if 0 < i <= count else [i] for i in range(x.rank)]
        x = regrouped(x, parts, groups)
    else:
        batch = x.length(0) // math.prod(block_shape)
        shape = [batch, *[x.length(i) * size for i, size in enumerate(block_shape, 1)]]
        rest = x.lengths(count + 1)
        x = x.do("unflatten", axis=0, sizes=(*block_shape, batch))
        places = tuple(range(2, 2 * count + 1, 2))
        x = x.do("moveaxis", source=tuple(range(count)), destination=places)
        x = x.do("reshape", shape=(*shape, *rest))
    yield _cropped(x, crops)


@rule()
def space_to_batch_nd(x: Term, block_shape: Ints, paddings: Pairs | None) -> Proposals:
    require_listed(block_shape)
    if paddings is None:
        none = ((0, 0),) * len(block_shape)
        yield x.do("space_to_batch_nd", block_shape=block_shape, paddings=none)
        return
    blocked = range(1, len(block_shape) + 1)
    batch, rest = x.length(0), x.lengths(blocked.stop)
    counts = [(x.length(i) + sum(paddings[i - 1])) // block_shape[i - 1] for i in blocked]
    x = padded(x, 1, paddings)
    parts: dict[Any, Any] = {0: batch}
    for i in blocked:
        parts |= {i: counts[i - 1], (i, "block"): block_shape[i - 1]}
    if x.has_rank:
        _need_elements(x)
        parts |= dict(enumerate(rest, blocked.stop))
        first = [*[(i, "block") for i in blocked], 0]
        yield regrouped(x, parts, [first, *[[i] for i in range(1, x.rank)]])
    else:
        x = x.do("reshape", shape=(*parts.values(), *rest))
        places = tuple([2 * i for i in blocked])
        x = x.do("moveaxis", source=places, destination=tuple(range(len(blocked))))
        yield x.do("reshape", shape=(batch * math.prod(block_shape), *counts, *rest))


def _depth_axes(x: Term, layout: str) -> tuple[int, range]:
    first = layout == "channels_first"
    return (1, range(2, x.rank)) if first else (x.rank - 1, range(1, x.rank - 1))


def _depth_groups(
    x: Term, channel: int, spatial: range, order: str
) -> tuple[list[list[Any]], list[list[Any]]]:
    """The parts of each axis when the blocks are in the channels, and when they are in space."""
    cell: list[Any] = [(i, "block") for i in spatial]
    deep: list[list[Any]] = [[i] for i in range(x.rank)]
    deep[channel] = [*cell, channel] if order == "DCR" else [channel, *cell]
    return deep, [[i, (i, "block")] if i in spatial else [i] for i in range(x.rank)]


def _to_space(x: Term, block: int, channel: int, spatial: range, order: str) -> Term:
    _need_elements(x)
    deep, wide = _depth_groups(x, channel, spatial, order)
    lengths = dict(enumerate(x.shape)) | {channel: x.length(channel) // block ** len(spatial)}
    return regrouped(x, {name: lengths.get(name, block) for group in deep for name in group}, wide)


def _to_depth(x: Term, block: int, channel: int, spatial: range, order: str) -> Term:
    _need_elements(x)
    deep, wide = _depth_groups(x, channel, spatial, order)
    lengths = {i: n // block if i in spatial else n for i, n in enumerate(x.shape)}
    return regrouped(x, {name: lengths.get(name, block) for group in wide for name in group}, deep)


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    yield _to_space(x, block, *_depth_axes(x, layout), order)


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    yield _to_depth(x, block, *_depth_axes(x, layout), order)


@rule()
def pixel_shuffle(x: Term, block: int) -> Proposals:
    if not x.has_rank:
        batch, c, h, w = x.lengths(0, -3), x.length(-3) // block**2, x.length(-2), x.length(-1)
        x = x.do("reshape", shape=(*batch, c, block, block, h, w))
        x = x.do("moveaxis", source=(-4, -3), destination=(-3, -1))
        yield x.do("reshape", shape=(*batch, c, h * block, w * block))
    if x.rank == 4:
        yield x.do("depth_to_space", block=block, order="CRD", layout="channels_first")
    yield _to_space(x, block, x.rank - 3, range(x.rank - 2, x.rank), "CRD")


@rule()
def pixel_unshuffle(x: Term, block: int) -> Proposals:
    if not x.has_rank:
        batch, c, h, w = x.lengths(0, -3), x.length(-3), x.length(-2), x.length(-1)
        x = x.do("reshape", shape=(*batch, c, h // block, block, w // block, block))
        x = x.do("moveaxis", source=(-3, -1), destination=(-4, -3))
        yield x.do("reshape", shape=(*batch, c * block**2, h // block, w // block))
    if x.rank == 4:
        yield x.do("space_to_depth", block=block, order="CRD", layout="channels_first")
    yield _to_depth(x, block, x.rank - 3, range(x.rank - 2, x.rank), "CRD")


@rule()
def channel_shuffle(x: Term, groups: int, axis: int) -> Proposals:
    if x.is_exact and 0 in x.shape:
        yield x
    axis = x.counted(axis)
    split = x.do("unflatten", axis=axis, sizes=(groups, x.length(axis) // groups))
    other = axis + 1 if axis >= 0 else axis - 1
    yield split.do("swapaxes", axis1=axis, axis2=other).do("reshape", shape=tuple(x.lengths()))


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    require_listed(size, axis, step)
    if len(axis) != 1:
        size, step = (each * len(axis) if len(each) == 1 else each for each in (size, step))
        axis = tuple(map(x.counted, axis))
        for added, (width, along, hop) in enumerate(zip(size, axis, step, strict=True)):
            along = along if along >= 0 else along - added
            x = x.do("sliding_windows", size=(width,), axis=(along,), step=(hop,))
        yield x
        return
    (width,), (along,), (hop,) = size, axis, step
    length = x.length(along)
    count = (length - width) // hop + 1
    if width == 0:
        return
    if isinstance(width, Symbol) or (
        width > _FEW_TAPS and not (isinstance(count, int) and count < width)
    ):
        yield x.do("taps", size=width, axis=along, step=hop).do("stack", axis=-1)
        return
    if isinstance(count, int) and count < width:
        windows = [sliced(x, along, i * hop, i * hop + width) for i in range(count)]
        along = x.counted(along)
        stacked = joined("stack", windows, along if along >= 0 else along - 1)
        yield stacked.do("moveaxis", source=(along + (along >= 0),), destination=(-1,))
    taps = [sliced(x, along, i, i + 1 - width or None, hop) for i in range(width)]
    yield joined("stack", taps, -1)


@rule()
def taps(x: Term, size: Any, axis: int, step: Any) -> Proposals:
    ends = Symbol(LOOP), Symbol(f"{x.length(axis) - size + 1} + {LOOP}")
    tap = subscript(x, on_axes(x, {axis: slice(*ends, None if step == 1 else step)}))
    yield f"[{tap} for {LOOP} in range({size})]"


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    if any(map(any, padding)):
        arguments = {"size": size, "stride": stride, "dilation": dilation}
        yield padded(x, 2, padding).do("im2col", **arguments, padding=((0, 0), (0, 0)))
    _need_elements(x)
    batch, channels = x.length(0), x.length(1)
    spans = tuple([(n - 1) * spread + 1 for n, spread in zip(size, dilation, strict=True)])
    x = x.do("sliding_windows", size=spans, axis=(2, 3), step=stride)
    if dilation != (1, 1):
        x = x.do("select", key=(..., *[ALL if n == 1 else slice(None, None, n) for n in dilation]))
    shape = (batch, channels * math.prod(size), -1)
    yield permuted(x, (0, 1, 4, 5, 2, 3)).do("reshape", shape=shape)


class _Format(NamedTuple):
    names: list[str]  # of the plain axes
    blocks: dict[str, Any]  # the length of a block, for those that are cut into blocks
    parts: dict[str, Any]  # each part's length; a capital counts the blocks of its axis
    groups: list[list[str]]  # the parts of each stored axis


def _format(name: str, shape: Sequence[Any], c0: Any) -> _Format:
    plain, stored = FORMATS[name]
    letters = plain.lstrip("*")
    leading = [str(i) for i in range(len(shape) - len(letters))]
    blocks = {"c": c0, "n": N0} if "N" in stored else {"c": c0}
    parts = {}
    for axis, length in zip([*leading, *letters], shape, strict=True):
        if axis in blocks:
            parts[axis.upper()] = ceiling(length, blocks[axis])
        parts[axis] = blocks.get(axis, length)
    groups = [[i] for i in leading] + list(map(list, stored))
    return _Format([*leading, *letters], blocks, parts, groups)


@rule()
def to_format(x: Term, format: str, c0: int | None) -> Proposals:
    _need_elements(x)
    c0 = c0 or default_c0(x.dtype.itemsize)
    names, blocks, parts, groups = _format(format, x.shape, c0)
    extra = [-n % blocks.get(name, 1) for name, n in zip(names, x.shape, strict=True)]
    yield regrouped(padded(x, 0, [(0, width) for width in extra]), parts, groups)


@rule()
def from_format(x: Term, format: str, shape: Ints) -> Proposals:
    _need_elements(x)
    require_listed(shape)
    names, blocks, parts, groups = _format(format, shape, larger(x.length(-1), 1))
    stored = {name: parts[name] for group in groups for name in group}
    x = regrouped(x, stored, [[name.upper(), name] if name in blocks else [name] for name in names])
    ends = {i: slice(n) for i, n in enumerate(shape) if x.length(i) != n}
    yield x.do("select", key=on_axes(x, ends)) if ends else x
