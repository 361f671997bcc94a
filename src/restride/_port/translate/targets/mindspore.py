"""Writing MindSpore."""

from functools import partial
from typing import Any

import numpy as np

from restride._port.translate.spelling import (
    Ints,
    Pairs,
    Widths,
    add_cuts_and_joins,
    call_on,
    diagonal_options,
    dtype_code,
    is_backward,
    list_or_one,
    one_or_all,
    option,
    rows_code,
    scalar,
    subscript,
    table,
    torch_pad,
    torch_unfold,
    whole_shape,
)
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="mindspore",
    imports="import mindspore",
    tensor=lambda values, dtype: f"mindspore.Tensor({values}, dtype={dtype})",
    dtype=lambda name: f"mindspore.{name}",
)
_OPS = "mindspore.ops"
_on = partial(call_on, _OPS)


@rule()
def copy(x: Term) -> Proposals:
    yield f"{x}.copy()"


@rule()
def cast(x: Term, dtype: Any) -> Proposals:
    yield f"{x}.astype({dtype_code(x, dtype)})"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    if scalar(value) == "0":
        yield f"{_OPS}.zeros({shape}, dtype={dtype_code(x, dtype)})"
    yield f"{_OPS}.full({shape}, {scalar(value)}, dtype={dtype_code(x, dtype)})"


@rule()
def reshape(x: Term, shape: Ints) -> Proposals:
    yield _on(x, "reshape", whole_shape(shape, tuple))


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    yield f"{_OPS}.flatten({x}, start_dim={start}{option('end_dim', end, -1)})"


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis != ():
        yield f"{_OPS}.squeeze({x}{option('axis', axis and one_or_all(axis), None)})"


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    yield from squeeze(x, axes)


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    if len(axis) == 1:
        yield _on(x, "expand_dims", *axis)


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    yield _on(x, "transpose" if x.is_input else "permute", axes)


@rule()
def reverse_axes(x: Term) -> Proposals:
    if not x.has_rank:
        yield f"{_OPS}.transpose({x}, tuple(reversed(range({x.ndim()}))))"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    yield _on(x, "swapaxes", axis1, axis2)


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    if source:
        yield _on(x, "moveaxis", one_or_all(source), one_or_all(destination))


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    yield _on(x, "broadcast_to", shape)


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    yield f"{_OPS}.diagonal({x}{diagonal_options('dim', offset, axis1, axis2)})"


@rule()
def narrow(x: Term, axis: int, start: Any, length: Any) -> Proposals:
    if isinstance(length, int):
        yield _on(x, "narrow", axis, start, length)


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    if not any(map(is_backward, key)):
        yield subscript(x, key)


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    if -1 not in sizes:
        yield f"{_OPS}.split({x}, {list(sizes)}{option('axis', axis, 0)})"


add_cuts_and_joins(
    rule,
    _OPS,
    "axis",
    sections="tensor_split",
    chunk="chunk",
    split_evenly="chunk",
    cut_at="tensor_split",
    split_size="split",
    unstack="unstack",
    concat="cat",
    stack="stack",
)


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis:
        yield _on(x, "flip", axis)
    elif axis is None and not x.has_rank:
        yield f"{_OPS}.flip({x}, tuple(range({x.ndim()})))"


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    yield f"{_OPS}.rot90({x}, {k}, {axes})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    yield f"{_OPS}.tile({x}, {repetitions})"


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    yield f"{_OPS}.repeat_interleave({x}, {list_or_one(repeats)}{option('axis', axis, None)})"


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if indices.size and indices.ndim and axis is not None:
        yield f"{_OPS}.gather({x}, mindspore.Tensor({table(indices, x.length(axis))}), {axis})"


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    if widths:
        yield from torch_pad(f"{_OPS}.pad", x, widths, mode, value)
    if mode in ("reflect", "symmetric") and widths:
        paddings = f"mindspore.Tensor({rows_code(x, widths, list)})"
        yield f"{_OPS}.MirrorPad(mode={mode.upper()!r})({x}, {paddings})"


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    return torch_unfold(f"{_OPS}.unfold", x, size, stride, dilation, padding)


@rule()
def pixel_shuffle(x: Term, block: int) -> Proposals:
    yield f"{_OPS}.pixel_shuffle({x}, {block})"


@rule()
def pixel_unshuffle(x: Term, block: int) -> Proposals:
    yield f"{_OPS}.pixel_unshuffle({x}, {block})"


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if layout == "channels_first":
        yield from (
            pixel_shuffle(x, block) if order == "CRD" else [f"{_OPS}.DepthToSpace({block})({x})"]
        )


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if layout == "channels_first":
        yield from (
            pixel_unshuffle(x, block) if order == "CRD" else [f"{_OPS}.SpaceToDepth({block})({x})"]
        )


@rule()
def channel_shuffle(x: Term, groups: int, axis: int) -> Proposals:
    if x.counted(axis) == 1:
        yield f"{_OPS}.channel_shuffle({x}, {groups})"


def _blocked(name: str, x: Term, block: Ints, margins: Pairs) -> Proposals:
    """MindSpore blocks the last axes, so those after the blocked ones get blocks of 1."""
    idle = x.rank - 1 - len(block)
    sizes, rows = [*block, *[1] * idle], [*map(list, margins), *[[0, 0]] * idle]
    while len(sizes) > 1 and (sizes[0], rows[0]) == (1, [0, 0]):
        del sizes[0], rows[0]
    yield f"{_OPS}.{name}({x}, {sizes}, {rows})"


@rule()
def batch_to_space_nd(x: Term, block_shape: Ints, crops: Pairs) -> Proposals:
    return _blocked("batch_to_space_nd", x, block_shape, crops)


@rule()
def space_to_batch_nd(x: Term, block_shape: Ints, paddings: Pairs) -> Proposals:
    return _blocked("space_to_batch_nd", x, block_shape, paddings)
