"""From what an operator states, or from a schedule, to terms."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from restride._graph.graph import Cast, Graph, Value
from restride._graph.stages import Schedule
from restride._libraries.symbolic import terms
from restride._libraries.symbolic.joining import Joiner
from restride._libraries.symbolic.terms import Term
from restride._plan.box import Fill, Plan
from restride._plan.layout import LateLookup, Layout, Lookup
from restride._plan.operator import Outcome
from restride._plan.sizes import example, same


def outcomes_of(graph: Graph) -> list[Outcome | None]:
    """Each call again, on operands in C order: a framework's operators know no other strides.

    None stands for a cast.
    """
    outcomes = []
    for operator, operands, args, kwargs, _ in graph.calls:
        dense = [Layout.dense(x.layout.shape, i, x.layout.dtype) for i, x in enumerate(operands)]
        outcomes.append(operator.apply(dense, args, kwargs) if operator else None)
    return outcomes


class Lowered:
    """A term for each value of a graph. An input is `given` by the number of its buffer."""

    def __init__(self, graph: Graph, outcomes: Sequence[Outcome | None], native: bool) -> None:
        self._terms: dict[Value, Term] = {}
        for call, outcome in zip(graph.calls, outcomes, strict=True):
            sources = dict(enumerate(map(self.term, call.operands)))
            dtype = call.results[0].layout.dtype if call.results else sources[0].dtype
            if outcome is None:
                results = [terms.cast(sources[0], dtype)]
            elif isinstance(outcome, list):
                results = _as_split([_view(view, sources, native) for view in outcome])
            elif isinstance(outcome, Layout):
                results = [_view(outcome, sources, native)]
            elif isinstance(outcome, LateLookup):
                x, indices = _view(outcome.layout, sources, native), self.term(outcome.given)
                indices = terms.flat(indices)
                indices = indices.then("from_start", indices.shape, x.shape[outcome.axis])
                results = [terms.reshape(terms.gather(x, outcome.axis, indices), outcome.shape)]
            else:
                results = [_copy(outcome, sources, dtype, native, list(sources))]
            self._terms.update(zip(call.results, results, strict=True))

    def term(self, value: Value) -> Term:
        x = value.layout
        return self._terms.get(value) or terms.given(x.source, x.shape, x.dtype)


def lower_schedule(schedule: Schedule, inputs: Sequence[Term], native: bool) -> list[Term]:
    """The schedule was planned for inputs in C order."""
    sources = dict(zip(schedule.units, inputs, strict=True))
    for target, work, dtype in schedule.stages:
        if isinstance(work, Cast):
            cast = terms.cast(_view(work.layout, sources, native), dtype)
            sources[target] = terms.reshape(cast, work.shape)
        else:
            sources[target] = _copy(work, sources, dtype, native, ())
    return [sources[number] for number in schedule.outputs]


def _view(view: Layout, sources: Mapping[int, Term], native: bool) -> Term:
    if 0 in view.shape:
        return terms.reshape(_nothing_of(sources[view.source]), view.shape)
    return Joiner(sources, view.dtype, native).join(*view.plan())


def _copy(
    work: Plan | Lookup,
    sources: Mapping[int, Term],
    dtype: np.dtype[Any],
    native: bool,
    operands: Sequence[int],
) -> Term:
    """The result hangs on all the `operands`, so that each gets a gradient even if it is unread."""
    if isinstance(work, Lookup):
        x = _view(work.layout, sources, native)
        x = terms.reshape(terms.gather(x, work.axis, terms.table(work.indices)), work.shape)
    elif boxes := [box for box in work.boxes if example(box.size) or box.size]:
        x = Joiner(sources, dtype, native).join(work.shape, boxes)
    else:
        x = terms.full(work.shape, Fill(), dtype)
    if unread := sorted(set(operands).difference(work.sources)):
        parts = [terms.flat(x), *[_nothing_of(sources[number]) for number in unread]]
        x = terms.reshape(terms.concat(parts, 0), work.shape)
    return terms.copied(x)


def _nothing_of(x: Term) -> Term:
    if not x.shape:
        x = terms.flat(x)
    return terms.flat(terms.narrow(x, 0, 0, 0))  # cut first: flattening it all might copy it


def _as_split(pieces: list[Term]) -> list[Term]:
    """One operation for a whole cut. Piece by piece, each gradient is as large as the input."""
    cuts = [x.operands[0] if x.name == "reshape" else x for x in pieces]
    if len(cuts) < 2 or any(x.name != "narrow" for x in cuts):
        return pieces
    (whole,), axis, at = cuts[0].operands, cuts[0].arguments[0], 0
    for x in cuts:
        if x.operands[0] is not whole or not all(
            map(same, x.arguments, (axis, at, x.shape[axis], 1))
        ):
            return pieces
        at += x.shape[axis]
    if not same(at, whole.shape[axis]):
        return pieces
    split = whole.then("split", whole.shape, axis, tuple([x.shape[axis] for x in cuts]))
    return [
        terms.reshape(split.then("piece", cut.shape, i), piece.shape)
        for i, (cut, piece) in enumerate(zip(cuts, pieces, strict=True))
    ]
