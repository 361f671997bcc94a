"""CuPy arrays."""

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from restride._backends.interface import Spec, View
from restride._backends.triton.library import DeviceLibrary
from restride._libraries.numpy import NUMPY
from restride._plan.box import Shape

cupy: Any = importlib.import_module("cupy")


class CuPy(DeviceLibrary):
    name = "cupy"

    def __init__(self, index: int) -> None:
        self.index = index
        # CuPy's pool does not know that a graph will write this memory at every replay.
        self._captured: list[Any] = []

    def __str__(self) -> str:
        return f"cupy on cuda:{self.index}"

    def describe(self, x: Any) -> Spec:
        return x.shape, x.strides, x.dtype

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        return NUMPY.promote(dtypes)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        with self.selected():
            return self._kept(x.astype(dtype, order="C"))

    def view(self, x: Any, view: View) -> Any:
        return cupy.ndarray(view.shape, x.dtype, memptr=x.data + view.offset, strides=view.strides)

    def holds(self, x: Any) -> bool:
        return isinstance(x, cupy.ndarray) and x.device.id == self.index

    def address(self, x: Any) -> int:
        return int(x.data.ptr)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return self._kept(cupy.empty(shape, dtype))

    def transfer(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        return cupy.asarray(numbers)  # staged in pinned memory, and queued on the current stream

    def selected(self) -> AbstractContextManager[Any]:
        device: AbstractContextManager[Any] = cupy.cuda.Device(self.index)
        return device

    def stream(self) -> int:
        return int(cupy.cuda.get_current_stream().ptr)

    def is_capturing(self) -> bool:
        return bool(cupy.cuda.get_current_stream().is_capturing())

    def _kept(self, x: Any) -> Any:
        if self.is_capturing():
            self._captured.append(x)
        return x


_devices: dict[int, CuPy] = {}


def on_device(index: int) -> CuPy:
    """Always the same object, even when two threads ask first: identity says "same device"."""
    return _devices.get(index) or _devices.setdefault(index, CuPy(index))
