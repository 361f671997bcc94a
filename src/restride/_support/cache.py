"""A cache bounded by the memory that its entries hold."""

import weakref
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cache(Generic[T]):
    """Two generations: a hit in the old one is promoted, and when the young one fills, the old one
    is dropped. It takes no lock, so it survives threads and fork; a race costs at worst a miss."""

    _young: dict[Hashable, tuple[T, int]]
    _old: dict[Hashable, tuple[T, int]]
    _held: int

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.clear()
        _ALL.add(self)

    def get(self, key: Hashable) -> T | None:
        entry = self._young.get(key)
        if entry is None:
            entry = self._old.pop(key, None)
            if entry is None:
                return None
            self.put(key, *entry)
        return entry[0]

    def put(self, key: Hashable, value: T, nbytes: int) -> None:
        replaced = self._young.pop(key, None)
        self._held += nbytes - (replaced[1] if replaced else 0)
        if self._held > self._limit // 2:
            self._old, self._young, self._held = self._young, {}, nbytes
        self._young[key] = (value, nbytes)

    def clear(self) -> None:
        self._young, self._old, self._held = {}, {}, 0

    def __len__(self) -> int:
        return len(self._young) + len(self._old)


_ALL: weakref.WeakSet[Cache[Any]] = weakref.WeakSet()


def clear_caches() -> None:
    for cache in list(_ALL):
        cache.clear()
