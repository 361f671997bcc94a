"""MindSpore's functions that join, pad, repeat and pick."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, graph_ops, picking
from restride._dialects.common import rank_of, require_one_dtype, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.graph_ops import together
from restride._dialects.kinds import (
    INTS,
    Int,
    IntList,
    Ints,
    Kind,
    OptionalInts,
    OptionalNumber,
    Tensor,
    Tensors,
    Text,
)
from restride._dialects.limits import Limit, copies_edges
from restride._dialects.mindspore import traps
from restride._dialects.mindspore.base import (
    NO_CPU,
    IntSequence,
    IntTuple,
    OptionalPlainInt,
    PlainInt,
    PlainList,
    api,
)
from restride._dialects.padding import (
    MODES,
    check_reflection,
    converted_fill,
    crop,
    extend,
    last_first,
)
from restride._dialects.values import values_of
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError, OperationError
from restride._ops.arguments import axis_of, integer, integer_array, is_sequence, one_of

REVERSAL = Limit(max_rank=8, needs_elements=True)  # an empty input can kill the process
REPEAT_LIMIT = Limit("bool", max_rank=7)
_MODES = MODES | {"edge": "edge"}


def _joined(join: Callable[[Sequence[Any]], Any], tensors: Sequence[Any]) -> Any:
    result = join(together(tensors))  # shapes are checked before dtypes
    require_one_dtype(tensors, OperationError)
    return result


@api("ops.cat", "ops.concat", spells="concat(axis)")
def concat(tensors: Tensors, axis: Int = 0) -> Any:
    return _joined(lambda xs: rs.concat(xs, axis), tensors)


@api("ops.stack", spells="stack(axis)")
def stack(tensors: Tensors, axis: PlainInt = 0) -> Any:
    require_one_dtype(tensors, ArgumentTypeError)
    return rs.stack(together(tensors), axis)


@api("ops.stack")
def _stack_one(tensors: Tensor, axis: PlainInt = 0) -> Any:
    return rs.stack([tensors], axis)


@api("ops.hstack", spells="hstack()")
def hstack(tensors: Tensors) -> Any:
    return _joined(common.hstack, tensors)


def _some(tensors: list[Any], name: str) -> list[Any]:
    if not tensors:
        raise ArgumentTypeError(f"{name} must hold at least one tensor")
    return tensors


@api("ops.vstack", "ops.row_stack", spells="vstack()")
def vstack(inputs: Tensors) -> Any:
    return _joined(common.vstack, _some(inputs, "inputs"))


@api("ops.dstack", spells="dstack()")
def dstack(tensors: Tensors) -> Any:
    return _joined(common.dstack, _some(tensors, "tensors"))


@api("ops.column_stack")
def column_stack(tensors: Tensors) -> Any:
    return _joined(common.column_stack, tensors)


@api("ops.flip", ".flip", limits=[REVERSAL], spells="flip(axis=dims)")
def flip(input: Tensor, dims: IntSequence) -> Any:
    return reverse(input, dims)


@api("ops.reverse", ".reverse", limits=[REVERSAL], means="flip(axis)")
def reverse(x: Tensor, axis: IntSequence) -> Any:
    common.require_rank(x, 1)
    return rs.flip(x, axis)


@api("ops.fliplr", ".fliplr", limits=[REVERSAL], means="flip(axis=1)")
def fliplr(input: Tensor) -> Any:
    return rs.flip(input, 1)


@api("ops.flipud", ".flipud", limits=[REVERSAL], means="flip(axis=0)")
def flipud(input: Tensor) -> Any:
    return rs.flip(input, 0)


@api("ops.rot90", ".rot90", limits=[REVERSAL], spells="rot90(k, axes=dims)")
def rot90(input: Tensor, k: PlainInt, dims: PlainList) -> Any:
    if len(dims) == 2 and abs(dims[0] - dims[1]) in (0, rank_of(input)):
        raise OperationError(f"dims {dims} must be two different axes of the input")
    return rs.rot90(input, k, dims)


@api("ops.roll", ".roll", dtypes=NO_CPU, means="roll(shift=shifts, axis=dims)")
def roll(input: Tensor, shifts: Ints, dims: OptionalInts = None) -> Any:
    """As documented; the real one has no kernel for the CPU."""
    if len(shifts) != (1 if dims is None else len(dims)):
        raise ArgumentError(f"shifts {shifts} needs a number for each of dims {dims}")
    return rs.roll(input, shifts, dims)


@api("ops.tile", limits=[Limit(max_rank=8)], spells="tile(repetitions=dims)")
def tile(input: Tensor, dims: IntTuple) -> Any:
    result = rs.tile(input, dims)
    grown = [i - len(dims) for i, count in enumerate(dims) if count != 1]
    if len(grown) == 1 and dims[grown[0]] and 0 in shape_of(input)[grown[0] :]:
        raise OperationError("MindSpore cannot tile an empty input along one axis")
    return result


@api("ops.repeat_elements", means="repeat(repeats=rep, axis)")
def repeat_elements(x: Tensor, rep: PlainInt, axis: PlainInt = 0) -> Any:
    count, axis = integer(rep, "rep", 1), axis_of(axis, rank_of(x))
    if count > 1 and 0 in shape_of(x)[axis + 1 :]:
        raise OperationError("MindSpore cannot repeat elements that are empty")
    return rs.repeat(x, count, axis)


def _counts(value: Any, name: str) -> tuple[int, ...]:
    """There may be a count for each element, which can exceed the limit of `integers`."""
    if is_sequence(value):
        return tuple([integer(count, name) for count in value])
    table = integer_array(value, name)
    if table.ndim > 1:
        raise ArgumentTypeError(f"{name} may have one axis, not {table.ndim}")
    return tuple(table.ravel().tolist())


Counts = Annotated[tuple[int, ...], Kind(INTS.label, _counts)]


@api("ops.repeat_interleave", limits=[REPEAT_LIMIT], spells="repeat(repeats, axis)")
def repeat_interleave(input: Tensor, repeats: Counts, axis: OptionalPlainInt = None) -> Any:
    if axis is not None:
        axis_of(axis, rank_of(input))
    if not any(repeats):
        refusal = ArgumentTypeError if len(repeats) == 1 else ArgumentError
        raise refusal(f"repeats {repeats} must have a count above 0")
    if len(repeats) == 1 and axis is not None:
        return repeat_elements(input, repeats[0], axis)
    return rs.repeat(input, repeats, axis)


def read_indices(tensor: Any, name: str) -> np.ndarray[Any, Any]:
    """Even an empty tensor must have an index's dtype."""
    if dtype_of(tensor).kind != "i":
        raise ArgumentTypeError(f"{name} must hold integers, not {dtype_of(tensor)}")
    return values_of(tensor, name)


