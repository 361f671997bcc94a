"""Writing NumPy."""

from typing import Any

import numpy as np

from restride._port.translate.decompose.parts import (
    even_count,
    has_few_pieces,
    loop_name,
    without_rest,
)
from restride._port.translate.spelling import (
    ALL,
    Ints,
    Widths,
    add_cuts_and_joins,
    diagonal_options,
    dtype_code,
    fill,
    list_or_one,
    on_axes,
    one_if_alike,
    one_or_all,
    option,
    rows_code,
    scalar,
    spread_out,
    subscript,
    table,
    whole_shape,
)
from restride._port.translate.symbols import Symbol
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="numpy",
    imports="import numpy as np",
    tensor=lambda values, dtype: f"np.array({values}, dtype={dtype})",
    dtype=lambda name: f"np.{name}",
)


@rule()
def copy(x: Term) -> Proposals:
    yield f"{x}.copy()"


@rule()
def cast(x: Term, dtype: Any) -> Proposals:
    yield f"{x}.astype({dtype_code(x, dtype)})"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    if scalar(value) == "0":
        yield f"np.zeros({shape}, dtype={dtype_code(x, dtype)})"
    yield f"np.full({shape}, {scalar(value)}, dtype={dtype_code(x, dtype)})"


@rule()
def reshape(x: Term, shape: Ints) -> Proposals:
    if isinstance(whole := whole_shape(shape, tuple), Symbol):
        yield f"{x}.reshape({whole})"
    yield f"np.reshape({x}, {shape})" if x.is_input else f"{x}.reshape({spread_out(shape)})"


@rule()
def flatten(x: Term, start: int, end: int) -> Proposals:
    if (start, end) == (0, -1):
        yield f"np.ravel({x})" if x.is_input else f"{x}.ravel()"


@rule()
def squeeze(x: Term, axis: Ints | None) -> Proposals:
    yield f"np.squeeze({x}{option('axis', axis and one_or_all(axis), None)})"


@rule()
def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    if x.writer.count > 1:
        i = loop_name(x)
        if len(axes) == 1:
            yield f"np.squeeze({x}, axis={axes[0]}) if {x.length(axes[0])} == 1 else {x}"
        yield f"np.squeeze({x}, axis=tuple({i} for {i} in {axes} if {x}.shape[{i}] == 1))"


@rule()
def expand_dims(x: Term, axis: Ints) -> Proposals:
    yield f"np.expand_dims({x}, {one_or_all(axis)})"


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    yield f"np.transpose({x}, {axes})" if x.is_input else f"{x}.transpose({spread_out(axes)})"


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield f"np.transpose({x})" if x.is_input else f"{x}.T"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    yield f"np.swapaxes({x}, {axis1}, {axis2})" if x.is_input else f"{x}.swapaxes({axis1}, {axis2})"


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    yield f"np.moveaxis({x}, {one_or_all(source)}, {one_or_all(destination)})"


@rule()
def broadcast_to(x: Term, shape: Ints) -> Proposals:
    if -1 not in shape:
        yield f"np.broadcast_to({x}, {shape})"


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    yield f"np.diagonal({x}{diagonal_options('axis', offset, axis1, axis2)})"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    yield subscript(x, key)


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    arguments = f"{one_or_all(size)}, axis={one_or_all(axis)}"
    view = f"np.lib.stride_tricks.sliding_window_view({x}, {arguments})"
    hops = {x.counted(i): slice(None, None, n) for i, n in zip(axis, step, strict=True) if n != 1}
    if not hops:
        yield view
    elif min(hops) >= 0:
        yield subscript(view, [hops.get(i, ALL) for i in range(max(hops) + 1)])
    else:
        yield subscript(view, on_axes(x, hops) + (ALL,) * len(axis))


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    if count := even_count(x, size, axis):
        yield x.do("split_evenly", count=count, axis=axis)
    if not has_few_pieces(x, size, axis):
        yield f"np.split({x}, range({size}, {x.length(axis)}, {size}){option('axis', axis, 0)})"


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    known = sizes if -1 not in sizes[:-1] else without_rest(x, sizes, axis)
    if sizes:
        yield x.do("cut_at", indices=[sum(known[:i]) for i in range(1, len(known))], axis=axis)


add_cuts_and_joins(
    rule,
    "np",
    "axis",
    sections="array_split",
    split_evenly="split",
    cut_at="split",
    unstack="unstack",
    concat="concatenate",
    stack="stack",
)


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    yield f"np.flip({x}{option('axis', axis and one_or_all(axis), None)})"


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    yield f"np.rot90({x}{option('k', k, 1)}{option('axes', axes, (0, 1))})"


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    if shift and not (x.has_rank and x.rank == 0):
        yield f"np.roll({x}, {one_or_all(shift)}{option('axis', axis and one_or_all(axis), None)})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    yield f"np.tile({x}, {one_or_all(repetitions)})"


@rule()
def repeat(x: Term, repeats: Any, axis: int | None) -> Proposals:
    yield f"np.repeat({x}, {list_or_one(repeats)}{option('axis', axis, None)})"


@rule()
def take(x: Term, indices: np.ndarray[Any, Any], axis: int | None) -> Proposals:
    if indices.size:
        yield f"np.take({x}, {table(indices)}{option('axis', axis, None)})"


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    options = option("mode", mode, "constant") + fill("constant_values", value)
    if None in widths:
        yield f"np.pad({x}, {one_if_alike(widths[None])}{options})"
    if widths:
        yield f"np.pad({x}, {rows_code(x, widths, tuple)}{options})"
