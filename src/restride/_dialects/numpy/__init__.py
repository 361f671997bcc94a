"""NumPy's layout functions and methods."""

from restride._dialects.numpy import arrays, copies, views  # noqa: F401  (they fill the table)
from restride._dialects.numpy.base import DIALECT

__all__ = ["DIALECT"]
