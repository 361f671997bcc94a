"""Carrying attributes and axis names from inputs to a result, and refusing where they cannot go."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from restride._errors import ArgumentError
from restride._files.store import FileError, Member, Names, Result
from restride._graph.lineage import Lineage

FILL = "_FillValue"
AXES = "_ARRAY_DIMENSIONS"
PACKED = "mindspore_dtype"
# Attributes that say what the stored numbers mean. Most are the CF conventions' and xarray's.
_MARKERS = (FILL, "missing_value", "fill_value", "nodata")  # values that stand for no value
_OF_ONE_TYPE = ("_Unsigned", "_Encoding", "dtype", PACKED)  # how to read the bits
_TEXTS = ("units", "unit", "calendar", "flag_meanings", *_OF_ONE_TYPE)
_SCALES = ("scale_factor", "add_offset", "scale", "offset", "zero_point")
_RANGES = ("valid_min", "valid_max", "valid_range", "flag_values", "flag_masks")
MEANINGS = (*_SCALES, *_MARKERS, *_TEXTS, *_RANGES)
# Other tools' lists with an entry for each axis.
_PER_AXIS = ("axes", "axis_names", "resolution", "voxel_size", "offset", "scale", "units")


class Text(str):
    """A value from a format that holds only text, so it may be a number's JSON."""


def typed(key: str, value: Any) -> Any:
    if not isinstance(value, Text):
        return value
    try:
        return str(value) if key in _TEXTS else json.loads(value)
    except (ValueError, RecursionError):
        return str(value)


def same(key: str, a: Any, b: Any) -> bool:
    a, b = typed(key, a), typed(key, b)
    return bool(a == b) or (_is_nan(a) and _is_nan(b))


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | complex) and value != value


def _matters(key: str, value: Any) -> bool:
    """Whether losing the attribute would change what the numbers mean. A NaN marker would not."""
    return key in MEANINGS and not (key in _MARKERS and _is_nan(typed(key, value)))


def _dropping(keys: Iterable[str]) -> str:
    return "--drop " + ",".join(keys)


def check_is_plain(path: Path, result: Result) -> None:
    """Refuses a result whose meaning would be lost in a format without attributes."""
    if keys := [key for key, value in result.attributes.items() if _matters(key, value)]:
        raise FileError(
            path,
            f"{path.suffix} has no place for the {', '.join(keys)} of {result.name}; write a .zarr "
            f"or a .safetensors, or give {_dropping(keys)} for the bare numbers",
        )


def describe(
    result: Result, lineage: Lineage, members: Mapping[str, Member], dropped: Collection[str]
) -> Result:
    """The result, with what its inputs say about it. If two inputs disagree, the first counts."""
    sources = {name: member for name, member in members.items() if name in lineage.sources}
    each = {}
    for name, member in sources.items():
        kept = {key: value for key, value in member.attributes.items() if key not in dropped}
        if [_axis_of(name, axis) for axis in lineage.axes] != [*range(len(member.shape))]:
            _check_axes_may_move(name, kept, len(member.shape))
        if name in lineage.computed:
            _check_may_compute(name, kept)
        elif casts := lineage.sources[name]:
            kept = _converted(name, kept, member.dtype, casts, result.dtype)
        each[name] = kept
    attributes = merged(each.values())
    _check_alike(each, attributes)
    result = result._replace(attributes=attributes, axes=_names(lineage, sources))
    if "fill_value" not in dropped and not (FILL in dropped or FILL in attributes):
        result = result._replace(fill_value=_fill_value(result, lineage, sources))
    for name, member in sources.items():
        if member.zarr is not None:
            follows = tuple([_axis_of(name, axis) for axis in lineage.axes])
            return result._replace(model=member, follows=follows)
    return result


def _check_may_compute(name: str, attributes: Mapping[str, Any]) -> None:
    if keys := [key for key, value in attributes.items() if _matters(key, value)]:
        raise ArgumentError(
            f"the {', '.join(keys)} of {name} would be wrong after arithmetic; "
            f"give {_dropping(keys)}"
        )


