"""Paddle's slices and splits."""

from collections.abc import Sequence
from typing import Annotated, Any

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, require_rank, shape_of
from restride._dialects.kinds import Kind
from restride._dialects.limits import COMPLEX, Limit
from restride._dialects.paddle import memory, traps
from restride._dialects.paddle.base import (
    INPUT_DIM,
    Int,
    IntList,
    OptionalInt,
    OptionalIntList,
    Tensor,
    api,
    both,
    read_int_list,
)
from restride._errors import ArgumentError, ArgumentTypeError, Error
from restride._ops.arguments import axis_of, integer, shown
from restride._ops.picks import select


def _int_or_list(refusal: type[Error]) -> Kind:
    def read(value: Any, name: str) -> int | tuple[int, ...]:
        if isinstance(value, list | tuple):
            return read_int_list(value, name)
        if not isinstance(value, int):
            raise refusal(f"{name} must be an int, or a list or tuple of them, not {shown(value)}")
        return int(value)

    return Kind("int or ints", read)


def _axes(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, list | tuple) or not value:
        raise ArgumentError(f"{name} must be a list of at least one axis, not {shown(value)}")
    return read_int_list(value, name)


SPLIT_DTYPES = Limit(f"int16 {COMPLEX}")
_SLICE_RANK = Limit(max_rank=6)
_Cuts = Annotated[int | tuple[int, ...], _int_or_list(ArgumentError)]
Sizes = Annotated[int | tuple[int, ...], _int_or_list(ArgumentTypeError)]
_Axes = Annotated[tuple[int, ...], Kind("ints", _axes)]


def _sliced(x: Any, axes: Sequence[int], *bounds: Sequence[int]) -> Any:
    """If an axis is named twice, the starts add up and the last slice gives the length."""
    if any(len(each) != len(axes) for each in bounds):
        raise ArgumentError(f"each list needs an entry for each of axes {tuple(axes)}")
    shape = shape_of(x)
    spans = [range(length) for length in shape]
    for axis, *ends in zip(axes, *bounds, strict=True):
        if ends[2:] == [0]:
            raise ArgumentError("strides must not hold 0")
        axis = axis_of(axis, len(shape))
        old, new = spans[axis], range(shape[axis])[slice(*ends)]
        start, step = old.start + (new.start if new else 0) * old.step, old.step * new.step
        spans[axis] = span = range(start, start + len(new) * step, step)
        if span and not (0 <= span[0] < shape[axis] and 0 <= span[-1] < shape[axis]):
            raise ArgumentError(f"axis {axis} is named twice, and the slices together leave it")
    return select(x, tuple(map(_as_slice, spans, shape)))


def _as_slice(span: range, length: int) -> slice:
    if not span or span == range(length):
        return slice(None if span else 0)
    return slice(span.start, span.stop if span.stop >= 0 else None, span.step)


@both(
    "slice",
    traps=[traps.MISSING_AXIS, traps.REPEATED_AXIS],
    means="slice_axes(axes, starts, stops=ends, steps=None)",
)
def _slice(input: Tensor, axes: _Axes, starts: IntList, ends: IntList) -> Any:
    return _sliced(input, axes, starts, ends)


@both("strided_slice", means="slice_axes(axes, starts, stops=ends, steps=strides)")
def strided_slice(
    x: Tensor, axes: IntList, starts: IntList, ends: IntList, strides: IntList, name: Any = None
) -> Any:
    return _sliced(x, [integer(axis, "each axis", 0) for axis in axes], starts, ends, strides)


@both("narrow", traps=[memory.NARROWED_SLICE], means="narrow(axis=dim, start, length)")
def narrow(input: Tensor, dim: Int, start: Int, length: Int) -> Any:
    return rs.narrow(input, dim, start, length)


