"""`x[key]`, with constant lists and arrays in the key."""

import math
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.proxy import contents
from restride._eager import inspect_array, is_array
from restride._errors import BoundsError, Error
from restride._ops.arguments import integer_array, is_sequence, shown
from restride._ops.picks import select
from restride._trace.graph import value_of

_Table = np.ndarray[Any, Any]


def index(x: Any, key: Any, *, integers_pick: bool = True) -> Any:
    """NumPy's rules. In torch an integer beside a list is still basic, and does not `pick`;
    neither it nor an empty `...` keeps two lists apart."""
    entries = [_read(entry) for entry in (key if isinstance(key, tuple) else [key])]
    if not any(isinstance(entry, np.ndarray) for entry in entries):
        return select(x, tuple(entries))
    shape = inspect_array(x).shape
    basic, tables, adjacent = _separate(entries, shape, integers_pick)
    x = select(x, basic)
    shape, axes = inspect_array(x).shape, list(tables)
    first = axes[0] if adjacent else 0
    if axes != list(range(first, first + len(axes))):
        x = rs.moveaxis(x, axes, range(len(axes)))
    if len(axes) == 1:
        return rs.take(x, tables[axes[0]], first)
    lengths = [shape[axis] for axis in axes]
    return rs.take(rs.flatten(x, first, first + len(axes) - 1), _flat(tables, lengths), first)


def picks_outside(shape: tuple[int, ...], key: Any) -> bool:
    """Whether a list in an otherwise sound key holds a position outside its axis."""
    try:
        entries = [_read(entry) for entry in (key if isinstance(key, tuple) else [key])]
        if not any(isinstance(entry, np.ndarray) for entry in entries):
            return False
        basic, tables, _ = _separate(entries, shape, integers_pick=False)
        lengths = select(np.broadcast_to(np.False_, shape), basic).shape
    except Error:
        return False
    return any(((t < -lengths[i]) | (t >= lengths[i])).any() for i, t in tables.items())


def _read(entry: Any) -> Any:
    if isinstance(entry, bool | np.bool_):
        return np.asarray(entry)
    if is_sequence(entry) or (is_array(entry) and not isinstance(entry, np.generic)):
        if value := value_of(entry):
            entry = contents(value, "an index")
        table = np.asarray(entry) if is_array(entry) or _is_mask(entry) else None
        if table is None or table.dtype != bool:
            table = integer_array(entry, "an index")
        return table if table.ndim or table.dtype == bool else int(table)
    return entry


def _is_mask(entry: Any) -> bool:
    while is_sequence(entry) and entry:
        entry = entry[0]
    return isinstance(entry, bool | np.bool_) or is_array(entry)


def _width(entry: Any) -> int:
    """How many of the input's axes an entry uses."""
    if isinstance(entry, np.ndarray) and entry.dtype == bool:
        return entry.ndim
    return int(entry is not None and entry is not ...)


def _separate(
    entries: list[Any], shape: tuple[int, ...], integers_pick: bool
) -> tuple[tuple[Any, ...], dict[int, _Table], bool]:
    """A basic key, the tables for the axes of its result, and whether they stood together."""
    rest = len(shape) - sum(map(_width, entries))
    if rest < 0:
        raise BoundsError(f"key has {len(shape) - rest} indices for {len(shape)} axes")
    basic: list[Any] = []
    tables: dict[int, _Table] = {}
    places, axis, result_axis = [], 0, 0
    for entry in entries:
        is_integer = not isinstance(entry, np.ndarray) and hasattr(entry, "__index__")
        if is_integer and integers_pick:
            entry, is_integer = integer_array(entry, "an index"), False
        width = rest if entry is ... else _width(entry)
        if isinstance(entry, np.ndarray):
            for table in _tables(entry, shape[axis : axis + width]):
                basic.append(slice(None) if width else None)
                tables[result_axis] = table
                result_axis += 1
        else:
            basic.append(entry)
            result_axis += 1 if entry is None else 0 if is_integer else width
        if not is_integer and (integers_pick or width or entry is not ...):
            places.append("t" if isinstance(entry, np.ndarray) else " ")
        axis += width
    return tuple(basic), tables, " " not in "".join(places).strip()


def _tables(entry: _Table, lengths: tuple[int, ...]) -> tuple[_Table, ...]:
    if entry.dtype != bool:
        return (entry,)
    if entry.shape != lengths:
        raise BoundsError(f"a mask of shape {entry.shape} does not fit axes of lengths {lengths}")
    return np.nonzero(np.atleast_1d(entry))


def _flat(tables: dict[int, _Table], lengths: list[int]) -> _Table:
    try:
        each = np.broadcast_arrays(*tables.values())
    except ValueError:
        shapes = shown([table.shape for table in tables.values()])
        raise BoundsError(f"indices of shapes {shapes} do not broadcast together") from None
    flat = np.zeros(each[0].shape, np.int64)
    for i, (table, length) in enumerate(zip(each, lengths, strict=True)):
        if (outside := table[(table < -length) | (table >= length)]).size:
            raise BoundsError(f"index {outside[0]} is outside an axis of length {length}")
        flat += table % (length or 1) * math.prod(lengths[i + 1 :])
    return flat
