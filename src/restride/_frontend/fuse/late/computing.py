"""The ledger's part for casts, arithmetic and indices that arrive with the call."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.compute import Compute, NeedsLibrary
from restride._backends.interface import Host
from restride._frontend.fuse.late import batches, calculations, indexing, lowering, picks, steps
from restride._frontend.fuse.late.arrays import ARRAYS, Arrays, Declined
from restride._frontend.fuse.late.calculations import NUMPY_NUMBERS, Calculation
from restride._frontend.fuse.late.ledger import LateLedger, guarded
from restride._frontend.fuse.late.lowering import Call, constant_token
from restride._frontend.fuse.late.picks import BY_KEY, PICKINGS, Picking
from restride._frontend.fuse.late.replay import replay
from restride._frontend.fuse.late.steps import Record, Step, depth_of
from restride._frontend.fuse.late.warned import Warned
from restride._frontend.fuse.pacing import Limits
from restride._frontend.fuse.report import Report
from restride._frontend.fuse.watch.calls import Entry
from restride._frontend.fuse.watch.ledger import DECLINED
from restride._frontend.fuse.watch.sites import Place
from restride._graph.stages import Schedule
from restride._libraries.operations import FORMS, Form, Operation
from restride._libraries.rules import NUMBERS, state_of

_FEW_INDICES = 4  # a list this short, such as an order of channels, is planned as boxes
_MAX_UNCHECKED = 200  # steps that may warn; they keep their sources alive


class ComputingLedger(LateLedger):
    keeps_strides = False  # whether the function's own strides reach its caller

    def __init__(self, limits: Limits, report: Report | None = None, tracks: bool = True) -> None:
        super().__init__(limits, report, tracks)
        self._warned: Warned | None = None
        self._has_stacks = False

    def call(
        self, entry: Entry | None, callee: Any, args: Sequence[Any], kwargs: Any, place: Place
    ) -> Any:
        answer = DECLINED
        if form := FORMS.get(id(callee)):
            answer = self._try(ComputingLedger._call_form, form, args, kwargs, place)
        elif picking := PICKINGS.get(id(callee)):
            answer = self._try(ComputingLedger._call_picking, picking, args, kwargs, place)
        if answer is DECLINED:
            answer = LateLedger.call(self, entry, callee, args, kwargs, place)
        if self.report and answer is not DECLINED:
            self.report.reason = None
        return answer

    def operate(self, operation: Operation, operands: Sequence[Any], place: Place) -> Any:
        return self._try(ComputingLedger._calculate, operation, operands, place, None)

    def settle(self, last: bool = False) -> None:
        super().settle(last)
        self._check_for_warnings()

    def record_of(self, x: Any) -> Record:
        record = super().record_of(x)
        if self._warned:
            self._warned.note_computed(record)
        return record

    def run(self, records: Sequence[Record], targets: Sequence[Host]) -> None:
        if self._warned:
            for record in records:
                self._warned.note_computed(record)
        try:
            is_batch = self._has_stacks and len(records) == 1
            if is_batch and (kernel := batches.run_batch(records[0], targets[0])):
                if self.report:
                    self.report.note_pass(
                        Schedule.of(kernel.work, kernel.dtype, dict.fromkeys(kernel.sources, 1))
                    )
                    self.report.remarks.append("The boxes of a stack are shown for its last item.")
            else:
                super().run(records, targets)
        except NeedsLibrary:
            if self.report:
                self.report.note_replayed()
            for target, values in zip(targets, list(map(replay, records)), strict=True):
                target[...] = values.reshape(target.shape)

    def _check_for_warnings(self) -> None:
        for record in self._warned.unchecked() if self._warned else ():
            runner, hosts = steps.prepare([record])
            self._warned.note_computed(record)  # type: ignore[union-attr]
            try:
                if not isinstance(runner.only, Compute):
                    raise NeedsLibrary
                runner.only.run(None, hosts)
            except NeedsLibrary:
                replay(record)

    def _before_writing(self, record: Record) -> None:
        if self._warned:
            self._warned.note_computed(record)
            self._check_for_warnings()

    def _step(self, call: Call) -> Step | None:
        if id(call.entry.function) in batches.JOINS and len(call.operands) > 1:
            constants = self._constants(call)
            if step := batches.stacked(call, constants, super()._step):
                self._has_stacks = True
                return step
        return super()._step(call)

    def _call_form(self, form: Form, args: Sequence[Any], kwargs: Any, place: Place) -> Any:
        try:
            operation, operands = form.read(form.operation, *args, **kwargs)
        except TypeError:
            raise Declined("it has options that restride leaves to the library") from None
        if operation.name == "cast":
            x, options = operands[0], len(args) + len(kwargs) - 1
            if type(x) not in ARRAYS or (type(x) is np.ndarray and not options):
                return DECLINED
            guarded(_core.freeze, operation[2:4], constant_token)  # declines what may hide code
            if operation.function is np.asarray and type(x) is np.ndarray and options == 1:
                wanted = args[1] if len(args) > 1 else kwargs.get("dtype")
                if wanted is x.dtype or wanted is x.dtype.type:
                    return x
        return self._calculate(operation, operands, place, form.library)

    def _calculate(
        self, operation: Operation, operands: Sequence[Any], place: Place, library: str | None
    ) -> Any:
        arrays: Arrays | None = None
        key: list[Any] = [operation]
        given, nbytes, reads_pending = [], 0, False
        for x in operands:
            own = ARRAYS.get(type(x))
            if own is None:
                if type(x) not in NUMBERS and type(x) not in NUMPY_NUMBERS:
                    return DECLINED
                key.append(type(x))
                continue
            if arrays is None:
                own.check_state(x)
            elif own is not arrays:
                return DECLINED
            arrays = own
            key.append(own.describe(x))
            given.append(x)
            nbytes += x.nbytes
            reads_pending = reads_pending or self._find(own, x) is not None
        if arrays is None or (library and library != arrays.library.name):
            return DECLINED
        if not reads_pending and (operation.returning or nbytes < self.limits.least_bytes // 4):
            raise Declined("it is small, or writes to an array that is already there")
        if arrays.tracks(given):
            raise Declined("the library gives it its gradient")
        key.append(state_of(arrays.library))
        found = tuple(key)
        try:
            step = lowering.find(found)
        except TypeError:  # an option that has no hash
            return DECLINED
        step = step or self._planned(calculations.lower, arrays, operation, operands, found)
        if type(step) is not Calculation:
            raise Declined(step)
        if step.may_reorder and self.keeps_strides:
            raise Declined("its strides depend on whether NumPy reuses an operand")
        if operation.returning:
            self._check_target(arrays, operands)
        record = self._record_calculation(step, operands, place)
        if operation.returning:
            result = self._update(arrays, operands[0], record, place)
        else:
            result = self._reserve(arrays, step, step.own_dtype, record, place)
        self._count(step.size * step.dtype.itemsize, operation.name)
        return result

    def _record_calculation(
        self, step: Calculation, operands: Sequence[Any], place: Place
    ) -> Record:
        arrays, reads = step.arrays, []
        is_numpy = arrays.library.name == "numpy"
        for x, layout in zip(operands, step.layouts, strict=True):
            if type(x) in ARRAYS:
                reads.append(self._read(arrays, x, layout.dtype.itemsize))
                continue
            if not (step.rule.takes(x) if type(x) in NUMBERS else is_numpy):
                raise Declined("the library converts that number in a way of its own")
            number = np.array(x, layout.dtype)
            reads.append((number, _core.address(number)))
        record = Record(step, reads, depth_of(reads), [place])
        if is_numpy:
            if self._warned is None:
                self._warned = Warned()
            elif len(self._warned.waiting) > _MAX_UNCHECKED:
                self._check_for_warnings()
            self._warned.admit(record)
        return record

    def _check_target(self, arrays: Arrays, operands: Sequence[Any]) -> None:
        target, *others = operands
        pending = self._find(arrays, target) if type(target) in ARRAYS else None
        if pending is None or not arrays.is_writable(target):
            raise Declined("it writes to an array that is already there, or is read-only")
        if pending.dtype != target.dtype or pending.record.depth >= steps.MAX_DEPTH - 1:
            raise Declined("the chain is too long")
        for x in others:
            if type(x) in ARRAYS and x is not target and self._find(arrays, x) is pending:
                raise Declined("an operand overlaps its target")

    def _update(self, arrays: Arrays, target: Any, record: Record, place: Place) -> Any:
        """A write in place to an array that is not filled yet."""
        step: Any = record.step
        pending: Any = self._find(arrays, target)
        layout = step.layouts[0]
        if step.size == pending.record.step.size and min(layout.strides) >= 0:
            pending.record = record
        else:
            value = self._reserve(arrays, step, step.own_dtype, record, place)
            self._overwrite(pending, target, layout, value, value)
        arrays.library.mark_written(target)
        return target

    def _index(self, x: Any, key: Any, place: Place) -> Any:
        if indexing.is_basic(key):
            return super()._index(x, key, place)
        basic, axis, indices = indexing.split_pick(key, x.ndim, ARRAYS)
        arrays = ARRAYS[type(x)]
        if type(indices) is list:
            if len(indices) <= _FEW_INDICES:
                return super()._index(x, key, place)
            indices = arrays.library.wrap(guarded(np.array, indices, np.int64), ())
        elif (
            type(indices) is np.ndarray and type(x) is not np.ndarray and indices.dtype == np.int64
        ):
            indices = arrays.library.wrap(self.real(indices).copy(), ())
        view = guarded(x.__getitem__, basic)
        return self._pick(BY_KEY, view, indices, axis, place)

    def _call_picking(
        self, picking: Picking, args: Sequence[Any], kwargs: Any, place: Place
    ) -> Any:
        x, indices, axis = guarded(picking.read, *args, **kwargs)
        if type(x) not in ARRAYS or picking.library != ARRAYS[type(x)].library.name:
            return DECLINED
        return self._pick(picking, x, indices, axis, place)

    def _pick(self, picking: Picking, x: Any, indices: Any, axis: Any, place: Place) -> Any:
        arrays = ARRAYS[type(x)]
        if ARRAYS.get(type(indices)) is not arrays:
            raise Declined("its indices are not an array of the same library")
        arrays.check_state(x)
        if arrays.tracks((x,)):
            raise Declined("the library sums its gradient in an order of its own")
        step = picks.step_for(arrays, picking, x, self.real(indices), axis)
        nbytes = step.size * step.dtype.itemsize
        if nbytes < self.limits.least_bytes and not self._find(arrays, x):
            raise Declined("it is small")
        reads = [self._read(arrays, x, step.dtype.itemsize), (indices, arrays.address(indices))]
        result = self._reserve(arrays, step, x.dtype, Record(step, reads, depth_of(reads)), place)
        self._count(nbytes, "indexing")
        return result
