"""Writing Paddle."""

from typing import Any

from restride._port.translate.code import (
    PAD_MODES,
    Ints,
    Widths,
    every_axis,
    fill,
    is_pick,
    last_first,
    on_axes,
    option,
    subscript,
)
from restride._port.translate.symbols import is_listed
from restride._port.translate.targets import shared
from restride._port.translate.writer import MayRefuse, Proposals, Target, Term

TARGET = rule = Target(
    name="paddle", imports="import paddle", factory="paddle.to_tensor", count="{}.size"
)
rule()(shared.meshgrid_in("paddle"))
rule()(shared.full_in("paddle"))
rule()(shared.flip_all("paddle.flip"))
_F = "paddle.nn.functional"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    """A list or a tensor can pick wrongly from a view, and any operand may be a view."""
    yield subscript(x, key)
    if any(map(is_pick, key)):
        yield subscript(f"{x}.contiguous()", key)


@rule()
def chunk(x: Term, count: int, axis: int) -> Proposals:
    yield MayRefuse(f"paddle.chunk({x}, {count}{option('axis', axis, 0)})")


@rule()
def flip(x: Term, axis: Ints | None) -> Proposals:
    if axis and is_listed(axis):
        yield f"paddle.flip({x}, {list(axis)})" if x.is_named else f"{x}.flip({list(axis)})"
        # Slicing takes the dtypes that `flip` has no kernel for.
        yield subscript(x, on_axes(x, dict.fromkeys(axis, slice(None, None, -1))))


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
    for flat in lists:  # the other modes need two leading axes that are not padded
        yield f"{_F}.pad({x}[None], {flat}{options})[0]"
        yield f"{_F}.pad({x}[None, None], {flat}{options})[0, 0]"


@rule()
def channel_shuffle(x: Term, groups: int, axis: int) -> Proposals:
    if x.rank == 4 and x.counted(axis) == 3:
        yield f"{_F}.channel_shuffle({x}, {groups}, data_format='NHWC')"
