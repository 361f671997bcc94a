"""What an array library must tell, for its arrays to be filled late."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Host, Library
from restride._frontend.fuse.watch.calls import Entry
from restride._graph.graph import Value
from restride._plan.box import Shape, dense_strides
from restride._plan.layout import Layout


class Declined(Exception):
    """The library must run this call. The message says why."""


class Arrays(ABC):
    """The memory of one library's arrays. A block of memory is known by the object that owns it."""

    library: Library
    facts: Collection[str]  # attributes that tell nothing of the elements
    pick: Entry  # `x[key]` with a list or an array in the key, as pick(x, axis, indices)
    copy: Entry  # a new array in C order

    @abstractmethod
    def describe(self, x: Any) -> Hashable:
        """All that a plan on `x` depends on. Declines an array that is more than its bytes."""

    @abstractmethod
    def layout(self, x: Any, own: bool = False) -> Layout:
        """In elements. Unless the call is restride's `own`, it declines an unusual dtype."""

    @abstractmethod
    def address(self, x: Any) -> int: ...

    @abstractmethod
    def owner(self, x: Any) -> Any: ...

    @abstractmethod
    def proxy(self, value: Value) -> Any: ...

    @abstractmethod
    def reserve(self, shape: Shape, strides: Shape, dtype: Any, pooled: bool) -> Any:
        """A new array, unfilled. `dtype` is the library's own."""

    @abstractmethod
    def fill(self, owner: Any, write: Callable[[int], None], last: bool) -> None:
        """Has `write` fill the block, given an address. `last` says that the function has ended."""

    @abstractmethod
    def element(self, value: Any, like: Any) -> bytes:
        """What the library stores, when that number is assigned to an element."""

    @abstractmethod
    def target(self, x: Any) -> Host:
        """The memory of a real array that a plan may write straight to. Declines any other."""

    def is_writable(self, x: Any) -> bool:
        return True

    def check_state(self, x: Any) -> None:  # noqa: B027
        """Declines while a mode of the library changes what its calls do."""

    def tracks(self, arrays: Sequence[Any]) -> bool:
        return False

    def gradients(self) -> Any:
        """What gives one call's copies their gradients."""
        raise NotImplementedError


ARRAYS: dict[type, Arrays] = {}  # by exact type


def strides_in_order(shape: Shape, order: Sequence[int]) -> Shape:
    """Dense strides, where `order` has the axes from the slowest to the fastest."""
    strides = dict(zip(order, dense_strides([shape[axis] for axis in order]), strict=True))
    return tuple([strides[axis] for axis in range(len(shape))])


def order_of(strides: Shape) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def in_c_order(shape: Shape, *args: Any, **kwargs: Any) -> Shape:
    return dense_strides(shape)


def check_dtype(dtype: np.dtype[Any], usual: bool) -> None:
    if not usual:
        raise Declined(f"the library has rules of its own for dtype {dtype}")
