"""The traced NumPy array. It is no ndarray subclass: C code would read one's missing data."""

from collections.abc import Mapping, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np

from restride._dialects.numpy import DIALECT
from restride._dialects.proxy import Proxy, refuse
from restride._dialects.table import Api
from restride._graph.graph import value_of

# These read only shapes and dtypes, so an empty array can stand in.
_ABOUT_TYPES = (np.result_type, np.iscomplexobj, np.isrealobj, np.can_cast)


@cache
def _apis() -> dict[Any, Api]:
    """The table, by NumPy's own function objects."""
    return {
        function: api
        for path, api in DIALECT.apis.items()
        if api.role in ("function", "factory") and (function := _in_numpy(path))
    }


def _in_numpy(path: str) -> Any:
    found: Any = np
    for name in path.split(".")[1:]:
        found = getattr(found, name, None)
    return found


class _Namespace(SimpleNamespace):
    """The array API's namespace: the table first, then NumPy's, which dispatches back here."""

    def __getattr__(self, name: str) -> Any:
        api = DIALECT.apis.get(f"np.{name}")
        return api if api and name not in ("zeros", "ones", "full") else getattr(np, name)


class TracedArray(Proxy):
    __slots__ = ()

    def __array_function__(
        self, function: Any, types: Any, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if function in _ABOUT_TYPES:
            return function(*[np.empty(0, x.dtype) if value_of(x) else x for x in args], **kwargs)
        api = _apis().get(function)
        if api is None:
            refuse(f"{function.__module__}.{function.__name__}")
        return api(*args, **kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> NoReturn:
        refuse(f"arithmetic (numpy.{ufunc.__name__})")

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        return _Namespace()
