"""What restride needs from an array library."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentTypeError
from restride._plan.box import Shape
from restride._plan.layout import Layout

Host = np.ndarray[Any, Any]
Spec = tuple[Shape, Shape, np.dtype[Any]]  # shape, strides in bytes, dtype


class View(NamedTuple):
    """A layout in bytes from its array's first element."""

    offset: int
    shape: Shape
    strides: Shape
    writable: bool

    @staticmethod
    def of(layout: Layout, unit: int) -> "View":
        strides = tuple([stride * unit for stride in layout.strides])
        return View(layout.offset * unit, layout.shape, strides, not layout.may_overlap)


def layout_of(spec: Spec, source: int) -> tuple[Layout, int]:
    """An array's layout, and the bytes in its step: one element, unless a stride splits one."""
    shape, strides, dtype = spec
    unit = math.gcd(dtype.itemsize, *strides) or 1
    return Layout(shape, tuple([stride // unit for stride in strides]), 0, source, dtype), unit


def check_copyable(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise ArgumentTypeError(f"dtype {dtype} holds references, which cannot be copied as bytes")


class Library(ABC):
    name: str
    aligned = False  # whether it needs even small results aligned to 64 bytes

    @abstractmethod
    def describe(self, x: Any) -> Spec:
        """Refuses an array that is not plain strided memory."""

    @abstractmethod
    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        """The same memory, as `describe` gave it, seen through NumPy."""

    @abstractmethod
    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        """A new result as this library's array."""

    @abstractmethod
    def view(self, x: Any, view: View) -> Any: ...

    @abstractmethod
    def target(self, out: Any) -> Host:
        """The memory of an `out` argument."""

    def mark_written(self, out: Any) -> None:  # noqa: B027
        """Tells the library that `out` has changed behind its back."""

    @abstractmethod
    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        """The dtype that joining these gives."""

    @abstractmethod
    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any: ...

    def cast_host(self, host: Host, dtype: np.dtype[Any]) -> Host:
        """Casts contiguous memory as this library would, into a new contiguous array."""
        return self.hosts([self.cast(self.wrap(host, ()), dtype)])[0]
