"""The layout cells of mindspore.nn that share a name with torch's modules."""

from typing import Any

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.kinds import Number, Tensor
from restride._dialects.mindspore import views
from restride._dialects.mindspore.base import PlainInt, PlainList, api, python_int
from restride._dialects.padding import check_reflection, converted_fill, crop, extend, last_first
from restride._dialects.table import Trap
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import axis_of, shown
from restride._support.language import Phrase

_UNEVEN_GROUPS = Trap(
    Phrase(
        "Groups that do not divide the channels are not always refused.",
        "groups 不能整除通道数时不一定会被拒绝。",
    ),
    Phrase("groups does not divide axis 1", "groups 不能整除轴 1 的长度"),
    "mindspore.nn.ChannelShuffle(3)(x)",
    {"x": (3, 4, 3, 2)},
    lambda a: a["groups"] > 0 and any(n % a["groups"] for n in shape_of(a["x"])[1:2]),
)


@api("nn.Unflatten", role="layer", means="unflatten(axis, sizes=unflattened_size)")
def unflatten(input: Tensor, axis: PlainInt, unflattened_size: PlainList) -> Any:
    """A reshape to the whole new shape."""
    shape, axis = shape_of(input), axis_of(axis, rank_of(input))
    return views.reshape(input, (*shape[:axis], *unflattened_size, *shape[axis + 1 :]))


@api(
    "nn.ChannelShuffle",
    role="layer",
    traps=[_UNEVEN_GROUPS],
    means="channel_shuffle(groups, axis=1)",
)
def channel_shuffle(x: Tensor, groups: PlainInt) -> Any:
    common.require_rank(x, 3)
    return rs.channel_shuffle(x, groups)


def _widths(x: Any, padding: Any, count: int, least: int = 1) -> list[tuple[int, int]]:
    """For an integer that pads `count` axes, or a tuple with pairs for `least` to `count`."""
    if not isinstance(padding, int | tuple):
        raise ArgumentTypeError(f"padding must be an int or a tuple, not {shown(padding)}")
    pad = [python_int(width, "padding") for width in common.each(padding, 2 * count)]
    if not 2 * least <= len(pad) <= 2 * count:
        raise ArgumentError(f"padding {padding} must have pairs for {least} to {count} axes")
    widths = last_first(pad, rank_of(x))
    if any(n + sum(pair) < 1 for n, pair in zip(shape_of(x), widths, strict=True)):
        raise ArgumentError("the result must not be empty")
    if any(n + min(pair) < 0 for n, pair in zip(shape_of(x), widths, strict=True)):
        raise ArgumentError(f"padding {padding} cuts off more than an axis holds")
    return widths


def _constant(x: Any, padding: Any, value: Any, count: int) -> Any:
    widths = _widths(x, padding, count)
    return crop(extend(x, widths, "constant", converted_fill(value, x)), widths)


@api("nn.ZeroPad2d", role="layer")
def zero_pad(x: Tensor, padding: Any) -> Any:
    return _constant(x, padding, 0, 2)


def _pad_layers(count: int) -> None:
    @api(f"nn.ConstantPad{count}d", role="layer")
    def constant(x: Tensor, padding: Any, value: Number) -> Any:
        return _constant(x, padding, value, count)

    @api(f"nn.ReflectionPad{count}d", role="layer")
    def reflection(x: Tensor, padding: Any) -> Any:
        common.require_axes(x, 1, 2, 3, 4, 5)
        widths = _widths(x, padding, count, min(count, 2))
        if min(map(min, widths)) < 0:
            raise ArgumentError(f"padding {padding} must not be negative")
        check_reflection(x, widths)
        return extend(x, widths, "reflect")

    @api(f"nn.ReplicationPad{count}d", role="layer")
    def replication(x: Tensor, padding: Any) -> Any:
        common.require_axes(x, count + 1, count + 2)
        widths = _widths(x, padding, count, count)
        return crop(extend(x, widths, "edge"), widths)


for _count in (1, 2, 3):
    _pad_layers(_count)
