"""Dask arrays. Their results are lazy: a graph whose tasks run on the CPU core."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Executable, Library, Spec, dense_spec
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.stages import Schedule
from restride._libraries.numpy import NUMPY
from restride._support.optional import require


class _Dask(Library):
    name = "dask"
    in_core = False
    has_views = False

    def absorbs(self, other: Library) -> bool:
        return other is NUMPY

    def describe(self, x: Any) -> Spec:
        if isinstance(x, np.ndarray | np.generic):
            NUMPY.describe(x)
        elif type(x._meta) is not np.ndarray and not isinstance(x._meta, np.memmap | np.generic):
            kind = type(x._meta).__name__
            raise ArgumentTypeError(f"a Dask array's chunks must be NumPy arrays, not {kind}")
        elif any(length != length for length in x.shape):
            raise ArgumentError(
                f"the Dask array's shape {x.shape} is not known; call .compute_chunk_sizes() first"
            )
        return dense_spec(tuple(map(int, x.shape)), x.dtype)

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        return NUMPY.promote(dtypes)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.astype(dtype)

    def compile(self, schedule: Schedule, chunks: Any) -> Executable:
        require("dask.array", "dask")
        from restride._backends.dask.graph import build

        def run(arrays: Sequence[Any], outs: Sequence[Any] | None) -> Sequence[Any]:
            if outs is not None:
                raise ArgumentTypeError("out= is not possible with Dask; use dask.array.store")
            return build(schedule, arrays, chunks)

        return run


DASK = _Dask()


def adapter(x: object) -> Library | None:
    """It is asked about NumPy arrays only under `backend="dask"`."""
    module = sys.modules.get("dask.array")
    is_dask = module is not None and isinstance(x, module.Array | module.core.Array)
    return DASK if is_dask or isinstance(x, np.ndarray | np.generic) else None
