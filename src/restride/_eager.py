"""The one mechanism behind every operator: plan, cache and run, or record the call when traced."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import numpy as np

from restride import _core
from restride._arrays import find_library, library_of
from restride._arrays.library import Library, Spec, View, check_copyable, layout_of
from restride._backends.runner import Runner
from restride._cache import Cache
from restride._errors import ArgumentTypeError, Error, TraceError, add_context
from restride._plan.box import Plan
from restride._plan.layout import Layout, Lookup
from restride._plan.operator import Operator
from restride._trace.graph import Graph, Value, value_of

A = TypeVar("A")
P = ParamSpec("P")
_Prepared = View | list[View] | Runner | list[Runner]

OPERATORS: dict[str, Operator] = {}
_prepared: Cache[_Prepared] = Cache(64 << 20)
_MAX_KEY_BYTES = 1 << 16  # a longer array of indices is unlikely to come again


class ViewOperator(Protocol[P]):
    def __call__(self, x: A, /, *args: P.args, **kwargs: P.kwargs) -> A: ...


class CutOperator(Protocol[P]):
    def __call__(self, x: A, /, *args: P.args, **kwargs: P.kwargs) -> tuple[A, ...]: ...


class CopyOperator(Protocol[P]):
    @overload
    def __call__(self, x: A, /, *args: Any, out: A | None, **kwargs: Any) -> A: ...
    @overload
    def __call__(self, x: A, /, *args: P.args, **kwargs: P.kwargs) -> A: ...


class JoinOperator(Protocol[P]):
    @overload
    def __call__(self, xs: Iterable[A], /, *args: Any, out: A | None, **kwargs: Any) -> A: ...
    @overload
    def __call__(self, xs: Iterable[A], /, *args: P.args, **kwargs: P.kwargs) -> A: ...


def view(define: Callable[Concatenate[Layout, P], Layout | Plan]) -> ViewOperator[P]:
    """Declares an operator that returns a view, or a copy where it states a plan."""
    return _declare(Operator(define.__name__, define), takes_out=False)  # type: ignore[no-any-return]


def cut(define: Callable[Concatenate[Layout, P], list[Layout]]) -> CutOperator[P]:
    """Declares an operator that returns a tuple of views."""
    return _declare(Operator(define.__name__, define), takes_out=False)  # type: ignore[no-any-return]


def copying(define: Callable[Concatenate[Layout, P], Plan | Lookup]) -> CopyOperator[P]:
    """Declares an operator that returns a new array, or fills `out`."""
    return _declare(Operator(define.__name__, define), takes_out=True)  # type: ignore[no-any-return]


def joining(
    *, promotes: bool
) -> Callable[[Callable[Concatenate[Sequence[Layout], P], Plan]], JoinOperator[P]]:
    """Declares a copying operator on a sequence of arrays."""
    return lambda define: _declare(Operator(define.__name__, define, True, promotes), True)


def _declare(operator: Operator, takes_out: bool) -> Any:
    ndarray, freeze, lookup, joins = np.ndarray, _core.freeze, _prepared.get, operator.joins

    @functools.wraps(operator.define)
    def call(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A repeated call on one NumPy array: every step here shows in the time of a small copy.
        if type(x) is ndarray and not joins and "out" not in kwargs:
            try:
                key = operator, True, freeze((args, kwargs), _token), (x.shape, x.strides, x.dtype)
            except _Uncacheable:
                pass
            else:
                prepared = lookup(key)
                if type(prepared) is Runner:
                    result = _core.empty(prepared.only.shape, x.dtype, False)
                    prepared.only.run(result, (x,))
                    return result
                if type(prepared) is View:
                    return _core.view(x, *prepared)
        out = kwargs.pop("out", None) if takes_out else None
        return _call(operator, x, args, kwargs, out)

    call.__signature__ = _public_signature(operator, takes_out)  # type: ignore[attr-defined]
    if not operator.name.startswith("_"):
        OPERATORS[operator.name] = operator
    return call


def _public_signature(operator: Operator, takes_out: bool) -> inspect.Signature:
    first, *others = inspect.signature(operator.define).parameters.values()
    if takes_out:
        others.append(inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature([first.replace(annotation=first.empty), *others])


class _Uncacheable(Exception):  # noqa: N818
    pass


def _token(value: object) -> Hashable:
    if isinstance(value, np.ndarray | np.generic) and type(value).__module__ == "numpy":
        if value.nbytes <= _MAX_KEY_BYTES and not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):  # torch.Size, for one
        return _core.freeze(tuple(value), _token)
    elif type(value) is range:
        return value
    raise _Uncacheable


def _call(operator: Operator, first: Any, args: Any, kwargs: dict[str, Any], out: Any) -> Any:
    specs: list[Spec] = []
    try:
        arrays = _sequence_of(first) if operator.joins else (first,)
        if graph := graph_of(arrays):
            if out is not None:
                raise TraceError("out= is an in-place write, which cannot be traced")
            return _record(graph, operator, arrays, args, kwargs)
        library = library_of(arrays)
        specs = list(map(library.describe, arrays))
        if operator.promotes and len(dtypes := {spec[2]: None for spec in specs}) > 1:
            dtype = library.promote(list(dtypes))
            pairs = zip(arrays, specs, strict=True)
            arrays = [x if spec[2] == dtype else library.cast(x, dtype) for x, spec in pairs]
            specs = list(map(library.describe, arrays))
        prepared = _prepare_once(operator, library.has_views, specs, args, kwargs)
        if isinstance(prepared, Runner):
            return prepared.run(library, arrays, None if out is None else [out])[0]
        if isinstance(prepared, View):
            return library.view(first, prepared)
        if not library.has_views:
            return tuple([piece.run(library, arrays)[0] for piece in prepared])
        return tuple([library.view(first, piece) for piece in prepared])
    except Error as error:
        if "_fact" not in vars(error):
            add_context(error, operator.name, [spec[0] for spec in specs])
        raise


def _sequence_of(xs: Any) -> Sequence[Any]:
    if isinstance(xs, list | tuple):
        return tuple(xs)
    if not isinstance(xs, Iterable) or is_array(xs):
        raise ArgumentTypeError(f"xs must be a sequence of arrays, not {type(xs).__name__}")
    return tuple(xs)


def _prepare_once(operator: Operator, views: bool, specs: list[Spec], args: Any, kwargs: Any) -> _Prepared:
    try:
        frozen = _core.freeze((args, kwargs), _token)
    except _Uncacheable:
        return _prepare(operator, views, specs, args, kwargs)
    key = (operator, views, frozen, *specs)
    prepared = _prepared.get(key)
    if prepared is None:
        prepared = _prepare(operator, views, specs, args, kwargs)
        pieces = len(prepared) if isinstance(prepared, list) else 1
        weight = prepared.weight if isinstance(prepared, Runner) else 500 * pieces
        _prepared.put(key, prepared, weight + 50 * len(frozen) + 300 * len(specs))
    return prepared


def _prepare(operator: Operator, views: bool, specs: list[Spec], args: Any, kwargs: Any) -> _Prepared:
    layouts, units = [], {}
    for i, spec in enumerate(specs):
        layout, units[i] = layout_of(spec, i)
        layouts.append(layout)
    outcome = operator.apply(layouts, args, kwargs)
    dtype = layouts[0].dtype
    if not views and isinstance(outcome, list):
        return [Runner.of(piece.plan(), dtype, units) for piece in outcome]
    if not views and isinstance(outcome, Layout):
        outcome = outcome.plan()
    if isinstance(outcome, Layout):
        return View.of(outcome, units[0])
    if isinstance(outcome, list):
        return [View.of(piece, units[0]) for piece in outcome]
    check_copyable(layouts[0].dtype)
    return Runner.of(outcome, dtype, units)


def _record(graph: Graph, operator: Operator, arrays: Sequence[Any], args: Any, kwargs: Any) -> Any:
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
    """A real array that meets a traced one becomes one more input."""
    if value := value_of(x):
        return value
    library: Library = library_of([x])
    if library is not graph.library:
        raise ArgumentTypeError(f"a {library.name} array cannot join {graph.library.name} arrays")
    spec = library.describe(x)
    check_copyable(spec[2])
    return graph.capture(x, *layout_of(spec, 0))


def is_array(x: object) -> bool:
    return value_of(x) is not None or find_library(x) is not None


def inspect_array(x: Any) -> Layout:
    """The shape, strides and dtype of a real or a traced array."""
    if value := value_of(x):
        return value.layout
    return layout_of(library_of([x]).describe(x), 0)[0]


def cast(x: Any, dtype: np.dtype[Any]) -> Any:
    """Converts a real or a traced array as its own library does."""
    if inspect_array(x).dtype == dtype:
        return x
    check_copyable(dtype)
    if value := value_of(x):
        return value.graph.wrap(value.graph.cast(value, dtype))
    return library_of([x]).cast(x, dtype)
