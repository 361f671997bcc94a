"""Work whose boxes compute their elements, and fusing it with the plans around it.

A computed box is a `Box` whose source is a `Formula`. It has an offset and steps for each operand.
They are packed into single integers, a signed digit for each operand. Composing and simplifying
only add source offsets and multiply them by counts, so they work on such boxes unchanged.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from restride._errors import TraceError
from restride._plan.box import Box, Fill, Plan, Shape, dense_strides
from restride._plan.compose import Cutter, OverBudget
from restride._plan.formula import (
    MAX_CORE_INSTRUCTIONS,
    MAX_OPERANDS,
    Formula,
    Instruction,
    Operand,
    Pick,
    for_core,
)
from restride._plan.layout import Layout
from restride._plan.locate import Locator
from restride._plan.simplify import simplify, tidy
from restride._plan.work import Rewiring

_BITS = 72  # in a digit: an offset has at most 64
_HALF, _MASK = 1 << (_BITS - 1), (1 << _BITS) - 1
_MOST_EXPANDED = 6  # instructions of the core for one of a formula
_PRINTED_BOXES = 20

# A box whose source is a Formula. `Box` itself declares only the sources of plans.
ComputedBox = Any


def pack(digits: Iterable[int]) -> int:
    return sum([digit << (_BITS * i) for i, digit in enumerate(digits) if digit])


def unpack(packed: int, count: int) -> list[int]:
    digits = []
    for _ in range(count):
        packed += _HALF
        digits.append((packed & _MASK) - _HALF)
        packed >>= _BITS
    return digits


class Read(NamedTuple):
    """Where a box reads one operand."""

    operand: Operand
    src: int
    steps: Shape  # for each loop


def reads_of(box: ComputedBox) -> list[Read]:
    operands = box.source.operands
    count = len(operands)
    steps = [unpack(src, count) for _, src, _ in box.loops]
    columns = zip(*steps, strict=True) if steps else [()] * count
    return list(map(Read, operands, unpack(box.src, count), columns))


def box_of(
    reads: Sequence[Read], instructions: Sequence[Instruction], dst: int, loops: Sequence[Any]
) -> ComputedBox:
    """`loops` has a count first and an output step last, for each of the reads' steps."""
    formula: Any = Formula(tuple([read.operand for read in reads]), tuple(instructions))
    steps = map(pack, zip(*[read.steps for read in reads], strict=True))
    packed = [(loop[0], step, loop[-1]) for loop, step in zip(loops, steps, strict=True)]
    return Box(formula, pack([read.src for read in reads]), dst, tidy(packed))


class Computed(NamedTuple):
    """The `Work` for casts, arithmetic and indices that arrive with the call."""

    shape: Shape
    boxes: tuple[ComputedBox, ...]
    warns: bool = False  # whether its library reports an overflow or a division by zero

    @staticmethod
    def whole(
        shape: Shape, reads: Sequence[Read], instructions: Sequence[Instruction], warns: bool
    ) -> "Computed":
        """One formula for all elements. The reads have a step for each axis."""
        loops = list(zip(shape, dense_strides(shape), strict=True))
        boxes = () if 0 in shape else (box_of(reads, instructions, 0, loops),)
        return Computed(shape, boxes, warns)

    @staticmethod
    def of(work: "Plan | Computed", dtype: np.dtype[Any]) -> "Computed":
        if isinstance(work, Computed):
            return work
        boxes: Any = work.boxes
        formulas: Any = {box.source: Formula((Operand(box.source, dtype),)) for box in boxes}
        return Computed(
            work.shape, tuple([Box(formulas[b.source], b.src, b.dst, tidy(b.loops)) for b in boxes])
        )

    @property
    def sources(self) -> list[int]:
        found = [operand.source for box in self.boxes for operand in box.source.operands]
        return [source for source in dict.fromkeys(found) if type(source) is int]

    @property
    def weight(self) -> int:
        operands = [operand for box in self.boxes for operand in box.source.operands]
        tables = {x.source.data for x in operands if isinstance(x.source, Fill)}
        return 600 * len(self.boxes) + 400 * len(operands) + sum(map(len, tables))

    @property
    def reads(self) -> Any:
        """Itself: a scheduler fuses it with what reads it, as it does a plan."""
        return self

    @property
    def composes(self) -> bool:
        return True

    @property
    def reorders(self) -> bool:
        return False

    def read_for(self, at: object) -> NoReturn:
        raise TraceError("arithmetic gives an element no single origin")

    def written_from(self, at: int) -> NoReturn:
        self.read_for(at)

    def transpose(self, algebra: object, grad: object, dtype: object) -> NoReturn:
        raise TraceError("only the array's library gives arithmetic a gradient")

    def with_shape(self, shape: Shape) -> "Computed":
        return self._replace(shape=shape)

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Computed":
        work: Computed = change.computed(self, dtype)
        return work

    def moved(self, change: Rewiring) -> "Computed":
        """With each operand's source and offset changed as a view's would be."""
        boxes = []
        for formula, src, dst, loops in self.boxes:
            operands, shifts = list(formula.operands), [0] * len(formula.operands)
            for i, (source, dtype, pick) in enumerate(formula.operands):
                if type(source) is int:
                    x = change.view(Layout((), (), 0, source, dtype))
                    operands[i], shifts[i] = Operand(x.source, dtype, pick), x.offset
            moved = formula._replace(operands=tuple(operands))
            boxes.append(Box(moved, src + pack(shifts), dst, loops))
        return self._replace(boxes=tuple(boxes))

    def restated(self, add: object, dtype: object) -> "Computed":
        return self

    def describe(self, names: Mapping[int, str]) -> list[str]:
        count = len(self.boxes)
        lines = [f"{count} computed box{'' if count == 1 else 'es'}"]
        for box in self.boxes[:_PRINTED_BOXES]:
            operands = [
                "constant" if isinstance(x.source, Fill) else f"{names[x.source]}[{src}]"
                for x, src, _ in reads_of(box)
            ]
            loops = " ".join(f"{n}x(>{dst})" for n, _, dst in box.loops)
            lines.append(f"  [{box.dst}] = {box.source.text(operands)} {loops}".rstrip())
        return lines + ["  ..."] * (count > _PRINTED_BOXES)


