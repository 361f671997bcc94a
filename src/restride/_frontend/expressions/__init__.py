"""`evaluate`: running an expression, given as text, in one pass."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from restride._backends.cpu.compute import NeedsLibrary
from restride._backends.interface import Library
from restride._dialects import dialect_named, dialect_of
from restride._dialects.proxy import Proxy
from restride._dialects.table import Dialect
from restride._dispatch.arithmetic import LeftToLibrary, check_framework
from restride._dispatch.arrays import as_value, is_array
from restride._errors import ArgumentError
from restride._frontend.expressions.arithmetic import METHODS, Arithmetic
from restride._frontend.expressions.interpret import Interpreter
from restride._frontend.expressions.names import dialects_in, methods_in
from restride._frontend.expressions.parse import names_in, parse
from restride._frontend.guess import likely_frameworks
from restride._frontend.program import FinishedTrace, add_input
from restride._graph.graph import Graph
from restride._libraries import compiled_call, compiling, find_library, is_symbolic, library_of
from restride._ops import copy
from restride._support.pytree import leaves, map_leaves
from restride._support.user_text import check_names


class Expression:
    def __init__(self, text: str, dialect: str | None, inputs: Collection[str]) -> None:
        self._statements = parse(text)
        self.names = names_in(self._statements)
        self._dialects = [dialect] if dialect else dialects_in(self.names.difference(inputs))
        self._methods = set() if dialect else methods_in(self._statements, inputs) - METHODS

    @cached_property
    def readings(self) -> list[str]:
        """The frameworks whose methods it may use, where neither its text nor `dialect` says."""
        if not self._methods or self._dialects not in ([], ["numpy"]):
            return []
        found = likely_frameworks(self._dialects, (), self._methods)
        return [] if found == self._dialects else found

    def dialects(self, library: Library) -> list[Dialect]:
        return [*map(dialect_named, self._dialects)] or [dialect_of(library)]

    def run(self, library: Library, inputs: Mapping[str, Any], calculates: bool = False) -> Any:
        arithmetic = Arithmetic(library, None) if calculates else None
        return Interpreter(inputs, self.dialects(library), arithmetic).run(self._statements)

    def trace(
        self,
        library: Library,
        bind: Callable[[Graph], Mapping[str, Any]],
        reading: str | None = None,
    ) -> tuple[Graph, Any]:
        """`bind` adds the inputs to the graph, and gives what each name stands for."""
        dialects = [dialect_named(reading)] if reading else self.dialects(library)
        graph = Graph(library, partial(Proxy, dialect=dialects[0]))
        names = bind(graph)
        arithmetic = Arithmetic(library, graph) if graph.calculates else None
        return graph, Interpreter(names, dialects, arithmetic).run(self._statements)


def evaluate(call: str, inputs: Mapping[str, Any], *, dialect: str | None = None) -> Any:
    """Runs an expression on named arrays, fused into one pass.

    Bare names are restride's operators. `np.`, `torch.`, `paddle.`, `mindspore.`, `tf.`, `onnx.`
    and `cann.` lead to the dialects, whose frameworks need not be installed. `dialect` says whose
    methods `x.view(...)` means: by default the framework that the expression names, or else the
    arrays'. Arithmetic on arrays follows their library. The text is parsed and never executed as
    Python.

    >>> rs.evaluate("flip(x, 0).reshape(2, 2)", {"x": np.arange(4)})
    array([[3, 2],
           [1, 0]])
    """
    if compiling():
        return compiled_call(run_expression, call, (dict(inputs),), {"dialect": dialect})
    check_names(inputs, "evaluate: inputs")
    expression = Expression(call, dialect, inputs)
    used = {name: value for name, value in inputs.items() if name in expression.names}
    try:
        given = [x for x in leaves(used) if find_library(x) and not isinstance(x, np.generic)]
    except RecursionError:
        raise ArgumentError("evaluate: an input contains itself, or is nested too deeply") from None
    if any(map(is_symbolic, given)):
        return _evaluate_symbolic(call, expression, used, dialect)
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

        graph.tracked, graph.calculates = graph.library.tracks(data), True
        return {**inputs, **map_leaves(traced, used)}

    library = library_of(data)
    try:
        graph, result = expression.trace(library, bind)
        check_framework(graph, expression.dialects(library)[0].name)
        return FinishedTrace(graph, result).run(arrays)
    except (LeftToLibrary, NeedsLibrary):
        pass
    # The library runs the arithmetic, a step at a time.
    result = expression.run(library, inputs, calculates=True)
    return map_leaves(lambda x: copy(x) if is_array(x) else x, result)


evaluate.autograph_info__ = None  # type: ignore[attr-defined]  # or tf.function rewrites it


def run_expression(call: str, args: Any, kwargs: Any) -> Any:
    """`evaluate`, as a compiler's graph can hold it."""
    return evaluate(call, *args, **kwargs)


def _evaluate_symbolic(
    call: str, expression: Expression, inputs: Mapping[str, Any], dialect: str | None
) -> Any:
    """Each step becomes the framework's own operators, which its compiler can fuse."""
    from restride._libraries.symbolic.calls import library_in, lower_call
    from restride._libraries.symbolic.nested import mapped

    def body(graph: Graph, arguments: Any) -> Any:
        def new(x: Any) -> Any:
            return copy(graph.wrap(as_value(graph, x))) if is_array(x) else x

        return mapped(new, expression.run(library, arguments[1]))

    library = library_in(inputs)
    if not library.has_shapes:
        return library.defer(run_expression, call, (inputs,), {"dialect": dialect})
    wrap = partial(Proxy, dialect=expression.dialects(library)[0])
    return lower_call(library, body, wrap, (), inputs)
