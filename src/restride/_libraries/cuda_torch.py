"""torch tensors for the Triton back end."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch

from restride._backends.triton.library import DeviceLibrary, Interpreted
from restride._libraries.torch import Torch, torch_dtype
from restride._plan.box import Shape


class _TorchDevice(Torch, DeviceLibrary):
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self.index = device.index or 0

    def __str__(self) -> str:
        return f"torch on {self._device}"

    def holds(self, x: Any) -> bool:
        return isinstance(x, torch.Tensor) and x.device == self._device

    def address(self, x: Any) -> int:
        return int(x.data_ptr())

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return torch.empty(shape, dtype=torch_dtype(dtype), device=self._device)


class CudaTorch(_TorchDevice):
    def transfer(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        # Only a copy from pinned memory never waits. torch holds that memory until it is read.
        return torch.from_numpy(numbers).pin_memory().to(self._device, non_blocking=True)

    def selected(self) -> AbstractContextManager[Any]:
        return torch.cuda.device(self.index)

    def stream(self) -> int:
        return int(torch.cuda.current_stream(self.index).cuda_stream)

    def is_capturing(self) -> bool:
        return bool(torch.cuda.is_current_stream_capturing())


class InterpretedTorch(_TorchDevice, Interpreted):
    def transfer(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        return torch.from_numpy(numbers)


INTERPRETED = InterpretedTorch(torch.device("cpu"))
_devices: dict[int, CudaTorch] = {}


def on_device(index: int) -> CudaTorch:
    """Always the same object, even when two threads ask first: identity says "same device"."""
    return _devices.get(index) or _devices.setdefault(index, CudaTorch(torch.device("cuda", index)))
