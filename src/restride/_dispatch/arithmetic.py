"""Recording casts and arithmetic in a graph, by the rules of NumPy or of torch."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._dispatch.arrays import as_value, is_array
from restride._errors import ArgumentError, TraceError
from restride._graph.graph import Buffer, Graph, Value
from restride._libraries.numpy import NUMPY
from restride._libraries.operations import Operation
from restride._libraries.rules import NUMBERS, Kind, cast_rule, rule_for
from restride._plan.box import Fill
from restride._plan.cast import Cast
from restride._plan.computed import Computed, Read
from restride._plan.formula import Operand, Pick
from restride._plan.layout import Layout
from restride._plan.limits import check_shape
from restride._plan.lookup import Lookup

_INDEX = np.dtype(np.int64)
_PLAIN_FLOATS = ({np.dtype(np.float32)}, {np.dtype(np.float64)})


class LeftToLibrary(TraceError):
    """The core cannot give the library's own result for this arithmetic."""


def rules_of(graph: Graph) -> Library | None:
    """The library whose arithmetic the graph's arrays have, if the core can do it."""
    library: Library = graph.library
    if library.name == "dask":
        return NUMPY
    if library.name == "torch":
        importlib.import_module("restride._libraries.operations_torch")
    is_known = library.in_core and library.name in ("numpy", "torch")
    return library if is_known and not graph.tracked else None


def calculate(graph: Graph, operation: Operation, operands: Sequence[Any]) -> Value:
    """Operands are traced arrays, real ones and numbers."""
    library = rules_of(graph)
    if library is None:
        raise LeftToLibrary(f"{graph.library} runs its own arithmetic")
    values: list[Value] = []
    layouts: list[Any] = []
    kinds: list[Kind] = []
    for x in operands:
        if type(x) in NUMBERS or (isinstance(x, np.generic) and library is NUMPY):
            number = _as_array(x)
            layouts.append(Layout((), (), 0, Fill(number.tobytes()), number.dtype))  # type: ignore[arg-type]
            kinds.append(type(x) if type(x) in NUMBERS else (number.dtype, True))
        elif is_array(x):
            value = as_value(graph, x)
            if not value.layout.dtype.isnative:
                value = graph.cast(value, value.layout.dtype.newbyteorder("="))
            values.append(value)
            layouts.append(value.layout)
            kinds.append((value.layout.dtype, not value.layout.ndim))
        else:
            raise LeftToLibrary(
                f"{operation.name} takes arrays and numbers, not a {type(x).__name__}"
            )
    try:
        shape = np.broadcast_shapes(*[x.shape for x in layouts])
    except ValueError:
        shapes = " and ".join(str(x.layout.shape) for x in values)
        raise ArgumentError(f"{operation.name}: shapes {shapes} do not broadcast") from None
    rule = rule_for(library, operation, kinds)
    if rule is None or not all(rule.takes(x) for x in operands if type(x) in NUMBERS):
        given = [
            x if type(x) in NUMBERS else y.dtype for x, y in zip(operands, layouts, strict=True)
        ]
        raise LeftToLibrary(
            f"restride cannot compute {operation.name} of {', '.join(map(str, given))}"
        )
    check_shape(shape, rule.dtype.itemsize)
    work = Computed.whole(
        shape, [_read(x, len(shape)) for x in layouts], rule.instructions, library is NUMPY
    )
    # Frameworks promote in different ways, but agree on plain floats of one dtype.
    is_universal = {x.layout.dtype for x in values} in _PLAIN_FLOATS and type(
        operands[0]
    ) not in NUMBERS
    return graph.compute(work, rule.dtype, values, is_universal)


def check_framework(graph: Graph, framework: str) -> None:
    """Refuses arithmetic that may mean something else in the framework that the code is for."""
    library = rules_of(graph)
    is_own = library is not None and library.name == framework
    if not is_own and any(not call.kwargs["universal"] for call in graph.calls if call.computes):
        raise ArgumentError(
            f"the expression is {framework}'s, but its arithmetic would follow {library}'s rules; "
            "cast the operands to float32 or float64 first"
        )


def fused_buffers(graph: Graph, in_memory: bool) -> Sequence[Buffer]:
    """The buffers, with casts in the form that fuses. Beside arithmetic in memory, picks too.

    A block of a file or of a Dask array already takes one cast in its pass.
    """
    library = rules_of(graph) if graph.calculates else None
    kinds: set[type] = {type(buffer.origin) for buffer in graph.buffers}
    if library is None or kinds.isdisjoint([Cast, Computed] if in_memory else [Computed]):
        return graph.buffers
    with_picks = Computed in kinds and in_memory
    return list(map(functools.partial(_fused, library, with_picks), graph.buffers))


def _fused(library: Library, with_picks: bool, buffer: Buffer) -> Buffer:
    work, dtype = buffer
    if isinstance(work, Cast) and (rule := cast_rule(library, work.layout.dtype, dtype)):
        x = work.layout
        return Buffer(
            Computed.whole(x.shape, [_read(x, x.ndim)], rule.instructions, library is NUMPY), dtype
        )
    if isinstance(work, Lookup) and with_picks and work.table and work.layout.size:
        x, axis, shape = work.layout, work.axis, work.picked_shape
        along = tuple([int(i == axis) for i in range(x.ndim)])
        steps = tuple([0 if i == axis else stride for i, stride in enumerate(x.strides)])
        picked = Read(Operand(x.source, dtype, Pick(1, *x.axes[axis])), x.offset, steps)
        reads = [picked, Read(Operand(Fill(work.table), _INDEX), 0, along)]
        return Buffer(Computed.whole(shape, reads, (), False).with_shape(work.shape), dtype)
    return buffer


def _as_array(number: Any) -> np.ndarray[Any, Any]:
    try:
        return np.array(number, NUMBERS.get(type(number)))
    except OverflowError:
        raise LeftToLibrary(f"{number} is too large for int64") from None


def _read(x: Layout, rank: int) -> Read:
    steps = [0] * (rank - x.ndim) + [0 if n == 1 else stride for n, stride in x.axes]
    return Read(Operand(x.source, x.dtype), x.offset, tuple(steps))
