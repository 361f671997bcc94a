"""Reading and checking arrays of indices."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._errors import ArgumentError, BoundsError
from restride._ops.arguments import integer_array
from restride._plan.box import Shape, dense_strides
from restride._plan.work import Indices


def positions(indices: Any, length: int) -> Indices:
    """Positions on an axis, counted from its start. Negative indices count from its end."""
    table = integer_array(indices, "indices")
    if table.size:
        low, high = int(table.min()), int(table.max())
        if low < -length or high >= length:
            index = low if low < -length else high
            raise BoundsError(f"indices holds {index}, outside an axis of length {length}")
        if low < 0:
            table = np.asarray(table % length)
    return table


def check_along(given: Shape, shape: Shape, axis: int) -> None:
    """Frameworks broadcast shorter axes or crop to them, so neither is guessed here."""
    if len(given) != len(shape) or any(given[i] != n for i, n in enumerate(shape) if i != axis):
        raise ArgumentError(
            f"indices has shape {given}; it must have the input's shape, except on axis {axis}"
        )


def coordinates(table: Indices, shape: Shape) -> list[Indices]:
    """The last axis of `table`, as positions on the first axes of `shape`."""
    if not table.ndim or table.shape[-1] > len(shape):
        raise ArgumentError(
            f"indices has shape {table.shape}; it needs a last axis of at most {len(shape)} "
            "coordinates"
        )
    return [positions(table[..., i], shape[i]) for i in range(table.shape[-1])]


def row_numbers(where: Sequence[Indices], shape: Shape) -> Indices:
    """Coordinates in `shape`, which broadcast together, as one table of positions in C order."""
    steps = zip(where, dense_strides(shape), strict=True)
    return np.ravel(sum(index * step for index, step in steps))
