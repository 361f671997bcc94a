"""From a library's call to the step that does the same, planned once for each set of layouts."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride import _core, _ops
from restride._dialects.table import Api, Layer
from restride._dispatch.operators import OPERATORS, WRAPPERS
from restride._frontend.fuse.late.arrays import Arrays, Declined, order_of
from restride._frontend.fuse.late.steps import Step, byte_reach
from restride._frontend.fuse.watch.calls import Entry, Role, declare
from restride._frontend.fuse.watch.kinds import VALUES
from restride._graph.graph import Graph, value_of
from restride._graph.stages import schedule
from restride._plan.box import dense_strides
from restride._plan.layout import Layout
from restride._support.cache import Cache

VIEW = "a view"
_MAX_CONSTANT_BYTES = 1 << 16  # a longer array of indices is unlikely to come again
_steps: Cache[Step | str] = Cache(64 << 20)  # or VIEW, or why it was declined


class Call(NamedTuple):
    entry: Entry
    arrays: Arrays
    operands: Sequence[Any]  # the arrays that it moves
    args: Sequence[Any]
    kwargs: dict[str, Any]
    tracked: bool  # whether an operand wants a gradient


def constant_token(x: Any) -> Hashable:
    """What stands in a key for an argument other than the arrays that a call moves."""
    cls = type(x)
    if cls in VALUES:
        if isinstance(x, np.generic):
            return x.dtype, x.tobytes()
        return repr(x) if cls is complex else x
    if cls is Api:
        return x  # type: ignore[no-any-return]
    if cls is Layer:
        return x.api, _core.freeze((x.args, dict(x.kwargs)), constant_token)
    raise Declined(f"an argument is a {cls.__name__}")


def indices_token(host: Any) -> Hashable:
    if host.nbytes > _MAX_CONSTANT_BYTES or host.dtype.kind not in "iu":
        raise Declined("an argument is an array, other than a short one of indices")
    return host.dtype, host.shape, host.tobytes()


def find(key: Hashable) -> Step | str | None:
    return _steps.get(key)


def keep(key: Hashable, step: Step) -> Step:
    _steps.put(key, step, step.weight)
    return step


def remember(key: Hashable, found: Any, weight: int = 500) -> None:
    _steps.put(key, found, getattr(found, "weight", weight) + 1000)


def lower(call: Call, key: Sequence[Any]) -> Step | str:
    try:
        step = _lower(call)
    except Declined as reason:
        step = str(reason)
    except Exception as error:  # the library will raise its own, or knows what restride does not
        step = f"restride cannot plan it ({error})"
    tables = sum(len(part[2]) for part in key[-1] if type(part) is tuple and len(part) == 3)
    _steps.put(tuple(key), step, getattr(step, "weight", 500) + 300 * len(key) + tables)
    return step


def _lower(call: Call) -> Step | str:
    entry, arrays = call.entry, call.arrays
    layouts = [arrays.layout(x, entry.own) for x in call.operands]
    graph, result = _trace(call, layouts)
    if len(graph.buffers) == len(layouts) and entry.may_view:
        return VIEW
    value = value_of(result)
    if value is None or graph.captured:
        raise Declined("it does not give one array from its first argument")
    if not all(x.size for x in (value.layout, *layouts[:1])):
        raise Declined("an array is empty")
    if call.tracked and not entry.gradient:
        raise Declined("the library sums its gradient in an order of its own")
    x = value.layout
    strides = entry.strides(x.shape, *call.args, **call.kwargs) if entry.strides else x.strides
    if strides is None or (not entry.strides and not _is_whole(graph, x)):
        raise Declined("the strides that the library would give it are not known")
    order = order_of(strides)
    reaches = [byte_reach(y.axes, y.dtype) if y.size else (0, 0) for y in layouts]
    step = Step(_work(graph, x.permuted(order)), x.dtype, reaches, x.shape, strides)
    if call.tracked:
        # Elements that share memory have gradients of their own, so this plan is on dense operands.
        dense = [y._replace(strides=dense_strides(y.shape)) for y in layouts]
        graph, result = _trace(call, dense)
        x = result._restride_value.layout
        step.gradient = arrays.gradients().for_step(graph, x, dense, call.operands)
    return step


def _trace(call: Call, layouts: Sequence[Layout]) -> tuple[Graph, Any]:
    entry, args = call.entry, list(call.args)
    dtype = layouts[0].dtype
    if any(x.dtype != dtype for x in layouts):
        raise Declined("its arrays differ in dtype")
    graph = Graph(call.arrays.library, call.arrays.proxy)
    proxies = [graph.wrap(graph.add_input(x, dtype.itemsize)) for x in layouts]
    args[entry.first] = proxies if type(args[entry.first]) in (list, tuple) else proxies[0]
    return graph, (entry.lower or entry.function)(*args, **call.kwargs)


def _is_whole(graph: Graph, x: Layout) -> bool:
    """Whether it is all of a new buffer, so that restride's own call gives it these strides."""
    shape = getattr(graph.buffers[x.source].origin, "shape", None)
    whole = shape is not None and math.prod(shape) == x.size
    return bool(whole) and x.permuted(order_of(x.strides)).is_contiguous()


def _work(graph: Graph, x: Layout) -> Any:
    stages = schedule(graph.buffers, [x]).stages
    if len(stages) > 1 or any(call.operator is None for call in graph.calls):
        raise Declined("it needs a cast, or more than one pass")
    return stages[0].work


def _declare_own() -> None:
    operators = [*[getattr(_ops, name) for name in OPERATORS], *WRAPPERS]
    declare(Role.COPY, operators, may_view=True, own=True)
    declare(Role.COPY, [Api.__call__, Layer.__call__], may_view=True, own=True, first=1)


_declare_own()
