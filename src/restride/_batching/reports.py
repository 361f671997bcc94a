"""A producer's exception as a bounded number of bytes, for another process to raise."""

import contextlib
import os
import pickle
import traceback

from restride._batching.errors import ProducerError
from restride._batching.slots import Failure

MAX_BYTES = 32 << 10
_MAX_SUMMARY, _MAX_TRACE, _MAX_PICKLE = 2 << 10, 8 << 10, 20 << 10


def encode(i: int, error: BaseException) -> bytes:
    summary = "".join(traceback.format_exception_only(error)).strip()
    trace = "".join(traceback.format_exception(error)).strip()
    try:
        pickled = pickle.dumps(error)
    except Exception:
        pickled = b""
    return pickle.dumps(
        (
            i,
            os.getpid(),
            summary.encode(errors="replace")[:_MAX_SUMMARY],
            trace.encode(errors="replace")[-_MAX_TRACE:],
            pickled if len(pickled) <= _MAX_PICKLE else b"",
        )
    )


def decode(report: bytes) -> Failure:
    i, pid, summary, trace, pickled = pickle.loads(report)
    error = None
    with contextlib.suppress(Exception):  # many exceptions pickle, and then fail to load
        error = pickle.loads(pickled)
    if not isinstance(error, BaseException):
        error = ProducerError(summary.decode(errors="replace"))
    error.__cause__ = ProducerError(f"in process {pid}:\n{trace.decode(errors='replace')}")
    return i, error
