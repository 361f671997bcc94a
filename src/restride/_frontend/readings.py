"""Deciding which framework's methods some code uses, when the user has not said.

The code is traced once for each framework. All those that accept it must give the same result.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from restride._errors import (
    AmbiguityError,
    ArgumentError,
    AxisError,
    BoundsError,
    Error,
    StepLimitError,
    TraceError,
)
from restride._frontend.expressions import Expression
from restride._frontend.fingerprint import fingerprint
from restride._graph.graph import Graph, Input, value_of
from restride._graph.stages import schedule
from restride._libraries.numpy import NUMPY
from restride._support.pytree import leaves

_HOW = "with --dialect (dialect= in Python)"


class Reading(NamedTuple):
    dialect: str | None
    graph: Graph
    result: Any


def trace_expression(expression: Expression, bind: Callable[[Graph], Mapping[str, Any]]) -> Reading:
    if not expression.readings:
        return Reading(None, *expression.trace(NUMPY, bind))
    taken, refusals = _try(
        expression.readings, lambda name: expression.trace(NUMPY, bind, name), Error
    )
    if not taken:  # the caller may be able to give the values that one of them lacks
        raise min(refusals.values(), key=lambda error: type(error) is not TraceError)
    # A mistake in NumPy code, such as squeezing a longer axis, must not pass for another's call.
    if isinstance(refusal := refusals.get("numpy"), ArgumentError | AxisError | BoundsError):
        raise ArgumentError(
            f"{refusal}. That is NumPy's meaning; if {taken[0].dialect}'s is meant, say so {_HOW}"
        ) from refusal
    return _agreed(taken, refusals)


def trace_function(dialects: Sequence[str], call: Callable[[str], tuple[Graph, Any]]) -> Reading:
    return _agreed(*_try(dialects, call, Exception))  # a foreign proxy may be refused in any way


def ambiguity(one: str | None, other: str | None, how: str = _HOW) -> AmbiguityError:
    error = AmbiguityError(
        f"the methods mean one thing in {one} and another in {other}; say whose they are {how}"
    )
    error.readings = one, other
    return error


def is_accident(graph: Graph) -> bool:
    """Whether a framework takes the code only by a quirk that nobody writes on purpose. Paddle
    takes the last number of `x.transpose(2, 0, 1)` for a name, and TensorFlow takes `x[[1, 0]]`
    for `x[1, 0]`."""
    return any(
        not isinstance(use.arguments.get("name"), str | None)
        or (use.api.path == "tf.Tensor.__getitem__" and type(use.args[1]) is list)
        for use in graph.uses
    )


def _try(
    dialects: Sequence[str], call: Callable[[str], tuple[Graph, Any]], refusal: type[Exception]
) -> tuple[list[Reading], dict[str, Exception]]:
    taken, refusals = [], {}
    for dialect in dialects:
        try:
            taken.append(Reading(dialect, *call(dialect)))
        except StepLimitError:  # the other frameworks would reach the limit too
            raise
        except refusal as error:
            refusals[dialect] = error
    meant = [reading for reading in taken if not is_accident(reading.graph)]
    return meant if meant or refusals else taken, refusals


def _agreed(taken: list[Reading], refusals: Mapping[str, Exception]) -> Reading:
    if not taken:
        raise next(iter(refusals.values()))
    first, *others = taken
    if any(call.computes for call in first.graph.calls):  # the arithmetic follows NumPy's rules
        first, *others = sorted(taken, key=lambda reading: reading.dialect != "numpy")
    for other in others:
        if not _is_same_work(first, other) and _fingerprint(first) != _fingerprint(other):
            raise ambiguity(first.dialect, other.dialect)
    return first


def _is_same_work(a: Reading, b: Reading) -> bool:
    """Whether the plans are equal. That is the usual case, and quicker than following elements."""
    layouts = [[v.layout for v in map(value_of, leaves(each.result)) if v] for each in (a, b)]
    return a.graph.buffers == b.graph.buffers and layouts[0] == layouts[1]


def _fingerprint(reading: Reading) -> Any:
    _, graph, result = reading
    if any(call.computes for call in graph.calls):  # its elements have no origins
        stages = schedule(
            graph.buffers, [v.layout for v in map(value_of, leaves(result)) if v]
        ).stages
        return [stage[1:] for stage in stages]
    names = {
        number: str(number)
        for number, buffer in enumerate(graph.buffers)
        if isinstance(buffer.origin, Input) and number not in graph.captured
    }
    return fingerprint(graph, [x for x in leaves(result) if value_of(x)], names)
