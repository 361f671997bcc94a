"""Turning a fill value into one element's bytes, without changing it."""

import cmath
import numbers
from typing import Any

import numpy as np

from restride._errors import ArgumentError, ArgumentTypeError, Error
from restride._plan.box import Fill


def encode_fill(value: Any, dtype: np.dtype[Any]) -> Fill:
    """Floating types may round the value; any other change is refused. 0 suits every dtype."""
    if type(value) is int and value == 0:
        return Fill()
    if not isinstance(value, numbers.Number | str | bytes | tuple | np.generic):
        value = _only_element(value)
    if dtype.names == ("bfloat16",):
        return _as_bfloat16(value)
    try:
        with np.errstate(all="ignore"):  # unlike the filters of `warnings`, this is per thread
            element = np.zeros((), dtype)
            element[()] = _without_imaginary(value, dtype)
            held = _holds(element[()], value, dtype)
    except (TypeError, ValueError, OverflowError):
        held = False
    if not held:
        raise ArgumentError(f"value {value!r} cannot be held by dtype {dtype}")
    data = element.tobytes()
    return Fill(data) if any(data) else Fill()


def _as_bfloat16(value: Any) -> Fill:
    """Encodes a bfloat16 without ml_dtypes: the upper half of a float32, rounded to even."""
    try:
        bits = int.from_bytes(encode_fill(value, np.dtype("<f4")).data, "little")
    except ArgumentError:
        bits = None
    if bits is not None and bits & 0x7F800000 != 0x7F800000:
        bits += 0x7FFF + (bits >> 16 & 1)
        bits = None if bits & 0x7F800000 == 0x7F800000 else bits
    if bits is None:
        raise ArgumentError(f"value {value!r} cannot be held by dtype bfloat16")
    return Fill(np.uint16(bits >> 16).tobytes()) if bits >> 16 else Fill()


def _only_element(value: Any) -> Any:
    try:
        array = np.asarray(value)
    except Error:
        raise
    except (TypeError, ValueError, RuntimeError):
        array = None
    if array is None or array.ndim or value is None:
        raise ArgumentTypeError(f"value must be a scalar, not {type(value).__name__}")
    return array[()]


def _without_imaginary(value: Any, dtype: np.dtype[Any]) -> Any:
    """NumPy warns when it drops an imaginary part. `_holds` refuses one that was not zero."""
    if dtype.names and not isinstance(value, np.ndarray | list):
        pairs = zip(_fields(value, dtype.names), dtype.names, strict=True)
        return tuple([_without_imaginary(field, dtype[name].base) for field, name in pairs])
    if dtype.names:  # a field that is an array of records
        return [_without_imaginary(item, dtype) for item in value]
    return np.real(value) if dtype.kind != "c" and np.iscomplexobj(value) else value


def _fields(value: Any, names: tuple[str, ...]) -> Any:
    return value if isinstance(value, tuple | np.void) else [value] * len(names)


def _holds(stored: Any, value: Any, dtype: np.dtype[Any]) -> bool:
    if dtype.names:
        return all(
            _holds(s, v, dtype[name].base)
            for name, field in zip(dtype.names, _fields(value, dtype.names), strict=True)
            for s, v in np.broadcast(stored[name], field)
        )
    if dtype.kind in "mM":
        if isinstance(value, numbers.Real) and not isinstance(value, np.timedelta64):
            return bool(stored.astype(np.int64) == value)
        wanted = dtype.type(value)
        return bool(np.isnat(wanted) or stored == wanted)
    if dtype.kind in "SU":
        text = isinstance(value, str | bytes)
        return text and np.array(value).astype(dtype.kind)[()] == stored
    if dtype.type is np.void:
        return len(bytes(value)) == dtype.itemsize
    if isinstance(value, str | bytes | tuple):
        return False
    if dtype.kind in "biu" or "int" in dtype.name:  # ml_dtypes' small integers have kind V
        return bool(int(stored) == (value.item() if isinstance(value, np.generic) else value))
    if dtype.kind != "c" and complex(value).imag:
        return False
    if dtype.kind == "V":  # some of ml_dtypes' floats saturate, or have no sign or no NaN
        return _is_near(float(stored), complex(value).real)
    return bool(np.isfinite(stored)) or not cmath.isfinite(value)


def _is_near(stored: float, wanted: float) -> bool:
    if not cmath.isfinite(wanted):
        return repr(stored) == repr(wanted)
    return abs(stored - wanted) <= max(abs(wanted) / 3, 0.25)
