"""TensorFlow's layout functions, as they behave eagerly on the CPU."""

from restride._dialects.tensorflow import (  # noqa: F401  (they fill the table)
    arrays,
    blocks,
    copies,
    indexed,
    like_numpy,
    views,
)
from restride._dialects.tensorflow.base import DIALECT

__all__ = ["DIALECT"]
