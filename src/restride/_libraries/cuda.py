"""Which arrays the Triton back end takes: those on a GPU, and host ones under its interpreter."""

import functools
import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._backends.triton.driver import is_interpreting
from restride._backends.triton.library import Interpreted
from restride._errors import ArgumentError, ArgumentTypeError
from restride._libraries.numpy import NumPy
from restride._plan.box import Shape


class InterpretedNumPy(NumPy, Interpreted):
    def holds(self, x: Any) -> bool:
        return isinstance(x, np.ndarray | np.generic)

    def resolve(self, arrays: Sequence[Any]) -> Sequence[Any]:
        return self.hosts(arrays)

    def address(self, x: Any) -> int:
        return int(x.ctypes.data)

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        return np.empty(shape, dtype)

    def transfer(self, numbers: np.ndarray[Any, np.dtype[np.int64]]) -> Any:
        return numbers

    def check_target(self, out: Any) -> None:
        if not self.target(out).flags.writeable:
            raise ArgumentError("out is read-only")


_NUMPY = InterpretedNumPy()


@functools.cache
def _module(name: str) -> Any:
    """Imports an adapter on first use, since each imports its framework."""
    return importlib.import_module(f"{__package__}.{name}")


def _is(x: Any, module: str, kind: str) -> bool:
    return isinstance(x, getattr(sys.modules.get(module), kind, ()))


def adapter(x: Any) -> Library | None:
    library: Library
    if _is(x, "cupy", "ndarray"):
        library = _module("cuda_cupy").on_device(x.device.id)
    elif _is(x, "torch", "Tensor") and x.is_cuda:
        library = _module("cuda_torch").on_device(x.get_device())
    elif _is(x, "torch", "Tensor") and x.is_cpu:
        library = _if_interpreting(_module("cuda_torch").INTERPRETED)
    elif _NUMPY.holds(x):
        library = _if_interpreting(_NUMPY)
    else:
        return None
    return library


def _if_interpreting(library: Library) -> Library:
    if not is_interpreting():
        raise ArgumentTypeError(
            f"backend 'triton' needs arrays on a GPU, and these {library.name} arrays are on the "
            "CPU; move them, or set TRITON_INTERPRET=1 to run the kernels in Triton's interpreter"
        )
    return library
