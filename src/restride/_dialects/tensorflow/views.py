"""TensorFlow's functions that reshape, reorder and cut."""

import math
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, graph_ops
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Int, Ints, Kind, OptionalInt, OptionalInts, Text
from restride._dialects.table import Trap
from restride._dialects.tensorflow.base import (
    OptionalVector,
    Scalar,
    Single,
    Tensor,
    Vector,
    api,
    index_tensor,
)
from restride._errors import ArgumentError, AxisError, TraceError
from restride._ops.arguments import axis_of, one_of
from restride._ops.picks import select
from restride._support.language import Phrase

_BACKWARD_FRAMES = Trap(
    Phrase(
        "A negative frame_length or frame_step is not always refused.",
        "frame_length 或 frame_step 为负数时不一定会报错。",
    ),
    Phrase("frame_length or frame_step is negative", "frame_length 或 frame_step 为负数"),
    "tf.signal.frame(x, 4, -2)",
    {"x": (0, 13)},
    lambda a: min(a["frame_length"], a["frame_step"]) < 0,
)


@api("reshape", spells="reshape(shape)")
def reshape(tensor: Tensor, shape: Vector, name: Any = None) -> Any:
    """If the shape has a 0, the -1 is worked out from the lengths that are not 0."""
    if 0 in shape and shape.count(-1) == 1 and 0 in shape_of(tensor) and min(shape) == -1:
        rest = math.prod(filter(None, shape_of(tensor))) // -math.prod(filter(None, shape))
        shape = tuple([rest if length == -1 else length for length in shape])
    return rs.reshape(tensor, shape)


@api("squeeze", spells="squeeze(axis)")
def squeeze(input: Tensor, axis: OptionalInts = None, name: Any = None) -> Any:
    return rs.squeeze(input, sorted({axis_of(i, rank_of(input)) for i in axis or ()}) or None)


@api("expand_dims", spells="expand_dims(axis)")
def expand_dims(input: Tensor, axis: Single, name: Any = None) -> Any:
    return rs.expand_dims(input, axis)


def _unconjugated(a: Any, conjugate: Any) -> Any:
    if conjugate and dtype_of(a).kind == "c":
        raise TraceError("conjugate=True changes values, so it is not layout")
    return a


@api("transpose", means="permute_dims(axes=perm) | reverse_axes()")
def transpose(
    a: Tensor, perm: OptionalVector = None, conjugate: Any = False, name: Any = "transpose"
) -> Any:
    a = _unconjugated(a, conjugate)
    return common.reverse_axes(a) if perm is None else rs.permute_dims(a, perm)


@api("linalg.matrix_transpose", means="swapaxes(axis1=-2, axis2=-1)")
def matrix_transpose(a: Tensor, name: Any = "matrix_transpose", conjugate: Any = False) -> Any:
    return common.transpose_matrices(_unconjugated(a, conjugate))


@api("broadcast_to", spells="broadcast_to(shape)")
def broadcast_to(input: Tensor, shape: Vector, name: Any = None) -> Any:
    return rs.broadcast_to(input, shape)


@api("slice")
def slice_(input_: Tensor, begin: Vector, size: Vector, name: Any = None) -> Any:
    common.require_rank(input_, 1)
    return graph_ops.slice_box(input_, begin, size)


