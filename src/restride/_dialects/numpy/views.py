"""NumPy's functions that reshape, reorder and cut."""

from itertools import pairwise
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.kinds import Int, Ints, OptionalInts
from restride._dialects.numpy.base import (
    Array,
    Index,
    Indices,
    OptionalIndices,
    Order,
    api,
    as_array,
    index_of,
    own_strides,
)
from restride._dispatch.arrays import inspect_array
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import axis_of, integers, is_sequence, plain, shown
from restride._ops.picks import select


class _NoSectionsError(ArgumentError, ZeroDivisionError):
    """NumPy's `split` divides by the number of sections before it checks it."""


def _is_fortran(a: Any, order: str) -> bool:
    if order != "A" or sum(length > 1 for length in shape_of(a)) < 2:
        return order == "F"
    layout = inspect_array(a)._replace(strides=own_strides(a, "order='A'"))
    return layout.permuted(reversed(range(layout.ndim))).is_contiguous(layout.dtype.itemsize)


@api("reshape", spells="reshape(shape)")
def reshape(a: Array, /, shape: OptionalInts, order: Order = "C", *, copy: Any = None) -> Any:
    if order == "K":
        raise ArgumentError("order 'K' cannot be used for a reshape")
    target = shape_of(a) if shape is None else tuple([max(length, -1) for length in shape])
    if not _is_fortran(a, order):
        return rs.reshape(a, target, copy=copy)
    return common.reverse_axes(rs.reshape(common.reverse_axes(a), target[::-1], copy=copy))


@api(".reshape", spells="reshape(shape)")
def _reshape_method(a: Array, /, *shape: Any, order: Order = "C", copy: Any = None) -> Any:
    if not shape:
        raise ArgumentTypeError("shape is missing")
    given = shape[0] if len(shape) == 1 else shape
    return reshape(a, None if given is None else integers(given, "shape"), order, copy=copy)


@api("ravel", ".ravel", spells="flatten(start=0, end=-1)")
def ravel(a: Array, order: Order = "C") -> Any:
    if order == "K" and rank_of(a) > 1 and 0 not in shape_of(a):
        strides = own_strides(a, "order='K'")
        if any(stride == 0 for stride, n in zip(strides, shape_of(a), strict=True) if n > 1):
            raise ArgumentError("order 'K' has no one meaning for a broadcast array")
        a = rs.permute_dims(a, sorted(range(len(strides)), key=lambda i: -abs(strides[i])))
    return rs.flatten(common.reverse_axes(a) if _is_fortran(a, order) else a)


@api(".flatten", means="flatten(start=0, end=-1)")
def _flatten(a: Array, /, order: Order = "C") -> Any:
    return rs.copy(ravel(a, order))


@api("squeeze", ".squeeze", spells="squeeze(axis)")
def squeeze(a: Array, axis: Any = None) -> Any:
    if isinstance(axis, list):
        raise ArgumentTypeError(f"axis must be an integer or a tuple, not {shown(axis)}")
    return rs.squeeze(a, None if rank_of(a) == 0 and axis in (0, -1) else axis)


@api("expand_dims", spells="expand_dims(axis)")
def expand_dims(a: Array, axis: Indices) -> Any:
    return rs.expand_dims(a, axis)


def _at_least(rank: int) -> None:
    @api(f"atleast_{rank}d")
    def at_least(*arys: Any) -> Any:
        results = tuple([common.at_least(as_array(x), rank) for x in arys])
        return results[0] if len(results) == 1 else results


for _rank in (1, 2, 3):
    _at_least(_rank)


@api("transpose", "permute_dims", spells="permute_dims(axes) | reverse_axes()")
def transpose(a: Array, axes: OptionalInts = None) -> Any:
    return common.reverse_axes(a) if axes is None else rs.permute_dims(a, axes)


@api(".transpose", spells="permute_dims(axes) | reverse_axes()")
def _transpose_method(a: Array, /, *axes: Any) -> Any:
    given = axes[0] if len(axes) == 1 else axes or None
    return transpose(a, None if given is None else integers(given, "axes"))


api(".T", role="property", spells="reverse_axes()")(common.reverse_axes)
api(".mT", role="property", means="swapaxes(axis1=-2, axis2=-1)")(common.transpose_matrices)


@api("matrix_transpose", "linalg.matrix_transpose", means="swapaxes(axis1=-2, axis2=-1)")
def matrix_transpose(x: Array, /) -> Any:
    return common.transpose_matrices(x)


