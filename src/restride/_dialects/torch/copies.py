"""torch's joins, reorderings and repeats."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import reduce
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, picking, scatter
from restride._dialects.common import rank_of, require_rank, shape_of
from restride._dialects.dtypes import DTYPES, dtype_of, is_floating
from restride._dialects.strides import in_c_order
from restride._dialects.torch.base import (
    BadValueError,
    IndexOrRuntimeError,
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
    dim_of,
    dims_of,
)
from restride._dialects.values import values_of
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, BoundsError, OperationError
from restride._ops.arguments import axis_of, integer
from restride._support.dtypes import name_of

_DType = np.dtype[Any]
_Category = IntEnum("_Category", "BOOL INTEGER FLOAT COMPLEX")


def promote_types(a: _DType, b: _DType) -> _DType:
    """Unlike NumPy, torch never widens a float for the sake of an integer."""
    if a == b:
        return a
    low, high = sorted((a, b), key=_category)
    names = {name_of(a), name_of(b)}
    has_wide_unsigned = any(t.kind == "u" and t.itemsize > 1 for t in (a, b))
    if any(name.startswith("float8") or name not in DTYPES for name in names) or (
        has_wide_unsigned and not is_floating(high)
    ):
        raise ArgumentError(f"dtypes {name_of(a)} and {name_of(b)} have no common dtype")
    if _category(low) < _Category.FLOAT <= _category(high):
        return high
    return np.promote_types(*[np.float32 if name_of(t) == "bfloat16" else t for t in (a, b)])


def _category(dtype: _DType) -> _Category:
    if is_floating(dtype):
        return _Category.FLOAT
    return {"b": _Category.BOOL, "c": _Category.COMPLEX}.get(dtype.kind, _Category.INTEGER)


def promoted(tensors: Sequence[Any]) -> list[Any]:
    if not tensors:
        raise ArgumentError("tensors must not be empty")
    dtype = reduce(promote_types, map(dtype_of, tensors))
    return [cast(x, dtype) for x in tensors]


@api("cat", "concat", "concatenate", spells="concat(axis=dim)")
def cat(tensors: Tensors, dim: Int = 0, *, out: NoOut = None) -> Any:
    """A tensor of shape (0,) may join any other. It affects only the result's dtype."""
    if not tensors:
        raise BadValueError("tensors must not be empty")
    if not all(map(rank_of, tensors)):
        raise ArgumentError("a tensor of rank 0 has no dimension to join on")
    tensors = promoted(tensors)
    others = [x for x in tensors if shape_of(x) != (0,)]
    return rs.concat(others, dim) if others else rs.concat(tensors, 0)


@api("stack", spells="stack(axis=dim)")
def stack(tensors: Tensors, dim: Int = 0, *, out: NoOut = None) -> Any:
    return rs.stack(promoted(tensors), dim)


def _stack_on(dim: int, raised: Callable[[Any], Any], *names: str) -> None:
    @api(*names, spells=f"{names[0]}()")
    def join(tensors: Tensors, *, out: NoOut = None) -> Any:
        tensors = [raised(x) for x in promoted(tensors)]
        return cat(tensors, min(dim, rank_of(tensors[0]) - 1))


_stack_on(0, lambda x: common.at_least(x, 2), "vstack", "row_stack")
_stack_on(1, lambda x: common.at_least(x, 1), "hstack")
_stack_on(2, lambda x: common.at_least(x, 3), "dstack")
_stack_on(1, common.as_column, "column_stack")


@both("flip", spells="flip(axis=dims)")
def flip(input: Tensor, dims: IntList) -> Any:
    dims_of(dims, input)
    return rs.flip(input, dims if rank_of(input) else ())


@api(".flip", means="flip(axis=dims)")
def _flip_spread(input: Tensor, *dims: Spread) -> Any:
    return flip(input, dims)


@both("fliplr", means="flip(axis=1)")
def fliplr(input: Tensor) -> Any:
    require_rank(input, 2)
    return rs.flip(input, 1)


@api(".__reversed__")
def _reversed(input: Tensor, /) -> Any:
    return flip(input, (0,))


@both("flipud", means="flip(axis=0)")
def flipud(input: Tensor) -> Any:
    require_rank(input, 1)
    return rs.flip(input, 0)


@both("rot90", spells="rot90(k, axes=dims)")
def rot90(input: Tensor, k: Int = 1, dims: IntList = (0, 1)) -> Any:
    require_rank(input, 2)
    if len(dims) != 2:
        raise ArgumentError(f"dims must name two dimensions, got {dims}")
    return rs.rot90(input, k, dims)


@both("roll", spells="roll(shift=shifts, axis=dims)")
def roll(input: Tensor, shifts: Ints, dims: Ints = ()) -> Any:
    if len(shifts) != (len(dims) or 1):
        raise ArgumentError(f"shifts {shifts} and dims {dims} differ in length")
    if 0 in shape_of(input):  # torch does not check dims for an empty input
        return rs.copy(input)
    return rs.roll(input, shifts, dims or None)


@both("tile", spells="tile(repetitions=dims)")
def tile(input: Tensor, dims: IntList) -> Any:
    """torch checks only the result's lengths, so an empty axis may have a negative count."""
    lengths = ((1,) * len(dims) + shape_of(input))[rank_of(input) :]
    counts = [count if n else max(count, 0) for count, n in zip(dims, lengths, strict=True)]
    return in_c_order(rs.tile(input, counts))


