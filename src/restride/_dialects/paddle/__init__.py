"""Paddle's layout functions, methods and layers."""

from restride._dialects.paddle import (  # noqa: F401  (they fill the table)
    compat,
    copies,
    cuts,
    indexed,
    nn,
    tensors,
    views,
)
from restride._dialects.paddle.base import DIALECT

__all__ = ["DIALECT"]
