"""Arithmetic on arrays in an expression: recorded in its graph, or run by the arrays' library."""

import ast
import importlib
import math
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._dispatch.arithmetic import LeftToLibrary, calculate
from restride._dispatch.arrays import inspect_array, is_array
from restride._errors import ArgumentTypeError
from restride._frontend.expressions.names import Module
from restride._graph.graph import Graph, value_of
from restride._libraries.operations import FORMS, OPERATORS, Operation
from restride._plan.limits import METER

SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.USub: "neg", ast.Lt: "<",
    ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
}  # fmt: skip
METHODS = {"clip", "round"}  # that NumPy and torch share, so they name no framework


class Arithmetic:
    def __init__(self, library: Library, graph: Graph | None) -> None:
        self._library, self._graph = library, graph

    def member(self, base: Any, name: str) -> Callable[..., Any] | None:
        """`base.name`, if that is one of the functions that the core can compute."""
        if isinstance(base, Module):
            framework = {"np": "numpy", "torch": "torch"}.get(base.path)
        else:
            framework = self._library.name.replace("dask", "numpy") if is_array(base) else None
        if framework not in ("numpy", "torch") or sys.modules.get(framework) is None:
            return None
        owner: Any = sys.modules[framework]
        if framework == "torch":
            importlib.import_module("restride._libraries.operations_torch")
        if not isinstance(base, Module):
            owner = owner.Tensor if framework == "torch" else owner.ndarray
        function = getattr(owner, name, None) if isinstance(owner, type) else vars(owner).get(name)
        form = FORMS.get(id(function))
        if form is None or form.operation.name == "cast" or form.operation.returning:
            return None
        if isinstance(base, Module):
            return partial(self.call, function)
        is_dask = (
            self._library.name == "dask"
        )  # whose arrays are not NumPy's, but take its functions
        return partial(self.call, getattr(np, name) if is_dask else function, base)

    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        form = FORMS[id(function)]
        try:
            operation, operands = form.read(form.operation, *args, **kwargs)
        except ArgumentTypeError:
            raise
        except TypeError:
            raise ArgumentTypeError(f"{function.__name__} takes only its operands here") from None
        if self._graph and form.library not in (None, self._library.name.replace("dask", "numpy")):
            raise LeftToLibrary(f"{form.library}'s {function.__name__} is not {self._library}'s")
        return self._run(operation, operands)

    def operate(self, sign: str, *operands: Any) -> Any:
        return self._run(OPERATORS[sign], operands)

    def _run(self, operation: Operation, operands: Sequence[Any]) -> Any:
        if not all(is_array(x) or isinstance(x, int | float | complex) for x in operands):
            raise ArgumentTypeError(
                f"{operation.name} takes arrays and numbers; write np.array([...]) for a list"
            )
        graph = self._graph
        if graph and any(map(value_of, operands)):
            return graph.wrap(calculate(graph, operation, operands))
        if graph and (meter := METER.get()):  # constants are worked out now
            shapes = [inspect_array(x).shape for x in operands if is_array(x)]
            meter.spend(math.prod(np.broadcast_shapes(*shapes)))
        return operation.run(operands)
