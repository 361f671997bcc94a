"""The steps that a translation is made of, each defined by the canonical operators.

Most are canonical operators under one spelling of their arguments. The others are idioms that
several frameworks share, kept whole so that the target's own can be used, and because the canonical
calls that they make vary with the shape.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.padding import filled_like
from restride._dispatch.arrays import cast
from restride._dispatch.operators import OPERATORS
from restride._ops.picks import select

NAMED_AXES = {"vsplit": 0, "hsplit": 1, "dsplit": 2}


def _pad(x: Any, widths: Mapping[int | None, Any], mode: str, value: Any) -> Any:
    """`widths` has a pair for some axes. The axis None is all of them."""
    rows = [widths.get(None, (0, 0))] * rank_of(x)
    for axis, pair in widths.items():
        if axis is not None:
            rows[axis] = pair
    return rs.pad(x, rows, mode, value=value)


def _chunk(x: Any, count: int, axis: int) -> Any:
    return rs.split(x, size=-(-shape_of(x)[axis] // count), axis=axis)


def _per_image(move: Callable[..., Any]) -> Callable[[Any, int], Any]:
    def moved(x: Any, block: int) -> Any:
        batch, image = shape_of(x)[:-3], shape_of(x)[-3:]
        images = rs.reshape(x, (int(np.prod(batch)), *image))
        result = move(images, block, order="CRD", layout="channels_first")
        return rs.reshape(result, (*batch, *shape_of(result)[1:]))

    return moved


def _item(xs: Sequence[Any], index: int) -> Any:
    return xs[index]


MEANINGS: dict[str, Callable[..., Any]] = {
    **{name: getattr(rs, name) for name in OPERATORS},
    "contiguous": rs.copy,
    "cast": cast,
    "full": filled_like,
    "item": _item,
    "select": select,
    "pad": _pad,
    "broadcast_to": common.expand,
    "reverse_axes": common.reverse_axes,
    "squeeze_ones": common.squeeze_ones,
    "hstack": common.hstack,
    "vstack": common.vstack,
    "dstack": common.dstack,
    "sections": lambda x, count, axis: rs.tensor_split(x, count, axis),
    "split_evenly": common.split_evenly,
    "cut_at": lambda x, indices, axis: rs.tensor_split(x, indices=indices, axis=axis),
    "split_size": rs.split,
    "split_sizes": rs.split,
    "chunk": _chunk,
    "named_split": lambda x, name, cuts: rs.tensor_split(
        x, cuts, min(NAMED_AXES[name], rank_of(x) - 1)
    ),
    "pixel_shuffle": _per_image(rs.depth_to_space),
    "pixel_unshuffle": _per_image(rs.space_to_depth),
}
