"""torch's scatters and masks, and its other functions that take a tensor of indices."""

from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import picking, placing, selecting, strides
from restride._dialects.common import (
    at_least,
    rank_of,
    require_one_dtype,
    shape_of,
)
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Number, OptionalNumber
from restride._dialects.proxy import refuse
from restride._dialects.table import Trap
from restride._dialects.torch.base import (
    DIALECT,
    IndexOrRuntimeError,
    Int,
    IntList,
    NoOut,
    OptionalInt,
    Tensor,
    both,
    dim_of,
    fill_for,
    python_api,
)
from restride._dialects.torch.views import as_strided
from restride._dispatch.arrays import cast, inspect_array
from restride._errors import ArgumentError, BoundsError, TraceError
from restride._plan.work import Indices
from restride._support.language import Phrase

_EITHER: Any = {BoundsError: IndexOrRuntimeError, ArgumentError: IndexOrRuntimeError}
WRAPPED_INDEX = Trap(
    Phrase(
        "An index outside its dimension is not refused: it wraps round.",
        "超出维度范围的下标不会被拒绝，而是回绕到该维度之内。",
    ),
    Phrase("an index lies outside its dimension", "下标超出所在维度的范围"),
    "torch.take_along_dim(x, torch.tensor([[3]]), 1)",
    {"x": (2, 3)},
    lambda a: placing.names_outside(a["indices"], a["input"], a["dim"]),
)


def _shaped_as(result: Any, input: Any) -> Any:
    """torch treats a tensor of rank 0 as a vector of one element."""
    return result if rank_of(input) else rs.reshape(result, ())


def _int64_table(tensor: Any, name: str) -> Indices:
    if dtype_of(tensor) != np.int64:
        raise ArgumentError(f"{name} must be int64, not {dtype_of(tensor)}")
    return placing.index_table(tensor, name)


def _scatter(input: Any, dim: int, index: Any, values: Any, reduce: Any) -> Any:
    if reduce is not None:
        refuse(f"arithmetic (scatter with reduce={reduce!r})")
    x, axis = at_least(input, 1), dim_of(dim, input)
    if 0 in shape_of(index):  # torch checks nothing more
        return rs.copy(input)
    table = np.atleast_1d(placing.index_table(index, "index"))
    picking.check_positions(table, shape_of(x)[axis])
    return _shaped_as(placing.scatter_elements(x, table, values, axis), input)


@both("scatter", refusals=_EITHER)
def scatter(
    input: Tensor, dim: Int, index: Tensor, src: Tensor, *, reduce: Any = None, out: NoOut = None
) -> Any:
    require_one_dtype([input, src], ArgumentError)
    if 0 not in (shape := shape_of(index)):
        src = placing.corner(at_least(src, 1), shape or (1,), "src")
    return _scatter(input, dim, index, src, reduce)


@both("scatter", refusals=_EITHER)
def _scatter_number(
    input: Tensor, dim: Int, index: Tensor, value: Number, *, reduce: Any = None, out: NoOut = None
) -> Any:
    return _scatter(input, dim, index, fill_for(value, input), reduce)


def _vector(index: Any) -> Indices:
    table = _int64_table(index, "index")
    if table.ndim > 1:
        raise BoundsError(f"index must be a vector, not of shape {table.shape}")
    return table.ravel()


@both("index_copy", refusals=_EITHER)
def index_copy(input: Tensor, dim: Int, index: Tensor, source: Tensor, *, out: NoOut = None) -> Any:
    require_one_dtype([input, source], ArgumentError)
    x, source, axis = at_least(input, 1), at_least(source, 1), dim_of(dim, input)
    table, shape = _vector(index), shape_of(x)
    if shape_of(source) != (wanted := (*shape[:axis], len(table), *shape[axis + 1 :])):
        raise ArgumentError(f"source has shape {shape_of(source)}, and must have {wanted}")
    picking.check_positions(table, shape[axis])
    return _shaped_as(placing.scatter_slices(x, table, source, axis), input)


def _one_value(value: Any, input: Any) -> Any:
    """A tensor stays a tensor, so that it gets its gradient."""
    if rank_of(value):
        raise ArgumentError(f"value must have rank 0, not shape {shape_of(value)}")
    return cast(value, dtype_of(input))


def _fill_slices(input: Any, dim: int, index: Any, value: Any) -> Any:
    result = placing.scatter_slices(at_least(input, 1), _vector(index), value, dim_of(dim, input))
    return _shaped_as(result, input)


@both("index_fill", refusals=_EITHER)
def _index_fill_from(input: Tensor, dim: Int, index: Tensor, value: Tensor) -> Any:
    return _fill_slices(input, dim, index, _one_value(value, input))


@both("index_fill", refusals=_EITHER)
def index_fill(input: Tensor, dim: Int, index: Tensor, value: Number) -> Any:
    return _fill_slices(input, dim, index, fill_for(value, input))


@both("masked_fill")
def _masked_fill_from(input: Tensor, mask: Tensor, value: Tensor) -> Any:
    return placing.fill_masked(input, placing.mask_of(mask), _one_value(value, input))


@both("masked_fill", spells="masked_fill(mask, value)")
def masked_fill(input: Tensor, mask: Tensor, value: Number) -> Any:
    return placing.fill_masked(input, placing.mask_of(mask), fill_for(value, input))


@both("masked_select")
def masked_select(input: Tensor, mask: Tensor, *, out: NoOut = None) -> Any:
    return selecting.masked_select(input, mask)


@both("masked_scatter")
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Any:
    return selecting.masked_scatter(input, mask, source)


@both("take_along_dim", traps=[WRAPPED_INDEX], refusals=_EITHER)
def take_along_dim(
    input: Tensor, indices: Tensor, dim: OptionalInt = None, *, out: NoOut = None
) -> Any:
    table = _int64_table(indices, "indices")
    if dim is None:
        picking.check_positions(table, size := int(np.prod(shape_of(input))))
        return rs.take(strides.view(input, (size,)), table.ravel(), 0)
    if table.ndim != rank_of(input):
        raise ArgumentError(f"indices has {table.ndim} axes, and the input {rank_of(input)}")
    x, axis = at_least(input, 1), dim_of(dim, input)
    return _shaped_as(placing.gather_broadcasting(x, np.atleast_1d(table), axis), input)


@both("as_strided_scatter")
def as_strided_scatter(
    input: Tensor, src: Tensor, size: IntList, stride: IntList, storage_offset: OptionalInt = None
) -> Any:
    """The strides count in the input's memory, so the input must fill its memory in C order."""
    layout = inspect_array(input)
    if not layout.is_contiguous() or DIALECT.apis["torch.Tensor.storage_offset"](input):
        raise TraceError("as_strided_scatter needs an input that is contiguous from offset 0")
    if shape_of(src) != size:
        raise ArgumentError(f"src has shape {shape_of(src)}, and must have {size}")
    places = as_strided(np.arange(layout.size), size, stride, storage_offset)
    values = rs.flatten(cast(src, layout.dtype))
    return rs.reshape(placing.scatter_slices(rs.flatten(input), places, values, 0), layout.shape)


@python_api("nn.functional.embedding")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: OptionalInt = None,
    max_norm: OptionalNumber = None,
    norm_type: Number = 2.0,
    scale_grad_by_freq: Any = False,
    sparse: Any = False,
) -> Any:
    changes_gradient = padding_idx is not None or scale_grad_by_freq or sparse
    return selecting.embedding(input, weight, max_norm, changes_gradient)
