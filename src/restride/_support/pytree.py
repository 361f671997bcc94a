"""Arrays inside tuples, lists, dicts, named tuples and dataclasses."""

import copy
from collections import OrderedDict
from collections.abc import Callable
from typing import Any


def parts_of(node: Any) -> tuple[Any, ...] | dict[Any, Any] | None:
    """What a container holds, or None for a leaf."""
    kind = type(node)
    if kind is tuple or kind is list or (isinstance(node, tuple) and hasattr(kind, "_make")):
        return tuple(node)
    if kind is dict or kind is OrderedDict:
        return dict(node)
    if hasattr(kind, "__dataclass_fields__"):
        names = [name for name in kind.__dataclass_fields__ if hasattr(node, name)]
        return {name: getattr(node, name) for name in names} | getattr(node, "__dict__", {})
    return None


def map_leaves(function: Callable[[Any], Any], node: Any) -> Any:
    """The same structure, in new containers."""
    parts, kind = parts_of(node), type(node)
    if parts is None:
        return function(node)
    if isinstance(parts, tuple):
        return getattr(kind, "_make", kind)([map_leaves(function, part) for part in parts])
    parts = {key: map_leaves(function, part) for key, part in parts.items()}
    if isinstance(node, dict):
        return kind(parts)
    result = copy.copy(node)  # without running __init__, which might compute
    for name, part in parts.items():
        object.__setattr__(result, name, part)
    return result


def leaves(node: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, node)
    return found
