"""Tracing an expression or a function on shapes alone, for figures, files and ports."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from restride._backends.interface import Library, check_copyable
from restride._dialects import FRAMEWORKS, dialect_named, proxy_for, proxy_of
from restride._dialects.dtypes import DTYPES
from restride._errors import ArgumentError, ArgumentTypeError, ExpressionError, TraceError
from restride._frontend.bytecode import names_in
from restride._frontend.expressions import Expression
from restride._frontend.guess import likely_frameworks
from restride._frontend.program import finish
from restride._frontend.readings import trace_expression, trace_function
from restride._graph.graph import Graph, Value
from restride._libraries import library_of
from restride._libraries.numpy import NUMPY
from restride._ops.arguments import axis_integers, is_sequence
from restride._plan.box import Shape
from restride._plan.layout import Layout
from restride._plan.limits import check_shape
from restride._support.dtypes import dtype_named
from restride._support.user_text import check_names, parse_shape, suggestion


class Traced(NamedTuple):
    graph: Graph
    inputs: dict[str, Value]  # C-contiguous; a list of shapes gives the names xs[0], xs[1], ...
    outputs: list[Value]
    is_sequence: bool
    dialect: str | None  # whose methods it was read with, unless its text names the framework


def trace(
    call_or_fn: str | Callable[..., Any],
    shapes: Mapping[str, Any],
    *,
    dtypes: Mapping[str, Any] | None = None,
    dialect: str | None = None,
    constants: Mapping[str, Any] | None = None,
) -> Traced:
    """Inputs are float32 unless `dtypes` names them. `constants` are passed as they are, but for
    an input that also has a shape: its values may then be used as indices."""
    check_names(shapes, "shapes")
    types = read_dtypes(dtypes, shapes)
    bound: dict[Graph, dict[str, Value]] = {}  # each reading has a graph of its own
    constants = constants or {}

    def bind(graph: Graph) -> dict[str, Any]:
        inputs = bound[graph] = {}

        def traced(name: str, shape: Any) -> Any:
            if isinstance(shape, list | tuple) and any(map(is_sequence, shape)):
                return [traced(f"{name}[{i}]", each) for i, each in enumerate(shape)]
            dtype = types.get(name.partition("[")[0], np.dtype(np.float32))
            check_copyable(dtype)
            shape = parse_shape(shape) if isinstance(shape, str) else shape
            inputs[name] = add_input(graph, axis_integers(shape, f"the shape of {name}", 0), dtype)
            if name in constants:
                graph.known[inputs[name].layout.source] = np.array(constants[name], order="C")
            return graph.wrap(inputs[name])

        return {**constants, **{name: traced(name, shape) for name, shape in shapes.items()}}

    def call(dialect: str) -> tuple[Graph, Any]:
        graph = _graph_for(dialect)
        return graph, _call(call_or_fn, bind(graph), constants.keys() - shapes.keys())

    try:
        if isinstance(call_or_fn, str):
            expression = Expression(call_or_fn, dialect, [*shapes, *constants])
            reading, graph, result = trace_expression(expression, bind)
        elif callable(call_or_fn):
            dialects = [dialect] if dialect else dialects_of(call_or_fn)
            reading, graph, result = trace_function(dialects, call)
        else:
            raise ArgumentTypeError(f"expected an expression or a function, not {call_or_fn!r}")
        _, outputs = finish(graph, result)
    except RecursionError:
        raise TraceError("a list contains itself, or lists or calls nest too deeply") from None
    if not outputs and not is_sequence(result):
        raise ExpressionError(f"the result is {result!r}, which is not an array")
    several = isinstance(result, tuple | list) or len(outputs) != 1
    return Traced(graph, bound[graph], outputs, several, reading or dialect)


def add_input(graph: Graph, shape: Shape, dtype: np.dtype[Any]) -> Value:
    """A C-contiguous input, which has no data."""
    check_shape(shape, dtype.itemsize)
    return graph.add_input(Layout.dense(shape, 0, dtype), dtype.itemsize or 1)


def read_dtypes(
    dtypes: Mapping[str, Any] | None, inputs: Iterable[str]
) -> dict[str, np.dtype[Any]]:
    check_names({} if dtypes is None else dtypes, "dtypes")
    if unknown := set(dtypes or ()).difference(inputs):
        raise ArgumentError(f"dtypes names {', '.join(sorted(unknown))}, which is not an input")
    return {name: _dtype(given) for name, given in (dtypes or {}).items()}


def _dtype(given: Any) -> np.dtype[Any]:
    if (name := str(given).rpartition(".")[2]) in DTYPES:  # as torch.float32, too
        return DTYPES[name]
    if isinstance(given, str) and re.fullmatch(r"float8_\w+", given):
        return dtype_named(given, 1)
    try:
        dtype: np.dtype[Any] = np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        hint = suggestion(str(given), map(str, np.sctypeDict))
        raise ArgumentTypeError(f"{given!r} is not a dtype{hint}") from None
    return dtype


def _graph_for(dialect: str) -> Graph:
    named = dialect_named(dialect)
    library: Library = NUMPY
    if named.name == "torch" and sys.modules.get("torch"):
        library = library_of([sys.modules["torch"].empty(0, device="cpu")])
    wrap = proxy_for(library)  # which also makes einops ready
    return Graph(library, wrap if library.name == named.name else proxy_of(named))


def dialects_of(function: Any) -> list[str]:
    """Whose tensors a function may be written for, likeliest first."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return dialects_of(function.func)
    owner = getattr(function, "__self__", function)
    if any(base.__module__.startswith("torch.") for base in type(owner).__mro__):
        return ["torch"]
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        function = getattr(type(function), "__call__", None)  # noqa: B004
    if not inspect.isfunction(function):
        return ["numpy"]
    names = names_in(function.__code__)
    cells = inspect.getclosurevars(function).nonlocals.values()
    values = [*map(function.__globals__.get, names.globals), *cells]
    named = _frameworks_of([*values, *function.__annotations__.values()])
    imported = _frameworks_of([*function.__globals__.values(), *cells])
    words = names.attributes | names.texts
    return likely_frameworks(named, imported, words - vars(np).keys() if named else words)


def _frameworks_of(values: Iterable[Any]) -> list[str]:
    modules = [
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "") for x in values
    ]
    packages = {str(module).partition(".")[0] for module in modules}
    return [name for name in FRAMEWORKS if name in packages]


def _call(function: Any, inputs: dict[str, Any], keywords: set[str]) -> Any:
    """By name where the function has all those names. Otherwise all but the `keywords` go in the
    order given.

    `compare`'s worker, which cannot import this, has the same rule.
    """
    args = tuple([value for name, value in inputs.items() if name not in keywords])
    kwargs = {name: inputs[name] for name in keywords}
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except ValueError:
        return function(*args, **kwargs)
    parameters = signature.parameters.values()
    known = {p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if known >= {*inputs}:
        by_name = signature.bind_partial()
        by_name.arguments.update(inputs)
        args, kwargs = by_name.args, by_name.kwargs
    try:
        signature.bind(*args, **kwargs)
    except TypeError as mismatch:
        hint = ". Give a tensor's shape, or a number's --value (values= in Python)"
        cause = f"{mismatch}{hint * str(mismatch).startswith('missing')}"
        raise ArgumentTypeError(f"the inputs do not fit the function: {cause}") from None
    return function(*args, **kwargs)
