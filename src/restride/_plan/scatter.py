"""A copy with some positions of one axis overwritten."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Box, Plan, Shape
from restride._plan.compose import compose
from restride._plan.layout import Layout
from restride._plan.lookup import Lookup
from restride._plan.work import AddStage, Algebra, At, Indices, Rewiring, Work

_MAX_RUNS = 16  # of neighbouring targets. Up to this many become boxes, which fuse
_BASE, _VALUES = -1, -2  # buffer numbers that stand for the two plans while they are composed


class Scatter(NamedTuple):
    """The `Work` that copies `base`, and then writes rows of `values` over it.

    Both count as three axes, (before, rows, after). Row `chosen[i]` of `values` goes to row
    `targets[i]`. The targets ascend, so no row is written twice.
    """

    shape: Shape
    base: Plan
    values: Plan
    folded: tuple[int, int, int]  # the three axes of `base`
    tables: tuple[bytes, bytes]  # targets and chosen, as int64

    @property
    def targets(self) -> Indices:
        return np.frombuffer(self.tables[0], np.int64)

    @property
    def chosen(self) -> Indices:
        return np.frombuffer(self.tables[1], np.int64)

    @property
    def folded_values(self) -> tuple[int, int, int]:
        before, _, after = self.folded
        return before, math.prod(self.values.shape) // (before * after), after

    @property
    def sources(self) -> list[int]:
        return list(dict.fromkeys(self.base.sources + self.values.sources))

    @property
    def weight(self) -> int:
        return self.base.weight + self.values.weight + 2 * len(self.tables[0])

    @property
    def reads(self) -> Plan:
        """All of `base`, and then all of `values`."""
        size = math.prod(self.folded)
        values = [box._replace(dst=box.dst + size) for box in self.values.boxes]
        return Plan((size + math.prod(self.values.shape),), (*self.base.boxes, *values))

    @property
    def composes(self) -> bool:
        return False

    @property
    def reorders(self) -> bool:
        return True

    def read_for(self, at: At) -> At:
        (_, rows, after), count = self.folded, self.folded_values[1]
        rest, inner = divmod(at, after)
        outer, row = divmod(rest, rows)
        i = np.minimum(np.searchsorted(self.targets, row), len(self.targets) - 1)
        in_values = math.prod(self.folded) + (outer * count + self.chosen[i]) * after + inner
        found: Any = np.where(self.targets[i] == row, in_values, at)
        return found  # type: ignore[no-any-return]

    def written_from(self, at: int) -> list[int]:
        size, (_, rows, after) = math.prod(self.folded), self.folded
        if at < size:
            return [at] if self.read_for(at) == at else []
        rest, inner = divmod(at - size, after)
        outer, row = divmod(rest, self.folded_values[1])
        return [(outer * rows + int(i)) * after + inner for i in self.targets[self.chosen == row]]

    def transpose(self, algebra: Algebra, grad: Any, dtype: np.dtype[Any]) -> Any:
        """An element that was overwritten, in `base` or by a later value, gets zero."""
        total, (before, _, after) = algebra.zeros(self.reads.shape, dtype), self.folded
        base, values = (
            algebra.strided(total, start, shape, Layout.dense(shape, 0, dtype).strides)
            for start, shape in ((0, self.folded), (math.prod(self.folded), self.folded_values))
        )
        base[...] = grad = grad.reshape(self.folded)
        zeros = algebra.zeros((before, len(self.targets), after), dtype)
        algebra.index_copy(base, 1, self.targets, zeros)
        algebra.index_copy(values, 1, self.chosen, algebra.index_select(grad, 1, self.targets))
        return total

    def with_shape(self, shape: Shape) -> "Scatter":
        return self._replace(shape=shape)

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Scatter":
        base, values = change.copy(self.base, dtype), change.copy(self.values, dtype)
        return self._replace(base=base, values=values)

    def restated(self, add: AddStage, dtype: np.dtype[Any]) -> Lookup:
        """Joins the rows of both plans, and looks every row of the result up among them."""
        (before, rows, after), count = self.folded, self.folded_values[1]
        shape = (before, rows + count, after)
        joined = self._spliced(shape, [(_BASE, 0, rows), (_VALUES, 0, count)])
        table = np.arange(rows, dtype=np.int64)
        table[self.targets] = rows + self.chosen
        return Lookup(
            self.shape, Layout.dense(shape, add(joined, dtype), dtype), 1, table.tobytes()
        )

    def describe(self, names: Mapping[int, str]) -> list[str]:
        sources = ", ".join(names[source] for source in self.values.sources) or "a fill value"
        first, *others = self.base.describe(names)
        return [f"{first}, then indexed writes from {sources}", *others]

    def as_boxes(self) -> Plan | None:
        """The same as a plan, if the targets make only a few runs."""
        targets, chosen = self.targets, self.chosen
        ends = np.flatnonzero((np.diff(targets) != 1) | (np.diff(chosen) != 1)) + 1
        if len(ends) >= _MAX_RUNS:
            return None
        runs, at = [], 0
        for start, end in zip([0, *ends.tolist()], [*ends.tolist(), len(targets)], strict=True):
            target = int(targets[start])
            runs += [(_BASE, at, target - at), (_VALUES, int(chosen[start]), end - start)]
            at = target + end - start
        plan = self._spliced(self.folded, [*runs, (_BASE, at, self.folded[1] - at)])
        return plan.with_shape(self.shape)

    def _spliced(self, shape: tuple[int, int, int], runs: list[tuple[int, int, int]]) -> Plan:
        """Joins runs of rows, each given as (one of the two plans, first row, count)."""
        before, rows, after = shape
        lengths = {_BASE: self.folded[1], _VALUES: self.folded_values[1]}
        boxes, at = [], 0
        for source, first, count in runs:
            loops = ((before, lengths[source] * after, rows * after), (count * after, 1, 1))
            boxes += [Box(source, first * after, at * after, loops)] if count else []
            at += count
        return compose(Plan(shape, tuple(boxes)), {_BASE: self.base, _VALUES: self.values})


def scattered(base: Plan, values: Plan, folded: tuple[int, int, int], rows: Indices) -> Work:
    """Row i of `values` goes to row `rows[i]`. Where a row is named twice, the last value stays."""
    if 0 in folded or not rows.size:
        return base
    if folded[1] <= 8 * rows.size:  # a table of all the rows is then quicker than sorting
        last = np.full(folded[1], -1, np.int64)
        np.maximum.at(last, rows, np.arange(rows.size))
        targets = np.flatnonzero(last >= 0)
        chosen = last[targets]
    else:
        targets, from_end = np.unique(rows[::-1], return_index=True)
        chosen = rows.size - 1 - from_end
    work = Scatter(base.shape, base, values, folded, (targets.tobytes(), chosen.tobytes()))
    return work.as_boxes() or work
