"""The reverse of a copy: each element goes back to where it was read, and adds up there."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from restride._backends.interface import Library
from restride._backends.runner import Runner
from restride._plan.box import Box, Loop, Plan, Shape, is_nested, reach
from restride._plan.simplify import tidy
from restride._plan.work import Algebra, widened


class LibraryAlgebra(Algebra, Protocol):
    @property
    def library(self) -> Library:
        """The library that copies these arrays."""


class _Read(NamedTuple):
    """A box without negative source steps. Its loops are grouped by how each is reversed."""

    reader: int
    src: int
    dst: int
    kept: Sequence[Loop]  # together these reach no element twice
    summed: Sequence[Loop]  # these read one element many times, so their gradients are summed
    unrolled: Sequence[Loop]  # these overlap the kept ones, as windows do

    @staticmethod
    def of(box: Box, reader: int, low: int) -> "_Read":
        src, dst = box.src - low, box.dst
        kept: list[Loop] = []
        summed, unrolled = [], []
        for count, step, dst_step in sorted(tidy(box.loops), reverse=True):
            if step < 0:
                src, dst = src + (count - 1) * step, dst + (count - 1) * dst_step
                step, dst_step = -step, -dst_step
            loop = (count, step, dst_step)
            if step == 0:
                summed.append(loop)
            elif is_nested([other[:2] for other in (*kept, loop)]):
                kept.append(loop)
            else:
                unrolled.append(loop)
        return _Read(reader, src, dst, sorted(kept, key=lambda loop: -loop[1]), summed, unrolled)

    def reversed(self) -> Box:
        loops = tuple([(count, dst, src) for count, src, dst in self.kept])
        return Box(self.reader, self.dst, self.src, loops)


class Reverse:
    """The gradient of one buffer, from those of the buffers that read it.

    Each box comes with the buffer that it writes. `low` is the offset of the first of the `shape`
    elements, which is negative for an input with negative strides.
    """

    def __init__(
        self, boxes: Sequence[tuple[int, Box]], low: int, shape: Shape, dtype: np.dtype[Any]
    ) -> None:
        numbers: dict[int, int] = {}
        self._reads = [_Read.of(b, numbers.setdefault(to, len(numbers)), low) for to, b in boxes]
        self.readers = list(numbers)
        self._shape, self._dtype = shape, dtype
        size, total = math.prod(shape), sum(box.size for _, box in boxes)
        self.adds = total > size or not _disjoint(self._reads, size, total)
        self._runner = None
        if total == size and not self.adds:  # a permutation, which runs as fast as the copy did
            plan = Plan(shape, tuple([read.reversed() for read in self._reads]))
            self._runner = Runner.of(plan, dtype, dict.fromkeys(numbers.values(), dtype.itemsize))

    def run(self, algebra: LibraryAlgebra, grads: Sequence[Any]) -> Any:
        """`grads` are dense, one for each of `readers`."""
        library = algebra.library
        if self._runner and grads:
            return self._runner.execute(library, grads)[0]
        dtype = widened(self._dtype) if self.adds else self._dtype
        if dtype != self._dtype:
            grads = [library.cast(grad, dtype) for grad in grads]
        total = algebra.zeros(self._shape, dtype)
        for read in self._reads:
            _send_back(algebra, read, grads[read.reader], total, self.adds)
        return total if dtype == self._dtype else library.cast(total, self._dtype)


def _disjoint(reads: Sequence[_Read], size: int, total: int) -> bool:
    if any(read.summed or read.unrolled for read in reads):
        return False
    ranges = sorted(reach(read.src, read.kept) for read in reads)
    if all(a[1] < b[0] for a, b in itertools.pairwise(ranges)):
        return True
    marks = np.zeros(size, bool)
    for read in reads:
        shape, strides = ([loop[i] for loop in read.kept] for i in (0, 1))
        np.ndarray(shape, bool, marks, read.src, strides)[...] = True
    return int(np.count_nonzero(marks)) == total


def _send_back(algebra: Algebra, read: _Read, grad: Any, total: Any, adds: bool) -> None:
    shape, strides, _ = tuple(zip(*read.kept, strict=True)) or ((), (), ())
    loops = [*read.kept, *read.summed]
    # Not every library has negative strides, so those axes are read forwards and flipped.
    flipped = tuple([i for i, loop in enumerate(loops) if loop[2] < 0])
    first = read.dst + sum((loops[i][0] - 1) * loops[i][2] for i in flipped)
    counts, steps = tuple([loop[0] for loop in loops]), tuple([abs(loop[2]) for loop in loops])
    for index in itertools.product(*[range(loop[0]) for loop in read.unrolled]):
        src, dst = (
            start + sum(k * loop[i] for k, loop in zip(index, read.unrolled, strict=True))
            for i, start in ((1, read.src), (2, first))
        )
        part = algebra.strided(grad, dst, counts, steps)
        if read.summed:
            part = part.sum(tuple(range(len(shape), len(loops))))
        if flipped:
            part = algebra.flip(part, flipped)
        place = algebra.strided(total, src, shape, strides)
        if adds:
            place += part
        else:
            place[...] = part
