"""NumPy's functions that join, pad, repeat and pick."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, picking
from restride._dialects.common import rank_of, shape_of
from restride._dialects.indexing import index
from restride._dialects.kinds import OptionalInt, Text
from restride._dialects.numpy.arrays import astype
from restride._dialects.numpy.base import (
    Array,
    Arrays,
    Index,
    Indices,
    NoOut,
    OptionalDType,
    OptionalIndices,
    api,
    as_array,
)
from restride._eager import inspect_array
from restride._errors import (
    ArgumentError,
    ArgumentTypeError,
    AxisError,
    Error,
    TraceError,
)
from restride._ops.arguments import axis_of, integer_array, is_sequence, one_of, plain, shown
from restride._ops.padding import MODES, read_widths

_COMPUTED_MODES = ("linear_ramp", "maximum", "mean", "median", "minimum", "empty")


def _are_numbers(dtypes: Iterable[np.dtype[Any]]) -> bool:
    return all(dtype.kind in "biufc" for dtype in dtypes)


def _converted(
    arrays: list[Any], dtype: np.dtype[Any] | None = None, casting: str = "same_kind"
) -> list[Any]:
    dtypes = {inspect_array(x).dtype: None for x in arrays}
    # Other libraries' arrays would otherwise promote by their own rules.
    if dtype is None and len(dtypes) > 1 and (casting != "same_kind" or _are_numbers(dtypes)):
        dtype = np.result_type(*dtypes)
    return (
        arrays if dtype is None else [astype(x, dtype, casting=casting, copy=False) for x in arrays]
    )


@api("concatenate", "concat")
def concatenate(
    arrays: Arrays,
    /,
    axis: OptionalInt = 0,
    out: NoOut = None,
    *,
    dtype: OptionalDType = None,
    casting: Text = "same_kind",
) -> Any:
    if axis is None:
        arrays = [rs.flatten(x) for x in arrays]
    return rs.concat(_converted(arrays, dtype, casting), axis or 0)


@api("stack")
def stack(
    arrays: Arrays,
    axis: Index = 0,
    out: NoOut = None,
    *,
    dtype: OptionalDType = None,
    casting: Text = "same_kind",
) -> Any:
    return rs.stack(_converted(arrays, dtype, casting), axis)


@api("hstack")
def hstack(tup: Arrays, *, dtype: OptionalDType = None, casting: Text = "same_kind") -> Any:
    return common.hstack(_converted(tup, dtype, casting))


@api("vstack")
def vstack(tup: Arrays, *, dtype: OptionalDType = None, casting: Text = "same_kind") -> Any:
    return common.vstack(_converted(tup, dtype, casting))


@api("dstack")
def dstack(tup: Arrays) -> Any:
    return common.dstack(_converted(tup))


@api("column_stack")
def column_stack(tup: Arrays) -> Any:
    return common.column_stack(_converted(tup))


@api("append")
def append(arr: Array, values: Array, axis: OptionalInt = None) -> Any:
    return concatenate([arr, values], axis)


@api("block")
def block(arrays: Any) -> Any:
    def measure(item: Any) -> tuple[int, int]:
        """How deep the lists go, and the largest rank in them."""
        if isinstance(item, tuple):
            raise ArgumentTypeError("arrays must be arranged in lists, not tuples")
        if not isinstance(item, list):
            return 0, rank_of(as_array(item))
        inner = [measure(part) for part in item]
        if len({depth for depth, _ in inner}) != 1:
            raise ArgumentError("the lists in arrays must be equally deep, and none empty")
        return inner[0][0] + 1, max(rank for _, rank in inner)

    def join(item: Any, depth: int) -> Any:
        if depth:
            return concatenate([join(part, depth - 1) for part in item], -depth)
        x = as_array(item)
        return rs.expand_dims(x, range(max(levels, rank) - rank_of(x)))

    levels, rank = measure(arrays)
    return join(arrays, levels) if levels else rs.copy(as_array(arrays))


@api("flip")
def flip(m: Array, axis: OptionalIndices = None) -> Any:
    return rs.flip(m, axis)


@api("fliplr")
def fliplr(m: Array) -> Any:
    common.require_rank(m, 2)
    return rs.flip(m, 1)


@api("flipud")
def flipud(m: Array) -> Any:
    common.require_rank(m, 1)
    return rs.flip(m, 0)


@api("rot90", refusals={AxisError: ArgumentError})
def rot90(m: Array, k: Index = 1, axes: Indices = (0, 1)) -> Any:
    return rs.rot90(m, k, axes)


@api("roll")
def roll(a: Array, shift: Any, axis: OptionalIndices = None) -> Any:
    return rs.roll(a, _truncated(shift), axis)


@api("fft.fftshift")
def fftshift(x: Array, axes: OptionalIndices = None) -> Any:
    return _roll_halves(x, axes, 1)


@api("fft.ifftshift")
def ifftshift(x: Array, axes: OptionalIndices = None) -> Any:
    return _roll_halves(x, axes, -1)


def _roll_halves(x: Any, axes: tuple[int, ...] | None, sign: int) -> Any:
    common.require_rank(x, 1)
    shape = shape_of(x)
    axes = tuple(range(len(shape))) if axes is None else axes
    return rs.roll(x, [sign * (shape[axis_of(i, len(shape))] // 2) for i in axes], axes)


def _truncated(value: Any) -> Any:
    """NumPy takes floats for some counts, and drops their fractions."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value
    value = plain(value)
    if is_sequence(value):
        return [_truncated(item) for item in value]
    return int(value) if isinstance(value, float | bool) and np.isfinite(value) else value


