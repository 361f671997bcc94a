"""Watching one call of a fused function, and the rules for the calls that it makes."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from restride import _core
from restride._core import Answer
from restride._frontend.fuse.watch import kinds
from restride._frontend.fuse.watch.by_identity import by_identity
from restride._frontend.fuse.watch.calls import CALLS, PURE, Entry, Role
from restride._frontend.fuse.watch.instructions import (
    CHECK,
    FOLLOW,
    IGNORE,
    InstructionRules,
    Operands,
)
from restride._frontend.fuse.watch.kinds import VALUES, Kind, kind_of
from restride._frontend.fuse.watch.ledger import DECLINED, Ledger
from restride._frontend.fuse.watch.sites import Place, Table, is_generator_expression, read_sites

ORDERS: set[Any] = {"F"}  # the arguments that ask for a memory order other than C's
_ORDER_TYPES: set[type] = {str}
_CACHED = type(functools.lru_cache(abs))
_DEBUGGING = (sys.settrace, sys.gettrace, breakpoint)
# torch.compile runs a frame in a way of its own. restride's code has only operators to offer.
_UNWATCHED = (f"{os.sep}torch{os.sep}_dynamo{os.sep}", f"{Path(__file__).parents[3]}{os.sep}")


def add_orders(*orders: Any) -> None:
    ORDERS.update(orders)
    _ORDER_TYPES.update(map(type, orders))


def asks_order(arguments: Sequence[Any]) -> bool:
    return not _ORDER_TYPES.isdisjoint(map(type, arguments)) and any(
        type(x) in _ORDER_TYPES and x in ORDERS for x in arguments
    )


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


class Supervisor(InstructionRules):
    VALUES, HOLDERS, PURE, CALLS = kinds.VALUES, kinds.HOLDERS, PURE, CALLS  # for the core

    def __init__(self, ledger: Ledger) -> None:
        super().__init__(ledger)
        self.asked_order = False
        self.shortcuts = ledger.shortcuts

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

    def call(self, operands: Operands, place: Place) -> int:
        if operands[0] is list.append and len(operands) == 3 and self._is_local(operands[1]):
            return FOLLOW  # as `_call` would find, but a batch does this for every item
        names, end = place.argument, len(operands)
        if names is None:  # they are on the stack too
            names, end = operands[-1], end - 1
        split = end - len(names)
        kwargs = dict(zip(names, operands[split:end], strict=True)) if names else {}
        return self._call(operands, place, operands[1:split], kwargs, True)

    def call_or_iterate(self, operands: Operands, place: Place) -> int:
        callee = operands[0]
        if type(callee) is FunctionType and is_generator_expression(callee.__code__):
            return self._call_iterating(operands, place, 1, callee)
        return self.call(operands, place)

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
        answer = ledger.call(entry, callee, args, kwargs, place)
        if answer is not DECLINED:
            operands[0] = Answer(answer)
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
    return read_sites(code, {**vars(InstructionRules), **vars(Supervisor)})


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
