"""Writing MindSpore."""

from typing import Any

from restride._port.translate.code import (
    Ints,
    Pairs,
    Widths,
    is_backward,
    rows_code,
    subscript,
    torch_pad,
)
from restride._port.translate.symbols import require_listed
from restride._port.translate.targets import shared
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="mindspore", imports="import mindspore", factory="mindspore.Tensor", count="{}.size"
)
_OPS = "mindspore.ops"
rule()(shared.meshgrid_in(_OPS))
rule()(shared.full_in(_OPS))
rule()(shared.flip_all(f"{_OPS}.flip"))


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield f"{x}.T"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    """Backward slices have several traps."""
    if not any(map(is_backward, key)):
        yield subscript(x, key)


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    if widths:
        yield from torch_pad(f"{_OPS}.pad", x, widths, mode, value)
    if mode in ("reflect", "symmetric") and widths:
        paddings = f"mindspore.Tensor({rows_code(x, widths, list)})"
        yield f"{_OPS}.MirrorPad(mode={mode.upper()!r})({x}, {paddings})"


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield f"{_OPS}.pixel_shuffle({x}, {block})"


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield f"{_OPS}.pixel_unshuffle({x}, {block})"


def _blocked(name: str, x: Term, block: Ints, margins: Pairs | None) -> Proposals:
    """MindSpore blocks the last axes, so those after the blocked ones get blocks of 1."""
    require_listed(block)
    if margins is None:
        return
    idle = x.rank - 1 - len(block)
    sizes, rows = [*block, *[1] * idle], [*map(list, margins), *[[0, 0]] * idle]
    while len(sizes) > 1 and (sizes[0], rows[0]) == (1, [0, 0]):
        del sizes[0], rows[0]
    yield f"{_OPS}.{name}({x}, {sizes}, {rows})"


@rule()
def batch_to_space_nd(x: Term, block_shape: Ints, crops: Pairs | None) -> Proposals:
    return _blocked("batch_to_space_nd", x, block_shape, crops)


@rule()
def space_to_batch_nd(x: Term, block_shape: Ints, paddings: Pairs | None) -> Proposals:
    return _blocked("space_to_batch_nd", x, block_shape, paddings)
