"""The functions, not written in Python or not worth following, whose effects are known.

A function that is not listed may read or write any memory, so every copy is made before it runs.
"""

import abc
import functools
import itertools
import math
import operator
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from types import BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from restride._plan.box import Shape


class Role(IntEnum):
    FACT = 0  # looks at no element: a shape, a dtype, an identity
    READ = 1  # may read its arguments' elements, and writes to none
    ITERATE = 2  # passes on the items of its arguments
    LOOK_UP = 3  # a container's method that reads its other arguments and leaves the items alone
    STORE = 4  # a container's method that changes it, and may put its other arguments in it
    SWITCH = 5  # turns gradients on or off
    VIEW = 6  # gives views of its first argument
    COPY = 7  # moves elements to a new array
    NEW = 8  # makes an array of one value
    ASSIGN = 9  # copies into its first argument


@dataclass(frozen=True, eq=False, slots=True)
class Entry:
    role: Role
    function: Any
    # These take the call's own arguments, and may raise for a call that they do not know.
    applies: Callable[..., bool] | None = None  # if not, a VIEW is a READ, and a READ is unknown
    lower: Callable[..., Any] | None = None  # a COPY on proxies; a NEW's or an ASSIGN's parts
    strides: Callable[..., Shape | None] | None = None  # of a COPY's result, whose shape goes first
    may_view: bool = False  # whether the library, too, makes a view where `lower` does
    may_read: bool = False  # whether a VIEW gives a single element as a number
    first: int = 0  # which argument holds the arrays that it moves
    library: str | None = None  # whose arrays it takes as they are, if not any library's
    own: bool = False  # whether it is restride's, which takes any dtype
    gradient: bool = True  # false if the library's gradient adds in an order of its own


CALLS: dict[int, Entry] = {}  # by the function's id, since a callable may have no hash
PURE: set[int] = set()  # the ids of those that touch no array when they are given none
_IN_C = (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)


def declare(role: Role, functions: Iterable[Any], **facts: Any) -> None:
    for function in functions:
        entry = CALLS[id(function)] = Entry(role, function, **facts)
        if role <= Role.ITERATE and entry.applies is None:
            PURE.add(id(function))


def named(owner: Any, names: str) -> list[Any]:
    """Those that this version of the library has."""
    return [getattr(owner, name) for name in names.split() if hasattr(owner, name)]


def methods_of(*owners: Any) -> list[Any]:
    return [f for owner in owners for f in vars(owner).values() if isinstance(f, _IN_C)]


declare(Role.READ, methods_of(math, str, bytes, int, float, tuple, range, slice, frozenset))
declare(Role.READ, [bool, int, float, complex, str, range, set, frozenset, dict, tuple.__new__])
declare(Role.READ, [abs, all, any, divmod, format, hash, max, min, pow, repr, round, sorted, sum])
declare(Role.READ, named(operator, "index add sub mul floordiv truediv mod neg eq ne lt le gt ge"))
declare(Role.READ, [functools.reduce, itertools.accumulate, *named(list, "index count")])
declare(Role.READ, named(random.Random, "random getrandbits") + named(time, "time perf_counter"))
declare(
    Role.FACT,
    [len, isinstance, callable, id, issubclass, slice, super, object.__init__, object.__new__],
)
declare(Role.FACT, named(abc, "_abc_instancecheck _abc_subclasscheck"))
declare(Role.ITERATE, [tuple, list, iter, next, zip, enumerate, reversed, map])
declare(Role.ITERATE, named(itertools, "chain islice product pairwise zip_longest"))
declare(Role.LOOK_UP, named(list, "copy") + named(dict, "get keys values items copy"))
declare(Role.STORE, named(list, "append insert pop reverse") + named(dict, "setdefault pop"))
declare(Role.STORE, named(set, "add"))
