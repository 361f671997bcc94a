"""What the frameworks share, stated on the canonical operators."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._eager import cast, inspect_array
from restride._errors import ArgumentError, BoundsError, TraceError
from restride._ops.arguments import axis_of
from restride._ops.picks import select
from restride._plan.box import dense_strides
from restride._trace.graph import Graph, value_of


def shape_of(x: Any) -> tuple[int, ...]:
    return inspect_array(x).shape


def rank_of(x: Any) -> int:
    return inspect_array(x).ndim


def require_rank(x: Any, least: int) -> None:
    if rank_of(x) < least:
        raise ArgumentError(f"the input needs at least {least} ax{'i' if least == 1 else 'e'}s")


def reverse_axes(x: Any) -> Any:
    return rs.permute_dims(x, tuple(reversed(range(rank_of(x)))))


def transpose_matrices(x: Any) -> Any:
    require_rank(x, 2)
    return rs.swapaxes(x, -2, -1)


def at_least(x: Any, rank: int) -> Any:
    """Adds leading axes, but a matrix or a vector gains its third axis at the end."""
    shape = shape_of(x)
    if len(shape) >= rank:
        return x
    if rank == 3 and shape:
        return rs.expand_dims(x, (0, 2) if len(shape) == 1 else 2)
    return rs.expand_dims(x, tuple(range(rank - len(shape))))


def hstack(xs: Sequence[Any]) -> Any:
    xs = [at_least(x, 1) for x in xs]
    return rs.concat(xs, 0 if xs and rank_of(xs[0]) == 1 else 1)


def vstack(xs: Sequence[Any]) -> Any:
    return rs.concat([at_least(x, 2) for x in xs], 0)


def dstack(xs: Sequence[Any]) -> Any:
    return rs.concat([at_least(x, 3) for x in xs], 2)


def as_column(x: Any) -> Any:
    return rs.reshape(x, (-1, 1)) if rank_of(x) < 2 else x


def column_stack(xs: Sequence[Any]) -> Any:
    return rs.concat([as_column(x) for x in xs], 1)


def split_evenly(x: Any, count: int, axis: int) -> tuple[Any, ...]:
    length = shape_of(x)[axis_of(axis, rank_of(x))]
    if count > 0 and length % count:
        raise ArgumentError(f"{count} sections do not divide axis {axis}, of length {length}")
    return rs.tensor_split(x, count, axis)


def expand(x: Any, shape: Sequence[int]) -> Any:
    """Broadcasts. A -1 keeps the length of an axis that the input has."""
    old = shape_of(x)
    added = len(shape) - len(old)
    if added < 0:
        raise ArgumentError(f"shape {tuple(shape)} has fewer axes than the input")
    if -1 in shape[:added]:
        raise ArgumentError(f"shape {tuple(shape)} has -1 for an axis that the input lacks")
    return rs.broadcast_to(x, [old[i - added] if n == -1 else n for i, n in enumerate(shape)])


def broadcast_together(xs: Sequence[Any]) -> list[Any]:
    try:
        shape = np.broadcast_shapes(*map(shape_of, xs))
    except ValueError:
        raise ArgumentError("the inputs do not broadcast together") from None
    return [rs.broadcast_to(x, shape) for x in xs]


def squeeze_ones(x: Any, axes: Sequence[int]) -> Any:
    """Removes those of the axes that have length 1. Rank 0 lets axis 0 or -1 be named."""
    shape = shape_of(x)
    named = {axis_of(axis, len(shape) or 1) for axis in axes}
    return rs.squeeze(x, [i for i, length in enumerate(shape) if length == 1 and i in named])


def windows(x: Any, axis: int, size: int, step: int) -> Any:
    """Rank 0 counts as one element."""
    if rank_of(x):
        return rs.sliding_windows(x, size, axis, step=step)
    return select(rs.sliding_windows(rs.reshape(x, (1,)), size, axis, step=step), 0)


def each(value: int | tuple[int, ...], count: int) -> tuple[int, ...]:
    """A lone integer serves `count` times. A list stays as it is, even a list of one."""
    return (value,) * count if isinstance(value, int) else value


def height_and_width(value: int | tuple[int, ...], name: str) -> tuple[int, ...]:
    if len(pair := each(value, 2)) != 2:
        raise ArgumentError(f"{name} must be one integer or a pair, not {value}")
    return pair


def last_first(pad: Sequence[int], rank: int) -> list[tuple[int, int]]:
    """(before, after) for every axis, from a flat list that starts at the last axis."""
    if len(pad) % 2 or len(pad) > 2 * rank:
        raise ArgumentError(f"pad {tuple(pad)} must be pairs, for at most {rank} axes")
    pairs = list(zip(pad[::2], pad[1::2], strict=True))
    return [(0, 0)] * (rank - len(pairs)) + pairs[::-1]


def crop(x: Any, widths: Sequence[tuple[int, int]]) -> Any:
    """Removes what the negative widths say."""
    for axis, (length, pair) in enumerate(zip(shape_of(x), widths, strict=True)):
        before, after = (max(-width, 0) for width in pair)
        if before + after > length:
            raise ArgumentError(f"pad {pair} removes more than axis {axis} has")
        if before or after:
            x = rs.narrow(x, axis, before, length - before - after)
    return x


def extend(x: Any, widths: Sequence[tuple[int, int]], mode: str, value: Any = 0) -> Any:
    """Adds what the positive widths say."""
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


def interleave(x: Any, repeats: Any, axis: int | None, output_size: int | None) -> Any:
    result = rs.repeat(x, repeats, axis)
    if output_size is not None and output_size != (length := shape_of(result)[axis or 0]):
        raise ArgumentError(f"output_size is {output_size}, but the repeats make {length}")
    return result


def check_positions(table: np.ndarray[Any, Any], length: int) -> None:
    """For indices that may not count from the end."""
    if (outside := table[(table < 0) | (table >= length)]).size:
        raise BoundsError(f"index {outside[0]} is outside an axis of length {length}")


def from_start(table: np.ndarray[Any, Any], length: int) -> np.ndarray[Any, Any]:
    """Checks indices that may count from the end, and counts them from the start."""
    if (outside := table[(table < -length) | (table >= length)]).size:
        raise BoundsError(f"index {outside[0]} is outside an axis of length {length}")
    return table % (length or 1)


def gather(x: Any, table: np.ndarray[Any, Any], axis: int) -> Any:
    """Each element takes its index on `axis` from the table, and keeps its other indices.
    A negative index counts from the end."""
    shape = shape_of(x)
    if table.ndim != len(shape) or any(
        table.shape[i] > length for i, length in enumerate(shape) if i != axis
    ):
        raise ArgumentError(f"an index of shape {table.shape} does not fit the input")
    grids = list(np.indices(table.shape, sparse=True))
    grids[axis] = from_start(table, shape[axis])
    flat = sum(grid * step for grid, step in zip(grids, dense_strides(shape), strict=True))
    return rs.take(x, flat, None)


def gather_with_scalars(x: Any, table: np.ndarray[Any, Any], axis: int) -> Any:
    """`gather`, where an input or a table of rank 0 counts as a vector."""
    result = gather(at_least(x, 1), np.atleast_1d(table), axis)
    return result if table.ndim else rs.reshape(result, ())


def filled_like(x: Any, shape: Sequence[int], value: Any, dtype: np.dtype[Any] | None) -> Any:
    """A constant array of `x`'s library. It is padding around nothing, so it reads no memory."""
    if min(shape, default=0) < 0:
        raise ArgumentError(f"shape {tuple(shape)} has a negative length")
    nothing = rs.reshape(select(rs.expand_dims(x, 0), slice(0)), (0,))
    nothing = nothing if dtype is None else cast(nothing, dtype)
    return rs.reshape(
        extend(nothing, [(0, math.prod(shape))], "constant", converted_fill(value, nothing)), shape
    )


def needs_gradients(graph: Graph) -> bool:
    return bool(graph.tracked or graph.library.tracks(list(graph.captured.values())))


def detach(x: Any) -> Any:
    """A plan passes every gradient on, so a trace can cut one only where there is none."""
    value = value_of(x)
    if value is None:
        return x.detach() if hasattr(x, "detach") else x
    if needs_gradients(value.graph):
        raise TraceError("detach cannot be traced while an input needs gradients; do it outside")
    return x
