"""Joining parts that are still being made."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from restride import _core
from restride._backends.interface import Host, Library
from restride._dispatch.arrays import is_array
from restride._dispatch.operators import WRAPPERS
from restride._errors import ArgumentError, ArgumentTypeError, Error, add_context
from restride._graph.graph import value_of
from restride._libraries import library_of
from restride._ops import copy, joins
from restride._plan.box import Shape

if TYPE_CHECKING:
    from asyncio import Future

_join: Any = joins.parallel_concat
_INLINE_BYTES = 2 << 20  # a larger copy would stall an event loop for more than a millisecond


class _First(NamedTuple):
    """The part that arrived first."""

    i: int
    shape: Shape
    dtype: np.dtype[Any]
    library: Library


class _Assembly:
    """A batch that takes its shape, dtype and library from the first part to arrive."""

    def __init__(self, count: int, name: str) -> None:
        self._count, self._name = count, name
        self._first: _First | None = None
        self._output: Host | None = None
        self._library: Library  # whose array the output becomes
        # Parts that are more than bytes (they have gradients, or are on a GPU) wait for the end.
        self._held: dict[int, Any] = {}

    def add(self, i: int, x: Any) -> None:
        if value_of(x):
            self._held[i] = x
            return
        try:
            library = library_of([x])
            shape, _, dtype = library.describe(x)
        except Error as error:
            add_context(error, f"{self._name}: xs[{i}]", ())
            raise
        try:
            self._check(i, shape, dtype, library)
            if not library.in_core or library.tracks([x]) or dtype.hasobject:
                self._held[i] = x
                return
            if self._output is None:
                self._output = _core.empty((self._count, *shape[1:]), dtype, library.aligned)
                self._library = library
            copy(library.hosts([x])[0], out=self._output[i : i + 1])
        except Error as error:
            add_context(error, self._name, ())
            raise

    def finish(self, out: Any) -> Any:
        output, held = self._output, self._held
        if output is None:
            return _join([held[i] for i in range(self._count)], out=out)
        whole = self._library.wrap(output, ())
        if held:
            parts = [held[i] if i in held else whole[i : i + 1] for i in range(self._count)]
            return _join(parts, out=out)
        try:
            # `out` is written last, so a failed part leaves it untouched.
            return whole if out is None else copy(whole, out=out)
        except Error as error:
            add_context(error, self._name, ())
            raise

    def _check(self, i: int, shape: Shape, dtype: np.dtype[Any], library: Library) -> None:
        if shape[:1] != (1,):
            raise ArgumentError(f"xs[{i}] has shape {shape}; it needs a first axis of length 1")
        self._first = self._first or _First(i, shape, dtype, library)
        j, first_shape, first_dtype, first_library = self._first
        if library is not first_library and library.in_core and first_library.in_core:
            raise ArgumentTypeError(f"xs[{i}] comes from {library} and xs[{j}] {first_library}")
        if dtype != first_dtype:
            raise ArgumentTypeError(f"xs[{i}] has dtype {dtype} and xs[{j}] {first_dtype}")
        if shape != first_shape:
            raise ArgumentError(
                f"xs[{i}] has shape {shape} and xs[{j}] {first_shape}; they must be equal"
            )


def parallel_concat(xs: Iterable[Any], /, *, out: Any = None) -> Any:
    if type(xs) is not list and type(xs) is not tuple:
        if not isinstance(xs, Iterable) or is_array(xs):
            return _join(xs, out=out)  # which says what is wrong
        _check_ordered(xs, "parallel_concat")
        xs = list(xs)
    try:  # trying first costs a call on plain arrays nothing
        return _join(xs) if out is None else _join(xs, out=out)
    except ArgumentTypeError:
        module = sys.modules.get("concurrent.futures")  # loaded, if anybody holds a future
        if module is None or not any(isinstance(x, module.Future) for x in xs):
            raise
    waiting = dict(enumerate(xs))
    del xs  # a future keeps its part alive, so each is dropped once it is copied
    return _consume(waiting, module.Future).finish(out)


_summary, _, _example = (_join.__doc__ or "").partition("\n\n")
parallel_concat.__doc__ = f"""{_summary}

    Any of them may be a `concurrent.futures` future. Each is copied as it completes, and the first
    failure is raised at once.

