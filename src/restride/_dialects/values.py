"""The elements of a tensor that serves as an argument: an index, a size or a fill value."""

from typing import Any

import numpy as np

from restride._backends.runner import Runner
from restride._errors import TraceError
from restride._graph.graph import Value, value_of
from restride._graph.stages import schedule
from restride._libraries import library_of


def values_of(tensor: Any, name: str) -> np.ndarray[Any, Any]:
    if value := value_of(tensor):
        return contents(value, f"used as {name}")
    library = library_of([tensor])
    return library.hosts([tensor])[0] if library.in_core else np.array(tensor.tolist())


def contents(value: Value, use: str) -> np.ndarray[Any, Any]:
    """A traced array's elements. They are known only if it comes from an expression's inputs."""
    graph = value.graph
    work = schedule(graph.buffers, [value.layout])
    data = graph.known | graph.captured if graph.known else {}
    read = {source for stage in work.stages for source in stage.work.sources}
    if not data or not read & work.units.keys() <= data.keys():
        raise TraceError(f"a traced array has no values, so it cannot be {use}")
    work = work._replace(
        units={number: unit for number, unit in work.units.items() if number in data}
    )
    (result,) = Runner(work).run(graph.library, [data[number] for number in work.units])
    return graph.library.hosts([result])[0]  # type: ignore[no-any-return]
