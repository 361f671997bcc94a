"""What the frameworks share among their scatters, masks, diagonals and grids."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import at_least, rank_of, shape_of
from restride._dialects.graph_ops import together
from restride._dialects.kinds import is_tensor
from restride._dialects.values import values_of
from restride._errors import ArgumentError, Error
from restride._ops.indices import positions
from restride._ops.picks import select
from restride._plan.work import Indices
from restride._support.dtypes import name_of

Mask = np.ndarray[Any, np.dtype[np.bool_]]


def index_table(tensor: Any, name: str, refusal: type[Error] = ArgumentError) -> Indices:
    table = values_of(tensor, name)
    if table.dtype not in (np.int32, np.int64):
        raise refusal(f"{name} must be int32 or int64, not {name_of(table.dtype)}")
    return table.astype(np.int64)


def names_outside(indices: Any, x: Any, axis: int | None) -> bool:
    """For traps: whether an index lies outside its axis, even if counted from the end."""
    shape, table = shape_of(x), values_of(indices, "the indices")
    if axis is None or not -len(shape) <= axis < len(shape) or table.dtype.kind != "i":
        return False
    return bool(((table < -shape[axis]) | (table >= shape[axis])).any())


def mask_of(tensor: Any, refusal: type[Error] = ArgumentError) -> Mask:
    mask = values_of(tensor, "mask")
    if mask.dtype.kind != "b":
        raise refusal(f"mask must be of dtype bool, not {name_of(mask.dtype)}")
    return mask


def joint_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*map(tuple, shapes))
    except ValueError:
        listed = " and ".join(str(tuple(shape)) for shape in shapes)
        raise ArgumentError(f"shapes {listed} do not broadcast together") from None


def beside(x: Any, values: Any) -> tuple[Any, Any]:
    """The two in one library, if `values` is an array: a dialect's constants are NumPy's."""
    x, values = together([x, values]) if is_tensor(values) else (x, values)
    return x, values


def corner(x: Any, shape: Sequence[int], name: str) -> Any:
    """The first `shape` elements of each axis."""
    own = shape_of(x)
    if len(own) != len(shape) or any(n > m for n, m in zip(shape, own, strict=True)):
        raise ArgumentError(f"the shape {own} of {name} does not cover {tuple(shape)}")
    return x if own == tuple(shape) else select(x, tuple([slice(n) for n in shape]))


def scatter_slices(x: Any, table: Indices, values: Any, axis: int) -> Any:
    x, values = beside(x, values)
    return rs.scatter(x, table.ravel(), values, axis)


def scatter_elements(x: Any, table: Indices, values: Any, axis: int) -> Any:
    """As `rs.scatter`, but the table may be shorter than `x` on the other axes."""
    shape, (x, values) = shape_of(x), beside(x, values)
    others = [(n, m) for i, (n, m) in enumerate(zip(table.shape, shape, strict=False)) if i != axis]
    if table.ndim != len(shape) or any(n > m for n, m in others):
        raise ArgumentError(f"an index of shape {table.shape} does not fit the input")
    if all(n == m for n, m in others):
        return rs.scatter(x, table, values, axis)
    where: list[Any] = list(np.indices(table.shape))
    where[axis] = positions(table, shape[axis])
    return rs.scatter_nd(x, np.stack(where, -1), values)


def scatter_at(x: Any, table: Indices, values: Any) -> Any:
    """As `rs.scatter_nd`, but the values do not broadcast."""
    if table.ndim and shape_of(values) != (*table.shape[:-1], *shape_of(x)[table.shape[-1] :]):
        raise ArgumentError(
            f"values of shape {shape_of(values)} do not suit indices of shape {table.shape}"
        )
    x, values = beside(x, values)
    return rs.scatter_nd(x, table, values)


def gather_broadcasting(x: Any, table: Indices, axis: int) -> Any:
    """As `rs.gather`, where `x` and the table broadcast together on the other axes."""
    shape = shape_of(x)
    if table.ndim != len(shape):
        raise ArgumentError(f"the indices have {table.ndim} axes, and the input {len(shape)}")

    def with_length(lengths: Sequence[int], length: int) -> tuple[int, ...]:
        return (*lengths[:axis], length, *lengths[axis + 1 :])

    joint = joint_shape(with_length(shape, 1), with_length(table.shape, 1))
    if (wanted := with_length(joint, shape[axis])) != shape:
        x = rs.broadcast_to(x, wanted)
    return rs.gather(x, np.broadcast_to(table, with_length(joint, table.shape[axis])), axis)


def fill_masked(x: Any, mask: Mask, value: Any) -> Any:
    """`x` and the mask broadcast together. Axes on which the mask is repeated add no indices."""
    shape = joint_shape(shape_of(x), mask.shape)
    mask = mask.reshape((1,) * (len(shape) - mask.ndim) + mask.shape)
    varying = [axis for axis, length in enumerate(mask.shape) if length != 1] or [len(shape)]
    start, stop = varying[0], varying[-1] + 1
    places = np.flatnonzero(
        np.broadcast_to(mask.reshape(mask.shape[start:stop]), shape[start:stop])
    )
    folded = [math.prod(part) for part in (shape[:start], shape[start:stop], shape[stop:])]
    x = x if shape_of(x) == shape else rs.broadcast_to(x, shape)
    return rs.reshape(scatter_slices(rs.reshape(x, folded), places, value, 1), shape)


def grids(xs: Sequence[Any], indexing: str) -> tuple[Any, ...]:
    """`meshgrid`, where a scalar counts as a vector of one element."""
    return rs.meshgrid([at_least(x, 1) for x in together(xs)], indexing=indexing)


def flat_diagonal(x: Any, offset: int) -> Any:
    """`diagflat`."""
    return rs.diag(x if rank_of(x) == 1 else rs.flatten(x), offset)
