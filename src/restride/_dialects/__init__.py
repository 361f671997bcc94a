"""Each framework's layout API, as a table of signatures that lead to the canonical operators."""

import importlib
import sys
from collections.abc import Callable, Collection
from typing import Any

from restride._backends.interface import Library
from restride._dialects.einops import register_backend
from restride._dialects.table import Dialect
from restride._errors import ArgumentError
from restride._graph.graph import Value
from restride._support.user_text import suggestion

# Each dialect, and the names that people import its framework under. The first is the table's.
ROOTS = {
    "numpy": ("np", "numpy"),
    "torch": ("torch",),
    "paddle": ("paddle",),
    "mindspore": ("mindspore", "ms"),
    "tensorflow": ("tf", "tensorflow"),
    "cann": ("cann",),
}
FRAMEWORKS = ("torch", "numpy", "paddle", "mindspore", "tensorflow")  # whose code can be traced


def dialect_named(name: str) -> Dialect:
    """Tables are loaded on first use."""
    for module, roots in ROOTS.items():
        if name == module or name in roots:
            dialect: Dialect = importlib.import_module(f"{__name__}.{module}").DIALECT
            return dialect
    hint = suggestion(str(name), ROOTS) or f"; there are {', '.join(ROOTS)}"
    raise ArgumentError(f"there is no dialect {name!r}{hint}")


def frameworks_with(methods: Collection[str]) -> list[str]:
    """Those whose tensors have the most of these methods. NumPy comes first."""
    counts = {
        name: sum(dialect_named(name).member(method) is not None for method in methods)
        for name in ("numpy", *FRAMEWORKS)
    }
    return [name for name, count in counts.items() if count == max(counts.values())]


def dialect_of(library: Library) -> Dialect:
    """Whose meaning a library's methods have. Those without a table follow NumPy."""
    return dialect_named(library.name if library.name in ROOTS else "numpy")


def proxy_for(library: Library) -> Callable[[Value], Any]:
    """Makes what a traced function is given in place of this library's arrays."""
    if "einops" in sys.modules:
        register_backend()
    return dialect_of(library).proxy()
