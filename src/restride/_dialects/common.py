"""What the frameworks share, stated on the canonical operators."""

from collections.abc import Sequence
from typing import Any

from restride import _ops as rs
from restride._eager import inspect_array
from restride._errors import ArgumentError
from restride._ops.arguments import axis_of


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


def column_stack(xs: Sequence[Any]) -> Any:
    return rs.concat([rs.reshape(x, (-1, 1)) if rank_of(x) < 2 else x for x in xs], 1)


def split_evenly(x: Any, count: int, axis: int) -> tuple[Any, ...]:
    length = shape_of(x)[axis_of(axis, rank_of(x))]
    if count > 0 and length % count:
        raise ArgumentError(f"{count} sections do not divide axis {axis}, of length {length}")
    return rs.tensor_split(x, count, axis)
