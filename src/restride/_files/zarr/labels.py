"""Axis names and the mark of missing data, which xarray stores differently in Zarr 2 and 3."""

import base64
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from restride._files.meaning import AXES, FILL, converted_value, is_chosen, same, typed
from restride._files.store import Names, Result


def axes_of(array: Any) -> Names | None:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get(AXES)
    is_valid = isinstance(names, list | tuple) and len(names) == array.ndim
    return tuple([name if isinstance(name, str) else None for name in names]) if is_valid else None


def attributes_of(array: Any) -> dict[str, Any]:
    """Without the axis names, and with `_FillValue` as the plain value."""
    attributes = {key: value for key, value in array.attrs.items() if key != AXES}
    if array.metadata.zarr_format == 3:
        if FILL in attributes:
            attributes[FILL] = _decoded(attributes[FILL], array.dtype)
    elif AXES in array.attrs and array.fill_value is not None and array.dtype.kind in "biufcSU":
        attributes[FILL] = np.asarray(array.fill_value).item()
    return attributes


def label_options(result: Result, version: int) -> dict[str, Any]:
    """The arguments of `create_array` that say what the numbers mean."""
    attributes = {key: typed(key, value) for key, value in result.attributes.items()}
    axes, old = result.axes, result.model.zarr if result.model else None
    names = axes if axes is not None and (any(axes) or not result.shape) else None
    # A Zarr 3 array that had the attribute keeps it, for the readers that want it.
    had_it = old is not None and old.metadata.zarr_format == 3 and AXES in old.attrs
    if names is not None and (version == 2 or (had_it and all(names))):
        attributes[AXES] = list(names)
    options = {"dimension_names": names or None} if version == 3 else {}
    options |= _fill_option(result, version, attributes)
    return options | {"attributes": attributes}


def _fill_option(result: Result, version: int, attributes: dict[str, Any]) -> dict[str, Any]:
    """The `fill_value` argument, unless Zarr's default will do. It also spells `_FillValue` in
    the attributes as the version wants it."""
    model, marker = result.model, attributes.pop(FILL, None)
    old: Any = model.zarr if model else None
    fill = None if old is None else old.fill_value
    if model and fill is not None and model.dtype != result.dtype:
        fill = converted_value(fill, model.dtype, [result.dtype], result.dtype)
    if marker is None and (result.fill_value is not None or is_chosen(fill)):
        fill = result.fill_value
    if (
        model
        and (old.metadata.zarr_format, model.dtype) == (version, result.dtype)
        and same(FILL, marker, model.attributes.get(FILL))
        and (version == 3 or (AXES in attributes) == (AXES in old.attrs))
    ):  # it is spelt as it was
        if FILL in old.attrs:
            attributes[FILL] = old.attrs[FILL]
    elif marker is not None and version == 3:
        attributes[FILL] = _encoded(marker, result.dtype)
    elif marker is not None:
        fill = marker
    elif version == 2 and AXES in attributes:
        # Here xarray takes the fill value for missing data, which it did not do in the input.
        return {"fill_value": None if model and model.axes else result.fill_value}
    has_none = version == 2 and old is not None and old.fill_value is None
    return {"fill_value": fill} if fill is not None or has_none else {}


def _encoded(value: Any, dtype: np.dtype[Any]) -> Any:
    """JSON has no NaN, so xarray writes a float as the base64 of its eight bytes."""
    if dtype.kind == "c":
        return [_encoded(part, np.dtype(float)) for part in (value.real, value.imag)]
    if dtype.kind == "f":
        value = struct.pack("<d", value)
    return base64.standard_b64encode(value).decode() if isinstance(value, bytes) else value


def _decoded(value: Any, dtype: np.dtype[Any]) -> Any:
    with suppress(ValueError, TypeError, struct.error):  # another tool has written it plainly
        if dtype.kind == "c":
            return complex(*[_decoded(part, np.dtype(float)) for part in value])
        if dtype.kind == "f":
            return struct.unpack("<d", base64.standard_b64decode(value))[0]
        if dtype.kind == "S":
            return base64.standard_b64decode(value)
    return value


def image_paths(attributes: Mapping[str, Any]) -> list[str]:
    """The arrays whose axes an OME-Zarr group describes."""
    try:
        images = attributes.get("ome", attributes).get("multiscales", [])
        return [dataset["path"] for image in images for dataset in image["datasets"]]
    except (AttributeError, KeyError, TypeError):  # the names mean something else here
        return []
