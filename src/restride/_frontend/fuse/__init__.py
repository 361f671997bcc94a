"""`fuse`: running a function as it is, with its chains of copies each made in one pass."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import CodeType, MethodType
from typing import Any, Generic, TypeVar, overload

from restride import _core
from restride._errors import ArgumentError, ArgumentTypeError, Error, add_context
from restride._frontend.bytecode import names_in
from restride._frontend.fuse.endings import Ending, IntoOut
from restride._frontend.fuse.fresh import Renewal
from restride._frontend.fuse.late.ledger import LateLedger
from restride._frontend.fuse.pacing import Pace
from restride._frontend.fuse.report import Report
from restride._frontend.fuse.results import exchanged
from restride._frontend.fuse.running import run
from restride._frontend.fuse.watch.by_identity import by_identity
from restride._frontend.fuse.watch.ledger import DECLINED
from restride._frontend.fuse.watch.supervisor import (
    OWN_CODE,
    Finish,
    Nested,
    Supervisor,
    enter_then,
)
from restride._libraries import compiling, library_of

R = TypeVar("R")
_ORDER_NAMES = {"channels_last", "channels_last_3d", "asfortranarray"}


@overload
def fuse(
    fn: Callable[..., R], *, views: bool = False, backend: str | None = None, chunks: Any = None
) -> "Fused[R]": ...
@overload
def fuse(
    *, views: bool = False, backend: str | None = None, chunks: Any = None
) -> Callable[[Callable[..., R]], "Fused[R]"]: ...
def fuse(
    fn: Any = None, *, views: bool = False, backend: str | None = None, chunks: Any = None
) -> Any:
    """Runs a function as it is, but makes each chain of its copies in one pass. Also a decorator.

    The values, gradients, errors and side effects are `fn`'s own. What is not layout runs in the
    array's library. Returned arrays are new and C-contiguous, unless `fn` asks for another memory
    order; with `views=True` they are as `fn` gives them. `out=` takes arrays in the result's
    structure to fill, unless `fn` has a parameter of that name. A torch module gives a module.
    `backend` is "cpu", "triton" or "dask", and by default follows the arrays. `chunks` sets a Dask
    result's chunks.

    >>> to_chw = rs.fuse(lambda image: image[:, ::-1].transpose(2, 0, 1))
    >>> to_chw(np.zeros((4, 6, 3), np.uint8)).shape
    (3, 4, 6)
    """
    if fn is None:
        return functools.partial(fuse, views=views, backend=backend, chunks=chunks)
    if not callable(fn):
        raise ArgumentTypeError(f"fuse: fn must be callable, not {type(fn).__name__}")
    try:
        library_of((), backend)
        _check_chunks(chunks)
    except Error as error:
        add_context(error, "fuse", [])
        raise
    fused = Fused(fn, bool(views), backend, chunks)
    if _is_module(fn):
        from restride._frontend.fuse.modules import fused_module  # which imports torch

        return fused_module(fn, fused)
    return fused


class Fused(Nested, Generic[R]):
    """What `fuse` returns."""

    __wrapped__: Callable[..., R]

    def __init__(self, fn: Callable[..., R], views: bool, backend: str | None, chunks: Any) -> None:
        functools.update_wrapper(self, fn, updated=())
        name = getattr(fn, "__name__", type(fn).__name__)
        body = _body_of(fn)
        self._options = (name, views, backend, chunks, _mentions_order(body))
        self._takes_out = not _has_parameter(body, "out")
        self._paces = _paces_for(fn, views)

    def __call__(self, /, *args: Any, **kwargs: Any) -> R:
        if compiling():
            return self.call_compiled(self.__wrapped__, args, kwargs)  # type: ignore[no-any-return]
        out = kwargs.pop("out", None) if kwargs and self._takes_out else None
        if out is None:
            ending = Ending(*self._options, (args, kwargs))
        else:
            ending = IntoOut(*self._options, (args, kwargs), None, out)
        return run(self.__wrapped__, args, kwargs, ending, self._paces)  # type: ignore[no-any-return]

    def plan(self, /, *args: Any, **kwargs: Any) -> Report:
        """Runs the function, with every copy put off that safely can be, however small. Print what
        this returns to see what was fused and what was not, or count its `stages`."""
        report = Report(sys._getframe())
        self.end_with(Ending, args, kwargs, report)
        report.finish()
        return report

    def call_compiled(self, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        """A call in code that torch's compiler can read."""
        from restride._frontend.fuse import compiled  # the compiler runs an import for real

        out = kwargs.pop("out", None) if self._takes_out else None
        return compiled.ended(function(*args, **kwargs), self._options[1], self._options[4], out)

    def end_with(self, kind: type[Ending], args: Any, kwargs: Any, report: Any = None) -> Any:
        ending = kind(*self._options, (args, kwargs))
        return run(self.__wrapped__, args, kwargs, ending, self._paces, report)

    def inside(self, supervisor: Supervisor, kwargs: dict[str, Any]) -> Callable[..., Any] | None:
        """Its steps join those of the fused function that calls it."""
        _, views, backend, chunks, asked = self._options
        if backend or chunks is not None or (self._takes_out and "out" in kwargs):
            return None
        if views:
            return functools.partial(enter_then, Finish(lambda box: box[0]), self.__wrapped__)
        ledger = supervisor.ledger
        late = ledger if isinstance(ledger, LateLedger) else None
        renewal = Renewal(lambda: asked or supervisor.asked_order, late)

        def exchange(x: Any, alone: bool) -> Any:
            new = DECLINED if late else ledger.renew(x)
            return renewal(x if late else ledger.real(x), alone) if new is DECLINED else new

        finish = Finish(functools.partial(exchanged, exchange=exchange))
        return functools.partial(enter_then, finish, self.__wrapped__)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Bound(self, instance)

    def __reduce__(self) -> Any:
        named: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "?").split("."):
            named = getattr(named, name, None)
        if named is self:  # used as a decorator, so the function's own name now means this
            return self.__qualname__
        return Fused, (self.__wrapped__, *self._options[1:4])

    def __repr__(self) -> str:
        return f"fuse({self.__wrapped__!r})"


