"""Running a schedule's stages in turn on a device."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from restride._backends.interface import Spec, View, layout_of
from restride._backends.loop import StageLoop, kernels_for
from restride._backends.targets import check_fit
from restride._backends.triton.device import Device
from restride._backends.triton.passes import Pass
from restride._backends.triton.pieces import Units
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.stages import Schedule
from restride._plan.box import Plan, dense_strides, reach
from restride._plan.cast import Cast
from restride._plan.lookup import Lookup
from restride._support.cache import Cache

_stores: Cache[Pass] = Cache(256)  # counted in passes


class _Launches:
    """A stage that Triton's kernels run."""

    def __init__(
        self, device: Device, units: Mapping[int, int], work: Plan | Lookup, dtype: np.dtype[Any]
    ) -> None:
        self._device, self._shape, self._dtype = device, work.shape, dtype
        self.sources = work.sources
        own = {source: units[source] for source in self.sources if source in units}
        self._pass = Pass(device, work, Units(dtype.itemsize, own, dtype.itemsize))

    def make(self, buffers: Mapping[int, Any], out: Any, stream: int) -> Any:
        device = self._device
        if out is None:
            out = device.empty(self._shape, self._dtype)
        addresses = {source: device.address(buffers[source]) for source in self.sources}
        self._pass.run(device.address(out), addresses, stream)
        return out


class _DeviceCast:
    def __init__(
        self, device: Device, units: Mapping[int, int], work: Cast, dtype: np.dtype[Any]
    ) -> None:
        self._device, self._dtype, self.sources = device, dtype, work.sources
        x = work.layout._replace(shape=work.shape, strides=dense_strides(work.shape))
        self._view = View.of(x, units.get(x.source, x.dtype.itemsize))

    def make(self, buffers: Mapping[int, Any], out: Any, stream: int) -> Any:
        run = self._device.view(buffers[self.sources[0]], self._view)
        return self._device.cast(run, self._dtype)


_KERNELS: Mapping[type, Any] = {Plan: _Launches, Lookup: _Launches, Cast: _DeviceCast}


class DeviceStages:
    def __init__(self, device: Device, schedule: Schedule) -> None:
        self._device, self._schedule, self._results = device, schedule, schedule.results
        table = {kind: partial(make, device, schedule.units) for kind, make in _KERNELS.items()}
        kernels = kernels_for(schedule, table)
        self._loop = StageLoop(schedule, kernels)
        # Only the last stage writes straight to `out`: an earlier one could be followed by a
        # failed allocation, which would leave some results written and others not.
        self._direct = next(reversed(kernels), None)

    def run(self, arrays: Sequence[Any], outs: Sequence[Any] | None) -> Sequence[Any]:
        device = self._device
        for x in arrays:  # a kernel that was given a foreign address would end the process
            if not device.holds(x):
                raise ArgumentTypeError(
                    f"an array of {device} cannot be mixed with {_whereabouts(x)}"
                )
        direct = None if outs is None else self._check_targets(arrays, outs)

        def make(target: int, kernel: Any, buffers: Mapping[int, Any]) -> Any:
            return kernel.make(buffers, direct if target == self._direct else None, stream)

        with device.selected():
            stream = device.stream()
            results = self._loop.run(arrays, make)
            if outs is None:
                return results
            for result, out in zip(results, outs, strict=True):
                if result is not out:
                    self._store(result, out, stream)
                device.mark_written(out)
        return outs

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
            spans.append(_DeviceSpan(device.address(out), spec))
        if any(a.shares_memory(b) for a, b in combinations(spans, 2)):
            raise ArgumentError("two arrays in out overlap")
        for out, span, number in zip(outs, spans, self._schedule.outputs, strict=True):
            if number == self._direct and span.is_contiguous:
                inputs = (_DeviceSpan(device.address(x), device.describe(x)) for x in arrays)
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


class _DeviceSpan:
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

    def meets(self, other: "_DeviceSpan") -> bool:
        apart = self._high <= other._low or other._high <= self._low
        return bool(self._nbytes and other._nbytes) and not apart

    def shares_memory(self, other: "_DeviceSpan") -> bool:
        """Exact, even for arrays that interleave. NumPy uses the addresses, and reads no memory."""
        return self.meets(other) and np.shares_memory(np.asarray(self), np.asarray(other))

    @property
    def __array_interface__(self) -> dict[str, Any]:
        shape, strides, dtype = self._spec
        where = {"data": (self._address, True), "shape": shape, "strides": strides}
        kind = f"|V{dtype.itemsize}"  # NumPy 2.1.0 crashes on it without the optional "descr"
        return {**where, "typestr": kind, "descr": [("", kind)], "version": 3}


def _whereabouts(x: Any) -> str:
    device = getattr(x, "device", None)
    return f"a {type(x).__name__}" + ("" if device is None else f" on {device}")
