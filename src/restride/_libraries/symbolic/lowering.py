"""Turning an operator's outcome, or a schedule, into terms."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from restride._backends.loop import StageLoop
from restride._graph.graph import Graph, Value
from restride._graph.stages import Schedule
from restride._libraries.symbolic import terms
from restride._libraries.symbolic.joining import Joiner
from restride._libraries.symbolic.terms import Term
from restride._plan.box import Fill, Plan
from restride._plan.cast import Cast
from restride._plan.layout import Layout
from restride._plan.lookup import Lookup
from restride._plan.operator import Outcome
from restride._plan.sizes import example, same
from restride._plan.work import Work


def outcomes_of(graph: Graph) -> list[Outcome | None]:
    """Plans each call again on operands in C order, since a framework's operators see no strides.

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
        lowering = _Lowering(native, self.term)
        for call, outcome in zip(graph.calls, outcomes, strict=True):
            sources = dict(enumerate(map(self.term, call.operands)))
            dtype = call.results[0].layout.dtype if call.results else sources[0].dtype
            if outcome is None:
                results = [terms.cast(sources[0], dtype)]
            elif isinstance(outcome, list):
                results = _as_split([lowering.view(view, sources) for view in outcome])
            elif isinstance(outcome, Layout):
                results = [lowering.view(outcome, sources)]
            else:
                results = [lowering.call(outcome, dtype, sources)]
            self._terms.update(zip(call.results, results, strict=True))

    def term(self, value: Value) -> Term:
        x = value.layout
        return self._terms.get(value) or terms.given(x.source, x.shape, x.dtype)


def lower_schedule(schedule: Schedule, inputs: Sequence[Term], native: bool) -> list[Term]:
    """The schedule was planned for inputs in C order."""
    return _Lowering(native).run(schedule, inputs)


class _Lowering:
    """The back end whose arrays are terms. `native` says that the framework has windows."""

    def __init__(self, native: bool, term_of: Callable[[Value], Term] | None = None) -> None:
        self._native, self._term_of = native, term_of
        self._table: Mapping[type, Callable[..., Term]] = {
            Plan: self._copy,
            Lookup: self._gather,
            Cast: self._cast,
        }

    def run(self, schedule: Schedule, inputs: Sequence[Term]) -> list[Term]:
        stages = {stage.target: stage for stage in schedule.restated(self._table).stages}

        def make(target: int, work: Work, sources: Mapping[int, Term]) -> Term:
            return self._table[type(work)](work, stages[target].dtype, sources)

        works = {target: stage.work for target, stage in stages.items()}
        return StageLoop(schedule, works).run(inputs, make)

    def call(self, work: Work, dtype: np.dtype[Any], sources: Mapping[int, Term]) -> Term:
        """The result depends on every source, so that each gets a gradient even if it is unread."""
        alone = Schedule.of(work, dtype, dict.fromkeys(sources, dtype.itemsize))
        (x,) = self.run(alone, list(sources.values()))
        if unread := sorted(sources.keys() - set(work.sources)):
            parts = [terms.flat(x), *[_nothing_of(sources[number]) for number in unread]]
            x = terms.copied(terms.reshape(terms.concat(parts, 0), work.shape))
        return x

    def view(self, view: Layout, sources: Mapping[int, Term]) -> Term:
        if 0 in view.shape:
            return terms.reshape(_nothing_of(sources[view.source]), view.shape)
        return Joiner(sources, view.dtype, self._native).join(*view.plan())

    def _copy(self, plan: Plan, dtype: np.dtype[Any], sources: Mapping[int, Term]) -> Term:
        if boxes := [box for box in plan.boxes if example(box.size) or box.size]:
            return terms.copied(Joiner(sources, dtype, self._native).join(plan.shape, boxes))
        return terms.copied(terms.full(plan.shape, Fill(), dtype))

    def _gather(self, lookup: Lookup, dtype: np.dtype[Any], sources: Mapping[int, Term]) -> Term:
        x = self.view(lookup.layout, sources)
        if lookup.given is not None and self._term_of:
            indices = terms.flat(self._term_of(lookup.given))
            indices = indices.then("from_start", indices.shape, x.shape[lookup.axis])
        else:
            indices = terms.table(lookup.indices)
        return terms.copied(terms.reshape(terms.gather(x, lookup.axis, indices), lookup.shape))

    def _cast(self, cast: Cast, dtype: np.dtype[Any], sources: Mapping[int, Term]) -> Term:
        return terms.reshape(terms.cast(self.view(cast.layout, sources), dtype), cast.shape)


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
