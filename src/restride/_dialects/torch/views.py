"""torch's views that keep every element."""

from typing import Any

from restride import _ops as rs
from restride._dialects import common, strides
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.indexing import entries_of, index, list_as_tuple
from restride._dialects.kinds import Text, is_tensor
from restride._dialects.proxy import refuse
from restride._dialects.torch.base import (
    BadValueError,
    DType,
    Int,
    IntList,
    OptionalInt,
    Spread,
    Tensor,
    api,
    both,
    dim_of,
    dims_of,
    python_api,
)
from restride._dialects.values import values_of
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import integer


@both("reshape", spells="reshape(shape)")
def reshape(input: Tensor, shape: IntList) -> Any:
    return strides.reshape(input, shape)


@api(".reshape", spells="reshape(shape)")
def _reshape_spread(input: Tensor, *shape: Spread) -> Any:
    return reshape(input, shape)


@api(".reshape_as", means="reshape(shape=other.shape)")
def reshape_as(input: Tensor, other: Tensor) -> Any:
    return reshape(input, shape_of(other))


@api(".view", means="reshape(shape=size)")
def view(input: Tensor, size: IntList) -> Any:
    return strides.view(input, size)


@api(".view", means="reshape(shape=size)")
def _view_spread(input: Tensor, *size: Spread) -> Any:
    return view(input, size)


@api(".view")
def _view_dtype(input: Tensor, dtype: DType) -> Any:
    if dtype != dtype_of(input):
        refuse(f"reading the bits of {dtype_of(input)} as {dtype}")
    return input


@api(".view_as", means="reshape(shape=other.shape)")
def view_as(input: Tensor, other: Tensor) -> Any:
    return view(input, shape_of(other))


@both("flatten", spells="flatten(start=start_dim, end=end_dim)")
def flatten(input: Tensor, start_dim: Int = 0, end_dim: Int = -1) -> Any:
    result = rs.flatten(input, start_dim, end_dim)
    return strides.in_c_order(result) if strides.known_layout(input) else result


@both("ravel", means="flatten(start=0, end=-1)")
def ravel(input: Tensor) -> Any:
    return rs.flatten(strides.contiguous(input))


@both("unflatten", spells="unflatten(axis=dim, sizes)")
def unflatten(input: Tensor, dim: Int, sizes: IntList) -> Any:
    dim_of(dim, input)
    common.require_rank(input, 1)
    if not sizes:
        raise ArgumentError("sizes must not be empty")
    return rs.unflatten(input, dim, sizes)


@both("squeeze", spells="squeeze(axis=None)")
def squeeze(input: Tensor) -> Any:
    return rs.squeeze(input)


@both("squeeze", spells="squeeze_ones(axes=dim) | squeeze(axis=dim)")
def _squeeze_one(input: Tensor, dim: Int) -> Any:
    return common.squeeze_ones(input, [dim])


@both("squeeze", spells="squeeze_ones(axes=dim) | squeeze(axis=dim)")
def _squeeze_several(input: Tensor, dim: IntList) -> Any:
    return common.squeeze_ones(input, dims_of(dim, input, "dim"))


@api(".squeeze", means="squeeze_ones(axes=dim)")
def _squeeze_spread(input: Tensor, *dim: Spread) -> Any:
    return _squeeze_several(input, dim)


@both("unsqueeze", spells="expand_dims(axis=dim)")
def unsqueeze(input: Tensor, dim: Int) -> Any:
    return rs.expand_dims(input, dim)


def _at_least(rank: int) -> None:
    @python_api(f"atleast_{rank}d")
    def at_least(*tensors: Any) -> Any:
        given = tensors[0] if len(tensors) == 1 else tensors
        if is_tensor(given):
            return common.at_least(given, rank)
        if not isinstance(given, list | tuple) or not all(map(is_tensor, given)):
            raise ArgumentTypeError("every argument must be a tensor")
        return tuple([common.at_least(x, rank) for x in given])


for _rank in (1, 2, 3):
    _at_least(_rank)


@both("permute", spells="permute_dims(axes=dims)")
def permute(input: Tensor, dims: IntList) -> Any:
    return rs.permute_dims(input, dims)


@api(".permute", spells="permute_dims(axes=dims)")
def _permute_spread(input: Tensor, *dims: Spread) -> Any:
    return permute(input, dims)


@python_api("einsum", is_layout=False)
def einsum(equation: Text, *operands: Any) -> Any:
    return common.reorder_by_equation(equation, operands)


@both("transpose", "swapdims", spells="swapaxes(axis1=dim0, axis2=dim1)")
def transpose(input: Tensor, dim0: Int, dim1: Int) -> Any:
    dim_of(dim0, input, "dim0")
    dim_of(dim1, input, "dim1")
    return rs.swapaxes(input, dim0, dim1) if rank_of(input) else rs.permute_dims(input, ())


