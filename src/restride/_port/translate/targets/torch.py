"""Writing torch."""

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
    on_axes,
    one_or_all,
    option,
    scalar,
    spread_out,
    subscript,
    table,
    torch_pad,
    torch_unfold,
    whole_shape,
)
from restride._port.translate.symbols import Symbol
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="torch",
    imports="import torch",
    tensor=lambda values, dtype: f"torch.tensor({values}, dtype={dtype})",
    dtype=lambda name: f"torch.{name}",
)
_F = "torch.nn.functional"
_on = partial(call_on, "torch")


@rule()
def copy(x: Term) -> Proposals:
    yield f"{x}.clone()"


@rule()
def contiguous(x: Term) -> Proposals:
    yield f"{x}.contiguous()"


@rule()
def cast(x: Term, dtype: Any) -> Proposals:
    yield f"{x}.to({dtype_code(x, dtype)})"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    typed = "" if dtype is None else f", dtype={dtype_code(x, dtype)}"
    if scalar(value) == "0":
        yield f"{x}.new_zeros({shape}{typed})"
    yield f"{x}.new_full({shape}, {scalar(value)}{typed})"


@rule()
def reshape(x: Term, shape: Ints) -> Proposals:
    if isinstance(whole := whole_shape(shape, tuple), Symbol):
        yield f"{x}.reshape({whole})"
    yield f"torch.reshape({x}, {shape})" if x.is_input else f"{x}.reshape({spread_out(shape)})"


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    yield _on(x, "flatten", *((start, end) if end != -1 else (start,) if start else ()))


@rule()
def unflatten(x: Term, axis: int, sizes: Ints) -> Proposals:
    yield _on(x, "unflatten", axis, sizes)


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    if axis != ():
        yield _on(x, "squeeze", *([one_or_all(axis)] if axis else []))


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    yield _on(x, "squeeze", one_or_all(axes))


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    if len(axis) == 1:
        yield _on(x, "unsqueeze", *axis)


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    yield _on(x, "permute", axes) if x.is_input else f"{x}.permute({spread_out(axes)})"


@rule()
def reverse_axes(x: Term) -> Proposals:
    """`.T` is deprecated for any other rank."""
    if not x.has_rank:
        yield f"{x}.permute(tuple(reversed(range({x.ndim()}))))"
    elif x.rank == 2:
        yield f"{x}.T"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    yield _on(x, "transpose", axis1, axis2)


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    yield _on(x, "movedim", one_or_all(source), one_or_all(destination))


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    yield _on(x, "broadcast_to", shape) if x.is_input else f"{x}.expand({spread_out(shape)})"


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    yield f"torch.diagonal({x}{diagonal_options('dim', offset, axis1, axis2)})"


@rule()
def narrow(x: Term, axis: int, start: Any, length: Any) -> Proposals:
    if isinstance(length, int):
        yield _on(x, "narrow", axis, start, length)


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    if not any(map(is_backward, key)):
        yield subscript(x, key)


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    if len(axis) == 1:
        yield f"{x}.unfold({axis[0]}, {size[0]}, {step[0]})"


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    if -1 not in sizes:
        yield f"torch.split({x}, {list(sizes)}{option('dim', axis, 0)})"


add_cuts_and_joins(
    rule,
    "torch",
    "dim",
    sections="tensor_split",
    chunk="chunk",
    split_evenly="chunk",
    cut_at="tensor_split",
    split_size="split",
    unstack="unbind",
    concat="cat",
    stack="stack",
)


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis:
        yield _on(x, "flip", list(axis)) if x.is_input else _on(x, "flip", *axis)
    elif axis is None and not x.has_rank:
        yield f"torch.flip({x}, list(range({x.ndim()})))"


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    yield f"torch.rot90({x}{option('k', k, 1)}{option('dims', axes, (0, 1))})"


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    along = option("dims", axis and one_or_all(axis), None)
    yield f"torch.roll({x}, {one_or_all(shift)}{along})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    yield _on(x, "tile", repetitions)


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    counts = f"torch.tensor({list(repeats)})" if isinstance(repeats, tuple) else repeats
    if repeats != ():
        yield f"torch.repeat_interleave({x}, {counts}{option('dim', axis, None)})"


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if indices.size and indices.ndim:
        tensor = f"torch.tensor({table(indices)})"
        if axis is None:
            yield f"torch.take({x}, {tensor})"
        else:
            entry = table(indices) if indices.ndim == 1 else Symbol(tensor, ())
            yield subscript(x, on_axes(x, {axis: entry}))


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    return torch_pad(f"{_F}.pad", x, widths, mode, value)


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    return torch_unfold(f"{_F}.unfold", x, size, stride, dilation, padding)


@rule()
def pixel_shuffle(x: Term, block: int) -> Proposals:
    yield f"{_F}.pixel_shuffle({x}, {block})"


@rule()
def pixel_unshuffle(x: Term, block: int) -> Proposals:
    yield f"{_F}.pixel_unshuffle({x}, {block})"


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield from pixel_shuffle(x, block)


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield from pixel_unshuffle(x, block)


@rule()
def channel_shuffle(x: Term, groups: int, axis: int) -> Proposals:
    if x.counted(axis) == 1:
        yield f"{_F}.channel_shuffle({x}, {groups})"
