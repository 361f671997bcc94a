"""Gradients of the copies that one call puts off.

Each copy is a node of torch's graph with two sets of inputs: its operands, and the tensors that its
whole chain started from. The backward pass goes straight to the second set, in one pass, unless
something has seen a tensor in between, since that may have a hook or be asked for its gradient.
"""

import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch

from restride import _core
from restride._autodiff.gradient import Gradient, gradient_of
from restride._backends.interface import dense_spec
from restride._frontend.fuse.late import steps
from restride._frontend.fuse.late.arrays import order_of
from restride._frontend.fuse.late.steps import Record, Step
from restride._frontend.fuse.watch.by_identity import by_identity
from restride._graph.graph import Graph
from restride._graph.stages import schedule
from restride._libraries import compiling
from restride._libraries.torch import TORCH
from restride._libraries.torch_autograd import pull_back
from restride._plan.box import Box
from restride._plan.layout import Layout
from restride._plan.simplify import tidy


class _Trail:
    """How a tensor came about: as a view, or as a copy that was put off."""

    __slots__ = ("passed", "record", "seen", "tensor", "top")

    def __init__(self, tensor: Any, top: Any, record: Record | None, passed: Any) -> None:
        self.tensor = weakref.ref(tensor)
        self.top = top  # for a view, the tensor that the first view was taken of
        self.record = record  # for a copy, its chain. It reads tensors at offsets, not addresses
        self.seen = [False]
        self.passed: list[list[bool]] = [*passed, self.seen]  # with those of what it came from


class _Route(NamedTuple):
    """The way back past the tensors in between."""

    gradient: Gradient
    order: list[int]  # of the result's axes in memory
    passed: Sequence[list[bool]]


class Gradients:
    def __init__(self) -> None:
        self.joined = False
        self._trails: dict[int, _Trail] = {}

    def __bool__(self) -> bool:
        return bool(self._trails)

    @staticmethod
    def for_step(graph: Graph, result: Layout, dense: Sequence[Layout], operands: Any) -> Any:
        """The gradient of one copy, or its operand's shape if it only lays that out anew."""
        work = schedule(graph.buffers, [result])
        if len(dense) == 1 and result.size == dense[0].size:
            unmoved = Box(0, 0, 0, tidy([(result.size, 1, 1)]))
            if getattr(work.stages[0].work, "boxes", None) == (unmoved,):
                return dense[0].shape
        wanted = [i for i, x in enumerate(operands) if x.requires_grad]
        return Gradient(work, [dense_spec(x.shape, x.dtype) for x in dense], wanted)

    def note_views(self, x: Any, views: Sequence[Any]) -> None:
        trail = self._find(x)
        is_view = trail is not None and trail.record is None
        top, passed = (trail.top, trail.passed) if trail and is_view else (x, ())
        for view in views:
            if view is not x and view.requires_grad and view.dtype is x.dtype and view._is_view():
                self._trails[id(view)] = _Trail(view, top, None, passed)

    def note_seen(self, x: Any) -> None:
        if trail := self._find(x):
            trail.seen[0] = True

    @contextmanager
    def settling(self) -> Iterator[None]:
        """Around the making of every copy: whatever is alive after that may be seen."""
        trails = [(trail.tensor, trail.seen) for trail in self._trails.values()]
        self._trails.clear()  # they keep tensors alive, which would then be filled
        try:
            yield
        finally:
            for tensor, seen in trails:
                seen[0] |= tensor() is not None

    def attach(self, result: Any, step: Step, operands: Sequence[Any]) -> Any:
        """`result`, as the output of a node."""
        passed: dict[int, list[bool]] = {}
        reads = [self._read(x, passed) for x in operands]
        depth = 1 + max([x.depth for x, _ in reads if type(x) is Record], default=0)
        record = Record(step, reads, depth)
        route, roots = _route(record, list(passed.values())) if passed else (None, [])
        self.joined |= route is not None
        wanted = [x for x in operands if x.requires_grad]
        result = _Copy.apply((result,), step.gradient, route, *wanted, *roots)  # type: ignore[no-untyped-call]
        self._trails[id(result)] = _Trail(result, None, record, passed.values())
        return result

    def _find(self, x: Any) -> _Trail | None:
        trail = self._trails.get(id(x))
        return trail if trail and trail.tensor() is x else None

    def _read(self, x: Any, passed: dict[int, list[bool]]) -> tuple[Any, int]:
        source, trail = x, self._find(x)
        if trail and trail.record is None:
            passed.update({id(flag): flag for flag in trail.passed})
            source, trail = trail.top, self._find(trail.top)
        offset = x.storage_offset() - source.storage_offset()
        if trail and trail.record and trail.record.depth < steps.MAX_DEPTH:
            passed.update({id(flag): flag for flag in trail.passed})
            return trail.record, offset
        return source, offset


