"""Picking along one axis by a table of indices."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout
from restride._plan.work import AddStage, Algebra, At, Indices, Rewiring, widened


class Lookup(NamedTuple):
    """The `Work` for a map that would need a box for each element."""

    shape: Shape
    layout: Layout
    axis: int
    table: bytes  # int64 indices, each in range; bytes, so that it is immutable and hashable
    given: Any = None  # in place of a table: the traced value of a compiler's symbolic indices

    @property
    def indices(self) -> Indices:
        return np.frombuffer(self.table, np.int64)

    @property
    def picked_shape(self) -> Shape:
        """The result's shape, with the table as one axis."""
        shape = self.layout.shape
        return (*shape[: self.axis], len(self.indices), *shape[self.axis + 1 :])

    @property
    def sources(self) -> list[int]:
        return [self.layout.source]

    @property
    def weight(self) -> int:
        return len(self.table)

    @property
    def reads(self) -> Plan:
        return self.layout.plan()

    @property
    def composes(self) -> bool:
        return False

    @property
    def reorders(self) -> bool:
        return True

    def read_for(self, at: At) -> At:
        _, length, after = self._folded
        rest, inner = divmod(at, after)
        outer, position = divmod(rest, len(self.indices))
        found: At = (outer * length + self.indices[position]) * after + inner
        return found

    def written_from(self, at: int) -> Iterator[int]:
        _, length, after = self._folded
        rest, inner = divmod(at, after)
        outer, index = divmod(rest, length)
        for position in np.flatnonzero(self.indices == index):
            yield (outer * len(self.indices) + int(position)) * after + inner

    def transpose(self, algebra: Algebra, grad: Any, dtype: np.dtype[Any]) -> Any:
        before, _, after = self._folded
        total = algebra.zeros(self._folded, widened(dtype))
        picked = algebra.cast(grad, widened(dtype)).reshape((before, len(self.indices), after))
        algebra.index_add(total, 1, self.indices, picked)
        return algebra.cast(total, dtype)

    def with_shape(self, shape: Shape) -> "Lookup":
        return self._replace(shape=shape)

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Lookup":
        return self._replace(layout=change.view(self.layout))

    def restated(self, add: AddStage, dtype: np.dtype[Any]) -> "Lookup":
        return self

    def describe(self, names: Mapping[int, str]) -> list[str]:
        return [f"index table from {names[self.layout.source]}"]

    @property
    def _folded(self) -> tuple[int, int, int]:
        """The operand as three axes, of which the middle one is picked from."""
        shape, axis = self.layout.shape, self.axis
        return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