@api("crop", traps=[traps.UNCHECKED_CROP])
def crop(
    x: Tensor, shape: OptionalIntList = None, offsets: OptionalIntList = None, name: Any = None
) -> Any:
    require_rank(x, 1)
    old = shape_of(x)
    shape = old if shape is None else shape
    offsets = (0,) * len(old) if offsets is None else offsets
    if not len(shape) == len(offsets) == len(old):
        raise ArgumentError("shape and offsets each need an entry for each axis")
    for axis, (length, offset) in enumerate(zip(shape, offsets, strict=True)):
        start = integer(offset, "each offset", 0)
        x = rs.narrow(x, axis, start, old[axis] - start if length == -1 else length)
    return x


@both(
    "split",
    traps=[traps.NEGATIVE_COUNT, traps.UNCHECKED_SIZES],
    limits=[SPLIT_DTYPES],
    spells="split_evenly(count=num_or_sections, axis) | split_sizes(sizes=num_or_sections, axis)",
    gives_view=False,
)
def split(x: Tensor, num_or_sections: Sizes, axis: Int = 0, name: Any = None) -> list[Any]:
    """A number is how many pieces; a list holds their sizes."""
    if isinstance(num_or_sections, int):
        return list(common.split_evenly(x, num_or_sections, axis))
    pieces = list(rs.split(x, sizes=num_or_sections, axis=axis))
    if -1 in num_or_sections and shape_of(pieces[num_or_sections.index(-1)])[axis] == 0:
        raise ArgumentError(f"sizes {num_or_sections} leave nothing for the -1")
    return pieces


@api(".split_with_sizes", means="split_sizes(sizes=split_sizes, axis=dim)")
def split_with_sizes(x: Tensor, split_sizes: IntList, dim: Int = 0) -> list[Any]:
    return split(x, tuple([integer(size, "each size", 0) for size in split_sizes]), dim)


@both(
    "chunk",
    aliases=INPUT_DIM,
    limits=[SPLIT_DTYPES],
    spells="split_evenly(count=chunks, axis) | chunk(count=chunks, axis)",
    gives_view=False,
)
def chunk(x: Tensor, chunks: Int, axis: Int = 0, name: Any = None) -> list[Any]:
    return list(common.split_evenly(x, chunks, axis))


_CUT_NAMES = dict.fromkeys(("indices_or_sections", "indices", "sections"), "num_or_indices")


@both(
    "tensor_split",
    aliases=INPUT_DIM | _CUT_NAMES,
    traps=[traps.wraps_twice("tensor_split")],
    limits=[_SLICE_RANK],
    spells="sections(count=num_or_indices, axis) | cut_at(indices=num_or_indices, axis)",
)
def tensor_split(x: Tensor, num_or_indices: _Cuts, axis: Int = 0, name: Any = None) -> list[Any]:
    return list(rs.tensor_split(x, num_or_indices, axis))


def _split_on(path: str, axis: int, least_rank: int) -> None:
    @both(
        path,
        traps=[traps.wraps_twice(path, axis)],
        limits=[_SLICE_RANK],
        spells=f"{path}(cuts=num_or_indices)",
    )
    def split_on(x: Tensor, num_or_indices: _Cuts, name: Any = None) -> list[Any]:
        require_rank(x, least_rank)
        return tensor_split(x, num_or_indices, min(axis, rank_of(x) - 1))


_split_on("vsplit", 0, 2)
_split_on("hsplit", 1, 1)
_split_on("dsplit", 2, 3)


@both("unbind", aliases={"dim": "axis"}, spells="unstack(axis)")
def unbind(input: Tensor, axis: Int = 0) -> list[Any]:
    return list(rs.unstack(input, axis))


@both("unstack", means="unstack(axis)")
def unstack(x: Tensor, axis: Int = 0, num: OptionalInt = None) -> list[Any]:
    length = shape_of(x)[axis_of(axis, rank_of(x))]
    if num not in (None, 0, length):
        raise ArgumentError(f"num is {num}, but axis {axis} has length {length}")
    return [] if num == 0 else unbind(x, axis)
