"""Picking along several axes, a pass for each."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout
from restride._plan.lookup import Lookup
from restride._plan.work import AddStage, Algebra, At, Indices, Rewiring, widened


class Lookups(NamedTuple):
    """The `Work` for a map with a few pieces on each of many axes, whose boxes would multiply."""

    shape: Shape
    first: Lookup
    others: tuple[Lookup, ...]  # each reads the result of the one before, whatever source it names

    @staticmethod
    def of(x: Layout, tables: Mapping[int, Indices]) -> "Lookups":
        """`tables` has the indices to pick, by axis. The last axes go first: they move the
        shortest runs, and the array is still small."""
        passes = []
        for axis in sorted(tables, reverse=True):
            shape = (*x.shape[:axis], len(tables[axis]), *x.shape[axis + 1 :])
            passes.append(Lookup(shape, x, axis, tables[axis].tobytes()))
            x = Layout.dense(shape, 0, x.dtype)
        return Lookups(x.shape, passes[0], tuple(passes[1:]))

    @property
    def sources(self) -> Sequence[int]:
        return self.first.sources

    @property
    def weight(self) -> int:
        return sum(1000 + each.weight for each in (self.first, *self.others))

    @property
    def reads(self) -> Plan:
        return self.first.reads

    @property
    def composes(self) -> bool:
        return False

    @property
    def reorders(self) -> bool:
        return True

    def read_for(self, at: At) -> At:
        for each in reversed((self.first, *self.others)):
            at = each.read_for(at)
        return at

    def written_from(self, at: int) -> Iterable[int]:
        places = [at]
        for each in (self.first, *self.others):
            places = [place for before in places for place in each.written_from(before)]
        return sorted(places)

    def transpose(self, algebra: Algebra, grad: Any, dtype: np.dtype[Any]) -> Any:
        total = algebra.cast(grad, widened(dtype))
        for each in reversed((self.first, *self.others)):
            total = each.transpose(algebra, total, widened(dtype))
        return algebra.cast(total, dtype)

    def with_shape(self, shape: Shape) -> "Lookups":
        return self._replace(shape=shape)

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Lookups":
        return self._replace(first=self.first.rewired(change, dtype))

    def restated(self, add: AddStage, dtype: np.dtype[Any]) -> Lookup:
        work = self.first
        for each in self.others:
            work = each._replace(layout=each.layout._replace(source=add(work, dtype)))
        return work.with_shape(self.shape)

    def describe(self, names: Mapping[int, str]) -> list[str]:
        return [f"{1 + len(self.others)} index tables from {names[self.first.layout.source]}"]
