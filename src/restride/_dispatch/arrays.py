"""Real and traced arrays behind one set of functions, and recording a call on traced ones."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Library, check_copyable, layout_of
from restride._errors import ArgumentTypeError
from restride._graph.graph import Graph, Value, value_of
from restride._libraries import (
    LENDERS,
    find_library,
    library_of,
)
from restride._libraries.numpy import NUMPY
from restride._plan.layout import Layout
from restride._plan.operator import Operator


def record_call(
    graph: Graph, operator: Operator, arrays: Sequence[Any], args: Any, kwargs: Any
) -> Any:
    operands = [as_value(graph, x) for x in arrays]
    if operator.promotes and len(dtypes := {x.layout.dtype: None for x in operands}) > 1:
        dtype = graph.library.promote(list(dtypes))
        operands = [x if x.layout.dtype == dtype else graph.cast(x, dtype) for x in operands]
    result = graph.apply(operator, operands, args, kwargs)
    return tuple(map(graph.wrap, result)) if isinstance(result, list) else graph.wrap(result)


def graph_of(arrays: Sequence[Any]) -> Graph | None:
    for x in arrays:
        if type(x) is not np.ndarray and (value := value_of(x)):
            return value.graph
    return None


def as_value(graph: Graph, x: Any) -> Value:
    """The graph's value for an array. A real array becomes one more input of the graph."""
    if value := value_of(x):
        return value
    library: Library = library_of([x])
    if library.name != graph.library.name and not graph.library.absorbs(library):
        # An expression's constants are NumPy's. A trace that knows its inputs' values runs once,
        # so a copy of them cannot go stale.
        takes_hosts = graph.library.in_core or graph.library.symbolic
        if library is not NUMPY or not (graph.known and takes_hosts):
            raise ArgumentTypeError(f"arrays of {library} cannot join those of {graph.library}")
        check_copyable(x.dtype)
        x = graph.library.wrap(np.array(x, order="C"), list(graph.known.values()))
    return enter(graph, x, functools.partial(graph.capture, x))


def enter(graph: Graph, x: Any, add: Callable[[Layout, int], Value]) -> Value:
    """The value for a real array, which `add` makes an input of the graph."""
    library: Library = graph.library
    spec = library.describe(x)
    check_copyable(spec[2])
    value = add(*layout_of(spec, 0))
    copied = library.tracks((x,)) and spec != library.inspect(x)
    return Value(graph, value.layout, exact=False) if copied else value


def is_array(x: object) -> bool:
    return type(x) in LENDERS or value_of(x) is not None or find_library(x) is not None


def inspect_array(x: Any) -> Layout:
    """The shape, strides and dtype of a real or a traced array."""
    if value := value_of(x):
        return value.layout
    return layout_of(library_of([x]).inspect(x), 0)[0]


def cast(x: Any, dtype: np.dtype[Any]) -> Any:
    """Converts a real or a traced array as its own library does."""
    if inspect_array(x).dtype == dtype:
        return x
    check_copyable(dtype)
    if value := value_of(x):
        return value.graph.wrap(value.graph.cast(value, dtype))
    return library_of([x]).cast(x, dtype)
