"""The output and the state of each slot, for the threads of one process."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, Protocol

import numpy as np

from restride import _core
from restride._backends.interface import Host
from restride._batching.errors import MissingPartsError, StateError, closed, name_slots
from restride._batching.parts import Part
from restride._errors import ArgumentTypeError
from restride._plan.box import Shape

# A slot only moves to the right in this list, so a part is never written twice.
EMPTY, WRITING, DONE, FAILED = range(4)
_TAKEN = {WRITING: "is already being written", DONE: "is already filled", FAILED: "has failed"}

Failure = tuple[int, BaseException]  # the slot, and what its producer raised


class Slots(Protocol):
    def put(self, i: int, part: Part) -> None: ...

    def write(self, i: int) -> AbstractContextManager[Host]:
        """Claims a slot and lends its memory. An exception inside is the slot's failure."""

    def fail(self, i: int, error: BaseException) -> None: ...

    def wait(self, timeout: float | None) -> Host | Failure:
        """The complete output, or the first failure."""

    def close(self) -> None: ...


def taken(i: int, state: int) -> StateError:
    return StateError(f"ConcatBuffer: slot {i} {_TAKEN[state]}")


def timed_out(states: bytes | bytearray, timeout: float | None) -> MissingPartsError:
    missing = [i for i, state in enumerate(states) if state != DONE]
    writing = [i for i in missing if states[i] == WRITING]
    return MissingPartsError(
        f"ConcatBuffer: still missing after {timeout:g} s: {name_slots(missing)}"
        + (f" (being written: {name_slots(writing)})" if writing else "")
    )


class LocalSlots:
    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._output: Host | None = _core.empty(shape, dtype, True)
        self._states = bytearray(shape[0])
        self._missing = shape[0]
        self._failure: Failure | None = None
        self._changed = threading.Condition()
        self._pid = os.getpid()

    def put(self, i: int, part: Part) -> None:
        with self.write(i) as target:
            part.write(out=target)

    @contextmanager
    def write(self, i: int) -> Iterator[Host]:
        with self._lock():
            target = self._open()[i : i + 1]
            if self._states[i] != EMPTY:
                raise taken(i, self._states[i])
            self._states[i] = WRITING
        try:
            yield target
        except BaseException as error:
            with self._lock():
                self._record(i, error)
            raise
        with self._lock():
            if self._states[i] == WRITING:
                self._states[i] = DONE
                self._missing -= 1
                if not self._missing:
                    self._changed.notify_all()

    def fail(self, i: int, error: BaseException) -> None:
        with self._lock():
            self._open()
            if self._states[i] == DONE:
                raise taken(i, DONE)
            self._record(i, error)

    def wait(self, timeout: float | None) -> Host | Failure:
        with self._lock():
            if not self._changed.wait_for(self._is_settled, timeout):
                raise timed_out(self._states, timeout)
            output = self._open()
            return self._failure or output

    def close(self) -> None:
        if os.getpid() == self._pid:
            with self._changed:
                self._output = self._failure = None
                self._changed.notify_all()

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError("ConcatBuffer: only a buffer with shared=True can be pickled")

    def _lock(self) -> threading.Condition:
        # A forked child would fill its own copy of the memory, and the parent would wait forever.
        if os.getpid() != self._pid:
            raise StateError("ConcatBuffer: only a buffer with shared=True works across processes")
        return self._changed

    def _open(self) -> Host:
        if self._output is None:
            raise closed()
        return self._output

    def _is_settled(self) -> bool:
        return not self._missing or self._failure is not None or self._output is None

    def _record(self, i: int, error: BaseException) -> None:
        self._states[i] = FAILED
        self._failure = self._failure or (i, error)
        self._changed.notify_all()
