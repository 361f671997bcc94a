"""One call on symbolic arrays: trace it on their shapes, then add its terms to their graph."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentTypeError, Error, fact_of
from restride._graph.graph import Graph, Value, value_of
from restride._libraries import find_library, is_symbolic, library_of
from restride._libraries.symbolic.library import Symbolic, Unknown
from restride._libraries.symbolic.lowering import Lowered, outcomes_of
from restride._libraries.symbolic.nested import leaves, mapped
from restride._libraries.symbolic.unknowns import General, fixed, generalise
from restride._plan.box import Box, Plan, dense_strides
from restride._plan.layout import Layout
from restride._plan.operator import Outcome
from restride._plan.simplify import simplify
from restride._plan.sizes import Scope, Size, example, value_at
from restride._plan.work import Rewiring

# Takes the graph and the arguments, in which `graph.wrap`'s stand-ins have replaced the arrays.
Body = Callable[[Graph, Any], Any]
# Stand in for lengths that have no example. They have many divisors; the second is for many axes.
_GUESS, _SMALL_GUESS = 1680, 48
_ANY_DTYPE = np.dtype(np.uint8)


def library_in(arguments: Any) -> Any:
    """The library of the symbolic arrays among them."""
    return library_of(filter(is_symbolic, leaves(arguments)))


class StandIn:
    """A traced array without methods, which is enough for an operator's arguments."""

    __slots__ = ("_restride_value",)

    def __init__(self, value: Value) -> None:
        self._restride_value = value

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        value = self._restride_value
        return value.graph.library.hosts([value.graph.known[value.layout.source]])[0]


class _Trace(NamedTuple):
    graph: Graph
    result: Any
    outcomes: list[Outcome | None]


def lower_call(
    library: Symbolic, body: Body, wrap: Callable[[Value], Any], data: Any, others: Any
) -> Any:
    """`body` gets `(data, others)`. Only among the `others` can a tensor be a length."""
    call = _SymbolicCall(library, body, wrap, data, others)
    general = call.plan()
    trace, lowered = general.planned
    inputs = trace.graph.known | trace.graph.captured
    values = [unknown.value for unknown in call.unknowns]
    symbols = general.symbols(values)
    if truths := general.truths(values, symbols):
        message = "restride planned a call for other lengths of the unknown axes"
        checked = library.require(truths, list(inputs.values()), message)
        inputs = dict(zip(inputs, checked, strict=True))
    build = library.builder(inputs, symbols)
    return mapped(build, lowered)


