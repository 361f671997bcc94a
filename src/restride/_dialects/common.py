"""What the frameworks share, stated on the canonical operators."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.dtypes import dtype_of
from restride._dialects.proxy import refuse
from restride._dispatch.arrays import inspect_array
from restride._errors import ArgumentError, Error, TraceError
from restride._graph.graph import Graph, value_of
from restride._ops.arguments import axis_of
from restride._ops.picks import select
from restride._support.dtypes import name_of


def shape_of(x: Any) -> tuple[int, ...]:
    return inspect_array(x).shape


def rank_of(x: Any) -> int:
    return inspect_array(x).ndim


def require_rank(x: Any, least: int) -> None:
    if rank_of(x) < least:
        raise ArgumentError(f"the input needs at least {least} ax{'i' if least == 1 else 'e'}s")


def require_one_dtype(xs: Sequence[Any], refusal: type[Error]) -> None:
    names = list(dict.fromkeys(name_of(dtype_of(x)) for x in xs))
    if len(names) > 1:
        raise refusal(f"the inputs must have one dtype, not {' and '.join(names)}")


def require_axes(x: Any, *ranks: int) -> None:
    if rank_of(x) not in ranks:
        raise ArgumentError(f"the input must have {' or '.join(map(str, ranks))} axes")


def empty_like(x: Any, shape: Sequence[int]) -> Any:
    """An array of `x`'s library and dtype, for a shape that has a 0."""
    return rs.reshape(select(rs.expand_dims(x, 0), slice(0)), tuple(shape))


def reverse_axes(x: Any) -> Any:
    return rs.permute_dims(x, tuple(reversed(range(rank_of(x)))))


def transpose_matrix(x: Any) -> Any:
    if rank_of(x) > 2:
        raise ArgumentError("the input may have at most 2 axes")
    return reverse_axes(x)


def transpose_matrices(x: Any) -> Any:
    require_rank(x, 2)
    return rs.swapaxes(x, -2, -1)


def reorder_by_equation(equation: str, operands: Sequence[Any]) -> Any:
    """`einsum`. Only an equation that reorders one tensor's axes is layout."""
    if len(operands) == 1 and isinstance(operands[0], list | tuple):
        operands = tuple(operands[0])
    before, arrow, after = equation.replace(" ", "").replace("...", ".").partition("->")
    after = after if arrow else "".join(sorted(before))
    is_layout = sorted(before) == sorted(after) == sorted(set(before))
    if len(operands) != 1 or not is_layout or not before.replace(".", "a").isalpha():
        refuse(f"arithmetic (einsum {equation!r})")
    rank, axes, at = rank_of(operands[0]), {}, 0
    for letter in before:
        axes[letter] = range(at, at + (rank - len(before) + 1 if letter == "." else 1))
        at += len(axes[letter])
    return rs.permute_dims(operands[0], [axis for letter in after for axis in axes[letter]])


def at_least(x: Any, rank: int) -> Any:
    """Adds axes of length 1 at the front. A matrix or a vector gets its third axis at the end."""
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
    """Removes those of the axes that have length 1. For a scalar, axis 0 or -1 is allowed."""
    shape = shape_of(x)
    named = {axis_of(axis, len(shape) or 1) for axis in axes}
    return rs.squeeze(x, [i for i, length in enumerate(shape) if length == 1 and i in named])


def windows(x: Any, axis: int, size: int, step: int) -> Any:
    """A scalar is treated as a vector of one element."""
    if rank_of(x):
        return rs.sliding_windows(x, size, axis, step=step)
    return select(rs.sliding_windows(rs.reshape(x, (1,)), size, axis, step=step), 0)


def per_image(move: Callable[..., Any], x: Any, block: int) -> Any:
    """A pixel shuffle or unshuffle. Any number of axes may come before (C, H, W)."""
    require_rank(x, 3)
    batch, image = shape_of(x)[:-3], shape_of(x)[-3:]
    if len(batch) == 1:
        return move(x, block, order="CRD", layout="channels_first")
    result = per_image(move, rs.reshape(x, (math.prod(batch), *image)), block)
    return rs.reshape(result, (*batch, *shape_of(result)[1:]))


def each(value: int | tuple[int, ...], count: int) -> tuple[int, ...]:
    """A single integer is repeated `count` times. A list stays as it is, even a list of one."""
    return (value,) * count if isinstance(value, int) else value


def height_and_width(value: int | tuple[int, ...], name: str) -> tuple[int, ...]:
    if len(pair := each(value, 2)) != 2:
        raise ArgumentError(f"{name} must be one integer or a pair, not {value}")
    return pair


def needs_gradients(graph: Graph) -> bool:
    return bool(graph.tracked or graph.library.tracks(list(graph.captured.values())))


def detach(x: Any) -> Any:
    """A trace cannot stop a gradient, so it allows `detach` only if no input needs one."""
    value = value_of(x)
    if value is None:
        return x.detach() if hasattr(x, "detach") else x
    if needs_gradients(value.graph):
        raise TraceError("detach cannot be traced while an input needs gradients; do it outside")
    return x