@api(".tile", means="tile(repetitions=dims)")
def _tile_spread(input: Tensor, *dims: Spread) -> Any:
    return tile(input, dims)


@api(".repeat", means="tile(repetitions=repeats)")
def repeat(input: Tensor, repeats: IntList) -> Any:
    if len(repeats) < rank_of(input):
        raise ArgumentError(f"repeats {repeats} needs a count for each dimension")
    return tile(input, repeats)


@api(".repeat", means="tile(repetitions=repeats)")
def _repeat_spread(input: Tensor, *repeats: Spread) -> Any:
    return repeat(input, repeats)


@both("repeat_interleave", spells="repeat(repeats, axis=dim)")
def _repeat_each(
    input: Tensor, repeats: Tensor, dim: OptionalInt = None, *, output_size: OptionalInt = None
) -> Any:
    counts, shape = _indices(repeats, "repeats"), shape_of(input)
    if 0 in (shape if dim is None else shape[dim_of(dim, input) :][:1]):
        counts = counts.clip(0)  # with nothing to repeat, torch never looks at them
    return picking.interleave(input, counts, dim, output_size)


@both("repeat_interleave", spells="repeat(repeats, axis=dim)")
def repeat_interleave(
    input: Tensor, repeats: Int, dim: OptionalInt = None, *, output_size: OptionalInt = None
) -> Any:
    if repeats < 0:
        raise IndexOrRuntimeError(f"repeats must not be negative, got {repeats}")
    return picking.interleave(input, repeats, dim, output_size)


def _indices(tensor: Any, name: str) -> np.ndarray[Any, Any]:
    if dtype_of(tensor) not in (DTYPES["int32"], DTYPES["int64"]):
        raise ArgumentError(f"{name} must be int32 or int64, not {name_of(dtype_of(tensor))}")
    return values_of(tensor, name).astype(np.int64)


@both(
    "index_select",
    refusals={BoundsError: IndexOrRuntimeError},
    spells="take(indices=index, axis=dim)",
)
def index_select(input: Tensor, dim: Int, index: Tensor, *, out: NoOut = None) -> Any:
    axis, table = dim_of(dim, input), _indices(index, "index")
    if table.ndim > 1:
        raise BoundsError(f"index must be a vector, not of shape {table.shape}")
    picking.check_positions(table, (shape_of(input) or (1,))[axis])
    if rank_of(input):
        return rs.take(input, table.ravel(), dim)
    if table.size != 1:
        raise ArgumentError("a tensor of rank 0 takes exactly one index")
    return rs.copy(input)


@both("take", spells="take(indices=index, axis=None)")
def take(input: Tensor, index: Tensor, *, out: NoOut = None) -> Any:
    return rs.take(input, _indices(index, "index"), None)


@both("gather", refusals={BoundsError: OperationError}, spells="gather(indices=index, axis=dim)")
def gather(
    input: Tensor, dim: Int, index: Tensor, *, sparse_grad: Any = False, out: NoOut = None
) -> Any:
    axis = dim_of(dim, input)
    if 0 in shape_of(index):  # torch checks nothing more, not even the dtype
        return common.empty_like(input, shape_of(index))
    table = _indices(index, "index")
    picking.check_positions(table, (shape_of(input) or (1,))[axis])
    return picking.gather_with_scalars(input, table, axis)


@both("slice_scatter")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: Int = 0,
    start: OptionalInt = None,
    end: OptionalInt = None,
    step: Int = 1,
) -> Any:
    slices = {axis_of(dim, rank_of(input), "dim"): slice(start, end, integer(step, "step", 1))}
    return scatter.into_slices(input, cast(src, dtype_of(input)), slices)


@both("select_scatter")
def select_scatter(input: Tensor, src: Tensor, dim: Int, index: Int) -> Any:
    axis = axis_of(dim, rank_of(input), "dim")
    length = shape_of(input)[axis]
    if not -length <= index < length:
        raise BoundsError(f"index {index} is outside a dimension of length {length}")
    if rank_of(src) != rank_of(input) - 1:
        raise ArgumentError("src must have one dimension fewer than the input")
    return slice_scatter(input, rs.expand_dims(src, axis), axis, index, index + 1 or None)


@both("diagonal_scatter")
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: Int = 0, dim1: Int = 0, dim2: Int = 1
) -> Any:
    dims_of((dim1, dim2), input, "the pair of dims")
    return scatter.into_diagonal(input, cast(src, dtype_of(input)), offset, dim1, dim2)


def _spectrum_shift(name: str, sign: int) -> None:
    @api(f"fft.{name}", means=f"roll_halves(axis=dim, sign={sign})")
    def shifted(input: Tensor, dim: OptionalInts = None) -> Any:
        dims = tuple(range(rank_of(input))) if dim is None else dim
        lengths = [shape_of(input)[axis_of(each, rank_of(input), "dim")] for each in dims]
        return roll(input, tuple([sign * (length // 2) for length in lengths]), dims)


_spectrum_shift("fftshift", 1)
_spectrum_shift("ifftshift", -1)
