"""mindspore.mint, which takes torch's names and keywords.

Many of its functions have a kernel only for Ascend. Their entries follow the documentation.
"""

from typing import Any

from restride import _ops as rs
from restride._dialects import common, picking
from restride._dialects.common import rank_of, shape_of
from restride._dialects.graph_ops import OptionalDType
from restride._dialects.kinds import (
    Int,
    Ints,
    Number,
    OptionalInt,
    OptionalNumber,
    Tensor,
    Tensors,
    Text,
)
from restride._dialects.limits import Limit
from restride._dialects.mindspore import blocks, copies, methods, traps, views
from restride._dialects.mindspore.base import (
    NO_CPU,
    IntOrList,
    IntSequence,
    IntTuple,
    api,
)
from restride._dialects.padding import LAYER_MODES, filled_like
from restride._dialects.torch import nn as torch_nn
from restride._errors import ArgumentError, BoundsError, OperationError
from restride._ops import picks
from restride._ops.arguments import axis_of

_IM2COL = "im2col(size=kernel_size, stride, dilation, padding)"

api("mint.reshape", spells="reshape(shape)")(views.reshape)
api("mint.ravel", means="flatten(start=0, end=-1)")(views.ravel)
api("mint.unsqueeze", spells="expand_dims(axis=dim)")(views.unsqueeze)
api("mint.t", traps=[traps.T_OF_MANY], means="reverse_axes()")(methods.t)
api("mint.broadcast_to", spells="broadcast_to(shape)")(views.broadcast_to)
api("mint.flip", limits=[copies.REVERSAL], spells="flip(axis=dims)")(copies.flip)
api("mint.tile", limits=[Limit(max_rank=8)], spells="tile(repetitions=dims)")(copies.tile)
api("mint.hstack", spells="hstack()")(copies.hstack)
api("mint.dstack", spells="dstack()")(copies.dstack)
api("mint.roll", dtypes=NO_CPU, means="roll(shift=shifts, axis=dims)")(copies.roll)
api("mint.nn.Identity", role="layer")(methods.identity)
api("mint.nn.Flatten", role="layer", means="flatten(start=start_dim, end=end_dim)")(
    methods.flatten_layer
)
api("mint.nn.functional.pixel_shuffle", spells="pixel_shuffle(block=upscale_factor)")(
    blocks.pixel_shuffle
)
api("mint.nn.PixelShuffle", role="layer", means="pixel_shuffle(block=upscale_factor)")(
    blocks.pixel_shuffle
)
api("mint.nn.functional.unfold", dtypes=NO_CPU, means=_IM2COL)(blocks.unfold)
api("mint.nn.Unfold", role="layer", dtypes=NO_CPU, means=_IM2COL)(blocks.unfold)


@api("mint.flatten", "mint.nn.functional.flatten", spells="flatten(start=start_dim, end=end_dim)")
def flatten(input: Tensor, start_dim: Int = 0, end_dim: Int = -1) -> Any:
    """Unlike `ops.flatten`, it starts at axis 0."""
    return rs.flatten(input, start_dim, end_dim)


@api("mint.squeeze", spells="squeeze_ones(axes=dim) | squeeze(axis=dim)")
def squeeze(input: Tensor, dim: Ints) -> Any:
    """Unlike torch's, it needs `dim`, and an empty one stands for every axis."""
    return views.squeeze(input, dim)


@api("mint.permute", spells="permute_dims(axes=dims)")
def permute(input: Tensor, dims: IntTuple) -> Any:
    return rs.permute_dims(input, dims)


@api("mint.transpose", spells="swapaxes(axis1=dim0, axis2=dim1)")
def transpose(input: Tensor, dim0: Int, dim1: Int) -> Any:
    return methods.swap(input, dim0, dim1)


@api("mint.swapaxes", means="swapaxes(axis1=axis0, axis2=axis1)")
def swapaxes(input: Tensor, axis0: Int, axis1: Int) -> Any:
    return methods.swap(input, axis0, axis1)


@api("mint.narrow", spells="narrow(axis=dim, start, length)")
def narrow(input: Tensor, dim: Int, start: Int, length: Int) -> Any:
    return rs.narrow(input, dim, start, length)


@api("mint.select", ".select", means="pick(axis=dim, index)")
def select(input: Tensor, dim: Int, index: Int) -> Any:
    return picks.select(input, (*[slice(None)] * axis_of(dim, rank_of(input), "dim"), index))


@api(
    "mint.split",
    spells="split_size(size=split_size_or_sections, axis=dim)"
    " | split_sizes(sizes=split_size_or_sections, axis=dim)",
)
def split(tensor: Tensor, split_size_or_sections: IntOrList, dim: Int = 0) -> tuple[Any, ...]:
    length = shape_of(tensor)[axis_of(dim, rank_of(tensor), "dim")]
    if isinstance(split_size_or_sections, int) and not length:
        raise ArgumentError("an empty axis cannot be split by a size")
    return views.split(tensor, split_size_or_sections, dim)


