"""Computed work for arrays that are made a block at a time: on disk, or by Dask.

Those back ends know how to make a block of a plan. So each operand becomes a plan with the result's
shape, and a block of the result is computed from the same block of each.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from restride import _core
from restride._backends.cpu.compute import Compute, NeedsLibrary
from restride._backends.interface import Host
from restride._plan.box import Box, Fill, Plan
from restride._plan.computed import Computed, Read, reads_of
from restride._plan.formula import Formula, Operand
from restride._plan.simplify import simplify

_CHOICE = np.dtype(np.uint32)
_PIECE = 1 << 17  # elements, which bounds the memory for NumPy's temporaries


@dataclass(frozen=True)
class Combine:
    """An operand's source is the number of a block. With several formulas, the last block holds the
    number of each element's."""

    formulas: tuple[Formula, ...]
    dtype: np.dtype[Any]

    def __call__(self, *blocks: Any) -> Host:
        flat = [np.ascontiguousarray(block).reshape(-1) for block in blocks]
        out = _core.empty((np.size(blocks[0]),), self.dtype, False)
        self.fill(out, flat)
        return out.reshape(np.shape(blocks[0]))

    def fill(self, out: Host, blocks: Sequence[Host], cast: Any = None) -> None:
        """All have one axis. If NumPy must do a step, `cast(x, dtype)` does its casts."""
        if len(self.formulas) == 1 and _in_core(self.formulas[0], out, blocks):
            return
        for at in range(0, len(out), _PIECE):
            pieces, target = [x[at : at + _PIECE] for x in blocks], out[at : at + _PIECE]
            for number, formula in enumerate(self.formulas):
                chosen: Any = pieces[-1] == number if len(self.formulas) > 1 else slice(None)
                own = [x[chosen] for x in pieces]
                part = np.empty(len(own[0]), self.dtype)
                if not _in_core(formula, part, own):
                    part[...] = formula.in_numpy([_values(x, own) for x in formula.operands], cast)
                target[chosen] = part


def _in_core(formula: Formula, out: Host, blocks: Sequence[Host]) -> bool:
    reads = [Read(x, 0, (int(type(x.source) is int),)) for x in formula.operands]
    work = Computed.whole(out.shape, reads, formula.instructions, warns=True)
    try:
        Compute(work, out.dtype, range(len(blocks)), {}).run(out, blocks)
    except NeedsLibrary:
        return False
    return True


def _values(operand: Operand, blocks: Sequence[Host]) -> Any:
    source, dtype, _ = operand
    if isinstance(source, Fill):
        return np.frombuffer(source.data or bytes(dtype.itemsize), dtype)[0]
    return blocks[source]


def as_plans(work: Computed, dtype: np.dtype[Any]) -> tuple[list[tuple[Plan, Any]], Combine]:
    """A plan and a dtype for each block, and what combines the blocks. It takes no picks."""
    numbers: dict[
        tuple[Any, int], int
    ] = {}  # formulas share a block for their nth operand of a dtype
    formulas: dict[Formula, int] = {}
    read: list[dict[int, Box]] = []
    choices = []
    for box in work.boxes:
        seen: Counter[Any] = Counter()
        operands, own = [], {}
        for operand, src, steps in reads_of(box):
            assert operand.pick is None
            if not isinstance(operand.source, Fill):
                seen[operand.dtype] += 1
                number = numbers.setdefault((operand.dtype, seen[operand.dtype]), len(numbers))
                loops = [(n, step, dst) for (n, _, dst), step in zip(box.loops, steps, strict=True)]
                own[number] = Box(operand.source, src, box.dst, tuple(loops))
                operand = operand._replace(source=number)
            operands.append(operand)
        choice = formulas.setdefault(box.source._replace(operands=tuple(operands)), len(formulas))
        choices.append(_filled(box, Fill(np.array(choice, _CHOICE).tobytes())))
        read.append(own)
    plans: list[tuple[Plan, Any]] = []
    for (own_dtype, _), number in numbers.items():
        boxes = [
            own.get(number) or _filled(box, Fill())
            for own, box in zip(read, work.boxes, strict=True)
        ]
        plans.append((Plan(work.shape, simplify(boxes)), own_dtype))
    if len(formulas) != 1 or not plans:
        plans.append((Plan(work.shape, simplify(choices)), _CHOICE))
    return plans, Combine(tuple(formulas), dtype)


def _filled(box: Box, fill: Fill) -> Box:
    return Box(fill, 0, box.dst, tuple([(count, 0, dst) for count, _, dst in box.loops]))
