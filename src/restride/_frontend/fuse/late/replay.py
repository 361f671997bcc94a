"""Having the library do a chain after all, a step at a time.

The core asks for this when it meets a value on which libraries differ, or about which NumPy warns.
Each calculation is the user's own call again, on operands with the same strides. So the values are
the library's, and a warning names the user's line.
"""

import builtins
import sys
from collections import Counter
from contextlib import nullcontext
from types import FunctionType
from typing import Any

import numpy as np

from restride import _core
from restride._backends.interface import Host
from restride._frontend.fuse.late import steps
from restride._frontend.fuse.late.calculations import NUMPY_NUMBERS, Calculation
from restride._frontend.fuse.late.steps import Record
from restride._frontend.fuse.watch.sites import Place
from restride._libraries.rules import NUMBERS

_CALL = (lambda function, args, kwargs: function(*args, **kwargs)).__code__


def replay(last: Record) -> Host:
    """The record's memory, as one axis."""
    chain = _core.in_order([last])
    readers = Counter(id(x) for record in chain for x, _ in record.reads if type(x) is Record)
    made: dict[int, Host] = {}
    for record in chain:
        step, reads = record.step, []
        for x, at in record.reads:
            if type(x) is Record:
                readers[id(x)] -= 1
                x = made[id(x)] if readers[id(x)] else made.pop(id(x))
                at = _core.address(x) + at * x.itemsize
            reads.append((x, at))
        result = made[id(record)] = _core.empty((step.size,), step.dtype, True)
        if isinstance(step, Calculation):
            _calculate(step, reads, record.places, result)
        else:
            steps.execute(*steps.prepare([Record(step, reads, 1)]), [result])
    return made[id(last)]


def _calculate(step: Calculation, reads: list[Any], places: Any, result: Host) -> None:
    library, operation = step.arrays.library, step.operation
    target = _core.borrow(result, _core.address(result), step.shape, step.strides, step.dtype)
    hosts = [
        _core.borrow(owner, address, x.shape, x.strides, x.dtype)
        for (owner, address), x in zip(reads, step.layouts, strict=True)
    ]
    if operation.returning:
        target[...], hosts[0] = hosts[0], target
    operands = [
        x.item() if cls in NUMBERS else x[()] if cls in NUMPY_NUMBERS else library.wrap(x, ())
        for x, cls in zip(hosts, step.types, strict=True)
    ]
    # A record may be part of several passes, and warns only in the first.
    with nullcontext() if places else np.errstate(all="ignore"):
        call = _caller_at(places.pop() if places else None)
        values = call(operation.function, *operation.arguments(operands))
    target[...] = library.hosts([values])[0]


def _caller_at(place: Place | None) -> Any:
    """A function that makes a call as if from that line, and from its module."""
    if place is None:
        return FunctionType(_CALL, _bare())
    names = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    own = next((each for each in names if each.get("__file__") == place.file), _bare())
    return FunctionType(_CALL.replace(co_filename=place.file, co_firstlineno=place.line), own)


def _bare() -> dict[str, Any]:
    """C code finds `__import__` through its caller's globals."""
    return {"__builtins__": builtins}
