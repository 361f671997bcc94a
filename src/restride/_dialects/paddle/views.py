"""Paddle's views that keep every element."""

import math
from typing import Any

from restride import _ops as rs
from restride._dialects import common, strides
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.indexing import index
from restride._dialects.kinds import Text, is_tensor
from restride._dialects.limits import Limit
from restride._dialects.paddle import memory, traps
from restride._dialects.paddle.base import (
    INPUT,
    INPUT_DIM,
    DType,
    Int,
    IntList,
    Ints,
    OptionalInts,
    Spread,
    Tensor,
    Tensors,
    api,
    both,
)
from restride._dialects.proxy import refuse
from restride._errors import ArgumentError, ArgumentTypeError, AxisError
from restride._ops.arguments import axis_of, resolve_shape

_MAX_RANK = 9
_Shape = tuple[int, ...]


def _with_copied_lengths(old: _Shape, shape: _Shape) -> _Shape:
    if 0 in shape[len(old) :]:
        raise ArgumentError(f"shape {shape} has a 0 where the input has no length to copy")
    return tuple([old[i] if length == 0 else length for i, length in enumerate(shape)])


def _resolved(old: _Shape, shape: _Shape) -> _Shape:
    """If the shape has a 0, the -1 is worked out from the lengths that are not 0."""
    if len(shape) > _MAX_RANK:
        raise ArgumentError(f"shape has {len(shape)} axes; Paddle's limit is {_MAX_RANK}")
    if not (0 in old and 0 in shape and -1 in shape):
        return resolve_shape(shape, math.prod(old), "shape")
    if shape.count(0) != old.count(0):
        raise ArgumentError(f"the -1 in shape {shape} could be any length")
    size = math.prod(filter(None, old))
    others = iter(resolve_shape([*filter(None, shape)], size, "shape, without its zeros,"))
    return tuple([length and next(others) for length in shape])


@both(
    "reshape",
    aliases=INPUT,
    traps=[traps.LITERAL_ZERO],
    spells="reshape_keeping_zeros(shape) | reshape(shape)",
)
def reshape(x: Tensor, shape: IntList, name: Any = None) -> Any:
    """A 0 copies the input's length."""
    old = shape_of(x)
    if 0 in old:
        _resolved(old, shape)  # only to raise the error that Paddle raises
    return strides.reshape(x, _resolved(old, _with_copied_lengths(old, shape)))


@both("reshape", means="reshape_keeping_zeros(shape)")
def _reshape_spread(x: Tensor, *shape: Spread, name: Any = None) -> Any:
    return reshape(x, shape)


@both("unflatten", aliases={**INPUT_DIM, "sizes": "shape"}, spells="unflatten(axis, sizes=shape)")
def unflatten(x: Tensor, axis: Int, shape: IntList, name: Any = None) -> Any:
    """Paddle reshapes to the whole new shape, so a 0 copies the input's length at that place."""
    old = shape_of(x)
    axis = axis_of(axis, len(old))
    whole = (*old[:axis], *shape, *old[axis + 1 :])
    return rs.reshape(x, _resolved(old, whole if 0 in old else _with_copied_lengths(old, whole)))


@both("view", aliases={"size": "shape_or_dtype", "dtype": "shape_or_dtype"})
def _view_dtype(x: Tensor, shape_or_dtype: DType, name: Any = None) -> Any:
    if shape_or_dtype != dtype_of(x):
        refuse(f"reading the bits of {dtype_of(x)} as {shape_or_dtype}")
    return x


@both("view", aliases={"size": "shape_or_dtype"}, means="reshape(shape=shape_or_dtype)")
def view(x: Tensor, shape_or_dtype: IntList, name: Any = None) -> Any:
    """Paddle's `expand` copies, so its result allows any view."""
    if 0 in shape_or_dtype or (shape_or_dtype and not rank_of(x)):
        raise ArgumentError("a view cannot have a length of 0, nor add axes to a tensor of rank 0")
    layout = strides.known_layout(x)
    is_expanded = layout and any(length > 1 and not stride for length, stride in layout.axes)
    return (strides.reshape if is_expanded else strides.view)(x, shape_or_dtype)


@both("view", means="reshape(shape)")
def _view_spread(x: Tensor, *shape: Spread, name: Any = None) -> Any:
    return view(x, shape)


@both("view_as", means="reshape(shape=other.shape)")
def view_as(x: Tensor, other: Tensor, name: Any = None) -> Any:
    return view(x, shape_of(other))


@both(
    "flatten",
    aliases={**INPUT, "start_dim": "start_axis", "end_dim": "stop_axis"},
    spells="flatten(start=start_axis, end=stop_axis)",
)
def flatten(x: Tensor, start_axis: Int = 0, stop_axis: Int = -1, name: Any = None) -> Any:
    return rs.flatten(x, start_axis, stop_axis)


@both("ravel", means="flatten(start=0, end=-1)")
def ravel(input: Tensor) -> Any:
    return rs.flatten(input)


@both("squeeze", aliases=INPUT_DIM, spells="squeeze_ones(axes=axis) | squeeze(axis)")
def squeeze(x: Tensor, axis: OptionalInts = None, name: Any = None) -> Any:
    return common.squeeze_ones(x, axis) if axis else rs.squeeze(x)


@both("unsqueeze", aliases=INPUT_DIM, limits=[Limit(max_rank=8)], spells="expand_dims(axis)")
def unsqueeze(x: Tensor, axis: Ints, name: Any = None) -> Any:
    """The axes are inserted one after another."""
    is_new = [False] * rank_of(x)
    for each in axis:
        is_new.insert(axis_of(each, len(is_new) + 1), True)
    return rs.expand_dims(x, [i for i, new in enumerate(is_new) if new])


