"""From an expression and its inputs' headers to results that can be streamed."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from restride import _core
from restride._backends.interface import Host, check_copyable, layout_of
from restride._backends.steps import BlockStep, to_steps
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, TraceError
from restride._files.blocks import BlockMaker
from restride._files.engine import Workers, stream
from restride._files.flat import FlatFile
from restride._files.lineage import Lineage, lineages
from restride._files.store import Member, Result, Scratch, Store
from restride._frontend.expressions import Expression
from restride._frontend.program import finish
from restride._frontend.readings import trace_expression
from restride._graph.graph import Graph
from restride._graph.stages import schedule
from restride._libraries.numpy import NUMPY
from restride._plan.box import Plan, Shape, dense_strides, reach
from restride._plan.chunked.chunking import natural_chunks, split_to
from restride._plan.chunked.grid import Grid, largest, regular_chunks
from restride._plan.chunked.patches import to_patches
from restride._plan.chunked.regions import whole
from restride._plan.chunked.windows import Window
from restride._plan.compose import OverBudget
from restride._plan.layout import Layout
from restride._support.pytree import leaves

_MAX_INDEX_BYTES = 1 << 30
_SPARE_PATCHES = 2000


class FilePlan(NamedTuple):
    steps: dict[int, BlockStep]
    inputs: dict[int, str]
    constants: dict[int, Host]  # arrays that the expression spells out
    outputs: tuple[int, ...]
    keys: list[str] | None  # of a dict of results
    is_sequence: bool
    lineages: list[Lineage]  # one for each output


class Context(NamedTuple):
    scratch: Scratch
    workers: Workers
    advance: Callable[[float], None]  # takes bytes made


def compile_program(
    expression: Expression, members: Mapping[str, Member], scratch: Scratch
) -> FilePlan:
    """Headers are enough, unless an input serves as indices, a block shape or a fill value."""
    try:
        return _trace(expression, members, {})
    except TraceError:
        wanted = [name for name, member in members.items() if _could_be_argument(member)]
        # The smallest first: the data itself may be integers too, and large.
        wanted.sort(key=lambda name: math.prod(members[name].shape))
        if not wanted or len(members) == 1:
            raise
    known: dict[str, Host] = {}
    for name in wanted[:-1]:
        known[name] = _load(members[name], scratch)
        try:
            return _trace(expression, members, known)
        except TraceError:
            continue
    return _trace(expression, members, known | {wanted[-1]: _load(members[wanted[-1]], scratch)})


def _could_be_argument(member: Member) -> bool:
    size = math.prod(member.shape)
    return size <= 1 or (member.dtype.kind in "biu" and 8 * size <= _MAX_INDEX_BYTES)


def _load(member: Member, scratch: Scratch) -> Host:
    store = member.open(scratch)
    data = np.empty(store.shape, store.dtype)
    if data.nbytes:
        zero = (0,) * len(store.frame)
        window = Window(zero, (), zero, tuple([length - 1 for length in store.frame]))
        store.read(window, data.reshape(-1).view(np.uint8))
    return data.T if member.fortran else data


def _trace(
    expression: Expression, members: Mapping[str, Member], known: Mapping[str, Host]
) -> FilePlan:
    inputs: dict[int, str] = {}

    def bind(graph: Graph) -> dict[str, Any]:
        names = {}
        for name, member in members.items():
            shape, dtype, fortran = member.shape, member.dtype, member.fortran
            check_copyable(dtype)
            strides = dense_strides(shape[::-1])[::-1] if fortran else dense_strides(shape)
            value = graph.add_input(Layout(shape, strides, 0, 0, dtype), dtype.itemsize or 1)
            inputs[value.layout.source], names[name] = name, graph.wrap(value)
            if name in known:
                graph.known[value.layout.source] = known[name]
        return names

    _, graph, returned = trace_expression(expression, bind)
    _, outputs = finish(graph, returned)
    is_sequence = isinstance(returned, tuple | list | dict)
    for leaf in leaves(returned):
        if not is_array(leaf):
            verb = "holds" if is_sequence else "is"
            raise ArgumentError(f"the result {verb} {leaf!r}, which is not an array")
    fused = schedule(graph.buffers, [value.layout for value in outputs])
    keys = None
    if isinstance(returned, dict):
        keys = list(returned)
        for key in keys:
            if not (isinstance(key, str) and key and key.isprintable()):
                raise ArgumentError(f"a result cannot be named {key!r}")
            if not is_array(returned[key]):
                raise ArgumentError("a dict of results must have one array for each name")
    with_axes = any(member.zarr is not None or member.axes for member in members.values())
    found = lineages(graph, inputs, outputs, with_axes)
    return FilePlan(
        to_steps(fused), inputs, graph.captured, fused.outputs, keys, is_sequence, found
    )


def copy_program(member: Member, name: str) -> FilePlan:
    """The program that only changes an array's format."""
    return _trace(Expression(name, None, [name]), {name: member}, {})


