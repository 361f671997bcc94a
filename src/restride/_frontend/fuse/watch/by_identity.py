"""Remembering a fact about a class or a code object, without keeping it alive."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


def by_identity(find: Callable[[Any], T]) -> Callable[[Any], T]:
    """Caches `find`. Equality would not do: it is slow on code, and a metaclass may change it."""
    known: dict[int, tuple[T, object]] = {}

    def cached(x: Any) -> T:
        entry = known.get(id(x))
        if entry is None:
            entry = known[id(x)] = find(x), weakref.ref(x, partial(known.pop, id(x)))
        return entry[0]

    return cached