@api("tile")
def tile(A: Array, reps: Indices) -> Any:
    if 0 in shape_of(A):  # NumPy only multiplies then, so an empty axis takes any count
        lengths = ((1,) * len(reps) + shape_of(A))[rank_of(A) :]
        reps = tuple([count if n else abs(count) for count, n in zip(reps, lengths, strict=True)])
    return rs.tile(A, reps)


@api("repeat", ".repeat")
def repeat(a: Array, repeats: Any, axis: OptionalInt = None) -> Any:
    return rs.repeat(common.at_least(a, 1), _truncated(repeats), axis)


@api("resize")
def resize(a: Array, new_shape: Indices) -> Any:
    size, wanted = inspect_array(a).size, int(np.prod(new_shape, dtype=object))
    if min(new_shape, default=0) < 0:
        raise ArgumentError(f"new_shape {new_shape} has a negative length")
    flat = rs.pad(rs.flatten(a), (0, max(wanted - size, 0)), "wrap" if size else "constant")
    return rs.reshape(rs.narrow(flat, 0, 0, wanted), new_shape)


@api("pad")
def pad(array: Array, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if callable(mode) or mode in _COMPUTED_MODES or kwargs.get("reflect_type", "even") != "even":
        raise TraceError(f"mode {shown(mode)} with {kwargs} computes values, so it is not layout")
    rank, mode = rank_of(array), one_of(mode, "mode", MODES)
    allowed = {
        "constant": "constant_values",
        "reflect": "reflect_type",
        "symmetric": "reflect_type",
    }
    if extra := kwargs.keys() - {allowed.get(mode)}:
        raise ArgumentError(f"mode {mode!r} does not take {', '.join(sorted(extra))}")
    if isinstance(pad_width, Mapping):
        named = {axis_of(axis, rank): read_widths(width, 1)[0] for axis, width in pad_width.items()}
        pad_width = [named.get(axis, (0, 0)) for axis in range(rank)]
    widths = read_widths(integer_array(pad_width, "pad_width") if rank else pad_width, rank)
    if "constant_values" not in kwargs:
        if mode == "constant" and inspect_array(array).dtype.kind in "SU":
            return rs.pad(array, widths, value="0")  # NumPy converts its default 0
        return rs.pad(array, widths, mode)
    values = _fill_values(kwargs["constant_values"], inspect_array(array).dtype, rank)
    if len({value.tobytes() for value in values.flat}) < 2:
        return rs.pad(array, widths, value=values.flat[0] if rank else 0)
    for axis, side in np.ndindex(rank, 2):  # later axes own the corners
        one = np.zeros((rank, 2), np.int64)
        one[axis, side] = widths[axis][side]
        array = rs.pad(array, one.tolist(), value=values[axis, side])
    return array


def _fill_values(given: Any, dtype: np.dtype[Any], rank: int) -> np.ndarray[Any, Any]:
    """One for each side of each axis. As in NumPy, 2.5 in an integer array is 2."""
    try:
        values = np.broadcast_to(np.asarray(given), (rank, 2))
    except Error:
        raise
    except ValueError:
        raise ArgumentError(f"constant_values must broadcast to ({rank}, 2)") from None
    if dtype.kind == "b":
        return values.astype(bool)
    if dtype.kind in "iu" and values.dtype.kind == "f":
        values = np.trunc(values)
    return values.astype(dtype) if dtype.kind in "SU" else values


@api("take", ".take")
def take(
    a: Array, indices: Any, axis: OptionalInt = None, out: NoOut = None, mode: Any = "raise"
) -> Any:
    table, a = integer_array(indices, "indices"), common.at_least(a, 1)
    length = inspect_array(a).size if axis is None else shape_of(a)[axis_of(axis, rank_of(a))]
    return rs.take(a, picking.brought_inside(table, length, mode), axis)


@api("take_along_axis")
def take_along_axis(arr: Array, indices: Any, axis: OptionalInt = -1) -> Any:
    table, arr = integer_array(indices, "indices"), rs.flatten(arr) if axis is None else arr
    if table.ndim != rank_of(arr):
        raise ArgumentError(f"indices has {table.ndim} axes, and must have {rank_of(arr)}")
    key = list(np.indices(shape_of(arr), sparse=True))
    key[axis_of(axis or 0, table.ndim)] = table
    return index(arr, tuple(key))


@api("delete")
def delete(arr: Array, obj: Any, axis: OptionalInt = None) -> Any:
    arr = rs.flatten(arr) if axis is None else arr
    length = shape_of(arr)[axis_of(axis or 0, rank_of(arr))]
    keep = np.ones(length, bool)
    keep[index(np.arange(length), (obj,))] = False
    return rs.take(arr, np.flatnonzero(keep), axis or 0)


@api(".__getitem__")
def getitem(a: Array, key: Any, /) -> Any:
    return index(a, key)
