"""The output and the state of each slot, in memory that processes share.

The segment holds the output, a flag, a byte of state for each slot, and room for one failure's
report. A writer holds the system's lock on its slot's byte from before WRITING until after DONE, so
WRITING without a lock means that it died. Nothing waits for a lock that is held during a write.

Only the creator keeps the segment open. Each operation opens it anew, so a handle owns nothing.
"""

import math
import sys
import time
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._batching import reports
from restride._batching.errors import ProducerError, StateError, closed, name_slots
from restride._batching.parts import Part
from restride._batching.segment import Access
from restride._batching.slots import DONE, EMPTY, FAILED, WRITING, Failure, taken, timed_out
from restride._plan.box import Shape

if sys.platform == "win32":
    from restride._batching.windows import create
else:
    from restride._batching.linux import create

_PATROL_SECONDS = 0.05  # how often a waiter looks for dead writers
# One write call costs less than mapping a slot, but writers take turns at it, so it must be short.
_MAX_WRITE_BYTES = 1 << 20
_CLAIM_SECONDS = 1
_BLOCK = 4096


class SharedSlots:
    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype = shape, dtype
        self._part_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._failed_at = shape[0] * self._part_bytes
        self._states_at = self._failed_at + 1
        self._report_at = self._states_at + shape[0]
        self._closed = False
        self._raised: dict[int, BaseException] = {}  # failures seen here need no pickling

        self._address, release = create(self._report_at + reports.MAX_BYTES)
        self._release: Any = weakref.finalize(self, release)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_release": None, "_raised": {}}

    def put(self, i: int, part: Part) -> None:
        if part.dense is None or self._part_bytes > _MAX_WRITE_BYTES:
            with self.write(i) as target:
                part.write(out=target)
            return
        data = part.dense.reshape(-1).view(np.uint8).data
        with self._open() as segment, self._claim(segment, i):
            segment.write(i * self._part_bytes, data)

    @contextmanager
    def write(self, i: int) -> Iterator[Host]:
        with self._open() as segment:
            target = self._map(segment, i, 1, populate=True)
            with self._claim(segment, i):
                yield target

    def fail(self, i: int, error: BaseException) -> None:
        with self._open() as segment:
            if _read(segment, self._states_at + i) == DONE:
                raise taken(i, DONE)
            self._record(segment, i, error)

    def wait(self, timeout: float | None) -> Host | Failure:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            with self._open() as segment:
                states = self._states(segment)
                dead = self._abandoned(segment, states)
                if _read(segment, self._failed_at):
                    report = segment.read(self._report_at, reports.MAX_BYTES)
                    i, error = reports.decode(report)
                    return i, self._raised.get(i, error)
                if dead:
                    fact = f"the process writing {name_slots(dead)} died before it had finished"
                    return dead[0], ProducerError(f"ConcatBuffer: {fact}")
                if states.count(DONE) == len(states):
                    segment.is_locked(self._states_at)  # pairs with the writers' last lock calls
                    return self._map(segment, 0, len(states))
            left = deadline - time.monotonic()
            if left <= 0:
                raise timed_out(states, timeout)
            self._address.listen(min(left, _PATROL_SECONDS))

    def close(self) -> None:
        self._closed = True
        self._raised.clear()
        if self._release:
            self._release()

    def _open(self) -> closing[Access]:
        if self._closed:
            raise closed()
        if segment := self._address.open():
            return closing(segment)
        raise StateError("ConcatBuffer: the buffer is closed: its creator closed or dropped it")

    @contextmanager
    def _claim(self, segment: Access, i: int) -> Iterator[None]:
        """The lock goes when `segment` is closed."""
        at = self._states_at + i
        deadline = time.monotonic() + _CLAIM_SECONDS
        while not segment.try_lock(at):
            if (state := _read(segment, at)) != EMPTY or time.monotonic() > deadline:
                raise taken(i, state or WRITING)
            time.sleep(0.001)  # a rival has the lock but not yet the slot, and may die first
        if (state := _read(segment, at)) != EMPTY:
            raise taken(i, DONE if state == DONE else FAILED)  # or its writer died
        _write(segment, at, WRITING)
        try:
            yield
        except BaseException as error:
            self._record(segment, i, error)
            raise
        # With the waiter's own lock call, this orders the part before DONE on any processor.
        segment.try_lock(at)
        if _read(segment, at) == WRITING:
            _write(segment, at, DONE)
        if self._is_full(segment):
            self._address.ring()

    def _is_full(self, segment: Access) -> bool:
        """Looks from the end, where an empty slot is likeliest, so most puts read one block."""
        for end in range(self._shape[0], 0, -_BLOCK):
            start = max(end - _BLOCK, 0)
            states = segment.read(self._states_at + start, end - start)
            if states.count(DONE) < end - start:
                return False
        return True

    def _map(self, segment: Access, first: int, count: int, populate: bool = False) -> Host:
        memory = segment.map(first * self._part_bytes, count * self._part_bytes, populate)
        return np.ndarray((count, *self._shape[1:]), self._dtype, memory)

    def _states(self, segment: Access) -> bytes:
        return segment.read(self._states_at, self._shape[0])

    def _abandoned(self, segment: Access, states: bytes) -> list[int]:
        writing = np.flatnonzero(np.frombuffer(states, np.uint8) == WRITING).tolist()
        unlocked = [i for i in writing if not segment.is_locked(self._states_at + i)]
        # Read again, since a writer that lives has moved its slot on before letting go.
        return [i for i in unlocked if _read(segment, self._states_at + i) == WRITING]

    def _record(self, segment: Access, i: int, error: BaseException) -> None:
        report = reports.encode(i, error)
        while not segment.try_lock(self._failed_at):
            time.sleep(0.001)
        if not _read(segment, self._failed_at):
            self._raised[i] = error
            segment.write(self._report_at, report)
            _write(segment, self._failed_at, 1)
        segment.unlock(self._failed_at)
        _write(segment, self._states_at + i, FAILED)
        self._address.ring()


def _read(segment: Access, at: int) -> int:
    return segment.read(at, 1)[0]


def _write(segment: Access, at: int, value: int) -> None:
    segment.write(at, bytes([value]))