def _route(record: Record, passed: list[list[bool]]) -> tuple[_Route | None, list[Any]]:
    chain = _core.in_order([record])
    roots = {id(x): x for each in chain for x, _ in each.reads if type(x) is not Record}
    numbers = {key: i for i, key in enumerate(roots)} | {id(x): ~i for i, x in enumerate(chain)}
    nodes = [(each.step, *[(numbers[id(x)], at) for x, at in each.reads]) for each in chain]
    runner = steps.runner_for(tuple(nodes), (len(nodes) - 1,))
    tensors = list(roots.values())
    needs = [x.requires_grad for x in tensors]
    gradient = gradient_of(runner, list(map(TORCH.inspect, tensors)), needs)
    if not _is_worth_joining(gradient):
        return None, []
    assert isinstance(record.step, Step)
    route = _Route(gradient, order_of(record.step.strides), passed)
    return route, [x for x in tensors if x.requires_grad]


@by_identity
def _is_worth_joining(gradient: Gradient) -> bool:
    """Whether it is one pass that sums nothing, and so gives torch's own bits. Going back to a
    tensor of which little was read would mostly write zeros, which torch's own steps do once."""
    (stage, *others), wanted = (
        gradient.schedule.stages,
        [gradient.inputs[i] for i in gradient.wanted],
    )
    if others or not stage.work.composes or not all(map(_is_dense, wanted)):
        return False
    sources = {x.source for x in wanted}
    read = sum(box.size for box in stage.work.reads.boxes if box.source in sources)
    return 2 * read > sum(x.size for x in wanted) and not gradient.sums()


def _is_dense(x: Layout) -> bool:
    return x.permuted(order_of(x.strides)).is_contiguous()


class _Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, result: Any, own: Any, route: _Route | None, *tensors: Any) -> Any:
        ctx.set_materialize_grads(False)
        ctx.own, ctx.route = own, route
        ctx.operands = len(tensors) - (len(route.gradient.wanted) if route else 0)
        return result[0]

    @staticmethod
    def backward(ctx: Any, grad: Any) -> tuple[Any, ...]:
        grads: list[Any] = [None] * len(ctx.needs_input_grad)
        own, route, split = ctx.own, ctx.route, 3 + ctx.operands
        if grad is None:
            return tuple(grads)
        if route and _is_compiled():  # which adds every input's gradient, and cannot add None
            wanted = route.gradient.wanted
            grads[split:] = [grad.new_zeros(route.gradient.inputs[i].shape) for i in wanted]
        elif route and not any(seen[0] for seen in route.passed):
            grads[split:] = pull_back(TORCH, route.gradient, [grad.permute(route.order)])
            return tuple(grads)
        if type(own) is tuple:
            grads[3] = grad.reshape(own)
        else:
            grads[3:split] = pull_back(TORCH, own, [grad])
        return tuple(grads)


def _is_compiled() -> bool:
    """Whether compiled autograd is making this backward pass."""
    if compiling():
        return True
    module = sys.modules.get("torch._dynamo.compiled_autograd")
    return bool(module and module.in_compiled_autograd_region)
