"""Following an element back through stages to its origin, without running them.

The cost does not grow with the arrays: a box is solved for an offset, and never enumerated.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from restride._graph.stages import Stage
from restride._plan.box import Box, Fill
from restride._plan.locate import Locator
from restride._plan.simplify import tidy
from restride._plan.work import Indices


class Place(NamedTuple):
    buffer: int
    offset: int


class Hop(NamedTuple):
    """Where the element that a stage writes at `offset` comes from."""

    stage: Stage
    offset: int
    box: Box | None  # the box that writes it; None if the stage reorders what its boxes read
    source: Place | Fill


class SameOrigin(NamedTuple):
    """Some elements that have one origin: an input, or a fill value of `dtype`."""

    which: Indices  # their positions among the elements that were asked about
    source: int | Fill
    offsets: Indices
    dtype: np.dtype[Any] | None


class Origins:
    """A buffer that none of the stages fills is an input."""

    def __init__(self, stages: Iterable[Stage]) -> None:
        self.stages = {stage.target: stage for stage in stages}
        self._boxes: dict[int, list[Box]] = {}
        self._locators: dict[int, Locator] = {}

    def hop(self, buffer: int, offset: int) -> Hop:
        """Follows one element through one stage."""
        stage = self.stages[buffer]
        at = int(stage.work.read_for(offset))
        if buffer not in self._locators:
            self._locators[buffer] = Locator(self._tidy_boxes(buffer))
        for box in self._locators[buffer].candidates(Box(0, at, 0, ())):
            writes, src = _solve(box, at)
            if writes:
                source = box.source if isinstance(box.source, Fill) else Place(box.source, src)
                return Hop(stage, offset, None if stage.work.reorders else box, source)
        raise AssertionError(f"no box writes element {offset} of shape {stage.work.shape}")

    def back(self, place: Place | Fill) -> list[Hop]:
        """The stages that one element came through, the last first."""
        hops = []
        while isinstance(place, Place) and place.buffer in self.stages:
            hops.append(self.hop(*place))
            place = hops[-1].source
        return hops

    def of_many(self, buffer: int, offsets: Indices) -> Iterator[SameOrigin]:
        """The origins of many elements of one buffer."""
        waiting = {buffer: [(np.arange(len(offsets)), offsets)]}
        for number, (_, work, dtype) in reversed(self.stages.items()):
            if number not in waiting:
                continue
            which, at = map(np.concatenate, zip(*waiting.pop(number), strict=True))
            at = work.read_for(at)
            for box in self._tidy_boxes(number):
                writes, src = _solve(box, at)
                if not writes.any():
                    continue
                if isinstance(box.source, Fill):
                    yield SameOrigin(which[writes], box.source, src[writes], dtype)
                else:
                    waiting.setdefault(box.source, []).append((which[writes], src[writes]))
        for number, parts in waiting.items():
            which, at = map(np.concatenate, zip(*parts, strict=True))
            yield SameOrigin(which, number, at, None)

    def _tidy_boxes(self, buffer: int) -> list[Box]:
        if buffer not in self._boxes:
            boxes = self.stages[buffer].work.reads.boxes
            self._boxes[buffer] = [Box(*box[:3], tidy(box.loops)) for box in boxes]
        return self._boxes[buffer]


def _solve(box: Box, at: Any) -> tuple[Any, Any]:
    """Whether a tidy box writes at `at`, and what it reads then. For an integer or an array."""
    left, src, within = at - box.dst, 0 * at + box.src, True
    for count, read, write in box.loops:
        k, left = divmod(left, write)
        within, src = within & (k >= 0) & (k < count), src + k * read
    return within & (left == 0), src
