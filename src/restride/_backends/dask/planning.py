"""Converting between Dask's two kinds of array.

With `array.query-planning`, `dask.array.Array` holds a query in place of a graph, and its keys
change when it is optimised. Tasks name their inputs' keys, so they are built on plain graphs.
"""

import importlib
from typing import Any

import dask.core

from restride._backends.dask.result import da

_flatten: Any = dask.core.flatten  # which has no annotations


def as_graph(x: Any) -> Any:
    if isinstance(x, da.core.Array):
        return x
    # Simplifying may change the chunks, and the optimised query's keys are final.
    x = x.optimize()
    name = next(_flatten(x.__dask_keys__()))[0]
    return da.core.Array(dict(x.__dask_graph__()), name, x.chunks, meta=x._meta)


def as_configured(x: Any) -> Any:
    """Converts to the kind of array that Dask is configured to use."""
    if da.Array is da.core.Array:
        return x
    # Dask has no public way to make a query of a graph. This is the one that `persist` uses.
    queries = importlib.import_module("dask.array._array_expr._collection")
    keys = list(_flatten(x.__dask_keys__()))
    return queries.from_graph(dict(x.__dask_graph__()), x._meta, x.chunks, keys, "restride")
