"""Finding the boundaries in a tensor: between pieces, inputs, padding and dropped parts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from restride._figures.chain import Tensor
from restride._figures.elide import at_the_ends
from restride._figures.routes import Route, ravel, unravel
from restride._figures.story import Panel
from restride._graph.origins import Place
from restride._plan.box import Shape, reach

_BOXES = 1000  # looked at, at each end of a step; a figure shows only the first and last cuts


class Seam(NamedTuple):
    """Before position `at` of an axis. `corner` is an index on it, where a box starts or ends."""

    axis: int
    at: int
    corner: Shape
    route: Route  # of the step
    result: int | None  # the tensor's number among the step's results; None if the step reads it

    def sides(self, tensor: Tensor, index: Shape) -> list[int | None]:
        """For the two neighbours across the seam, the tensor that each came from or goes to."""
        found = []
        for k in (self.at - 1, self.at):
            offset = ravel((*index[: self.axis], k, *index[self.axis + 1 :]), tensor.shape)
            if self.result is None:
                found.append(self.route.first_result(Place(tensor.own.source, offset)))
            else:
                source = self.route.source(self.result, offset)
                found.append(source.buffer if isinstance(source, Place) else None)
        return found

    def parts(self, tensor: Tensor) -> bool:
        return len(set(self.sides(tensor, self.corner))) > 1


def find_cuts(tensor: Tensor, panel: Panel, seams: Sequence[Seam]) -> set[tuple[int, int]]:
    """Lines that run right through a panel, between two tensors. One box may span several."""
    cuts = set()
    for seam in {(seam.route, seam.result): seam for seam in seams}.values():
        pieces = seam.result is None and len(seam.route.outputs) > 1
        for axis, kept in enumerate(panel.kept):
            for at in set(kept) & {k + 1 for k in kept}:
                line = seam._replace(axis=axis, at=at)
                pairs = (line.sides(tensor, index) for index in panel.cells if index[axis] == at)
                if all(a != b and (pieces or None not in (a, b)) for a, b in pairs):
                    cuts.add((axis, at))
    return cuts


def find_seams(
    route: Route, results: Sequence[Tensor], drawn: Mapping[int, Tensor]
) -> list[tuple[Tensor, Seam]]:
    """The edges of a step's boxes, in the `drawn` tensors (by buffer) that it reads and writes."""
    found: dict[tuple[Tensor, int, int], Seam] = {}

    def mark(tensor: Tensor, ends: tuple[int, int], result: int | None) -> None:
        for after, offset in enumerate(ends):
            corner = unravel(offset, tensor.shape)
            for axis, k in enumerate(corner):
                if 0 < (at := k + after) < tensor.shape[axis]:
                    found.setdefault((tensor, axis, at), Seam(axis, at, corner, route, result))

    numbers = {buffer: i for i, buffer in enumerate(route.outputs)}
    boxes = [
        (numbers.get(target), box)
        for target, work, _ in route.stages.values()
        if work.composes
        for box in work.reads.boxes
    ]
    for number, box in at_the_ends(boxes, _BOXES):
        if number is not None and results[number].own.source in drawn:
            mark(results[number], reach(box.dst, [(n, d) for n, _, d in box.loops]), number)
        if isinstance(box.source, int) and box.source in drawn:
            mark(drawn[box.source], reach(box.src, box.loops), None)
    return [(tensor, seam) for (tensor, _, _), seam in found.items()]
