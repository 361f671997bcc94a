"""Putting off layout steps in libraries whose memory restride does not fill: Dask, CUDA, Paddle.

A step gives a stand-in, which records it in a graph and also remembers the library's own call. When
anything else touches a stand-in, the library makes those calls after all.
"""

import gc
import sys
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import getitem
from types import CellType
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._dialects import dialect_of, proxy_for
from restride._dispatch.arithmetic import calculate
from restride._dispatch.arrays import as_value, graph_of
from restride._errors import Error
from restride._frontend.fuse.report import Report
from restride._frontend.fuse.watch.calls import Entry
from restride._frontend.fuse.watch.kinds import VALUES, Kind, kind_of
from restride._frontend.fuse.watch.ledger import DECLINED, Ledger
from restride._frontend.fuse.watch.operands import made_real
from restride._frontend.fuse.watch.sites import Place
from restride._frontend.program import FinishedTrace
from restride._graph.graph import Graph, value_of
from restride._libraries import find_library, library_of
from restride._libraries.operations import FORMS, Operation
from restride._ops import copy
from restride._support.pytree import leaves, map_leaves

_DISPATCHER = type(np.flip)
_MAX_IDLE_EVENTS = 50_000  # instructions watched before the first layout step
_EINOPS = ("rearrange", "repeat", "pack", "unpack")


class _Call:
    """One of the library's own calls, made at most once."""

    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self._function, self._arguments = function, arguments
        self.results: list[Any] | None = None

    def run(self) -> list[Any]:
        if self.results is None:
            args, kwargs = map_leaves(
                lambda x: x.array() if type(x) is _Result else x, self._arguments
            )
            self.results, self._arguments = leaves(self._function(*args, **kwargs)), None
        return self.results


class _Result:
    def __init__(self, call: _Call, index: int) -> None:
        self.call, self._index = call, index

    def array(self) -> Any:
        return self.call.run()[self._index]


class _Method:
    """`x.name`, for a call that the ledger will be offered."""

    def __init__(self, ledger: "StandInLedger", x: Any, name: str) -> None:
        self._ledger, self.x, self.__name__ = ledger, x, name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self._ledger.real(self.x), self.__name__)(*args, **kwargs)


