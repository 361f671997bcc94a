"""Writing Paddle."""

from functools import partial
from typing import Any

import numpy as np

from restride._port.translate.decompose.parts import even_count, has_few_pieces
from restride._port.translate.spelling import (
    PAD_MODES,
    Ints,
    Pairs,
    Widths,
    add_cuts_and_joins,
    call_on,
    diagonal_options,
    dtype_code,
    every_axis,
    fill,
    is_symmetric,
    last_first,
    on_axes,
    one_if_alike,
    one_or_all,
    option,
    scalar,
    subscript,
    table,
    whole_shape,
)
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="paddle",
    imports="import paddle",
    tensor=lambda values, dtype: f"paddle.to_tensor({values}, dtype={dtype})",
    dtype=lambda name: f"paddle.{name}",
)
_F = "paddle.nn.functional"
_on = partial(call_on, "paddle")


@rule()
def copy(x: Term) -> Proposals:
    yield _on(x, "clone")


@rule()
def contiguous(x: Term) -> Proposals:
    yield f"{x}.contiguous()"


@rule()
def cast(x: Term, dtype: Any) -> Proposals:
    yield f"{x}.astype({dtype_code(x, dtype)})"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    if scalar(value) == "0":
        yield f"paddle.zeros({list(shape)}, dtype={dtype_code(x, dtype)})"
    yield f"paddle.full({list(shape)}, {scalar(value)}, dtype={dtype_code(x, dtype)})"


@rule()
def reshape(x: Term, shape: Ints) -> Proposals:
    yield _on(x, "reshape", whole_shape(shape, list))


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    yield _on(x, "flatten", *((start, end) if end != -1 else (start,) if start else ()))


@rule()
def unflatten(x: Term, axis: int, sizes: Ints) -> Proposals:
    yield _on(x, "unflatten", axis, list(sizes))


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis != ():
        yield _on(x, "squeeze", *([one_or_all(axis, list)] if axis else []))


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    yield _on(x, "squeeze", one_or_all(axes, list))


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    if axis:
        yield _on(x, "unsqueeze", one_or_all(sorted(axis, key=lambda i: (i < 0, abs(i))), list))


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    yield _on(x, "transpose", list(axes))


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield f"{x}.T"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    if not x.has_rank:
        yield _on(x, "swapaxes", axis1, axis2)


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    if source:
        yield _on(x, "moveaxis", one_or_all(source, list), one_or_all(destination, list))


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    yield _on(x, "broadcast_to" if x.is_input else "expand", list(shape))


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    yield f"paddle.diagonal({x}{diagonal_options('axis', offset, axis1, axis2)})"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    yield subscript(x, key)


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    if len(axis) == 1:
        yield _on(x, "unfold", axis[0], size[0], step[0])


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    if count := even_count(x, size, axis):
        yield x.do("split_evenly", count=count, axis=axis)
    if not has_few_pieces(x, size, axis):
        cuts = f"list(range({size}, {x.length(axis)}, {size}))"
        yield f"paddle.tensor_split({x}, {cuts}{option('axis', axis, 0)})"


add_cuts_and_joins(
    rule,
    "paddle",
    "axis",
    sections="tensor_split",
    split_evenly="split",
    chunk="chunk",
    cut_at="tensor_split",
    split_sizes="split",
    unstack="unbind",
    concat="concat",
    stack="stack",
)


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis:
        yield _on(x, "flip", list(axis))
        yield subscript(x, on_axes(x, dict.fromkeys(axis, slice(None, None, -1))))
    elif axis is None and not x.has_rank:
        yield f"paddle.flip({x}, list(range({x.ndim()})))"


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    yield f"paddle.rot90({x}{option('k', k, 1)}{option('axes', list(axes), [0, 1])})"


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    along = option("axis", axis and one_or_all(axis, list), None)
    yield f"paddle.roll({x}, {one_or_all(shift, list)}{along})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    yield _on(x, "tile", list(repetitions))


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    counts = f"paddle.to_tensor({list(repeats)})" if isinstance(repeats, tuple) else repeats
    if repeats != ():
        yield f"paddle.repeat_interleave({x}, {counts}{option('axis', axis, None)})"


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if indices.size and indices.ndim == 1 and axis is not None:
        tensor = f"paddle.to_tensor({table(indices, x.length(axis))})"
        yield f"paddle.index_select({x}, {tensor}{option('axis', axis, 0)})"


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    """A list for every axis starts at the first one, and a shorter list at the last."""
    if mode not in PAD_MODES or not widths:
        return
    options = option("mode", PAD_MODES[mode], "constant") + fill("value", value)
    lists = list(last_first(x, widths, list))
    if not x.has_rank:
        yield f"{_F}.pad({x}, {lists[0]}{options})"
        yield f"{_F}.pad({x}, {lists[0]}{options}, pad_from_left_axis=False)"
        return
    for flat in lists[:-1]:
        yield f"{_F}.pad({x}, {flat}{options})"
    if mode == "constant":
        yield f"{_F}.pad({x}, {[n for pair in every_axis(x, widths) for n in pair]}{options})"
    for flat in lists:  # the other modes leave two axes alone
        yield f"{_F}.pad({x}[None], {flat}{options})[0]"
        yield f"{_F}.pad({x}[None, None], {flat}{options})[0, 0]"


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    (top, bottom), (left, right) = padding
    widths = [top, left] if is_symmetric(padding) else [top, left, bottom, right]
    options = option("strides", one_if_alike(stride, list), 1)
    options += option("paddings", one_if_alike(widths, list), 0)
    options += option("dilations", one_if_alike(dilation, list), 1)
    yield f"{_F}.unfold({x}, {one_if_alike(size, list)}{options})"


def _data_format(is_last: bool) -> str:
    return ", data_format='NHWC'" if is_last else ""


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if order == "CRD":
        yield f"{_F}.pixel_shuffle({x}, {block}{_data_format(layout == 'channels_last')})"


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if order == "CRD":
        yield f"{_F}.pixel_unshuffle({x}, {block}{_data_format(layout == 'channels_last')})"


@rule()
def channel_shuffle(x: Term, groups: int, axis: int) -> Proposals:
    if x.rank == 4 and x.counted(axis) in (1, 3):
        yield f"{_F}.channel_shuffle({x}, {groups}{_data_format(x.counted(axis) == 3)})"
