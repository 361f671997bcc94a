"""Cutting large inputs into numbered regions: the parts that stay together on their way.

Each axis is walked from end to end. Most steps along it make the same step in the result, and a
region ends at each step that does not.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from restride._figures.chain import Tensor
from restride._figures.routes import Route, TooTangled, ravel, unravel
from restride._figures.sampling import NO_INPUT, Integers, coordinate
from restride._graph.origins import Place
from restride._plan.box import Shape

_LONGEST = 4096  # a longer axis is not walked
_MAX_PARTS, _MAX_SLICES, _MAX_REGIONS = 64, 256, 512
_Step = tuple[int, Shape] | None  # a result's number and a change of its index


class Regions:
    """The regions are counted from 0 in C order, and on from one input to the next."""

    def __init__(
        self,
        inputs: Sequence[Tensor],
        results: Sequence[Tensor],
        onward: Route,
        followed: tuple[Tensor, int] | None,
    ) -> None:
        self._inputs, self._results, self._onward = inputs, results, onward
        # For each input and each of its axes, where the regions start.
        self._starts = [
            self._cut(x, followed[1] if followed and followed[0] is x else None) for x in inputs
        ]
        counts = [math.prod(map(len, starts)) for starts in self._starts]
        *self._firsts, self.count = accumulate(counts, initial=0)

    def at(self, inputs: Integers, offsets: Integers) -> Integers:
        """The region of each element, or NO_INPUT."""
        found = np.full(inputs.shape, NO_INPUT)
        for number, (tensor, starts) in enumerate(zip(self._inputs, self._starts, strict=True)):
            own = inputs == number
            region = np.zeros(np.count_nonzero(own), np.int64)
            for axis, cuts in enumerate(starts):
                if len(cuts) > 1:
                    along = coordinate(offsets[own], tensor.shape, axis)
                    region = region * len(cuts) + np.searchsorted(cuts, along, "right") - 1
            found[own] = region + self._firsts[number]
        return found

    def extent(self, region: int) -> tuple[Tensor, list[range]]:
        number, index = self._place(region)
        tensor = self._inputs[number]
        edges = [[*cuts, n] for cuts, n in zip(self._starts[number], tensor.shape, strict=True)]
        return tensor, [range(*edge[k : k + 2]) for edge, k in zip(edges, index, strict=True)]

    def group(self, region: int) -> int:
        """Regions of one group share a hue: those of one input, or of one row of the grid."""
        number, _ = self._place(region)
        if len(self._inputs) > 1 and self.count <= 4 * len(self._inputs):
            return number
        *others, last = [len(cuts) for cuts in self._starts[number] if len(cuts) > 1] or [1]
        return region // (last if others else 1 if last <= 8 else math.isqrt(last))

    def is_dropped(self, region: int) -> bool:
        tensor, spans = self.extent(region)
        probes = [[span[k * (len(span) - 1) // 2] for span in spans] for k in range(3)]
        places = [Place(tensor.own.source, ravel(index, tensor.shape)) for index in probes]
        return all(self._onward.uses(place) == 0 for place in places)

    def _place(self, region: int) -> tuple[int, Shape]:
        number = int(np.searchsorted(self._firsts, region, "right")) - 1
        return number, unravel(region - self._firsts[number], [*map(len, self._starts[number])])

    def _cut(self, tensor: Tensor, through: int | None) -> list[list[int]]:
        """The axes are walked through an element that reaches the result, or through the middle."""
        shape = tensor.shape
        base = [n // 2 for n in shape] if through is None else unravel(through, shape)
        walks = [self._walk(tensor, base, axis) for axis in range(len(shape))]
        starts = [
            cuts if len(cuts) <= min(_MAX_PARTS, max(2, n // 2)) else [0]
            for (cuts, _), n in zip(walks, shape, strict=True)
        ]
        # Where whole slices are laid side by side, as windows are in an image, each is a region.
        for axis, (_, step) in enumerate(walks):
            is_alone = all(len(cuts) == 1 for i, cuts in enumerate(starts) if i != axis)
            is_outer = any(_is_finer(other, step) for _, other in walks)
            if is_alone and is_outer and shape[axis] <= _MAX_SLICES:
                starts[axis] = list(range(shape[axis]))
        while math.prod(map(len, starts)) > _MAX_REGIONS:
            starts[max(range(len(shape)), key=lambda axis: len(starts[axis]))] = [0]
        return starts

    def _walk(self, tensor: Tensor, base: Sequence[int], axis: int) -> tuple[list[int], _Step]:
        """Where regions start along an axis, and what its usual step does in the result."""
        if not 1 < (length := tensor.shape[axis]) <= _LONGEST or not tensor.traced.size:
            return [0], None
        line = [(*base[:axis], k, *base[axis + 1 :]) for k in range(length)]
        places = [self._destination(tensor, index) for index in line]
        steps: list[_Step] = [
            (a[0], tuple([j - i for i, j in zip(a[1], b[1], strict=True)]))
            if a and b and a[0] == b[0]
            else None
            for a, b in pairwise(places)
        ]
        counts = Counter(step[1] for step in steps if step).most_common(1)
        usual = next((step for step in steps if step and step[1] == counts[0][0]), None)
        cuts = [
            k
            for k, step in enumerate(steps, 1)
            if (places[k - 1] or places[k]) and not (step and usual and step[1] == usual[1])
        ]
        return [0, *cuts], usual

    def _destination(self, tensor: Tensor, index: Shape) -> tuple[int, Shape] | None:
        """One place in the results that an element goes to."""
        try:
            run = next(self._onward.forward(Place(tensor.own.source, ravel(index, tensor.shape))))
        except (StopIteration, TooTangled):
            return None
        return run.result, unravel(run.start, self._results[run.result].shape)


def _is_finer(a: _Step, b: _Step) -> bool:
    """Whether both run along one axis of a result, and `a` in shorter steps."""
    if not (a and b and a[0] == b[0]):
        return False
    moved = [(i, j) for i, j in zip(a[1], b[1], strict=True) if i or j]
    return len(moved) == 1 and 0 < abs(moved[0][0]) < abs(moved[0][1])
