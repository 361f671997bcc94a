"""The figure of a backward pass: the results' gradients hold 1, 2, 3, ... and flow back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, islice

from restride._errors import ArgumentError
from restride._figures.chain import Tensor
from restride._figures.follow import Followed
from restride._figures.routes import Run, TooTangled, ravel, unravel
from restride._figures.story import Panel, Row, Story, subscript

_TERMS = 4  # of the followed element's sum


def reverse(
    story: Story,
    outputs: Sequence[Tensor],
    panels: Mapping[Tensor, Panel],
    onward: Callable[[Tensor, int], Iterator[Run]],
    followed: Followed | None,
) -> None:
    """`onward` gives the places in the results that an element of a tensor goes to."""
    firsts = list(accumulate((tensor.traced.size for tensor in outputs), initial=1))
    terms, story.trail = [], ""
    for tensor, panel in panels.items():
        panel.heading = f"{tensor.name}.grad"
        for index, cell in panel.cells.items():
            offset = ravel(index, tensor.shape)
            try:
                runs = list(onward(tensor, offset))
            except TooTangled:
                raise ArgumentError(
                    f"draw: the elements of {tensor.name} are read in too many places to add up "
                    "their gradients; use smaller shapes"
                ) from None
            cell.label = str(sum(firsts[run.result] * run.size + run.total for run in runs))
            cell.repeated = sum(run.size for run in runs) > 1
            if followed and (tensor, offset) == followed.trail[-1] and tensor not in outputs:
                places = ((outputs[run.result], at) for run in runs for at in run.offsets())
                terms = [(t, unravel(at, t.shape)) for t, at in islice(places, 100)]
                story.trail = subscript(panel.heading, index)
    for result, index in terms:
        if result in panels and index in panels[result].cells:
            panels[result].cells[index].followed = True
    if terms:
        names = [subscript(f"{result.name}.grad", index) for result, index in terms[:_TERMS]]
        story.trail += " = " + " + ".join(names + ["..."] * (len(terms) > _TERMS))
    calls = ["", *(row.call for row in reversed(story.rows[1:]))]
    story.rows = [Row(call, row.panels) for call, row in zip(calls, story.rows[::-1], strict=True)]
    story.gradient, story.is_chain, story.formula = True, False, []