@api(".gather", spells="gather(indices=index, axis=dim)")
def gather_elements(input: Tensor, /, dim: Int, index: Tensor) -> Any:
    """torch's meaning, which is tried first: a leading tensor of rank 0 is a `dim`."""
    axis = axis_of(dim, rank_of(input) or 1, "dim")
    return picking.gather_with_scalars(input, read_indices(index, "index"), axis)


@api(".take", aliases={"index": "indices"}, means="take(indices, axis)")
def take(
    input: Tensor, /, indices: Tensor, axis: OptionalPlainInt = None, mode: Text = "clip"
) -> Any:
    """Unlike NumPy's, mode "clip" first counts a negative index from the end."""
    shape = shape_of(input)
    length = math.prod(shape) if axis is None else shape[axis_of(axis, len(shape))]
    table = read_indices(indices, "indices")
    table = np.where(table < 0, table + length, table)
    table = picking.brought_inside(table, length, one_of(mode, "mode", ("wrap", "clip")))
    return rs.take(input, table, axis)


@api(
    "ops.gather",
    ".gather",
    refusals={BoundsError: OperationError},
    limits=[Limit(max_rank=8)],
    spells="take(indices=input_indices, axis)",
)
def gather(input_params: Tensor, input_indices: Tensor, axis: Int, batch_dims: Int = 0) -> Any:
    table = read_indices(input_indices, "input_indices")
    return graph_ops.gather(input_params, table, axis, batch_dims)


@api(
    ".index_select",
    aliases={"dim": "axis"},
    refusals={BoundsError: OperationError},
    means="take(indices=index, axis)",
)
@api("ops.index_select", refusals={BoundsError: OperationError}, means="take(indices=index, axis)")
def index_select(input: Tensor, axis: PlainInt, index: Tensor) -> Any:
    common.require_axes(index, 1)
    return graph_ops.gather(input, read_indices(index, "index"), axis, 0)


@api(
    "ops.pad",
    traps=[traps.LONG_CIRCULAR, traps.EMPTY_EDGE, traps.CROPS_AGAIN],
    limits=[Limit("bool", when=copies_edges)],
    spells="pad_last_first(widths=padding, mode, value)",
)
def pad(
    input_x: Tensor, padding: IntList, mode: Text = "constant", value: OptionalNumber = None
) -> Any:
    """The pairs start at the last axis, and a negative number crops."""
    shape, count = shape_of(input_x), len(padding) // 2
    mode = _MODES[one_of(mode, "mode", list(_MODES))]
    widths = last_first(padding, len(shape))
    if not padding:
        return input_x
    if mode != "constant":
        if value is not None:
            raise ArgumentError("value applies only to mode 'constant'")
        if count > (2 if mode == "reflect" else 3) or len(shape) - count not in (1, 2):
            raise ArgumentError(f"this mode cannot pad {count} of {len(shape)} axes")
    for axis, (length, pair) in enumerate(zip(shape, widths, strict=True)):
        if min(pair) < -length or length + sum(pair) < 1:
            raise ArgumentError(f"padding {pair} leaves nothing of axis {axis}")
    if mode == "reflect":
        check_reflection(input_x, widths)
    if mode == "wrap":
        return extend(crop(input_x, widths), widths, mode)
    fill = 0 if value is None else converted_fill(value, input_x)
    padded = extend(input_x, widths, mode, fill)
    return rs.copy(crop(padded, widths)) if min(padding) < 0 else padded
