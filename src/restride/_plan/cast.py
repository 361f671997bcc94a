"""Converting elements to another dtype."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout
from restride._plan.work import AddStage, Algebra, At, Rewiring


class Cast(NamedTuple):
    """The `Work` that the array's own library runs, so that the result is exactly the library's."""

    shape: Shape
    layout: Layout

    @property
    def sources(self) -> list[int]:
        return [self.layout.source]

    @property
    def weight(self) -> int:
        return 0

    @property
    def reads(self) -> Plan:
        return self.layout.plan(self.shape)

    @property
    def composes(self) -> bool:
        return False

    @property
    def reorders(self) -> bool:
        return False

    def read_for(self, at: At) -> At:
        return at

    def written_from(self, at: int) -> list[int]:
        return [at]

    def transpose(self, algebra: Algebra, grad: Any, dtype: np.dtype[Any]) -> Any:
        before = self.layout.dtype
        return algebra.cast(grad.real if dtype.kind == "c" != before.kind else grad, before)

    def with_shape(self, shape: Shape) -> "Cast":
        return self._replace(shape=shape)

    def rewired(self, change: Rewiring, dtype: np.dtype[Any]) -> "Cast":
        return self._replace(layout=change.contiguous(self.layout))

    def restated(self, add: AddStage, dtype: np.dtype[Any]) -> "Cast":
        return self

    def describe(self, names: Mapping[int, str]) -> list[str]:
        return [f"cast from {names[self.layout.source]}"]
