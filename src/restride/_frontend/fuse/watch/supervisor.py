"""Deciding, before each instruction of a fused function, whether its copies can still wait.

The core calls a handler with the instruction's operands. The handler may put other objects in their
places: that is how a copy is answered without running. Whatever is not known to be harmless ends in
`unknown`, which makes every copy first. So a gap in these rules costs speed, and never a value.
"""

import functools
import gc
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from restride import _core
from restride._frontend.fuse.watch import kinds
from restride._frontend.fuse.watch.by_identity import by_identity
from restride._frontend.fuse.watch.calls import CALLS, Entry, Role
from restride._frontend.fuse.watch.kinds import RELAYS, VALUES, Kind, kind_of
from restride._frontend.fuse.watch.ledger import DECLINED, Ledger
from restride._frontend.fuse.watch.operands import Answer, Unseen, made_real
from restride._frontend.fuse.watch.sites import Place, Table, read_sites

# What becomes of the Python code that an instruction calls. As in csrc/python/watch.cpp.
FOLLOW = 0  # it is watched
CHECK = 1  # it is watched, and what it returns is read
IGNORE = 2  # it runs unwatched

Operands = list[Any]
ORDERS: set[Any] = {"F"}  # the arguments that ask for a memory order other than C's
_ORDER_TYPES: set[type] = {str}
_STORE = "a store outside the function"
_CACHED = type(functools.lru_cache(abs))
_DEBUGGING = (sys.settrace, sys.gettrace, breakpoint)
# torch.compile runs a frame in a way of its own. restride's code has only operators to offer.
_UNWATCHED = (f"{os.sep}torch{os.sep}_dynamo{os.sep}", f"{Path(__file__).parents[3]}{os.sep}")


def add_orders(*orders: Any) -> None:
    ORDERS.update(orders)
    _ORDER_TYPES.update(map(type, orders))


def asks_order(arguments: Sequence[Any]) -> bool:
    return any(type(x) in _ORDER_TYPES and x in ORDERS for x in arguments)


class Nested:
    """A callable that has another form for use inside a watched call."""

    __slots__ = ()

    def inside(self, supervisor: "Supervisor", kwargs: dict[str, Any]) -> Callable[..., Any] | None:
        raise NotImplementedError


