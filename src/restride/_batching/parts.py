"""Reading a part, before any slot is claimed for it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._backends.interface import Host, Library, check_copyable
from restride._errors import ArgumentError, ArgumentTypeError
from restride._libraries import library_of
from restride._libraries.numpy import NUMPY
from restride._ops import copy
from restride._ops.arguments import shown
from restride._plan.box import Shape


class Part(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]
    write: Callable[..., object]  # takes out=, a NumPy array of that shape and dtype
    dense: Host | None = None  # the part itself, if its bytes are already in order


def check_host(library: Library, arrays: Sequence[Any]) -> None:
    """Refuses arrays that would lose something by being copied as bytes."""
    if not library.in_core:
        raise ArgumentTypeError(f"arrays of {library} are not in this process's memory")
    if library.tracks(arrays):
        raise ArgumentTypeError("the part would lose its gradient; detach it, or use rs.concat")


def plain_part(x: Any) -> Part:
    library = library_of([x])
    check_host(library, [x])
    shape, _, dtype = library.describe(x)
    host: Host = library.hosts([x])[0]
    return Part(
        shape, dtype, functools.partial(copy, host), host if host.flags.c_contiguous else None
    )


def read_dtype(value: Any) -> tuple[Library, np.dtype[Any]]:
    """A dtype, and the library that it belongs to."""
    if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
        from restride._libraries.torch import TORCH, numpy_dtype

        return TORCH, numpy_dtype(value)
    try:
        if value is None:  # which NumPy reads as float64
            raise TypeError
        dtype = np.dtype(value)
    except (TypeError, ValueError, SyntaxError):
        raise ArgumentTypeError(f"dtype must be NumPy's or torch's, not {shown(value)}") from None
    check_copyable(dtype)
    if dtype.shape or not dtype.itemsize:
        raise ArgumentError(f"dtype {dtype} is not one element of a known size")
    return NUMPY, dtype