@both("swapaxes", means="swapaxes(axis1=axis0, axis2=axis1)")
def swapaxes(input: Tensor, axis0: Int, axis1: Int) -> Any:
    return transpose(input, axis0, axis1)


@both("t", means="reverse_axes()")
def t(input: Tensor) -> Any:
    return common.transpose_matrix(input)


@api(".T", role="property", means="reverse_axes()")
def _reversed(input: Tensor) -> Any:
    return common.reverse_axes(input)


@api(".mT", role="property", means="swapaxes(axis1=-2, axis2=-1)")
def _matrices_transposed(input: Tensor) -> Any:
    return common.transpose_matrices(input) if rank_of(input) else input


@both("adjoint")
@api(".mH", role="property")
def adjoint(input: Tensor) -> Any:
    if dtype_of(input).kind == "c":
        refuse("arithmetic (the conjugate of a complex tensor)")
    return _matrices_transposed(input)


@api(".H", role="property")
def _matrix_adjoint(input: Tensor) -> Any:
    if rank_of(input) not in (0, 2):
        raise ArgumentError("the input must be a matrix; use mH for a batch of them")
    return adjoint(input)


@both("movedim", "moveaxis", spells="moveaxis(source, destination)")
def movedim(input: Tensor, source: Int, destination: Int) -> Any:
    return _move_several(input, (source,), (destination,))


@both("movedim", "moveaxis", spells="moveaxis(source, destination)")
def _move_several(input: Tensor, source: IntList, destination: IntList) -> Any:
    if len(source) != len(destination):
        raise ArgumentError(f"source {source} and destination {destination} differ in length")
    dims_of(source, input, "source")
    dims_of(destination, input, "destination")
    return rs.moveaxis(input, source, destination) if rank_of(input) else rs.permute_dims(input, ())


@both("broadcast_to", means="broadcast_to(shape=size)")
def broadcast_to(input: Tensor, size: IntList) -> Any:
    return common.expand(input, size)


@api(".expand", means="broadcast_to(shape=size)")
def expand(input: Tensor, size: IntList, *, implicit: Any = False) -> Any:
    return common.expand(input, size)


@api(".expand", ".broadcast_to", spells="broadcast_to(shape=size)")
def _expand_spread(input: Tensor, *size: Spread) -> Any:
    return common.expand(input, size)


@api(".expand_as", means="broadcast_to(shape=other.shape)")
def expand_as(input: Tensor, other: Tensor) -> Any:
    return common.expand(input, shape_of(other))


@python_api("broadcast_tensors")
def broadcast_tensors(*tensors: Any) -> tuple[Any, ...]:
    return tuple(common.broadcast_together(tensors))


@both("diagonal", spells="diagonal(offset, axis1=dim1, axis2=dim2)")
def diagonal(input: Tensor, offset: Int = 0, dim1: Int = 0, dim2: Int = 1) -> Any:
    if dim_of(dim1, input, "dim1") == dim_of(dim2, input, "dim2"):
        raise ArgumentError(f"dim1 {dim1} and dim2 {dim2} are the same dimension")
    return rs.diagonal(input, offset, dim1, dim2)


@api("linalg.diagonal", means="diagonal(offset, axis1=dim1, axis2=dim2)")
def _matrix_diagonal(A: Tensor, *, offset: Int = 0, dim1: Int = -2, dim2: Int = -1) -> Any:
    return diagonal(A, offset, dim1, dim2)


@api(".unfold", spells="sliding_windows(size, axis=dimension, step)")
def unfold(input: Tensor, dimension: Int, size: Int, step: Int) -> Any:
    return common.windows(input, dimension, size, step)


@both("as_strided")
def as_strided(
    input: Tensor, size: IntList, stride: IntList, storage_offset: OptionalInt = None
) -> Any:
    offset = 0 if storage_offset is None else storage_offset - strides.storage_offset(input)
    return strides.as_strided(input, size, stride, offset)


api(".storage_offset")(strides.storage_offset)


@api(".__getitem__", means="select(key)")
def getitem(input: Tensor, key: Any, /) -> Any:
    entries = tuple(map(_entry, entries_of(list_as_tuple(key))))
    return index(input, entries, integers_pick=False, empty_dots_part=False)


def _entry(entry: Any) -> Any:
    if isinstance(entry, slice) and entry.step is not None and integer(entry.step, "step") <= 0:
        raise BadValueError(f"a slice's step must be positive, not {entry.step}; use flip")
    if not is_tensor(entry):
        return entry
    table = values_of(entry, "an index")
    return table.astype(bool) if table.dtype == "uint8" else table
