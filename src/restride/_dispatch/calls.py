"""The general path of a call: on real, traced or symbolic arrays of any library."""

import functools
import gc
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from restride._backends.interface import NO_VIEWS, Library, Spec, View
from restride._backends.runner import Runner
from restride._dispatch.arrays import graph_of, inspect_array, is_array, record_call
from restride._dispatch.cache import SymbolicArgument, prepare_once
from restride._dispatch.prepare import Prepared, PreparedResult
from restride._errors import ArgumentTypeError, Error, TraceError, add_context
from restride._graph.graph import Graph
from restride._libraries import (
    find_library,
    library_of,
)
from restride._plan.box import Shape
from restride._plan.layout import Layout
from restride._plan.operator import Operator

DECLARED: dict[str, Operator] = {}  # by name, the private ones too
# Planning makes several tuples for each input and no cycles. With the garbage collector walking
# them again and again, 100,000 inputs took 15 times as long as 10,000.
_MANY_INPUTS = 1000
_SEQUENCES = (list, tuple)


def run_operator(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Calls an operator by name. A compiler's graph holds this function, with plain arguments."""
    operator, kwargs = DECLARED[name], dict(kwargs)
    out = None if operator.views else kwargs.pop("out", None)
    return call_operator(operator, args[0], tuple(args[1:]), kwargs, out, None)


def call_operator(
    operator: Operator, first: Any, args: Any, kwargs: Any, out: Any, key: Hashable
) -> Any:
    """`first` is the array, or the arrays of a join. `key` is the cache key, if it is known."""
    specs: list[Spec] = []
    try:
        if operator.joins and not isinstance(first, _SEQUENCES) and _has_no_shape(first):
            return _call_symbolic(operator, first, args, kwargs, out)  # perhaps a list of arrays
        arrays = _sequence_of(first) if operator.joins else (first,)
        if len(arrays) > _MANY_INPUTS and gc.isenabled():
            gc.disable()
            try:
                return call_operator(operator, arrays, args, kwargs, out, key)
            finally:
                gc.enable()
        if graph := graph_of(arrays):
            if out is not None:
                raise TraceError("out= is an in-place write, which cannot be traced")
            return record_call(graph, operator, arrays, args, kwargs)
        library = library_of(arrays)
        if library.symbolic:
            return _call_symbolic(operator, arrays if operator.joins else first, args, kwargs, out)
        if operator.views and operator.joins:
            return _view_each(operator, arrays, args, kwargs)
        if operator.views:
            specs = [library.inspect(first)]
            prepared = prepare_once(operator, library.ways(first), specs, args, kwargs, key)
            pieces = prepared if isinstance(prepared, list) else [prepared]
            copies = any(isinstance(piece, Runner) for piece in pieces)
            if copies and specs != (described := [library.describe(first)]):
                prepared = prepare_once(operator, NO_VIEWS, described, args, kwargs, None)
            if isinstance(prepared, list):
                return tuple([make_result(library, first, piece) for piece in prepared])
            return make_result(library, first, prepared)
        specs = list(map(library.describe, arrays))
        if operator.promotes and len(dtypes := {spec[2]: None for spec in specs}) > 1:
            dtype = library.promote(list(dtypes))
            pairs = zip(arrays, specs, strict=True)
            arrays = [x if spec[2] == dtype else library.cast(x, dtype) for x, spec in pairs]
            specs = list(map(library.describe, arrays))
        runner = prepare_once(operator, NO_VIEWS, specs, args, kwargs, key)
        assert isinstance(runner, Runner)
        return runner.run(library, arrays, None if out is None else [out])[0]
    except SymbolicArgument:
        pass
    except Error as error:
        if "_fact" not in vars(error):
            add_context(error, operator.name, [spec[0] for spec in specs])
        raise
    return _call_symbolic(operator, arrays if operator.joins else first, args, kwargs, out)


def prepare_on_hosts(
    operator: Operator, library: Library, arrays: Any, hosts: Any, args: Any, kwargs: Any, key: Any
) -> Prepared | None:
    """The short way to plan a new shape, for plain arrays of one dtype that need no gradient.

    None leaves the call to `call_operator`, which also explains errors.
    """
    if len(hosts) > _MANY_INPUTS or (operator.views and operator.joins):
        return None
    specs = [(x.shape, x.strides, x.dtype) for x in hosts]
    ways = library.ways(arrays[0]) if operator.views else NO_VIEWS
    try:
        return prepare_once(operator, ways, specs, args, kwargs, key)
    except Error:
        return None


def _view_each(operator: Operator, arrays: Sequence[Any], args: Any, kwargs: Any) -> Any:
    """Each result is a view of its own input, so each is made by a call on that array alone."""
    shapes = tuple([inspect_array(x).shape for x in arrays])
    alone = _for_one_array(operator)
    return tuple(
        [
            call_operator(alone, x, (i, shapes, *args), kwargs, None, None)
            for i, x in enumerate(arrays)
        ]
    )


@functools.cache
def _for_one_array(operator: Operator) -> Operator:
    def define(x: Layout, i: int, shapes: Sequence[Shape], /, *args: Any, **kwargs: Any) -> Any:
        layouts = [x if j == i else Layout.dense(n, 0, x.dtype) for j, n in enumerate(shapes)]
        views: Any = operator.apply(layouts, args, kwargs)
        return views[i]

    return Operator(operator.name, define, views=True)


def _call_symbolic(operator: Operator, first: Any, args: Any, kwargs: Any, out: Any) -> Any:
    from restride._libraries.symbolic import calls  # which few programs need

    def body(graph: Graph, arguments: Any) -> Any:
        x, others = arguments
        return record_call(graph, operator, x if operator.joins else (x,), *others)

    try:
        library: Any = calls.library_in((first, args, kwargs))
        if not library.has_shapes:
            kwargs = kwargs if out is None else {**kwargs, "out": out}
            return library.defer(run_operator, operator.name, (first, *args), kwargs)
        data = library_of(first if operator.joins else [first])
        if data is not library and not library.absorbs(data):
            raise ArgumentTypeError(f"an argument is symbolic, so arrays of {data} cannot be moved")
        result = calls.lower_call(library, body, calls.StandIn, first, (args, kwargs))
        return result if out is None else library.write(out, result)
    except Error as error:
        if "_fact" not in vars(error):
            add_context(error, operator.name, ())
        raise


def _has_no_shape(x: object) -> bool:
    library = find_library(x)
    return library is not None and not library.has_shapes


def make_result(library: Library, x: Any, piece: PreparedResult) -> Any:
    if isinstance(piece, View):
        return library.view(x, piece)
    if isinstance(piece, Runner):
        return piece.run(library, (x,))[0]
    for name, *arguments in piece.steps:
        x = library.steps[name](x, *arguments)
    return x


def _sequence_of(xs: Any) -> Sequence[Any]:
    if isinstance(xs, _SEQUENCES):
        return tuple(xs)
    if not isinstance(xs, Iterable) or is_array(xs):
        raise ArgumentTypeError(f"xs must be a sequence of arrays, not {type(xs).__name__}")
    return tuple(xs)