def enter(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The first frame that is watched, so that `function` itself is looked up as any call is."""
    return function(*args, **kwargs)


def enter_then(finish: "Finish", function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return finish([function(*args, **kwargs)])


class Finish:
    """A step of restride's own in watched code. It is given a list that holds its argument."""

    def __init__(self, step: Callable[[list[Any]], Any]) -> None:
        self.step = step

    def __call__(self, box: list[Any]) -> Any:
        return self.step(box)


class Supervisor:
    VALUES, HOLDERS = kinds.VALUES, kinds.HOLDERS

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.asked_order = False
        self._arrays = ledger.types
        self._local: set[int] = set()  # lists and dicts that only the function can reach

    def run(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Any) -> Any:
        return _core.watch(self, enter, (function, args, kwargs))

    def sites_of(self, code: CodeType) -> Table | None:
        table = _table_of(code)
        if table is None:
            if self.ledger.report:
                self.ledger.report.blame(code.co_qualname)
            self._settle()
        return table

    def tick(self, events: int) -> None:
        if self.ledger.is_losing(events):
            self._stop("watching it costs more than it saves")

    def unknown(self, operands: Operands, place: Place, what: Any = None) -> int:
        if self.ledger.report:
            self._report(what, operands, known=False)
        self._settle()
        if not self.ledger.has_stand_ins or self.ledger.idle:
            return IGNORE
        operands[:] = made_real(operands, self.ledger, self._local, strict=False)
        return CHECK if self._may_hide_stand_ins(operands) else IGNORE

    def read(self, operands: Operands, place: Place, what: Any = None) -> int:
        if self.ledger.report:
            self._report(what, operands, known=True)
        if self.ledger.idle:
            return IGNORE
        try:
            operands[:] = made_real(operands, self.ledger, self._local)
        except Unseen:
            return self.unknown(operands, place, what)
        if self.ledger.has_stand_ins and all(
            type(x) in VALUES or type(x) in self._arrays for x in operands
        ):
            return IGNORE  # the library's own Python is long, and has no stand-in to see
        return CHECK

    def publish(self, operands: Operands, place: Place, count: int | None = None) -> int:
        """The first operands go where another thread may find them."""
        if self.ledger.idle and not self._local:
            return FOLLOW
        if self.ledger.report:
            self.ledger.report.blame(_STORE)
        try:
            operands[:count] = made_real(operands[:count], self.ledger, self._local, kept=True)
        except Unseen:
            return self.unknown(operands, place, _STORE)
        return FOLLOW

    def note_local(self, operands: Operands, place: Place) -> int:
        if type(x := operands[0]) in (list, dict) and not x:
            self._local.add(id(x))
        return FOLLOW

    def use(self, operands: Operands, place: Place) -> int:
        if self._is_known(operands[0]):
            return FOLLOW
        return self.unknown(operands, place)

    def test(self, operands: Operands, place: Place) -> int:
        return CHECK if self._is_known(operands[0]) else self.read(operands, place)

    def operate(self, operands: Operands, place: Place) -> int:
        a, b = map(type, operands)
        if a in (tuple, list) and b in (a, int):
            return FOLLOW
        return self.read(operands, place, "arithmetic")

    def update(self, operands: Operands, place: Place) -> int:
        """An operator such as `+=`."""
        a, b = map(type, operands)
        if a in VALUES or a is tuple:
            return self.operate(operands, place)
        if a is list and b in (tuple, list):
            return self._store(operands, place, operands[0])
        return self.unknown(operands, place, "a write in place")

    def contains(self, operands: Operands, place: Place) -> int:
        if type(operands[1]) in (dict, set, frozenset) and self._is_known(operands[0]):
            return CHECK
        return self.read(operands, place)

    def iterate(self, operands: Operands, place: Place) -> int:
        for i, x in enumerate(operands):
            if type(x) in self._arrays:
                operands[i] = self.ledger.iterable(x, place)
            elif not self._relays_safely(x):
                return self.unknown(operands, place)
        return FOLLOW

    def get_attribute(self, operands: Operands, place: Place, name: Any = None) -> int:
        x = operands[0]
        if type(x) is Answer:
            return IGNORE
        if type(x) not in self._arrays:
            return FOLLOW if self._is_known(x) else self._get_unknown(operands, place, name)
        answer = self.ledger.get_attribute(x, name or place.argument, place)
        if answer is DECLINED:
            return self.read(operands, place, f".{name or place.argument}")
        if answer is not x:
            operands[0] = Answer(answer)
            return IGNORE
        return FOLLOW

    def set_attribute(self, operands: Operands, place: Place) -> int:
        cls = type(operands[1])
        if cls not in self._arrays and (cls is SimpleNamespace or kind_of(cls) is Kind.OBJECT):
            return self.publish(operands, place, 1)
        return self.unknown(operands, place, "a write in place")

    def get_item(self, operands: Operands, place: Place) -> int:
        x, key = operands[0], operands[1] if len(operands) == 2 else slice(*operands[1:])
        if type(x) in self._arrays:
            return self._answer(operands, 0, self.ledger.get_item(x, key, place)) or self.read(
                operands, place, "indexing"
            )
        if not self._is_known(x):
            return self.unknown(operands, place)
        keys = operands[1:]
        verdict = self.read(keys, place) if type(key) not in VALUES else FOLLOW
        operands[1:] = keys
        return FOLLOW if verdict == IGNORE and kind_of(type(x)) is Kind.OBJECT else verdict

    def set_item(self, operands: Operands, place: Place) -> int:
        value, x = operands[:2]
        key = operands[2] if len(operands) == 3 else slice(*operands[2:])
        if type(x) in self._arrays:
            if self._answer(operands, 1, self.ledger.set_item(x, key, value, place)):
                return IGNORE
        elif type(key) in VALUES and self._is_known(x):
            return self._store(operands, place, x, 1)
        return self.unknown(operands, place, "a write in place")

    def call(self, operands: Operands, place: Place) -> int:
        names, end = place.argument, len(operands)
        if names is None:  # they are on the stack too
            names, end = operands[-1], end - 1
        split = end - len(names)
        kwargs = dict(zip(names, operands[split:end], strict=True)) if names else {}
        return self._call(operands, place, operands[1:split], kwargs, True)

    def call_unpacking(self, operands: Operands, place: Place) -> int:
        if type(operands[1]) not in (tuple, list) and type(operands[1]) not in VALUES:
            return self.unknown(operands, place, operands[0])
        if not hasattr(operands[1], "__iter__"):
            return IGNORE  # Python raises
        kwargs = operands[2] if len(operands) > 2 else {}
        return self._call(operands, place, list(operands[1]), kwargs, False)

    def _call(
        self, operands: Operands, place: Place, args: Operands, kwargs: Any, direct: bool
    ) -> int:
        """`direct` says that `args` are `operands[1:]`, so that one of them can be replaced."""
        callee, ledger = operands[0], self.ledger
        cls = type(callee)
        entry = CALLS.get(id(callee))
        if entry is None and cls is not FunctionType:
            if cls is Answer:
                return IGNORE
            if cls is Finish:
                return self._answer(operands, 0, callee.step(args[0]))
            if issubclass(cls, Nested) and (inner := callee.inside(self, kwargs)):
                operands[0] = inner
                return FOLLOW
            callee, bound, kwargs = _unwrapped(callee, kwargs)
            args, direct = [*bound, *args], direct and not bound
            cls, entry = type(callee), CALLS.get(id(callee))
        if entry is None and cls is FunctionType and not ledger.has_stand_ins:
            return FOLLOW
        if id(callee) in _BUILT_IN and args and not kwargs:
            return _BUILT_IN[id(callee)](self, operands, place, args, direct)
        if (entry is None or entry.role is not Role.FACT) and not self.asked_order:
            asked = asks_order([*args, *kwargs.values()]) or callee is np.asfortranarray
            self.asked_order = asked and cls is not FunctionType
        if self._answer(operands, 0, ledger.call(entry, callee, args, kwargs, place)):
            return IGNORE
        if entry:
            return self._call_listed(entry, operands, place, args, kwargs, direct)
        if cls is FunctionType and _table_of(callee.__code__):
            return FOLLOW
        if issubclass(cls, type) and kind_of(callee) is Kind.OBJECT:
            is_container = issubclass(callee, tuple | list | dict | set | int | float | str)
            return self.read(operands, place, callee) if is_container else FOLLOW
        if cls is _CACHED and type(callee.__wrapped__) is FunctionType:
            return self._read_arguments(operands, place, args, kwargs, callee)
        if any(callee is each for each in _DEBUGGING):
            self._stop("it uses Python's trace hook")
        return self.unknown(operands, place, callee)

    def _call_listed(
        self,
        entry: Entry,
        operands: Operands,
        place: Place,
        args: Operands,
        kwargs: Any,
        direct: bool,
    ) -> int:
        role, callee = entry.role, entry.function
        if (
            role is Role.FACT
            and self._are_real(args[:1])
            and not any(type(x) in self._arrays for x in (*args[1:], *kwargs.values()))
        ):
            return FOLLOW
        if role is Role.SWITCH and not self.ledger.has_stand_ins:
            return FOLLOW
        if role is Role.ITERATE and direct:
            return self._call_iterating(operands, place, len(args), callee)
        if role is Role.ITERATE and callee is zip and all(map(self._is_known, args)):
            return FOLLOW
        if role in (Role.LOOK_UP, Role.STORE) and args and self._is_known(args[0]):
            if role is Role.STORE:
                has_index = len(args) == 3 and type(args[1]) not in VALUES
                if not has_index and not isinstance(args[0], set):
                    return self._store(operands, place, args[0], values=args[1:])
            elif all(type(x) in VALUES for x in args[1:2]):
                return FOLLOW
        writes = role in (Role.ASSIGN, Role.STORE, Role.SWITCH) or kwargs.get("out") is not None
        if writes or (role is not Role.VIEW and not _applies(entry, args, kwargs)):
            return self.unknown(operands, place, callee)
        return self._read_arguments(operands, place, args, kwargs, callee)

    def _read_arguments(
        self, operands: Operands, place: Place, args: Operands, kwargs: Any, callee: Any
    ) -> int:
        if self.ledger.has_stand_ins:  # they must be exchanged where they stand
            rest = operands[1:]
            verdict = self.read(rest, place, callee)
            operands[1:] = rest
            return verdict
        return self.read([*args, *kwargs.values()], place, callee)

    def _call_iterating(self, operands: Operands, place: Place, count: int, callee: Any) -> int:
        first = 2 if callee is map else 1
        if (callee is map and type(operands[1]) is not FunctionType) or (
            callee is iter and count > 1
        ):
            return self.unknown(operands, place, callee)
        last = 2 if callee is next else 1 + count
        sources = operands[first:last]
        verdict = self.iterate(sources, place)
        operands[first:last] = sources
        return verdict

    def _call_len(self, operands: Operands, place: Place, args: Operands, direct: bool) -> int:
        if type(args[0]) in self._arrays:
            answer = self.ledger.call(None, len, args, {}, place)
            return self._answer(operands, 0, answer) or self._call_type(operands, place, args, True)
        return CHECK if self._is_known(args[0]) else self.unknown(operands, place, len)

    def _call_type(self, operands: Operands, place: Place, args: Operands, direct: bool) -> int:
        if len(args) > 1:
            return self.unknown(operands, place, type)
        if self._are_real(args):
            return IGNORE
        return self._read_arguments(operands, place, args, {}, type)

    def _call_isinstance(
        self, operands: Operands, place: Place, args: Operands, direct: bool
    ) -> int:
        answer = self.ledger.call(None, isinstance, args, {}, place)
        return self._answer(operands, 0, answer) or FOLLOW

    def _call_getattr(self, operands: Operands, place: Place, args: Operands, direct: bool) -> int:
        if not direct or len(args) < 2 or type(args[1]) is not str:
            return self.unknown(operands, place, getattr)
        target = args[:1]
        verdict = self.get_attribute(target, place, args[1])
        operands[1] = target[0]
        return verdict

    def _get_unknown(self, operands: Operands, place: Place, name: Any) -> int:
        """Finding a method runs none of the object's own code."""
        cls = type(operands[0])
        member = getattr(cls, name or place.argument, None)
        is_method = callable(member) or type(member) is MemberDescriptorType
        if is_method and not hasattr(cls, "__getattr__"):
            return FOLLOW
        return self.unknown(operands, place)

    def _store(
        self,
        operands: Operands,
        place: Place,
        container: Any,
        count: int | None = None,
        values: Operands | None = None,
    ) -> int:
        if id(container) in self._local and type(container) in (list, dict):
            return FOLLOW
        if values is None or self.ledger.has_stand_ins:
            return self.publish(operands, place, count)
        return self.publish(values, place)

    def _answer(self, operands: Operands, i: int, answer: Any) -> int:
        """IGNORE if there is an answer to give in place of that operand, and otherwise 0."""
        if answer is DECLINED:
            return 0
        operands[i] = Answer(answer)
        return IGNORE

    def _may_hide_stand_ins(self, operands: Operands) -> bool:
        """A closure or a generator is followed, so that they are exchanged as they come out."""
        given = [y for x in operands for y in (x if type(x) in (list, tuple) else [x])]
        given += [y for x in operands if type(x) is dict for y in x.values()]
        return any(
            hasattr(type(x), "__next__") or (type(x) is FunctionType and x.__closure__)
            for x in given
        )

    def _are_real(self, values: Any) -> bool:
        return not self.ledger.has_stand_ins or all(type(x) not in self._arrays for x in values)

    def _is_known(self, x: Any) -> bool:
        """Whether it is neither an array nor an object with hidden behaviour."""
        return kind_of(type(x)) is not Kind.OTHER and type(x) not in self._arrays

    def _relays_safely(self, x: Any) -> bool:
        cls = type(x)
        if kind_of(cls) is not Kind.OTHER:
            return True
        if cls not in RELAYS:
            return cls in self._arrays or cls is np.ndarray
        held = [part for part in gc.get_referents(x) if part is not cls]
        # Their tuples may have empty places, which only the collector's walk is safe on.
        parts = [y for z in held for y in (gc.get_referents(z) if type(z) is tuple else [z])]
        return all(type(y) not in _CALLABLE_IN_C and self._relays_safely(y) for y in parts)

    def _report(self, what: Any, operands: Operands, known: bool) -> None:
        assert self.ledger.report
        given = [y for x in operands for y in (x if type(x) in (list, tuple) else [x])]
        self.ledger.report.blame(
            what or "an operation on " + type(given[-1] if given else 0).__name__
        )
        if any(type(x) in self._arrays for x in given) or not (known or self.ledger.idle):
            self.ledger.report.note_plain(known)

    def _settle(self) -> None:
        self._local.clear()
        self.ledger.settle()

    def _stop(self, reason: str) -> None:
        if self.ledger.report:
            self.ledger.report.blame("the rest of the function")
            self.ledger.report.reason = reason
            self.ledger.report.note_plain(known=False)
        self._settle()
        if not self.ledger.has_stand_ins or self.ledger.idle:
            _core.stop_watching()


_CALLABLE_IN_C = (BuiltinFunctionType, type, type(np.flip), np.ufunc, MethodType)
_BUILT_IN: dict[int, Callable[..., int]] = {
    id(len): Supervisor._call_len,
    id(type): Supervisor._call_type,
    id(isinstance): Supervisor._call_isinstance,
    id(getattr): Supervisor._call_getattr,
    id(hasattr): Supervisor._call_getattr,
}
OWN_CODE = [enter.__code__, enter_then.__code__]  # restride's, but watched


@by_identity
def _table_of(code: CodeType) -> Table | None:
    if code not in OWN_CODE and any(folder in code.co_filename for folder in _UNWATCHED):
        return None
    return read_sites(code, vars(Supervisor))


def _applies(entry: Entry, args: Operands, kwargs: Any) -> bool:
    try:
        return entry.applies is None or entry.applies(*args, **kwargs)
    except TypeError:
        return False


def _unwrapped(callee: Any, kwargs: Any) -> tuple[Any, tuple[Any, ...], Any]:
    """The function that a call reaches, the arguments that go before its own, and its keywords."""
    bound: tuple[Any, ...] = ()
    while id(callee) not in CALLS:
        cls = type(callee)
        if cls is MethodType:
            callee, bound = callee.__func__, (callee.__self__, *bound)
        elif cls is functools.partial:
            callee, bound, kwargs = callee.func, (*callee.args, *bound), callee.keywords | kwargs
        elif cls is BuiltinFunctionType:
            owner = callee.__self__
            if owner is not None and not isinstance(owner, ModuleType | type):
                method = getattr(type(owner), callee.__name__, None)
                if type(method) is not FunctionType and id(method) in CALLS:
                    callee, bound = method, (owner, *bound)
            break
        elif cls is not FunctionType and type(method := cls.__call__) is FunctionType:
            if issubclass(cls, Nested):
                break
            callee, bound = method, (callee, *bound)
        else:
            break
    return callee, bound, kwargs