def compose_computed(
    outer: Computed, inners: Mapping[int, Computed], budget: float = math.inf
) -> Computed:
    """As `compose`. Each inner formula takes the place of the operand that read its result."""
    cutter = Cutter(budget)
    locators = {source: Locator(work.boxes) for source, work in inners.items()}
    waiting, boxes = list(outer.boxes), []
    while waiting:
        box = waiting.pop()
        for i, operand in enumerate(box.source.operands):
            if operand.source in locators:
                waiting += _read_through(box, i, locators[operand.source], cutter)
                break
        else:
            boxes.append(box)
        if len(boxes) + len(waiting) > 4 * budget:
            raise OverBudget
    result = simplify(boxes) if len(boxes) > 1 else tuple(boxes)
    if len(result) > budget:
        raise OverBudget
    return Computed(outer.shape, result, any(work.warns for work in (outer, *inners.values())))


def _read_through(box: ComputedBox, i: int, locator: Locator, cutter: Cutter) -> Iterator[Any]:
    """The box, cut where operand i passes from one inner box to another."""
    formula: Formula = box.source
    count, pick = len(formula.operands), formula.operands[i].pick
    if any(x.pick and x.pick.index == i for x in formula.operands):
        raise OverBudget  # indices are read from memory
    # The cutter carries the other offsets in the destination: digit 0 marks a pick's axis, digit 1
    # is the real destination, and the operands follow.
    loops = [
        (n, unpack(src, i + 1)[i], (dst + (src << _BITS)) << _BITS) for n, src, dst in box.loops
    ]
    if pick and pick.length > 1:
        loops.append((pick.length, pick.step, 1))
    reader = Box(0, unpack(box.src, i + 1)[i], (box.dst + (box.src << _BITS)) << _BITS, (*loops,))
    for inner in locator.candidates(reader):
        inner_formula: Any = inner.source
        both = Formula(formula.operands + inner_formula.operands)
        for _, src, carried, cut in cutter.read_through(reader, inner):
            marked = [loop for loop in cut if loop[2] & _MASK]
            if pick and [loop[0] for loop in marked] != [pick.length] * (pick.length > 1):
                raise OverBudget  # the picked axis does not lie in one inner box
            parts = [
                _merged(*part, count)
                for part in [(1, src, carried), *[loop for loop in cut if loop not in marked]]
            ]
            (_, start, dst), *steps = parts
            reads = reads_of(Box(both, start, dst, (*steps,)))  # type: ignore[arg-type]
            along = unpack(marked[0][1] if marked else 0, len(reads) - count)
            for k, step in enumerate(along, count):
                reads[k] = _with_pick(reads[k], count, pick, step, inner_formula)
            yield _substituted(reads, formula, i, inner_formula, dst, steps)


def _merged(count: int, inner: int, carried: int, outer_operands: int) -> tuple[int, int, int]:
    """A loop or a start from the cutter, with the offsets of both formulas in its source."""
    dst = (carried >> _BITS) & _MASK
    return count, (carried >> 2 * _BITS) + (inner << _BITS * outer_operands), dst


def _with_pick(read: Read, shift: int, pick: Pick | None, step: int, inner: Formula) -> Read:
    """An inner operand among the outer's. It takes the outer pick if it moves along that axis."""
    own = read.operand.pick
    if pick and step:
        if own or any(
            x.pick and inner.operands[x.pick.index] == read.operand for x in inner.operands
        ):
            raise OverBudget  # an operand has one pick, and indices have none
        own = pick._replace(step=step)
    elif own:
        own = own._replace(index=own.index + shift)
    return Read(read.operand._replace(pick=own), *read[1:]) if own else read


def _substituted(
    reads: Sequence[Read], outer: Formula, i: int, inner: Formula, dst: int, loops: Sequence[Any]
) -> ComputedBox:
    """`reads` has the outer operands and then the inner. What the result needs is kept, once."""
    kept: dict[Read, int] = {}
    instructions: dict[Instruction, int] = {}

    def operand(k: int) -> int:
        read = reads[k]
        if pick := read.operand.pick:
            index = operand(pick.index)
            read = Read(read.operand._replace(pick=pick._replace(index=index)), *read[1:])
        return kept.setdefault(read, len(kept))

    def emit(formula: Formula, first: int, known: dict[int, int]) -> int:
        for n, (op, dtype, arguments) in enumerate(formula.instructions):
            given = tuple([known[a] if a in known else operand(first + a) for a in arguments])
            known[~n] = instructions.setdefault(Instruction(op, dtype, given), ~len(instructions))
        return known[formula.result] if formula.result in known else operand(first)

    result = emit(outer, 0, {i: emit(inner, len(outer.operands), {})})
    found = list(kept)
    if result > 0:  # a copy through indices, which must be operand 0
        index, ((source, dtype, pick), src, steps) = found
        assert pick
        found = [Read(Operand(source, dtype, pick._replace(index=1)), src, steps), index]
    box = box_of(found, list(instructions), dst, loops)
    is_long = _MOST_EXPANDED * len(instructions) > MAX_CORE_INSTRUCTIONS
    if len(found) > MAX_OPERANDS or (is_long and len(for_core(box.source)) > MAX_CORE_INSTRUCTIONS):
        raise OverBudget
    return box
