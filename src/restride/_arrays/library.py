"""What restride needs from an array library."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from restride._errors import ArgumentTypeError
from restride._plan.box import Shape
from restride._plan.layout import Layout
from restride._trace.stages import Schedule

Host = np.ndarray[Any, Any]
Spec = tuple[Shape, Shape, np.dtype[Any]]  # shape, strides in bytes, dtype
# Takes a schedule's inputs and the caller's `out` arrays, if any; returns its outputs.
Executable = Callable[[Sequence[Any], Sequence[Any] | None], Sequence[Any]]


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


class Runnable(Protocol):
    schedule: Schedule

    def execute(
        self, library: "Library", arrays: Sequence[Any], outs: Sequence[Any] | None = None
    ) -> Sequence[Any]: ...


class Library(ABC):
    """An adapter. It either lends its memory to the CPU core (`hosts`, `wrap`, `target`), or sets
    `in_core` false and runs schedules itself (`compile`)."""

    name: str
    in_core = True
    has_views = True  # if not, a view operator's result is made as a copy
    aligned = False  # whether it needs even small results aligned to 64 bytes

    def __str__(self) -> str:
        return self.name

    def absorbs(self, other: "Library") -> bool:
        """Whether the other library's arrays may be mixed with this one's, which then runs."""
        return False

    @abstractmethod
    def describe(self, x: Any) -> Spec:
        """Refuses an array that is not plain strided memory."""

    @abstractmethod
    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        """The dtype that joining these gives."""

    @abstractmethod
    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any: ...

    def view(self, x: Any, view: View) -> Any:
        raise NotImplementedError

    def compile(self, schedule: Schedule, chunks: Any) -> Executable:
        """Called once for each schedule. A single operator is a schedule of one stage."""
        raise NotImplementedError

    def tracks(self, arrays: Sequence[Any]) -> bool:
        """Whether the library is recording what happens to any of these, for a gradient."""
        return False

    def record(self, runner: Runnable, arrays: Sequence[Any]) -> Sequence[Any]:
        """Executes `runner` so that gradients flow."""
        raise NotImplementedError

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        """The same memory, as `describe` gave it, seen through NumPy."""
        raise NotImplementedError

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        """A new result as this library's array."""
        raise NotImplementedError

    def target(self, out: Any) -> Host:
        """The memory of an `out` argument."""
        raise ArgumentTypeError(f"out= is not possible with {self.name}, whose arrays never change")

    def mark_written(self, out: Any) -> None:  # noqa: B027
        """Tells the library that `out` has changed behind its back."""

    def cast_host(self, host: Host, dtype: np.dtype[Any]) -> Host:
        """Casts contiguous memory as this library would, into a new contiguous array."""
        return self.hosts([self.cast(self.wrap(host, ()), dtype)])[0]
