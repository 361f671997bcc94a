"""Making the arrays in an instruction's operands real."""

from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType
from typing import Any

from restride._frontend.fuse.watch.calls import CALLS, Role
from restride._frontend.fuse.watch.kinds import VALUES, Kind, kind_of
from restride._frontend.fuse.watch.ledger import Ledger

_MAX_DEPTH = 16


class Unseen(Exception):
    """An operand may do anything, or may hold an array where it cannot be seen."""


def made_real(
    values: Iterable[Any], ledger: Ledger, local: set[int], kept: bool = False, strict: bool = True
) -> list[Any]:
    """The values with every array in them real. Lists and dicts are changed in place.

    `kept` says that they are only stored, so an object that holds no array may be of any kind.
    Unless `strict`, what cannot be looked into is passed over.
    """

    def real(x: Any, depth: int) -> Any:
        cls = type(x)
        kind = kind_of(cls)
        if kind is Kind.VALUE:
            return x
        if cls in ledger.types:
            return ledger.real(x)
        if depth > _MAX_DEPTH:
            return unseen(x)
        if kind is Kind.OTHER:
            return x if kept and not hasattr(cls, "__next__") else unseen(x)
        if issubclass(cls, tuple):
            items = [real(item, depth + 1) for item in tuple.__iter__(x)]
            same = all(a is b for a, b in zip(items, tuple.__iter__(x), strict=True))
            return x if same else tuple.__new__(cls, items)
        if issubclass(cls, list | dict):
            local.discard(id(x))
            base: Any = list if issubclass(cls, list) else dict
            for key, item in list(enumerate(list.__iter__(x)) if base is list else dict.items(x)):
                if type(item) not in VALUES and (new := real(item, depth + 1)) is not item:
                    base.__setitem__(x, key, new)
            return x
        if kind is Kind.OBJECT:  # nothing that is put off is ever stored in one
            return x
        if cls is slice:
            return slice(*[real(part, depth + 1) for part in (x.start, x.stop, x.step)])
        if cls in (set, frozenset):
            real(tuple(x), depth + 1)
            return x
        if cls is FunctionType or cls is GeneratorType:
            # A reader runs these under watch. Whoever finds them in a store would not.
            return unseen(x) if kept and getattr(x, "__closure__", True) else x
        if cls is MethodType:
            return x if real(x.__self__, depth + 1) is x.__self__ else unseen(x)
        entry = CALLS.get(id(x))
        if cls is BuiltinFunctionType and entry and entry.role <= Role.READ:
            return x
        return unseen(x)

    def unseen(x: Any) -> Any:
        if strict:
            raise Unseen
        return x

    return [real(x, 0) for x in values]
