"""Arrays of any other library that speaks DLPack."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Host, Library, Spec, View, realigned
from restride._errors import ArgumentTypeError, Error
from restride._libraries.capsules import exported, imported
from restride._libraries.numpy import NUMPY

_HOST_DEVICES = (1, 3, 11)  # the CPU, and memory pinned for CUDA and for ROCm


class _DLPack(Library):
    """Results go through `maker`, the library's from_dlpack. Without one they are NumPy arrays.

    Nothing says what an unknown library accepts, so it is only handed what all of them do: aligned
    memory in C order.
    """

    name = "dlpack"
    aligned = True

    def __init__(self, maker: Callable[[Any], Any] | None) -> None:
        self._maker = maker
        self.has_views = maker is None

    def __str__(self) -> str:
        return str(getattr(self._maker, "__module__", self.name))

    def absorbs(self, other: Library) -> bool:
        return self._maker is None and other is NUMPY

    def describe(self, x: Any) -> Spec:
        host = _host(x)
        return host.shape, host.strides, host.dtype

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        return NUMPY.promote(dtypes)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return self.wrap(self.cast_host(_host(x), dtype), ())

    def cast_host(self, host: Host, dtype: np.dtype[Any]) -> Host:
        if host.dtype.names or dtype.names:
            raise ArgumentTypeError("casting to or from this dtype needs the package ml_dtypes")
        return host.astype(dtype, order="C")

    def view(self, x: Any, view: View) -> Host:
        return NUMPY.view(_host(x), view)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        return list(map(_host, arrays))

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        return host if self._maker is None else self._maker(exported(realigned(host)))

    def target(self, out: Any) -> Host:
        if not hasattr(out, "__dlpack__"):
            raise ArgumentTypeError(f"out must be an array, not {type(out).__name__}")
        return _host(out)


def _host(x: Any) -> Host:
    if isinstance(x, np.ndarray | np.generic):
        return NUMPY.target(x) if isinstance(x, np.ndarray) else np.asarray(x)
    try:
        if hasattr(x, "__dlpack_device__") and x.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise ArgumentTypeError(f"this {type(x).__name__} is not in the CPU's memory")
        return imported(x)
    except Error:
        raise
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentTypeError(
            f"{type(x).__name__} would not share its memory: {error}"
        ) from error


_library = functools.lru_cache(100)(_DLPack)


def adapter(x: Any) -> Library | None:
    kind = type(x)
    namespace = x.__array_namespace__() if hasattr(kind, "__array_namespace__") else None
    # A from_dlpack in __main__ was imported from some other library, so it is not used.
    package = sys.modules.get(kind.__module__.partition(".")[0].replace("__main__", ""))
    for owner in (namespace, kind, package):
        if callable(maker := getattr(owner, "from_dlpack", None)):
            return _library(maker)
    return _library(None)
