"""The copies that one call has put off. Each has its real result already, but unfilled."""

import math
import time
import weakref
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any

from restride import _core
from restride._backends.interface import Host
from restride._frontend.fuse.late import indexing, lowering, steps
from restride._frontend.fuse.late.arrays import ARRAYS, Arrays, Declined
from restride._frontend.fuse.late.lowering import VIEW, Call, constant_token, indices_token
from restride._frontend.fuse.late.shortcuts import shortcuts
from restride._frontend.fuse.late.steps import Overwritten, Record, Step, depth_of, written_box
from restride._frontend.fuse.pacing import SECONDS_PER_OPERAND, Limits
from restride._frontend.fuse.report import Report
from restride._frontend.fuse.watch.calls import Entry, Role
from restride._frontend.fuse.watch.kinds import VALUES
from restride._frontend.fuse.watch.ledger import DECLINED, Ledger
from restride._frontend.fuse.watch.sites import Place
from restride._plan.box import Fill, Plan, dense_strides, span
from restride._plan.layout import Layout

_MAX_NEW_BYTES = 512 << 20  # the pages of a larger array of zeros may never be touched


class Pending:
    __slots__ = ("address", "arrays", "dtype", "owner", "place", "record")

    def __init__(self, arrays: Arrays, x: Any, owner: Any, record: Record, place: Any) -> None:
        self.arrays, self.record, self.place = arrays, record, place
        self.owner, self.address, self.dtype = weakref.ref(owner), arrays.address(x), x.dtype


