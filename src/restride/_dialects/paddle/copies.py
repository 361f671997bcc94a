"""Paddle's joins, reorderings and repeats."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, picking, scatter
from restride._dialects.common import rank_of, require_rank, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Text, checked, is_tensor
from restride._dialects.limits import COMPLEX, NARROW, Limit
from restride._dialects.paddle import traps, unchecked
from restride._dialects.paddle.base import (
    INPUT,
    INPUT_DIM,
    Int,
    IntList,
    Ints,
    NoOut,
    OptionalInt,
    OptionalInts,
    Spread,
    Tensor,
    Tensors,
    api,
    both,
)
from restride._dialects.values import values_of
from restride._dispatch.arrays import cast, inspect_array
from restride._errors import ArgumentError, ArgumentTypeError, OperationError
from restride._ops.arguments import axes_of, axis_of, integer

_WIDE_ONLY = Limit(NARROW)
_JOIN_NAMES = {"tensors": "x", "dim": "axis"}
_Index = Annotated[Any, checked("a tensor", is_tensor)]  # anything else may suit the next overload


@api("concat", "cat", "concatenate", aliases=_JOIN_NAMES, spells="concat(axis)")
def concat(x: Tensors, axis: Int = 0, name: Any = None, *, out: NoOut = None) -> Any:
    return rs.concat(x, axis)


@api("stack", aliases=_JOIN_NAMES, spells="stack(axis)")
def stack(x: Tensors, axis: Int = 0, name: Any = None, *, out: NoOut = None) -> Any:
    return rs.stack(x, axis)


def _stack(join: Callable[[Sequence[Any]], Any], *paths: str) -> None:
    @api(*paths, spells=f"{paths[0]}()")
    def stack_with(x: Tensors, name: Any = None) -> Any:
        return join(x)


_stack(common.hstack, "hstack")
_stack(common.vstack, "vstack", "row_stack")
_stack(common.dstack, "dstack")
_stack(common.column_stack, "column_stack")


@both("flip", "reverse", limits=[_WIDE_ONLY], spells="flip(axis)")
def flip(x: Tensor, axis: Ints, name: Any = None) -> Any:
    """An axis named twice is flipped once. It is refused only if the two are adjacent."""
    if any(a == b for a, b in pairwise(axis)):
        raise ArgumentError(f"axis {axis} names an axis twice")
    return rs.flip(x, sorted({axis_of(each, rank_of(x)) for each in axis}))


@both("rot90", limits=[_WIDE_ONLY], spells="rot90(k, axes)")
def rot90(x: Tensor, k: Int = 1, axes: IntList = (0, 1), name: Any = None) -> Any:
    require_rank(x, 2)
    return rs.rot90(x, k, axes)


@both(
    "roll",
    aliases={**INPUT, "dims": "axis"},
    limits=[_WIDE_ONLY],
    spells="roll(shift=shifts, axis)",
)
def roll(x: Tensor, shifts: Ints, axis: OptionalInts = None, name: Any = None) -> Any:
    if len(shifts) != (len(axis or ()) or 1):
        raise ArgumentError(f"shifts {shifts} and axis {axis} differ in length")
    return rs.roll(x, shifts, axis or None)


@both(
    "tile",
    aliases={**INPUT, "dims": "repeat_times"},
    limits=[Limit(max_rank=7)],
    spells="tile(repetitions=repeat_times)",
)
def tile(x: Tensor, repeat_times: Ints, name: Any = None) -> Any:
    return rs.tile(x, repeat_times)


@api(".repeat", means="tile(repetitions=repeats)")
def repeat(input: Tensor, repeats: IntList) -> Any:
    return rs.tile(input, repeats)


@api(".repeat", means="tile(repetitions=repeats)")
def _repeat_spread(input: Tensor, *repeats: Spread) -> Any:
    return rs.tile(input, repeats)


@both("repeat_interleave", aliases=INPUT_DIM, spells="repeat(repeats, axis)")
def _repeat_each(
    x: Tensor,
    repeats: _Index,
    axis: OptionalInt = None,
    name: Any = None,
    *,
    output_size: OptionalInt = None,
) -> Any:
    counts = np.atleast_1d(_table(repeats, "repeats"))
    length = inspect_array(x).size if axis is None else shape_of(x)[axis_of(axis, rank_of(x))]
    if counts.shape != (length,):
        raise ArgumentError(f"repeats needs {length} counts, not shape {counts.shape}")
    return picking.interleave(x, counts, axis, output_size)


@both(
    "repeat_interleave",
    aliases=INPUT_DIM,
    limits=[Limit(f"bool {NARROW} {COMPLEX}")],
    spells="repeat(repeats, axis)",
)
def repeat_interleave(
    x: Tensor,
    repeats: Int,
    axis: OptionalInt = None,
    name: Any = None,
    *,
    output_size: OptionalInt = None,
) -> Any:
    return picking.interleave(x, integer(repeats, "repeats", 1), axis, output_size)


def _table(tensor: Any, name: str = "index") -> np.ndarray[Any, Any]:
    table = values_of(tensor, name)
    if table.size and table.dtype not in (np.int32, np.int64):
        raise ArgumentTypeError(f"{name} must be int32 or int64, not {table.dtype}")
    return table.astype(np.int64)


def _vector(table: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if table.shape[1:] not in ((), (1,)) or not table.ndim:
        raise ArgumentError(f"index must be a vector or one column, not of shape {table.shape}")
    return table.ravel()


@both(
    "index_select",
    aliases=INPUT_DIM,
    traps=[traps.UNCHECKED_SELECT],
    limits=[_WIDE_ONLY],
    spells="take(indices=index, axis)",
)
def index_select(
    x: Tensor, index: _Index, axis: Int = 0, name: Any = None, *, out: NoOut = None
) -> Any:
    return rs.take(x, _vector(_table(index)), axis)


@both("index_select", means="take(indices=index, axis=dim)")
def _index_select_by_dim(input: Tensor, dim: Int, index: _Index, *, out: NoOut = None) -> Any:
    return index_select(input, index, dim)


@both(
    "gather",
    traps=[traps.UNCHECKED_GATHER],
    means="take(indices=index, axis) | take(indices=index, axis=0)",
)
def gather(
    x: Tensor, index: _Index, axis: OptionalInt = None, name: Any = None, out: NoOut = None
) -> Any:
    table = _table(index)
    return rs.take(x, _vector(table) if table.ndim else table, axis or 0)


@both("gather", spells="gather(indices=index, axis=dim)")
def _gather_elements(input: Tensor, dim: Int, index: _Index, out: NoOut = None) -> Any:
    return picking.gather(input, _table(index), axis_of(dim, rank_of(input), "dim"))


@both("take", traps=[unchecked.TAKE_WRAPS_TWICE])
def take(x: Tensor, index: _Index, mode: Text = "raise", name: Any = None) -> Any:
    if dtype_of(index).kind != "i":
        raise ArgumentTypeError(f"index must hold integers, not {dtype_of(index)}")
    return rs.take(x, picking.brought_inside(_table(index), inspect_array(x).size, mode), None)


@both("slice_scatter", traps=[traps.UNPAIRED_BOUNDS])
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: Ints,
    starts: Ints,
    ends: Ints,
    strides: Ints,
    name: Any = None,
) -> Any:
    """`value` is converted to `x`'s dtype, and broadcast to the slice."""
    require_rank(x, 1)
    if not len(axes) == len(starts) == len(ends) == len(strides) or 0 in strides:
        raise ArgumentError("each axis needs a start, an end and a stride that is not 0")
    named = axes_of(axes, rank_of(x), "axes")
    slices = dict(zip(named, map(slice, starts, ends, strides), strict=True))
    place = [len(range(n)[slices.get(i, slice(None))]) for i, n in enumerate(shape_of(x))]
    if 0 in shape_of(x):  # then the values are never looked at
        return rs.copy(x)
    extra = rank_of(value) - rank_of(x)
    if extra > 0:
        value = rs.squeeze(value, range(extra))
    if list(shape_of(value)) != place:
        value = rs.broadcast_to(value, place)
    return scatter.into_slices(x, cast(value, dtype_of(x)), slices)


