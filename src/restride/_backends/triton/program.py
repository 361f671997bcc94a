"""Running a schedule's stages in turn on a device."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from restride._backends.interface import Spec, View, layout_of
from restride._backends.targets import check_fit
from restride._backends.triton.passes import Pass
from restride._backends.triton.pieces import Units
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.graph import Cast
from restride._graph.stages import Schedule
from restride._plan.box import Plan, dense_strides, reach
from restride._support.cache import Cache

if TYPE_CHECKING:
    from restride._backends.triton.device import Device

_stores: Cache[Pass] = Cache(256)  # counted in passes


class Program:
    def __init__(self, device: "Device", schedule: Schedule) -> None:
        self._device, self._schedule = device, schedule
        stages, units = schedule.stages, schedule.units
        self._passes = [
            None
            if isinstance(work, Cast)
            else Pass(device, work, Units(dtype.itemsize, _only(units, work), dtype.itemsize))
            for _, work, dtype in stages
        ]
        self._results = schedule.results
        last_reader = {s: i for i, stage in enumerate(stages) for s in stage.work.sources}
        self._expiring: list[list[int]] = [[] for _ in stages]
        for source in last_reader.keys() - set(schedule.outputs):
            self._expiring[last_reader[source]].append(source)
        # Only the last stage writes straight to `out`: an earlier one could be followed by a
        # failed allocation, which would leave some results written and others not.
        self._direct = stages[-1].target if stages and self._passes[-1] else None

    def run(self, arrays: Sequence[Any], outs: Sequence[Any] | None) -> Sequence[Any]:
        device, schedule = self._device, self._schedule
        for x in arrays:  # a kernel that was given a foreign address would end the process
            if not device.holds(x):
                raise ArgumentTypeError(f"an array of {device} cannot meet {_whereabouts(x)}")
        buffers = dict(zip(schedule.units, arrays, strict=True))
        addresses = {number: device.address(x) for number, x in buffers.items()}
        direct = None if outs is None else self._check_targets(arrays, outs)
        with device.selected():
            stream = device.stream()
            for stage, step, expiring in zip(
                schedule.stages, self._passes, self._expiring, strict=True
            ):
                target, work, dtype = stage
                if isinstance(work, Cast):
                    result = self._cast(work, dtype, buffers[work.layout.source])
                elif direct is not None and target == self._direct:
                    result = direct
                else:
                    result = device.empty(work.shape, dtype)
                buffers[target], addresses[target] = result, device.address(result)
                if step:
                    step.run(addresses[target], addresses, stream)
                for number in expiring:
                    del buffers[number]
            results = [buffers[number] for number in schedule.outputs]
            if outs is None:
                return results
            for result, out in zip(results, outs, strict=True):
                if result is not out:
                    self._store(result, out, stream)
                device.mark_written(out)
        return outs

    def _cast(self, work: Cast, dtype: np.dtype[Any], source: Any) -> Any:
        x = work.layout
        unit = self._schedule.units.get(x.source, x.dtype.itemsize)
        dense = x._replace(shape=work.shape, strides=dense_strides(work.shape))
        run = self._device.view(source, View.of(dense, unit))
        return self._device.cast(run, dtype)

    def _check_targets(self, arrays: Sequence[Any], outs: Sequence[Any]) -> Any:
        """Returns the array that the last stage may write in place, if there is one."""
        device = self._device
        spans = []
        for out, result in zip(outs, self._results, strict=True):
            if not device.holds(out):
                raise ArgumentTypeError(
                    f"out must be an array of {device}, not {_whereabouts(out)}"
                )
            device.check_target(out)
            spec = device.describe(out)
            check_fit(spec, result)
            spans.append(_Span(device.address(out), spec))
        if any(a.shares_memory(b) for a, b in combinations(spans, 2)):
            raise ArgumentError("two arrays in out overlap")
        for out, span, number in zip(outs, spans, self._schedule.outputs, strict=True):
            if number == self._direct and span.is_contiguous:
                inputs = (_Span(device.address(x), device.describe(x)) for x in arrays)
                return None if any(map(span.meets, inputs)) else out
        return None

    def _store(self, result: Any, out: Any, stream: int) -> None:
        """Copies a contiguous result to an `out` of any strides."""
        device = self._device
        spec = device.describe(out)
        x, unit = layout_of(spec, 0)
        backwards = [axis for axis, stride in enumerate(x.strides) if stride < 0]
        target = x.flipped(backwards)  # a box's destination steps are positive
        store = _stores.get((device, spec))
        if store is None:
            source = x.dense(x.shape, 0, x.dtype).flipped(backwards)
            plan = Plan(x.shape, (source.box(0, target.strides),))
            store = Pass(device, plan, Units(x.dtype.itemsize, {}, unit))
            _stores.put((device, spec), store, 1)
        store.run(device.address(out) + target.offset * unit, {0: device.address(result)}, stream)


class _Span:
    """Where an array lies in the device's memory."""

    def __init__(self, address: int, spec: Spec) -> None:
        self._address, self._spec = address, spec
        shape, strides, dtype = spec
        self._nbytes = math.prod(shape) * dtype.itemsize
        self._low, last = reach(address, zip(shape, strides, strict=True))
        self._high = last + dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        x, unit = layout_of(self._spec, 0)
        return x.is_contiguous(x.dtype.itemsize // unit)

    def meets(self, other: "_Span") -> bool:
        apart = self._high <= other._low or other._high <= self._low
        return bool(self._nbytes and other._nbytes) and not apart

    def shares_memory(self, other: "_Span") -> bool:
        """Exactly: arrays may interleave. NumPy solves that from addresses, and reads nothing."""
        return self.meets(other) and np.shares_memory(np.asarray(self), np.asarray(other))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        shape, strides, dtype = self._spec
        where = {"data": (self._address, True), "shape": shape, "strides": strides}
        return {**where, "typestr": f"|V{dtype.itemsize}", "version": 3}


def _only(units: dict[int, int], work: Any) -> dict[int, int]:
    return {source: units[source] for source in work.sources if source in units}


def _whereabouts(x: Any) -> str:
    device = getattr(x, "device", None)
    return f"a {type(x).__name__}" + ("" if device is None else f" on {device}")
