"""Stacks whose items differ from call to call: in their offsets, their mirroring or their padding.

Planned as a whole, such a batch would need a new plan every time. So what follows the stack is
planned once, for one item of any origin. Each kind of item is then fused with that, also once, and
the core runs all the items in one call.
"""

import math
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from restride import _core
from restride._backends.cpu.compute import Compute, run_parts
from restride._backends.interface import Host
from restride._frontend.fuse.late import lowering, steps
from restride._frontend.fuse.late.lowering import Call
from restride._frontend.fuse.late.steps import Record, Step, byte_reach
from restride._plan.box import Box, Plan, Shape, dense_strides, is_nested
from restride._plan.compose import OverBudget
from restride._plan.computed import Computed, compose_computed, pack, reads_of
from restride._plan.layout import Layout
from restride._support.cache import Cache

# By the function's id: whether it adds an axis. Each takes the arrays, and then perhaps the axis.
JOINS: dict[int, bool] = {id(np.stack): True, id(np.array): True, id(np.concatenate): False}

_LEAST_ITEM_BYTES = 1024  # smaller items are faster as boxes of one plan
_MANY = 8  # fewer items have few enough combinations to plan each
_BUDGET = 256  # boxes for one item
_templates: Cache[Any] = Cache(16 << 20)
_kernels: Cache[Any] = Cache(64 << 20)


class _Stacking:
    """What all stacks of one shape share."""

    def __init__(self, like: Step, count: int, item: Shape, axis: int, adds_axis: bool) -> None:
        self.like, self.count, self.item = like, count, item
        self.strides = like.strides[:axis] + like.strides[axis + adds_axis :]  # of an item's place
        self.step = like.strides[axis] * (1 if adds_axis else item[axis])  # between those places
        # The same stack, of dense items so far apart that no loop runs from one into the next.
        self.spacing = 4 * math.prod(item)
        loops = zip(item, dense_strides(item), self.strides, strict=True)
        box = Box(0, 0, 0, ((count, self.spacing, self.step), *loops))
        self.spaced = Step(Plan((like.size,), (box,)), like.dtype, ())
        self.views: dict[Hashable, _View] = {}  # by the item's description
        self.uniform: dict[_View, Stacked] = {}
        self.offsets: Any = None  # of items that overlap, in the last call
        self.moves = False  # whether those have ever changed


class _View:
    """The layout of one item."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.reach = layout, byte_reach(layout.axes, layout.dtype)
        self.count = layout.size if is_nested(layout.axes) else 0
        self.step = Step(layout.plan(), layout.dtype, [self.reach])


class Stacked(Step):
    """A join of items of one shape. Its plan is made only if it is run as a whole."""

    __slots__ = ("stacking", "views")

    def __init__(self, stacking: _Stacking, views: tuple[_View, ...]) -> None:
        like, self.stacking, self.views = stacking.like, stacking, views
        self.dtype, self.shape, self.strides = like.dtype, like.shape, like.strides
        self.size, self.gradient, self.dtypes = like.size, None, None
        self.reaches = [view.reach for view in views]

    @property
    def work(self) -> Plan:  # type: ignore[override]
        strides, step = self.stacking.strides, self.stacking.step
        layouts = [view.layout._replace(source=i) for i, view in enumerate(self.views)]
        boxes = [x.box(x.source * step, strides) for x in layouts]
        return Plan(self.stacking.like.work.shape, tuple(boxes))

    @property
    def counts(self) -> Sequence[int]:
        return [view.count for view in self.views]

    def __hash__(self) -> int:
        return hash((self.stacking, self.views))

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is Stacked and self.stacking is other.stacking and self.views == other.views
        )


def stacked(call: Call, constants: Hashable, lower: Any) -> Stacked | None:
    """The step for a join, if its arrays have one shape. `lower(call)` plans it as usual."""
    entry, arrays, operands, args, kwargs, tracked = call
    first = operands[0]
    if tracked or first.nbytes < _LEAST_ITEM_BYTES or type(args[0]) not in (list, tuple):
        return None
    described: list[Any] = list(map(arrays.describe, operands))
    kinds = dict(zip(described, operands, strict=True))
    if any(x.shape != first.shape for x in kinds.values()):
        return None
    key = (Stacked, entry, len(operands), frozenset(kinds), constants)
    stacking: Any = lowering.find(key)
    if stacking is None:
        like, adds_axis = lower(call), JOINS[id(entry.function)]
        given = [*args[1:2], kwargs.get("axis", kwargs.get("dim", 0))]
        axis = 0 if entry.function is np.array else given[0]
        if type(axis) is not int or like is None:
            return None
        stacking = _Stacking(
            like, len(operands), tuple(first.shape), axis % len(like.shape), adds_axis
        )
        stacking.views = {kind: _view_for(arrays.layout(x)) for kind, x in kinds.items()}
        lowering.remember(key, stacking, like.weight)
    views = tuple(map(stacking.views.__getitem__, described))
    if len(kinds) > 1:
        return Stacked(stacking, views)
    found: Stacked = stacking.uniform.get(views[0]) or Stacked(stacking, views)
    stacking.uniform[views[0]] = found
    return found


class _Template(NamedTuple):
    """What follows a stack. Its sources are numbered as `_core.flatten` finds them."""

    item: Computed  # the boxes of item 0
    source: int  # that stands for the item, in C order
    step: int  # in the output, from one item to the next
    rest: Compute | None  # the boxes that read no item
    units: dict[int, int]


def run_batch(record: Record, target: Host) -> Compute | None:
    """Runs the record an item at a time, if that is the better way. Returns one item's kernel."""
    hosts: list[Any] = []
    nodes, _ = _core.flatten([record], hosts, False, Stacked)
    stacks = [i for i, x in enumerate(hosts) if type(x) is Record]
    if len(stacks) != 1:
        return None
    stack, dtype, size = hosts[stacks[0]], record.step.dtype, record.step.size
    step: Any = stack.step
    kinds = {
        (view, x.step, x.depth) if type(x) is Record else view
        for view, (x, _) in zip(step.views, stack.reads, strict=True)
    }
    if len(kinds) == 1 and len(step.views) < _MANY:
        return None
    # Only a step that computes has `dtypes`. Equal items that only move are faster as one plan.
    only_moves = len(kinds) == 1 and not any(x.step.dtypes for x in _core.in_order([record]))
    if only_moves and not _have_moved(stack):
        return None
    key = nodes, step.stacking
    template: Any = _templates.get(key)
    if template is None:
        spaced = [(node[0] or step.stacking.spaced, *node[1:]) for node in nodes]
        template = _template(spaced, stacks[0], step.stacking, dtype) or False
        _templates.put(key, template, 50_000)
    if not template:
        return None

    hosts[template.source] = b""
    nbytes, parts, warns = size * dtype.itemsize, [], template.item.warns
    for i, (view, read) in enumerate(zip(step.views, stack.reads, strict=True)):
        inputs = hosts.copy()
        own, _ = _core.flatten([(view.step, (read,))], inputs, False, None)
        item_key = id(template), own
        entry = _kernels.get(item_key)
        if entry is None:  # it holds the template, so that no other gets its id
            entry = _item_kernel(template, own, len(inputs), dtype), template
            _kernels.put(item_key, entry, 60_000)
        kernel = entry[0]
        if kernel is None:
            return None
        warns |= kernel.work.warns
        parts.append(kernel.part(i * template.step * dtype.itemsize, inputs, nbytes))
    if template.rest:
        parts.append(template.rest.part(0, hosts, nbytes))
    sources = [x for part in parts for x in part[2] if type(x) is not bytes]
    if not _core.writes_directly(target, sources):
        return None
    run_parts(target, nbytes, parts, warns)
    return kernel  # type: ignore[no-any-return]


