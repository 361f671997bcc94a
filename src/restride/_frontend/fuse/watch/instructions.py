"""Deciding, before each instruction of a fused function, whether its copies can still wait.

The core calls a handler with the instruction's operands. The handler may put other objects in their
places: that is how a copy is answered without running. Whatever is not known to be harmless ends in
`unknown`, which makes every copy first. So a gap in these rules costs speed, and never a value.
"""

import gc
import threading
from types import (
    BuiltinFunctionType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from restride import _core
from restride._core import Answer
from restride._frontend.fuse.watch.kinds import RELAYS, VALUES, Kind, kind_of
from restride._frontend.fuse.watch.ledger import DECLINED, Ledger
from restride._frontend.fuse.watch.operands import Unseen, made_real
from restride._frontend.fuse.watch.sites import Place
from restride._libraries.operations import OPERATORS

# What becomes of the Python code that an instruction calls. As in csrc/python/watch.cpp.
FOLLOW = 0  # it is watched
CHECK = 1  # it is watched, and what it returns is read
IGNORE = 2  # it runs unwatched

Operands = list[Any]
_STORE = "a store outside the function"
_CALLABLE_IN_C = (BuiltinFunctionType, type, type(np.flip), np.ufunc, MethodType)


class InstructionRules:
    """Each public method handles one kind of instruction, as `sites.py` names them."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._arrays = ledger.types
        self._local: set[int] = set()  # lists and dicts that only the function can reach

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
        if not self.ledger.has_stand_ins and threading.active_count() > 1:
            self._settle()  # it may tell another thread that a source is free to be written
            return FOLLOW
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
        a, b = type(operands[0]), type(operands[-1])
        if a in (tuple, list) and b in (a, int) and place.argument in ("+", "*", "+=", "*="):
            return FOLLOW
        return self._calculate(operands, place) or self.read(operands, place, "arithmetic")

    def update(self, operands: Operands, place: Place) -> int:
        """An operator such as `+=`."""
        a, b = map(type, operands)
        if a in VALUES or a is tuple:
            return self.operate(operands, place)
        if a is list and b in (tuple, list):
            return self._store(operands, place, operands[0])
        return self._calculate(operands, place) or self.unknown(operands, place, "a write in place")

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

    def _calculate(self, operands: Operands, place: Place) -> int:
        operation = OPERATORS.get(place.argument)
        if operation is None:
            return 0
        if operation.returning and type(operands[0]) in VALUES:  # a number makes a new result
            operation = operation.returning
        return self._answer(operands, 0, self.ledger.operate(operation, operands, place))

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
        if self._is_local(container):
            return FOLLOW
        if values is None or self.ledger.has_stand_ins:
            return self.publish(operands, place, count)
        return self.publish(values, place)

    def _is_local(self, x: Any) -> bool:
        return id(x) in self._local and type(x) in (list, dict)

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
