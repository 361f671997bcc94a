"""MindSpore's layout functions, operator classes and methods, as they behave on the CPU."""

from restride._dialects.mindspore import (  # noqa: F401  (they fill the table)
    blocks,
    copies,
    indexed,
    layers,
    methods,
    mint,
    primitives,
    scatters,
    views,
)
from restride._dialects.mindspore.base import DIALECT

__all__ = ["DIALECT"]
