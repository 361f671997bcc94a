"""TensorFlow's functions that join, pad, repeat and pick."""

from itertools import pairwise
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, graph_ops
from restride._dialects.common import rank_of, require_one_dtype, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Int, IntList, OptionalInt, Text
from restride._dialects.limits import Limit
from restride._dialects.table import Trap
from restride._dialects.tensorflow.base import (
    Matrix,
    Scalar,
    ScalarOrVector,
    Single,
    Tensor,
    Tensors,
    Vector,
    api,
    as_tensor,
    as_tensors,
)
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import integer_array, integers, is_sequence, one_of, pairs
from restride._support.language import Phrase

_UNWRITTEN_ROWS = Trap(
    Phrase(
        "Rows of `shape` beyond the inputs are never written, and hold stale memory.",
        "`shape` 中超出输入个数的行不会被写入，其中是残留的内存内容。",
    ),
    Phrase("shape[0] is more than the number of values", "shape[0] 大于 values 的个数"),
    "tf.raw_ops.ParallelConcat(values=[x, y], shape=[3, 2])",
    {"x": (1, 2), "y": (1, 2)},
    lambda a: a["shape"][:1] > (len(a["values"]),),
)


@api("concat", spells="concat(axis)")
def concat(values: Any, axis: Single, name: Any = "concat") -> Any:
    """A lone tensor comes back as it is, whatever the axis."""
    tensors = as_tensors(values if is_sequence(values) else [values], "values")
    require_one_dtype(tensors, ArgumentError)
    return rs.copy(tensors[0]) if len(tensors) == 1 else rs.concat(tensors, axis)


@api("stack", spells="stack(axis)")
def stack(values: Any, axis: Int = 0, name: Any = "stack") -> Any:
    if not (is_sequence(values) and any(map(is_array, values))):
        whole = as_tensor(values, "values")
        if axis == 0:
            return rs.copy(whole)
    tensors = as_tensors(values, "values")
    require_one_dtype(tensors, ArgumentError)
    return rs.stack(tensors, axis)


@api("parallel_stack", refusals={BoundsError: BoundsError})
def parallel_stack(values: Tensors, name: Any = "parallel_stack") -> Any:
    if not values:
        raise BoundsError("values is empty; it needs at least one tensor")
    if not isinstance(name, str | None):
        raise ArgumentTypeError("name must be a string; the tensors go in one list")
    require_one_dtype(values, ArgumentTypeError)
    return rs.stack(values)


@api("raw_ops.ParallelConcat", traps=[_UNWRITTEN_ROWS])
def parallel_concat(*, values: Tensors, shape: IntList, name: Any = None) -> Any:
    integers(shape, "shape", -1)
    result = rs.parallel_concat(values)
    if shape_of(result) != shape:
        raise ArgumentError(f"shape is {shape}, but the values make {shape_of(result)}")
    return result


@api("pad", means="pad(widths=paddings, mode, value=constant_values)")
def pad(
    tensor: Tensor,
    paddings: Matrix,
    mode: Text = "CONSTANT",
    constant_values: Any = 0,
    name: Any = None,
) -> Any:
    if one_of(mode.upper(), "mode", ("CONSTANT", "REFLECT", "SYMMETRIC")) != "CONSTANT":
        _limit_rank(rank_of(tensor), 5)
        return graph_ops.mirror_pad(tensor, paddings, mode.lower())
    widths = pairs(paddings, "paddings", rank_of(tensor))
    # The kernel merges neighbouring axes that are not padded.
    _limit_rank(sum(any(a + b) for a, b in pairwise([(1, 1), *widths])), 6)
    if isinstance(constant_values, float) and dtype_of(tensor).kind in "iu":
        raise ArgumentTypeError(f"constant_values {constant_values} is not an integer")
    return rs.pad(tensor, widths, value=constant_values)


def _limit_rank(rank: int, most: int) -> None:
    if rank > most:
        raise ArgumentError(f"TensorFlow's kernel works on at most {most} axes")


@api("tile", spells="tile(repetitions=multiples)")
def tile(input: Tensor, multiples: Vector, name: Any = None) -> Any:
    if len(multiples) != rank_of(input):
        raise ArgumentError(f"multiples {multiples} needs a number for each axis")
    return rs.tile(input, multiples)


@api("repeat", limits=[Limit(needs_elements=True)], spells="repeat(repeats, axis)")
def repeat(input: Tensor, repeats: Any, axis: OptionalInt = None, name: Any = None) -> Any:
    return rs.repeat(common.at_least(input, 1), integer_array(repeats, "repeats"), axis)


@api("reverse", spells="flip(axis)")
def reverse(tensor: Tensor, axis: Vector, name: Any = None) -> Any:
    _limit_rank(rank_of(tensor), 8)
    return rs.flip(tensor, axis)


@api("roll", spells="roll(shift, axis)")
def roll(input: Tensor, shift: ScalarOrVector, axis: ScalarOrVector, name: Any = None) -> Any:
    common.require_rank(input, 1)
    if np.shape(shift) != np.shape(axis):
        raise ArgumentError(f"shift {shift} and axis {axis} must have one shape")
    return rs.roll(input, shift, axis)


@api("gather", means="take(indices, axis) | take(indices, axis=0)")
def gather(
    params: Tensor,
    indices: Any,
    validate_indices: Any = None,
    axis: OptionalInt = None,
    batch_dims: Int = 0,
    name: Any = None,
) -> Any:
    if is_sequence(indices) and not np.size(integer_array(indices, "indices")):
        raise ArgumentError("indices is an empty list, which TensorFlow takes for floats")
    if integer_array(indices, "indices").min(initial=0) < 0:
        raise BoundsError("indices cannot count from the end")
    return graph_ops.gather(params, indices, batch_dims if axis is None else axis, batch_dims)


def _images(image: Any) -> Any:
    common.require_axes(image, 3, 4)
    if 0 in shape_of(image)[-3:]:
        raise ArgumentError("the image's height, width and channels must not be 0")
    return image


@api("image.rot90", means="rot90(k, axes=(-3, -2))")
def rot90(image: Tensor, k: Scalar = 1, name: Any = None) -> Any:
    return rs.rot90(_images(image), k, (-3, -2))


@api("image.flip_left_right", means="flip(axis=-2)")
def flip_left_right(image: Tensor) -> Any:
    return rs.flip(_images(image), -2)


@api("image.flip_up_down", means="flip(axis=-3)")
def flip_up_down(image: Tensor) -> Any:
    return rs.flip(_images(image), -3)


@api("image.transpose", means="swapaxes(axis1=-3, axis2=-2)")
def transpose(image: Tensor, name: Any = None) -> Any:
    return rs.swapaxes(_images(image), -3, -2)