@both("diagonal_scatter", traps=[traps.REINTERPRETED])
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, name: Any = None
) -> Any:
    common.require_one_dtype([x, y], ArgumentError)
    return scatter.into_diagonal(x, y, offset, axis1, axis2)


@both("select_scatter", traps=[unchecked.SCATTER_OUTSIDE])
def select_scatter(x: Tensor, values: Tensor, axis: Int, index: Int, name: Any = None) -> Any:
    shape, axis = shape_of(x), axis_of(axis, rank_of(x))
    if shape_of(values) != (*shape[:axis], *shape[axis + 1 :]):
        raise OperationError(f"values must have the shape of one slice of axis {axis}")
    start = int(picking.from_start(np.array(index), shape[axis]))
    part = rs.expand_dims(cast(values, dtype_of(x)), axis)
    return scatter.into_slices(x, part, {axis: slice(start, start + 1)})


def _spectrum_shift(path: str, sign: int) -> None:
    @api(path, aliases=INPUT | {"dim": "axes"}, traps=[traps.ONE_AXIS_SHIFT], limits=[_WIDE_ONLY])
    def shifted(x: Tensor, axes: OptionalInts = None, name: Any = None) -> Any:
        axes = tuple(range(rank_of(x))) if axes is None else axes
        lengths = [shape_of(x)[axis_of(axis, rank_of(x))] for axis in axes]
        return roll(x, tuple([sign * (length // 2) for length in lengths]), axes)


_spectrum_shift("fft.fftshift", 1)
_spectrum_shift("fft.ifftshift", -1)
