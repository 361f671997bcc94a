"""The one mechanism behind every operator: plan, cache and run, or record the call when traced."""

import functools
import gc
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import numpy as np

from restride import _core
from restride._backends.interface import NO_VIEWS, Library, Spec, View, check_copyable, layout_of
from restride._backends.runner import Runner
from restride._dispatch.prepare import Piece, Prepared, prepare, weight_of
from restride._errors import ArgumentError, ArgumentTypeError, Error, TraceError, add_context
from restride._graph.graph import Graph, Value, value_of
from restride._libraries import (
    LENDERS,
    compiled_call,
    compiling,
    find_library,
    is_symbolic,
    library_of,
)
from restride._libraries.numpy import NUMPY
from restride._plan.box import Plan
from restride._plan.layout import Layout
from restride._plan.operator import Operator
from restride._plan.work import Work
from restride._support.cache import Cache

A = TypeVar("A")
P = ParamSpec("P")

OPERATORS: dict[str, Operator] = {}
WRAPPERS: list[Callable[..., Any]] = []  # public functions that act as an operator does on arrays
_DECLARED: dict[str, Operator] = {}  # the private ones too
_VIEWING: set[Operator] = set()  # those that return views where they can
_prepared: Cache[Prepared] = Cache(64 << 20)
_MAX_KEY_BYTES = 1 << 16  # a longer array of indices is unlikely to come again
# Planning makes several tuples for each input and no cycles. With the garbage collector walking
# them again and again, 100,000 inputs took 15 times as long as 10,000.
_MANY_INPUTS = 1000
_SEQUENCES = (list, tuple)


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


def copying(define: Callable[Concatenate[Layout, P], Work]) -> CopyOperator[P]:
    """Declares an operator that returns a new array, or fills `out`."""
    return _declare(Operator(define.__name__, define), takes_out=True)  # type: ignore[no-any-return]


def joining(
    *, promotes: bool
) -> Callable[[Callable[Concatenate[Sequence[Layout], P], Plan]], JoinOperator[P]]:
    """Declares a copying operator on a sequence of arrays."""
    return lambda define: _declare(Operator(define.__name__, define, True, promotes), True)


def _declare(operator: Operator, takes_out: bool) -> Any:
    @functools.wraps(operator.define)
    def call(x: Any, /, *args: Any, **kwargs: Any) -> Any:
        if compiling():
            data = list(x) if joins and isinstance(x, Iterator) else x
            return compiled_call(run_operator, title, (data, *args), kwargs)
        out = kwargs.pop("out", None) if takes_out else None
        if not joins:
            arrays: Any = (x,)
        elif (type(x) is list or type(x) is tuple) and x:
            arrays = tuple(x)
        else:
            return _call(operator, x, args, kwargs, out, None)

        # A repeated call on plain arrays: every step here shows in the time of a small copy.
        library: Library
        name: Hashable
        if (kind := type(arrays[0])) is ndarray:
            library, hosts, name = NUMPY, arrays, operator
        elif (lender := LENDERS.get(kind)) and (hosts := lender.lend(arrays)):
            library, name = lender, (operator, lender)
        else:
            return _call(operator, x, args, kwargs, out, None)
        try:
            key = call_key(name, hosts, args, kwargs, _token)
        except (_Uncacheable, RecursionError):  # the second is refused further on
            key = None
        prepared = lookup(key)
        if type(prepared) is View:
            return library.view(x, prepared)
        if type(prepared) is Runner and (copy := prepared.only):
            if out is None:
                result = empty(copy.shape, hosts[0].dtype, False)
                copy.run(result, hosts)
                return result if kind is ndarray else library.wrap(result, arrays)
            fits = type(out) is kind is ndarray and out.shape == copy.shape
            if fits and out.dtype == copy.dtype and _core.writes_directly(out, hosts):
                copy.run(out, hosts)
                return out
        elif type(prepared) is list:
            return tuple([_make(library, x, piece) for piece in prepared])
        return _call(operator, arrays if joins else x, args, kwargs, out, key)

    joins, title, ndarray = operator.joins, operator.name, np.ndarray
    call_key, empty, lookup = _core.call_key, _core.empty, _prepared.get
    call.__signature__ = _public_signature(operator, takes_out)  # type: ignore[attr-defined]
    call.autograph_info__ = None  # type: ignore[attr-defined]  # or tf.function rewrites it
    # torch.compile keeps only a few variants of one code object.
    call.__code__ = call.__code__.replace(co_name=title)  # type: ignore[attr-defined]
    _DECLARED[title] = operator
    if not takes_out:
        _VIEWING.add(operator)
    if not operator.name.startswith("_"):
        OPERATORS[operator.name] = operator
    return call


