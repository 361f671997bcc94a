"""A copy of an array with one of its views replaced by another array."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import rank_of, shape_of
from restride._errors import ArgumentError
from restride._ops.arguments import axes_of
from restride._ops.picks import select


def into_slices(x: Any, part: Any, slices: Mapping[int, slice]) -> Any:
    """`slices` are by axis, counted from 0."""
    key = tuple([slices.get(axis, slice(None)) for axis in range(rank_of(x))])
    wanted = tuple([len(range(n)[entry]) for n, entry in zip(shape_of(x), key, strict=True)])
    if shape_of(part) != wanted:
        raise ArgumentError(f"the values have shape {shape_of(part)}, and their place {wanted}")
    if not slices:
        return rs.copy(part)
    (axis, entry), *others = slices.items()
    if others:
        part = into_slices(select(x, (*[slice(None)] * axis, entry)), part, dict(others))
    length = shape_of(x)[axis]
    span = range(length)[entry]
    if span.step == 1:
        before, _, after = rs.tensor_split(x, [span.start, span.start + len(span)], axis)
        return rs.concat([before, part, after], axis)
    table = np.arange(length)
    table[entry] = np.arange(length, length + len(span))
    return rs.take(rs.concat([x, part], axis), table, axis)


def into_diagonal(x: Any, part: Any, offset: int, axis1: int, axis2: int) -> Any:
    """Once its two axes are moved last and merged, the diagonal is a strided slice."""
    axes = axes_of((axis1, axis2), rank_of(x), "the pair of axes")
    rows, columns = (shape_of(x)[axis] for axis in axes)
    row, column = max(-offset, 0), max(offset, 0)
    start, count = row * columns + column, max(0, min(rows - row, columns - column))
    diagonal = slice(start, start + count * (columns + 1), columns + 1)
    merged = rs.flatten(rs.moveaxis(x, axes, (-2, -1)), -2)
    merged = into_slices(merged, part, {rank_of(x) - 2: diagonal})
    return rs.moveaxis(rs.unflatten(merged, -1, (rows, columns)), (-2, -1), axes)
