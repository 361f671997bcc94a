"""A batch that its producers fill in any order."""

import math
import numbers
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from restride._batching.errors import ProducerError, SharedMemoryError
from restride._batching.parts import Part, plain_part, read_dtype
from restride._batching.slots import LocalSlots, Slots
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError, Error, add_context
from restride._libraries.numpy import NUMPY
from restride._ops.arguments import Int, Ints, axis_integers, integer, shown
from restride._plan.limits import MAX_RANK

if TYPE_CHECKING:
    from restride._batching.transform import Transform


class ConcatBuffer:
    """Joins `count` parts on axis 0, copying each into the output as soon as it exists.

    `shape` is one part's, after `transform`, and its first axis has length 1. The result is a torch
    tensor if `dtype` is torch's, and otherwise a NumPy array. `transform` is a layout function that
    is fused into each `put`. With `shared=True` the buffer pickles to a small handle, through which
    other processes write their parts directly.

    >>> with rs.ConcatBuffer(2, (1, 3), np.int64) as buffer:
    ...     buffer.put(1, np.array([[4, 5, 6]]))
    ...     with buffer.slot(0) as part:
    ...         part[...] = 7
    ...     buffer.result()
    array([[7, 7, 7],
           [4, 5, 6]])
    """

    def __init__(
        self,
        count: Int,
        shape: Ints,
        dtype: Any,
        *,
        transform: Callable[[Any], Any] | None = None,
        shared: bool = False,
    ) -> None:
        try:
            self._count = integer(count, "count", 0)
            self._shape = axis_integers(shape, "shape", 0)
            library, self._dtype = read_dtype(dtype)
            self._check_shape()
            if transform is not None and not callable(transform):
                raise ArgumentTypeError(f"transform must be a function, not {shown(transform)}")
        except Error as error:
            add_context(error, "ConcatBuffer", ())
            raise
        self._given_dtype = self._dtype if library is NUMPY else dtype
        self._transform: Transform | None = None
        if transform is not None:
            from restride._batching import transform as transforms

            self._transform = transforms.Transform(transform)
        self._shared = bool(shared)
        kind = _shared_slots() if shared else LocalSlots
        self._slots: Slots = kind((self._count, *self._shape[1:]), self._dtype)
        self._outcome: dict[str, Any] = {}  # whose `setdefault` gives racing waiters one result

    @property
    def count(self) -> int:
        """The number of slots."""
        return self._count

    @property
    def shape(self) -> tuple[int, ...]:
        """One part's shape, after `transform`."""
        return self._shape

    @property
    def dtype(self) -> Any:
        """The parts' dtype, and the result's."""
        return self._given_dtype

    def put(self, i: Int, x: Any) -> None:
        """Copies `x` into slot `i` now. A refusal leaves the slot as it was."""
        try:
            i = self._index(i)
            part = self._transform.part(x) if self._transform else plain_part(x)
            self._check_part(i, part)
        except Error as error:
            add_context(error, "ConcatBuffer.put", ())
            raise
        self._slots.put(i, part)

    @contextmanager
    def slot(self, i: Int) -> Iterator[Any]:
        """Lends slot `i`, uninitialised, for writing in place; `transform` does not apply.

        Leaving the block fills the slot. An exception inside it fails the batch.
        """
        with self._slots.write(self._index(i)) as target:
            try:
                yield self._wrap(target)
            finally:
                target.flags.writeable = False  # a late write would change a finished result

    def fail(self, i: Int, error: BaseException) -> None:
        """Says that part `i` will not come. `result` raises the first such error at once."""
        i = self._index(i)
        if not isinstance(error, BaseException):
            raise ArgumentTypeError(
                f"ConcatBuffer.fail: error must be an exception object, not {shown(error)}"
            )
        self._slots.fail(i, error)

    def result(self, timeout: float | None = None) -> Any:
        """Waits for every part and returns the output itself, which outlives the buffer.

        Raises a producer's failure, or after `timeout` seconds a TimeoutError that names the
        missing slots. After a timeout the buffer is as it was.
        """
        outcome = self._slots.wait(_seconds(timeout))
        if isinstance(outcome, np.ndarray):
            return self._outcome.setdefault("result", self._wrap(outcome))
        i, error = outcome
        note = f"This is the failure of slot {i} of a ConcatBuffer."
        if not isinstance(error, Exception):  # a producer's SystemExit must not end the consumer
            raise ProducerError(f"ConcatBuffer: slot {i} failed with {error!r}") from error
        if note not in getattr(error, "__notes__", ()):
            vars(error).setdefault("__notes__", []).append(note)  # even if its class is frozen
        raise error

    def close(self) -> None:
        """Lets go of the memory and wakes whoever waits. Closing a handle affects it alone."""
        self._slots.close()
        self._outcome.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_outcome": {}}

    def __repr__(self) -> str:
        shared = ", shared=True" if self._shared else ""
        return f"ConcatBuffer({self._count}, {self._shape}, {self._given_dtype}{shared})"

    def _check_shape(self) -> None:
        if self._shape[:1] != (1,):
            raise ArgumentError(
                f"shape is one part's and needs a first axis of length 1, got {self._shape}"
            )
        lengths = [self._count, *self._shape, self._dtype.itemsize]
        if len(self._shape) > MAX_RANK or math.prod(filter(None, lengths)) > sys.maxsize:
            raise ArgumentError(f"{self._count} parts of shape {self._shape} exceed any array")

    def _index(self, i: Int) -> int:
        index = integer(i, "i")
        if not 0 <= index < self._count:
            raise BoundsError(f"slot {index} is out of range for a buffer of {self._count} slots")
        return index

    def _check_part(self, i: int, part: Part) -> None:
        after = " after transform" if self._transform else ""
        if part.shape != self._shape:
            raise ArgumentError(f"part {i} has shape {part.shape}{after}, not {self._shape}")
        if part.dtype != self._dtype:
            raise ArgumentTypeError(f"part {i} has dtype {part.dtype}{after}, not {self._dtype}")

    def _wrap(self, host: np.ndarray[Any, Any]) -> Any:
        if self._given_dtype is self._dtype:
            return host
        return read_dtype(self._given_dtype)[0].wrap(host, ())


def _shared_slots() -> Callable[..., Slots]:
    if sys.platform not in ("linux", "win32"):
        raise SharedMemoryError("ConcatBuffer: shared=True needs Linux or Windows")
    from restride._batching.shared import SharedSlots

    return SharedSlots


def _seconds(timeout: Any) -> float | None:
    if timeout is None:
        return None
    if not isinstance(timeout, numbers.Real) or timeout != timeout:
        refusal = ArgumentError if isinstance(timeout, numbers.Real) else ArgumentTypeError
        raise refusal(f"ConcatBuffer.result: timeout must be seconds or None, not {shown(timeout)}")
    seconds: Any = timeout  # which may be too large for a float
    return float(max(seconds, 0)) if seconds <= threading.TIMEOUT_MAX else None
