"""NumPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.interface import Host, Library, Spec, View
from restride._errors import ArgumentTypeError


class NumPy(Library):
    name = "numpy"

    def describe(self, x: Any) -> Spec:
        if type(x) is not np.ndarray and isinstance(x, np.ndarray):
            _check_subclass(x)
        return x.shape, x.strides, x.dtype

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        return list(map(np.asarray, arrays))

    def wrap(self, host: Host, like: Sequence[Any]) -> Host:
        return host

    def view(self, x: Any, view: View) -> Host:
        return _core.view(np.asarray(x), view.offset, view.shape, view.strides, view.writable)

    def target(self, out: Any) -> Host:
        if not isinstance(out, np.ndarray):
            raise ArgumentTypeError(f"out must be a NumPy array, not {type(out).__name__}")
        self.describe(out)
        return np.asarray(out)

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        try:  # `result_type` alone would turn a duration into a date
            return np.concatenate([np.empty(0, dtype) for dtype in dtypes]).dtype
        except TypeError:
            names = ", ".join(map(str, dtypes))
            raise ArgumentTypeError(f"dtypes {names} have no common type") from None

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Host:
        return np.asarray(x).astype(dtype, order="C")


def _check_subclass(x: Host) -> None:
    """A result is a plain array, so a subclass that means more than its elements is refused."""
    if hasattr(x, "_mask"):
        raise ArgumentTypeError("a masked array would lose its mask; pass .data and .mask apart")
    if isinstance(x, np.matrix) or type(x).__array_function__ is not np.ndarray.__array_function__:
        raise ArgumentTypeError(
            f"{type(x).__name__} has rules of its own; pass np.asarray(x) for its bare elements"
        )


NUMPY = NumPy()
