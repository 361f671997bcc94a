"""Every library's element types as NumPy dtypes, which is how plans name them."""

import functools
import importlib
from typing import Any

import numpy as np

_USER_DEFINED = 2  # the value of `dtype.isbuiltin` for another package's type


@functools.cache
def dtype_named(name: str, itemsize: int) -> np.dtype[Any]:
    """NumPy's type of that name, else ml_dtypes', else a stand-in: one opaque field of that name.

    A stand-in can be moved, which is all that the core does, so ml_dtypes stays optional.
    """
    if hasattr(np, name):
        return np.dtype(name)
    try:
        dtype: np.dtype[Any] = np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        return np.dtype([(name, f"V{itemsize}")])
    return dtype


def name_of(dtype: np.dtype[Any]) -> str:
    return dtype.names[0] if dtype.names and len(dtype.names) == 1 else dtype.name


@functools.cache
def is_native(dtype: np.dtype[Any]) -> bool:
    """Whether NumPy itself defines it, so that other libraries recognise it in an array."""
    return dtype.isbuiltin != _USER_DEFINED and dtype.kind != "V"


def is_inexact(dtype: np.dtype[Any]) -> bool:
    """Whether it is a floating or complex type, and so can have a gradient."""
    return dtype.kind in "fc" or any(kind in name_of(dtype) for kind in ("float", "complex"))
