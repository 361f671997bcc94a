"""Writing torch."""

from typing import Any

from restride._port.translate.code import Ints, Widths, dtype_code, scalar, sequence, torch_pad
from restride._port.translate.targets import shared
from restride._port.translate.writer import Proposals, Target, Term

TARGET = rule = Target(
    name="torch", imports="import torch", factory="torch.tensor", count="{}.numel()"
)
rule()(shared.meshgrid_in("torch"))
rule()(shared.select)
rule()(shared.flip_all("torch.flip"))
_F = "torch.nn.functional"


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    """`new_zeros` and `new_full` keep the device."""
    if x.code == "":
        yield from shared.full_in("torch")(x, shape, value, dtype)
        return
    size = sequence(shape, tuple)
    typed = "" if dtype is None else f", dtype={dtype_code(x, dtype)}"
    if scalar(value) == "0":
        yield f"{x}.new_zeros({size}{typed})"
    yield f"{x}.new_full({size}, {scalar(value)}{typed})"


@rule()
def reverse_axes(x: Term) -> Proposals:
    """`.T` is deprecated for any rank but 2."""
    if not x.has_rank:
        yield f"{x}.permute(tuple(reversed(range({x.ndim()}))))"
    elif x.rank == 2:
        yield f"{x}.T"


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    return torch_pad(f"{_F}.pad", x, widths, mode, value)


@rule()
def depth_to_space(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield f"{_F}.pixel_shuffle({x}, {block})"


@rule()
def space_to_depth(x: Term, block: int, order: str, layout: str) -> Proposals:
    if (order, layout) == ("CRD", "channels_first"):
        yield f"{_F}.pixel_unshuffle({x}, {block})"
