"""NumPy's functions that join, pad, repeat and pick."""

import operator
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._backends.interface import check_copyable
from restride._dialects import common, picking
from restride._dialects.common import rank_of, shape_of
from restride._dialects.indexing import entries_of, index
from restride._dialects.kinds import OptionalInt, Text, is_tensor
from restride._dialects.numpy.base import (
    Array,
    Arrays,
    ArraysOrNumbers,
    Index,
    Indices,
    NoOut,
    OptionalDType,
    OptionalIndices,
    api,
    as_array,
    as_refusals,
)
from restride._dispatch.arrays import cast, inspect_array, is_array
from restride._errors import (
    ArgumentError,
    ArgumentTypeError,
    AxisError,
    BoundsError,
    Error,
    TraceError,
)
from restride._ops.arguments import axis_of, integer_array, one_of, rectangular, shown
from restride._ops.padding import MODES, read_widths
from restride._plan.sizes import Size
from restride._support.dtypes import name_of

_LONG_AXIS, _FEW_INDICES = 10_000, 256
_COMPUTED_MODES = ("linear_ramp", "maximum", "mean", "median", "minimum", "empty")


def _converted(
    items: list[Any], dtype: np.dtype[Any] | None = None, casting: str = "same_kind"
) -> list[Any]:
    """In the dtype of their join. NumPy is asked for it, by joining empty arrays: it drops a
    foreign byte order and padding, and lets a Python number adapt to the arrays."""
    dtypes = {inspect_array(x).dtype: None for x in items if is_array(x)}
    if not items or (dtype is None and len(dtypes) > 1 and any(map(_is_foreign, dtypes))):
        return items  # their own library promotes them
    numbers = [x for x in items if not is_array(x)]
    samples = [*[np.empty(0, each) for each in dtypes], *numbers]
    with as_refusals():
        joined = np.concatenate(samples, None, dtype=dtype, casting=casting)  # type: ignore[call-overload]
    converted = iter(joined.reshape(-1, 1))
    return [cast(x, joined.dtype) if is_array(x) else next(converted) for x in items]


def _is_foreign(dtype: np.dtype[Any]) -> bool:
    return name_of(dtype).startswith(("bfloat", "float8"))


@api("concatenate", "concat", spells="concat(axis)")
def concatenate(
    arrays: ArraysOrNumbers,
    /,
    axis: OptionalInt = 0,
    out: NoOut = None,
    *,
    dtype: OptionalDType = None,
    casting: Text = "same_kind",
) -> Any:
    if axis is None:
        return rs.concat([rs.flatten(x) for x in _converted(arrays, dtype, casting)])
    return rs.concat(_converted(list(map(as_array, arrays)), dtype, casting), axis)


@api("stack", spells="stack(axis)")
def stack(
    arrays: Arrays,
    axis: Index = 0,
    out: NoOut = None,
    *,
    dtype: OptionalDType = None,
    casting: Text = "same_kind",
) -> Any:
    return rs.stack(_converted(arrays, dtype, casting), axis)


@api("hstack", spells="hstack()")
def hstack(tup: Arrays, *, dtype: OptionalDType = None, casting: Text = "same_kind") -> Any:
    return common.hstack(_converted(tup, dtype, casting))


@api("vstack", spells="vstack()")
def vstack(tup: Arrays, *, dtype: OptionalDType = None, casting: Text = "same_kind") -> Any:
    return common.vstack(_converted(tup, dtype, casting))


@api("dstack", spells="dstack()")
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


@api("flip", spells="flip(axis)", gives_view=True)
def flip(m: Array, axis: OptionalIndices = None) -> Any:
    return rs.flip(m, axis)


@api("fliplr", means="flip(axis=1)", gives_view=True)
def fliplr(m: Array) -> Any:
    common.require_rank(m, 2)
    return rs.flip(m, 1)


@api("flipud", means="flip(axis=0)", gives_view=True)
def flipud(m: Array) -> Any:
    common.require_rank(m, 1)
    return rs.flip(m, 0)


@api("rot90", refusals={AxisError: ArgumentError}, spells="rot90(k, axes)", gives_view=True)
def rot90(m: Array, k: Index = 1, axes: Indices = (0, 1)) -> Any:
    return rs.rot90(m, k, axes)


@api("roll", spells="roll(shift, axis)")
def roll(a: Array, shift: Any, axis: OptionalIndices = None) -> Any:
    return rs.roll(a, _truncated(shift), axis)


@api("fft.fftshift", means="roll_halves(axis=axes, sign=1)")
def fftshift(x: Array, axes: OptionalIndices = None) -> Any:
    return _roll_halves(x, axes, 1)


@api("fft.ifftshift", means="roll_halves(axis=axes, sign=-1)")
def ifftshift(x: Array, axes: OptionalIndices = None) -> Any:
    return _roll_halves(x, axes, -1)


