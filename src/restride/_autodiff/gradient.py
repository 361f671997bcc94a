"""Derivatives of a schedule, for any library's autograd to call.

Apart from its fill values a schedule is a linear map. So its gradient is that map's transpose, and
the gradient of the gradient is the map again: two classes give every order.
"""

import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride._autodiff.reverse import LibraryAlgebra, Reverse
from restride._backends.interface import Runnable, Spec
from restride._backends.runner import Runner
from restride._graph.stages import Schedule, Stage
from restride._plan.box import Box, Fill, Plan, Shape, reach
from restride._plan.layout import Layout
from restride._plan.work import Rewiring
from restride._support.dtypes import is_inexact

# A compiler's graph can hold a derivative only by its name.
NAMED: "weakref.WeakValueDictionary[str, Derivative]" = weakref.WeakValueDictionary()
_numbers = itertools.count()
_MAX_PARTS = 64
Places = tuple[int, ...]
DerivativePart = tuple["Derivative", Sequence[int]]  # with the positions of its results


def _enrol(derivative: "Derivative") -> str:
    name = f"derivative {next(_numbers)}"
    NAMED[name] = derivative
    return name


class Gradient:
    """From the gradients of the outputs in `carried` to those of the inputs in `wanted`."""

    def __init__(self, schedule: Schedule, specs: Sequence[Spec], wanted: Sequence[int]) -> None:
        self.schedule, self.specs, self.wanted = schedule, specs, wanted
        self.name = _enrol(self)
        # As in the frameworks, a single result depends on every input, even an unread one.
        self.is_lone = len(schedule.outputs) == 1
        self.inputs = [
            Layout(shape, tuple([s // dtype.itemsize for s in strides]), 0, number, dtype)
            for number, (shape, strides, dtype) in zip(schedule.units, specs, strict=True)
        ]
        self._live = {self.inputs[i].source for i in wanted}
        stages = []
        for stage in schedule.stages:
            sources = stage.work.sources
            reads = not sources or self.is_lone or not self._live.isdisjoint(sources)
            if is_inexact(stage.dtype) and reads:
                self._live.add(stage.target)
                stages.append(stage)
        self._stages = stages
        self.carried = [i for i, number in enumerate(schedule.outputs) if number in self._live]
        self._reverses: dict[int, Reverse] | None = None  # planned on first use
        self._parts: dict[Places, DerivativePart] = {}
        self.transposed = Tangent(self)

    @property
    def results(self) -> list[tuple[Shape, np.dtype[Any]]]:
        return [(self.inputs[i].shape, self.inputs[i].dtype) for i in self.wanted]

    def sums(self) -> bool:
        """Whether any element is read more than once, so that its gradient is a sum."""
        self._reverses = self._reverses or self._plan()
        return any(reverse.adds for reverse in self._reverses.values())

    def part(self, given: Places) -> DerivativePart:
        """The gradient from the `given` outputs alone. Inputs that they do not read get none."""
        return _remembered(self._parts, given, self._part)

    def _part(self, given: Places) -> DerivativePart:
        outputs = tuple([self.schedule.outputs[self.carried[i]] for i in given])
        read = set(outputs)
        for stage in reversed(self._stages):
            if stage.target in read:
                # A result that reads nothing, such as an empty slice, counts as reading all.
                is_blank = stage.target in outputs and not stage.work.sources
                read.update(self.schedule.units if is_blank else stage.work.sources)
        places = [k for k, i in enumerate(self.wanted) if self.inputs[i].source in read]
        schedule = Schedule(self.schedule.units, _needed(self.schedule.stages, outputs), outputs)
        return Gradient(schedule, self.specs, [self.wanted[k] for k in places]), places

    def __call__(self, algebra: LibraryAlgebra, grads: Sequence[Any]) -> list[Any]:
        """`grads` are dense."""
        reverses = self._reverses = self._reverses or self._plan()
        outputs = [self.schedule.outputs[i] for i in self.carried]
        known = {_outside(number): grad for number, grad in zip(outputs, grads, strict=True)}

        def gathered(number: int) -> Any:
            reverse = reverses.get(number)
            if reverse is None:
                return known[_outside(number)]
            return reverse.run(algebra, [known[reader] for reader in reverse.readers])

        for target, work, dtype in reversed(self._stages):
            grad = gathered(target)
            is_wanted = not self._live.isdisjoint(work.sources)
            known[target] = work.transpose(algebra, grad, dtype) if is_wanted else grad
        results = []
        for x in [self.inputs[i] for i in self.wanted]:
            grad = gathered(x.source)
            if not x.is_contiguous():
                grad = algebra.strided(grad, -_memory(x)[0], x.shape, x.strides)
            results.append(grad)
        return results

    def _plan(self) -> dict[int, Reverse]:
        reads: dict[int | Fill, list[tuple[int, Box]]] = defaultdict(list)
        for target, work, _ in self._stages:
            for box in work.reads.boxes:
                reads[box.source].append((target, box))
        reverses = {
            x.source: Reverse(reads[x.source], *_memory(x), x.dtype)
            for x in [self.inputs[i] for i in self.wanted]
        }
        for target, work, dtype in self._stages:
            if target in self.schedule.outputs:
                if not reads[target]:
                    continue
                whole = Layout.dense(work.shape, target, dtype).plan().boxes
                reads[target] += [(_outside(target), box) for box in whole]
            reverses[target] = Reverse(reads[target], 0, work.shape, dtype)
        return reverses


class Tangent:
    """From changes in the inputs in `wanted` to the changes in the outputs in `carried`."""

    def __init__(self, gradient: Gradient) -> None:
        self.transposed = gradient
        self.name, self.is_lone = _enrol(self), gradient.is_lone
        self._runner: Runner | None = None
        self._parts: dict[Places, DerivativePart] = {}

    @property
    def results(self) -> list[tuple[Shape, np.dtype[Any]]]:
        results = self.transposed.schedule.results
        return [results[i] for i in self.transposed.carried]

    def part(self, given: Places) -> DerivativePart:
        """The tangent from the `given` inputs alone. Outputs that do not read them get none."""
        return _remembered(self._parts, given, self._part)

    def _part(self, given: Places) -> DerivativePart:
        whole = self.transposed
        part = Gradient(whole.schedule, whole.specs, [whole.wanted[i] for i in given])
        return part.transposed, list(map(whole.carried.index, part.carried))

    def __call__(self, algebra: LibraryAlgebra, tangents: Sequence[Any]) -> list[Any]:
        """`tangents` are dense."""
        gradient = self.transposed
        self._runner = self._runner or Runner(_linear_part(gradient.schedule))
        given = dict(zip(gradient.wanted, tangents, strict=True))
        arrays = [_laid_out(algebra, x, given.get(i)) for i, x in enumerate(gradient.inputs)]
        results = self._runner.execute(algebra.library, arrays)
        return [results[i] for i in gradient.carried]


Derivative = Gradient | Tangent


def _remembered(
    parts: dict[Places, DerivativePart], given: Places, make: Callable[[Places], DerivativePart]
) -> DerivativePart:
    if (part := parts.get(given)) is None:
        if len(parts) >= _MAX_PARTS:
            parts.clear()
        part = parts[given] = make(given)
    return part


def _needed(stages: Sequence[Stage], outputs: Sequence[int]) -> tuple[Stage, ...]:
    needed = set(outputs)
    for stage in reversed(stages):
        if stage.target in needed:
            needed.update(stage.work.sources)
    return tuple([stage for stage in stages if stage.target in needed])


def gradient_of(runner: Runnable, specs: Sequence[Spec], needs: Sequence[bool]) -> Gradient:
    """`needs` says which of the inputs want a gradient. The runner keeps the last answer."""
    key = (specs, needs)
    held = runner.derived
    if held is None or held[0] != key:
        wanted = [i for i, need in enumerate(needs) if need and is_inexact(specs[i][2])]
        held = runner.derived = key, Gradient(runner.schedule, specs, wanted)
    gradient: Gradient = held[1]
    return gradient


def _outside(number: int) -> int:
    """The number under which the caller counts as one more reader of an output."""
    return ~number


def _memory(x: Layout) -> tuple[int, Shape]:
    """The lowest offset of an input, and the shape of a dense buffer that spans it."""
    if x.is_contiguous():
        return 0, x.shape
    low, high = reach(0, x.axes)
    return low, (high - low + 1,)


class _WithoutFills(Rewiring):
    def plan(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        boxes = [_zeros(box) if isinstance(box.source, Fill) else box for box in plan.boxes]
        return Plan(plan.shape, tuple(boxes))


def _linear_part(schedule: Schedule) -> Schedule:
    """Fill values and whole numbers do not change when an input changes slightly."""
    stages = []
    for target, work, dtype in schedule.stages:
        if is_inexact(dtype):
            work = work.rewired(_WithoutFills(), dtype)
        else:
            whole = Layout.dense(work.shape, 0, dtype).plan().boxes
            work = Plan(work.shape, tuple(map(_zeros, whole)))
        stages.append(Stage(target, work, dtype))
    return schedule._replace(stages=tuple(stages))


def _zeros(box: Box) -> Box:
    return Box(Fill(), 0, box.dst, tuple([(count, 0, dst) for count, _, dst in box.loops]))


def _laid_out(algebra: LibraryAlgebra, x: Layout, tangent: Any) -> Any:
    """The tangent, or zeros, with the strides that the schedule was planned for."""
    if tangent is not None and x.is_contiguous():
        return tangent
    low, shape = _memory(x)
    result = algebra.zeros(shape, x.dtype)
    if x.size:
        result = algebra.strided(result, -low, x.shape, x.strides)
    if tangent is not None:
        result[...] = tangent
    return result