def run_operator(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """A call as a compiler's graph can hold it."""
    operator, kwargs = _DECLARED[name], dict(kwargs)
    out = None if operator in _VIEWING else kwargs.pop("out", None)
    return _call(operator, args[0], tuple(args[1:]), kwargs, out, None)


def _public_signature(operator: Operator, takes_out: bool) -> inspect.Signature:
    first, *others = inspect.signature(operator.define).parameters.values()
    if takes_out:
        others.append(inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature([first.replace(annotation=first.empty), *others])


class _Uncacheable(Exception):
    pass


class _SymbolicArgument(_Uncacheable):
    pass


def _token(value: object) -> Hashable:
    if isinstance(value, np.ndarray | np.generic) and type(value).__module__ == "numpy":
        if value.nbytes <= _MAX_KEY_BYTES and not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):  # torch.Size, for one
        return _core.freeze(tuple(value), _token)
    elif type(value) is range:
        return value
    raise _SymbolicArgument if is_symbolic(value) else _Uncacheable


def _call(operator: Operator, first: Any, args: Any, kwargs: Any, out: Any, key: Hashable) -> Any:
    """`key` is the call's, if it has been worked out."""
    specs: list[Spec] = []
    try:
        if operator.joins and not isinstance(first, _SEQUENCES) and _has_no_shape(first):
            return _call_symbolic(operator, first, args, kwargs, out)  # perhaps a list of arrays
        arrays = _sequence_of(first) if operator.joins else (first,)
        if len(arrays) > _MANY_INPUTS and gc.isenabled():
            gc.disable()
            try:
                return _call(operator, arrays, args, kwargs, out, key)
            finally:
                gc.enable()
        if graph := graph_of(arrays):
            if out is not None:
                raise TraceError("out= is an in-place write, which cannot be traced")
            return _record(graph, operator, arrays, args, kwargs)
        library = library_of(arrays)
        if library.symbolic:
            return _call_symbolic(operator, arrays if operator.joins else first, args, kwargs, out)
        if operator in _VIEWING:
            specs = [library.inspect(first)]
            prepared = _prepare_once(operator, library.ways(first), specs, args, kwargs, key)
            pieces = prepared if isinstance(prepared, list) else [prepared]
            copies = any(isinstance(piece, Runner) for piece in pieces)
            if copies and specs != (described := [library.describe(first)]):
                prepared = _prepare_once(operator, NO_VIEWS, described, args, kwargs, None)
            if isinstance(prepared, list):
                return tuple([_make(library, first, piece) for piece in prepared])
            return _make(library, first, prepared)
        specs = list(map(library.describe, arrays))
        if operator.promotes and len(dtypes := {spec[2]: None for spec in specs}) > 1:
            dtype = library.promote(list(dtypes))
            pairs = zip(arrays, specs, strict=True)
            arrays = [x if spec[2] == dtype else library.cast(x, dtype) for x, spec in pairs]
            specs = list(map(library.describe, arrays))
        runner = _prepare_once(operator, NO_VIEWS, specs, args, kwargs, key)
        assert isinstance(runner, Runner)
        return runner.run(library, arrays, None if out is None else [out])[0]
    except _SymbolicArgument:
        pass
    except Error as error:
        if "_fact" not in vars(error):
            add_context(error, operator.name, [spec[0] for spec in specs])
        raise
    return _call_symbolic(operator, arrays if operator.joins else first, args, kwargs, out)


def _call_symbolic(operator: Operator, first: Any, args: Any, kwargs: Any, out: Any) -> Any:
    from restride._libraries.symbolic import calls  # which few programs need

    def body(graph: Graph, arguments: Any) -> Any:
        x, others = arguments
        return _record(graph, operator, x if operator.joins else (x,), *others)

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


def _make(library: Library, x: Any, piece: Piece) -> Any:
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


def _prepare_once(
    operator: Operator,
    ways: frozenset[str],
    specs: list[Spec],
    args: Any,
    kwargs: Any,
    key: Any,
) -> Prepared:
    if key is None:
        try:
            key = (operator, ways, *specs, *_core.freeze((args, kwargs), _token))
        except _SymbolicArgument:
            raise
        except _Uncacheable:
            return prepare(operator, ways, specs, args, kwargs)
        except RecursionError:
            raise ArgumentError("an argument contains itself, or is nested too deeply") from None
    prepared = _prepared.get(key)
    if prepared is None:
        prepared = prepare(operator, ways, specs, args, kwargs)
        _prepared.put(key, prepared, weight_of(prepared) + 50 * len(key) + 300 * len(specs))
    return prepared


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
