"""From a chain to a story: which cells are drawn, what each holds, and how it is marked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, product
from typing import Any

import numpy as np

from restride._figures import elide
from restride._figures.chain import Chain, Step, Tensor
from restride._figures.follow import Followed, follow
from restride._figures.gradient import reverse
from restride._figures.routes import Place, Route, Run, TooTangled, ravel, unravel
from restride._figures.story import Cell, Panel, Row, Story, number_label, paint, subscript
from restride._plan.box import Fill, Plan, Shape, reach

_CELLS_PER_PANEL = 100  # of max_cells: how many tensors of a row, or steps, are worth a panel


def narrate(
    chain: Chain,
    call: str | None,
    fallback: str,
    max_cells: int,
    *,
    steps: bool,
    gradient: bool,
    wanted: tuple[str | None, Shape] | None,
) -> Story:
    """`call` is the text of the whole call if there is one; `fallback` stands in for a chain's."""
    most = max(6, max_cells // _CELLS_PER_PANEL)
    call = call or (chain.steps[0].text if len(chain.steps) == 1 else fallback)
    stepped = steps and 1 < len(chain.steps) <= most
    narrator = _Narrator(chain, chain.steps if stepped else [Step(call, chain.outputs)])
    followed = follow(chain, narrator.fused, narrator.trail, wanted)
    rows = narrator.rows(followed, most, max_cells)
    story = Story(
        call,
        rows,
        [(tensor.name, tensor.shape) for tensor in chain.variables],
        [(tensor.name, tensor.shape) for tensor in chain.outputs],
        steps=len(chain.steps),
        passes=len(narrator.fused.stages) if len(chain.steps) > 1 else 0,
        in_order=narrator.keeps_order(),
    )
    story.constants = chain.variables != chain.inputs
    if followed:
        stops = [subscript(t.name, unravel(at, t.shape)) for t, at in reversed(followed.trail)]
        story.trail, story.formula = " → ".join(stops), followed.formula
    if gradient:
        reverse(story, chain.outputs, narrator.panels, narrator.onward, followed)
    return story


class _Narrator:
    def __init__(self, chain: Chain, steps: Sequence[Step]) -> None:
        self.chain, self.steps = chain, steps
        self.layers = [chain.inputs, *(step.results for step in steps)]
        self.by_buffer = {t.own.source: t for layer in self.layers for t in layer}
        self.position = {t: (n, i) for n, ts in enumerate(self.layers) for i, t in enumerate(ts)}
        # Labels come from the trace's own schedule, which is what would run.
        self.fused = Route(chain.traced, [tensor.traced for tensor in chain.outputs])
        sizes = accumulate((tensor.traced.size for tensor in chain.inputs), initial=1)
        self.first_label = dict(zip(chain.inputs, sizes, strict=False))
        self.panels: dict[Tensor, Panel] = {}
        self.origins: dict[Cell, tuple[Tensor, int]] = {}
        self._routes: dict[tuple[str, int], Route] = {}

    def route(self, kind: str, layer: int) -> Route:
        """To a layer from the inputs ("labels") or from the layers before it ("step"), or from a
        layer to the outputs ("onward")."""
        chain, tensors = self.chain, self.layers[layer]
        if (kind, layer) not in self._routes:
            if kind == "labels":
                same = tensors == chain.outputs
                route = self.fused if same else Route(chain.traced, [t.traced for t in tensors])
            elif kind == "step":
                before = [t.own.source for earlier in self.layers[:layer] for t in earlier]
                route = Route(chain.buffers, [t.own for t in tensors], before)
            elif layer == 0 and len(self.steps) == 1:
                route = self.route("step", 1)
            else:
                sources = [t.own.source for t in tensors]
                route = Route(chain.buffers, [t.own for t in chain.outputs], sources)
            self._routes[kind, layer] = route
        return self._routes[kind, layer]

    def trail(self, tensor: Tensor, offset: int) -> list[tuple[Tensor, int]]:
        """An element's place in each tensor that it came through, this one first."""
        trail = [(tensor, offset)]
        while (position := self.position[tensor])[0]:
            place = self.route("step", position[0]).source(position[1], offset)
            if isinstance(place, Fill):
                break
            tensor, offset = self.by_buffer[place.buffer], place.offset
            trail.append((tensor, offset))
        return trail

    def onward(self, tensor: Tensor, offset: int) -> Iterator[Run]:
        route = self.route("onward", self.position[tensor][0])
        return route.forward(Place(tensor.own.source, offset))

    def keeps_order(self) -> bool:
        if len(self.chain.inputs) != 1 or len(self.fused.stages) != 1:
            return False
        work, size = self.fused.stages[self.fused.outputs[0]].work, self.chain.inputs[0].traced.size
        whole = [(0, 0, ((size, 1, 1),) if size > 1 else ())]
        return isinstance(work, Plan) and [box[1:] for box in work.boxes] == whole

    def rows(self, followed: Followed | None, most: int, max_cells: int) -> list[Row]:
        on_trail = dict(followed.trail) if followed else {}
        chosen = [
            elide.some_of(len(layer), most, [i for i, t in enumerate(layer) if t in on_trail])
            for layer in self.layers
        ]
        drawn = [layer[i] for layer, some in zip(self.layers, chosen, strict=True) for i in some]
        seams = self._seams()
        requests = [
            elide.Request(
                t.shape, seams[t], unravel(on_trail[t], t.shape) if t in on_trail else None
            )
            for t in drawn
        ]
        kept = elide.share(requests, max_cells)
        for tensor, request, indices in zip(drawn, requests, kept, strict=True):
            panel = Panel(
                tensor.name, tensor.name, tensor.shape, indices, followed=request.followed
            )
            self.panels[tensor] = panel
            for index in product(*indices):
                panel.cells[index] = self._cell(tensor, index)
                panel.cells[index].followed = index == request.followed
            panel.cuts = {seam for seam in seams[tensor] if self._is_cut(tensor, *seam)}
        self._colour()
        rows = []
        for layer, some, text in zip(
            self.layers, chosen, ["", *(step.text for step in self.steps)], strict=True
        ):
            for before, i in zip([-1, *some], some, strict=False):
                self.panels[layer[i]].skipped_before = i - before - 1
            rows.append(Row(text, [self.panels[layer[i]] for i in some]))
        return rows

    @cached_property
    def _inputs(self) -> dict[int, tuple[Tensor, Route | None]]:
        """By traced buffer. A constant may have its own strides, which a route undoes."""
        return {
            t.traced.source: (t, None if t.is_dense else Route(self.chain.traced, [t.traced]))
            for t in self.chain.inputs
        }

    def _cell(self, tensor: Tensor, index: Shape) -> Cell:
        (layer, number), offset = self.position[tensor], ravel(index, tensor.shape)
        cell = Cell(index, "")
        if tensor not in self.chain.outputs:
            uses = self.route("onward", layer).uses(Place(tensor.own.source, offset))
            cell.dropped, cell.repeated = uses == 0, uses == 2
        for earlier, at in self.trail(tensor, offset)[1:]:
            if cell.parent is None and earlier in self.panels:
                cell.parent = self.panels[earlier].cells.get(unravel(at, earlier.shape))
        source = tensor
        if layer:
            route = self.route("labels", layer)
            hop = route.back(number, offset)[-1]
            if isinstance(hop.source, Fill):
                cell.label, cell.padding = _fill_label(hop.source, hop.stage.dtype), True
                return cell
            cell.repeated |= route.uses(hop.source) == 2
            (source, strided), offset = self._inputs[hop.source.buffer], hop.source.offset
            if strided:
                offset = next(strided.forward(hop.source)).start
        if source.values is not None:
            value = source.values[unravel(offset, source.shape)]
            cell.label = number_label(value if isinstance(value, np.generic) else value.item())
            cell.padding, cell.repeated = True, False
            return cell
        cell.label = str(self.first_label[source] + offset)
        self.origins[cell] = source, offset
        return cell

    def _seams(self) -> dict[Tensor, set[tuple[int, int]]]:
        """Where each step's boxes begin and end, in what they read and in what they write."""
        seams: dict[Tensor, set[tuple[int, int]]] = defaultdict(set)

        def mark(tensor: Tensor, first: int, last: int) -> None:
            corners = unravel(first, tensor.shape), unravel(last, tensor.shape), tensor.shape
            for axis, (low, high, length) in enumerate(zip(*corners, strict=True)):
                seams[tensor].update((axis, at) for at in (low, high + 1) if 0 < at < length)

        for layer, step in enumerate(self.steps, 1):
            route = self.route("step", layer)
            results = dict(zip(route.outputs, step.results, strict=True))
            for target, work, _ in route.stages.values():
                for box in work.boxes if isinstance(work, Plan) else ():
                    if target in results:
                        mark(results[target], *reach(box.dst, [(n, d) for n, _, d in box.loops]))
                    if isinstance(box.source, int) and box.source in self.by_buffer:
                        mark(self.by_buffer[box.source], *reach(box.src, box.loops))
        return seams

    def _is_cut(self, tensor: Tensor, axis: int, at: int) -> bool:
        """Whether all neighbours across a seam go to, or come from, different tensors."""
        panel, layer = self.panels[tensor], self.position[tensor][0]
        if not panel.cells or not {at - 1, at} <= set(panel.kept[axis]):
            return False
        sides = [
            [ravel(index, tensor.shape) for index in panel.cells if index[axis] == k]
            for k in (at - 1, at)
        ]
        pairs = list(zip(*sides, strict=True))
        if layer:
            route, number = self.route("step", layer), self.position[tensor][1]
            sources = [[route.source(number, offset) for offset in pair] for pair in pairs]
            if all(
                isinstance(a, Place) and isinstance(b, Place) and a[0] != b[0] for a, b in sources
            ):
                return True
        return any(
            all(self._piece(later, tensor, a) != self._piece(later, tensor, b) for a, b in pairs)
            for later in range(layer + 1, len(self.layers))
            if len(self.layers[later]) > 1
        )

    def _piece(self, layer: int, tensor: Tensor, offset: int, kind: str = "step") -> int | None:
        """The first of a layer's tensors that an element goes to."""
        source = tensor.traced.source if kind == "labels" else tensor.own.source
        try:
            run = next(self.route(kind, layer).forward(Place(source, offset)), None)
        except TooTangled:
            return None
        return run.result if run else None

    def _colour(self) -> None:
        inputs = self.chain.variables
        cut = next((n for n, layer in enumerate(self.layers) if n and len(layer) > 1), None)
        groups: dict[tuple[Tensor, int], int] = {}
        for tensor, offset in set(self.origins.values()):
            lengths = [length for length in tensor.shape if length > 1]
            if len(inputs) > 1:
                group = self.position[tensor][1]
            elif cut:
                piece = self._piece(cut, tensor, offset, "labels")
                group = len(self.layers[cut]) if piece is None else piece
            else:  # the parts of the slowest axis
                group = offset // math.prod(lengths[1:]) if len(lengths) > 1 else 0
            groups[tensor, offset] = group
        paint({cell: (groups[origin], origin[1]) for cell, origin in self.origins.items()})


def _fill_label(fill: Fill, dtype: np.dtype[Any]) -> str:
    return number_label(np.frombuffer(fill.data, dtype)[0]) if fill.data else "0"
