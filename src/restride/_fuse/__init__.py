"""`fuse`: tracing a function once, and running it in one pass from then on."""

import functools
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from types import MethodType
from typing import Any, Generic, TypeVar, overload

import numpy as np

from restride._arrays import compiling, library_of, shapes_of, uncompiled
from restride._cache import Cache
from restride._dialects import proxy_for
from restride._eager import graph_of
from restride._errors import ArgumentError, ArgumentTypeError, Error, TraceError, add_context
from restride._fuse.arguments import Arguments
from restride._fuse.captures import Captures
from restride._fuse.guards import Guards
from restride._fuse.program import Program, add_input
from restride._fuse.search import guards_for
from restride._trace.graph import Graph
from restride._trace.stages import Schedule

R = TypeVar("R")
_ndarray = np.ndarray
# What the cache counts for a trace, for each of its inputs, and for arguments that are objects.
_TRACE_BYTES, _INPUT_BYTES, _OBJECTS_BYTES = 5000, 300, 1 << 20


@overload
def fuse(fn: Callable[..., R], *, backend: str | None = None, chunks: Any = None) -> "Fused[R]": ...
@overload
def fuse(
    *, backend: str | None = None, chunks: Any = None
) -> Callable[[Callable[..., R]], "Fused[R]"]: ...
def fuse(fn: Any = None, *, backend: str | None = None, chunks: Any = None) -> Any:
    """Makes a function of layout operations run in one pass. Also a decorator.

    `fn` may use restride's operators, NumPy's or PyTorch's layout functions and methods, or einops.
    It is traced once for each set of shapes, strides, dtypes and other arguments, and again if a
    variable that it names changes. The results are new C-contiguous arrays in `fn`'s own structure;
    `out=` takes arrays in that structure to fill instead. `backend` is "cpu", "triton" or "dask",
    and by default follows the arrays. `chunks` sets a Dask result's chunks.

    >>> to_chw = rs.fuse(lambda image: image[:, ::-1].transpose(2, 0, 1))
    >>> to_chw(np.zeros((4, 6, 3), np.uint8)).shape
    (3, 4, 6)
    """
    if fn is None:
        return functools.partial(fuse, backend=backend, chunks=chunks)
    if not callable(fn):
        raise ArgumentTypeError(f"fuse: fn must be callable, not {type(fn).__name__}")
    try:
        library_of((), backend)
    except Error as error:
        add_context(error, "fuse", [])
        raise
    return Fused(fn, backend, chunks)


class Fused(Generic[R]):
    """What `fuse` returns."""

    # These stay out of `__dict__`, which guards watch when one fused function names another.
    __slots__ = ("__dict__", "__weakref__", "_backend", "_chunks", "_traces")
    __wrapped__: Callable[..., R]

    def __init__(self, fn: Callable[..., R], backend: str | None, chunks: Any) -> None:
        functools.update_wrapper(self, fn, updated=())
        self._backend, self._chunks = backend, chunks
        self._traces: Cache[tuple[Guards, Program]] = Cache(64 << 20)

    def __call__(self, /, *args: Any, out: Any = None, **kwargs: Any) -> R:
        if compiling():
            return uncompiled(self._call)(args, kwargs, out)  # type: ignore[no-any-return]
        # A repeated call on one NumPy array: every step here shows in the time of a small copy.
        if len(args) == 1 and type(x := args[0]) is _ndarray and not kwargs and out is None:
            trace = self._traces.get((x.shape, x.strides, x.dtype))
            if trace and trace[0].hold():
                return trace[1].run(args)  # type: ignore[no-any-return]
        return self._call(args, kwargs, out)  # type: ignore[no-any-return]

    def plan(self, /, *args: Any, **kwargs: Any) -> Schedule:
        """The passes that a call with these arguments makes. Print it, or count its `stages`."""
        return self._program(Arguments(args, kwargs)).runner.schedule

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Bound(self, instance)

    def __reduce__(self) -> Any:
        named: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "?").split("."):
            named = getattr(named, name, None)
        if named is self:  # used as a decorator, so the function's own name now means this
            return self.__qualname__
        return Fused, (self.__wrapped__, self._backend, self._chunks)

    def __repr__(self) -> str:
        return f"fuse({self.__wrapped__!r})"

    def _call(self, args: Sequence[Any], kwargs: dict[str, Any], out: Any) -> Any:
        call = Arguments(args, kwargs)
        if graph_of(call.arrays):  # inside another trace, which takes these steps into its own
            if out is not None:
                raise TraceError("out= is an in-place write, which cannot be traced")
            return self.__wrapped__(*args, **kwargs)
        try:
            return self._program(call).run(call.arrays, out)
        except Error as error:
            if "_fact" not in vars(error):
                name = f"fuse({getattr(self, '__name__', type(self.__wrapped__).__name__)})"
                add_context(error, name, shapes_of(call.arrays))
            raise

    def _program(self, call: Arguments) -> Program:
        library = library_of(call.arrays, self._backend)
        args, kwargs = call.args, call.kwargs
        tracked = library.tracks(call.arrays)
        real = tracked and tuple(map(library.inspect, call.arrays))
        key: Hashable = (call.structure, library, real, *map(library.describe, call.arrays))
        if len(args) == 1 and type(args[0]) is _ndarray and not kwargs:
            key = library.describe(args[0])
        trace = self._traces.get(key)
        if trace and trace[0].hold():
            return trace[1]
        guards = guards_for([self.__wrapped__, *call.objects])
        graph = Graph(library, proxy_for(library))
        graph.tracked = tracked
        program = self._trace(call, graph, guards)
        if not guards.volatile:
            held = guards.nbytes + sum(getattr(x, "nbytes", 0) for x in program.captured)
            weight = program.runner.weight + held + _TRACE_BYTES + _INPUT_BYTES * len(call.arrays)
            if call.objects:  # of unknown size, and kept alive: let few of them stay
                weight += _OBJECTS_BYTES
            self._traces.put(key, (guards, program), weight)
        return program

    def _trace(self, call: Arguments, graph: Graph, guards: Guards) -> Program:
        captures, watch = Captures(guards.may_write), None
        graph.on_capture = captures.add
        if guards.tensors and not guards.volatile:
            from restride._fuse.tensors import TensorWatch  # which imports torch

            watch = TensorWatch(guards, graph)
        try:
            args, kwargs = call.replaced([graph.wrap(add_input(graph, x)) for x in call.arrays])
            with watch or nullcontext():
                returned = self.__wrapped__(*args, **kwargs)
            program = Program(graph, returned, self._chunks)
        except RecursionError as error:
            raise ArgumentError("a list or a function's calls nest without end") from error
        finally:
            graph.finished = True
        captures.check()
        if watch:
            program.remake = watch.finish()
        return program


class _Bound:
    """A fused method."""

    def __init__(self, fused: Fused[Any], instance: Any) -> None:
        self.__wrapped__ = MethodType(fused, instance)
        self.plan = MethodType(fused.plan, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)
