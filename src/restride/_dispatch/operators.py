"""The decorators that make a definition a public function, with a fast path for repeated calls."""

import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import numpy as np

from restride import _core
from restride._backends.interface import Library, View
from restride._backends.runner import Runner
from restride._dispatch.cache import PREPARED, Uncacheable, argument_key
from restride._dispatch.calls import (
    DECLARED,
    call_operator,
    make_result,
    prepare_on_hosts,
    run_operator,
)
from restride._libraries import (
    LENDERS,
    compiled_call,
    compiling,
)
from restride._libraries.numpy import NUMPY
from restride._plan.box import Plan
from restride._plan.layout import Layout
from restride._plan.operator import Operator
from restride._plan.work import Work

A = TypeVar("A")
P = ParamSpec("P")

OPERATORS: dict[str, Operator] = {}
WRAPPERS: list[Callable[..., Any]] = []  # public functions that act as an operator does on arrays
_NOT_ARRAYS = (int, float, complex, str, bytes, tuple, list, np.generic)


class ViewOperator(Protocol[P]):
    def __call__(self, x: A, /, *args: P.args, **kwargs: P.kwargs) -> A: ...


class CutOperator(Protocol[P]):
    def __call__(self, x: A, /, *args: P.args, **kwargs: P.kwargs) -> tuple[A, ...]: ...


class EachOperator(Protocol[P]):
    def __call__(self, xs: Iterable[A], /, *args: P.args, **kwargs: P.kwargs) -> tuple[A, ...]: ...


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
    return _declare(Operator(define.__name__, define, views=True))  # type: ignore[no-any-return]


def cut(define: Callable[Concatenate[Layout, P], list[Layout]]) -> CutOperator[P]:
    """Declares an operator that returns a tuple of views."""
    return _declare(Operator(define.__name__, define, views=True))  # type: ignore[no-any-return]


def copying(define: Callable[Concatenate[Layout, P], Work]) -> CopyOperator[P]:
    """Declares an operator that returns a new array, or fills `out`."""
    return _declare(Operator(define.__name__, define))  # type: ignore[no-any-return]


def joining(
    *, promotes: bool
) -> Callable[[Callable[Concatenate[Sequence[Layout], P], Plan]], JoinOperator[P]]:
    """Declares a copying operator on a sequence of arrays."""
    return lambda define: _declare(Operator(define.__name__, define, True, promotes))


def updating(define: Callable[Concatenate[Layout, P], Work]) -> CopyOperator[P]:
    """Declares a copying operator on `(x, indices, values)`. `values` is a number, or a second
    array, which `define` gets as a layout."""
    joined = _declare(Operator(define.__name__, define, joins=True, updates=True))

    def call(x: Any, /, indices: Any, values: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(values, _NOT_ARRAYS):
            return joined([x], indices, values, *args, **kwargs)
        return joined([x, values], indices, *args, **kwargs)

    call.__code__ = call.__code__.replace(co_name=define.__name__)
    return functools.update_wrapper(call, joined)  # type: ignore[return-value]


def viewing_each(
    define: Callable[Concatenate[Sequence[Layout], P], list[Layout]],
) -> EachOperator[P]:
    """Declares an operator that returns one view of each of several arrays."""
    return _declare(Operator(define.__name__, define, joins=True, views=True))  # type: ignore[no-any-return]


def _declare(operator: Operator) -> Any:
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
            return call_operator(operator, x, args, kwargs, out, None)

        # A repeated call on plain arrays: every step here shows in the time of a small copy.
        library: Library
        name: Hashable
        if (kind := type(arrays[0])) is ndarray:
            library, hosts, name = NUMPY, arrays, operator
        elif (lender := LENDERS.get(kind)) and (hosts := lender.lend(arrays)):
            library, name = lender, (operator, lender)
        else:
            return call_operator(operator, x, args, kwargs, out, None)
        try:
            key = call_key(name, hosts, args, kwargs, argument_key)
        except (Uncacheable, RecursionError):  # `call_operator` reports the second
            key = None
        prepared = lookup(key)
        if prepared is None and key is not None:
            prepared = prepare_on_hosts(operator, library, arrays, hosts, args, kwargs, key)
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
            return tuple([make_result(library, x, piece) for piece in prepared])
        return call_operator(operator, arrays if joins else x, args, kwargs, out, key)

    joins, title, ndarray = operator.joins, operator.name, np.ndarray
    takes_out = not operator.views
    call_key, empty, lookup = _core.call_key, _core.empty, PREPARED.get
    call.__signature__ = _public_signature(operator, takes_out)  # type: ignore[attr-defined]
    call.autograph_info__ = None  # type: ignore[attr-defined]  # or tf.function rewrites it
    # torch.compile keeps only a few variants of one code object.
    call.__code__ = call.__code__.replace(co_name=title)  # type: ignore[attr-defined]
    DECLARED[title] = operator
    if not operator.name.startswith("_"):
        OPERATORS[operator.name] = operator
    return call


def _public_signature(operator: Operator, takes_out: bool) -> inspect.Signature:
    first, *others = inspect.signature(operator.define).parameters.values()
    if takes_out:
        others.append(inspect.Parameter("out", inspect.Parameter.KEYWORD_ONLY, default=None))
    return inspect.Signature([first.replace(annotation=first.empty), *others])