def _call_method(x: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(x, name)(*args, **kwargs)


def _calculate(operation: Operation, *operands: Any) -> Any:
    graph = graph_of(operands)
    return graph.wrap(calculate(graph, operation, operands)) if graph else operation.run(operands)


class StandInLedger(Ledger):
    has_stand_ins = True

    def __init__(
        self, library: Library, given: Sequence[Any], backend: str | None, report: Report | None
    ) -> None:
        self.report, self._backend = report, backend
        self._graph = Graph(library, proxy_for(library))
        self._graph.tracked = library.tracks(given)
        self._graph.calculates = library.name == "dask"  # whose tasks run in the core
        self._dialect = dialect_of(library)
        self._given = {id(x): x for x in given}  # the real arrays whose steps are put off
        self._inputs: dict[int, Any] = {}  # their proxies
        self._stand_ins: dict[int, tuple[weakref.ref[Any], _Result]] = {}
        self._class = type(given[0])
        self.types: set[type] = {np.ndarray, *map(type, given), type(self._proxy(given[0]))}
        if library.name == "torch":
            self._class = sys.modules["torch"].Tensor
            self.types |= {self._class, sys.modules["torch"].nn.Parameter}

    @property
    def idle(self) -> bool:
        return not self._stand_ins

    @property
    def has_strides(self) -> bool:
        """Whether the arrays have a memory order to keep."""
        library: Library = self._graph.library
        return library.has_views

    def call(
        self, entry: Entry | None, callee: Any, args: Sequence[Any], kwargs: Any, place: Place
    ) -> Any:
        if callee is _Method.__call__:
            method, *others = args
            return self._attempt(_call_method, (method.x, method.__name__, *others), kwargs, method)
        if callee is isinstance:
            if len(args) == 2 and self._result_of(args[0]):
                with suppress(TypeError):
                    return issubclass(self._class, args[1])
            return isinstance(self.real(args[0]), args[1]) if value_of(args[0]) else DECLINED
        if callee is len:
            return self._attempt(len, args, {}, None) if value_of(args[0]) else DECLINED
        form = FORMS.get(id(callee))
        if form and form.library != "torch" and form.operation.name != "cast":
            with suppress(TypeError):
                return self.operate(*form.read(form.operation, *args, **kwargs), place)
        if kwargs.get("out") is None and _takes_proxies(entry, callee):
            return self._attempt(callee, args, kwargs, callee)
        return DECLINED

    def operate(self, operation: Operation, operands: Sequence[Any], place: Place) -> Any:
        if not self._graph.calculates or (operation.returning and not self.holds(operands[0])):
            return DECLINED
        operation = operation.returning or operation  # Dask writes nothing in place
        return self._attempt(partial(_calculate, operation), operands, {}, operation.name)

    def get_attribute(self, x: Any, name: str, place: Place) -> Any:
        if not self.holds(x):
            return x
        member = self._dialect.member(name)
        if member and member.role != "property":
            return _Method(self, x, name)
        is_fact = self._graph.library.name == "torch" and name.startswith(("is_", "new_"))
        if is_fact and callable(getattr(self._class, name, None)):
            return _Method(self, x, name)
        if (member or is_fact) and (value_of(x) or name in ("T", "mT")):
            return self._attempt(getattr, (x, name), {}, None)
        return DECLINED if value_of(x) else x

    def get_item(self, x: Any, key: Any, place: Place) -> Any:
        if not self.holds(x):
            return DECLINED
        return self._attempt(getitem, (x, key), {}, "indexing", keep=1)

    def iterable(self, x: Any, place: Place) -> Any:
        rows = self._attempt(list, (x,), {}, None) if self.holds(x) else DECLINED
        return self.real(x) if rows is DECLINED else iter(rows)

    def renew(self, x: Any) -> Any:
        return self._attempt(copy, (x,), {}, None)

    def real(self, x: Any) -> Any:
        if not value_of(x):
            return x
        # A stand-in that an unwatched call made has only its plan.
        result = self._result_of(x, made=True)
        array = result.array() if result else self.run([x], None, None)[0]
        if result and self.report and id(array) not in self._given:
            self.report.note_undone()
        self._given[id(array)] = array
        return array

    def settle(self) -> None:
        self._stand_ins = {key: e for key, e in self._stand_ins.items() if e[0]() is not None}
        for reference, _ in list(self._stand_ins.values()):
            self.real(reference())
        self._inputs.clear()  # a write in place may change a shape

    def is_losing(self, events: int) -> bool:
        return self.idle and events > _MAX_IDLE_EVENTS

    def holds(self, x: Any) -> bool:
        return id(x) in self._given or value_of(x) is not None

    def takes(self, x: Any) -> bool:
        """Whether the back end can copy this real array."""
        try:
            library = library_of([x], self._backend)
        except Error:
            return False
        return library is self._graph.library or self._graph.library.absorbs(library)

    def run(self, arrays: Sequence[Any], chunks: Any, outs: Sequence[Any] | None) -> list[Any]:
        """New arrays for these, made in as few passes as can be."""
        program = FinishedTrace(self._graph, list(map(self._proxy, arrays)), chunks)
        self._graph.finished = False
        if self.report:
            self.report.note_pass(program.runner.schedule)
        return program.run((), outs)  # type: ignore[no-any-return]

    def close(self) -> None:
        """Exchanges the stand-ins that outlive the call, in a closure or an iterator."""
        self._inputs.clear()
        alive = [x for reference, _ in self._stand_ins.values() if (x := reference()) is not None]
        for holder in gc.get_referrers(*alive) if alive else ():
            if type(holder) is CellType:
                holder.cell_contents = self.real(holder.cell_contents)
            elif type(holder) in (list, dict) and holder is not alive:
                made_real([holder], self, set(), strict=False)

    def _result_of(self, x: Any, made: bool = False) -> _Result | None:
        reference, result = self._stand_ins.get(id(x), (None, None))
        if reference and result and reference() is x and (made or result.call.results is None):
            return result
        return None

    def _proxy(self, x: Any) -> Any:
        if value_of(x):
            if self._result_of(x) or not self._result_of(x, made=True):
                return x
            x = self.real(x)
        if id(x) not in self._inputs:
            self._inputs[id(x)] = self._graph.wrap(as_value(self._graph, x))
        return self._inputs[id(x)]

    def _attempt(
        self, function: Any, args: Sequence[Any], kwargs: Any, name: Any, keep: int | None = None
    ) -> Any:
        """Runs a call on proxies. Arguments from `keep` on are constants, arrays too."""
        try:
            arguments = (list(args), dict(kwargs))
            found = leaves(arguments)
            if not any(map(self.holds, found)) or not all(map(self._is_plain, found)):
                return DECLINED
            moved = map_leaves(self._traced, arguments[0][:keep])
            traced = map_leaves(self._traced, arguments[1])
            result = function(*moved, *arguments[0][len(moved) :], **traced)
        except Exception as error:  # the library raises its own, or does what restride cannot
            if self.report:
                self.report.reason = str(error)
            return DECLINED
        finally:
            self._graph.uses.clear()  # they would keep every stand-in alive
            self._graph.calls.clear()
        return self._remember(result, _Call(function, map_leaves(self._kept, arguments)), name)

    def _traced(self, x: Any) -> Any:
        return self._proxy(x) if self.holds(x) else x

    def _kept(self, x: Any) -> Any:
        """What a remembered call holds in place of an argument."""
        if not value_of(x):
            return x
        return self._result_of(x, made=True) or self.real(x)

    def _is_plain(self, x: Any) -> bool:
        """Whether looking at it can run none of the user's code."""
        if type(x) is slice:
            return all(type(part) in VALUES for part in (x.start, x.stop, x.step))
        is_own = type(x).__module__.startswith("restride.")
        return (
            is_own
            or kind_of(type(x)) is Kind.VALUE
            or value_of(x) is not None
            or find_library(x) is not None
            or type(x).__name__.lower() in ("dtype", "datatype")
        )

    def _remember(self, result: Any, call: _Call, name: Any) -> Any:
        parts = leaves(result)
        if self._graph.library.name != "torch" and any(type(x) is np.ndarray for x in parts):
            return DECLINED  # such as np.zeros_like, which must give the library's own array
        inputs = {id(proxy): self._given.get(key) for key, proxy in self._inputs.items()}
        for index, x in enumerate(parts):
            if value_of(x) and id(x) not in inputs and not self._result_of(x, made=True):
                self._stand_ins[id(x)] = weakref.ref(x), _Result(call, index)
                if self.report and name and index == 0:
                    self.report.note_fused(name)
        # A call that changes nothing gives its argument back.
        return map_leaves(lambda x: inputs.get(id(x), x) if value_of(x) else x, result)


def _takes_proxies(entry: Entry | None, callee: Any) -> bool:
    """Whether it either records its steps on a proxy, or refuses before it does anything."""
    if entry and entry.own:
        return True
    if type(callee) is _DISPATCHER:
        return True
    module = getattr(callee, "__module__", None) or ""
    if module.startswith("einops."):
        return callee.__name__ in _EINOPS
    proxies = sys.modules.get("restride._dialects.torch.proxy")
    return bool(proxies and proxies.takes_proxies(callee))
