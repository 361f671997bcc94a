"""Refusing a trace that writes to a real array after an operator has read it."""

import zlib
from typing import Any

import numpy as np

from restride._errors import TraceError


class Captures:
    """A captured array is read when the trace runs, by which time a later write would show."""

    def __init__(self, may_write: bool) -> None:
        self._may_write = may_write
        self._marks: list[tuple[Any, Any]] = []

    def add(self, array: Any) -> None:
        self._marks.append((array, self._mark(array)))

    def check(self) -> None:
        if any(self._mark(array) != mark for array, mark in self._marks):
            raise TraceError("an in-place write changes an array that an operator has already read")

    def _mark(self, array: Any) -> Any:
        if isinstance(array, np.ndarray):
            return self._may_write and zlib.crc32(array.ravel("K").view(np.uint8).data)
        try:  # only torch counts writes, and not in inference mode
            return array._version
        except (AttributeError, RuntimeError):
            return None
