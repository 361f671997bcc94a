"""`evaluate`: running an expression, given as text, in one pass."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from restride._arrays import compiling, find_library, library_of, uncompiled
from restride._arrays.library import Library
from restride._dialects import dialect_named, dialect_of
from restride._dialects.proxy import Proxy
from restride._errors import ArgumentError
from restride._evaluate.interpret import Interpreter
from restride._evaluate.names import dialects_in
from restride._evaluate.parse import names_in, parse
from restride._fuse.program import Program, add_input
from restride._fuse.tree import leaves, map_leaves
from restride._trace.graph import Graph
from restride._typed import check_names


class Expression:
    def __init__(self, text: str, dialect: str | None, inputs: Iterable[str]) -> None:
        self._statements = parse(text)
        self.names = names_in(self._statements)
        self._dialects = [dialect] if dialect else dialects_in(self.names.difference(inputs))

    def trace(
        self, library: Library, bind: Callable[[Graph], Mapping[str, Any]]
    ) -> tuple[Graph, Any]:
        """`bind` adds the inputs to the graph, and gives what each name stands for."""
        dialects = [*map(dialect_named, self._dialects)] or [dialect_of(library)]
        graph = Graph(library, lambda value: Proxy(value, dialects[0]))
        return graph, Interpreter(bind(graph), dialects).run(self._statements)


def evaluate(call: str, inputs: Mapping[str, Any], *, dialect: str | None = None) -> Any:
    """Runs an expression on named arrays, fused into one pass.

    Bare names are restride's operators; `np.`, `torch.`, `paddle.`, `mindspore.`, `tf.` and `cann.`
    lead to the dialects, whose frameworks need not be installed. `dialect` says whose methods
    `x.view(...)` means: by default the framework that the expression names, or else the arrays'.
    The text is parsed and never executed as Python.

    >>> rs.evaluate("flip(x, 0).reshape(2, 2)", {"x": np.arange(4)})
    array([[3, 2],
           [1, 0]])
    """
    if compiling():
        return uncompiled(evaluate)(call, inputs, dialect=dialect)
    check_names(inputs, "evaluate: inputs")
    expression = Expression(call, dialect, inputs)
    used = {name: value for name, value in inputs.items() if name in expression.names}
    try:
        given = [x for x in leaves(used) if find_library(x) and not isinstance(x, np.generic)]
    except RecursionError:
        raise ArgumentError("evaluate: an input contains itself, or is nested too deeply") from None
    # Beside another library's tensors, a NumPy array can still be an index or a block shape.
    data = [x for x in given if not isinstance(x, np.ndarray)] or given
    chosen, arrays = set(map(id, data)), []

    def bind(graph: Graph) -> dict[str, Any]:
        def traced(x: Any) -> Any:
            if id(x) not in chosen:
                return x
            value = add_input(graph, x)
            graph.known[value.layout.source] = x
            arrays.append(x)
            return graph.wrap(value)

        graph.tracked = graph.library.tracks(data)
        return {**inputs, **map_leaves(traced, used)}

    return Program(*expression.trace(library_of(data), bind)).run(arrays)
