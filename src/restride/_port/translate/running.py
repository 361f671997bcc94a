"""Tracing code on shapes, and keeping what a translation needs to know about it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from restride._dialects import dialect_named
from restride._dialects.proxy import Proxy
from restride._dialects.table import KEEP_CONVERSIONS, Trap
from restride._dispatch.arrays import inspect_array
from restride._errors import Error
from restride._frontend.expressions import Expression
from restride._frontend.fingerprint import Spec, fingerprint
from restride._frontend.shapes import add_input, trace
from restride._graph.graph import Graph, Value
from restride._libraries.numpy import NUMPY
from restride._ops.picks import select

Specs = Spec | list[Spec]  # of an array, or of a sequence of them
Sample = Mapping[str, Any]  # the Specs of each tensor, and the value of each other variable


class SampleRun:
    def __init__(self, graph: Graph, inputs: dict[str, Value | list[Value]], result: Any) -> None:
        self.graph, self.inputs, self.result = graph, inputs, result

    @functools.cached_property
    def fingerprint(self) -> Any:
        names = {
            value.layout.source: f"{name}[{i}]"
            for name, given in self.inputs.items()
            for i, value in enumerate(given if isinstance(given, list) else [given])
        }
        return fingerprint(self.graph, self.result, names)

    @property
    def specs(self) -> Specs:
        if isinstance(self.result, list | tuple):
            return [_spec_of(piece) for piece in self.result]
        return _spec_of(self.result)

    @property
    def traps(self) -> list[tuple[str, Trap]]:
        """Those that apply, each with its API's path."""
        return [(use.api.path, trap) for use in self.graph.uses for trap in use.traps]


def _spec_of(x: Any) -> Spec:
    layout = inspect_array(x)
    return Spec(layout.shape, layout.dtype)


def specs_in(given: Any) -> list[Spec]:
    """Of one entry of a sample. A variable that is not a tensor has none."""
    items = given if isinstance(given, list) else [given]
    return [item for item in items if isinstance(item, Spec)]


def _bind(graph: Graph, sample: Sample, inputs: dict[str, Any]) -> dict[str, Any]:
    names = dict(sample)
    for name, given in sample.items():
        if values := [add_input(graph, *spec) for spec in specs_in(given)]:
            proxies = [graph.wrap(value) for value in values]
            is_list = isinstance(given, list)
            inputs[name], names[name] = (values, proxies) if is_list else (values[0], proxies[0])
    return names


def run_call(call: Callable[[dict[str, Any]], Any], sample: Sample) -> SampleRun:
    """`call` is given the sample, with a proxy in place of each tensor."""
    graph = Graph(NUMPY, functools.partial(Proxy, dialect=dialect_named("numpy")))
    inputs: dict[str, Any] = {}
    return SampleRun(graph, inputs, call(_bind(graph, sample, inputs)))


def run_function(
    function: Callable[..., Any], dialect: str | None, sample: Sample, values: Mapping[str, Any]
) -> SampleRun:
    returned = []

    def watched(*args: Any, **kwargs: Any) -> Any:
        returned.append(function(*args, **kwargs))
        return returned[-1]

    vars(watched).update(
        __wrapped__=function,
        __signature__=inspect.signature(getattr(function, "forward", function)),
    )
    shapes = {
        name: [spec.shape for spec in given] if isinstance(given, list) else given.shape
        for name, given in sample.items()
    }
    dtypes = {name: specs_in(given)[0].dtype for name, given in sample.items()}
    token = KEEP_CONVERSIONS.set(True)
    try:
        traced = trace(watched, shapes, dtypes=dtypes, dialect=dialect, constants=values)
    finally:
        KEEP_CONVERSIONS.reset(token)
    inputs: dict[str, Value | list[Value]] = {
        name: [traced.inputs[f"{name}[{i}]"] for i in range(len(given))]
        if isinstance(given, list)
        else traced.inputs[name]
        for name, given in sample.items()
    }
    return SampleRun(traced.graph, inputs, returned[0])


class Fault(NamedTuple):
    reason: str
    is_loud: bool  # the target raises an error, and gives no wrong result
    traps: tuple[tuple[str, Trap], ...] = ()


def fault_of(
    expression: Expression, sample: Sample, expected: SampleRun, any_rank: bool, on_views: bool
) -> Fault | None:
    """Why the real framework would not give the expected result.

    With `any_rank`, a kernel's limit on axes is ignored: samples go higher than real tensors do.
    With `on_views`, faults are also looked for where each operand is a view of a larger tensor.
    """
    inputs: dict[str, Any] = {}
    try:
        graph, result = expression.trace(NUMPY, lambda graph: _bind(graph, sample, inputs))
    except Error as error:
        return Fault(str(error), not getattr(error, "traps", ()))
    run = SampleRun(graph, inputs, result)
    runs = [run]
    if not run.traps and on_views and any(use.api.traps for use in graph.uses):
        try:
            runs.append(_on_views(expression, sample))
        except Error as error:
            if traps := [("the call", trap) for trap in getattr(error, "traps", ())]:
                return _trapped(traps)
    if traps := runs[-1].traps:
        return _trapped(traps)
    if run.fingerprint != expected.fingerprint:
        return Fault("the result differs", False)
    reasons = (use.beyond_limits(r.graph, any_rank=any_rank) for r in runs for use in r.graph.uses)
    reason = next(filter(None, reasons), None)
    return Fault(reason, True) if reason else None


def _trapped(traps: list[tuple[str, Trap]]) -> Fault:
    return Fault(f"{traps[0][0]}: {traps[0][1].summary.en}", False, tuple(traps))


def _on_views(expression: Expression, sample: Sample) -> SampleRun:
    def bind(graph: Graph) -> dict[str, Any]:
        def view(spec: Spec) -> Any:
            larger = add_input(graph, tuple([2 * n + 1 for n in spec.shape]), spec.dtype)
            return select(graph.wrap(larger), (slice(1, None, 2),) * len(spec.shape))

        return {
            name: view(given) if isinstance(given, Spec) else [*map(view, specs_in(given))] or given
            for name, given in sample.items()
        }

    graph, result = expression.trace(NUMPY, bind)
    return SampleRun(graph, {}, result)
