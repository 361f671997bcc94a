"""Walking a call's arguments. Unlike a result, they may hold symbolic values in slices."""

from collections.abc import Callable
from typing import Any


def mapped(change: Callable[[Any], Any], item: Any) -> Any:
    """With `change` applied to whatever is in its lists, tuples, dicts and slices."""
    if type(item) is int:
        return item
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)([mapped(change, x) for x in item])
    if isinstance(item, dict):
        return {key: mapped(change, x) for key, x in item.items()}
    if type(item) is slice:
        return slice(*mapped(change, (item.start, item.stop, item.step)))
    return change(item)


def leaves(item: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, item)
    return found
