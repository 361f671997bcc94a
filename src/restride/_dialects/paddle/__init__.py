"""Paddle's layout functions, methods and layers."""

from restride._dialects.paddle import compat, copies, cuts, nn, tensors, views  # noqa: F401  (they fill it)
from restride._dialects.paddle.base import DIALECT

__all__ = ["DIALECT"]
