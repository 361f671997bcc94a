"""NumPy's triangles, diagonals, grids and insertions."""

from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import placing
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import OptionalInt
from restride._dialects.numpy.base import Array, Index, NoOut, api, as_array, as_refusals
from restride._dispatch.arrays import cast, is_array
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import axis_of, one_of, rectangular, shown


def _as_matrices(m: Any) -> Any:
    """A vector counts as every row of a square matrix."""
    if not rank_of(m):
        raise ArgumentTypeError("the input needs at least one axis")
    return rs.broadcast_to(m, shape_of(m) * 2) if rank_of(m) == 1 else m


@api("tril", spells="tril(k, value=0)")
def tril(m: Array, k: Index = 0) -> Any:
    return rs.tril(_as_matrices(m), k)


@api("triu", spells="triu(k, value=0)")
def triu(m: Array, k: Index = 0) -> Any:
    return rs.triu(_as_matrices(m), k)


@api("diag", spells="diag(offset=k)")
def diag(v: Array, k: Index = 0) -> Any:
    return rs.diagonal(v, k) if rank_of(v) == 2 else rs.diag(v, k)


@api("diagflat")
def diagflat(v: Array, k: Index = 0) -> Any:
    return placing.flat_diagonal(v, k)


@api("meshgrid", means="meshgrid(indexing)")
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: Any = "xy") -> Any:
    xs = [x if rank_of(x) == 1 else rs.flatten(x) for x in map(as_array, xi)]
    axes = list(range(len(xs)))
    if one_of(str(indexing), "indexing", ("xy", "ij")) == "xy":
        axes[:2] = axes[1::-1]
    grids = placing.grids(xs, indexing)
    if sparse:
        pairs = zip(xs, axes, strict=True)
        grids = tuple([rs.expand_dims(x, [i for i in axes if i != own]) for x, own in pairs])
    return tuple(map(rs.copy, grids)) if copy else grids


@api("insert")
def insert(arr: Array, obj: Any, values: Any, axis: OptionalInt = None) -> Any:
    arr = rs.flatten(arr) if axis is None else arr
    axis, rank = axis_of(axis or 0, rank_of(arr)), rank_of(arr)
    with as_refusals():
        places = np.arange(shape_of(arr)[axis])[obj] if isinstance(obj, slice) else None
        values = (
            cast(values, dtype_of(arr)) if is_array(values) else np.array(values, dtype_of(arr))
        )
    places = rectangular(obj, "obj") if places is None else places
    if places.ndim > 1:
        raise ArgumentError(f"obj must be an integer or a vector, not of shape {places.shape}")
    if places.dtype.kind == "b" and places.ndim:
        places = np.flatnonzero(places)
    elif places.size and places.dtype.kind not in "iu":
        raise BoundsError(f"obj takes integers, not {shown(obj)}")
    while rank_of(values) > rank and shape_of(values)[0] == 1:
        values = rs.squeeze(values, 0)
    if places.size == 1:  # all the slices of `values` go to the one position
        values = rs.expand_dims(values, range(max(rank - rank_of(values), 0)))
        values = values if places.ndim else rs.moveaxis(values, 0, axis)
        places = places.repeat(shape_of(values)[axis])
    arr, values = placing.beside(arr, values)
    return rs.insert(arr, places, values, axis)


@api("compress")
def compress(condition: Any, a: Array, axis: OptionalInt = None, out: NoOut = None) -> Any:
    truths = rectangular(condition, "condition")
    if truths.ndim != 1:
        raise ArgumentError(f"condition must be a vector, not of shape {truths.shape}")
    return rs.take(a if rank_of(a) else rs.flatten(a), np.flatnonzero(truths), axis)
