"""Writing TensorFlow."""

from typing import Any

import numpy as np

from restride._port.translate.decompose.parts import even_count, loop_name, padded
from restride._port.translate.spelling import (
    Ints,
    Pairs,
    Widths,
    diagonal_options,
    dtype_code,
    fill,
    list_or_one,
    one_or_all,
    option,
    rows_code,
    scalar,
    subscript,
    table,
    whole_shape,
)
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="tensorflow",
    imports="import tensorflow as tf",
    tensor=lambda values, dtype: f"tf.constant({values}, dtype={dtype})",
    dtype=lambda name: f"tf.{name}",
)
_NP = "tf.experimental.numpy"  # only where the rank is not known


@rule()
def copy(x: Term) -> Proposals:
    yield f"tf.identity({x})"


@rule()
def cast(x: Term, dtype: Any) -> Proposals:
    yield f"tf.cast({x}, {dtype_code(x, dtype)})"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    if scalar(value) == "0":
        yield f"tf.zeros({list(shape)}, dtype={dtype_code(x, dtype)})"
    yield f"tf.fill({list(shape)}, tf.constant({scalar(value)}, dtype={dtype_code(x, dtype)}))"


@rule()
def reshape(x: Term, shape: Ints) -> Proposals:
    yield f"tf.reshape({x}, {whole_shape(shape, list)})"


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis != ():
        yield f"tf.squeeze({x}{option('axis', axis and one_or_all(axis, list), None)})"


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    if x.writer.count > 1:
        i = loop_name(x)
        if len(axes) == 1:
            yield f"tf.squeeze({x}, axis={axes[0]}) if {x.length(axes[0])} == 1 else {x}"
        ones = f"[{i} for {i} in {axes} if {x}.shape[{i}] == 1]"
        yield f"tf.squeeze({x}, axis={ones}) if {ones} else {x}"


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    if len(axis) == 1:
        yield f"tf.expand_dims({x}, {axis[0]})"


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    yield f"tf.transpose({x}, {[x.counted(axis) for axis in axes]})"


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield f"tf.transpose({x})"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    if not x.has_rank:
        if {axis1, axis2} == {-2, -1}:
            yield f"tf.linalg.matrix_transpose({x})"
        yield f"{_NP}.swapaxes({x}, {axis1}, {axis2})"


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    if not x.has_rank:
        yield f"{_NP}.moveaxis({x}, {one_or_all(source, list)}, {one_or_all(destination, list)})"


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    if -1 not in shape:
        yield f"tf.broadcast_to({x}, {list(shape)})"


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    if (x.counted(axis1), x.counted(axis2)) == (x.counted(-2), x.counted(-1)):
        yield f"tf.linalg.diag_part({x}{option('k', offset, 0)})"
    elif x.writer.count == 1:
        moved = x.do("moveaxis", source=(axis1, axis2), destination=(-2, -1))
        yield moved.do("diagonal", offset=offset, axis1=-2, axis2=-1)
    yield f"{_NP}.diagonal({x}{diagonal_options('axis', offset, axis1, axis2)})"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    yield subscript(x, key)


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    """`frame` puts each window's own axis right after the windows'."""
    if len(axis) == 1:
        along = x.counted(axis[0])
        frames = f"tf.signal.frame({x}, {size[0]}, {step[0]}{option('axis', axis[0], -1)})"
        inner = along + (along >= 0)
        if along == x.counted(-1):
            yield frames
        elif x.has_rank:
            order = [i for i in range(x.rank + 1) if i != inner]
            yield f"tf.transpose({frames}, {[*order, inner]})"
        else:
            yield f"{_NP}.moveaxis({frames}, {inner}, -1)"


@rule("sections", "split_evenly", "chunk")
def sections(x: Term, count: int, axis: int) -> Proposals:
    yield f"tf.split({x}, {count}{option('axis', axis, 0)})"


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    if count := even_count(x, size, axis):
        yield from sections(x, count, axis)


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    yield f"tf.split({x}, {list(sizes)}{option('axis', axis, 0)})"


