"""Seeing to it that NumPy's floating-point warnings still come, and only where they would.

A pass finds them for the elements that it computes. But a crop may leave out the one element that
overflows, and a result may never be used. Such steps are run with no output, unless their operands'
ranges show that they cannot warn.
"""

import math
import warnings
from collections.abc import Iterator
from itertools import product
from operator import add, mul, sub, truediv
from typing import Any

import numpy as np

from restride import _core
from restride._frontend.fuse.late.arrays import Declined
from restride._frontend.fuse.late.calculations import Calculation
from restride._frontend.fuse.late.steps import Record, dtypes_of
from restride._libraries.rules import largest
from restride._plan.box import Fill
from restride._plan.formula import Instruction

Range = tuple[float, float] | None  # of finite values; None if they may be anything
_ARITHMETIC = {"add": add, "subtract": sub, "multiply": mul, "divide": truediv}
_FEW = 64  # elements, whose range is quick to find
_ROUNDING = 1.01  # more than a step in float16 can add
_QUIET_STATES = ("ignore", "warn")


class Warned:
    """The steps of one call that may warn, and that no pass has computed in full."""

    def __init__(self) -> None:
        self.waiting: dict[int, Record] = {}
        self._action: str | None = None

    def admit(self, record: Record) -> None:
        """Declines a step whose warning could not come later than its line."""
        if self._action is None:
            self._action = _action()
        if self._action == "raise":
            raise Declined("NumPy's error state does more than warn")
        if self._action == "error" and not _is_quiet(record):
            raise Declined("it may warn, and warnings are errors")
        if self._action == "warn" and record.step.rule.warns:  # type: ignore[union-attr]
            self.waiting[id(record)] = record

    def note_computed(self, record: Record) -> None:
        seen, found = set(), [record]
        while found and self.waiting:
            record = found.pop()
            self.waiting.pop(id(record), None)
            if record.depth > 1 and id(record) not in seen:
                seen.add(id(record))
                counts = zip(record.reads, record.step.counts, strict=False)
                found += [x for (x, _), n in counts if type(x) is Record and n == x.step.size]

    def unchecked(self) -> Iterator[Record]:
        """The caller must run each. The error state may change afterwards."""
        while self.waiting:
            _, record = self.waiting.popitem()
            if not _is_quiet(record):
                yield record
        self._action = None


def _action() -> str:
    state = dict(np.geterr())
    if state.pop("under") != "ignore" or any(x not in _QUIET_STATES for x in state.values()):
        return "raise"
    if "warn" not in state.values():
        return "ignore"
    for action, message, category, module, line in warnings.filters:
        if issubclass(RuntimeWarning, category):
            if action == "error":
                return action
            if message is None and module is None and not line:
                break
    return "warn"


def _is_quiet(last: Record) -> bool:
    """Whether this step cannot warn, whatever its sources hold."""
    if not last.step.rule.warns:  # type: ignore[union-attr]
        return True
    ranges: dict[int, Range] = {}
    quiet = True
    for record in _core.in_order([last]):
        step = record.step
        given = [
            ranges[id(x)] if type(x) is Record else _range_in_memory(x, at, reach, dtype)
            for (x, at), reach, dtype in zip(
                record.reads, step.reaches, dtypes_of(step), strict=False
            )
        ]
        if isinstance(step, Calculation):
            values, quiet = dict(enumerate(given)), True
            for i, instruction in enumerate(step.rule.instructions):
                values[~i], is_quiet = _follow(
                    instruction, [values[a] for a in instruction.arguments]
                )
                quiet &= is_quiet
            ranges[id(record)] = values[-len(step.rule.instructions)]
        else:
            sources = [box.source for box in step.work.reads.boxes]
            fills = {x.data or bytes(step.dtype.itemsize) for x in sources if type(x) is Fill}
            given += [_range_of(np.frombuffer(data, step.dtype)) for data in fills]
            ranges[id(record)] = _hull(given)
    return quiet


def _range_in_memory(owner: Any, address: int, reach: tuple[int, int], dtype: Any) -> Range:
    count = (reach[1] - reach[0]) // dtype.itemsize
    if 0 < count <= _FEW:
        return _range_of(_core.borrow(owner, address + reach[0], (count,), (1,), dtype))
    return _range_of_dtype(dtype)


def _range_of(values: Any) -> Range:
    numbers = values.tolist() if values.dtype.kind in "biuf" else [math.nan]
    return (min(numbers), max(numbers)) if all(map(math.isfinite, numbers)) else None


def _range_of_dtype(dtype: np.dtype[Any]) -> Range:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (0, 1) if dtype.kind == "b" else None


def _hull(ranges: list[Range]) -> Range:
    ends = [end for each in ranges for end in each or ()]
    return None if None in ranges else (min(ends), max(ends))


def _follow(instruction: Instruction, given: list[Range]) -> tuple[Range, bool]:
    """The range of its result, and whether it cannot warn."""
    op, dtype = instruction.op, instruction.result_dtype
    hull, whole = _hull(given), _range_of_dtype(dtype)
    if whole:
        fits = hull is not None and whole[0] <= hull[0] and hull[1] < whole[1]
        return whole, op != "cast" or dtype.kind == "b" or fits
    if op not in _ARITHMETIC and op != "cast":
        size = hull and max(map(abs, hull)) + 1
        return (-size, size) if size else None, True
    a, b = given[0], given[-1]
    if hull is None or a is None or b is None or (op == "divide" and b[0] <= 0 <= b[1]):
        return None, False
    ends = [_ARITHMETIC[op](float(x), float(y)) for x, y in product(a, b)] if op != "cast" else a
    tiny = float(np.finfo(dtype).tiny)  # a smaller result may become zero
    low, high = (
        end + sign * (abs(end) * (_ROUNDING - 1) + tiny)
        for end, sign in ((min(ends), -1), (max(ends), 1))
    )
    fits = max(-low, high) < largest(dtype)
    return (low, high) if fits else None, fits
