"""MindSpore's functions that reshape, reorder and cut."""

from typing import Any

from restride import _ops as rs
from restride._dialects import common, graph_ops
from restride._dialects.common import rank_of, shape_of
from restride._dialects.kinds import Int, IntList, Tensor, Text
from restride._dialects.mindspore import traps
from restride._dialects.mindspore.base import (
    IntOrList,
    IntSequence,
    PlainInt,
    Shape,
    ValueOrRuntimeError,
    api,
    slice_key,
)
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import axis_of, integer, integers, one_of
from restride._ops.picks import select


@api("ops.reshape", spells="reshape(shape)")
def reshape(input: Tensor, shape: Shape) -> Any:
    """If the shape has a 0, a -1 in it becomes 0."""
    if 0 in shape and shape.count(-1) == 1:
        shape = tuple([0 if length == -1 else length for length in shape])
    return rs.reshape(input, shape)


@api("ops.flatten", traps=[traps.FORTRAN_FLATTEN], spells="flatten(start=start_dim, end=end_dim)")
def flatten(
    input: Tensor, order: Text = "C", *, start_dim: PlainInt = 1, end_dim: PlainInt = -1
) -> Any:
    rank, fortran = rank_of(input), one_of(order, "order", ("C", "F")) == "F"
    if rank < 2 and (start_dim, end_dim) == (1, -1):
        return rs.flatten(input)
    if fortran and rank:
        first, last = axis_of(start_dim, rank, "start_dim"), axis_of(end_dim, rank, "end_dim")
        input = rs.moveaxis(input, range(first, last + 1), range(last, first - 1, -1))
    return rs.flatten(input, start_dim, end_dim)


@api("ops.ravel", ".ravel", means="flatten(start=0, end=-1)")
def ravel(input: Tensor) -> Any:
    return rs.flatten(input)


@api("ops.squeeze", ".squeeze", spells="squeeze_ones(axes=axis) | squeeze(axis)")
def squeeze(input: Tensor, axis: Any = None) -> Any:
    """A named axis that is longer than 1 stays."""
    axes = () if axis is None else integers(axis, "axis")
    return common.squeeze_ones(input, axes or range(rank_of(input))) if rank_of(input) else input


@api("ops.expand_dims", ".expand_dims", spells="expand_dims(axis)")
def expand_dims(input_x: Tensor, axis: Int) -> Any:
    return rs.expand_dims(input_x, axis)


@api("ops.unsqueeze", ".unsqueeze", means="expand_dims(axis=dim)")
def unsqueeze(input: Tensor, dim: Int) -> Any:
    return rs.expand_dims(input, dim)


@api("ops.transpose", spells="permute_dims(axes=dims)")
def transpose(input: Tensor, dims: IntSequence) -> Any:
    return rs.permute_dims(input, dims)


@api("ops.permute", means="permute_dims(axes=axis)")
def permute(input: Tensor, axis: IntSequence) -> Any:
    return rs.permute_dims(input, axis)


@api("ops.swapaxes", ".swapaxes", means="swapaxes(axis1=axis0, axis2=axis1)")
def swapaxes(input: Tensor, axis0: PlainInt, axis1: PlainInt) -> Any:
    return rs.swapaxes(input, axis0, axis1)


@api("ops.swapdims", ".swapdims", means="swapaxes(axis1=dim0, axis2=dim1)")
def swapdims(input: Tensor, dim0: PlainInt, dim1: PlainInt) -> Any:
    return rs.swapaxes(input, dim0, dim1)


@api(
    "ops.moveaxis",
    "ops.movedim",
    ".moveaxis",
    ".movedim",
    traps=[traps.SAME_PLACE],
    spells="moveaxis(source, destination)",
)
def moveaxis(x: Tensor, source: IntOrList, destination: IntOrList) -> Any:
    return rs.moveaxis(x, source, destination)


@api("ops.broadcast_to", spells="broadcast_to(shape)")
def broadcast_to(input: Tensor, shape: Shape) -> Any:
    """-1 keeps the length of an axis that the input has."""
    if min(shape, default=0) < -1:
        raise ValueOrRuntimeError(f"shape {shape} holds a number below -1")
    return common.expand(input, shape)


@api("ops.diagonal", spells="diagonal(offset, axis1=dim1, axis2=dim2)")
def diagonal(input: Tensor, offset: PlainInt = 0, dim1: PlainInt = 0, dim2: PlainInt = 1) -> Any:
    return rs.diagonal(input, offset, dim1, dim2)


