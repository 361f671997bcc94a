"""paddle.nn's layout functions and layers."""

from collections.abc import Callable
from typing import Any

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of
from restride._dialects.kinds import Number, Text
from restride._dialects.limits import COMPLEX, NARROW, Limit
from restride._dialects.padding import (
    LAYER_MODES,
    MODES,
    check_reflection,
    converted_fill,
    crop,
    extend,
    last_first,
)
from restride._dialects.paddle import traps, unchecked, views
from restride._dialects.paddle.base import INPUT, Int, IntList, IntOrList, Tensor, api
from restride._dialects.table import F
from restride._errors import ArgumentError
from restride._ops.arguments import one_of

FLOATS_ONLY = Limit(f"bool {NARROW} int32 int64 {COMPLEX}")
PAD_LIMIT = Limit(f"bool {NARROW}", max_rank=6)
_TO_SPACE = "depth_to_space(block=upscale_factor, order='CRD', layout=data_format)"
_TO_DEPTH = "space_to_depth(block=downscale_factor, order='CRD', layout=data_format)"
_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


@api(
    "nn.functional.pad",
    aliases=INPUT,
    traps=traps.of_padding("paddle.nn.functional.pad(x, {})"),
    limits=[PAD_LIMIT],
    means="pad_last_first(widths=pad, mode, value) | pad_first_first(widths=pad, mode, value)",
)
def pad(
    x: Tensor,
    pad: IntList,
    mode: Text = "constant",
    value: Number = 0.0,
    data_format: Any = None,
    pad_from_left_axis: Any = True,
    name: Any = None,
) -> Any:
    """A list for every axis starts at the first axis, and a shorter one at the last. One for just
    the spatial axes follows `data_format`, and may crop, after the rest is added."""
    rank, mode = rank_of(x), MODES[one_of(mode, "mode", tuple(MODES))]
    fill = converted_fill(value, x) if mode == "constant" else 0
    if mode == "constant" and len(pad) != 2 * (rank - 2):
        widths = last_first(pad, rank)
        if min(pad, default=0) < 0:
            raise ArgumentError(f"pad {pad} may crop only if it lists just the spatial axes")
        from_left = len(pad) == 2 * rank and pad_from_left_axis
        return extend(x, widths[::-1] if from_left else widths, mode, fill)
    if rank not in _FORMATS or len(pad) != 2 * (rank - 2):
        raise ArgumentError(f"pad {pad} must have a pair for each of 1 to 3 spatial axes")
    widths = last_first(pad, rank)
    if _is_channels_last(x, str(data_format or _FORMATS[rank][0]).upper()):
        widths = [*widths[1:], (0, 0)]
    if mode == "reflect":
        check_reflection(x, widths)
    result = extend(x, widths, mode, fill)
    return result if min(pad) >= 0 else rs.copy(crop(result, widths))


def _is_channels_last(x: Any, data_format: str) -> bool:
    return one_of(data_format, "data_format", _FORMATS[rank_of(x)]).endswith("C")


def _image_layout(x: Any, data_format: str) -> str:
    common.require_axes(x, 4)
    return "channels_last" if _is_channels_last(x, data_format) else "channels_first"


@api(
    "nn.functional.pixel_shuffle",
    traps=[traps.NEGATIVE_UPSCALE],
    limits=[FLOATS_ONLY],
    spells=_TO_SPACE,
)
@api(
    "nn.PixelShuffle",
    role="layer",
    traps=[traps.NEGATIVE_UPSCALE],
    limits=[FLOATS_ONLY],
    means=_TO_SPACE,
)
def pixel_shuffle(
    x: Tensor, upscale_factor: Int, data_format: Text = "NCHW", name: Any = None
) -> Any:
    return rs.depth_to_space(x, upscale_factor, order="CRD", layout=_image_layout(x, data_format))


@api("nn.functional.pixel_unshuffle", limits=[FLOATS_ONLY], spells=_TO_DEPTH)
@api("nn.PixelUnshuffle", role="layer", limits=[FLOATS_ONLY], means=_TO_DEPTH)
def pixel_unshuffle(
    x: Tensor, downscale_factor: Int, data_format: Text = "NCHW", name: Any = None
) -> Any:
    return rs.space_to_depth(x, downscale_factor, order="CRD", layout=_image_layout(x, data_format))


