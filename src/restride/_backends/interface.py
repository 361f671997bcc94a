"""What restride needs from an array library."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from restride import _core
from restride._errors import ArgumentTypeError
from restride._graph.stages import Schedule
from restride._plan.box import Shape, dense_strides, is_nested, reach
from restride._plan.layout import Layout

_SPARSE = 4  # an input that spans this many times its own bytes
Host = np.ndarray[Any, Any]  # any library's CPU memory, seen through NumPy
Spec = tuple[Shape, Shape, np.dtype[Any]]  # shape, strides in bytes, dtype
# Takes a schedule's inputs and the caller's `out` arrays, if any; returns its outputs.
Executable = Callable[[Sequence[Any], Sequence[Any] | None], Sequence[Any]]


class View(NamedTuple):
    """A layout in bytes from its array's first element."""

    offset: int
    shape: Shape
    strides: Shape
    writable: bool
    start: int  # the offset and the strides again, in the layout's own steps
    steps: Shape

    @staticmethod
    def of(layout: Layout, unit: int) -> "View":
        strides = tuple([stride * unit for stride in layout.strides])
        return View(
            layout.offset * unit,
            layout.shape,
            strides,
            not layout.may_overlap,
            layout.offset,
            layout.strides,
        )


def layout_of(spec: Spec, source: int) -> tuple[Layout, int]:
    """An array's layout, and the unit of its strides in bytes.

    The unit is the size of an element, unless a stride is not a multiple of that.
    """
    shape, strides, dtype = spec
    unit = math.gcd(dtype.itemsize, *strides) or 1
    return Layout(shape, tuple([stride // unit for stride in strides]), 0, source, dtype), unit


def dense_spec(shape: Shape, dtype: np.dtype[Any]) -> Spec:
    return shape, tuple([stride * dtype.itemsize for stride in dense_strides(shape)]), dtype


def overlaps(spec: Spec) -> bool:
    """Whether two elements may lie in the same place."""
    shape, strides, dtype = spec
    return 0 not in shape and not is_nested(zip(shape, strides, strict=True), dtype.itemsize)


def is_awkward_for_gradients(spec: Spec) -> bool:
    """A gradient is laid out as its input is. So elements that share memory would share a gradient,
    and one column of a matrix would get zeros for the whole matrix."""
    shape, strides, dtype = spec
    if 0 in shape:
        return False
    low, high = reach(0, zip(shape, strides, strict=True))
    return overlaps(spec) or high - low > _SPARSE * math.prod(shape) * dtype.itemsize


def realigned(host: Host) -> Host:
    """The array in C order, starting on a cache line. It is copied only if it has to be."""
    if host.flags.c_contiguous and host.ctypes.data % 64 == 0:
        return host
    result = _core.empty(host.shape, host.dtype, True)
    np.copyto(result, host)
    return result


def check_copyable(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise ArgumentTypeError(f"dtype {dtype} holds references, which cannot be copied as bytes")


ANY_STRIDES = frozenset({"strides", "negative strides"})
NO_VIEWS: frozenset[str] = frozenset()


class Runnable(Protocol):
    """A schedule that is ready to run."""

    schedule: Schedule
    derived: Any  # its last gradient, which `_autodiff` keeps here

    def execute(self, library: "Library", arrays: Sequence[Any]) -> Sequence[Any]: ...


class Library(ABC):
    """An adapter. It either lends its memory to the CPU core (`hosts`, `wrap`, `target`), or sets
    `in_core` false and runs schedules itself (`compile`)."""

    name: str
    in_core = True
    has_views = True  # if not, a view operator's result is made as a copy
    symbolic = False  # whether its arrays are parts of a framework's graph, with no elements
    has_shapes = True  # if not, nothing can be planned, and calls go to `defer`
    aligned = False  # whether it needs even small results aligned to 64 bytes
    steps: Mapping[str, Callable[..., Any]] = {}  # its view operations; see _dispatch/views.py

    def __str__(self) -> str:
        return self.name

    def absorbs(self, other: "Library") -> bool:
        """Whether a call may mix the other library's arrays with this one's, and run here."""
        return False

    @abstractmethod
    def describe(self, x: Any) -> Spec:
        """The shape, strides and dtype to plan for. Refuses what is not plain strided memory."""

    def inspect(self, x: Any) -> Spec:
        """The array's real strides. `describe` differs where the array is copied before it runs."""
        return self.describe(x)

    @abstractmethod
    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        """The dtype that joining these gives."""

    @abstractmethod
    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any: ...

    def ways(self, x: Any) -> frozenset[str]:
        """How views of `x` may be made: by which `steps`, and by `view` with what strides."""
        return ANY_STRIDES if self.has_views else NO_VIEWS

    def view(self, x: Any, view: View) -> Any:
        raise NotImplementedError

    def compile(self, schedule: Schedule, chunks: Any) -> Executable:
        """Called once for each schedule. A single operator is a schedule of one stage."""
        raise NotImplementedError

    def defer(self, entry: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
        """Puts `entry(name, args, kwargs)` in a graph whose arrays do not even have shapes."""
        raise NotImplementedError

    def tracks(self, arrays: Sequence[Any]) -> bool:
        """Whether the library is recording what happens to any of these, for a gradient."""
        return False

    def record(self, runner: Runnable, arrays: Sequence[Any]) -> Sequence[Any]:
        """Executes `runner` so that gradients flow."""
        raise NotImplementedError

    def resolve(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """Applies any lazy conjugation or negation, so that memory holds the true values."""
        return arrays

    def lend(self, arrays: Sequence[Any]) -> tuple[Host, ...] | None:
        """A quick `hosts` for plain arrays without gradients. None for any others."""
        return None

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        """The same memory, as `describe` gave it, seen through NumPy."""
        raise NotImplementedError

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        """A new result as this library's array."""
        raise NotImplementedError

    def target(self, out: Any) -> Host:
        """The memory of an `out` argument."""
        raise ArgumentTypeError(f"out= cannot write to the arrays of {self.name}")

    def mark_written(self, out: Any) -> None:  # noqa: B027
        """Tells the library that restride has written to `out`."""

    def cast_host(self, host: Host, dtype: np.dtype[Any]) -> Host:
        """Casts contiguous memory as this library would, into a new contiguous array."""
        return self.hosts([self.cast(self.wrap(host, ()), dtype)])[0]