def _at_least(rank: int) -> None:
    @api(f"atleast_{rank}d", f".atleast_{rank}d", f"functional.atleast_{rank}d")
    def at_least(*inputs: Any, name: Any = None) -> Any:
        if not all(map(is_tensor, inputs)):
            raise ArgumentTypeError("every argument must be a tensor")
        results = [common.at_least(x, rank) for x in inputs]
        return results[0] if len(results) == 1 else results


for _rank in (1, 2, 3):
    _at_least(_rank)

_TRANSPOSES = ("transpose", "swapaxes", "swapdims")


@both(
    *_TRANSPOSES, aliases=INPUT, traps=[traps.SHORT_PERMUTATION], spells="permute_dims(axes=perm)"
)
def transpose(x: Tensor, perm: IntList, name: Any = None) -> Any:
    return rs.permute_dims(x, perm)


@both(
    *_TRANSPOSES,
    aliases={**INPUT, "axis0": "dim0", "axis1": "dim1"},
    spells="swapaxes(axis1=dim0, axis2=dim1)",
)
def _swap(x: Tensor, dim0: Int, dim1: Int, name: Any = None) -> Any:
    return rs.swapaxes(x, dim0, dim1)


@both(*_TRANSPOSES, aliases=INPUT)
def _transpose_one(x: Tensor, perm: Ints) -> Any:
    return rs.permute_dims(x, perm)


@both("permute", traps=[traps.SHORT_PERMUTATION], means="permute_dims(axes=dims)")
def permute(input: Tensor, dims: IntList) -> Any:
    return rs.permute_dims(input, dims)


@both("permute", means="permute_dims(axes=dims)")
def _permute_spread(input: Tensor, *dims: Spread) -> Any:
    return rs.permute_dims(input, dims)


@both("t", means="reverse_axes()")
def t(input: Tensor, name: Any = None) -> Any:
    return common.transpose_matrix(input)


api(".T", role="property", spells="reverse_axes()")(common.reverse_axes)
api(".mT", role="property", means="swapaxes(axis1=-2, axis2=-1)")(common.transpose_matrices)


@both("matrix_transpose", means="swapaxes(axis1=-2, axis2=-1)")
@api("linalg.matrix_transpose", means="swapaxes(axis1=-2, axis2=-1)")
def matrix_transpose(x: Tensor, name: Any = None) -> Any:
    return common.transpose_matrices(x)


@api("einsum", "functional.einsum")
def einsum(equation: Text, *operands: Any) -> Any:
    return common.reorder_by_equation(equation, operands)


@both("moveaxis", spells="moveaxis(source, destination)")
def moveaxis(x: Tensor, source: Ints, destination: Ints, name: Any = None) -> Any:
    return rs.moveaxis(x, source, destination)


@both(
    "expand",
    "broadcast_to",
    aliases={**INPUT, "size": "shape"},
    traps=[traps.NEGATIVE_LENGTH],
    spells="broadcast_to(shape)",
    gives_view=False,
)
def expand(x: Tensor, shape: IntList, name: Any = None) -> Any:
    """An empty shape leaves any input as it is."""
    return common.expand(x, shape or shape_of(x))


@both("expand", "broadcast_to", means="broadcast_to(shape)")
def _expand_spread(x: Tensor, *shape: Spread, name: Any = None) -> Any:
    return common.expand(x, shape)


@both(
    "expand_as",
    aliases=INPUT | {"other": "y"},
    means="broadcast_to(shape=y.shape)",
    gives_view=False,
)
def expand_as(x: Tensor, y: Tensor, name: Any = None) -> Any:
    return common.expand(x, shape_of(y))


@api("broadcast_tensors", gives_view=False)
def broadcast_tensors(input: Tensors, name: Any = None) -> list[Any]:
    return common.broadcast_together(input)


@api(
    "linalg.diagonal",
    aliases={**INPUT, "dim1": "axis1", "dim2": "axis2"},
    means="diagonal(offset, axis1, axis2)",
)
@both(
    "diagonal",
    aliases={**INPUT, "dim1": "axis1", "dim2": "axis2"},
    spells="diagonal(offset, axis1, axis2)",
)
def diagonal(x: Tensor, offset: Int = 0, axis1: Int = 0, axis2: Int = 1, name: Any = None) -> Any:
    """`linalg.diagonal` is the same function. torch's takes the last two axes."""
    if rank_of(x) < 2:
        raise AxisError("the input needs at least 2 axes")
    return rs.diagonal(x, offset, axis1, axis2)


@both(
    "unfold",
    aliases={"dimension": "axis"},
    traps=[traps.MISSING_WINDOW_AXIS],
    spells="sliding_windows(size, axis, step)",
)
def unfold(x: Tensor, axis: Int, size: Int, step: Int, name: Any = None) -> Any:
    return common.windows(x, axis, size, step)


@both("as_strided", traps=[traps.UNCHECKED_STRIDES])
def as_strided(
    x: Tensor, shape: IntList, stride: IntList, offset: Int = 0, name: Any = None
) -> Any:
    """`offset` counts bytes from the start of the storage, not from `x`'s first element."""
    elements, odd = divmod(offset, dtype_of(x).itemsize)
    if odd:
        raise ArgumentError(f"offset {offset}, in bytes, is not a whole number of elements")
    return strides.as_strided(x, shape, stride, elements - strides.storage_offset(x))


@api(
    ".__getitem__",
    traps=[*traps.INDEXING, memory.LIST_ON_VIEW],
    limits=[Limit(max_rank=6), Limit("float16 bfloat16", when=memory.picks_from_view)],
    means="select(key)",
)
def getitem(x: Tensor, key: Any, /) -> Any:
    return index(x, key, integers_pick=False, empty_dots_part=False)
