"""Writing NumPy."""

from typing import Any

from restride._port.translate.code import (
    ALL,
    Ints,
    Widths,
    fill,
    on_axes,
    one_if_alike,
    one_or_all,
    option,
    pairs_of,
    rows_code,
    subscript,
)
from restride._port.translate.decompose.parts import even_count, has_few_pieces, without_rest
from restride._port.translate.symbols import Indices, Spread, require_listed
from restride._port.translate.targets import shared
from restride._port.translate.writer import LOOP, Proposals, Target, Term

TARGET = rule = Target(
    name="numpy", imports="import numpy as np", factory="np.array", count="{}.size"
)
rule()(shared.meshgrid_in("np"))
rule()(shared.select)
rule()(shared.squeeze_ones)
rule()(shared.full_in("np"))


@rule()
def detach(x: Term) -> Proposals:
    """NumPy has no gradients."""
    yield x


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    require_listed(size, axis, step)
    arguments = f"{one_or_all(size)}, axis={one_or_all(axis)}"
    view = f"np.lib.stride_tricks.sliding_window_view({x}, {arguments})"
    pairs = zip(axis, step * len(axis), strict=False)
    hops = {x.counted(i): slice(None, None, n) for i, n in pairs if n != 1}
    if not hops:
        yield view
    elif min(hops) >= 0:
        yield subscript(view, [hops.get(i, ALL) for i in range(max(hops) + 1)])
    else:
        yield subscript(view, on_axes(x, hops) + (ALL,) * len(axis))


@rule()
def roll(x: Term, shift: Ints, axis: Ints | None) -> Proposals:
    """torch's `dims=()` flattens. NumPy fails on it for a scalar."""
    if axis == () and shift:
        yield f"np.roll({x}, {one_or_all(shift)})"


@rule()
def gather(x: Term, indices: Any, axis: int) -> Proposals:
    """torch's index may be shorter than `x` on the other axes."""
    if isinstance(indices, Indices):
        yield f"np.take_along_axis({x}, {indices}, axis={axis})"
        stop = f"None if {LOOP} == {axis} % {x.ndim()} else {indices}.shape[{LOOP}]"
        key = f"tuple([slice({stop}) for {LOOP} in range({x.ndim()})])"
        yield f"np.take_along_axis({x}[{key}], {indices}, axis={axis})"


@rule()
def split_size(x: Term, size: Any, axis: int) -> Proposals:
    if not even_count(x, size, axis) and not has_few_pieces(x, size, axis):
        yield f"np.split({x}, range({size}, {x.length(axis)}, {size}){option('axis', axis, 0)})"


@rule()
def split_sizes(x: Term, sizes: Ints, axis: int) -> Proposals:
    require_listed(sizes)
    known = sizes if -1 not in sizes[:-1] else without_rest(x, sizes, axis)
    if sizes:
        cuts = tuple([sum(known[:i]) for i in range(1, len(known))])
        yield x.do("cut_at", indices=cuts, axis=axis)


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    options = option("mode", mode, "constant") + fill("constant_values", value)
    if None in widths:
        yield f"np.pad({x}, {one_if_alike(widths[None])}{options})"
    if widths:
        yield f"np.pad({x}, {rows_code(x, widths, tuple)}{options})"


@rule()
def pad_last_first(x: Term, widths: Ints, mode: str, value: Any) -> Proposals:
    if mode == "constant" and len(widths) == 1 and isinstance(widths[0], Spread):
        yield f"np.pad({x}, {pairs_of(widths[0].code, x)}{fill('constant_values', value)})"
