"""Frameworks' names for element types. In a dialect, a dtype is the NumPy dtype of that name."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from restride._dispatch.arrays import inspect_array
from restride._support.dtypes import dtype_named, name_of

_SIZES = {
    1: "bool int8 uint8 float8_e4m3fn float8_e5m2",
    2: "int16 uint16 float16 bfloat16",
    4: "int32 uint32 float32",
    8: "int64 uint64 float64 complex64",
    16: "complex128",
}
_SIZE_OF = {name: size for size, names in _SIZES.items() for name in names.split()}


class _ByName(Mapping[str, np.dtype[Any]]):
    """Made on demand: bfloat16 imports ml_dtypes, which takes half a second."""

    def __getitem__(self, name: str) -> np.dtype[Any]:
        return dtype_named(name, _SIZE_OF[name])

    def __iter__(self) -> Iterator[str]:
        return iter(_SIZE_OF)

    def __len__(self) -> int:
        return len(_SIZE_OF)


DTYPES = _ByName()
# The methods that convert, in torch and in Paddle.
CONVERSIONS = {
    "bool": "bool",
    "byte": "uint8",
    "char": "int8",
    "short": "int16",
    "int": "int32",
    "long": "int64",
    "half": "float16",
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
    "cfloat": "complex64",
    "cdouble": "complex128",
}


def dtype_of(x: Any) -> np.dtype[Any]:
    return inspect_array(x).dtype


def is_floating(dtype: np.dtype[Any]) -> bool:
    return name_of(dtype).startswith(("float", "bfloat"))


def framework_dtype(value: Any, package: str) -> np.dtype[Any] | None:
    """Reads a dialect's own constant, or the real framework's, such as `torch.float16`."""
    if isinstance(value, np.dtype):
        return value
    kind = type(value)
    if kind.__module__.partition(".")[0] != package or not kind.__name__.lower().endswith("type"):
        return None
    name = str(value).rpartition(".")[2].lower()
    if name not in DTYPES and hasattr(value, "itemsize"):
        return dtype_named(name, value.itemsize)
    return DTYPES.get(name)
