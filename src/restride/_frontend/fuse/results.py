"""Walking what a fused function returns, to exchange its arrays or to match them with `out`."""

import copy
import sys
from collections.abc import Callable
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError
from restride._frontend.fuse.late.arrays import ARRAYS
from restride._frontend.fuse.watch.kinds import VALUES
from restride._graph.graph import value_of
from restride._libraries import find_library
from restride._support.pytree import parts_of

# Takes an array, and whether nothing but the result refers to it.
Exchange = Callable[[Any, bool], Any]


def is_array(x: Any) -> bool:
    cls = type(x)
    return cls in ARRAYS or (cls not in VALUES and (value_of(x) or find_library(x)) is not None)


def exchanged(box: list[Any], exchange: Exchange) -> Any:
    """The result, which only `box` holds, with each array exchanged. A container is rebuilt only if
    something in it changes, and never changed itself: the function may have kept it."""
    return _exchanged(box, 0, 1, exchange, ())


def _exchanged(parts: list[Any], i: int, owners: int, exchange: Exchange, path: Any) -> Any:
    """`owners` is how many references the result itself has to this part; 0 if it is shared."""
    alone = sys.getrefcount(parts[i]) == owners + 1
    node = parts[i]
    if is_array(node):
        return exchange(node, alone)
    if type(node) in VALUES or id(node) in path:
        return node
    if isinstance(node, list | tuple) and VALUES.issuperset(map(type, node)):
        return node
    keys, inner = _contents(node)
    # transformers' outputs hold each array twice: as an attribute and as an item.
    twice = isinstance(node, dict) and hasattr(type(node), "__dataclass_fields__")
    owners, path = (2 + twice) * alone, (*path, id(node))
    new = [_exchanged(inner, k, owners, exchange, path) for k in range(len(inner))]
    return (
        node if all(a is b for a, b in zip(new, inner, strict=True)) else _rebuilt(node, keys, new)
    )


def _contents(node: Any) -> tuple[list[Any] | None, list[Any]]:
    """Its keys, if it has any, and its parts."""
    parts = parts_of(node)
    if parts is None and isinstance(node, dict):
        parts = dict(node)
    if parts is None and hasattr(node, "n_sequence_fields"):  # as torch.sort returns
        parts = tuple(node)
    if isinstance(parts, dict):
        return list(parts), list(parts.values())
    return None, list(parts or ())


def _rebuilt(node: Any, keys: list[Any] | None, parts: list[Any]) -> Any:
    if keys is None:
        return getattr(type(node), "_make", type(node))(parts)
    result = copy.copy(node)  # without running __init__, which might compute
    for key, part in zip(keys, parts, strict=True):
        if isinstance(node, dict) and key in node:
            result[key] = part
        if hasattr(type(node), "__dataclass_fields__"):
            object.__setattr__(result, key, part)
    return result


def arrays_in(result: Any) -> list[Any]:
    found: list[Any] = []

    def note(x: Any, alone: bool) -> Any:
        found.append(x)
        return x

    exchanged([result], note)
    return found


def matched(result: Any, out: Any) -> tuple[list[Any], list[Any]]:
    """The result's arrays, and the array of `out` for each: by key, where both have keys."""
    pairs = _pairs(result, out)
    if pairs is None:
        refusal = ArgumentError if _contents(out)[1] else ArgumentTypeError
        count = len(arrays_in(result))
        raise refusal(f"out must hold {count} arrays, arranged as the result is")
    return [x for x, _ in pairs], [target for _, target in pairs]


def _pairs(node: Any, out: Any) -> list[tuple[Any, Any]] | None:
    if is_array(node) or hasattr(node, "__array_interface__"):
        return [(node, out)]
    if not arrays_in(node):
        return []
    (keys, parts), (out_keys, targets) = _contents(node), _contents(out)
    if len(parts) != len(targets) or set(keys or ()) != set(out_keys or ()):
        return None
    if keys and out_keys:
        targets = [targets[out_keys.index(key)] for key in keys]
    found = [_pairs(*pair) for pair in zip(parts, targets, strict=True)]
    return None if None in found else [pair for each in found for pair in each or ()]
