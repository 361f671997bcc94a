"""The speed rules: when putting copies off pays. Safety never depends on anything here."""

import math
import os
import time
from collections.abc import Set
from typing import Any

from restride._errors import ArgumentError

_LEAST_BYTES = 128 << 10  # the library copies less than this in the time that it takes to record it
_SECONDS_PER_EVENT = 0.2e-6  # of watching one instruction
SECONDS_PER_OPERAND = 15e-6  # of planning a call
_SAVED_PER_BYTE = 0.5e-9
_FREE_SECONDS = 3e-3  # so that a first call can plan a short chain
_SHARE_OF_CALL = 0.05
# The first calls plan and fill the pool. Then the two ways take turns, longer if they are close.
_TURNS = (True, True, True, False, False, True, False, True, False)
_CLEAR_AFTER, _CLEAR_LEAD = 5, 1.3
# What the library's copies cost depends on the allocator's state, which changes. So plain calls are
# timed again after this many watched ones, and then ever more seldom.
_FIRST_CHECK = 16
_SLOW_CALLS = 4  # in a row, before a choice to watch is tried again


def setting() -> str:
    value = os.environ.get("RESTRIDE_FUSE", "").strip().lower()
    if value not in ("", "auto", "always", "never"):
        raise ArgumentError(f"RESTRIDE_FUSE must be auto, always or never, not {value!r}")
    return value


class Limits:
    """What one watched call may spend. Without a `pace` it puts off all that is safe."""

    def __init__(self, pace: "Pace | None") -> None:
        self.least_bytes = _LEAST_BYTES if pace else 0
        self.filled_before: Set[Any] = pace.filled if pace else frozenset()
        self._start = time.perf_counter()

    def is_losing(self, events: int, planning: float, moved: int) -> bool:
        if not self.least_bytes:
            return False
        share = _SHARE_OF_CALL * (time.perf_counter() - self._start)
        return (
            events * _SECONDS_PER_EVENT + planning > _FREE_SECONDS + moved * _SAVED_PER_BYTE + share
        )


class Pace:
    """Times watched and plain calls of one function at about one size, and picks the faster."""

    def __init__(self) -> None:
        self.watches = True  # the next call
        self.filled: Set[Any] = frozenset()  # the places whose copies the last watched call made
        self.asked_order = False
        self.tracks = True  # whether the last watched call met a tensor that needs a gradient
        self._retry_above = math.inf
        self._until_check = self._between_checks = _FIRST_CHECK
        self._start_over()

    def _start_over(self) -> None:
        self.watches, self.is_settled = True, False
        self._turn = self._slow = 0
        self._best = {True: math.inf, False: math.inf}  # seconds for each byte of the arguments

    def note_plain(self, seconds: float, size: int) -> None:
        if not self.is_settled:
            self._note(False, seconds / size)
        elif seconds > self._retry_above:
            # It does more than it did, on another branch or with a cache that has grown.
            self._retry_above = 2 * seconds
            self._start_over()
        elif self._retry_above == math.inf:
            self._retry_above = max(4 * seconds, 200e-6)

    def note_watched(self, seconds: float, size: int, moved: int, joined: bool) -> None:
        """`joined` says that the backward pass gains too, which is not timed."""
        cost = seconds / size * (0.8 if joined else 1)
        if self.is_settled:
            # New shapes on every call need new plans, which the first calls may not have shown.
            self._slow = self._slow + 1 if cost > 1.1 * self._best[False] else 0
            if self._slow >= _SLOW_CALLS:
                self._start_over()
            elif not joined:
                self._count_down()
        elif moved:
            self._note(True, cost)
        else:
            self.watches, self.is_settled = False, True

    def _count_down(self) -> None:
        self._until_check -= 1
        if not self._until_check:
            self._between_checks *= 8
            self._until_check = self._between_checks
            self.watches, self.is_settled, self._turn = False, False, _TURNS.index(False)

    def _note(self, watched: bool, cost: float) -> None:
        self._best[watched] = min(self._best[watched], cost)
        self._turn += 1
        lead = self._best[False] / self._best[True]
        is_clear = self._turn >= _CLEAR_AFTER and not 1 / _CLEAR_LEAD < lead < _CLEAR_LEAD
        self.is_settled = is_clear or self._turn >= len(_TURNS)
        self.watches = lead > 1.03 if self.is_settled else _TURNS[self._turn]
