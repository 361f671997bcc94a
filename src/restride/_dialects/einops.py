"""Lets plain `einops` functions take traced arrays."""

import importlib
from functools import cache
from typing import Any

from restride import _ops as rs
from restride._dialects.common import shape_of
from restride._dialects.proxy import Proxy, refuse


@cache
def register_backend() -> type:
    """einops finds back ends among the subclasses of its base class, which holds them weakly."""
    base: Any = importlib.import_module("einops._backends").AbstractBackend

    class TracedBackend(base):  # type: ignore[misc]
        framework_name = "restride"
        shape = staticmethod(shape_of)
        reshape = staticmethod(rs.reshape)
        transpose = staticmethod(rs.permute_dims)
        add_axis = staticmethod(rs.expand_dims)
        tile = staticmethod(rs.tile)
        concat = staticmethod(rs.concat)
        stack_on_zeroth_dimension = staticmethod(rs.stack)

        def is_appropriate_type(self, tensor: Any) -> bool:
            return isinstance(tensor, Proxy)

        def is_float_type(self, x: Any) -> bool:
            return True  # asked only before a reduction, which is then refused by name

        def reduce(self, x: Any, operation: str, axes: Any) -> Any:
            refuse(f"arithmetic (einops.reduce, {operation})")

        def einsum(self, pattern: str, *xs: Any) -> Any:
            refuse("arithmetic (einops.einsum)")

    return TracedBackend