class LateLedger(Ledger):
    types = ARRAYS

    def __init__(self, limits: Limits, report: Report | None = None, tracks: bool = True) -> None:
        """`tracks` says that tensors may need gradients. If it is wrong, only speed is lost."""
        self.limits, self.report = limits, report
        self.shortcuts = None if report else shortcuts(not tracks)
        self.moved = 0  # bytes of all the copies that it has put off
        self.filled: set[Any] = set()  # the places of those that it went on to make
        self._pending: dict[int, Pending] = {}  # by the id of the memory's owner
        self._gradients: Any = None
        self._planning = 0.0  # seconds

    @property
    def idle(self) -> bool:
        return not self._pending and not self._gradients

    @property
    def has_tracked(self) -> bool:
        return self._gradients is not None

    @property
    def joins_gradients(self) -> bool:
        """Whether a backward pass will skip steps."""
        return self._gradients is not None and self._gradients.joined

    def call(
        self, entry: Entry | None, callee: Any, args: Sequence[Any], kwargs: Any, place: Place
    ) -> Any:
        if entry is None or entry.role < Role.VIEW:
            return DECLINED
        return self._try(_HANDLERS[entry.role], entry, args, kwargs, place)

    def get_attribute(self, x: Any, name: str, place: Place) -> Any:
        if name in ARRAYS[type(x)].facts:
            return x
        if name in ("T", "mT"):
            return self._try(LateLedger._view_of, x, getattr, (x, name), {}, True)
        member = getattr(type(x), name, None)  # it is a method, or not the library's at all
        return x if member is None or callable(member) else DECLINED

    def get_item(self, x: Any, key: Any, place: Place) -> Any:
        return self._try(type(self)._index, x, key, place)

    def set_item(self, x: Any, key: Any, value: Any, place: Place) -> Any:
        if not self._pending or not indexing.is_basic(key):
            return DECLINED
        return self._try(LateLedger._assign_item, x, key, value)

    def iterable(self, x: Any, place: Place) -> Any:
        """Its items are views, unless they are single elements."""
        return x if x.ndim > 1 and math.prod(x.shape) > 1 else self.real(x)

    def renew(self, x: Any) -> Any:
        arrays = ARRAYS.get(type(x))
        if not arrays or not (self.report or self._find(arrays, x) or arrays.tracks((x,))):
            return DECLINED  # it has nothing to join, so an operator copies it sooner
        return self._try(LateLedger._copy, arrays.copy, (x,), {}, _RESULT)

    def is_pending(self, x: Any) -> bool:
        return type(x) in ARRAYS and self._find(ARRAYS[type(x)], x) is not None

    def real(self, x: Any) -> Any:
        if pending := self._find(ARRAYS[type(x)], x):
            self._fill(pending, last=False)
        if self._gradients:
            self._gradients.note_seen(x)
        return x

    def settle(self, last: bool = False) -> None:
        if self._gradients:
            with self._gradients.settling():
                self.settle(last)
        for key in list(self._pending):
            self._fill(self._pending[key], last)
        self._pending.clear()

    def is_losing(self, events: int) -> bool:
        return self.limits.is_losing(events, self._planning, self.moved)

    def record_of(self, x: Any) -> Record:
        """A copy of `x` in C order, for the caller to run. Declines what `renew` would."""
        arrays = ARRAYS.get(type(x))
        if arrays is None:
            raise Declined("it is not a plain array")
        call = Call(arrays.copy, arrays, [x], [x], {}, False)
        step = self._step(call)
        assert isinstance(step, Step)
        return self._record(call, step, True)

    def run(self, records: Sequence[Record], targets: Sequence[Host]) -> None:
        runner, hosts = steps.prepare(records)
        if self.report:
            self.report.note_pass(runner.schedule)
        steps.execute(runner, hosts, targets)

    def _try(self, attempt: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return attempt(self, *arguments)
        except Declined as reason:
            if self.report:
                self.report.reason = str(reason)
            return DECLINED

    def _find(self, arrays: Arrays, x: Any) -> Pending | None:
        if not self._pending:
            return None
        owner = arrays.owner(x)
        pending = self._pending.get(id(owner))
        return pending if pending and pending.owner() is owner else None

    def _fill(self, pending: Pending, last: bool) -> None:
        owner, record = pending.owner(), pending.record
        if owner is None:
            return

        def write(address: int) -> None:
            step = record.step
            self.run([record], [_core.borrow(owner, address, (step.size,), (1,), step.dtype)])

        pending.arrays.fill(owner, write, last)
        del self._pending[id(owner)]
        self.filled.add(pending.place)

    def _view(self, entry: Entry, args: Sequence[Any], kwargs: Any, place: Place) -> Any:
        if not args or not _takes(entry, args[0]):
            return DECLINED
        if entry.applies and not guarded(entry.applies, *args, **kwargs):
            return DECLINED
        return self._view_of(args[0], entry.function, args, kwargs)

    def _view_of(
        self, x: Any, function: Any, args: Sequence[Any], kwargs: Any, plain: bool = False
    ) -> Any:
        """Has the library make views of `x`, and checks that views are what it made."""
        arrays = ARRAYS[type(x)]
        tracked, pending = arrays.tracks((x,)), self._find(arrays, x)
        if not tracked and not self._pending:
            return DECLINED if not self.report else self._unseen_view(function, args, kwargs)
        if tracked:
            arrays.check_state(x)
        if not plain:
            _core.freeze(([a for a in args if a is not x], kwargs), self._view_token)
        result = guarded(function, *args, **kwargs)
        views = result if type(result) in (tuple, list) else (result,)
        if pending:
            owner = pending.owner()
            if not all(type(y) in ARRAYS and arrays.owner(y) is owner for y in views):
                raise Declined("it reads elements")
        if tracked:
            self._tracker(arrays).note_views(x, views)
        return result

    def _unseen_view(self, function: Any, args: Sequence[Any], kwargs: Any) -> Any:
        """Made here only so that a report does not list each view as left to the library."""
        _core.freeze((args, kwargs), self._view_token)
        return guarded(function, *args, **kwargs)

    def _view_token(self, x: Any) -> Any:
        return id(self.real(x)) if type(x) in ARRAYS else constant_token(x)

    def _index(self, x: Any, key: Any, place: Place) -> Any:
        if indexing.is_basic(key):
            return self._view_of(x, type(x).__getitem__, (x, key), {}, True)
        basic, axis, indices = indexing.split_pick(key, x.ndim, ARRAYS)
        view = self._view_of(x, type(x).__getitem__, (x, basic), {}, True)
        view = guarded(x.__getitem__, basic) if view is DECLINED else view
        return self._copy(ARRAYS[type(x)].pick, (view, axis, indices), {}, place)

    def _copy(self, entry: Entry, args: Sequence[Any], kwargs: Any, place: Place) -> Any:
        data = args[entry.first] if len(args) > entry.first else None
        operands: Any = data if type(data) in (list, tuple) else [data]
        arrays = ARRAYS[type(operands[0])] if operands and _takes(entry, operands[0]) else None
        if arrays is None or (len(operands) > 1 and not _are_of(arrays, operands)):
            raise Declined("its first argument is not plain arrays of one library")
        arrays.check_state(operands[0])
        least, tracked = self.limits.least_bytes, arrays.tracks(operands)
        reads_pending = bool(self._pending) and any(map(self._find, repeat(arrays), operands))
        if least and not reads_pending and guarded(_nbytes, operands) < least // 4:
            raise Declined("it is small")
        out = kwargs.get("out")
        if "out" in kwargs:
            kwargs = {name: value for name, value in kwargs.items() if name != "out"}
        call = Call(entry, arrays, operands, args, kwargs, tracked)
        step = self._step(call)
        if not isinstance(step, Step):
            return (
                self._view_of(data, entry.function, args, kwargs, True)
                if out is None and type(data) in ARRAYS
                else DECLINED
            )
        nbytes = step.size * step.dtype.itemsize
        if nbytes < least and not reads_pending:
            raise Declined("it is small")
        record = self._record(call, step, reads_pending)
        if out is not None:
            if (
                tracked
                or type(out) is not type(operands[0])
                or not self._write(out, record, step.shape)
            ):
                raise Declined("it fills an array that restride cannot write straight to")
            result = out
        else:
            result = self._reserve(arrays, step, operands[0].dtype, record, place)
            if tracked:
                result = self._tracker(arrays).attach(result, step, operands)
        self._count(nbytes, None if place is _RESULT else entry.function)
        return result

    def _step(self, call: Call) -> Step | None:
        """None for a view."""
        described = map(call.arrays.describe, call.operands)
        key = (call.entry, call.tracked, *described, self._constants(call))
        step = lowering.find(key)
        if step is None:
            planning = self._planning + SECONDS_PER_OPERAND * len(call.operands)
            if self.limits.is_losing(0, planning, self.moved + guarded(_nbytes, call.operands)):
                raise Declined("planning it would cost more than it saves")
            step = self._planned(lowering.lower, call, key)
        if isinstance(step, Step):
            return step
        if step is VIEW:
            return None
        raise Declined(step)

    def _constants(self, call: Call) -> Any:
        """A key for the arguments other than the arrays that it moves."""
        first, args = call.entry.first, call.args
        others = (
            *args[:first],
            type(args[first]) in (list, tuple),
            *args[first + 1 :],
            call.kwargs,
        )
        return guarded(_core.freeze, others, self._constant_token)

    def _planned(self, lower: Callable[..., Any], *arguments: Any) -> Any:
        if self.limits.is_losing(0, self._planning, self.moved):
            raise Declined("planning it would cost more than it saves")
        start = time.perf_counter()
        step = lower(*arguments)
        self._planning += time.perf_counter() - start
        return step

    def _constant_token(self, x: Any) -> Any:
        if arrays := ARRAYS.get(type(x)):
            arrays.describe(x)
            return indices_token(arrays.library.hosts([self.real(x)])[0])
        return constant_token(x)

    def _record(self, call: Call, step: Step, reads_pending: bool) -> Record:
        arrays, operands = call.arrays, call.operands
        if not reads_pending:
            return Record(step, list(zip(operands, map(arrays.address, operands), strict=True)), 1)
        itemsize = step.dtype.itemsize
        reads = [self._read(arrays, x, itemsize) for x in operands]
        return Record(step, reads, depth_of(reads))

    def _read(self, arrays: Arrays, x: Any, itemsize: int) -> tuple[Any, int]:
        address = arrays.address(x)
        if pending := self._find(arrays, x):
            offset, rest = divmod(address - pending.address, itemsize)
            if x.dtype == pending.dtype and not rest and pending.record.depth < steps.MAX_DEPTH:
                return pending.record, offset
            self.real(x)
        return x, address

    def _reserve(self, arrays: Arrays, step: Step, dtype: Any, record: Record, place: Any) -> Any:
        place = place[2:]
        pooled = place == _RESULT[2:] or place in self.limits.filled_before
        result = arrays.reserve(step.shape, step.strides, dtype, pooled)
        if len(self._pending) % 16 == 15:  # a dead copy's record keeps its sources alive
            self._pending = {key: p for key, p in self._pending.items() if p.owner() is not None}
        owner = arrays.owner(result)
        self._pending[id(owner)] = Pending(arrays, result, owner, record, place)
        return result

    def _new(self, entry: Entry, args: Sequence[Any], kwargs: Any, place: Place) -> Any:
        assert entry.lower
        like = args[0] if args and type(args[0]) in ARRAYS else None
        _core.freeze(([a for a in args if a is not like], kwargs), constant_token)
        arrays, shape, strides, element = guarded(entry.lower, *args, **kwargs)
        arrays.check_state(element)
        host = arrays.library.hosts([element])[0]
        dtype, size = arrays.layout(element).dtype, math.prod(shape)
        if not max(self.limits.least_bytes, 1) <= size * dtype.itemsize <= _MAX_NEW_BYTES:
            raise Declined("it is small, or too large to fill unasked")
        key = (entry, shape, strides, dtype, host.tobytes())
        step = lowering.find(key)
        if not isinstance(step, Step):
            box = written_box(Layout.dense((size,), 0, dtype), Fill(host.tobytes()), (0,))
            step = lowering.keep(key, Step(Plan((size,), (box,)), dtype, (), shape, strides))
        return self._reserve(arrays, step, element.dtype, Record(step, (), 1), place)

    def _assign_call(self, entry: Entry, args: Sequence[Any], kwargs: Any, place: Place) -> Any:
        assert entry.lower
        target, value, result = guarded(entry.lower, *args, **kwargs)
        if not _takes(entry, target) or not self._pending:
            return DECLINED
        self._assign(target, value)
        return result

    def _assign_item(self, x: Any, key: Any, value: Any) -> None:
        self._assign(guarded(x.__getitem__, indexing.with_ellipsis(key)), value)

    def _assign(self, target: Any, value: Any) -> None:
        arrays = ARRAYS[type(target)]
        is_array = ARRAYS.get(type(value)) is arrays
        if not is_array and type(value) not in VALUES:
            raise Declined(f"it assigns a {type(value).__name__}")
        if arrays.tracks((target, value) if is_array else (target,)):
            raise Declined("the assignment needs a gradient")
        arrays.check_state(target)
        arrays.describe(target)
        pending, layout = self._find(arrays, target), arrays.layout(target)
        if not arrays.is_writable(target) or layout.may_overlap or not layout.size:
            raise Declined("the target is empty, read-only or overlaps itself")
        if is_array and value.dtype != target.dtype:
            raise Declined("its arrays differ in dtype")
        if is_array and pending and _is_same_view(arrays, target, value):
            return  # as `x[key] += y` ends
        if pending is None:
            if not (is_array and self._find(arrays, value)):
                raise Declined("neither side is put off")
            if not self._write(target, self.record_of(value), tuple(value.shape)):
                raise Declined("restride cannot write straight to the target")
        else:
            self._overwrite(pending, target, layout, value if is_array else None, value)
            arrays.library.mark_written(target)
        self._count(layout.size * layout.dtype.itemsize, "an assignment")

    def _overwrite(self, pending: Pending, target: Any, x: Layout, array: Any, value: Any) -> None:
        arrays, base = pending.arrays, pending.record
        source, offset = self._read(arrays, target, x.dtype.itemsize)
        if source is not base or (array is not None and self._find(arrays, array) is pending):
            raise Declined("the chain is too long, or both sides are one array")
        x = x._replace(offset=offset)
        if array is None:
            box = written_box(x, Fill(guarded(arrays.element, value, target)), (0,) * x.ndim)
            read: tuple[Any, int] = base, 0
        else:
            arrays.describe(array)
            box = written_box(x, 1, indexing.broadcast_steps(arrays.layout(array), x.shape))
            read = self._read(arrays, array, x.dtype.itemsize)
        step, reads = base.step, [*base.reads, read]
        last = step.boxes[-1] if type(step) is Overwritten else None
        if last and type(step) is Overwritten and box.dst >= last.dst + span(last.loops):
            # One more box of the same step, so that a loop over a batch makes no long chain.
            if array is None:
                reads[-1] = reads[0]
            else:
                box = box._replace(source=len(base.reads))
            step = step._replace(boxes=(*step.boxes, box))
            depth = max(base.depth, depth_of(reads[-1:]))
        else:
            step, reads = Overwritten(step.size, step.dtype, (box,)), [(base, 0), read]
            depth = depth_of(reads)
        pending.record = Record(step, reads, depth)

    def _write(self, out: Any, record: Record, shape: Any) -> bool:
        """Runs a record straight into a real array, if no copy that waits would notice."""
        arrays = ARRAYS[type(out)]
        step = record.step
        if self._find(arrays, out) or tuple(out.shape) != shape or arrays.tracks((out,)):
            return False
        assert isinstance(step, Step)
        target = arrays.target(out)
        if target.dtype != step.dtype or step.strides != dense_strides(shape):
            return False
        low = _core.address(target)
        waiting = [p.record for p in self._pending.values() if p.owner() is not None]
        reads = steps.real_reads([record, *waiting])
        if any(start < low + target.nbytes and low < end for start, end in reads):
            return False
        if self.report:
            self.report.blame("an assignment")
        self._before_writing(record)
        self.run([record], [target])
        arrays.library.mark_written(out)
        return True

    def _before_writing(self, record: Record) -> None:
        """The record is about to be written over a real array."""

    def _tracker(self, arrays: Arrays) -> Any:
        if self._gradients is None:
            self._gradients = arrays.gradients()
        return self._gradients

    def _count(self, nbytes: int, what: Any) -> None:
        self.moved += nbytes
        if self.report and what:
            self.report.note_fused(what)


_RESULT = Place(None, None, "", 0, 0)
_HANDLERS: dict[Role, Callable[..., Any]] = {
    Role.VIEW: LateLedger._view,
    Role.COPY: LateLedger._copy,
    Role.NEW: LateLedger._new,
    Role.ASSIGN: LateLedger._assign_call,
}


def _takes(entry: Entry, x: Any) -> bool:
    """One library's function converts another's array, or refuses it."""
    return type(x) in ARRAYS and entry.library in (None, ARRAYS[type(x)].library.name)


def _is_same_view(arrays: Arrays, a: Any, b: Any) -> bool:
    return arrays.address(a) == arrays.address(b) and arrays.describe(a) == arrays.describe(b)


def _are_of(arrays: Arrays, operands: Sequence[Any]) -> bool:
    return all(ARRAYS.get(cls) is arrays for cls in set(map(type, operands)))


def guarded(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """An error here is the user's to see, but from the library's own run of the call."""
    try:
        return function(*args, **kwargs)
    except Declined:
        raise
    except Exception as error:
        raise Declined(f"restride cannot plan it ({error})") from None


def _nbytes(arrays: Sequence[Any]) -> int:
    return sum(map(attrgetter("nbytes"), arrays))