class Pipeline:
    """One run of a program. A stage that did not fuse waits in a scratch file until its last
    reader is done."""

    def __init__(self, program: FilePlan, members: Mapping[str, Member], context: Context) -> None:
        self._program, self._members, self._context = program, members, context
        self._stores: dict[int, Store] = {}
        self._left = set(program.outputs)

    @property
    def nbytes(self) -> int:
        """All that it will write, scratch files included."""
        steps = self._program.steps
        read = {source for step in steps.values() for source in step.plan.sources}
        twice = [steps[number] for number in self._program.outputs if number in read]
        return sum(map(_nbytes, [*steps.values(), *twice]))

    def results(self, names: list[str]) -> list[Result]:
        steps = self._program.steps
        return [
            Result(
                name,
                steps[number].shape,
                steps[number].result_dtype,
                partial(self._fill_output, number),
                partial(self._chunk, number),
            )
            for name, number in zip(names, self._program.outputs, strict=True)
        ]

    def _fill_output(self, number: int, sink: Store) -> None:
        self._fill(number, sink)
        self._left.remove(number)
        if not self._left:
            for store in self._stores.values():
                self._context.scratch.discard(store.path)

    def _fill(self, number: int, sink: Store) -> None:
        step, (_, workers, advance) = self._program.steps[number], self._context
        maker = BlockMaker(step, {s: self._store(s) for s in step.plan.sources}, sink)
        stream(maker, self._chunk(number), workers, lambda share: advance(share * _nbytes(step)))

    def _store(self, number: int) -> Store:
        program, scratch = self._program, self._context.scratch
        if number not in self._stores:
            if number in program.inputs:
                self._stores[number] = self._members[program.inputs[number]].open(scratch)
            elif number in program.constants:
                self._stores[number] = _spill(program.constants[number], scratch)
            else:
                step = program.steps[number]
                store = FlatFile(scratch.file(_nbytes(step)), 0, step.shape, step.result_dtype)
                self._fill(number, store)
                self._stores[number] = store
        return self._stores[number]

    def _chunk(self, number: int, shards: bool = False) -> Shape | None:
        """The block of the result that its inputs' chunks become, if they have chunks."""
        step, grids, size = self._program.steps[number], {}, 0
        for source in step.plan.sources:
            member = self._members.get(self._program.inputs.get(source, ""))
            if member and (block := member.shard if shards else member.chunk):
                grids[source] = Grid(regular_chunks(member.shape, block))
                size = max(size, math.prod(block))
        if not grids or 0 in step.shape:
            return None
        shape = step.plan.shape
        plan = Plan(shape, tuple([box for box in step.plan.boxes if box.source in grids]))
        frames = {source: grid.shape for source, grid in grids.items()}
        try:
            patches = to_patches(plan, (math.prod(shape),), frames, _SPARE_PATCHES)
        except OverBudget:
            patches = []
        chunk = largest(split_to(natural_chunks(patches, grids, shape), 4 * size))
        return tuple(map(min, chunk, step.shape))


def _nbytes(step: BlockStep) -> int:
    return math.prod(step.shape) * step.result_dtype.itemsize


def _spill(array: Host, scratch: Scratch) -> FlatFile:
    """Plans address a constant by its own strides, so the memory that it spans is written."""
    layout, unit = layout_of(NUMPY.describe(array), 0)
    if unit != array.itemsize:
        raise ArgumentError(f"a constant has strides {array.strides}, which split its elements")
    low, high = reach(0, layout.axes)
    count = high - low + 1
    span = _core.view(np.asarray(array), low * unit, (count,), (unit,), False)
    path = scratch.file(count * unit)
    FlatFile(path, 0, (count,), array.dtype).write(whole((count,)), span.view(np.uint8))
    return FlatFile(path, -low * unit, (high + 1,), array.dtype)
