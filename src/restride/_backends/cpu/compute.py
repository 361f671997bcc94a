"""Handing computed boxes to the C++ core."""

from collections.abc import Mapping, Sequence
from typing import Any

from restride import _core
from restride._backends.cpu.copy import SMALL_BYTES, Kernel
from restride._backends.cpu.settings import kernels, yield_to_siblings
from restride._backends.interface import Host
from restride._plan.box import Fill
from restride._plan.computed import Computed, unpack
from restride._plan.formula import Formula, for_core, type_number
from restride._support.cache import Cache

_OVERFLOW, _DOUBT = 1, 2  # as `_core.compute` returns them
_translated: Cache[Any] = Cache(512)  # counted in formulas


class NeedsLibrary(Exception):
    """The core met a value on which libraries differ, or about which NumPy warns. The caller must
    have the library do the steps, and the output holds nothing of use until then."""


class Compute(Kernel):
    work: Computed
    _prepared: tuple[_core.Computation, tuple[bytes, ...]] | None = None

    @property
    def weight(self) -> int:
        return 1000 + 20_000 * len(self.work.boxes) + self.work.weight + self._nbytes // 2048

    def run(self, out: Host | None, inputs: Sequence[Host]) -> None:
        """With no `out`, it only finds out whether the library is needed."""
        if self._nbytes:
            run_parts(out, self._nbytes, [self.part(0, inputs, self._nbytes)], self.work.warns)

    def part(self, dst: int, inputs: Sequence[Host], output_bytes: int) -> Any:
        """Its share of an output, from byte `dst`."""
        if self._prepared is None:
            self._prepared = self._prepare(output_bytes)
        computation, fills = self._prepared
        return computation, dst, (*inputs, *fills) if fills else inputs

    def _units_for(self, sources: Sequence[int], units: Mapping[int, int]) -> list[int]:
        # A source that is not an input steps by its own elements, not by the result's.
        sizes = {x.source: x.dtype.itemsize for b in self.work.boxes for x in b.source.operands}
        return [units.get(source) or sizes.get(source, 1) for source in sources]

    def _prepare(self, output_bytes: int) -> tuple[_core.Computation, tuple[bytes, ...]]:
        numbers: dict[Any, int] = {source: i for i, source in enumerate(self.sources)}
        units, fills = list(self._units), []
        boxes: list[Any] = []
        for formula, src, dst, loops in self.work.boxes:
            described, instructions = _translate(formula)
            operands, count = [], len(described)
            for (source, _, _), each in zip(formula.operands, described, strict=True):
                key = (source, each[0]) if type(source) is Fill else source
                if key not in numbers:
                    numbers[key] = len(units)
                    units.append(each[0])
                    fills.append(source.data or bytes(each[0]))
                operands.append((numbers[key], *each))
            axes = [(n, step, unpack(steps, count)) for n, steps, step in loops]
            boxes.append((operands, instructions, dst, unpack(src, count), axes))
        # A wider source fills the cache as a larger output would.
        widest = max([self.dtype.itemsize, *self._units])
        stream = output_bytes * (1 + widest // self.dtype.itemsize) >= 2 * kernels.stream_bytes
        options = (output_bytes, kernels.isa, stream, kernels.intel)
        return _core.Computation(boxes, units, self.dtype.itemsize, *options), tuple(fills)


def run_parts(out: Host | None, nbytes: int, parts: Sequence[Any], warns: bool) -> None:
    if nbytes > SMALL_BYTES:
        yield_to_siblings()
    if _core.compute(out, nbytes, parts) & (_DOUBT | _OVERFLOW * warns):
        raise NeedsLibrary


def _translate(formula: Formula) -> Any:
    """The operands, without their sources, and the instructions."""
    found = _translated.get(formula)
    if found is None:
        operands = [
            (dtype.itemsize, type_number(dtype) or 0, *(pick or (-1, 0, 0)))
            for _, dtype, pick in formula.operands
        ]
        found = operands, for_core(formula)
        holds_table = any(
            type(x.source) is Fill and len(x.source.data) > 64 for x in formula.operands
        )
        if not holds_table:
            _translated.put(formula, found, 1)
    return found
