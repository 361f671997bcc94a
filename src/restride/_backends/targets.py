"""The caller's `out` arrays: checked before anything is written."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from restride._backends.interface import Host, Library, Spec, overlaps
from restride._errors import ArgumentError, ArgumentTypeError
from restride._plan.box import Shape


def check_targets(
    library: Library, outs: Sequence[Any], results: Sequence[tuple[Shape, np.dtype[Any]]]
) -> list[Host]:
    targets = [library.target(out) for out in outs]
    for target, result in zip(targets, results, strict=True):
        flags = target.flags
        if not flags.writeable:
            raise ArgumentError("out is read-only")
        check_fit((target.shape, target.strides, target.dtype), result, dense=flags.c_contiguous)
    if any(np.shares_memory(a, b) for a, b in combinations(targets, 2)):
        raise ArgumentError("two arrays in out overlap")
    return targets


def check_fit(out: Spec, result: tuple[Shape, np.dtype[Any]], *, dense: bool = False) -> None:
    """Checks `out`'s dtype and shape. Unless it is `dense`, also that no elements overlap."""
    (shape, strides, dtype), (wanted_shape, wanted_dtype) = out, result
    if dtype != wanted_dtype:
        raise ArgumentTypeError(f"out has dtype {dtype}, but the result has {wanted_dtype}")
    if shape != wanted_shape:
        raise ArgumentError(f"out has shape {shape}, but the result has {wanted_shape}")
    if not dense and overlaps(out):
        raise ArgumentError(f"out has strides {strides}, so its elements may overlap")


def store(target: Host, result: Host) -> None:
    """Copies a result to its target, unless it was written there directly."""
    if result is not target and result.nbytes:
        raw = np.dtype((np.void, result.itemsize))  # keeps the padding of structured types
        np.copyto(target.view(raw), result.view(raw))
