"""MindSpore's functions that move blocks of space. The blocked axes are the last ones."""

from collections.abc import Callable
from typing import Annotated, Any

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Kind, Tensor
from restride._dialects.limits import COMPLEX, Limit
from restride._dialects.mindspore import traps
from restride._dialects.mindspore.base import (
    INT_OR_LIST,
    IntOrList,
    PlainInt,
    ValueOrRuntimeError,
    api,
    python_int,
)
from restride._errors import ArgumentError, ArgumentTypeError, OperationError
from restride._ops.arguments import check_axes, integers, is_sequence, pairs, shown


def _margins(value: Any, name: str) -> list[tuple[int, int]]:
    if not is_sequence(value):
        raise ArgumentTypeError(f"{name} must be a list or a tuple, not {shown(value)}")
    rows = pairs(value, name, len(value))
    for row in value:
        for width in row:
            python_int(width, name)
    return rows


def _tuple_margins(value: Any, name: str) -> list[tuple[int, int]]:
    if not isinstance(value, tuple):
        raise ArgumentTypeError(f"{name} must be a tuple, not {shown(value)}")
    return _margins(value, name)


def _block_shape(value: Any, name: str) -> Any:
    if is_sequence(value) and any(map(is_sequence, check_axes(value, name))):
        raise ArgumentError(f"{name} must have one axis, got {shown(value)}")
    return INT_OR_LIST.read(value, name)


Block = Annotated[Any, Kind(INT_OR_LIST.label, _block_shape)]
Margins = Annotated[list[tuple[int, int]], Kind("pairs of ints", _margins)]
TupleMargins = Annotated[list[tuple[int, int]], Kind("tuple of pairs of ints", _tuple_margins)]


def _on_last_axes(
    move: Callable[..., Any], x: Any, block: tuple[int, ...], margins: list[tuple[int, int]]
) -> Any:
    """The axes between the batch and the blocked ones get blocks of 1."""
    idle = rank_of(x) - 1 - len(block)
    return move(x, (1,) * idle + block, [(0, 0)] * idle + margins)


def _block(x: Any, given: Any, margins: list[tuple[int, int]], name: str) -> tuple[int, ...]:
    block = integers(given, name, 1) * (len(margins) if isinstance(given, int) else 1)
    if not block or len(block) != len(margins):
        raise ArgumentError(f"{name} {given} needs a pair for each of one or more blocked axes")
    common.require_rank(x, 2)
    if dtype_of(x).kind in "bc":
        raise ArgumentTypeError("the input must hold real numbers")
    return block


@api("ops.batch_to_space_nd")
def batch_to_space_nd(input_x: Tensor, block_shape: Block, crops: Margins) -> Any:
    block = _block(input_x, block_shape, crops, "block_shape")
    common.require_rank(input_x, len(block) + 1)
    for length, size, crop in zip(shape_of(input_x)[-len(block) :], block, crops, strict=True):
        if length * size <= sum(crop):
            raise ArgumentError(f"crops {list(crop)} leave nothing of {length * size} elements")
    return _on_last_axes(rs.batch_to_space_nd, input_x, block, crops)


@api("ops.space_to_batch_nd", traps=[traps.LOST_PADDING])
def space_to_batch_nd(input_x: Tensor, block_size: Block, paddings: Margins) -> Any:
    block = _block(input_x, block_size, paddings, "block_size")
    if rank_of(input_x) <= len(block):
        raise ValueOrRuntimeError(
            f"block_size {block} needs an input of at least {len(block) + 1} axes"
        )
    for length, size, pad in zip(shape_of(input_x)[-len(block) :], block, paddings, strict=True):
        padded = length + sum(pad)
        if padded < size or padded % size:
            raise OperationError(f"a padded length of {padded} is not whole blocks of {size}")
    return _on_last_axes(rs.space_to_batch_nd, input_x, block, paddings)


@api("nn.PixelShuffle", role="layer", means="pixel_shuffle(block=upscale_factor)")
@api("ops.pixel_shuffle", spells="pixel_shuffle(block=upscale_factor)")
def pixel_shuffle(input: Tensor, upscale_factor: PlainInt) -> Any:
    return common.per_image(rs.depth_to_space, input, upscale_factor)


@api("nn.PixelUnshuffle", role="layer", means="pixel_unshuffle(block=downscale_factor)")
@api("ops.pixel_unshuffle", spells="pixel_unshuffle(block=downscale_factor)")
def pixel_unshuffle(input: Tensor, downscale_factor: PlainInt) -> Any:
    return common.per_image(rs.space_to_depth, input, downscale_factor)


@api(
    "ops.channel_shuffle",
    limits=[Limit(f"bool {COMPLEX}")],
    spells="channel_shuffle(groups, axis=1)",
)
def channel_shuffle(x: Tensor, groups: PlainInt) -> Any:
    if rank_of(x) < 4:
        raise ArgumentTypeError("the input needs at least 4 axes")
    return rs.channel_shuffle(x, groups)


@api(
    "ops.unfold",
    ".unfold",
    limits=[Limit("bool")],
    spells="im2col(size=kernel_size, stride, dilation, padding)",
)
def unfold(
    input: Tensor,
    kernel_size: IntOrList,
    dilation: IntOrList = 1,
    padding: IntOrList = 0,
    stride: IntOrList = 1,
) -> Any:
    if 0 in shape_of(input):
        raise ArgumentError("the input must not be empty")
    return rs.im2col(input, kernel_size, stride=stride, dilation=dilation, padding=padding)
