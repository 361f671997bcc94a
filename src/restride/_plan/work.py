"""The interface of a stage's work, which is what one pass over memory does.

Every kind of work has two parts. It reads elements through a plan, and then it may do something
to them: `Plan` does nothing more, `Lookup` picks by a table, `Scatter` overwrites, and `Cast`
converts.
`Computed` has several operands, so its elements have no origin and it has no gradient.

A new kind is one hashable class with the members of `Work`. Each back end has a table from kinds
to kernels. A kind that is not in the table runs as the simpler kinds that `restated` gives.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout

Indices = np.ndarray[Any, np.dtype[np.int64]]
At = TypeVar("At", int, Indices)  # one offset in C order, or many


class Rewiring:
    """A change to what a work reads. Each method takes one operand, and returns its replacement."""

    def plan(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        return plan

    def copy(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        """For an operand that must stay a `Plan`, and so cannot take in arithmetic."""
        return self.plan(plan, dtype)

    def computed(self, work: Any, dtype: np.dtype[Any]) -> Any:
        """For all the operands of a `Computed`."""
        return work.moved(self)

    def view(self, layout: Layout) -> Layout:
        """For an operand that may have any strides."""
        return layout

    def contiguous(self, layout: Layout) -> Layout:
        """For an operand that must be in C order."""
        return self.view(layout)


class Algebra(Protocol):
    """The arithmetic that gradients need, on arrays that also have `reshape`, `sum` and `+=`."""

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any: ...
    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Any: ...
    def strided(self, dense: Any, offset: int, shape: Shape, strides: Shape) -> Any: ...
    def flip(self, x: Any, axes: Shape) -> Any: ...
    def index_select(self, x: Any, axis: int, indices: Indices) -> Any: ...
    def index_add(self, total: Any, axis: int, indices: Indices, x: Any) -> None: ...
    def index_copy(self, total: Any, axis: int, indices: Indices, x: Any) -> None: ...


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in which to add gradients: a running sum in 16 bits would soon stop growing."""
    return np.dtype(np.float32) if dtype.itemsize < 4 else dtype


class Work(Hashable, Protocol):
    """Sources are buffers, by number. `dtype` is always that of the result."""

    @property
    def shape(self) -> Shape: ...

    @property
    def sources(self) -> Sequence[int]: ...

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds, for the caches."""

    @property
    def reads(self) -> Plan:
        """The elements that it reads, as a plan that would copy them into one array."""

    @property
    def composes(self) -> bool:
        """Whether `reads` is all that it does, so that it can fuse with what reads it."""

    @property
    def reorders(self) -> bool:
        """False if element n of the result comes from element n of `reads`."""

    def read_for(self, at: At) -> At:
        """Where in `reads` these elements of the result come from."""

    def written_from(self, at: int) -> Iterable[int]:
        """Where in the result an element of `reads` goes."""

    def transpose(self, algebra: Algebra, grad: Any, dtype: np.dtype[Any]) -> Any:
        """From the result's gradient to the gradient of `reads`. Both are in C order."""

    def with_shape(self, shape: Shape) -> "Work":
        """The same elements in another shape of the same size."""

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Work":
        """The same work, with each operand replaced as `change` says."""

    def restated(self, add: "AddStage", dtype: np.dtype[Any]) -> "Work":
        """The same result from simpler kinds, for a back end that has no kernel for this one."""

    def describe(self, names: Mapping[int, str]) -> list[str]:
        """Lines for a printed schedule, in which buffers have these names."""


AddStage = Callable[[Work, np.dtype[Any]], int]  # runs a work first; returns its buffer's number
