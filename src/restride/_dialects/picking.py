"""Picking and repeating elements by a table of integers."""

from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import at_least, shape_of
from restride._errors import ArgumentError, BoundsError
from restride._ops.arguments import one_of

_Table = np.ndarray[Any, Any]


def interleave(x: Any, repeats: Any, axis: int | None, output_size: int | None) -> Any:
    result = rs.repeat(x, repeats, axis)
    if output_size is not None and output_size != (length := shape_of(result)[axis or 0]):
        raise ArgumentError(f"output_size is {output_size}, but the repeats make {length}")
    return result


def check_positions(table: _Table, length: int) -> None:
    """For indices that may not count from the end."""
    if (outside := table[(table < 0) | (table >= length)]).size:
        raise BoundsError(f"index {outside[0]} is outside an axis of length {length}")


def from_start(table: _Table, length: int) -> _Table:
    """Checks indices that may count from the end, and counts them from the start."""
    if (outside := table[(table < -length) | (table >= length)]).size:
        raise BoundsError(f"index {outside[0]} is outside an axis of length {length}")
    return table % (length or 1)


def brought_inside(table: _Table, length: int, mode: Any) -> _Table:
    """The modes of `take`. "raise" leaves the refusal to `take` itself."""
    if one_of(mode, "mode", ("raise", "wrap", "clip")) == "raise" or not length:
        return table
    return table % length if mode == "wrap" else table.clip(0, length - 1)


def gather(x: Any, table: _Table, axis: int) -> Any:
    """Each element takes its index on `axis` from the table, and keeps its other indices.
    A negative index counts from the end."""
    shape = shape_of(x)
    if table.ndim != len(shape) or any(
        table.shape[i] > length for i, length in enumerate(shape) if i != axis
    ):
        raise ArgumentError(f"an index of shape {table.shape} does not fit the input")
    for i, length in enumerate(table.shape):
        x = x if i == axis or length == shape[i] else rs.narrow(x, i, 0, length)
    return rs.gather(x, table, axis)


def gather_with_scalars(x: Any, table: _Table, axis: int) -> Any:
    """`gather`, where an input or a table of rank 0 counts as a vector."""
    result = gather(at_least(x, 1), np.atleast_1d(table), axis)
    return result if table.ndim else rs.reshape(result, ())
