"""ONNX's operators that move data, by opset. Inputs are positional, and attributes are keywords.

`onnx.Split` is the newest version, and `onnx.opset11.Split` is the one that opset 11 has.
"""

import math
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects import picking, placing
from restride._dialects.common import (
    rank_of,
    require_axes,
    require_one_dtype,
    reverse_axes,
    shape_of,
    split_evenly,
)
from restride._dialects.graph_ops import together
from restride._dialects.kinds import INT_LIST, Int, IntList, Kind, OptionalInt, Tensor, Text
from restride._dialects.proxy import refuse
from restride._dialects.table import Dialect, F
from restride._dialects.values import values_of
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError, AxisError
from restride._ops.arguments import axes_of, axis_of, integer, integer_array, one_of, rectangular
from restride._ops.picks import select
from restride._plan.limits import check_pieces

DIALECT = Dialect("onnx", "onnx", "onnx.Tensor")
NEWEST = 29  # the last opset that the entries were checked against

_TABLE = Kind("integer tensor", integer_array)
Table = Annotated[Any, _TABLE]
OptionalTable = Annotated[Any, _TABLE.or_none()]
OptionalList = Annotated[tuple[int, ...] | None, INT_LIST.or_none()]
Pieces = tuple[Any, ...]


def _operator(name: str, first: int, last: int = NEWEST, means: str = "") -> Callable[[F], F]:
    """The signature that the operator has from opset `first` to `last`."""
    paths = [f"opset{version}.{name}" for version in range(first, last + 1)]
    return DIALECT.api(*[name] * (last == NEWEST), *paths, means=means)


@_operator("Identity", 1, means="copy()")
def identity(input: Tensor) -> Any:
    return rs.copy(input)


@_operator("Reshape", 14, means="reshape_keeping_zeros(shape) | reshape(shape)")
def reshape(data: Tensor, shape: IntList, *, allowzero: Int = 0) -> Any:
    """Unless `allowzero` is set, a 0 keeps the input's length on that axis."""
    if not allowzero:
        old = shape_of(data)
        if 0 in shape[len(old) :]:
            raise ArgumentError(f"shape {shape} has a 0 for an axis that the input lacks")
        shape = tuple([n or old[axis] for axis, n in enumerate(shape)])
    return rs.reshape(data, shape)


@_operator("Reshape", 1, 13, means="reshape_keeping_zeros(shape)")
def _reshape_1(data: Tensor, shape: IntList) -> Any:
    return reshape(data, shape)


@_operator("Flatten", 1)
def flatten(input: Tensor, *, axis: Int = 1) -> Any:
    """The result is always a matrix."""
    shape = shape_of(input)
    if abs(axis) > len(shape):
        raise AxisError(f"axis {axis} is out of range for {len(shape)} axes")
    return rs.reshape(input, (math.prod(shape[:axis]), math.prod(shape[axis:])))


@_operator("Squeeze", 1, means="squeeze(axis=axes)")
def squeeze(data: Tensor, axes: OptionalList = None) -> Any:
    return rs.squeeze(data, axes)


@_operator("Unsqueeze", 1, means="expand_dims(axis=axes)")
def unsqueeze(data: Tensor, axes: IntList) -> Any:
    return rs.expand_dims(data, axes)


@_operator("Transpose", 1, means="permute_dims(axes=perm) | reverse_axes()")
def transpose(data: Tensor, *, perm: OptionalList = None) -> Any:
    return reverse_axes(data) if perm is None else rs.permute_dims(data, perm)


@_operator("Expand", 8)
def expand(input: Tensor, shape: IntList) -> Any:
    """Both sides broadcast, so the result may be larger than `shape`."""
    return rs.broadcast_to(input, placing.joint_shape(shape_of(input), shape))


@_operator("Tile", 6, means="tile(repetitions=repeats)")
def tile(input: Tensor, repeats: IntList) -> Any:
    if len(repeats) != rank_of(input):
        raise ArgumentError(f"repeats {repeats} needs one count for each axis")
    return rs.tile(input, repeats)


