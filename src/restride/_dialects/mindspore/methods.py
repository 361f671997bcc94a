"""MindSpore's constants, and the methods that differ from its functions."""

import math
from typing import Annotated, Any

from restride import _ops as rs
from restride._dialects import common, constants, picking, strides
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import CONVERSIONS, DTYPES, dtype_of
from restride._dialects.graph_ops import DType, OptionalDType, dtype_names
from restride._dialects.indexing import index, is_empty_list, list_as_tuple
from restride._dialects.kinds import INT_LIST, Int, Ints, OptionalInt, Tensor, Tensors, Text
from restride._dialects.limits import Limit
from restride._dialects.mindspore import copies, traps, views
from restride._dialects.mindspore.base import (
    DIALECT,
    NO_CPU,
    IntOrList,
    IntSequence,
    IntTuple,
    Shape,
    Spread,
    api,
)
from restride._dialects.proxy import refuse
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError

DIALECT.dtype_names |= dtype_names("mindspore") | {"mindspore.bool_": "bool"}

api(".shape", role="property")(shape_of)
api(".ndim", role="property")(rank_of)
api(".dtype", role="property")(dtype_of)
api(".T", role="property", spells="reverse_axes()")(common.reverse_axes)
api(".mT", role="property", means="swapaxes(axis1=-2, axis2=-1)")(common.transpose_matrices)
api(".dim", ".ndimension", means="rank()")(rank_of)


api(".itemsize", role="property")(lambda x: dtype_of(x).itemsize)
api(".nbytes", role="property")(lambda x: math.prod(shape_of(x)) * dtype_of(x).itemsize)
api(".is_contiguous")(lambda x: strides.exact_layout(x, "is_contiguous").is_contiguous())
api(".storage_offset")(strides.storage_offset)
api("ops.stop_gradient", spells="detach()")(common.detach)


@api(".stride")
def stride(input: Tensor, /, dim: OptionalInt = None) -> Any:
    found = strides.strides_of(input, dim)
    return list(found) if dim is None else found


@api(".size", role="property", means="count()")
@api(".numel", ".nelement", "ops.numel", "ops.size", means="count()")
def size(input: Tensor) -> int:
    return math.prod(shape_of(input))


@api("ops.shape", means="shape(axis=None)")
def shape(input_x: Tensor) -> tuple[int, ...]:
    return shape_of(input_x)


@api("Tensor", "tensor", role="factory", refusals={ArgumentError: ArgumentTypeError})
def tensor(input_data: Any, dtype: OptionalDType = None) -> Any:
    return constants.tensor(input_data, dtype)


@api("ops.full", role="factory", means="full(shape=size, value=fill_value, dtype)")
def full(size: Ints, fill_value: Any, *, dtype: OptionalDType = None) -> Any:
    return rs.broadcast_to(tensor(fill_value, dtype), size)


@api("ops.zeros", role="factory", means="full(shape=size, value=0.0, dtype)")
def zeros(size: Ints, dtype: OptionalDType = None) -> Any:
    return full(size, 0.0, dtype=dtype)


@api("ops.ones", role="factory", means="full(shape, value=1.0, dtype)")
def ones(shape: Ints, dtype: OptionalDType = None) -> Any:
    return full(shape, 1.0, dtype=dtype)


@api("ops.zeros_like", role="factory", means="full(shape=input.shape, value=0.0, dtype)")
def zeros_like(input: Tensor, *, dtype: OptionalDType = None) -> Any:
    return zeros(shape_of(input), dtype_of(input) if dtype is None else dtype)


@api("ops.ones_like", role="factory", means="full(shape=input.shape, value=1.0, dtype)")
def ones_like(input: Tensor, *, dtype: OptionalDType = None) -> Any:
    return ones(shape_of(input), dtype_of(input) if dtype is None else dtype)


@api(".astype", ".to", "ops.cast", spells="cast(dtype)")
def astype(input: Tensor, dtype: DType, copy: Any = True) -> Any:
    return cast(input, dtype)


