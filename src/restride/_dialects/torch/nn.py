"""torch.nn's layout functions and modules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, require_rank, shape_of
from restride._dialects.kinds import INT, NUMBER, Number, OptionalNumber, Text
from restride._dialects.limits import Limit, copies_edges
from restride._dialects.padding import (
    LAYER_MODES,
    MODES,
    check_reflection,
    crop,
    extend,
    last_first,
)
from restride._dialects.proxy import refuse
from restride._dialects.table import Trap
from restride._dialects.torch import views
from restride._dialects.torch.base import (
    BadValueError,
    IndexOrRuntimeError,
    Int,
    IntList,
    IntOrList,
    Tensor,
    UnsupportedError,
    api,
    fill_for,
    python_api,
)
from restride._errors import ArgumentError
from restride._support.language import Phrase


def _wraps_past_a_crop(arguments: Mapping[str, Any]) -> bool:
    pad, lengths = arguments["pad"], reversed(shape_of(arguments["input"]))
    return arguments["mode"] == "circular" and any(
        min(pair) < 0 and length + min(pair) < max(pair) <= length
        for length, *pair in zip(lengths, pad[::2], pad[1::2], strict=False)
    )


_WRAP_PAST_CROP = Trap(
    Phrase(
        "Circular padding that is longer than what a negative pad leaves reads memory that was "
        "never written, or fails.",
        "循环填充的长度超过负填充裁剪后剩余的长度时，会读到未写入的内存或报错。",
    ),
    Phrase(
        "mode is 'circular', and one side's pad exceeds what the other side's crop leaves",
        "mode 为 'circular'，且一侧的填充超过另一侧裁剪后剩余的长度",
    ),
    "torch.nn.functional.pad(x, [-2, 1], 'circular')",
    {"x": (1, 1, 2)},
    _wraps_past_a_crop,
)
_EMPTY_UNSHUFFLE = Trap(
    Phrase(
        "An empty input comes back in its own shape, not the documented one.",
        "输入为空张量时，返回的是输入自身的形状，而不是文档所述的形状。",
    ),
    Phrase(
        "the input has no elements, and downscale_factor is more than 1",
        "输入没有元素，且 downscale_factor 大于 1",
    ),
    "torch.nn.functional.pixel_unshuffle(x, 2)",
    {"x": (0, 1, 2, 2)},
    lambda a: 0 in shape_of(a["input"]) and a["downscale_factor"] > 1,
)
_NO_INTEGERS = Limit("uint8 int8 int16 int32 int64")
_IM2COL = "im2col(size=kernel_size, stride, dilation, padding)"


@api("constant_pad_nd", means="pad_last_first(widths=pad, mode='constant', value)")
def constant_pad_nd(input: Tensor, pad: IntList, value: Number = 0) -> Any:
    widths = last_first(pad, rank_of(input))
    fill = fill_for(value, input)
    return extend(crop(input, widths), widths, "constant", fill)


@python_api(
    "nn.functional.pad",
    traps=[_WRAP_PAST_CROP],
    limits=[Limit("bool", when=copies_edges)],
    spells="pad_last_first(widths=pad, mode, value)",
)
def pad(input: Tensor, pad: IntList, mode: Text = "constant", value: OptionalNumber = None) -> Any:
    """A negative pad crops. The constant and circular modes crop first; the others pad first."""
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    widths = last_first(pad, rank_of(input))
    if value:
        raise ArgumentError(f"value applies only to mode 'constant', not to {mode!r}")
    if mode not in MODES:
        raise UnsupportedError(f"mode must be one of {', '.join(map(repr, MODES))}, not {mode!r}")
    count, shape = len(pad) // 2, shape_of(input)
    if count not in (1, 2, 3) or len(shape) - count not in (1, 2):
        raise UnsupportedError(
            f"mode {mode!r} pads 1 to 3 dimensions and leaves 1 or 2; pad {pad} does not"
        )
    if mode == "circular":
        input = crop(input, widths)
        if any(max(pair) > n for n, pair in zip(shape_of(input), widths, strict=True)):
            raise ArgumentError(f"pad {pad} would wrap around more than once")
        return extend(input, widths, "wrap")
    if 0 in shape[-count - 1 :]:
        raise ArgumentError(f"in mode {mode!r} only the batch may be empty")
    if mode == "reflect":
        check_reflection(input, widths)
    result = crop(extend(input, widths, MODES[mode]), widths)
    if not any(shape_of(result)[-count:]):
        raise ArgumentError(f"pad {pad} leaves nothing")
    return result if min(pad) >= 0 else rs.copy(result)


@api("nn.functional.pixel_shuffle", "pixel_shuffle", spells="pixel_shuffle(block=upscale_factor)")
@python_api("nn.PixelShuffle", role="layer", means="pixel_shuffle(block=upscale_factor)")
def pixel_shuffle(input: Tensor, upscale_factor: Int) -> Any:
    return common.per_image(rs.depth_to_space, input, upscale_factor)


@api(
    "nn.functional.pixel_unshuffle",
    "pixel_unshuffle",
    traps=[_EMPTY_UNSHUFFLE],
    spells="pixel_unshuffle(block=downscale_factor)",
)
@python_api(
    "nn.PixelUnshuffle",
    role="layer",
    traps=[_EMPTY_UNSHUFFLE],
    means="pixel_unshuffle(block=downscale_factor)",
)
def pixel_unshuffle(input: Tensor, downscale_factor: Int) -> Any:
    return common.per_image(rs.space_to_depth, input, downscale_factor)


@api("nn.functional.channel_shuffle", "channel_shuffle", spells="channel_shuffle(groups, axis=1)")
@api(
    "native_channel_shuffle",
    "nn.functional.native_channel_shuffle",
    means="channel_shuffle(groups, axis=1)",
)
@python_api("nn.ChannelShuffle", role="layer", means="channel_shuffle(groups, axis=1)")
def channel_shuffle(input: Tensor, groups: Int) -> Any:
    require_rank(input, 3)
    return rs.channel_shuffle(input, groups)


@python_api("nn.functional.unfold", limits=[_NO_INTEGERS], spells=_IM2COL)
@python_api("nn.Unfold", role="layer", limits=[_NO_INTEGERS], means=_IM2COL)
def unfold(
    input: Tensor,
    kernel_size: IntOrList,
    dilation: IntOrList = 1,
    padding: IntOrList = 0,
    stride: IntOrList = 1,
) -> Any:
    shape = shape_of(input)
    if len(shape) < 3:
        raise IndexOrRuntimeError("the input needs at least 3 dimensions")
    if len(shape) not in (3, 4) or 0 in shape[-3:]:
        raise ArgumentError("the input must be (N, C, H, W) or (C, H, W); only N may be 0")
    given = {"kernel_size": kernel_size, "dilation": dilation, "padding": padding, "stride": stride}
    size, dilation, padding, stride = (common.height_and_width(v, k) for k, v in given.items())
    batch = input if len(shape) == 4 else rs.expand_dims(input, 0)
    result = rs.im2col(batch, size, stride=stride, dilation=dilation, padding=padding)
    return result if len(shape) == 4 else rs.squeeze(result, 0)


@python_api("nn.functional.interpolate", is_layout=False)
@python_api("nn.Upsample", role="layer", is_layout=False)
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: Text = "nearest",
    align_corners: Any = None,
    recompute_scale_factor: Any = None,
    antialias: Any = False,
) -> Any:
    """Enlarging a whole number of times, to the nearest element, only repeats elements."""
    if mode not in ("nearest", "nearest-exact"):
        refuse(f"arithmetic (interpolation in mode {mode!r})")
    if (size is None) == (scale_factor is None) or align_corners is not None or antialias:
        raise BadValueError("give one of size and scale_factor; no align_corners or antialias")
    lengths, given = shape_of(input)[2:], scale_factor if size is None else size
    given = given if isinstance(given, list | tuple) else [given] * len(lengths)
    given = [(NUMBER if size is None else INT).read(n, "size or scale_factor") for n in given]
    if len(given) != len(lengths):
        raise BadValueError(f"{given} must have an entry for each spatial dimension")
    if len(lengths) not in (1, 2, 3) or 0 in shape_of(input)[1:] or min(given) <= 0:
        raise UnsupportedError("input and result need 1 to 3 spatial dimensions; only N may be 0")
    for dim, (length, entry) in enumerate(zip(lengths, given, strict=True), 2):
        times = entry if size is None else entry / length
        if times % 1 or not _repeats_exactly(length, int(times), mode):
            refuse(f"resampling {times:g} times")
        input = rs.repeat(input, int(times), dim)
    return input


def _repeats_exactly(length: int, times: int, mode: str) -> bool:
    """torch finds each source index in float32, which for some factors rounds the wrong way."""
    sources = np.arange(length)
    ends = sources * times + [[0], [times - 1]] + (0.5 if mode == "nearest-exact" else 0)
    return bool((np.floor(ends.astype(np.float32) * np.float32(1 / times)) == sources).all())


@python_api("nn.functional.dropout", is_layout=False)
def dropout(input: Tensor, p: Number = 0.5, training: Any = True, inplace: Any = False) -> Any:
    """In eval mode dropout does nothing, so a module that has it can be traced."""
    if training and p:
        refuse("arithmetic (dropout while training)")
    return input


@python_api("nn.Flatten", role="layer", means="flatten(start=start_dim, end=end_dim)")
def _flatten(input: Tensor, start_dim: Int = 1, end_dim: Int = -1) -> Any:
    return views.flatten(input, start_dim, end_dim)


@python_api("nn.Unflatten", role="layer", means="unflatten(axis=dim, sizes=unflattened_size)")
def _unflatten(input: Tensor, dim: Int, unflattened_size: IntList) -> Any:
    return views.unflatten(input, dim, unflattened_size)


@python_api("nn.Identity", role="layer")
def _identity(input: Tensor, *args: Any, **kwargs: Any) -> Any:
    return input


def _pad_layers(count: int) -> None:
    @python_api(f"nn.ConstantPad{count}d", role="layer")
    def constant(input: Tensor, padding: IntOrList, value: Number) -> Any:
        return pad(input, common.each(padding, 2 * count), "constant", value)

    def layer(kind: str, mode: str) -> None:
        @python_api(f"nn.{kind}Pad{count}d", role="layer")
        def padded(input: Tensor, padding: IntOrList) -> Any:
            if mode == "circular" and rank_of(input) - count not in (1, 2):
                raise BadValueError(f"the input must have {count + 1} or {count + 2} dimensions")
            return pad(input, common.each(padding, 2 * count), mode)

    for kind, mode in LAYER_MODES.items():
        layer(kind, mode)


for _count in (1, 2, 3):
    _pad_layers(_count)
