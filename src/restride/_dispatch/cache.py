"""The cache of prepared calls, and the keys under which they are kept."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from restride import _core
from restride._backends.interface import Spec
from restride._dispatch.prepare import Prepared, prepare, weight_of
from restride._errors import ArgumentError
from restride._libraries import (
    is_symbolic,
)
from restride._plan.operator import Operator
from restride._support.cache import Cache

PREPARED: Cache[Prepared] = Cache(64 << 20)
_MAX_KEY_BYTES = 1 << 16  # a longer array of indices is unlikely to come again


class Uncacheable(Exception):
    """An argument cannot be part of a key, so the call is planned every time."""


class SymbolicArgument(Uncacheable):
    """An argument is a tensor of a compiler's graph."""


def argument_key(value: object) -> Hashable:
    """The key for an argument that `_core.freeze` does not know."""
    if isinstance(value, np.ndarray | np.generic) and type(value).__module__ == "numpy":
        if value.nbytes <= _MAX_KEY_BYTES and not value.dtype.hasobject:
            return value.dtype, value.shape, value.tobytes()
    elif isinstance(value, tuple):  # torch.Size, for one
        return _core.freeze(tuple(value), argument_key)
    elif type(value) is range:
        return value
    raise SymbolicArgument if is_symbolic(value) else Uncacheable


def prepare_once(
    operator: Operator,
    ways: frozenset[str],
    specs: list[Spec],
    args: Any,
    kwargs: Any,
    key: Any,
) -> Prepared:
    if key is None:
        try:
            key = (operator, ways, *specs, *_core.freeze((args, kwargs), argument_key))
        except SymbolicArgument:
            raise
        except Uncacheable:
            return prepare(operator, ways, specs, args, kwargs)
        except RecursionError:
            raise ArgumentError("an argument contains itself, or is nested too deeply") from None
    prepared = PREPARED.get(key)
    if prepared is None:
        prepared = prepare(operator, ways, specs, args, kwargs)
        PREPARED.put(key, prepared, weight_of(prepared) + 50 * len(key) + 300 * len(specs))
    return prepared