@api(".type_as", means="cast(dtype=other.dtype)")
def type_as(input: Tensor, /, other: Tensor) -> Any:
    return cast(input, dtype_of(other))


def _conversion(name: str) -> None:
    @api(f".{name}", means=f"cast(dtype={CONVERSIONS[name]!r})")
    def convert(input: Tensor, /) -> Any:
        return cast(input, DTYPES[CONVERSIONS[name]])


for _name in CONVERSIONS:
    if _name not in ("char", "cfloat", "cdouble"):
        _conversion(_name)


@api("nn.Identity", role="layer")
def identity(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    return input


@api(".clone", dtypes=NO_CPU, means="copy()")
@api(".copy", spells="copy()")
@api(".contiguous", spells="contiguous()")
def copy(input: Tensor, /) -> Any:
    return rs.copy(input)


@api(
    ".__getitem__",
    traps=traps.INDEXING,
    limits=[Limit(max_rank=8, needs_elements=True)],
    means="select(key)",
)
def getitem(input: Tensor, key: Any, /) -> Any:
    key = list_as_tuple(key)
    if isinstance(key, tuple) and any(map(is_empty_list, key)):
        raise BoundsError("a list among the entries of an index must not be empty")
    return index(input, key, empty_dots_part=False)


@api(".reshape", ".view", spells="reshape(shape)")
def reshape(input: Tensor, /, *shape: Spread) -> Any:
    return views.reshape(input, shape)


@api(".reshape", ".view", means="reshape(shape)")
def _reshape_named(input: Tensor, /, shape: Shape) -> Any:
    return views.reshape(input, shape)


@api(".reshape_as", ".view_as", means="reshape(shape=other.shape)")
def reshape_as(input: Tensor, /, other: Tensor) -> Any:
    return rs.reshape(input, shape_of(other))


@api(".flatten", spells="flatten(start=start_dim, end=end_dim)")
def flatten(input: Tensor, /, start_dim: Int = 0, end_dim: Int = -1) -> Any:
    """Unlike `ops.flatten`, it starts at axis 0."""
    return rs.flatten(input, start_dim, end_dim)


@api(".flatten", traps=[traps.FORTRAN_FLATTEN], means="flatten(start=start_dim, end=end_dim)")
def _flatten_in_order(
    input: Tensor, /, order: Text = "C", *, start_dim: Int = 0, end_dim: Int = -1
) -> Any:
    return views.flatten(input, order, start_dim=start_dim, end_dim=end_dim)


@api("nn.Flatten", role="layer", means="flatten(start=start_dim, end=end_dim)")
def flatten_layer(x: Tensor, start_dim: Int = 1, end_dim: Int = -1) -> Any:
    return rs.flatten(x, start_dim, end_dim)


@api(".transpose", spells="swapaxes(axis1=dim0, axis2=dim1)")
def swap(input: Tensor, /, dim0: Int, dim1: Int) -> Any:
    """Two integers are swapped, so `x.transpose(0, 1)` of a matrix is not the identity."""
    if not rank_of(input) and {dim0, dim1} <= {0, -1}:
        return input
    return rs.swapaxes(input, dim0, dim1)


@api(".transpose", means="permute_dims(axes) | reverse_axes()")
def transpose(input: Tensor, /, *axes: Spread) -> Any:
    return rs.permute_dims(input, axes) if axes else common.reverse_axes(input)


@api(".permute", spells="permute_dims(axes=dims)")
def permute(input: Tensor, /, *dims: Spread) -> Any:
    return transpose(input, *dims)


@api(".permute", means="permute_dims(axes=dims)")
def _permute_named(input: Tensor, /, dims: IntSequence) -> Any:
    return rs.permute_dims(input, dims)


@api("ops.t", ".t", traps=[traps.T_OF_MANY], means="reverse_axes()")
def t(input: Tensor) -> Any:
    return common.transpose_matrix(input)


@api("ops.adjoint", ".adjoint", means="swapaxes(axis1=-2, axis2=-1)")
@api(".mH", role="property", means="swapaxes(axis1=-2, axis2=-1)")
def adjoint(x: Tensor) -> Any:
    if dtype_of(x).kind == "c":
        refuse("arithmetic (the conjugate of a complex tensor)")
    return common.transpose_matrices(x)


@api(".H", role="property", means="reverse_axes()")
def _matrix_adjoint(x: Tensor) -> Any:
    common.require_axes(x, 2)
    return adjoint(x)


def _at_least(rank: int) -> None:
    @api(f"ops.atleast_{rank}d")
    def one(inputs: Tensor) -> Any:
        return common.at_least(inputs, rank)

    @api(f"ops.atleast_{rank}d")
    def several(inputs: Tensors) -> Any:
        return tuple([common.at_least(x, rank) for x in inputs])


for _rank in (1, 2, 3):
    _at_least(_rank)


@api(".broadcast_to", ".expand", means="broadcast_to(shape)")
def broadcast_to(input: Tensor, /, *shape: Spread) -> Any:
    return views.broadcast_to(input, shape)


@api(".broadcast_to", spells="broadcast_to(shape)")
def _broadcast_to_named(input: Tensor, /, shape: Shape) -> Any:
    return views.broadcast_to(input, shape)


@api(".expand_as", means="broadcast_to(shape=other.shape)")
def expand_as(input: Tensor, /, other: Tensor) -> Any:
    return rs.broadcast_to(input, shape_of(other))


@api(".diagonal", means="diagonal(offset, axis1, axis2)")
def diagonal(input: Tensor, /, offset: Int = 0, axis1: Int = 0, axis2: Int = 1) -> Any:
    return rs.diagonal(input, offset, axis1, axis2)


@api(
    ".split",
    aliases={"split_size_or_sections": "split_size", "axis": "dim"},
    means="split_size(size=split_size, axis=dim) | split_sizes(sizes=split_size, axis=dim)",
)
def split(input: Tensor, /, split_size: IntOrList, dim: Int = 0) -> tuple[Any, ...]:
    return views.split(input, split_size, dim)


@api(".chunk", aliases={"axis": "dim"}, spells="chunk(count=chunks, axis=dim)")
def chunk(input: Tensor, /, chunks: Int, dim: Int = 0) -> tuple[Any, ...]:
    return views.chunk(input, chunks, dim)


@api(".tile", aliases={"reps": "dims"}, limits=[Limit(max_rank=8)], spells="tile(repetitions=dims)")
def tile(input: Tensor, /, dims: IntTuple) -> Any:
    return copies.tile(input, dims)


@api(".tile", means="tile(repetitions=reps)")
def _tile_spread(input: Tensor, /, *reps: Annotated[Any, INT_LIST]) -> Any:
    return copies.tile(input, reps)


@api(".repeat", dtypes=NO_CPU, means="tile(repetitions=repeats)")
def repeat(input: Tensor, /, *repeats: Spread) -> Any:
    """As documented; the real one has no kernel for the CPU."""
    if len(repeats) < rank_of(input):
        raise ArgumentError(f"repeats {repeats} needs a number for each axis")
    return rs.tile(input, repeats)


@api(".repeat_interleave", limits=[copies.REPEAT_LIMIT], means="repeat(repeats, axis=dim)")
def repeat_interleave(input: Tensor, /, repeats: copies.Counts, dim: OptionalInt = None) -> Any:
    return copies.repeat_interleave(input, repeats, dim)


@api(
    ".repeat_interleave",
    limits=[Limit(has_kernel=False, when=lambda a: "output_size" in a)],
    means="repeat(repeats, axis=dim)",
)
def _repeat_to_size(
    input: Tensor, /, repeats: copies.Counts, dim: OptionalInt = None, *, output_size: OptionalInt
) -> Any:
    """With `output_size` the method runs mint's kernel."""
    return picking.interleave(input, repeats[0] if len(repeats) == 1 else repeats, dim, output_size)
