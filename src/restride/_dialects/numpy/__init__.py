"""NumPy's layout functions and methods."""

from restride._dialects.numpy import (  # noqa: F401  (they fill the table)
    arrays,
    copies,
    matrices,
    views,
)
from restride._dialects.numpy.base import DIALECT

__all__ = ["DIALECT"]
