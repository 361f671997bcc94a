"""A trace as its author wrote it: named tensors, and a step for each call.

In a trace, views share their buffer, so a copy of an element cannot be told from the element.
Here each call is planned again with a buffer for every result, which keeps them apart.
"""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from restride._figures.spelling import spell_call, spell_use
from restride._figures.story import Names
from restride._graph.graph import Buffer, Call, Graph, Input, Value
from restride._ops.padding import read_widths
from restride._plan.box import Box, Plan, Shape
from restride._plan.layout import Layout
from restride._plan.simplify import tidy
from restride._plan.work import Work


@dataclass(eq=False)
class Tensor:
    name: str
    traced: Layout  # in the trace's buffers
    own: Layout  # in the chain's
    values: Any = None  # of a constant, which is an array that the function holds or makes
    axes: Names = ()
    sheet: tuple[int, int] | None = None  # the axes that run down and across, if not the last two
    original: list[range] | None = None  # where a pad that repeats elements has put its input

    @property
    def shape(self) -> Shape:
        return self.traced.shape

    @property
    def is_dense(self) -> bool:
        return self.traced.is_contiguous() and not self.traced.offset


class ChainStep(NamedTuple):
    text: str
    results: list[Tensor]


class _Group(NamedTuple):
    """The canonical calls that one written call made."""

    calls: Sequence[Call]
    use: Any


class Chain:
    def __init__(
        self, graph: Graph, inputs: dict[str, Value], outputs: Sequence[Value], sequence: bool
    ) -> None:
        self.traced, self._captured = graph.buffers, graph.captured
        self.buffers: list[Buffer] = []
        self.tensors: dict[Value, Tensor] = {}
        self._taken = set(inputs)
        self.inputs = [self._input(name, value) for name, value in inputs.items()]
        groups = _live(list(_groups(graph)), outputs)
        self._groups = [group for group in groups if not _moves_nothing(group)] or groups[-1:]
        self.calls = [call for group in self._groups for call in group.calls]
        shown = {id(group) for group in self._groups}
        for group in groups:
            for call in group.calls:
                if id(group) in shown:
                    self._replay(call)
                else:  # its result is drawn as its operand
                    self.tensors[call.results[0]] = self._tensor(call.operands[0])
        self.outputs: list[Tensor] = []
        self._passed_on: list[Tensor] = []  # results that are an input, or another result
        for i, value in enumerate(outputs):
            tensor = self._tensor(value)
            if tensor.name:
                tensor = self._add(value.layout, tensor.own.plan())
                self._passed_on.append(tensor)
            tensor.name = f"out{i}" if sequence else "out"
            while tensor.name in self._taken:
                tensor.name += "_"
            self.outputs.append(tensor)
        self.steps = self._steps()

    @property
    def variables(self) -> list[Tensor]:
        """The inputs that are numbered."""
        return [tensor for tensor in self.inputs if tensor.values is None]

    @property
    def drawn(self) -> list[Tensor]:
        return [
            *self.inputs,
            *(tensor for step in self.steps for tensor in step.results),
            *self.outputs,
        ]

    @property
    def is_one_call(self) -> bool:
        return [step.results for step in self.steps] == [self.outputs] and not self._passed_on

    def _steps(self) -> list[ChainStep]:
        reader = {self.tensors[x]: g for g in self._groups for c in g.calls for x in c.operands}
        steps = []
        for number, group in enumerate(self._groups, 1):
            made = [value for call in group.calls for value in call.results]
            last = set(group.calls[-1].results)
            results = [
                self.tensors[value]
                for value in made
                if value in last
                or self.tensors[value].name
                or reader.get(self.tensors[value], group) is not group
            ]
            for i, tensor in enumerate(results):
                suffix = f"_{i}" if len(results) > 1 else ""
                tensor.name = tensor.name or self._fresh(f"t{number}{suffix}")
            use, call = group.use, group.calls[0]
            text = spell_use(use, self._name) if use else spell_call(call, self._name)
            steps.append(ChainStep(text, results))
        if steps:
            steps[-1].results.extend(self._passed_on)
        return steps

    def _name(self, value: Value) -> str:
        tensor = self.tensors.get(value)
        return tensor.name if tensor and tensor.name else "..."

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def _input(self, name: str, value: Value) -> Tensor:
        layout = value.layout
        self.tensors[value] = tensor = self._add(layout, Input(layout.dtype.itemsize))
        tensor.name = name
        return tensor

    def _add(self, traced: Layout, origin: Input | Work) -> Tensor:
        self.buffers.append(Buffer(origin, traced.dtype))
        return Tensor("", traced, Layout.dense(traced.shape, len(self.buffers) - 1, traced.dtype))

    def _tensor(self, value: Value) -> Tensor:
        if value not in self.tensors:
            count = sum(tensor.values is not None for tensor in self.inputs)
            self.inputs.append(self._input(self._fresh(f"const{count or ''}"), value))
            self.inputs[-1].values = self._captured[value.layout.source]
        return self.tensors[value]

    def _replay(self, call: Call) -> None:
        operands = [self._tensor(value).own for value in call.operands]
        outcome = (
            call.operator.apply(operands, call.args, call.kwargs) if call.operator else operands
        )
        pieces: Sequence[Layout | Work] = outcome if isinstance(outcome, list) else [outcome]
        for value, piece in zip(call.results, pieces, strict=True):
            work = piece.plan() if isinstance(piece, Layout) else piece
            self.tensors[value] = self._add(value.layout, work)
        if call.operator and call.operator.name == "pad":
            self.tensors[call.results[0]].original = _original(call)


def _original(call: Call) -> list[range] | None:
    """Hatching shows where a constant pad starts. The other modes need an outline."""
    assert call.operator is not None
    given = inspect.signature(call.operator.define).bind(None, *call.args, **call.kwargs).arguments
    shape = call.operands[0].layout.shape
    pads = read_widths(given["widths"], len(shape), least=None)
    if given.get("mode", "constant") == "constant" or all(max(pair) <= 0 for pair in pads):
        return None
    return [range(before, before + n) for n, (before, _) in zip(shape, pads, strict=True)]


def _moves_nothing(group: _Group) -> bool:
    """Whether each of its calls gives its operand as it is, as `contiguous` and `clone` do."""
    for call in group.calls:
        if not call.operator or call.operator.joins or len(call.results) != 1:
            return False
        x, (result,) = call.operands[0].layout, call.results
        work = result.graph.buffers[result.layout.source].origin
        made = result.layout.plan() if result.layout.source == x.source else work
        if result.layout.shape != x.shape or not isinstance(made, Plan):
            return False
        if _tidy_boxes(made) != _tidy_boxes(x.plan()):
            return False
    return True


def _tidy_boxes(plan: Plan) -> list[Box]:
    return [box._replace(loops=tidy(box.loops)) for box in plan.boxes]


def _groups(graph: Graph) -> Iterator[_Group]:
    uses = {use.calls.start: use for use in graph.uses if use.calls}
    at = 0
    while at < len(graph.calls):
        use = uses.get(at)
        stop = use.calls.stop if use else at + 1
        yield _Group(graph.calls[at:stop], use)
        at = stop


def _live(groups: Sequence[_Group], outputs: Sequence[Value]) -> list[_Group]:
    """Without the calls whose results are never used."""
    needed, live = set(outputs), []
    for group in reversed(groups):
        if any(value in needed for call in group.calls for value in call.results):
            live.append(group)
            needed.update(value for call in group.calls for value in call.operands)
    return live[::-1]
