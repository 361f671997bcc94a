"""Recording operator calls on values that have a shape but no data."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restride._errors import TraceError
from restride._plan.cast import Cast
from restride._plan.layout import Layout
from restride._plan.operator import Operator
from restride._plan.work import Work


class Input(NamedTuple):
    """An array that is given at run time. Its layouts count in steps of `unit` bytes."""

    unit: int


class Buffer(NamedTuple):
    """An input, or the array that a copying call would make if it were not fused. A layout's
    `source` is the number of a buffer."""

    origin: Input | Work
    dtype: np.dtype[Any]


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    graph: "Graph"
    layout: Layout
    # Whether the library itself would give it these strides. Libraries differ in how they lay out
    # a copy, so only an input and its views are certain.
    exact: bool


class Call(NamedTuple):
    operator: Operator | None  # None for a cast or arithmetic
    operands: Sequence[Value]
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    results: Sequence[Value]

    @property
    def computes(self) -> bool:
        return self.operator is None and "universal" in self.kwargs


def value_of(x: object) -> Value | None:
    """The value behind a proxy. Each dialect has its own proxy class; this is all they share."""
    return x._restride_value if hasattr(type(x), "_restride_value") else None  # type: ignore[attr-defined]


def snapshot(arguments: Any, most: float = math.inf) -> Any:
    """Copies arguments, because the traced function may change a list of axes afterwards.

    An array of more than `most` elements is not copied.
    """
    kind = type(arguments)
    if kind is list or kind is tuple:
        return kind([part if type(part) is int else snapshot(part, most) for part in arguments])
    if kind is dict:
        return {name: snapshot(part, most) for name, part in arguments.items()}
    return arguments.copy() if kind is np.ndarray and arguments.size <= most else arguments


class Graph:
    def __init__(self, library: Any, wrap: Callable[[Value], Any]) -> None:
        self.library = library  # the library of the arrays that it will run on
        self.wrap = wrap  # makes the proxy that stands for a value
        self.buffers: list[Buffer] = []
        self.calls: list[Call] = []
        self.captured: dict[int, Any] = {}  # arrays that were not arguments, by buffer
        self.known: dict[int, Any] = {}  # inputs whose values may be used as indices, by buffer
        self.uses: list[Any] = []  # the dialects' calls, as `_dialects.table.Use`
        self.tracked = False  # whether gradients are being recorded for any input
        self.grad_enabled: bool | None = None  # torch's mode when its first proxy was made
        self.calculates = False  # whether it may hold arithmetic, which only running can use
        self.reads_strides = False  # whether a result depends on how an input lies in memory
        self.finished = False
        self.template: Any = None  # once finished, the result with its arrays taken out

    def add_input(self, layout: Layout, unit: int) -> Value:
        self.buffers.append(Buffer(Input(unit), layout.dtype))
        return Value(self, layout._replace(source=len(self.buffers) - 1), exact=True)

    def capture(self, array: Any, layout: Layout, unit: int) -> Value:
        self.captured[len(self.buffers)] = array
        return self.add_input(layout, unit)

    def apply(
        self,
        operator: Operator,
        operands: Sequence[Value],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Value | list[Value]:
        self.check_owns(operands)
        outcome = operator.apply([x.layout for x in operands], args, kwargs)
        result: Value | list[Value]
        if isinstance(outcome, list):
            exact = all(x.exact for x in operands)
            result = [Value(self, layout, exact) for layout in outcome]
        elif isinstance(outcome, Layout):
            result = Value(self, outcome, operands[0].exact)
        else:
            result = self._add(outcome, operands[0].layout.dtype)
        results = result if isinstance(result, list) else [result]
        self.calls.append(Call(operator, operands, snapshot(args), snapshot(kwargs), results))
        return result

    def cast(self, x: Value, dtype: np.dtype[Any]) -> Value:
        self.check_owns([x])
        result = self._add(Cast(x.layout.shape, x.layout), dtype)
        self.calls.append(Call(None, [x], (dtype,), {}, [result]))
        return result

    def compute(
        self, work: Work, dtype: np.dtype[Any], operands: Sequence[Value], universal: bool
    ) -> Value:
        """`universal` says that every framework gives this arithmetic the same result."""
        self.check_owns(operands)
        result = self._add(work, dtype)
        self.calls.append(Call(None, operands, (dtype,), {"universal": universal}, [result]))
        return result

    def check_owns(self, values: Sequence[Value]) -> None:
        if self.finished or any(value.graph is not self for value in values):
            raise TraceError("a traced array was used outside the call that traced it")

    def _add(self, origin: Work, dtype: np.dtype[Any]) -> Value:
        self.buffers.append(Buffer(origin, dtype))
        return Value(self, Layout.dense(origin.shape, len(self.buffers) - 1, dtype), exact=False)
