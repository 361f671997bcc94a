"""The inverse of a program: each element is read back from a place that the program put it in.

A box is inverted by exchanging its source and its destination. Where an element went to several
places, one of them is kept.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from restride._backends.steps import BlockStep, Pick
from restride._files.convert.recipe import RecipeError
from restride._files.pipeline import FilePlan
from restride._files.store import Member
from restride._graph.lineage import Lineage
from restride._plan.box import Box, Loop, Plan, Shape, is_nested, reach
from restride._plan.compose import OverBudget, compose
from restride._plan.layout import Layout
from restride._plan.simplify import simplify, tidy

_MAX_BOXES = 100_000
_MAX_OVERLAPS = 20_000  # pairs of boxes that are tested for common elements


class Inverse(NamedTuple):
    program: FilePlan
    # Whether it reads every element of the new tensors as it is. If not, some of them are padding,
    # repeats or widened values, and a change to those would be lost.
    is_exact: bool


def invert(
    forward: FilePlan, old: Mapping[str, Member], new: Sequence[tuple[str, Member]]
) -> Inverse:
    """`old` are the inputs to get back, by name. `new` names each output of `forward`."""
    try:
        return _Inverter(forward, new).finish(old)
    except OverBudget:
        raise RecipeError("its pieces overlap in too many ways to be reversed") from None


class _Inverter:
    def __init__(self, forward: FilePlan, new: Sequence[tuple[str, Member]]) -> None:
        self._forward, self._numbers = forward, count()
        self._steps: dict[int, BlockStep] = {}
        self._inputs: dict[int, str] = {}
        self._whole: dict[int, int] = {}  # the forward buffers that are known, by their new numbers
        self._parts: dict[int, list[Box]] = defaultdict(list)  # boxes that restore parts of others
        self._overlaps, self._widens = 0, False
        self._size = sum(math.prod(member.shape) for _, member in new)
        for output, (name, member) in zip(forward.outputs, new, strict=True):
            self._inputs[number := next(self._numbers)] = name
            if member.strides is not None:
                number = self._add(BlockStep(member.layout(number).plan(), member.dtype))
            self._whole[output] = number

    def finish(self, old: Mapping[str, Member]) -> Inverse:
        for number, step in reversed(self._forward.steps.items()):
            if number not in self._whole:
                plan = self._restored(number, step.shape, "an array that it makes on the way")
                self._whole[number] = self._add(BlockStep(plan, step.result_dtype))
            self._undo(step, self._whole[number])
        buffers = {name: number for number, name in self._forward.inputs.items()}
        outputs = [
            self._add(BlockStep(self._restored(buffers[name], member.shape, name), member.dtype))
            for name, member in old.items()
        ]
        lineages = [
            Lineage(self._sources(number), (frozenset(),) * len(self._steps[number].shape))
            for number in outputs
        ]
        program = FilePlan(self._steps, self._inputs, {}, tuple(outputs), None, True, lineages)
        size = sum(math.prod(member.shape) for member in old.values())
        return Inverse(program, size == self._size and not self._widens)

    def _add(self, step: BlockStep) -> int:
        self._steps[number := next(self._numbers)] = step
        return number

    def _sources(self, number: int) -> dict[str, frozenset[np.dtype[Any]]]:
        """The inputs that a buffer is made from, with the types that they are converted to."""
        if number in self._inputs:
            return {self._inputs[number]: frozenset()}
        step = self._steps[number]
        cast = frozenset([] if step.cast is None else [step.cast])
        each = [self._sources(source) for source in step.plan.sources]
        return {name: casts | cast for sources in each for name, casts in sources.items()}

    def _undo(self, step: BlockStep, result: int) -> None:
        """Notes what the step's result, which is in buffer `result`, gives back of its sources."""
        if step.cast is not None:
            if not _holds_every_value(step.dtype, step.cast):
                raise RecipeError(f"it loses data: {step.cast} cannot hold all of {step.dtype}")
            whole = Layout.dense(step.shape, result, step.cast).plan()
            result, self._widens = self._add(BlockStep(whole, step.cast, cast=step.dtype)), True
        boxes: Sequence[Box] = step.plan.boxes
        if pick := step.pick:
            picked = Layout.dense(pick.shape, result, step.dtype)
            indices, firsts = np.unique(pick.indices, return_index=True)
            if len(indices) == step.plan.shape[pick.axis]:
                back = Pick(pick.axis, firsts.astype(np.int64), step.plan.shape)
                result = self._add(BlockStep(picked.plan(), step.dtype, back))
            elif boxes:  # other picks may hold the rest, so each index counts as a box
                boxes = simplify(_picked(boxes[0], picked, pick.axis, indices, firsts))
        for box in boxes:
            if isinstance(box.source, int):
                self._parts[box.source] += _reversed(box, result)

    def _restored(self, buffer: int, shape: Shape, name: str) -> Plan:
        kept = self._disjoint(self._parts[buffer])
        found, size = sum(box.size for box in kept), math.prod(shape)
        if found < size:
            raise RecipeError(f"it loses data: it keeps {found} of the {size} elements of {name}")
        return Plan(shape, simplify(kept))

    def _disjoint(self, boxes: Sequence[Box]) -> list[Box]:
        """Boxes that write the same elements as these, but each element once."""
        if len(boxes) > _MAX_BOXES:
            raise OverBudget
        spans = sorted(map(_written, boxes))
        if all(a[1] < b[0] for a, b in pairwise(spans)):
            return list(boxes)
        kept: list[Box] = []
        waiting = sorted(boxes, key=lambda box: box.size)
        while waiting:
            box = waiting.pop()
            common = self._common(box, kept)
            if common == 0:
                kept.append(box)
            elif common < box.size:
                waiting += _halves(box)
        return kept

    def _common(self, box: Box, others: Sequence[Box]) -> int:
        """How many of the elements that `box` writes are written by `others`."""
        self._overlaps += 1
        if self._overlaps > _MAX_OVERLAPS:
            raise OverBudget
        low, high = _written(box)
        near = [x for x in others if (span := _written(x))[0] <= high and span[1] >= low]
        # WindowRead those elements through the others gives a box for each part that is there.
        reader = Box(0, box.dst, box.dst, tuple([(n, dst, dst) for n, _, dst in box.loops]))
        through = compose(Plan((), (reader,)), {0: Plan((), tuple(near))}, _MAX_BOXES)
        return sum(part.size for part in through.boxes)


