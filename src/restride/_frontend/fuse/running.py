"""One call of a fused function: plain, with arrays filled late, or with stand-ins."""

import itertools
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from restride import _core
from restride._errors import Error
from restride._frontend.fuse import pacing
from restride._frontend.fuse.endings import Ending
from restride._frontend.fuse.late.computing import ComputingLedger
from restride._frontend.fuse.pacing import Limits, Pace
from restride._frontend.fuse.report import Report
from restride._frontend.fuse.results import arrays_in
from restride._frontend.fuse.stand_ins import StandInLedger
from restride._frontend.fuse.survey import Route, survey
from restride._frontend.fuse.watch.supervisor import Supervisor
from restride._libraries import library_of

# From 3.13, Python lets a process change its trace hook 2**24 times. A debugger may want a few.
_MAX_WATCHED = 8_000_000 if sys.version_info >= (3, 13) else sys.maxsize
_watched = itertools.count()
_clock, _LATE = time.perf_counter, Route.LATE


def run(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    ending: Ending,
    paces: dict[int, Pace],
    report: Report | None = None,
) -> Any:
    route, size = survey((*args, *kwargs.values()) if kwargs else args)
    setting = pacing.setting()
    if route is not _LATE or ending.backend or ending.chunks is not None:
        if route is Route.TRACED:
            return ending.traced(function(*args, **kwargs))
        if route is not Route.PLAIN and (ledger := _stand_ins(args, kwargs, ending, report)):
            return _run_with_stand_ins(function, args, kwargs, ending, ledger, setting)
        if route is not _LATE:
            _remark(report, route.value)
            return ending.plain([function(*args, **kwargs)])

    size += 1
    bucket = (size * size).bit_length()
    pace = paces.get(bucket) or paces.setdefault(bucket, Pace())
    ending.pace = pace
    timed = setting != "always" and not report
    if (pace.watches or not timed) and _may_watch(setting, report):
        if report and pace.is_settled and not pace.watches and setting != "always":
            report.remarks.append("Calls of this size run plain, which has been as fast or faster.")
        return _run_late(function, args, kwargs, ending, pace, size if timed else 0, report)
    start = _clock()
    result = ending.plain([function(*args, **kwargs)])
    if not pace.watches:
        pace.note_plain(_clock() - start, size)
    return result


def _run_late(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    ending: Ending,
    pace: Pace,
    size: int,
    report: Report | None,
) -> Any:
    """A `size` of 0 drops the speed rules."""
    start = _clock()
    ledger = ComputingLedger(Limits(pace if size else None), report, pace.tracks)
    ledger.keeps_strides = ending.views
    supervisor = Supervisor(ledger)
    try:
        box = [supervisor.run(function, args, kwargs)]
        pace.asked_order |= supervisor.asked_order
        if report:
            report.finish()
        finish = ending.late(box, ledger)
        del box  # so that what only led to the result is not filled
    finally:
        ledger.settle(last=True)
    result = finish()
    pace.filled, pace.tracks = ledger.filled, ledger.has_tracked
    if size:
        pace.note_watched(_clock() - start, size, ledger.moved, ledger.joins_gradients)
    return result


def _stand_ins(
    args: Sequence[Any], kwargs: dict[str, Any], ending: Ending, report: Report | None
) -> StandInLedger | None:
    arrays, backend = arrays_in((args, kwargs)), ending.backend
    try:
        library = library_of(arrays, backend)
        if not arrays or (ending.views and library.has_views and library.name != "jax"):
            return None
        if library.in_core and library.name in ("numpy", "torch") and ending.chunks is None:
            return None
        for x in arrays:
            library.describe(x)
        return StandInLedger(library, arrays, backend, report)
    except Error as error:
        if backend is None:
            return None
        raise ending.explained(error, arrays) from None


def _run_with_stand_ins(
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any],
    ending: Ending,
    ledger: StandInLedger,
    setting: str,
) -> Any:
    if _may_watch(setting, ledger.report):
        supervisor = Supervisor(ledger)
        box = [supervisor.run(function, args, kwargs)]
        ending.asked_order |= supervisor.asked_order
    else:
        box = [function(*args, **kwargs)]
    if ledger.report:
        ledger.report.finish()
    result = ending.with_stand_ins(box, ledger)
    del box
    ledger.close()
    return result


def _may_watch(setting: str, report: Report | None) -> bool:
    if setting == "never":
        return _remark(report, "RESTRIDE_FUSE is never")
    if not _core.CAN_WATCH:
        return _remark(report, "this Python is too new, or its sys.monitoring is full")
    if sys.gettrace() is not None:
        return _remark(report, "a debugger or a coverage tool holds Python's trace hook")
    if next(_watched) >= _MAX_WATCHED:
        return _remark(report, "Python limits how often a process may set its trace hook")
    return True


def _remark(report: Report | None, reason: str) -> bool:
    if report:
        report.remarks.append(f"The function ran plain: {reason}.")
    return False
