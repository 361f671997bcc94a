"""Each framework's layout API, as a table of signatures that lead to the canonical operators."""

import importlib.util
import sys
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from restride._backends.interface import Library
from restride._dialects.einops import register_backend
from restride._dialects.frameworks import FRAMEWORKS, ROOTS
from restride._dialects.proxy import Proxy
from restride._dialects.table import Dialect, dialect_named
from restride._graph.graph import Value

__all__ = [
    "FRAMEWORKS",
    "ROOTS",
    "dialect_named",
    "dialect_of",
    "frameworks_with",
    "proxy_for",
    "proxy_of",
]


def frameworks_with(methods: Collection[str]) -> list[str]:
    """The frameworks whose tensors have the most of these methods. NumPy comes first."""
    counts = {
        name: sum(dialect_named(name).member(method) is not None for method in methods)
        for name in ("numpy", *FRAMEWORKS)
    }
    return [name for name, count in counts.items() if count == max(counts.values())]


def dialect_of(library: Library) -> Dialect:
    """The dialect of a library's methods. A library that has no table follows NumPy."""
    return dialect_named(library.name if library.name in ROOTS else "numpy")


def proxy_of(dialect: Dialect) -> Callable[[Value], Any]:
    """Makes the stand-ins for a dialect's tensors that a traced function is given."""
    if dialect.name == "torch" and importlib.util.find_spec("torch"):
        from restride._dialects.torch.proxy import TracedTensor  # imports torch

        return TracedTensor
    if dialect.name == "numpy":
        from restride._dialects.numpy.proxy import TracedArray  # loads NumPy's table

        return partial(TracedArray, dialect=dialect)
    return partial(Proxy, dialect=dialect)


def proxy_for(library: Library) -> Callable[[Value], Any]:
    """The same for a library's arrays. It also lets einops take the stand-ins."""
    if "einops" in sys.modules:
        register_backend()
    return proxy_of(dialect_of(library))