@_operator("Concat", 4)
def concat(*inputs: Any, axis: Int) -> Any:
    if not all(map(is_array, inputs)):
        raise ArgumentTypeError("each input must be a tensor; they are not given as a list")
    require_one_dtype(inputs, ArgumentTypeError)
    return rs.concat(together(inputs), axis)


@_operator("Concat", 1, 3)
def _concat_1(*inputs: Any, axis: Int = 1) -> Any:
    return concat(*inputs, axis=axis)


def _split_by(input: Any, sizes: tuple[int, ...], axis: int) -> Pieces:
    if min(sizes, default=0) < 0:
        raise ArgumentError(f"the sizes {sizes} must not be negative")
    return rs.split(input, sizes=sizes, axis=axis)


@_operator("Split", 18)
def split(
    input: Tensor, split: OptionalList = None, *, axis: Int = 0, num_outputs: OptionalInt = None
) -> Pieces:
    """With `num_outputs` only the last piece is shorter, whereas NumPy spreads the difference."""
    if split is not None and num_outputs is None:
        return _split_by(input, split, axis)
    if split is not None or num_outputs is None:
        raise ArgumentError("give exactly one of split and num_outputs")
    count, length = (
        integer(num_outputs, "num_outputs", 1),
        shape_of(input)[axis_of(axis, rank_of(input))],
    )
    check_pieces(count)
    size = -(-length // count)
    return _split_by(input, (*[size] * (count - 1), length - size * (count - 1)), axis)


@_operator("Split", 1, 17)
def _split_1(
    input: Tensor, split: OptionalList = None, *, axis: Int = 0, num_outputs: OptionalInt = None
) -> Pieces:
    """`num_outputs` is no attribute in these opsets. It stands for the node's number of outputs."""
    if split is None:
        if num_outputs is None:
            raise ArgumentError("give split, or num_outputs for the node's number of outputs")
        return split_evenly(input, num_outputs, axis)
    if num_outputs not in (None, len(split)):
        raise ArgumentError(f"split {split} does not make {num_outputs} outputs")
    return _split_by(input, split, axis)


@_operator("Slice", 10)
def slice_(
    data: Tensor,
    starts: IntList,
    ends: IntList,
    axes: OptionalList = None,
    steps: OptionalList = None,
) -> Any:
    """Going backwards, a start before the first element is moved to it. Python selects nothing."""
    shape, steps = shape_of(data), (1,) * len(starts) if steps is None else steps
    axes = axes_of(range(len(starts)) if axes is None else axes, len(shape), "axes")
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ArgumentError("starts, ends, axes and steps must have the same length")
    key = [slice(None)] * len(shape)
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        key[axis] = slice(0 if start < -shape[axis] else start, end, step)
    return select(data, tuple(key))


@_operator("Slice", 1, 9)
def _slice_1(data: Tensor, *, starts: IntList, ends: IntList, axes: OptionalList = None) -> Any:
    return slice_(data, starts, ends, axes)


def _pairs(pads: tuple[int, ...], count: int) -> list[tuple[int, int]]:
    """ONNX lists all the starts, and then all the ends."""
    if len(pads) != 2 * count:
        raise ArgumentError(f"pads {pads} needs a start and an end for each of {count} axes")
    return list(zip(pads[:count], pads[count:], strict=True))


@_operator("Pad", 19)
def pad(
    data: Tensor,
    pads: IntList,
    constant_value: Any = None,
    axes: OptionalList = None,
    *,
    mode: Text = "constant",
) -> Any:
    rank, value = rank_of(data), 0
    named = axes_of(range(rank) if axes is None else axes, rank, "axes")
    widths = dict(zip(named, _pairs(pads, len(named)), strict=True))
    if (
        one_of(mode, "mode", ("constant", "reflect", "edge", "wrap")) == "constant"
        and constant_value is not None
    ):
        given = values_of(constant_value, "constant_value") if is_array(constant_value) else None
        if given is not None and given.size != 1:
            raise ArgumentError(f"constant_value must be one value, not of shape {given.shape}")
        value = constant_value if given is None else given.ravel()[0]
    return rs.pad(data, [widths.get(axis, (0, 0)) for axis in range(rank)], mode, value=value)


@_operator("Pad", 18, 18)
def _pad_18(
    data: Tensor,
    pads: IntList,
    constant_value: Any = None,
    axes: OptionalList = None,
    *,
    mode: Text = "constant",
) -> Any:
    one_of(mode, "mode", ("constant", "reflect", "edge"))
    return pad(data, pads, constant_value, axes, mode=mode)


@_operator("Pad", 11, 17)
def _pad_11(
    data: Tensor, pads: IntList, constant_value: Any = None, *, mode: Text = "constant"
) -> Any:
    return _pad_18(data, pads, constant_value, mode=mode)


@_operator("Pad", 2, 10)
def _pad_2(data: Tensor, *, pads: IntList, mode: Text = "constant", value: Any = 0.0) -> Any:
    return _pad_18(data, pads, value, mode=mode)


@_operator("CenterCropPad", 18)
def center_crop_pad(input_data: Tensor, shape: IntList, *, axes: OptionalList = None) -> Any:
    """Where the difference is odd, the end loses or gains the extra element."""
    old = shape_of(input_data)
    named = axes_of(range(len(old)) if axes is None else axes, len(old), "axes")
    if len(shape) != len(named) or min(shape, default=0) < 0:
        raise ArgumentError(f"shape {shape} needs a length for each of {len(named)} axes")
    widths = [(0, 0)] * len(old)
    for axis, length in zip(named, shape, strict=True):
        more = length - old[axis]
        before = more // 2 if more > 0 else -(-more // 2)
        widths[axis] = before, more - before
    return rs.pad(input_data, widths)


def _blocks(name: str, move: Any, with_mode: int) -> None:
    """The default order is DCR, as in TensorFlow. torch's pixel_shuffle is CRD."""
    step = f"{move.__name__}(block=blocksize, layout='channels_first', order="

    @_operator(name, with_mode, means=step + "mode)")
    def moved(input: Tensor, *, blocksize: Int, mode: Text = "DCR") -> Any:
        require_axes(input, 4)
        order = one_of(mode, "mode", ("DCR", "CRD"))
        return move(input, integer(blocksize, "blocksize", 1), order=order, layout="channels_first")

    @_operator(name, 1, with_mode - 1, means=step + "'DCR')")
    def moved_1(input: Tensor, *, blocksize: Int) -> Any:
        return moved(input, blocksize=blocksize)


_blocks("DepthToSpace", rs.depth_to_space, 11)
_blocks("SpaceToDepth", rs.space_to_depth, 28)


@_operator("Gather", 1, means="take(indices, axis)")
def gather(data: Tensor, indices: Table, *, axis: Int = 0) -> Any:
    return rs.take(data, indices, axis)


@_operator("GatherElements", 11)
def gather_elements(data: Tensor, indices: Table, *, axis: Int = 0) -> Any:
    return picking.gather(data, indices, axis_of(axis, rank_of(data)))


@_operator("GatherND", 12, means="gather_nd(indices, batch_axes=batch_dims)")
def gather_nd(data: Tensor, indices: Table, *, batch_dims: Int = 0) -> Any:
    return rs.gather_nd(data, indices, batch_axes=batch_dims)


@_operator("GatherND", 11, 11, means="gather_nd(indices, batch_axes=0)")
def _gather_nd_11(data: Tensor, indices: Table) -> Any:
    return rs.gather_nd(data, indices)


@_operator("Compress", 9)
def compress(input: Tensor, condition: Any, *, axis: OptionalInt = None) -> Any:
    truths = rectangular(condition, "condition")
    if truths.ndim != 1 or (truths.size and truths.dtype.kind != "b"):
        raise ArgumentTypeError("condition must be a vector of bools")
    return rs.take(input, np.flatnonzero(truths), axis)


def _require_no_reduction(reduction: str) -> None:
    if reduction != "none":
        refuse(f"arithmetic (a scatter with reduction={reduction!r})")


@_operator("Scatter", 9, 10)
@_operator("ScatterElements", 11, 15)
def _scatter_9(data: Tensor, indices: Table, updates: Tensor, *, axis: Int = 0) -> Any:
    if shape_of(updates) != indices.shape:
        raise ArgumentError(f"updates has shape {shape_of(updates)}, and indices {indices.shape}")
    return placing.scatter_elements(data, indices, updates, axis_of(axis, rank_of(data)))


@_operator("ScatterElements", 16)
def scatter_elements(
    data: Tensor, indices: Table, updates: Tensor, *, axis: Int = 0, reduction: Text = "none"
) -> Any:
    _require_no_reduction(reduction)
    return _scatter_9(data, indices, updates, axis=axis)


@_operator("ScatterND", 11, 15)
def _scatter_nd_11(data: Tensor, indices: Table, updates: Tensor) -> Any:
    return placing.scatter_at(data, indices, updates)


@_operator("ScatterND", 16)
def scatter_nd(data: Tensor, indices: Table, updates: Tensor, *, reduction: Text = "none") -> Any:
    _require_no_reduction(reduction)
    return placing.scatter_at(data, indices, updates)


@_operator("TensorScatter", 24)
def tensor_scatter(
    past_cache: Tensor,
    update: Tensor,
    write_indices: OptionalTable = None,
    *,
    axis: Int = -2,
    mode: Text = "linear",
) -> Any:
    """Item i of the batch is written along `axis`, from position `write_indices[i]` on."""
    shape, given = shape_of(past_cache), shape_of(update)
    if not (axis := axis_of(axis, len(shape))):
        raise ArgumentError("axis cannot be 0, which is the batch")
    if len(given) != len(shape) or given[axis] > shape[axis]:
        raise ArgumentError(f"an update of shape {given} does not fit the cache")
    starts = np.zeros(shape[0], np.int64) if write_indices is None else write_indices
    if starts.shape != shape[:1]:
        raise ArgumentError(f"write_indices needs {shape[0]} numbers, got shape {starts.shape}")
    where = np.indices((*shape[:axis], given[axis]))
    where[axis] += starts.reshape(-1, *[1] * axis)
    if one_of(mode, "mode", ("linear", "circular")) == "circular":
        where[axis] %= shape[axis] or 1
    picking.check_positions(where[axis], shape[axis])
    return placing.scatter_at(past_cache, np.moveaxis(where, 0, -1), update)


@_operator(
    "ReverseSequence",
    10,
    means="reverse_sequence(lengths=sequence_lens, axis=time_axis, batch_axis)",
)
def reverse_sequence(
    input: Tensor, sequence_lens: Table, *, batch_axis: Int = 1, time_axis: Int = 0
) -> Any:
    if {batch_axis, time_axis} != {0, 1}:
        raise ArgumentError("one of batch_axis and time_axis must be 0, and the other 1")
    return rs.reverse_sequence(input, sequence_lens, axis=time_axis, batch_axis=batch_axis)


@_operator("Trilu", 14, means="triu(k, value=0) | tril(k, value=0)")
def trilu(input: Tensor, k: OptionalInt = 0, *, upper: Int = 1) -> Any:
    return (rs.triu if upper else rs.tril)(input, k or 0)


@_operator("Col2Im", 18)
def col2im(
    input: Tensor,
    image_shape: IntList,
    block_shape: IntList,
    *,
    dilations: OptionalList = None,
    pads: OptionalList = None,
    strides: OptionalList = None,
) -> Any:
    """Only blocks that do not overlap are layout."""
    padding = 0 if pads is None else _pairs(pads, len(image_shape))
    options = {"stride": strides or 1, "dilation": dilations or 1, "padding": padding}
    return rs.col2im(input, image_shape, block_shape, **options)
