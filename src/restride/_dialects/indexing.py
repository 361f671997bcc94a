"""`x[key]`, with constant lists and arrays in the key."""

import math
from itertools import groupby
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.kinds import is_tensor
from restride._dialects.picking import from_start
from restride._dialects.values import contents
from restride._dispatch.arrays import inspect_array
from restride._errors import BoundsError, Error
from restride._graph.graph import value_of
from restride._ops.arguments import integer, integer_array, is_sequence, rectangular, shown
from restride._ops.picks import select

_Table = np.ndarray[Any, Any]
_LONGEST_TUPLE_LIST = 31


def entries_of(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def list_as_tuple(key: Any) -> Any:
    """NumPy's old rule, which torch and MindSpore keep: a short list that holds anything but
    numbers counts as a tuple."""
    if isinstance(key, list) and len(key) <= _LONGEST_TUPLE_LIST and any(map(_is_entry, key)):
        return tuple(key)
    return key


def _is_entry(item: Any) -> bool:
    return isinstance(item, list | tuple | slice) or item is None or item is ... or is_tensor(item)


def is_pick(entry: Any) -> bool:
    """Whether an entry of a key is a list, a tensor with axes, or a truth value."""
    if is_tensor(entry):
        layout = inspect_array(entry)
        return layout.ndim > 0 or layout.dtype.kind == "b"
    return is_sequence(entry) or isinstance(entry, bool | np.bool_)


def is_empty_list(entry: Any) -> bool:
    return is_sequence(entry) and not entry


def picks_and_reverses(key: Any) -> bool:
    entries = entries_of(key)
    steps = [entry.step for entry in entries if isinstance(entry, slice)]
    return any(map(is_pick, entries)) and any(
        step is not None and integer(step, "a slice's step") < 0 for step in steps
    )


def index(x: Any, key: Any, *, integers_pick: bool = True, empty_dots_part: bool = True) -> Any:
    """By default NumPy's rules: an integer beside a list counts as a list, and a `...` that
    stands for no axis still separates two lists, so that their axes move to the front."""
    entries = list(map(_read, entries_of(key)))
    if not any(isinstance(entry, np.ndarray) for entry in entries):
        return select(x, tuple(entries))
    shape = inspect_array(x).shape
    basic, tables, adjacent = _separate(entries, shape, integers_pick, empty_dots_part)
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
    """Whether a list in an otherwise valid key holds a position outside its axis."""
    try:
        entries = list(map(_read, entries_of(key)))
        if not any(isinstance(entry, np.ndarray) for entry in entries):
            return False
        basic, tables, _ = _separate(entries, shape, integers_pick=False, empty_dots_part=False)
        lengths = select(np.broadcast_to(np.False_, shape), basic).shape
    except Error:
        return False
    return any(((t < -lengths[i]) | (t >= lengths[i])).any() for i, t in tables.items())


def picks_after_first_axis(shape: tuple[int, ...], key: Any) -> bool:
    """Whether the lists in a sound key stand together, after an axis that the result keeps."""
    try:
        entries = list(map(_read, entries_of(key)))
        _, tables, adjacent = _separate(entries, shape, integers_pick=False, empty_dots_part=False)
    except Error:
        return False
    return adjacent and min(tables) > 0


def _read(entry: Any) -> Any:
    if isinstance(entry, bool | np.bool_):
        return np.asarray(entry)
    if is_sequence(entry) or is_tensor(entry):
        if value := value_of(entry):
            entry = contents(value, "used as an index")
        table = rectangular(entry, "an index")
        if table.dtype != bool:
            table = integer_array(entry, "an index")
        return table if table.ndim or table.dtype == bool else int(table)
    return entry


def _width(entry: Any) -> int:
    """How many of the input's axes an entry uses."""
    if isinstance(entry, np.ndarray) and entry.dtype == bool:
        return entry.ndim
    return int(entry is not None and entry is not ...)


def _separate(
    entries: list[Any], shape: tuple[int, ...], integers_pick: bool, empty_dots_part: bool
) -> tuple[tuple[Any, ...], dict[int, _Table], bool]:
    """A basic key, the tables for the axes of its result, and whether those are adjacent."""
    rest = len(shape) - sum(map(_width, entries))
    if rest < 0:
        raise BoundsError(f"key has {len(shape) - rest} indices for {len(shape)} axes")
    basic: list[Any] = []
    tables: dict[int, _Table] = {}
    is_table: list[bool] = []  # for each entry that can separate two tables
    axis = result_axis = 0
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
        if not is_integer and (empty_dots_part or width or entry is not ...):
            is_table.append(isinstance(entry, np.ndarray))
        axis += width
    return tuple(basic), tables, sum(run for run, _ in groupby(is_table)) == 1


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
        flat += from_start(table, length) * math.prod(lengths[i + 1 :])
    return flat