def _written(box: Box) -> tuple[int, int]:
    return reach(box.dst, [(n, dst) for n, _, dst in box.loops])


def _reversed(box: Box, source: int) -> Iterator[Box]:
    """One box, or several if it reads overlapping windows."""
    start, at = box.dst, box.src
    kept: list[Loop] = []
    unrolled: list[Loop] = []
    for n, read, write in sorted(tidy(box.loops), reverse=True):
        if read < 0:
            start, at, read, write = start + (n - 1) * write, at + (n - 1) * read, -read, -write
        if read:  # a loop that reads one place again and again adds nothing
            is_apart = is_nested([(n, read), *((m, dst) for m, _, dst in kept)])
            (kept if is_apart else unrolled).append((n, write, read))
    if math.prod(n for n, _, _ in unrolled) > _MAX_BOXES:
        raise OverBudget
    for counters in product(*[range(n) for n, _, _ in unrolled]):
        src, dst = (sum(k * x[i] for k, x in zip(counters, unrolled, strict=True)) for i in (1, 2))
        yield Box(source, start + src, at + dst, tidy(kept))


def _picked(box: Box, picked: Layout, axis: int, indices: Any, places: Any) -> Iterator[Box]:
    """What a pick copies for each of its `indices`, which stand at `places` in its result."""
    if len(indices) > _MAX_BOXES:
        raise OverBudget
    loops = [(n, src, dst) for (n, src, _), dst in zip(box.loops, picked.strides, strict=True)]
    _, src, dst = loops.pop(axis)
    for index, place in zip(indices.tolist(), places.tolist(), strict=True):
        yield Box(box.source, box.src + index * src, place * dst, tuple(loops))


def _halves(box: Box) -> list[Box]:
    (n, src, dst), *inner = box.loops
    return [
        Box(box.source, box.src + k * src, box.dst + k * dst, tidy([(m, src, dst), *inner]))
        for k, m in ((0, n // 2), (n // 2, n - n // 2))
    ]


def _holds_every_value(old: np.dtype[Any], new: np.dtype[Any]) -> bool:
    if old.itemsize > 2 or old.kind == "b":
        # NumPy calls int64 to float64 safe, though it rounds.
        rounds = old.kind in "iu" and new.kind in "fc" and old.itemsize == 8
        return bool(np.can_cast(old, new)) and not rounds
    values = np.arange(256**old.itemsize, dtype=f"u{old.itemsize}").view(old)
    with np.errstate(all="ignore"):
        wide = values.astype(np.float64)
        return np.array_equal(values.astype(new).astype(np.complex128).real, wide, equal_nan=True)
