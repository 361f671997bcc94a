"""Paddle's traps where a position or a window outside the input is let through."""

from collections.abc import Mapping
from typing import Any

from restride._dialects.common import each, shape_of
from restride._dialects.table import Trap
from restride._dialects.values import values_of
from restride._dispatch.arrays import inspect_array
from restride._support.language import Phrase


def _window_is_too_long(a: Mapping[str, Any]) -> bool:
    """paddle.compat has the same parameters, in the singular."""
    x, *_ = a.values()
    sizes, dilations, sides = (
        a.get(name, a.get(f"{name}s")) for name in ("kernel_size", "dilation", "padding")
    )
    sides = (each(sides, 2) * 2)[:4]
    padded = [n + sum(sides[i::2]) for i, n in enumerate(shape_of(x)[2:])]
    spans = zip(each(sizes, 2), each(dilations, 2), padded, strict=False)
    return len(padded) == 2 and any(
        (size - 1) * dilation >= length for size, dilation, length in spans
    )


LONG_WINDOW = Trap(
    Phrase(
        "A window longer than the padded input is accepted if the stride is long enough.",
        "步长足够大时，比填充后的输入还长的窗口也会被接受。",
    ),
    Phrase("the window is longer than its padded axis", "窗口比填充后的轴更长"),
    "paddle.nn.functional.unfold(x, 5, 3)",
    {"x": (1, 1, 4, 4)},
    _window_is_too_long,
)
SCATTER_OUTSIDE = Trap(
    Phrase("An index outside the axis is not always refused.", "超出轴范围的下标不一定会被拒绝。"),
    Phrase("index is outside the axis", "index 超出轴的范围"),
    "paddle.select_scatter(x, y, 1, 3)",
    {"x": (2, 3), "y": (2,)},
    lambda a: any(not -n <= a["index"] < n for n in shape_of(a["x"])[a["axis"] :][:1]),
)
TAKE_WRAPS_TWICE = Trap(
    Phrase(
        "An index below -size may wrap around twice, where the documentation promises an error.",
        "小于 -size 的下标可能回绕两次，而文档承诺会报错。",
    ),
    Phrase("mode is 'raise', and an index is below -size", "mode 为 'raise'，且有下标小于 -size"),
    "paddle.take(x, paddle.to_tensor([-6]))",
    {"x": (4,)},
    lambda a: (
        a["mode"] == "raise"
        and bool((values_of(a["index"], "index") < -inspect_array(a["x"]).size).any())
    ),
)
