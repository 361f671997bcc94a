"""A quick look at a call's arguments, to choose how it runs."""

import functools
import importlib
import sys
from collections.abc import Iterable
from enum import Enum
from itertools import islice
from typing import Any

import numpy as np

import restride._frontend.fuse.late.numpy  # noqa: F401 (which lists its functions)
from restride._frontend.fuse.late.arrays import ARRAYS
from restride._frontend.fuse.watch.kinds import VALUES
from restride._graph.graph import value_of
from restride._libraries import find_library
from restride._support.pytree import parts_of

_SAMPLED, _MAX_DEPTH = 8, 4  # items of each container, and containers inside each other


class Route(Enum):
    """Each value is the reason to give if a call on that route runs plain."""

    LATE = ""  # NumPy arrays and torch CPU tensors, or no arrays
    STAND_INS = "restride leaves these arrays to their library"  # any other arrays
    PLAIN = "a compiler, a transform or a mode of the framework sees each operation"
    TRACED = "it is traced on shapes alone"


_LATE = Route.LATE  # looking a member up is slow


class Found(Exception):
    """The arguments need another route than the usual one."""


def survey(values: Iterable[Any]) -> tuple[Route, int]:
    """The route, and roughly the bytes of the arrays."""
    if "torch" in sys.modules and _torch().sees_operations():
        return Route.PLAIN, 0
    try:
        return _LATE, _size(values, 0)
    except Found as found:
        return found.args[0], 0


def _size(values: Iterable[Any], depth: int) -> int:
    size = 0
    for x in values:
        cls = type(x)
        if cls is np.ndarray:
            size += x.nbytes
        elif cls in ARRAYS and x.is_cpu:
            size += 0 if x.is_nested else x.numel() * x.itemsize
        elif type(cls) is type and cls in VALUES:
            pass
        elif cls is list or cls is tuple or cls is dict or cls.__base__ is tuple:
            if x and depth < _MAX_DEPTH:
                items = islice(x.values() if cls is dict else x, _SAMPLED)
                size += _size(items, depth + 1) * len(x) // min(len(x), _SAMPLED)
        else:
            size += _size_of_other(x, depth)
    return size


def _size_of_other(x: Any, depth: int) -> int:
    if value_of(x):
        raise Found(Route.TRACED)
    if isinstance(x, np.ndarray):
        return int(x.nbytes)
    if "torch" in sys.modules and (size := _torch().subclass_bytes(x)) is not None:
        return size  # type: ignore[no-any-return]
    library = find_library(x)
    if library is None:
        parts = parts_of(x) or ()
        return _size([dict(parts) if isinstance(parts, dict) else parts], depth)
    if library.symbolic:
        raise Found(Route.PLAIN)
    if not library.in_core or library.name not in ("numpy", "torch"):
        raise Found(Route.STAND_INS)
    return 0


@functools.cache
def _torch() -> Any:
    importlib.import_module("restride._frontend.fuse.late.torch_calls")  # for the supervisor
    return importlib.import_module("restride._frontend.fuse.late.torch")