def is_chosen(fill_value: Any) -> bool:
    """Whether a user chose this fill value. Zero and NaN are Zarr's defaults."""
    kind = np.asarray(fill_value).dtype.kind
    return kind in "biufc" and bool(fill_value) and not np.isnan(fill_value)


def _fill_value(result: Result, lineage: Lineage, sources: Mapping[str, Member]) -> Any:
    """Many readers take a Zarr array's own fill value for missing data."""
    each = {}
    for name, member in sources.items():
        if member.zarr is not None and is_chosen(member.zarr.fill_value):
            each[name] = {"fill_value": np.asarray(member.zarr.fill_value).item()}
            if name in lineage.computed:
                _check_may_compute(name, each[name])
            elif casts := lineage.sources[name]:
                each[name] = _converted(name, each[name], member.dtype, casts, result.dtype)
    first = merged(each.values())
    _check_alike(each, first)
    return first.get("fill_value")


def merged(mappings: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for mapping in mappings:
        result |= {key: value for key, value in mapping.items() if key not in result}
    return result


def _axis_of(name: str, axis: Collection[tuple[str, int]]) -> int | None:
    found = [i for source, i in axis if source == name]
    return found[0] if len(found) == 1 else None


def _names(lineage: Lineage, sources: Mapping[str, Member]) -> Names | None:
    named = {name: member.axes for name, member in sources.items() if member.axes is not None}
    if not named:
        return None
    found = [{named[x][i] for x, i in axis if x in named} - {None} for axis in lineage.axes]
    return tuple([names.pop() if len(names) == 1 else None for names in found])


def _check_alike(each: Mapping[str, Mapping[str, Any]], attributes: Mapping[str, Any]) -> None:
    """Refuses to join inputs whose numbers mean different things."""
    keys = [
        key
        for key, first in attributes.items()
        if any(_matters(key, own[key]) for own in each.values() if key in own)
        and not all(key in own and same(key, own[key], first) for own in each.values())
    ]
    if keys:
        values = {name: typed(keys[0], own.get(keys[0])) for name, own in each.items()}
        shown = ", ".join(f"{name} has {value!r}" for name, value in values.items())
        raise ArgumentError(
            f"the inputs differ in {keys[0]} ({shown}), so their numbers cannot share an array; "
            f"convert them first, or give {_dropping(keys)} to join the bare numbers"
        )


def _check_axes_may_move(name: str, attributes: Mapping[str, Any], rank: int) -> None:
    for key, value in attributes.items():
        value = typed(key, value)
        is_list = key in _PER_AXIS and isinstance(value, list) and len(value) == rank
        if is_list or key.lower() == "_nczarr_array":
            raise ArgumentError(
                f"the attribute {key} of {name} describes its axes, and would be wrong once they "
                f"move; give {_dropping([key])}"
            )


def _converted(
    name: str,
    attributes: Mapping[str, Any],
    before: np.dtype[Any],
    casts: Collection[np.dtype[Any]],
    after: np.dtype[Any],
) -> dict[str, Any]:
    """A value that marks missing data goes through the casts that the data goes through."""
    result = dict(attributes)
    for key, value in attributes.items():
        if key in _MARKERS and value is not None:
            result[key] = converted_value(typed(key, value), before, casts, after)
        if key in _OF_ONE_TYPE or (result[key] is None and value is not None):
            raise ArgumentError(
                f"the {key} of {name}, {value!r}, would be wrong after the conversion to {after}; "
                f"choose another type, or give {_dropping([key])}"
            )
    return result


def converted_value(
    value: Any, before: np.dtype[Any], casts: Collection[np.dtype[Any]], after: np.dtype[Any]
) -> Any:
    """None if it would become another value. Only the last cast may round, to another float."""
    if any(dtype.kind in "mMSUO" or dtype.type is np.void for dtype in (before, *casts)):
        return None
    with np.errstate(all="ignore"):
        try:
            old = np.array(value, before)
        except (TypeError, ValueError, OverflowError):
            return None
        wanted = old.astype(complex)
        for dtype in casts:
            rounds = dtype == after and before.kind == after.kind == "f"
            error = float(np.finfo(np.float16).eps) if rounds else 0
            if not np.allclose(old.astype(dtype).astype(complex), wanted, error, 0, True):
                return None
        return old.astype(after).tolist()
