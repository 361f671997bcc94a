"""What can go wrong while a batch is assembled."""

from collections.abc import Sequence

from restride._errors import Error

_MAX_RUNS = 50


class StateError(Error, ValueError, RuntimeError):
    """The slot is taken, or the buffer is closed or out of this process's reach."""


class MissingPartsError(Error, TimeoutError):
    """The time ran out with slots still unfilled."""


class ProducerError(Error, RuntimeError):
    """A producer failed, and has no exception of its own that the consumer could raise."""


class SharedMemoryError(Error, OSError):
    """Shared memory cannot be had, or cannot be reached."""


class NoSpaceError(SharedMemoryError, MemoryError):
    """There is too little shared memory."""


def closed() -> StateError:
    return StateError("ConcatBuffer: the buffer is closed")


def name_slots(indices: Sequence[int]) -> str:
    """Ascending indices in words, as "slots 1, 2, 7-40"."""
    runs: list[list[int]] = []
    for i in indices:
        if runs and runs[-1][-1] == i - 1:
            runs[-1].append(i)
        else:
            runs.append([i])
    words = [f"{r[0]}-{r[-1]}" if len(r) > 8 else ", ".join(map(str, r)) for r in runs[:_MAX_RUNS]]
    more = sum(map(len, runs[_MAX_RUNS:]))
    plural = "s" if len(indices) > 1 else ""
    return f"slot{plural} {', '.join(words)}" + (f" and {more} more" if more else "")
