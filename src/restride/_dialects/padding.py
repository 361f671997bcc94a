"""torch's style of padding, which Paddle and MindSpore share. A negative width crops."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import empty_like, shape_of
from restride._dispatch.arrays import cast, inspect_array
from restride._errors import ArgumentError

# The frameworks' modes, to the canonical ones.
MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
# What precedes "Pad2d" in a layer's name, to the frameworks' mode.
LAYER_MODES = {
    "Zero": "constant",
    "Reflection": "reflect",
    "Replication": "replicate",
    "Circular": "circular",
}


def last_first(pad: Sequence[int], rank: int) -> list[tuple[int, int]]:
    """(before, after) for every axis, from a flat list that starts at the last axis."""
    if len(pad) % 2 or len(pad) > 2 * rank:
        raise ArgumentError(f"pad {tuple(pad)} must be pairs, for at most {rank} axes")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))
    return [(0, 0)] * (rank - len(pairs)) + pairs[::-1]


def crop(x: Any, widths: Sequence[tuple[int, int]]) -> Any:
    """Crops by the negative widths."""
    for axis, (length, pair) in enumerate(zip(shape_of(x), widths, strict=True)):
        before, after = (max(-width, 0) for width in pair)
        if before + after > length:
            raise ArgumentError(f"pad {pair} removes more than axis {axis} has")
        if before or after:
            x = rs.narrow(x, axis, before, length - before - after)
    return x


def extend(x: Any, widths: Sequence[tuple[int, int]], mode: str, value: Any = 0) -> Any:
    """Pads by the positive widths."""
    added = [(max(before, 0), max(after, 0)) for before, after in widths]
    if value == 0 and math.copysign(1, value.real) > 0:
        return rs.pad(x, added, mode)
    return rs.pad(x, added, mode, value=value)


def check_reflection(x: Any, widths: Sequence[tuple[int, int]]) -> None:
    for axis, (length, pair) in enumerate(zip(shape_of(x), widths, strict=True)):
        if max(pair) >= max(length, 1):
            raise ArgumentError(f"pad {pair} must be less than axis {axis}'s length, to reflect")


def converted_fill(value: Any, x: Any) -> Any:
    """A fill value as C converts it: to a truth value, or cut to an integer."""
    kind = inspect_array(x).dtype.kind
    if kind == "b":
        return bool(value)
    return int(value) if kind in "iu" and math.isfinite(value) else value


def filled_like(x: Any, shape: Sequence[int], value: Any, dtype: np.dtype[Any] | None) -> Any:
    """A constant array of `x`'s library. It pads an empty array, so it reads no memory."""
    if min(shape, default=0) < 0:
        raise ArgumentError(f"shape {tuple(shape)} has a negative length")
    nothing = empty_like(x, (0,))
    nothing = nothing if dtype is None else cast(nothing, dtype)
    return rs.reshape(
        extend(nothing, [(0, math.prod(shape))], "constant", converted_fill(value, nothing)), shape
    )
