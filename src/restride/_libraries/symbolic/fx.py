"""torch.fx's proxies. They have no shape to plan for, so a call stays one node of the graph."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import torch

from restride._backends.interface import Library
from restride._errors import ArgumentTypeError
from restride._libraries.symbolic.nested import leaves, mapped


class _Fx(Library):
    name = "torch"
    in_core = has_views = has_shapes = False
    symbolic = True

    def absorbs(self, other: Library) -> bool:
        return other.name == self.name

    def describe(self, x: Any) -> NoReturn:
        raise ArgumentTypeError("a proxy of torch.fx has no shape or dtype")

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> NoReturn:
        raise NotImplementedError

    def cast(self, x: Any, dtype: np.dtype[Any]) -> NoReturn:
        raise NotImplementedError

    def defer(self, entry: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
        proxy = next(x for x in leaves((args, kwargs)) if isinstance(x, torch.fx.Proxy))
        arguments = mapped(_storable, (name, args, kwargs))
        return proxy.tracer.create_proxy("call_function", entry, arguments, {})


def _storable(item: Any) -> Any:
    """A graph cannot hold NumPy's arrays and scalars."""
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item


LIBRARY = _Fx()
