"""From a chain to a story: which cells are drawn, what each holds, and how it is marked."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, product
from typing import Any

import numpy as np

from restride._figures import elide
from restride._figures.chain import Chain, ChainStep, Tensor
from restride._figures.follow import Followed, follow
from restride._figures.gradient import reverse
from restride._figures.routes import Route, Run, copies_in_order, ravel, unravel
from restride._figures.seams import Seam, find_cuts, find_seams
from restride._figures.story import (
    Cell,
    Panel,
    Row,
    Story,
    abridged,
    number_label,
    paint,
    subscript,
)
from restride._graph.origins import Place
from restride._plan.box import Fill, Shape

_SEAMS = 32  # tried at each end of a tensor, for elision to keep
_CELLS_PER_PANEL = 100  # of max_cells: how many tensors of a row, or steps, are worth a panel


def narrate(
    chain: Chain,
    call: str,
    max_cells: int,
    *,
    steps: bool,
    gradient: bool,
    wanted: tuple[str | None, Shape] | None,
) -> Story:
    """`call` is the text of the whole chain."""
    most = max(6, max_cells // _CELLS_PER_PANEL)
    stepped = steps and 1 < len(chain.steps) <= most
    narrator = Narrator(chain, chain.steps if stepped else [ChainStep(call, chain.outputs)])
    followed = follow(chain, narrator.fused, narrator.trail, wanted)
    story = narrator.story(call, narrator.rows(followed, most, max_cells), followed)
    story.is_chain = len(chain.steps) > 1
    if followed:
        tensor, at = followed.trail[0]
        if (cell := narrator.panels[tensor].cells[unravel(at, tensor.shape)]).padding:
            story.trail += f" = {cell.label}"
    if gradient:
        reverse(story, chain.outputs, narrator.panels, narrator.onward, followed)
    return story


class Narrator:
    def __init__(self, chain: Chain, steps: Sequence[ChainStep]) -> None:
        self.chain, self.steps = chain, steps
        self.layers = [chain.inputs, *(step.results for step in steps)]
        self.by_buffer = {t.own.source: t for layer in self.layers for t in layer}
        self.position = {t: (n, i) for n, ts in enumerate(self.layers) for i, t in enumerate(ts)}
        # Labels come from the trace's own schedule, which is what would run.
        self.fused = Route(chain.traced, [tensor.traced for tensor in chain.outputs])
        sizes = accumulate((tensor.traced.size for tensor in chain.inputs), initial=1)
        self.first_label = dict(zip(chain.inputs, sizes, strict=False))
        self._outputs = set(chain.outputs)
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
            elif kind == "step" and self._is_fused_a_step:
                route = self.fused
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

    @cached_property
    def _is_fused_a_step(self) -> bool:
        """Whether one step reads only inputs, which the trace and the chain address alike."""
        inputs = self.chain.inputs
        alike = {tensor.own.source for tensor in inputs if tensor.traced == tensor.own}
        return len(self.steps) == 1 and len(alike) == len(inputs) and self.fused.sources <= alike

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

    def story(self, call: str, rows: list[Row], followed: Followed | None) -> Story:
        chain = self.chain
        inputs, results = ([(t.name, t.shape) for t in x] for x in (chain.variables, chain.outputs))
        story = Story(call, rows, inputs, results, steps=len(chain.steps))
        story.in_order, story.constants = self.keeps_order(), chain.variables != chain.inputs
        if followed:
            stops = [subscript(t.name, unravel(at, t.shape)) for t, at in reversed(followed.trail)]
            story.trail, story.formula = " → ".join(stops), followed.formula
        return story

    def keeps_order(self) -> bool:
        if len(self.chain.inputs) != 1 or len(self.fused.stages) != 1:
            return False
        work = self.fused.stages[self.fused.outputs[0]].work
        return copies_in_order(work, self.chain.inputs[0].traced.size)

    def rows(self, followed: Followed | None, most: int, max_cells: int) -> list[Row]:
        on_trail = dict(followed.trail) if followed else {}
        chosen = [
            elide.some_of(len(layer), most, [i for i, t in enumerate(layer) if t in on_trail])
            for layer in self.layers
        ]
        drawn = [layer[i] for layer, some in zip(self.layers, chosen, strict=True) for i in some]
        seams: dict[Tensor, list[Seam]] = {tensor: [] for tensor in drawn}
        by_buffer = {tensor.own.source: tensor for tensor in drawn}
        for number, step in enumerate(self.steps, 1):
            for tensor, seam in find_seams(self.route("step", number), step.results, by_buffer):
                seams[tensor].append(seam)
        requests = [_request(tensor, seams[tensor], on_trail.get(tensor)) for tensor in drawn]
        kept = elide.share(requests, max_cells)
        for tensor, request, indices in zip(drawn, requests, kept, strict=True):
            self.panels[tensor] = panel = panel_of(tensor, request.followed)
            panel.kept, panel.original = indices, tensor.original
            for index in product(*indices):
                panel.cells[index] = self._cell(tensor, index)
                panel.cells[index].followed = index == request.followed
            panel.cuts = find_cuts(tensor, panel, seams[tensor])
        self._colour()
        rows = []
        for layer, some, text in zip(
            self.layers, chosen, ["", *(step.text for step in self.steps)], strict=True
        ):
            rows.append(Row(text, abridged({i: self.panels[layer[i]] for i in some})))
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
        if tensor not in self._outputs:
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

    def _colour(self) -> None:
        read = self.fused.sources
        inputs = [tensor for tensor in self.chain.variables if tensor.traced.source in read]
        cut = next((n for n, layer in enumerate(self.layers) if n and len(layer) > 1), None)
        groups: dict[tuple[Tensor, int], int] = {}
        for tensor, offset in set(self.origins.values()):
            lengths = [length for length in tensor.shape if length > 1]
            if len(inputs) > 1:
                group = self.position[tensor][1]
            elif cut:
                piece = self.route("labels", cut).first_result(Place(tensor.traced.source, offset))
                group = len(self.layers[cut]) if piece is None else piece
            else:  # the parts of the slowest axis
                group = offset // math.prod(lengths[1:]) if len(lengths) > 1 else 0
            groups[tensor, offset] = group
        paint({cell: (groups[at], at[1]) for cell, at in self.origins.items() if not cell.dropped})


def panel_of(tensor: Tensor, followed: Shape | None) -> Panel:
    """With nothing in it yet."""
    name, shape = tensor.name, tensor.shape
    return Panel(name, name, shape, [], followed=followed, names=tensor.axes, sheet=tensor.sheet)


def _request(tensor: Tensor, seams: Sequence[Seam], followed: int | None) -> elide.Request:
    ends = elide.at_the_ends(seams, _SEAMS)
    return elide.Request(
        tensor.shape,
        [(seam.axis, seam.at) for seam in ends if seam.parts(tensor)],
        None if followed is None else unravel(followed, tensor.shape),
        [(seam.axis, seam.at) for seam in ends],
        tensor.sheet,
    )


def _fill_label(fill: Fill, dtype: np.dtype[Any]) -> str:
    return number_label(np.frombuffer(fill.data, dtype)[0]) if fill.data else "0"