class _Bound:
    """A fused method."""

    def __init__(self, fused: Fused[Any], instance: Any) -> None:
        self.__func__, self.__self__ = fused, instance

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__func__(self.__self__, *args, **kwargs)

    def plan(self, /, *args: Any, **kwargs: Any) -> Report:
        return self.__func__.plan(self.__self__, *args, **kwargs)

    @property
    def __wrapped__(self) -> Any:
        return MethodType(self.__func__.__wrapped__, self.__self__)

    def __getattr__(self, name: str) -> Any:
        if name not in ("__name__", "__qualname__", "__code__"):
            raise AttributeError(name)
        return getattr(self.__func__.__wrapped__, name)


OWN_CODE += [Fused.__get__.__code__, _Bound.__init__.__code__, _Bound.__call__.__code__]


def _check_chunks(chunks: Any) -> None:
    try:
        _core.freeze(chunks, repr)
    except RecursionError:
        raise ArgumentError("chunks contains itself, or is nested too deeply") from None


def _is_module(fn: Any) -> bool:
    return "torch" in sys.modules and isinstance(fn, sys.modules["torch"].nn.Module)


def _body_of(fn: Any) -> Any:
    return getattr(fn, "forward", fn) if _is_module(fn) else fn


def _has_parameter(fn: Any, name: str) -> bool:
    try:
        parameter = inspect.signature(fn).parameters.get(name)
    except (TypeError, ValueError):  # many functions written in C have no signature
        return False
    return parameter is not None and parameter.kind is not parameter.POSITIONAL_ONLY


def _mentions_order(fn: Any) -> bool:
    """For a call that is not watched, which cannot see the order being asked for."""
    while isinstance(fn, functools.partial):
        fn = fn.func
    code = getattr(inspect.unwrap(getattr(fn, "__func__", fn)), "__code__", None)
    if not isinstance(code, CodeType):
        return False
    names = names_in(code)
    return "F" in names.texts or not _ORDER_NAMES.isdisjoint([*names.attributes, *names.globals])


@by_identity
def _shared_paces(fn: Any) -> tuple[dict[int, Pace], dict[int, Pace]]:
    return {}, {}


def _paces_for(fn: Any, views: bool) -> dict[int, Pace]:
    """What has been timed outlives one wrapper, since `rs.fuse(f)(x)` may stand in a loop."""
    try:
        return _shared_paces(fn)[views]
    except TypeError:  # it cannot be referred to weakly
        return {}
