"""The stories for tensors of real sizes: blocks that are coloured by origin, and pictures."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride._figures import elide, images
from restride._figures.blocks import BlockMaker, TooFine
from restride._figures.chain import Chain, ChainStep, Tensor
from restride._figures.follow import follow
from restride._figures.narrate import Narrator, panel_of
from restride._figures.regions import Regions
from restride._figures.routes import unravel
from restride._figures.sampling import Integers, Sampler
from restride._figures.story import Panel, Row, Story, abridged
from restride._plan.box import Shape

_MAX_STEPS, _MAX_RANK, _MAX_PANELS = 3, 4, 6


def in_blocks(
    chain: Chain,
    sampler: Sampler,
    call: str,
    steps: bool,
    wanted: tuple[str | None, Shape] | None,
    forced: bool,
) -> Story:
    """Raises `TooFine` if blocks cannot show the chain, or, unless `forced`, would show nothing."""
    narrator = Narrator(chain, _main_steps(chain, call, steps))
    if not forced and narrator.keeps_order():
        raise TooFine("nothing moves")
    followed = follow(chain, narrator.fused, narrator.trail, wanted)
    trail = dict(followed.trail) if followed else {}
    start = followed.trail[-1] if followed else None
    regions = Regions(chain.variables, chain.outputs, narrator.route("onward", 0), start)
    grows = sum(t.traced.size for t in chain.outputs) > sum(t.traced.size for t in chain.variables)
    if not forced and regions.count < 2 and not grows:
        raise TooFine("the input stays in one piece")
    maker = BlockMaker(regions, sampler)

    def blocks(tensor: Tensor) -> Panel:
        panel = panel_of(tensor, unravel(trail[tensor], tensor.shape) if tensor in trail else None)
        maker.fill(panel, tensor, tensor in chain.inputs)
        return panel

    story = narrator.story(call, _rows(narrator, blocks), followed)
    if not forced and all(len(panel.cells) == 1 for panel in story.panels):
        raise TooFine("every tensor is one block")
    maker.finish(story.rows[0].panels)
    story.mode = "blocks"
    if label := next((cell.label for cell in story.cells() if cell.label), None):
        tensor, spans = regions.extent(int(label) - 1)
        pairs = zip(spans, tensor.shape, strict=True)
        parts = [":" if len(span) == n else f"{span.start}:{span.stop}" for span, n in pairs]
        story.example = label, f"{tensor.name}[{', '.join(parts)}]"
    return story


def as_pictures(chain: Chain, sampler: Sampler, call: str, steps: bool, image: Any) -> Story:
    narrator = Narrator(chain, _main_steps(chain, call, steps))
    inputs = [images.values_of(image, t.shape, _image_axes(t)) for t in chain.variables]

    def picture(tensor: Tensor) -> Panel:
        def values(offsets: Integers) -> images.Pixels:
            numbers, places = sampler.origins(tensor, offsets)
            found = np.zeros(offsets.shape, np.uint8)  # padding is black
            for number, held in enumerate(inputs):
                found[numbers == number] = held(places[numbers == number])
            return found

        images.show(panel := panel_of(tensor, None), _image_axes(tensor), values)
        return panel

    story = narrator.story(call, _rows(narrator, picture), None)
    story.mode = "picture"
    return story


def _image_axes(tensor: Tensor) -> images.ImageAxes:
    return images.image_axes(tensor.shape, tensor.axes, tensor.sheet)


def _rows(narrator: Narrator, make: Callable[[Tensor], Panel]) -> list[Row]:
    texts = ["", *(step.text for step in narrator.steps)]
    layers = [narrator.chain.variables, *narrator.layers[1:]]
    return [
        Row(text, abridged({i: make(layer[i]) for i in elide.some_of(len(layer), _MAX_PANELS)}))
        for text, layer in zip(texts, layers, strict=True)
    ]


def _main_steps(chain: Chain, call: str, steps: bool) -> Sequence[ChainStep]:
    """A tensor of many axes, as between a reshape and a transpose, makes no picture. Its step is
    written in front of the next."""
    kept: list[ChainStep] = []
    waiting: list[str] = []
    for step in chain.steps:
        is_shown = all(2 <= len(t.shape) <= _MAX_RANK and t.traced.size for t in step.results)
        if is_shown or any(tensor in chain.outputs for tensor in step.results):
            kept.append(ChainStep("; ".join([*waiting, step.text]), step.results))
            waiting = []
        else:
            waiting.append(f"{', '.join(tensor.name for tensor in step.results)} = {step.text}")
    return kept if steps and 1 < len(kept) <= _MAX_STEPS else [ChainStep(call, chain.outputs)]
