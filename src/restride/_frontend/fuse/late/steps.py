"""One copy as a plan on its operands, and a chain of such copies as something to run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from restride import _core
from restride._backends.interface import Host
from restride._backends.runner import Runner
from restride._graph.graph import Buffer, Input
from restride._graph.stages import Schedule, schedule
from restride._libraries.numpy import NUMPY
from restride._plan.box import Box, Fill, Loop, Plan, Shape, is_nested, reach, span
from restride._plan.computed import Computed, reads_of
from restride._plan.layout import Layout
from restride._plan.simplify import tidy
from restride._plan.work import Rewiring, Work
from restride._support.cache import Cache

MAX_DEPTH = 40  # copies in one chain: composing takes time as the square of this
_BYTE = np.dtype(np.uint8)
_runners: Cache[Runner] = Cache(64 << 20)


@dataclass(eq=False, slots=True)
class Step:
    """A call that copies. Source i of `work` counts elements from the first of operand i."""

    work: Work  # in the order of the result's memory
    dtype: np.dtype[Any]
    reaches: Sequence[tuple[int, int]]  # the bytes that each operand spans, from its first element
    shape: Shape = ()
    strides: Shape = ()  # the result's, in elements
    gradient: Any = None  # what `gradients` needs, where an operand wants one
    dtypes: Sequence[np.dtype[Any]] | None = None  # of the operands, if it computes
    size: int = field(init=False)
    _counts: Sequence[int] | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.size = math.prod(self.work.shape)

    @property
    def counts(self) -> Sequence[int]:
        """For each operand, how many different elements it reads at the least."""
        if self._counts is None:
            self._counts = _counts_of(self.work, self.dtype, len(self.reaches))
        return self._counts

    @property
    def weight(self) -> int:
        """Roughly the bytes that it holds."""
        return 1000 + self.work.weight + 400 * len(self.reaches)


class Overwritten(NamedTuple):
    """Operand 0 with boxes written over it. Box i reads a fill value or operand i + 1."""

    size: int
    dtype: np.dtype[Any]
    boxes: tuple[Box, ...]  # in order, and each beyond the end of the one before

    @property
    def dtypes(self) -> None:
        return None

    @property
    def counts(self) -> Sequence[int]:
        return _counts_of(self.work, self.dtype, len(self.boxes) + 1)

    @property
    def reaches(self) -> list[tuple[int, int]]:
        whole = (0, self.size * self.dtype.itemsize)
        return [whole] + [byte_reach(box.loops, self.dtype, box.src) for box in self.boxes]

    @property
    def work(self) -> Plan:
        boxes, at = [], 0
        for box in self.boxes:
            boxes += [_kept(at, [(box.dst - at, 1, 1)]), box]
            for i, (count, _, step) in enumerate(box.loops):
                inner = span(box.loops[i + 1 :])
                gap = [(count - 1, step, step), (step - inner, 1, 1)]
                boxes.append(_kept(box.dst + inner, [*box.loops[:i], *gap]))
            at = box.dst + span(box.loops)
        boxes.append(_kept(at, [(self.size - at, 1, 1)]))
        return Plan((self.size,), tuple([box for box in boxes if box.size]))


def _counts_of(work: Any, dtype: np.dtype[Any], operands: int) -> list[int]:
    counts = [0] * operands
    for box in Computed.of(work, dtype).boxes if work.composes else ():
        for (source, _, pick), _, steps in reads_of(box):
            axes = [(loop[0], step) for loop, step in zip(box.loops, steps, strict=True) if step]
            if type(source) is int and not pick and is_nested(axes):
                counts[source] = max(counts[source], math.prod([count for count, _ in axes]))
    return counts


def dtypes_of(step: Step | Overwritten) -> Iterable[np.dtype[Any]]:
    """Of its operands. It may go on after the last."""
    return step.dtypes or repeat(step.dtype)


def _kept(start: int, loops: Sequence[Loop]) -> Box:
    return Box(0, start, start, tuple([(count, step, step) for count, _, step in loops]))


def written_box(target: Layout, source: int | Fill, steps: Shape) -> Box:
    """The box that writes a view, reading its source with those steps. Its loops run forwards."""
    src, dst, loops = 0, target.offset, []
    for (count, stride), step in zip(target.axes, steps, strict=True):
        if stride < 0:
            src, dst = src + (count - 1) * step, dst + (count - 1) * stride
            step, stride = -step, -stride
        loops.append((count, step, stride))
    return Box(source, src, dst, tidy(loops))


def byte_reach(axes: Any, dtype: np.dtype[Any], start: int = 0) -> tuple[int, int]:
    low, high = reach(start, axes)
    return low * dtype.itemsize, (high + 1) * dtype.itemsize


class Record(NamedTuple):
    """A copy that is not made yet. It reads records, each at an offset in elements, and real
    arrays, each at an address."""

    step: Step | Overwritten
    reads: Sequence[tuple[Any, int]]
    depth: int
    places: list[Any] | None = None  # a calculation's line, until it has had its turn to warn


def depth_of(reads: Sequence[tuple[Any, int]]) -> int:
    depth = 0
    for x, _ in reads:
        if type(x) is Record and x.depth > depth:
            depth = x.depth
    return depth + 1


def real_reads(records: Sequence[Record]) -> list[tuple[int, int]]:
    """The first byte and the end of each read of an array, by these records or those they read."""
    return [
        (at + low, at + high)
        for step, reads, _, _ in _core.in_order(records)
        for (source, at), (low, high) in zip(reads, step.reaches, strict=True)
        if type(source) is not Record
    ]


def prepare(records: Sequence[Record]) -> tuple[Runner, list[Host]]:
    """What makes these copies, and its inputs."""
    # Reads that overlap become one input, so that their boxes can merge. Others stay apart, so that
    # one plan serves crops at any offsets.
    hosts: list[Host] = []
    return runner_for(*_core.flatten(records, hosts, True, None)), hosts


def execute(runner: Runner, hosts: Sequence[Host], targets: Sequence[Host]) -> None:
    """A contiguous target may be flat."""
    if runner.only and _core.writes_directly(targets[0], hosts):
        runner.only.run(targets[0], hosts)
    else:
        pairs = zip(targets, runner.schedule.results, strict=True)
        runner.execute(NUMPY, hosts, [x.reshape(shape) for x, (shape, _) in pairs])


def runner_for(nodes: tuple[Any, ...], outputs: tuple[int, ...]) -> Runner:
    key = nodes, outputs
    runner = _runners.get(key)
    if runner is None:
        runner = Runner(plan(nodes, outputs))
        steps = sum(getattr(node[0], "weight", 0) + 500 * len(node) for node in nodes)
        _runners.put(key, runner, runner.weight + steps)
    return runner


def plan(nodes: Sequence[Any], outputs: Sequence[int]) -> Schedule:
    """A node is a step and its reads: of input n, or of node ~n, each with an offset."""
    dtypes = {
        n: dtype
        for step, *reads in nodes
        for (n, _), dtype in zip(reads, dtypes_of(step), strict=False)
        if n >= 0
    }
    count = max(dtypes, default=-1) + 1
    inputs = [dtypes.get(n, _BYTE) for n in range(count)]
    buffers = [Buffer(Input(dtype.itemsize), dtype) for dtype in inputs]
    for step, *reads in nodes:
        places = [(n if n >= 0 else count + ~n, offset) for n, offset in reads]
        buffers.append(Buffer(step.work.rewired(_Placing(places), step.dtype), step.dtype))
    results = [buffers[count + i] for i in outputs]
    layouts = [
        Layout.dense(result.origin.shape, count + i, result.dtype)  # type: ignore[union-attr]
        for i, result in zip(outputs, results, strict=True)
    ]
    return schedule(buffers, layouts)


class _Placing(Rewiring):
    """Operand i is read from buffer `places[i][0]`, starting at offset `places[i][1]`."""

    def __init__(self, places: Sequence[tuple[int, int]]) -> None:
        self._places = places

    def view(self, layout: Layout) -> Layout:
        source, offset = self._places[layout.source]
        return layout._replace(source=source, offset=layout.offset + offset)

    def plan(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        places = self._places
        boxes = [
            box
            if isinstance(box.source, Fill)
            else Box(places[box.source][0], box.src + places[box.source][1], *box[2:])
            for box in plan.boxes
        ]
        return Plan(plan.shape, tuple(boxes))