@api("mint.chunk", spells="chunk(count=chunks, axis=dim) | split_evenly(count=chunks, axis=dim)")
def chunk(input: Tensor, chunks: Int, dim: Int = 0) -> tuple[Any, ...]:
    if shape_of(input)[axis_of(dim, rank_of(input), "dim")]:
        return views.chunk(input, chunks, dim)
    return rs.tensor_split(input, chunks, dim)


@api("mint.unbind", spells="unstack(axis=dim)")
def unbind(input: Tensor, dim: Int = 0) -> tuple[Any, ...]:
    if not shape_of(input)[axis_of(dim, rank_of(input), "dim")]:
        raise ArgumentError("an empty axis cannot be unbound")
    return rs.unstack(input, dim)


@api("mint.cat", "mint.concat", spells="concat(axis=dim)")
def cat(tensors: Tensors, dim: Int = 0) -> Any:
    return copies.concat(tensors, dim)


@api("mint.stack", dtypes=NO_CPU, means="stack(axis=dim)")
def stack(tensors: Tensors, dim: Int = 0) -> Any:
    return copies.stack(tensors, dim)


@api("mint.clone", dtypes=NO_CPU, means="copy()")
def clone(input: Tensor) -> Any:
    return rs.copy(input)


@api("mint.repeat_interleave", dtypes=NO_CPU, means="repeat(repeats, axis=dim)")
def repeat_interleave(
    input: Tensor,
    repeats: copies.Counts,
    dim: OptionalInt = None,
    *,
    output_size: OptionalInt = None,
) -> Any:
    return picking.interleave(input, repeats[0] if len(repeats) == 1 else repeats, dim, output_size)


@api("mint.index_select", dtypes=NO_CPU, means="take(indices=index, axis=dim)")
def index_select(input: Tensor, dim: Int, index: Tensor) -> Any:
    return copies.index_select(input, dim, index)


@api("mint.take", "ops.take", dtypes=NO_CPU, means="take(indices=index, axis=None)")
def take(input: Tensor, index: Tensor) -> Any:
    return rs.take(input, copies.read_indices(index, "index"), None)


@api(
    "mint.gather", refusals={BoundsError: OperationError}, spells="gather(indices=index, axis=dim)"
)
def gather(input: Tensor, dim: Int, index: Tensor) -> Any:
    return copies.gather_elements(input, dim, index)


@api(
    "mint.nn.functional.pad",
    traps=[traps.LONG_CIRCULAR],
    limits=[Limit(has_kernel=False, when=lambda a: a["mode"] != "circular")],
    means="pad_last_first(widths=pad, mode, value)",
)
def pad(
    input: Tensor, pad: IntSequence, mode: Text = "constant", value: OptionalNumber = None
) -> Any:
    if mode == "circular":
        return copies.pad(input, pad, mode, value or None)
    return torch_nn.pad(input, pad, mode, value)


def _pad_layers(count: int) -> None:
    @api(f"mint.nn.ConstantPad{count}d", role="layer", dtypes=NO_CPU)
    def constant(input: Tensor, padding: IntOrList, value: Number) -> Any:
        return pad(input, common.each(padding, 2 * count), "constant", value)

    def layer(kind: str) -> None:
        @api(f"mint.nn.{kind}Pad{count}d", role="layer", dtypes=NO_CPU)
        def padded(input: Tensor, padding: IntOrList) -> Any:
            return pad(input, common.each(padding, 2 * count), LAYER_MODES[kind])

    for kind in ("Zero", "Reflection", "Replication"):
        layer(kind)


for _count in (1, 2, 3):
    _pad_layers(_count)


@api("mint.einsum", "ops.einsum", dtypes=NO_CPU, is_layout=False)
def einsum(equation: Text, *operands: Any) -> Any:
    return common.reorder_by_equation(equation, operands)


def _filled(name: str, value: float) -> None:
    @api(f"mint.{name}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def filled(size: Ints, *, dtype: OptionalDType = None) -> Any:
        return methods.full(size, value, dtype=dtype)

    @api(f".new_{name}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def method(input: Tensor, /, size: Ints, dtype: OptionalDType = None) -> Any:
        return filled_like(input, size, value, dtype)

    like = f"full(shape=input.shape, value={value}, dtype)"

    @api(f"mint.{name}_like", role="factory", dtypes=NO_CPU, means=like)
    def filled_as(input: Tensor, *, dtype: OptionalDType = None) -> Any:
        return filled_like(input, shape_of(input), value, dtype)


_filled("zeros", 0.0)
_filled("ones", 1.0)
