"""One adapter for each array library, loaded when its first array is seen."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.graph import value_of
from restride._libraries.numpy import NUMPY

# From the package that defines an array's class to the module whose `adapter(x)` returns its
# library, or None if `x` is not an array. Torch's hands tensors on a GPU to the module for CUDA.
_ADAPTERS = {
    "torch": "torch",
    "paddle": "paddle",
    "jax": "jax",
    "jaxlib": "jax",
    "tensorflow": "tensorflow",
    "mindspore": "mindspore",
    "cupy": "cuda",
    "dask": "dask",
}
_BACKENDS = {"triton": "cuda", "dask": "dask"}  # the adapter for each `backend=`

LENDERS: dict[type, Library] = {}  # the exact types for which `Library.lend` is worth asking

_Finder = Callable[[Any], Library | None]
_finders: dict[type, _Finder] = {np.ndarray: lambda x: NUMPY}
_MAX_TYPES = 1000


def load_adapter(module: str) -> _Finder:
    finder: _Finder = importlib.import_module(f"{__name__}.{module}").adapter
    return finder


@functools.cache
def symbolic_adapter(module: str) -> Library:
    library: Library = importlib.import_module(f"{__name__}.symbolic.{module}").LIBRARY
    return library


def _finder_for(kind: type) -> _Finder:
    if issubclass(kind, np.ndarray | np.generic):
        return lambda x: NUMPY
    for base in kind.__mro__:
        if module := _ADAPTERS.get(str(base.__module__).partition(".")[0]):
            return load_adapter(module)
    return load_adapter("dlpack") if hasattr(kind, "__dlpack__") else lambda x: None


def find_library(x: object) -> Library | None:
    finder = _finders.get(type(x))
    if finder is None:
        if len(_finders) > _MAX_TYPES:
            _finders.clear()
        finder = _finders[type(x)] = _finder_for(type(x))
    return finder(x)


def is_symbolic(x: object) -> bool:
    """Whether it is an array with no elements to move: a JAX tracer, a TensorFlow graph's tensor,
    a proxy of torch.fx, a fake or meta tensor, or any tensor while torch is recording a graph."""
    library = None if value_of(x) else find_library(x)
    return library is not None and library.symbolic


def library_of(arrays: Iterable[Any], backend: str | None = None) -> Library:
    """The one library that all the arrays belong to, running on `backend` if that is named."""
    if backend is not None and backend != "cpu" and backend not in _BACKENDS:
        raise ArgumentError(f"backend must be 'cpu', 'triton', 'dask' or None, not {backend!r}")
    find = load_adapter(_BACKENDS[backend]) if backend in _BACKENDS else find_library
    found = None
    for x in arrays:
        library = find(x)
        if library is None:
            kind = type(x).__name__
            if find_library(x):
                raise ArgumentTypeError(f"backend {backend!r} cannot take this {kind}")
            raise ArgumentTypeError(f"expected an array, not {kind}")
        if library is not found:
            found = library if found is None else _common(found, library)
    if backend == "cpu" and found is not None and not found.in_core:
        raise ArgumentTypeError(f"backend 'cpu' cannot take arrays of {found}")
    return found or NUMPY


def _common(a: Library, b: Library) -> Library:
    if a.absorbs(b):
        return a
    if b.absorbs(a):
        return b
    raise ArgumentTypeError(f"the arrays come from different libraries or devices: {a} and {b}")


def shapes_of(arrays: Iterable[Any]) -> list[tuple[int, ...]]:
    """The shapes, for an error message. The list is empty if any array has no shape."""
    try:
        return [tuple(x.shape) for x in arrays]
    except (AttributeError, RuntimeError, TypeError, ValueError):
        return []


def compiling() -> bool:
    """Whether torch.compile is reading the caller. If so, go on through `compiled_call`."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def compiled_call(entry: Callable[..., Any], name: str, args: Any, kwargs: Any) -> Any:
    """`entry(name, args, kwargs)`, as a part of torch.compile's graph. `entry` is a global."""
    from restride._libraries.symbolic import dynamo  # torch.compile executes an import as usual

    return dynamo.call(entry, name, args, kwargs)