@rule()
def cut_at(x: Term, indices: Ints, axis: int) -> Proposals:
    if x.writer.count == 1 and indices:
        whole = range(x.length(axis))
        spans = zip([None, *indices], [*indices, None], strict=True)
        yield from split_sizes(x, tuple([len(whole[start:stop]) for start, stop in spans]), axis)


@rule()
def unstack(x: Term, axis: int) -> Proposals:
    yield f"tf.unstack({x}{option('axis', axis, 0)})"


@rule()
def concat(xs: Term, axis: int) -> Proposals:
    yield f"tf.concat({xs}, axis={axis})"


@rule()
def stack(xs: Term, axis: int) -> Proposals:
    yield f"tf.stack({xs}{option('axis', axis, 0)})"


@rule()
def hstack(xs: Term) -> Proposals:
    return _stacked("hstack", xs)


@rule()
def vstack(xs: Term) -> Proposals:
    return _stacked("vstack", xs)


@rule()
def dstack(xs: Term) -> Proposals:
    return _stacked("dstack", xs)


def _stacked(name: str, xs: Term) -> Proposals:
    if not all(x.has_rank for x in xs.items or [xs]):
        yield f"{_NP}.{name}({xs})"


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis:
        yield f"tf.reverse({x}, {list(axis)})"
    elif axis is None and not x.has_rank:
        yield f"tf.reverse({x}, list(range({x.ndim()})))"


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    if x.has_rank and x.rank in (3, 4) and [x.counted(i) - x.rank for i in axes] == [-3, -2]:
        yield f"tf.image.rot90({x}{option('k', k, 1)})"


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    if axis:
        yield f"tf.roll({x}, {one_or_all(shift, list)}, axis={one_or_all(axis, list)})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    counts = list(repetitions)
    yield f"tf.tile({x}, {counts})"
    if not x.has_rank:
        leading = f"[1] * {x.ndim() - len(counts)}"
        yield f"tf.tile({x}, {leading} + {counts})"
        raised = f"tf.reshape({x}, [1] * {len(counts) - x.ndim()} + list({x}.shape))"
        yield f"tf.tile({raised}, {leading} + {counts})"


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    if repeats != ():
        yield f"tf.repeat({x}, {list_or_one(repeats)}{option('axis', axis, None)})"


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if indices.size and axis is not None:
        yield f"tf.gather({x}, {table(indices, x.length(axis))}{option('axis', axis, 0)})"


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    if mode in ("constant", "reflect", "symmetric") and widths:
        options = option("mode", mode.upper(), "CONSTANT") + fill("constant_values", value)
        yield f"tf.pad({x}, {rows_code(x, widths, list)}{options})"


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    """Patches are cut from images of one channel each, and come with their taps last."""
    if x.writer.count == 1 and 0 in x.shape:
        return
    batch, channels, taps = x.length(0), x.length(1), size[0] * size[1]
    x = padded(x, 2, padding)
    images = f"tf.reshape({x}, {[-1, x.length(2), x.length(3), 1]})"
    options = f"sizes={[1, *size, 1]}, strides={[1, *stride, 1]}, rates={[1, *dilation, 1]}"
    patches = f"tf.image.extract_patches({images}, {options}, padding='VALID')"
    yield f"tf.reshape(tf.transpose({patches}, [0, 3, 1, 2]), {[batch, channels * taps, -1]})"


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("DCR", "channels_last"):
        yield f"tf.nn.depth_to_space({x}, {block})"


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("DCR", "channels_last"):
        yield f"tf.nn.space_to_depth({x}, {block})"


@rule()
def batch_to_space_nd(x: Term, block_shape: Ints, crops: Pairs) -> Proposals:
    yield f"tf.batch_to_space({x}, {list(block_shape)}, {list(map(list, crops))})"


@rule()
def space_to_batch_nd(x: Term, block_shape: Ints, paddings: Pairs) -> Proposals:
    yield f"tf.space_to_batch({x}, {list(block_shape)}, {list(map(list, paddings))})"
