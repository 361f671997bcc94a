"""PyTorch's layout functions, methods and modules."""

from restride._dialects.torch import copies, cuts, nn, tensors, views  # noqa: F401  (they fill it)
from restride._dialects.torch.base import DIALECT

__all__ = ["DIALECT"]