@api("ops.narrow", ".narrow", means="narrow(axis, start, length)")
def narrow(input: Tensor, axis: PlainInt, start: PlainInt, length: PlainInt) -> Any:
    return rs.narrow(input, axis, integer(start, "start", 0), integer(length, "length", 1))


@api("ops.slice")
def slice_(input_x: Tensor, begin: IntList, size: IntList) -> Any:
    common.require_rank(input_x, 1)
    if min(size, default=0) < -1:
        raise ValueOrRuntimeError(f"size {size} holds a number below -1")
    return graph_ops.slice_box(input_x, begin, size)


@api("ops.strided_slice", traps=traps.STRIDED_SLICE)
def strided_slice(
    input_x: Tensor,
    begin: IntList,
    end: IntList,
    strides: IntList,
    begin_mask: Int = 0,
    end_mask: Int = 0,
    ellipsis_mask: Int = 0,
    new_axis_mask: Int = 0,
    shrink_axis_mask: Int = 0,
) -> Any:
    masks = graph_ops.Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    if not rank_of(input_x) and any(masks):
        raise ArgumentTypeError("an input of rank 0 takes no masks")
    if 0 in strides:
        raise ArgumentError(f"strides {strides} holds a 0")
    return select(input_x, slice_key(begin, end, strides, masks))


@api(
    "ops.tensor_split",
    ".tensor_split",
    traps=[traps.EMPTY_SECTIONS[None]],
    spells="sections(count=indices_or_sections, axis) | cut_at(indices=indices_or_sections, axis)",
)
def tensor_split(
    input: Tensor, indices_or_sections: IntOrList, axis: PlainInt = 0
) -> tuple[Any, ...]:
    return rs.tensor_split(input, indices_or_sections, axis)


@api(
    "ops.vsplit",
    ".vsplit",
    traps=[traps.EMPTY_SECTIONS[0], traps.VECTOR_VSPLIT],
    spells="vsplit(cuts=indices_or_sections)",
)
def vsplit(input: Tensor, indices_or_sections: IntOrList) -> tuple[Any, ...]:
    common.require_rank(input, 2)
    return rs.tensor_split(input, indices_or_sections, 0)


@api(
    "ops.hsplit",
    ".hsplit",
    traps=[traps.EMPTY_SECTIONS[1]],
    spells="hsplit(cuts=indices_or_sections)",
)
def hsplit(input: Tensor, indices_or_sections: IntOrList) -> tuple[Any, ...]:
    return rs.tensor_split(input, indices_or_sections, 1)


@api(
    "ops.dsplit",
    ".dsplit",
    traps=[traps.EMPTY_SECTIONS[2]],
    spells="dsplit(cuts=indices_or_sections)",
)
def dsplit(input: Tensor, indices_or_sections: IntOrList) -> tuple[Any, ...]:
    return rs.tensor_split(input, indices_or_sections, 2)


@api(
    "ops.split",
    spells="split_size(size=split_size_or_sections, axis)"
    " | split_sizes(sizes=split_size_or_sections, axis)",
)
def split(tensor: Tensor, split_size_or_sections: IntOrList, axis: PlainInt = 0) -> tuple[Any, ...]:
    axis, sizes = axis_of(axis, rank_of(tensor)), split_size_or_sections
    if isinstance(sizes, int):
        return rs.split(tensor, size=integer(sizes, "split_size_or_sections", 1), axis=axis)
    if min(sizes, default=0) < 0:
        raise ArgumentTypeError(f"split_size_or_sections {sizes} holds a negative size")
    return rs.split(tensor, sizes=sizes, axis=axis)


@api("ops.chunk", spells="chunk(count=chunks, axis) | split_evenly(count=chunks, axis)")
def chunk(input: Tensor, chunks: PlainInt, axis: PlainInt = 0) -> tuple[Any, ...]:
    length = shape_of(input)[axis_of(axis, rank_of(input))]
    return rs.split(input, size=-(-length // integer(chunks, "chunks", 1)), axis=axis)


@api("ops.unstack", spells="unstack(axis)")
def unstack(input_x: Tensor, axis: PlainInt = 0) -> tuple[Any, ...]:
    return rs.unstack(input_x, axis)


@api("ops.unbind", ".unbind", means="unstack(axis=dim)")
def unbind(input: Tensor, dim: PlainInt = 0) -> tuple[Any, ...]:
    return rs.unstack(input, dim)