{_example}"""


def _check_ordered(xs: Iterable[Any], name: str) -> None:
    """`wait` gives its futures as a set, which would shuffle the batch."""
    if isinstance(xs, set | frozenset):
        raise ArgumentTypeError(f"{name}: xs is a set, which has no order; give a list")


def _consume(waiting: dict[int, Any], future: type[Any]) -> _Assembly:
    from queue import SimpleQueue

    assembly = _Assembly(len(waiting), "parallel_concat")
    ready: SimpleQueue[int] = SimpleQueue()
    for i in range(len(waiting)):
        if isinstance(waiting[i], future):
            waiting[i].add_done_callback(lambda _, i=i: ready.put(i))
        else:
            assembly.add(i, waiting.pop(i))
    while waiting:
        i = ready.get()
        assembly.add(i, waiting.pop(i).result())
    return assembly


async def parallel_concat_async(xs: Iterable[Any], /, *, out: Any = None) -> Any:
    """Joins on axis 0 the arrays that awaitables give, copying each as it completes.

    Arrays and `concurrent.futures` futures may be among them. The first failure is raised at once,
    and cancels the coroutines that this call started. Cancelling the call cancels everything.

    >>> import asyncio
    >>> async def load(i):
    ...     return np.array([[i, i]])
    >>> asyncio.run(rs.parallel_concat_async([load(1), load(2)]))
    array([[1, 1],
           [2, 2]])
    """
    import asyncio

    name = "parallel_concat_async"
    if not isinstance(xs, Iterable) or is_array(xs) or asyncio.isfuture(xs):
        raise ArgumentTypeError(f"{name}: xs must be a sequence, not {type(xs).__name__}")
    _check_ordered(xs, name)
    waiting = dict(enumerate(xs))
    del xs
    if not waiting:
        raise ArgumentError(f"{name}: xs is empty; it needs at least one array")
    assembly = _Assembly(len(waiting), name)
    ready: asyncio.Queue[int] = asyncio.Queue()
    started: set[int] = set()
    try:
        _schedule(waiting, started)
        for i in waiting:
            waiting[i].add_done_callback(lambda _, i=i: ready.put_nowait(i))
        while waiting:
            i = await ready.get()
            part = waiting.pop(i).result()
            if getattr(part, "nbytes", 0) > _INLINE_BYTES:
                await asyncio.to_thread(assembly.add, i, part)
            else:
                assembly.add(i, part)
            del part
    except BaseException as error:
        task = asyncio.current_task()
        everything = isinstance(error, asyncio.CancelledError) and task and task.cancelling()
        futures = {i: x for i, x in waiting.items() if asyncio.isfuture(x)}
        for i, future in futures.items():
            if everything or i in started:
                future.cancel()
            future.add_done_callback(lambda f: f.cancelled() or f.exception())  # or asyncio logs it
        # No coroutine that was started here outlives the call.
        await asyncio.gather(
            *[futures[i] for i in started & futures.keys()], return_exceptions=True
        )
        raise
    return assembly.finish(out)


def _schedule(waiting: dict[int, Any], started: set[int]) -> None:
    """Turns each item into an asyncio future, noting those that begin to run because of it."""
    import asyncio
    import concurrent.futures
    import inspect

    made: dict[int, Future[Any]] = {}  # a coroutine that is listed twice can only run once
    for i, x in list(waiting.items()):
        if id(x) not in made:
            if isinstance(x, concurrent.futures.Future) or asyncio.isfuture(x):
                made[id(x)] = asyncio.wrap_future(x)
            elif inspect.isawaitable(x):
                made[id(x)] = asyncio.ensure_future(x)
                started.add(i)
            else:
                made[id(x)] = asyncio.get_running_loop().create_future()
                made[id(x)].set_result(x)
        waiting[i] = made[id(x)]


WRAPPERS.append(parallel_concat)
