"""Which inputs a result's values come from, and which of their axes its own axes are.

Nothing here knows an operator's arguments. Each call is planned again on strides that tell the
axes apart, and the answer is read from the plan.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._graph.graph import Call, Graph, Value
from restride._plan.box import Box, Plan, Shape, dense_strides, digits, spaced_strides
from restride._plan.layout import Layout
from restride._plan.lookup import Lookup
from restride._plan.operator import Outcome
from restride._plan.scatter import Scatter

_Axis = frozenset[tuple[str, int]]  # the inputs' axes that one axis is; several after a join
_Match = list[int | None]  # for each axis of a result, the operand's axis that it is
_RESHAPES = ("reshape", "flatten")


class Lineage(NamedTuple):
    # Each input that gives values, with the types that those are converted to on the way.
    sources: Mapping[str, frozenset[np.dtype[Any]]]
    axes: tuple[_Axis, ...]  # empty for an axis that is new, split or merged
    computed: frozenset[str] = frozenset()  # the inputs whose values go through arithmetic


def lineages(
    graph: Graph, inputs: Mapping[int, str], outputs: Sequence[Value], with_axes: bool
) -> list[Lineage]:
    made: dict[Value, Lineage] = {}

    def of(value: Value) -> Lineage:
        if value in made:
            return made[value]
        name, rank = inputs.get(value.layout.source), value.layout.ndim
        if name is None:  # a constant
            return Lineage({}, (frozenset(),) * rank)
        return Lineage({name: frozenset()}, tuple([frozenset([(name, i)]) for i in range(rank)]))

    for call in graph.calls:
        operands = [of(value) for value in call.operands]
        sources: dict[str, frozenset[np.dtype[Any]]] = {}
        casts = frozenset([call.results[0].layout.dtype] if call.operator is None else [])
        for operand in operands:
            for name, types in operand.sources.items():
                sources[name] = types | casts | sources.get(name, frozenset())
        computed = frozenset(sources if call.computes else []).union(
            *[x.computed for x in operands]
        )
        matches = axis_matches(call) if with_axes else [[] for _ in call.results]
        for value, each in zip(call.results, matches, strict=True):
            axes: list[_Axis] = [frozenset()] * value.layout.ndim
            for operand, match in zip(operands, each, strict=False):
                for j, i in enumerate(match):
                    if i is not None:
                        axes[j] |= operand.axes[i]
            made[value] = Lineage(sources, tuple(axes), computed)
    return [of(value) for value in outputs]


def axis_matches(call: Call) -> list[list[_Match]]:
    """For each result, a match with each operand."""
    shapes = [value.layout.shape for value in call.operands]
    if call.computes:
        return [[_broadcast(shape, call.results[0].layout.shape) for shape in shapes]]
    if call.operator is None or call.operator.name in _RESHAPES:
        return [[_reshaped(shapes[0], call.results[0].layout.shape)]]
    probes = [
        Layout(x.shape, spaced_strides(x.shape), 0, i, x.dtype)
        for i, x in enumerate(value.layout for value in call.operands)
    ]
    outcome = call.operator.apply(probes, call.args, call.kwargs)
    return [_read(part, probes) for part in (outcome if isinstance(outcome, list) else [outcome])]


def _read(outcome: Outcome, probes: Sequence[Layout]) -> list[_Match]:
    if isinstance(outcome, Layout):
        return [
            _viewed(x.shape, outcome.strides) if x.source == outcome.source else [] for x in probes
        ]
    assert not isinstance(outcome, list)
    if read := _READERS.get(type(outcome)):
        return read(outcome, probes)
    return [[None] * len(outcome.shape) for _ in probes]


def _read_lookup(lookup: Lookup, probes: Sequence[Layout]) -> list[_Match]:
    (x,), rank = probes, len(lookup.shape)
    if lookup.layout.shape != x.shape:  # it picks from all the elements
        return [[None] * rank]
    picked = [lookup.axis] if rank == x.ndim else [None] * (rank - x.ndim + 1)
    return [[*range(lookup.axis), *picked, *range(lookup.axis + 1, x.ndim)]]


def _read_plan(plan: Plan, probes: Sequence[Layout]) -> list[_Match]:
    boxes = defaultdict(list)
    for box in plan.boxes:
        boxes[box.source].append(box)
    return [_copied(x.shape, plan.shape, boxes[x.source]) for x in probes]


def _read_scatter(scatter: Scatter, probes: Sequence[Layout]) -> list[_Match]:
    return _read_plan(scatter.base, probes[:1])


# After any other kind of work, no axis is known to be an operand's.
_READERS: Mapping[type, Callable[..., list[_Match]]] = {
    Plan: _read_plan,
    Lookup: _read_lookup,
    Scatter: _read_scatter,
}


def _broadcast(before: Shape, after: Shape) -> _Match:
    new = len(after) - len(before)
    return [i - new if i >= new and before[i - new] == n else None for i, n in enumerate(after)]


def _reshaped(before: Shape, after: Shape) -> _Match:
    """An axis survives if it keeps its length and as many elements come before it."""

    def places(shape: Shape) -> dict[tuple[int, int], list[int]]:
        found = defaultdict(list)
        for axis, length in enumerate(shape):
            found[math.prod(shape[:axis]), length].append(axis)
        return found

    match: _Match = [None] * len(after)
    old = places(before)
    for place, axes in places(after).items():
        if len(old[place]) == len(axes):  # neighbours of length 1 cannot be told apart otherwise
            for i, j in zip(old[place], axes, strict=True):
                match[j] = i
    return match


def _viewed(shape: Shape, steps: Sequence[int]) -> _Match:
    """A view has a step for each axis, even one of length 1."""
    pairs = {(i, j) for j, step in enumerate(steps) for i in _moved(step, shape)}
    return _one_to_one(pairs, len(steps))


def _copied(before: Shape, after: Shape, boxes: Sequence[Box]) -> _Match:
    strides, rank = dense_strides(after), len(after)
    dense = list(zip(after, strides, strict=True))
    if len(boxes) == 1 and [(n, dst) for n, _, dst in boxes[0].loops] == dense:  # a copied view
        match = _viewed(before, [step for _, step, _ in boxes[0].loops])
        if len(before) != rank or None not in match or not stays_in_place(match):
            return match
    pairs, loops = set(), {loop for box in boxes for loop in box.loops}
    for count, src, dst in [loop for loop in loops if loop[0] > 1]:
        ends = dst, dst * (count - 1)
        moved = [j for j in range(rank) if any(end // strides[j] % after[j] for end in ends)]
        pairs |= {(i, j) for i in _moved(src, before) for j in moved}
    match = _one_to_one(pairs, rank)
    # No loop runs along an axis that is copied one index at a time. Such axes keep their order.
    old, new = (
        [axis for axis in range(count) if all(pair[side] != axis for pair in pairs)]
        for side, count in enumerate([len(before), rank])
    )
    if len(before) == rank and stays_in_place(match):
        old = new = [axis for axis in old if axis in new]
    else:  # the plan adds or removes axes, as `stack` and `take` do, and resizes none
        match = [
            i if i is not None and before[i] == after[j] else None for j, i in enumerate(match)
        ]
        walked = {i for step in {s for _, s, _ in loops} for i in _moved(step, before)}
        old = [i for i in old if before[i] == 1 and i in walked]
        new = [j for j in new if after[j] == 1]
    if len(old) == len(new):
        for i, j in zip(old, new, strict=True):
            match[j] = i
    return match


def stays_in_place(match: Sequence[int | None]) -> bool:
    return all(i in (j, None) for j, i in enumerate(match))


def _moved(step: int, shape: Shape) -> list[int]:
    return [axis for axis, digit in enumerate(digits(step, spaced_strides(shape))) if digit]


def _one_to_one(pairs: Iterable[tuple[int, int]], rank: int) -> _Match:
    targets, sources = defaultdict(list), defaultdict(list)
    for i, j in pairs:
        targets[i].append(j)
        sources[j].append(i)
    only = {j: each[0] for j, each in sources.items() if len(each) == len(targets[each[0]]) == 1}
    return [only.get(j) for j in range(rank)]
