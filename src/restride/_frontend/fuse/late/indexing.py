"""Which keys make views, and which pick along one axis. NumPy and torch agree on these."""

from collections.abc import Collection
from typing import Any

import numpy as np

from restride._frontend.fuse.late.arrays import Declined
from restride._plan.box import Shape
from restride._plan.layout import Layout

_INTEGERS = {int, *[kind for kind in np.sctypeDict.values() if np.dtype(kind).kind in "iu"]}
_BOUNDS = {*_INTEGERS, type(None)}
_SIMPLE = {*_BOUNDS, type(...)}


def is_basic(key: Any) -> bool:
    for part in key if type(key) is tuple else (key,):
        if type(part) is slice:
            if not _BOUNDS.issuperset([type(part.start), type(part.stop), type(part.step)]):
                return False
        elif type(part) not in _SIMPLE:
            return False
    return True


def with_ellipsis(key: Any) -> tuple[Any, ...]:
    """So that NumPy gives a view, and never a scalar."""
    parts = key if type(key) is tuple else (key,)
    return parts if any(part is ... for part in parts) else (*parts, ...)


def split_pick(key: Any, rank: int, arrays: Collection[type]) -> tuple[tuple[Any, ...], int, Any]:
    """Splits slices and one list of indices into a basic key, an axis of its view, and the list."""
    parts = key if type(key) is tuple else (key,)
    others = [i for i, part in enumerate(parts) if type(part) is not slice and part is not ...]
    if len(others) == 1:
        (at,), indices = others, parts[others[0]]
        basic = (*parts[:at], slice(None), *parts[at + 1 :])
        is_list = type(indices) is list and indices and all(type(i) is int for i in indices)
        # torch reads a uint8 tensor as a mask.
        is_array = type(indices) in arrays and indices.ndim > 0 and indices.itemsize >= 4
        if (is_list or is_array) and is_basic(basic):
            from_end = any(part is ... for part in parts[:at])
            return basic, rank - len(parts) + at if from_end else at, indices
    raise Declined("its key is not slices and one list of indices")


def broadcast_steps(value: Layout, shape: Shape) -> Shape:
    """The steps through an assigned value, for each axis of its target."""
    axes = [(1, 0)] * (len(shape) - value.ndim) + value.axes
    if len(axes) != len(shape) or any(
        n not in (1, m) for (n, _), m in zip(axes, shape, strict=True)
    ):
        raise Declined("the value does not fit its target")
    return tuple([0 if n == 1 else step for n, step in axes])