@api("strided_slice")
def strided_slice(
    input_: Tensor,
    begin: Vector,
    end: Vector,
    strides: OptionalVector = None,
    begin_mask: Int = 0,
    end_mask: Int = 0,
    ellipsis_mask: Int = 0,
    new_axis_mask: Int = 0,
    shrink_axis_mask: Int = 0,
    var: Any = None,
    name: Any = None,
) -> Any:
    if not begin:
        raise ArgumentError("begin is empty")
    masks = graph_ops.Masks(begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    steps = (1,) * len(begin) if strides is None else strides
    return select(input_, graph_ops.masked_key(begin, end, steps, masks))


def _splits(value: Any, name: str) -> Any:
    """A tensor of rank 0 is not a count."""
    return value if isinstance(value, int | np.integer) else index_tensor(1).read(value, name)


@api(
    "split",
    spells="split_evenly(count=num_or_size_splits, axis)"
    " | split_sizes(sizes=num_or_size_splits, axis)",
)
def split(
    value: Tensor,
    num_or_size_splits: Annotated[Any, Kind("int or ints", _splits)],
    axis: Scalar = 0,
    num: OptionalInt = None,
    name: Any = "split",
) -> list[Any]:
    if not isinstance(num_or_size_splits, tuple):
        return list(common.split_evenly(value, num_or_size_splits, axis))
    if not num_or_size_splits or num not in (None, len(num_or_size_splits)):
        raise ArgumentError(f"num_or_size_splits must hold {num or 'one or more'} sizes")
    if num_or_size_splits == (-1,):
        raise ArgumentError("a lone size cannot be -1")
    return list(rs.split(value, sizes=num_or_size_splits, axis=axis))


@api("unstack", spells="unstack(axis)")
def unstack(
    value: Tensor, num: OptionalInt = None, axis: Int = 0, name: Any = "unstack"
) -> list[Any]:
    length = shape_of(value)[axis_of(axis, rank_of(value))]
    if num not in (None, length):
        raise ArgumentError(f"num is {num}, but axis {axis} has length {length}")
    return list(rs.unstack(value, axis))


@api("linalg.diag_part")
def diag_part(
    input: Tensor,
    name: Any = "diag_part",
    k: Ints = (0,),
    padding_value: Any = 0,
    align: Text = "RIGHT_LEFT",
) -> Any:
    """Two different `k` give the band between them, the highest diagonal first."""
    common.require_rank(input, 2)
    one_of(align, "align", ("LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"))
    rows, columns = shape_of(input)[-2:]
    if len(k) not in (1, 2) or k[0] > k[-1] or any(d and not -rows < d < columns for d in k):
        raise ArgumentError(f"k must be one diagonal of the matrices, or a rising pair, not {k}")
    band = {d: rs.diagonal(input, d, -2, -1) for d in range(k[-1], k[0] - 1, -1)}
    if len(band) == 1:
        return band[k[0]]
    longest = max(shape_of(diagonal)[-1] for diagonal in band.values())
    for d, diagonal in band.items():
        gap = longest - shape_of(diagonal)[-1]
        last = (gap, 0) if align.split("_")[d < 0] == "RIGHT" else (0, gap)
        band[d] = rs.pad(diagonal, [(0, 0)] * (rank_of(input) - 2) + [last], value=padding_value)
    return rs.stack(list(band.values()), -2)


@api("signal.frame", refusals={AxisError: AxisError}, traps=[_BACKWARD_FRAMES])
def frame(
    signal: Tensor,
    frame_length: Scalar,
    frame_step: Scalar,
    pad_end: Any = False,
    pad_value: Any = 0,
    axis: Scalar = -1,
    name: Any = None,
) -> Any:
    """The axis of each frame's samples follows the axis of the frames."""
    common.require_rank(signal, 1)
    shape, axis = shape_of(signal), axis_of(axis, rank_of(signal))
    if frame_length < 0 or frame_step < 1:
        raise ArgumentError(f"frame_length {frame_length} or frame_step {frame_step} is too small")
    length = shape[axis]
    count = -(-length // frame_step) if pad_end else (length - frame_length) // frame_step + 1
    if count <= 0:
        return common.empty_like(signal, (*shape[:axis], 0, frame_length, *shape[axis + 1 :]))
    if pad_end:
        extra = max(0, (count - 1) * frame_step + frame_length - length)
        widths = [(0, extra if i == axis else 0) for i in range(len(shape))]
        signal = rs.pad(signal, widths, value=pad_value)
    frames = rs.sliding_windows(signal, frame_length, axis, step=frame_step)
    return rs.moveaxis(rs.narrow(frames, axis, 0, count), -1, axis + 1)