class _SymbolicCall:
    def __init__(
        self, library: Symbolic, body: Body, wrap: Callable[[Value], Any], data: Any, others: Any
    ) -> None:
        self._library, self._body, self._wrap = library, body, wrap
        self._arguments = data, others
        self.unknowns: list[Unknown] = []
        self._axes: list[int] = []  # of each unknown length; an argument counts as a first axis
        # Each array's shape and each argument that is a length, by id, as sums of the unknowns.
        self._shapes: dict[int, tuple[Any, np.dtype[Any], list[Any]]] = {}
        self._lengths: dict[int, Any] = {}
        self._known: dict[Hashable, Any] = {}
        self._scope = Scope(())
        given = leaves(others)
        arrays = [x for x in leaves(data) if is_symbolic(x)]
        arrays += [x for x in given if is_symbolic(x) and library.as_length(x, {}) is None]
        for x in arrays:
            if id(x) not in self._shapes:
                dtype = library.dtype_of(x)
                shape = [self._number(n, axis) for axis, n in enumerate(library.lengths(x))]
                self._shapes[id(x)] = x, dtype, shape
        for x in given:
            if id(x) not in self._shapes and (n := library.as_length(x, self._known)) is not None:
                self._lengths[id(x)] = self._number(n, 0)

    def _number(self, length: Any, axis: int) -> Any:
        if not isinstance(length, Unknown):
            return length
        if length.key not in self._known:
            self._known[length.key] = Size({(len(self.unknowns),): 1}, self._scope)
            self.unknowns.append(length)
            self._axes.append(axis)
        return self._known[length.key]

    def plan(self) -> General[tuple[_Trace, Any]]:
        examples = [unknown.example for unknown in self.unknowns]
        if None in examples:
            return self._plan_blind(examples)
        actual: Any = examples
        plain = self._trace(actual)  # first, so that a refusal speaks of the lengths as they are
        # A batch of one is a usual example, and tells nothing about other batches.
        pairs = zip(actual, self._axes, strict=True)
        larger = [_GUESS if (n, axis) == (1, 0) else n for n, axis in pairs]
        for lengths, guess in [(larger, _GUESS), (actual, None)] if actual else []:
            general = generalise(self._lowered, self._agrees, lengths, self._axes, guess)
            if general is None or not general.holds(actual):
                continue
            trace, symbols = general.planned[0], general.symbols(actual)
            works = [x for x in trace.outcomes if not isinstance(x, Layout | list | None)]
            boxes = [box for work in works if work.composes for box in work.reads.boxes]
            # torch's older ONNX exporter crashes on a reshape whose example is empty.
            vanishes = any(example(box.size) and not value_at(box.size, symbols) for box in boxes)
            if not vanishes and _summary(trace, symbols) == _summary(plain, ()):
                return general
        return fixed(self._lower(plain), actual)

    def _plan_blind(self, examples: Sequence[int | None]) -> General[tuple[_Trace, Any]]:
        """Plans for lengths that have no example, by guessing. An axis gets the same guess in every
        input, since a join needs them equal."""
        guess = _GUESS if len(set(self._axes)) < 5 else _SMALL_GUESS
        pairs = zip(examples, self._axes, strict=True)
        lengths = [guess * (axis + 1) if n is None else n for n, axis in pairs]
        advice = "state the lengths that are known, or give -1 where a shape allows it"
        try:
            self._trace(lengths)
        except Error as error:
            note = f"(unknown lengths were tried as multiples of {guess}; {advice})"
            raise type(error)(f"{fact_of(error)} {note}") from None
        general = generalise(self._lowered, self._agrees, lengths, self._axes, None)
        if general is None or any(
            n is None and not isinstance(length, Size)
            for n, length in zip(examples, general.lengths, strict=True)
        ):
            raise ArgumentTypeError(f"this call needs the length of an unknown axis; {advice}")
        return general

    def _trace(self, lengths: Sequence[Any]) -> _Trace:
        library, graph = self._library, Graph(self._library, self._wrap)
        stand_ins = {key: value_at(n, lengths) for key, n in self._lengths.items()}
        for key, (x, dtype, sizes) in self._shapes.items():
            shape = tuple([value_at(n, lengths) for n in sizes])
            strides = library.strides(x, shape)
            layout = Layout(shape, strides or dense_strides(shape), 0, 0, dtype)
            layout = graph.add_input(layout, dtype.itemsize).layout
            graph.known[layout.source] = x
            graph.tracked |= library.needs_gradient(x)
            stand_ins[key] = graph.wrap(Value(graph, layout, exact=strides is not None))
        result = self._body(graph, mapped(lambda x: stand_ins.get(id(x), x), self._arguments))
        return _Trace(graph, result, outcomes_of(graph))

    def _lower(self, trace: _Trace) -> tuple[_Trace, Any]:
        lowered = Lowered(trace.graph, trace.outcomes, self._library.has_windows)
        return trace, mapped(lambda x: lowered.term(v) if (v := value_of(x)) else x, trace.result)

    def _lowered(self, lengths: Sequence[Any]) -> tuple[_Trace, Any]:
        return self._lower(self._trace(lengths))

    def _agrees(
        self, planned: tuple[_Trace, Any], symbols: Sequence[int], lengths: Sequence[int]
    ) -> bool:
        try:
            plain = self._trace(lengths)
        except Error:
            return False
        return _summary(planned[0], symbols) == _summary(plain, ())


class _ShapesOnly(Rewiring):
    """Removes from a work what its `reads` already say, so that the rest can be compared."""

    def plan(self, plan: Plan, dtype: np.dtype[Any]) -> Plan:
        return Plan(plan.shape, ())

    def view(self, layout: Layout) -> Layout:
        return layout._replace(strides=(), offset=0)


def _summary(trace: _Trace, symbols: Sequence[int]) -> object:
    """What the trace does when its symbols have these values, in a form that can be compared."""
    made = [x for call in trace.graph.calls for x in call.results]
    numbers = {value: ~i for i, value in enumerate(made)}

    def plain(item: Any) -> Any:
        if value := value_of(item) or (item if isinstance(item, Value) else None):
            return "value", numbers.get(value, value.layout.source)
        return id(item) if find_library(item) else value_at(item, symbols)

    def of(outcome: Outcome | None) -> Any:
        if outcome is None or isinstance(outcome, list):
            return outcome and list(map(of, outcome))
        shape = mapped(plain, outcome.shape)
        if 0 in shape:
            return shape
        if isinstance(outcome, Layout):
            strides, offset = mapped(plain, (outcome.strides, outcome.offset))
            outcome = Layout(shape, strides, offset, outcome.source, outcome.dtype).plan()
        boxes = [Box(box.source, *mapped(plain, box[1:])) for box in outcome.reads.boxes]
        if any(count < 0 for box in boxes for count, _, _ in box.loops):
            return None
        rest = mapped(plain, outcome.rewired(_ShapesOnly(), _ANY_DTYPE))
        return rest, simplify(box for box in boxes if box.size)

    operands = [call.operands for call in trace.graph.calls]
    return list(map(of, trace.outcomes)), mapped(plain, (operands, trace.result))