def _have_moved(stack: Record) -> bool:
    """Whether the items overlap, and have changed their offsets, which one plan would hold."""
    step: Any = stack.step
    addresses, (low, high) = [at for _, at in stack.reads], step.reaches[0]
    ordered = sorted(addresses)
    if min([b - a for a, b in pairwise(ordered)]) >= high - low:
        return False
    offsets, stacking = [at - ordered[0] for at in addresses], step.stacking
    stacking.moves |= stacking.offsets not in (None, offsets)
    stacking.offsets = offsets
    return bool(stacking.moves)


def _one_pass(nodes: Sequence[Any], dtype: np.dtype[Any]) -> tuple[Computed, dict[int, int]] | None:
    schedule = steps.plan(nodes, [len(nodes) - 1])
    work: Any = schedule.stages[0].work
    if len(schedule.stages) > 1 or not work.composes:
        return None
    return Computed.of(work, dtype), schedule.units


def _template(nodes: Any, source: int, stacking: _Stacking, dtype: Any) -> _Template | None:
    found = _one_pass(nodes, dtype)
    if found is None:
        return None
    work, units = found
    own, rest, item_steps = [], [], set()
    for box in work.boxes:
        reads = reads_of(box)
        items = [read for read in reads if read.operand.source == source]
        if not items:
            rest.append(box)
            continue
        # One loop must go through all the items, and move nothing else.
        along = pack([stacking.spacing * (read.operand.source == source) for read in reads])
        across = [loop for loop in box.loops if loop[:2] == (stacking.count, along)]
        if len(across) != 1 or any(read.operand.pick for read in items):
            return None
        item_steps.add(across[0][2])
        own.append(box._replace(loops=tuple([loop for loop in box.loops if loop not in across])))
    if len(item_steps) != 1 or min(item_steps) * dtype.itemsize < _LEAST_ITEM_BYTES:
        return None
    others = Compute(work._replace(boxes=tuple(rest)), dtype, list(units), units) if rest else None
    return _Template(work._replace(boxes=tuple(own)), source, item_steps.pop(), others, units)


def _item_kernel(template: _Template, nodes: Any, count: int, dtype: Any) -> Any:
    """It has `count` inputs: the template's, and then its own."""
    found = _one_pass(nodes, nodes[-1][0].dtype)
    if found is None:
        return None
    try:
        work = compose_computed(template.item, {template.source: found[0]}, _BUDGET)
    except OverBudget:
        return None
    return Compute(work, dtype, range(count), found[1] | template.units)


def _view_for(layout: Layout) -> _View:
    key = (_View, layout)
    view: Any = lowering.find(key)
    if view is None:
        view = _View(layout)
        lowering.remember(key, view, 2000)
    return view  # type: ignore[no-any-return]
