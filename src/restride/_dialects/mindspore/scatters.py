"""MindSpore's copies of a tensor with one part replaced."""

from typing import Any

from restride import _ops as rs
from restride._dialects import scatter
from restride._dialects.common import rank_of, require_one_dtype, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Tensor
from restride._dialects.mindspore.base import OptionalPlainInt, PlainInt, api
from restride._dialects.torch.copies import promote_types
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, OperationError
from restride._ops.arguments import axis_of, integer


@api("ops.slice_scatter", ".slice_scatter")
def slice_scatter(
    input: Tensor,
    src: Tensor,
    axis: PlainInt = 0,
    start: OptionalPlainInt = None,
    end: OptionalPlainInt = None,
    step: PlainInt = 1,
) -> Any:
    require_one_dtype([input, src], OperationError)
    axis = axis_of(axis, rank_of(input))
    integer(start or 0, "start", -shape_of(input)[axis])
    slices = {axis: slice(start, end, integer(step, "step", 1))}
    return scatter.into_slices(input, src, slices)


@api("ops.select_scatter", ".select_scatter")
def select_scatter(input: Tensor, src: Tensor, axis: PlainInt, index: PlainInt) -> Any:
    axis = axis_of(axis, rank_of(input))
    if not -shape_of(input)[axis] <= index < shape_of(input)[axis]:
        raise ArgumentError(f"index {index} is outside axis {axis}")
    return slice_scatter(input, rs.expand_dims(src, axis), axis, index, index + 1 or None)


@api("ops.diagonal_scatter", ".diagonal_scatter")
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: PlainInt = 0, dim1: PlainInt = 0, dim2: PlainInt = 1
) -> Any:
    dtype = promote_types(dtype_of(input), dtype_of(src))
    return scatter.into_diagonal(cast(input, dtype), cast(src, dtype), offset, dim1, dim2)
