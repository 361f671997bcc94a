"""The arguments of one call of a fused function."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._arrays import find_library
from restride._errors import ArgumentError, TraceError
from restride._fuse.tree import map_leaves, parts_of
from restride._trace.graph import value_of

_ndarray = np.ndarray


def _is_data(x: Any) -> bool:
    return not isinstance(x, np.generic) and (value_of(x) or find_library(x)) is not None


class Arguments:
    """Taken apart into arrays, objects that must be watched, and a key for the rest."""

    def __init__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        self.args, self.kwargs = args, kwargs
        self.arrays: list[Any] = []
        self.objects: list[Any] = []
        self._places: dict[int, int] = {}  # in `arrays`, by id
        self._order: list[int] = []
        try:
            self.structure = _core.freeze((args, kwargs), self._token)
        except RecursionError:
            raise ArgumentError(
                "fuse: an argument contains itself, or is nested too deeply"
            ) from None

    def replaced(self, arrays: Sequence[Any]) -> Any:
        """`args` and `kwargs`, with these in place of their arrays."""
        order = iter(self._order)
        given = self.args, self.kwargs
        replaced = map_leaves(lambda x: arrays[next(order)] if _is_data(x) else x, given)
        # The key looks inside these, and holds an array's layout but not the values it would need.
        if next(order, None) is not None:
            raise TraceError(
                "an array cannot be traced as a slice's bound or a dict's key; give a number"
            )
        return replaced

    def _token(self, x: Any) -> Hashable:
        if type(x) is _ndarray or _is_data(x):
            # An array that is given twice is one input, since the function may ask `a is b`.
            place = self._places.setdefault(id(x), len(self.arrays))
            if place == len(self.arrays):
                self.arrays.append(x)
            self._order.append(place)
            return place
        if (parts := parts_of(x)) is not None:
            self.objects.append(type(x))
            return _core.freeze(parts, self._token)
        if isinstance(x, np.generic):
            return x.dtype, x.tobytes()
        if type(x) in (complex, bytes, range) or isinstance(x, np.dtype):
            return repr(x)
        self.objects.append(x)  # the guards keep it alive, so its id stays its own
        return id(x)
