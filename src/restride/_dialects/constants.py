"""Constant tensors, such as `torch.tensor([1, 2])`. In a dialect they are NumPy arrays."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects.dtypes import DTYPES
from restride._dialects.padding import converted_fill
from restride._dispatch.arrays import cast, is_array
from restride._errors import ArgumentError, ArgumentTypeError, Error
from restride._ops.arguments import shown
from restride._plan.fill import encode_fill

_DEFAULTS = {"f": DTYPES["float32"], "c": DTYPES["complex64"]}
_MAX_RANGE = 1 << 28  # elements, which take 2 GiB


def tensor(data: Any, dtype: np.dtype[Any] | None) -> Any:
    """Python's floats become float32, as in torch and Paddle. An array keeps its dtype."""
    if is_array(data) and not isinstance(data, np.generic):
        return data if dtype is None else cast(data, dtype)
    try:
        array = np.array(data)
    except Error:
        raise
    except ValueError:
        raise ArgumentError("data has rows of different lengths") from None
    if array.dtype.kind not in "biufc":
        raise ArgumentTypeError(f"data must hold numbers, not be {shown(data)}")
    if dtype is None:
        dtype = array.dtype if _holds_numpy(data) else _DEFAULTS.get(array.dtype.kind, array.dtype)
    with np.errstate(all="ignore"):
        return cast(array, dtype)


def _holds_numpy(data: Any) -> bool:
    return any(map(_holds_numpy, data)) if isinstance(data, list | tuple) else is_array(data)


def full(shape: Sequence[int], value: Any, dtype: np.dtype[Any]) -> Any:
    """The result is one element, broadcast, so that it takes no memory at any size."""
    element = np.zeros((), dtype)
    if data := encode_fill(converted_fill(value, element), dtype).data:
        element = np.frombuffer(data, dtype).reshape(())
    return rs.broadcast_to(element, shape)


def arange(start: Any, end: Any, step: Any, dtype: np.dtype[Any] | None) -> Any:
    if not step or not all(map(math.isfinite, (start, end, step))):
        raise ArgumentError(f"there is no range from {start} to {end} in steps of {step}")
    if (end - start) / step > _MAX_RANGE:
        raise ArgumentError(f"the range is longer than {_MAX_RANGE}, the limit for a constant")
    values = np.arange(start, end, step)
    return cast(values, dtype or _DEFAULTS.get(values.dtype.kind, values.dtype))