@api(
    "nn.functional.channel_shuffle", limits=[FLOATS_ONLY], spells="channel_shuffle(groups, axis=1)"
)
@api(
    "nn.ChannelShuffle",
    role="layer",
    limits=[FLOATS_ONLY],
    means="channel_shuffle(groups, axis=1)",
)
def channel_shuffle(x: Tensor, groups: Int, data_format: Text = "NCHW", name: Any = None) -> Any:
    axis = 3 if _image_layout(x, data_format) == "channels_last" else 1
    return rs.channel_shuffle(x, groups, axis=axis)


@api(
    "nn.functional.unfold",
    traps=[unchecked.LONG_WINDOW],
    limits=[FLOATS_ONLY],
    spells="im2col(size=kernel_sizes, stride=strides, dilation=dilations, padding=paddings)",
)
def unfold(
    x: Tensor,
    kernel_sizes: IntOrList,
    strides: IntOrList = 1,
    paddings: IntOrList = 0,
    dilations: IntOrList = 1,
    name: Any = None,
) -> Any:
    """Four paddings are top, left, bottom, right. Negative ones crop."""
    common.require_axes(x, 4)
    given = {"kernel_sizes": kernel_sizes, "strides": strides, "dilations": dilations}
    size, strides, dilations = (common.height_and_width(v, k) for k, v in given.items())
    sides = common.each(paddings, 4)
    if len(sides) != 4:
        sides = common.height_and_width(sides, "paddings, unless there are four,") * 2
    top, left, bottom, right = sides
    padding = [(top, bottom), (left, right)]
    if min(top, left, bottom, right) < 0:
        widths = [(0, 0), (0, 0), *padding]
        x, padding = crop(extend(x, widths, "constant"), widths), [(0, 0)] * 2
    return rs.im2col(x, size, stride=strides, dilation=dilations, padding=padding)


@api("nn.Unfold", role="layer", traps=[unchecked.LONG_WINDOW], limits=[FLOATS_ONLY])
def _unfold(
    x: Tensor,
    kernel_sizes: IntOrList,
    dilations: IntOrList = 1,
    paddings: IntOrList = 0,
    strides: IntOrList = 1,
    name: Any = None,
) -> Any:
    """The layer's second argument is the dilation, and the function's the stride."""
    return unfold(x, kernel_sizes, strides, paddings, dilations)


@api(
    "nn.functional.zeropad2d",
    traps=traps.of_padding("paddle.nn.functional.zeropad2d(x, {})", 2, "constant"),
)
def zeropad2d(x: Tensor, padding: IntList, data_format: Text = "NCHW", name: Any = None) -> Any:
    return pad(x, padding, data_format=data_format)


@api("nn.Flatten", role="layer", means="flatten(start=start_axis, end=stop_axis)")
def _flatten(x: Tensor, start_axis: Int = 1, stop_axis: Int = -1) -> Any:
    return views.flatten(x, start_axis, stop_axis)


api("nn.Unflatten", role="layer")(views.unflatten)


@api("nn.Identity", role="layer")
def _identity(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return x


def _pad_layers(count: int) -> None:
    usual = _FORMATS[count + 2][0]

    def layer_api(kind: str, mode: str | None = None, more: str = "") -> Callable[[F], F]:
        path = f"nn.{kind}Pad{count}"
        paths = [f"{path}D", f"{path}d"] if kind else [f"{path}D"]
        its_traps = traps.of_padding(f"paddle.{path}D({{}}{more})(x)", count, mode)
        return api(*paths, role="layer", traps=its_traps, limits=[PAD_LIMIT])

    @layer_api("")
    def padded(
        x: Tensor,
        padding: IntOrList,
        mode: Text = "constant",
        value: Number = 0.0,
        data_format: Text = usual,
        name: Any = None,
    ) -> Any:
        return pad(x, common.each(padding, 2 * count), mode, value, data_format)

    @layer_api("Constant", "constant", more=", 0.0")
    def constant(
        x: Tensor, padding: IntOrList, value: Number, data_format: Text = usual, name: Any = None
    ) -> Any:
        return padded(x, padding, "constant", value, data_format)

    def layer(kind: str, mode: str) -> None:
        @layer_api(kind, mode)
        def with_mode(
            x: Tensor, padding: IntOrList, data_format: Text = usual, name: Any = None
        ) -> Any:
            return padded(x, padding, mode, 0.0, data_format)

    for kind, mode in LAYER_MODES.items():
        layer(kind, mode)


for _count in (1, 2, 3):
    _pad_layers(_count)