@api("swapaxes", ".swapaxes", spells="swapaxes(axis1, axis2)")
def swapaxes(a: Array, axis1: Index, axis2: Index) -> Any:
    return rs.swapaxes(a, axis1, axis2)


@api("moveaxis", spells="moveaxis(source, destination)")
def moveaxis(a: Array, source: Indices, destination: Indices) -> Any:
    return rs.moveaxis(a, source, destination)


@api("rollaxis")
def rollaxis(a: Array, axis: Index, start: Index = 0) -> Any:
    rank = rank_of(a)
    axis, before = axis_of(axis, rank), start if start == rank else axis_of(start, rank, "start")
    return rs.moveaxis(a, axis, before - (axis < before))


@api("broadcast_to", spells="broadcast_to(shape)")
def broadcast_to(array: Array, shape: Ints, subok: Any = False) -> Any:
    return rs.broadcast_to(array, shape)


@api("broadcast_arrays")
def broadcast_arrays(*args: Any, subok: Any = False) -> tuple[Any, ...]:
    return tuple(common.broadcast_together([as_array(x) for x in args]))


@api("diagonal", ".diagonal", spells="diagonal(offset, axis1, axis2)")
def diagonal(a: Array, offset: Index = 0, axis1: Index = 0, axis2: Index = 1) -> Any:
    common.require_rank(a, 2)
    return rs.diagonal(a, offset, axis1, axis2)


@api("linalg.diagonal", means="diagonal(offset, axis1=-2, axis2=-1)")
def _matrix_diagonal(x: Array, /, *, offset: Index = 0) -> Any:
    return diagonal(x, offset, -2, -1)


@api(
    "lib.stride_tricks.sliding_window_view",
    means="sliding_windows(size=window_shape, axis, step=1)",
)
def sliding_window_view(
    x: Array,
    window_shape: Indices,
    axis: OptionalIndices = None,
    *,
    subok: Any = False,
    writeable: Any = False,
) -> Any:
    axes = tuple(range(rank_of(x))) if axis is None else axis
    if len(axes) != len(window_shape):
        raise ArgumentError(f"window_shape {window_shape} needs a length for each of axes {axes}")
    windows = rs.sliding_windows(x, window_shape, axes)
    if type(windows) is np.ndarray:
        windows.flags.writeable = bool(writeable) and x.flags.writeable
    return windows


@api(
    "array_split",
    spells="sections(count=indices_or_sections, axis) | cut_at(indices=indices_or_sections, axis)",
)
def array_split(ary: Array, indices_or_sections: Any, axis: Index = 0) -> list[Any]:
    value, name = plain(indices_or_sections), "indices_or_sections"
    if not rank_of(ary):
        raise BoundsError("an array of rank 0 has no axis to cut")
    if not is_sequence(value):
        count = int(value) if isinstance(value, float) else index_of(value, name)
        return list(rs.tensor_split(ary, count, axis))
    cuts = [None if cut is None else index_of(cut, name) for cut in value]
    if None not in cuts:
        return list(rs.tensor_split(ary, [cut or 0 for cut in cuts], axis))
    before = (slice(None),) * axis_of(axis, rank_of(ary))
    return [select(ary, (*before, slice(*ends))) for ends in pairwise([0, *cuts, None])]


@api(
    "split",
    spells="split_evenly(count=indices_or_sections, axis)"
    " | cut_at(indices=indices_or_sections, axis)",
)
def split(ary: Array, indices_or_sections: Any, axis: Index = 0) -> list[Any]:
    count = plain(indices_or_sections)
    if not isinstance(count, int | float):
        return array_split(ary, count, axis)
    if count == 0:
        raise _NoSectionsError("indices_or_sections must be at least 1, got 0")
    if count % 1:
        raise ArgumentError(f"indices_or_sections {count} does not make equal sections")
    return list(common.split_evenly(ary, int(count), axis))


@api("hsplit", spells="hsplit(cuts=indices_or_sections)")
def hsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    common.require_rank(ary, 1)
    return split(ary, indices_or_sections, int(rank_of(ary) > 1))


@api("vsplit", spells="vsplit(cuts=indices_or_sections)")
def vsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    common.require_rank(ary, 2)
    return split(ary, indices_or_sections, 0)


@api("dsplit", spells="dsplit(cuts=indices_or_sections)")
def dsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    common.require_rank(ary, 3)
    return split(ary, indices_or_sections, 2)


@api("unstack", spells="unstack(axis)")
def unstack(x: Array, /, *, axis: Int = 0) -> tuple[Any, ...]:
    common.require_rank(x, 1)
    return rs.unstack(x, axis)
