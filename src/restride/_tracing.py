"""Tracing an expression or a function on shapes alone, for figures, files and ports."""

import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from restride._arrays import library_of
from restride._arrays.dtypes import dtype_named
from restride._arrays.library import Library, check_copyable
from restride._arrays.numpy import NUMPY
from restride._dialects import dialect_named, proxy_for
from restride._errors import ArgumentError, ArgumentTypeError, ExpressionError
from restride._evaluate import Expression
from restride._fuse.bytecode import names_in
from restride._fuse.program import finish
from restride._ops.arguments import integers, is_sequence
from restride._plan.layout import Layout
from restride._plan.operator import check_shape
from restride._trace.graph import Graph, Value
from restride._typed import check_names, parse_shape, suggestion


class Traced(NamedTuple):
    graph: Graph
    inputs: dict[str, Value]  # C-contiguous; a list of shapes gives the names xs[0], xs[1], ...
    outputs: list[Value]
    is_sequence: bool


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
    inputs: dict[str, Value] = {}
    constants = constants or {}

    def bind(graph: Graph) -> dict[str, Any]:
        def traced(name: str, shape: Any) -> Any:
            if is_sequence(shape) and any(map(is_sequence, shape)):
                return [traced(f"{name}[{i}]", each) for i, each in enumerate(shape)]
            dtype = types.get(name.partition("[")[0], np.dtype(np.float32))
            check_copyable(dtype)
            shape = parse_shape(shape) if isinstance(shape, str) else shape
            lengths = integers(shape, f"the shape of {name}", 0)
            check_shape(lengths, dtype.itemsize)
            inputs[name] = graph.add_input(Layout.dense(lengths, 0, dtype), dtype.itemsize or 1)
            if name in constants:
                graph.known[inputs[name].layout.source] = np.array(constants[name], order="C")
            return graph.wrap(inputs[name])

        return {**constants, **{name: traced(name, shape) for name, shape in shapes.items()}}

    if isinstance(call_or_fn, str):
        graph, result = Expression(call_or_fn, dialect, [*shapes, *constants]).trace(NUMPY, bind)
    elif callable(call_or_fn):
        graph = _graph_for(dialect or _dialect_of(call_or_fn))
        result = _call(call_or_fn, bind(graph))
    else:
        raise ArgumentTypeError(f"expected an expression or a function, not {call_or_fn!r}")
    _, outputs = finish(graph, result)
    if not outputs and not is_sequence(result):
        raise ExpressionError(f"the result is {result!r}, which is not an array")
    return Traced(graph, inputs, outputs, isinstance(result, tuple | list) or len(outputs) != 1)


def read_dtypes(
    dtypes: Mapping[str, Any] | None, inputs: Iterable[str]
) -> dict[str, np.dtype[Any]]:
    check_names({} if dtypes is None else dtypes, "dtypes")
    if unknown := set(dtypes or ()).difference(inputs):
        raise ArgumentError(f"dtypes names {', '.join(sorted(unknown))}, which has no shape")
    return {name: _dtype(given) for name, given in (dtypes or {}).items()}


def _dtype(given: Any) -> np.dtype[Any]:
    if isinstance(given, str) and (small := re.fullmatch(r"bfloat(16)|float(8)_\w+", given)):
        return dtype_named(given, int(small[1] or small[2]) // 8)
    try:
        dtype: np.dtype[Any] = np.dtype(given)
    except (TypeError, ValueError, SyntaxError):
        hint = suggestion(str(given), map(str, np.sctypeDict))
        raise ArgumentTypeError(f"{given!r} is not a dtype{hint}") from None
    return dtype


def _graph_for(dialect: str) -> Graph:
    named = dialect_named(dialect)
    library: Library = NUMPY
    if named.name == "torch" and "torch" in sys.modules:
        library = library_of([sys.modules["torch"].empty(0, device="cpu")])
    wrap = proxy_for(library)  # which also makes einops ready
    return Graph(library, wrap if library.name == named.name else named.proxy())


def _dialect_of(function: Any) -> str:
    """Whose tensors a function is written for: what it names, or else what its module imports."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _dialect_of(function.func)
    owner = getattr(function, "__self__", function)
    if any(base.__module__.startswith("torch.") for base in type(owner).__mro__):
        return "torch"
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        function = getattr(type(function), "__call__", None)  # noqa: B004
    if not inspect.isfunction(function):
        return "numpy"
    cells = inspect.getclosurevars(function).nonlocals.values()
    named = [function.__globals__.get(name) for name in names_in(function.__code__).globals]
    packages = _packages([*named, *cells, *function.__annotations__.values()])
    if not packages:
        packages = _packages(function.__globals__.values())
        if len(packages) > 1:  # both are imported and neither is named, so its methods must say
            methods = names_in(function.__code__).attributes
            torch, numpy = dialect_named("torch"), dialect_named("numpy")
            return (
                "torch"
                if any(torch.member(m) and not numpy.member(m) for m in methods)
                else "numpy"
            )
    return "torch" if "torch" in packages else "numpy"


def _packages(values: Iterable[Any]) -> set[str]:
    modules = [
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "") for x in values
    ]
    return {str(module).partition(".")[0] for module in modules} & {"torch", "numpy"}


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """By name where the function has those names, and otherwise in the order given."""
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except ValueError:
        return function(*arguments.values())
    kinds = {name: parameter.kind for name, parameter in signature.parameters.items()}
    by_name = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    named = all(kinds.get(name) in by_name for name in arguments)
    args, kwargs = ((), arguments) if named else (arguments.values(), {})
    try:
        signature.bind(*args, **kwargs)
    except TypeError as mismatch:
        raise ArgumentTypeError(f"the inputs do not fit the function: {mismatch}") from None
    return function(*args, **kwargs)
