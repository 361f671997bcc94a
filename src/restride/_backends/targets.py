"""The caller's `out` arrays: checked before anything is written."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from restride._arrays.library import Library
from restride._backends.cpu import Host
from restride._errors import ArgumentError, ArgumentTypeError
from restride._plan.box import Shape, is_nested


def check_targets(
    library: Library, outs: Sequence[Any], results: Sequence[tuple[Shape, np.dtype[Any]]]
) -> list[Host]:
    targets = [library.target(out) for out in outs]
    for target, (shape, dtype) in zip(targets, results, strict=True):
        if target.dtype != dtype:
            raise ArgumentTypeError(f"out has dtype {target.dtype}, but the result has {dtype}")
        if target.shape != shape:
            raise ArgumentError(f"out has shape {target.shape}, but the result has {shape}")
        flags = target.flags
        if not flags.writeable:
            raise ArgumentError("out is read-only")
        axes = zip(shape, target.strides, strict=True)
        if not flags.c_contiguous and not is_nested(axes, dtype.itemsize):
            raise ArgumentError(f"out has strides {target.strides}, so its elements may overlap")
    if any(np.shares_memory(a, b) for a, b in combinations(targets, 2)):
        raise ArgumentError("two arrays in out overlap")
    return targets


def store(target: Host, result: Host) -> None:
    """Finishes a result that could not be written in place."""
    if result is not target and result.nbytes:
        raw = np.dtype((np.void, result.itemsize))  # keeps the padding of structured types
        np.copyto(target.view(raw), result.view(raw))
