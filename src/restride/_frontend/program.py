"""A finished trace, ready to run on new arrays."""

import enum
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._backends.interface import Library
from restride._backends.runner import Runner
from restride._dispatch.arithmetic import fused_buffers, rules_of
from restride._dispatch.arrays import as_value, enter, is_array
from restride._errors import TraceError
from restride._graph.graph import Buffer, Graph, Input, Value, value_of
from restride._graph.stages import schedule
from restride._support.cache import Cache
from restride._support.pytree import map_leaves

# Composing costs milliseconds and tracing far less, so a repeated trace finds its plans here.
_runners: Cache[Runner] = Cache(64 << 20)
RESULT = object()  # where an array goes in a template
_CONSTANTS = (
    numbers.Number, str, bytes, range, slice, type, enum.Enum, np.generic, np.dtype,
)  # fmt: skip


def add_input(graph: Graph, array: Any) -> Value:
    return enter(graph, array, graph.add_input)


def finish(graph: Graph, returned: Any) -> tuple[Any, list[Value]]:
    """Ends a trace. Gives the structure of what was returned, and the arrays in it."""
    outputs: list[Value] = []

    def take_out(leaf: Any) -> Any:
        if not value_of(leaf):  # asked first, since `isinstance` is slow on a proxy
            if _is_constant(leaf):
                return leaf
            if not is_array(leaf):
                raise TraceError(
                    f"the result holds a {type(leaf).__name__}; return arrays, alone or in tuples, "
                    "lists, dicts or dataclasses"
                )
        outputs.append(as_value(graph, leaf))
        return RESULT

    template = map_leaves(take_out, returned)
    graph.check_owns(outputs)
    graph.template, graph.finished = template, True
    return template, outputs


def _is_constant(leaf: Any) -> bool:
    if isinstance(leaf, tuple):  # a subclass that cannot be rebuilt, such as torch.Size
        return all(map(_is_constant, leaf))
    return leaf is None or isinstance(leaf, _CONSTANTS)


def runner_for(graph: Graph, outputs: Sequence[Value], chunks: Any = None) -> Runner:
    layouts = tuple([value.layout for value in outputs])
    key = (
        tuple(graph.buffers),
        layouts,
        _core.freeze(chunks, repr),
        graph.calculates and rules_of(graph),
    )
    runner = _runners.get(key)
    if runner is None:
        runner = Runner(schedule(fused_buffers(graph, graph.library.in_core), layouts), chunks)
        _runners.put(key, runner, runner.weight + sum(map(_weight, graph.buffers)))
    return runner


class FinishedTrace:
    def __init__(self, graph: Graph, returned: Any, chunks: Any = None) -> None:
        self._template, outputs = finish(graph, returned)
        self.library: Library = graph.library
        self.captured = tuple(graph.captured.values())  # inputs after the arguments
        self._count = len(outputs)
        self.runner = runner_for(graph, outputs, chunks)

    def run(self, arrays: Sequence[Any], outs: Sequence[Any] | None = None) -> Any:
        """With `outs`, one for each array of the result, it fills those."""
        arrays = (*arrays, *self.captured)
        each = iter(self.runner.run(self.library, arrays, outs) if self._count else ())
        return map_leaves(lambda leaf: next(each) if leaf is RESULT else leaf, self._template)


def _weight(buffer: Buffer) -> int:
    return 300 + (0 if isinstance(buffer.origin, Input) else buffer.origin.weight)