def _roll_halves(x: Any, axes: tuple[int, ...] | None, sign: int) -> Any:
    common.require_rank(x, 1)
    shape = shape_of(x)
    axes = tuple(range(len(shape))) if axes is None else axes
    return rs.roll(x, [sign * (shape[axis_of(i, len(shape))] // 2) for i in axes], axes)


def _truncated(value: Any) -> Any:
    """NumPy takes floats for some counts, and drops their fractions."""
    if type(value) in (int, Size):  # reading an unknown length would fix it
        return value
    if isinstance(value, list | tuple):
        return [_truncated(item) for item in value]
    counts = rectangular(value, "a count")
    if counts.dtype.kind == "b" or (counts.dtype.kind == "f" and (abs(counts) < 2.0**63).all()):
        return counts.astype(np.int64)
    return value


@api("tile", spells="tile(repetitions=reps)")
def tile(A: Array, reps: Indices) -> Any:
    if 0 in shape_of(A):  # NumPy only multiplies then, so an empty axis takes any count
        lengths = ((1,) * len(reps) + shape_of(A))[rank_of(A) :]
        reps = tuple([count if n else abs(count) for count, n in zip(reps, lengths, strict=True)])
    return rs.tile(A, reps)


@api("repeat", ".repeat", spells="repeat(repeats, axis)")
def repeat(a: Array, repeats: Any, axis: OptionalInt = None) -> Any:
    return rs.repeat(common.at_least(a, 1), _truncated(repeats), axis)


@api("resize")
def resize(a: Array, new_shape: Indices) -> Any:
    size, wanted = inspect_array(a).size, int(np.prod(new_shape, dtype=object))
    if min(new_shape, default=0) < 0:
        raise ArgumentError(f"new_shape {new_shape} has a negative length")
    a = _converted([a])[0] if size and wanted else a  # NumPy joins copies of it
    flat = rs.pad(rs.flatten(a), (0, max(wanted - size, 0)), "wrap" if size else "constant")
    return rs.reshape(rs.narrow(flat, 0, 0, wanted), new_shape)


@api("pad", means="pad(widths=pad_width, mode, value=constant_values)")
def pad(array: Array, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if callable(mode) or mode in _COMPUTED_MODES or kwargs.get("reflect_type", "even") != "even":
        raise TraceError(f"mode {shown(mode)} with {kwargs} computes values, so it is not layout")
    rank, mode = rank_of(array), one_of(str(mode), "mode", MODES)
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
    check_copyable(inspect_array(array).dtype)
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


@api("take", ".take", spells="take(indices, axis)")
def take(
    a: Array, indices: Any, axis: OptionalInt = None, out: NoOut = None, mode: Any = "raise"
) -> Any:
    given = rectangular(indices, "indices") if is_tensor(indices) else None
    if given is not None and given.dtype.kind == "u" and given.max(initial=0) >= 2**63:
        raise BoundsError(f"indices holds {given.max()}, which is outside any axis")
    with as_refusals():  # NumPy converts anything but an array as `int` would
        table = (
            np.asarray(indices, np.int64)
            if given is None
            else given.astype(np.int64, casting="same_kind")
        )
    a = common.at_least(a, 1)
    length = inspect_array(a).size if axis is None else shape_of(a)[axis_of(axis, rank_of(a))]
    return rs.take(a, picking.brought_inside(table, length, mode), axis)


@api("take_along_axis", spells="gather(indices, axis)")
def take_along_axis(arr: Array, indices: Any, axis: OptionalInt = -1) -> Any:
    if rectangular(indices, "indices").dtype.kind not in "iu":
        raise BoundsError(f"indices takes integers, not {shown(indices)}")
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
    obj = rectangular(obj, "obj") if is_tensor(obj) else obj
    if type(length) is int and length > _LONG_AXIS and (parts := _parts_around(obj, length)):
        before = (slice(None),) * axis_of(axis or 0, rank_of(arr))
        return rs.concat([index(arr, (*before, part)) for part in parts], axis or 0)
    with as_refusals():
        kept = np.delete(np.arange(length), obj)
    return rs.take(arr, kept, axis or 0)


def _parts_around(obj: Any, length: int) -> list[slice] | None:
    """What is left of an axis without a few indices or one range, found without listing it."""
    with as_refusals():
        removed = range(length)[obj] if type(obj) is slice else None
    if removed is not None and abs(removed.step) == 1 and removed:
        low, high = sorted((removed[0], removed[-1]))
        return [slice(0, low), slice(high + 1, length)]
    if removed is not None and len(removed) > _FEW_INDICES:
        return None
    with as_refusals():
        table = np.asarray(obj if removed is None else removed)
    if table.dtype.kind not in "iu" or not 0 < table.size <= _FEW_INDICES:
        return None
    if not -length <= table.min() <= table.max() < length:
        return None  # NumPy gives the error
    edges = [-1, *sorted({i % length for i in table.ravel().tolist()}), length]
    return [slice(a + 1, b) for a, b in pairwise(edges)]


@api(".__getitem__", means="select(key)")
def getitem(a: Array, key: Any, /) -> Any:
    return index(a, tuple(map(_index_entry, entries_of(key))))


def _index_entry(entry: Any) -> Any:
    """To NumPy an index of the wrong kind, or past 64 bits, is an IndexError."""
    if entry is None or entry is ... or isinstance(entry, slice | Size):
        return entry
    if is_tensor(entry):
        layout = inspect_array(entry)
        if layout.shape == (0,) and layout.dtype.kind == "b":  # which fits an axis of any length
            return []
        fits = layout.dtype.kind in "biu"
    elif hasattr(entry, "__index__") and not isinstance(entry, np.bool):  # it warns, up to 2.2
        fits = abs(operator.index(entry)) < 2**63
    else:
        table = rectangular(entry, "an index")
        kind = table.dtype.kind
        fits = not table.size or kind in "bi" or (kind == "u" and table.max() < 2**63)
    if not fits:
        raise BoundsError(
            f"an index takes integers, slices, None, ... or masks, not {shown(entry)}"
        )
    return entry
