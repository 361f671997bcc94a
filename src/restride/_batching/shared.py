"""The output and the state of each slot, in memory that processes share.

The segment holds the output, a header, a byte of state for each slot, and room for one failure's
report. A writer holds the kernel's lock on its slot's byte from before WRITING until after DONE, so
WRITING without a lock means that it died. Nothing waits for a lock that is held during a write.

Only the creator keeps the segment open. Each operation opens it anew, so a handle owns nothing.
"""

import fcntl
import math
import os
import select
import struct
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from typing import Any

import numpy as np

from restride._backends.interface import Host
from restride._batching import reports, segment
from restride._batching.errors import ProducerError, StateError, closed, name_slots
from restride._batching.parts import Part
from restride._batching.slots import DONE, EMPTY, FAILED, WRITING, Failure, taken, timed_out
from restride._plan.box import Shape

_TOKEN_BYTES = 16  # the header: a token that tells this segment from any other, then a flag
_PATROL_SECONDS = 0.05  # how often a waiter looks for dead writers
# One write call costs less than mapping a slot, but writers take turns at it, so it must be short.
_MAX_WRITE_BYTES = 1 << 20
_CLAIM_SECONDS = 1
_BLOCK = 4096
_FLOCK = struct.Struct("hhqqi4x")


class SharedSlots:
    def __init__(self, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._shape, self._dtype = shape, dtype
        self._part_bytes = math.prod(shape[1:]) * dtype.itemsize
        self._token_at = shape[0] * self._part_bytes
        self._failed_at = self._token_at + _TOKEN_BYTES
        self._states_at = self._failed_at + 1
        self._report_at = self._states_at + shape[0]
        self._token = os.urandom(_TOKEN_BYTES)
        self._closed = False
        self._raised: dict[int, BaseException] = {}  # failures seen here need no pickling

        held = [segment.create(self._report_at + reports.MAX_BYTES)]
        self._release: Any = weakref.finalize(self, _close_all, held)
        os.pwrite(held[0].fileno(), self._token, self._token_at)
        # The bell is rung when the outcome is settled and is never drained, so it wakes everyone.
        bell, unused = os.pipe()
        os.close(unused)
        held.append(segment.adopt(bell))
        self._memory, self._bell = map(segment.Address.of, held)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_release": None, "_raised": {}}

    def put(self, i: int, part: Part) -> None:
        if part.dense is None or self._part_bytes > _MAX_WRITE_BYTES:
            with self.write(i) as target:
                part.write(out=target)
            return
        data, at = part.dense.reshape(-1).view(np.uint8), i * self._part_bytes
        with self._open() as file, self._claim(file, i):
            written = 0
            while written < self._part_bytes:
                written += os.pwrite(file.fileno(), data[written:].data, at + written)

    @contextmanager
    def write(self, i: int) -> Iterator[Host]:
        with self._open() as file:
            target = self._map(file, i, 1, populate=True)
            with self._claim(file, i):
                yield target

    def fail(self, i: int, error: BaseException) -> None:
        with self._open() as file:
            if _read(file, self._states_at + i) == DONE:
                raise taken(i, DONE)
            self._record(file, i, error)

    def wait(self, timeout: float | None) -> Host | Failure:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            with self._open() as file:
                states = self._states(file)
                dead = self._abandoned(file, states)
                if _read(file, self._failed_at):
                    report = os.pread(file.fileno(), reports.MAX_BYTES, self._report_at)
                    i, error = reports.decode(report)
                    return i, self._raised.get(i, error)
                if dead:
                    fact = f"the process writing {name_slots(dead)} died before it had finished"
                    return dead[0], ProducerError(f"ConcatBuffer: {fact}")
                if states.count(DONE) == len(states):
                    _is_locked(file, self._states_at)  # pairs with the writers' last lock calls
                    return self._map(file, 0, len(states))
            left = deadline - time.monotonic()
            if left <= 0:
                raise timed_out(states, timeout)
            self._listen(min(left, _PATROL_SECONDS))

    def close(self) -> None:
        self._closed = True
        self._raised.clear()
        if self._release:
            self._release()

    def _open(self) -> FileIO:
        if self._closed:
            raise closed()
        if file := self._memory.open():
            if os.pread(file.fileno(), _TOKEN_BYTES, self._token_at) == self._token:
                return file
            file.close()
        raise StateError("ConcatBuffer: the buffer is closed: its creator closed or dropped it")

    @contextmanager
    def _claim(self, file: FileIO, i: int) -> Iterator[None]:
        """The lock goes when `file` is closed."""
        at = self._states_at + i
        deadline = time.monotonic() + _CLAIM_SECONDS
        while not _try_lock(file, at):
            if (state := _read(file, at)) != EMPTY or time.monotonic() > deadline:
                raise taken(i, state or WRITING)
            time.sleep(0.001)  # a rival has the lock but not yet the slot, and may die first
        if (state := _read(file, at)) != EMPTY:
            raise taken(i, DONE if state == DONE else FAILED)  # or its writer died
        _write(file, at, WRITING)
        try:
            yield
        except BaseException as error:
            self._record(file, i, error)
            raise
        # With the waiter's own lock call, this orders the part before DONE on any processor.
        _lock(file, at, fcntl.F_WRLCK)
        if _read(file, at) == WRITING:
            _write(file, at, DONE)
        if self._is_full(file):
            self._ring()

    def _is_full(self, file: FileIO) -> bool:
        """Looks from the end, where an empty slot is likeliest, so most puts read one block."""
        for end in range(self._shape[0], 0, -_BLOCK):
            start = max(end - _BLOCK, 0)
            states = os.pread(file.fileno(), end - start, self._states_at + start)
            if states.count(DONE) < end - start:
                return False
        return True

    def _map(self, file: FileIO, first: int, count: int, populate: bool = False) -> Host:
        offset, size = first * self._part_bytes, count * self._part_bytes
        # A mapping keeps its file's locks alive, even in a forked child, so it gets its own file.
        with segment.adopt(os.open(f"/proc/self/fd/{file.fileno()}", os.O_RDWR)) as lockless:
            memory = segment.map_bytes(lockless, offset, size, populate=populate)
        return np.ndarray((count, *self._shape[1:]), self._dtype, memory)

    def _states(self, file: FileIO) -> bytes:
        return os.pread(file.fileno(), self._shape[0], self._states_at)

    def _abandoned(self, file: FileIO, states: bytes) -> list[int]:
        writing = np.flatnonzero(np.frombuffer(states, np.uint8) == WRITING).tolist()
        unlocked = [i for i in writing if not _is_locked(file, self._states_at + i)]
        # Read again, since a writer that lives has moved its slot on before letting go.
        return [i for i in unlocked if _read(file, self._states_at + i) == WRITING]

    def _record(self, file: FileIO, i: int, error: BaseException) -> None:
        report = reports.encode(i, error)
        _lock(file, self._failed_at, fcntl.F_WRLCK, fcntl.F_OFD_SETLKW)
        if not _read(file, self._failed_at):
            self._raised[i] = error
            os.pwrite(file.fileno(), report, self._report_at)
            _write(file, self._failed_at, 1)
        _lock(file, self._failed_at, fcntl.F_UNLCK)
        _write(file, self._states_at + i, FAILED)
        self._ring()

    def _ring(self) -> None:
        if bell := self._bell.open():
            with bell, suppress(BlockingIOError):
                os.write(bell.fileno(), b"\0")

    def _listen(self, seconds: float) -> None:
        if bell := self._bell.open():
            with bell:
                poll = select.poll()
                poll.register(bell, select.POLLIN)
                poll.poll(seconds * 1000)


def _close_all(files: list[FileIO]) -> None:
    for file in files:
        file.close()


def _read(file: FileIO, at: int) -> int:
    return os.pread(file.fileno(), 1, at)[0]


def _write(file: FileIO, at: int, value: int) -> None:
    os.pwrite(file.fileno(), bytes([value]), at)


def _lock(file: FileIO, at: int, kind: int, command: int = fcntl.F_OFD_SETLK) -> int:
    """These locks belong to the open file, not the process, so they keep threads apart too."""
    answer = fcntl.fcntl(file, command, _FLOCK.pack(kind, os.SEEK_SET, at, 1, 0))
    return int(_FLOCK.unpack(answer)[0])


def _try_lock(file: FileIO, at: int) -> bool:
    try:
        _lock(file, at, fcntl.F_WRLCK)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _is_locked(file: FileIO, at: int) -> bool:
    return _lock(file, at, fcntl.F_WRLCK, fcntl.F_OFD_GETLK) != fcntl.F_UNLCK
