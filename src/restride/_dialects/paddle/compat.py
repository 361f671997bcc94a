"""paddle.compat: torch's meaning, for the calls that mean something else in Paddle itself."""

from typing import Any

from restride import _ops as rs
from restride._dialects.common import rank_of, shape_of
from restride._dialects.kinds import Number, Text
from restride._dialects.padding import (
    MODES,
    check_reflection,
    converted_fill,
    crop,
    extend,
    last_first,
)
from restride._dialects.paddle import cuts, nn, traps, unchecked
from restride._dialects.paddle.base import Int, IntList, IntOrList, Tensor, api
from restride._errors import ArgumentError
from restride._ops.arguments import integer, one_of

_UNFOLD: dict[str, Any] = {
    "traps": [unchecked.LONG_WINDOW],
    "limits": [nn.FLOATS_ONLY],
    "means": "im2col(size=kernel_size, stride, dilation, padding)",
}


@api(
    "compat.split",
    "functional.split",
    limits=[cuts.SPLIT_DTYPES],
    spells="split_size(size=split_size_or_sections, axis=dim)"
    " | split_sizes(sizes=split_size_or_sections, axis=dim)",
    gives_view=False,
)
def split(tensor: Tensor, split_size_or_sections: cuts.Sizes, dim: Int = 0) -> tuple[Any, ...]:
    """A number is the size of a piece."""
    if isinstance(split_size_or_sections, int):
        pieces = rs.split(tensor, size=integer(split_size_or_sections, "the size", 1), axis=dim)
        return pieces if shape_of(tensor)[dim] else ()
    return tuple(cuts.split_with_sizes(tensor, split_size_or_sections, dim))


@api(
    "compat.nn.functional.pad",
    traps=traps.of_padding("paddle.compat.nn.functional.pad(x, {})"),
    limits=[nn.PAD_LIMIT],
    spells="pad_last_first(widths=pad, mode, value)",
)
def pad(input: Tensor, pad: IntList, mode: Text = "constant", value: Number = 0.0) -> Any:
    """The pairs always start at the last axis. A constant pad may crop only if it lists just the
    axes after the first two."""
    rank, mode = rank_of(input), MODES[one_of(mode, "mode", tuple(MODES))]
    widths, fill = last_first(pad, rank), converted_fill(value, input) if mode == "constant" else 0
    if mode == "constant" and len(pad) != 2 * (rank - 2):
        if min(pad, default=0) < 0:
            raise ArgumentError(f"pad {pad} may crop only if it lists just the spatial axes")
    elif not 2 <= rank <= 5 or len(pad) > min(6, 2 * (rank - 1)):
        raise ArgumentError(f"pad {pad} must leave the first of 2 to 5 axes, and pad at most 3")
    if mode == "reflect":
        check_reflection(input, widths)
    result = extend(input, widths, mode, fill)
    return result if min(pad, default=0) >= 0 else rs.copy(crop(result, widths))


@api("compat.nn.functional.unfold", **_UNFOLD)
@api("compat.nn.Unfold", role="layer", **_UNFOLD)
def unfold(
    input: Tensor,
    kernel_size: IntOrList,
    dilation: IntOrList = 1,
    padding: IntOrList = 0,
    stride: IntOrList = 1,
) -> Any:
    return nn.unfold(input, kernel_size, stride, padding, dilation)
