"""Tracing code on shapes, and keeping what a translation needs to know about it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from restride._dialects.table import Trap
from restride._dispatch.arrays import inspect_array
from restride._frontend.expressions import Expression
from restride._frontend.fingerprint import Spec, fingerprint
from restride._frontend.shapes import add_input, trace
from restride._graph.graph import Graph, Value
from restride._libraries.numpy import NUMPY

Kind = Spec | list[Spec]  # of an array, or of a sequence of them
Sample = Mapping[str, Kind]


class Run:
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
    def kind(self) -> Kind:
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


def specs_in(kind: Kind) -> list[Spec]:
    return kind if isinstance(kind, list) else [kind]


def _bind(graph: Graph, sample: Sample, inputs: dict[str, Any]) -> dict[str, Any]:
    names = {}
    for name, kind in sample.items():
        values = [add_input(graph, *spec) for spec in specs_in(kind)]
        proxies = [graph.wrap(value) for value in values]
        is_list = isinstance(kind, list)
        inputs[name], names[name] = (values, proxies) if is_list else (values[0], proxies[0])
    return names


def run_expression(expression: Expression, sample: Sample) -> Run:
    inputs: dict[str, Any] = {}
    graph, result = expression.trace(NUMPY, lambda graph: _bind(graph, sample, inputs))
    return Run(graph, inputs, result)


class _Proxy:
    """Enough of a proxy for the canonical operators."""

    _restride_value: Any = None

    def __init__(self, value: Value) -> None:
        self._restride_value = value


def run_step(meaning: Callable[..., Any], name: str, kind: Kind, arguments: Any) -> Run:
    graph = Graph(NUMPY, _Proxy)
    inputs: dict[str, Any] = {}
    return Run(graph, inputs, meaning(_bind(graph, {name: kind}, inputs)[name], **arguments))


def run_function(function: Callable[..., Any], dialect: str | None, sample: Sample) -> Run:
    returned = []

    def watched(*args: Any, **kwargs: Any) -> Any:
        returned.append(function(*args, **kwargs))
        return returned[0]

    vars(watched).update(
        __wrapped__=function,
        __signature__=inspect.signature(getattr(function, "forward", function)),
    )
    shapes = {
        name: [spec.shape for spec in kind] if isinstance(kind, list) else kind.shape
        for name, kind in sample.items()
    }
    dtypes = {name: specs_in(kind)[0].dtype for name, kind in sample.items()}
    traced = trace(watched, shapes, dtypes=dtypes, dialect=dialect)
    inputs: dict[str, Value | list[Value]] = {
        name: [traced.inputs[f"{name}[{i}]"] for i in range(len(kind))]
        if isinstance(kind, list)
        else traced.inputs[name]
        for name, kind in sample.items()
    }
    return Run(traced.graph, inputs, returned[0])
