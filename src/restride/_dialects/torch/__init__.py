"""PyTorch's layout functions, methods and modules."""

from restride._dialects.torch import (  # noqa: F401  (they fill the table)
    aliases,
    copies,
    cuts,
    indexed,
    matrices,
    nn,
    tensors,
    views,
)
from restride._dialects.torch.base import DIALECT

__all__ = ["DIALECT"]
