"""TensorFlow's operators that MindSpore and CANN also have."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

import numpy as np

from restride import _ops as rs
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import DTYPES
from restride._dialects.indexing import index
from restride._dialects.kinds import Kind
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.graph import value_of
from restride._libraries import library_of
from restride._ops.arguments import axis_of, integer_array, pairs, shown
from restride._ops.picks import select

INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NUMBERS = (*INTEGERS, "float16", "bfloat16", "float32", "float64", "complex64", "complex128")


def dtype_names(root: str) -> dict[str, str]:
    return {f"{root}.{name}": name for name in ("bool", *NUMBERS)}


def _dtype(value: Any, name: str) -> np.dtype[Any]:
    """Also reads the real frameworks' objects, which print as "<dtype: 'int8'>" or "Int8"."""
    text = str(getattr(value, "name", value)).lower()
    if text in NUMBERS or text == "bool":
        return DTYPES[text]
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value)
    raise ArgumentTypeError(f"{name} {shown(value)} is not a data type")


_DTYPE = Kind("dtype", _dtype)
DType = Annotated[np.dtype[Any], _DTYPE]
OptionalDType = Annotated[np.dtype[Any] | None, _DTYPE.or_none()]


def together(xs: Sequence[Any]) -> list[Any]:
    """Converts constants, which are NumPy arrays, to the library of the other tensors."""
    other = next((x for x in xs if not isinstance(x, np.ndarray)), None)
    if other is None or value_of(other) or not (library := library_of([other])).in_core:
        return list(xs)
    return [library.wrap(rs.copy(x), [other]) if isinstance(x, np.ndarray) else x for x in xs]


def slice_box(x: Any, begin: Sequence[int], size: Sequence[int]) -> Any:
    """A size of -1 goes to the end of its axis."""
    shape = shape_of(x)
    if not len(begin) == len(size) == len(shape):
        raise ArgumentError(f"begin {begin} and size {size} need a number for each axis")
    key = []
    for axis, (length, start, count) in enumerate(zip(shape, begin, size, strict=True)):
        stop = length if count == -1 else start + count
        if not 0 <= start <= stop <= length:
            raise ArgumentError(f"begin {start} and size {count} do not lie within axis {axis}")
        key.append(slice(start, stop))
    return select(x, tuple(key))


class Masks(NamedTuple):
    """A strided slice's masks, each with a bit for each entry of `begin`."""

    begin: int
    end: int
    ellipsis: int
    new_axis: int
    shrink_axis: int


def masked_key(
    begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Masks
) -> tuple[Any, ...]:
    """A strided slice's arguments as a key."""
    if not len(begin) == len(end) == len(strides):
        raise ArgumentError(f"begin {begin}, end {end} and strides {strides} differ in length")
    if masks.ellipsis & (masks.ellipsis - 1):
        raise ArgumentError(f"ellipsis_mask {masks.ellipsis} has more than one bit set")
    key: list[Any] = []
    for i, (start, stop, step) in enumerate(zip(begin, end, strides, strict=True)):
        no_start, no_stop, dots, new, shrink = (mask >> i & 1 for mask in masks)
        if dots or new:
            key.append(... if dots else None)
        elif step == 0 or (shrink and step < 0):
            raise ArgumentError(f"strides[{i}] cannot be {step}")
        elif shrink:
            key.append(start)
        else:
            key.append(slice(None if no_start else start, None if no_stop else stop, step))
    return tuple(key)


def mirror_pad(x: Any, paddings: Any, mode: str) -> Any:
    """Mode "reflect" or "symmetric", where the mirror image is used at most once."""
    widths = pairs(paddings, "paddings", rank_of(x))
    for axis, (length, pair) in enumerate(zip(shape_of(x), widths, strict=True)):
        if max(pair) > length - (mode == "reflect"):
            raise ArgumentError(f"paddings {pair} are more than axis {axis} has to mirror")
    return rs.pad(x, widths, mode)


def gather(x: Any, indices: Any, axis: int, batch_axes: int) -> Any:
    """The first `batch_axes` axes of the indices pair up with the input's."""
    table, shape = integer_array(indices, "indices"), shape_of(x)
    axis = axis_of(axis, len(shape))
    batch = batch_axes + table.ndim if batch_axes < 0 else batch_axes
    if not 0 <= batch <= min(axis, table.ndim) or table.shape[:batch] != shape[:batch]:
        raise ArgumentError(f"batch_dims {batch_axes} does not suit indices of shape {table.shape}")
    if not batch:
        return rs.take(x, table, axis)
    grid = np.indices(table.shape, sparse=True)[:batch]
    picked = index(rs.moveaxis(x, axis, batch), (*grid, table))
    return rs.moveaxis(picked, range(batch, table.ndim), range(axis, axis + table.ndim - batch))
