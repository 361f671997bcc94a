"""MindSpore's operator classes. An entry's positional-only parameters are the instance's inputs."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from restride import _ops as rs
from restride._dialects import common, graph_ops
from restride._dialects.common import rank_of, require_axes, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.graph_ops import NUMBERS
from restride._dialects.kinds import Int, Tensor, Tensors, Text
from restride._dialects.limits import Limit
from restride._dialects.mindspore import blocks, copies, traps, views
from restride._dialects.mindspore.base import (
    DIALECT,
    IntOrList,
    IntSequence,
    PlainInt,
    ValueOrRuntimeError,
    api,
)
from restride._dialects.mindspore.blocks import Block, Margins
from restride._dialects.table import Api, F
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import integer, one_of, pairs


class _InputCountError(ArgumentError, TypeError):
    """MindSpore raises ValueError for some operators, and TypeError for others."""


class _Primitive(Api):
    """A layer whose instance may take several inputs."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        parameters = self.overloads[0].signature.parameters.values()
        count = sum(p.kind is p.POSITIONAL_ONLY for p in parameters)

        def instance(*inputs: Any, **keywords: Any) -> Any:
            if keywords:
                raise ArgumentTypeError(f"{self.path}: its inputs cannot be named")
            if len(inputs) != count:
                raise _InputCountError(f"{self.path}: takes {count} inputs, not {len(inputs)}")
            return self.run((*inputs, *args), kwargs)

        return instance


def _primitive(name: str, **options: Any) -> Callable[[F], F]:
    path = f"mindspore.ops.{name}"
    DIALECT.apis[path] = _Primitive(path, "layer", DIALECT.refusals)
    return api(f"ops.{name}", role="layer", **options)


@_primitive(
    "ParallelConcat",
    traps=[traps.FIRST_UNCHECKED, traps.SCALAR_CRASH],
    dtypes={
        "CPU": NUMBERS,
        "Ascend": [n for n in NUMBERS if n not in ("float64", "complex64", "complex128")],
    },
)
def parallel_concat(values: Tensors, /) -> Any:
    return rs.parallel_concat(values)


@_primitive("SpaceToBatchND", traps=[traps.LOST_PADDING])
def space_to_batch_nd(input_x: Tensor, /, block_shape: Block, paddings: Margins) -> Any:
    return blocks.space_to_batch_nd(input_x, block_shape, paddings)


@_primitive(
    "DepthToSpace",
    limits=[Limit("bool")],
    spells="depth_to_space(block=block_size, order='DCR', layout='channels_first')",
)
def depth_to_space(x: Tensor, /, block_size: PlainInt) -> Any:
    require_axes(x, 4)
    block = integer(block_size, "block_size", 2)
    if not shape_of(x)[1]:
        raise ArgumentError("the input has no channels")
    return rs.depth_to_space(x, block, order="DCR", layout="channels_first")


@_primitive(
    "SpaceToDepth",
    limits=[Limit("bool")],
    spells="space_to_depth(block=block_size, order='DCR', layout='channels_first')",
)
def space_to_depth(x: Tensor, /, block_size: PlainInt) -> Any:
    require_axes(x, 4)
    block = integer(block_size, "block_size", 2)
    return rs.space_to_depth(x, block, order="DCR", layout="channels_first")


@_primitive("Pad", traps=[traps.EMPTY_PAD], means="pad(widths=paddings, mode='constant', value=0)")
def pad(input_x: Tensor, /, paddings: blocks.TupleMargins) -> Any:
    if not rank_of(input_x):
        raise ValueOrRuntimeError("the input needs at least 1 axis")
    return rs.pad(input_x, pairs(paddings, "paddings", rank_of(input_x)))


@_primitive("MirrorPad", limits=[Limit("bool")])
def mirror_pad(input_x: Tensor, paddings: Tensor, /, mode: Text = "REFLECT") -> Any:
    mode = one_of(mode, "mode", ("REFLECT", "SYMMETRIC"))
    if dtype_of(paddings).kind != "i":
        raise ArgumentTypeError(f"paddings must hold integers, not {dtype_of(paddings)}")
    return graph_ops.mirror_pad(input_x, paddings, mode.lower())


@_primitive("Flatten")
def flatten(input_x: Tensor, /) -> Any:
    common.require_rank(input_x, 1)
    return rs.flatten(input_x, 1) if rank_of(input_x) > 1 else rs.expand_dims(input_x, 1)


@_primitive("Squeeze", means="squeeze_ones(axes=axis) | squeeze(axis=None)")
def squeeze(input_x: Tensor, /, axis: IntOrList = ()) -> Any:
    return views.squeeze(input_x, axis)


@_primitive("Split", means="split_evenly(count=output_num, axis)")
def split(input_x: Tensor, /, axis: Int = 0, output_num: Int = 1) -> tuple[Any, ...]:
    """Unlike `ops.split`, it takes the number of pieces."""
    return common.split_evenly(input_x, output_num, axis)


@_primitive("ReverseV2", means="flip(axis)")
def reverse(input: Tensor, /, axis: IntSequence) -> Any:
    return copies.reverse(input, axis)


def _like_function(name: str, function: Callable[..., Any], inputs: int, **options: Any) -> None:
    """The instance takes the function's first `inputs` parameters, and the class the others."""
    parameters = list(inspect.signature(function).parameters.values())
    parameters[:inputs] = [p.replace(kind=p.POSITIONAL_ONLY) for p in parameters[:inputs]]
    define = partial(function)
    define.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    _primitive(name, **options)(define)


_like_function("BatchToSpaceND", blocks.batch_to_space_nd, inputs=1)
_like_function("BroadcastTo", views.broadcast_to, inputs=1, means="broadcast_to(shape)")
_like_function("Concat", copies.concat, inputs=1, means="concat(axis)")
_like_function("ExpandDims", views.expand_dims, inputs=2, means="expand_dims(axis)")
_like_function("Reshape", views.reshape, inputs=2, means="reshape(shape)")
_like_function("Slice", views.slice_, inputs=3)
_like_function("Stack", copies.stack, inputs=1, means="stack(axis)")
_like_function("StridedSlice", views.strided_slice, inputs=4, traps=traps.STRIDED_SLICE)
_like_function("Tile", copies.tile, inputs=2, means="tile(repetitions=dims)")
_like_function("Transpose", views.transpose, inputs=2, means="permute_dims(axes=dims)")
_like_function("Unstack", views.unstack, inputs=1, means="unstack(axis)")
