"""What a value holds, however deeply, and where its arrays lie in memory. Uses no restride."""

import inspect
from collections.abc import Mapping

import numpy as np
import torch

ARRAYS = (np.ndarray, torch.Tensor)


def walk(value, path="", parents=()):
    """Yields the path and the value of everything within, containers included."""
    yield path, value
    if id(value) not in parents:
        for step, child in _children(value):
            yield from walk(child, path + step, (*parents, id(value)))


def _children(value):
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", child) for key, child in value.items()]
    if isinstance(value, list | tuple):
        return [(f"[{i}]", child) for i, child in enumerate(value)]
    if inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return []
    # A module keeps hooks under keys from a global counter, which differ between equal modules.
    return [
        (f".{name}", len(child) if "_hooks" in name and isinstance(child, dict) else child)
        for name, child in getattr(value, "__dict__", {}).items()
    ]


def arrays(value):
    return {path: item for path, item in walk(value) if isinstance(item, ARRAYS)}


def nbytes(value):
    return sum(array.nbytes for array in arrays(value).values())


def bounds(array):
    if isinstance(array, np.ndarray):
        return np.lib.array_utils.byte_bounds(array)
    last = sum((n - 1) * step for n, step in zip(array.shape, array.stride(), strict=True))
    return array.data_ptr(), array.data_ptr() + (last + 1) * array.itemsize


def overlaps(value, other):
    """Each array of `value` that lies in one of `other`: both paths, and the bytes between."""
    ours, theirs = (
        {path: bounds(array) for path, array in arrays(side).items() if array.nbytes}
        for side in (value, other)
    )
    return [
        (path, other_path, start - other_start)
        for path, (start, end) in ours.items()
        for other_path, (other_start, other_end) in theirs.items()
        if start < other_end and other_start < end
    ]
