"""From an expression and its inputs' headers to results that can be streamed."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from restride import _core
from restride._backends.interface import Host, check_copyable, layout_of
from restride._backends.steps import BlockStep, to_steps
from restride._dispatch.arithmetic import check_framework, fused_buffers
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, TraceError
from restride._files.blocks import BlockMaker
from restride._files.engine import Workers, stream
from restride._files.flat import FlatFile
from restride._files.meaning import describe
from restride._files.store import FileError, Member, Result, Scratch, Store
from restride._frontend.expressions import Expression
from restride._frontend.program import finish
from restride._frontend.readings import trace_expression
from restride._graph.graph import Graph, Value
from restride._graph.lineage import Lineage, lineages
from restride._graph.stages import schedule
from restride._libraries.numpy import NUMPY
from restride._plan.box import Plan, Shape, reach
from restride._plan.chunked.chunking import natural_chunks, split_to
from restride._plan.chunked.grid import Grid, largest, regular_chunks
from restride._plan.chunked.patches import to_patches
from restride._plan.chunked.regions import whole
from restride._plan.chunked.windows import Window
from restride._plan.compose import OverBudget
from restride._support.dtypes import name_of
from restride._support.optional import require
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


class Progress:
    """Counts the bytes that are written, scratch files included."""

    def __init__(self, show: Callable[[float, int], None] = lambda done, total: None) -> None:
        self.total, self._done, self._show = 0, 0.0, show

    def advance(self, nbytes: float) -> None:
        self._done += nbytes
        self._show(min(self._done, self.total), self.total)


class Context(NamedTuple):
    scratch: Scratch
    workers: Workers
    progress: Progress
    force: bool = False  # whether a cast may lose values


def load_types_named_in(expression: str) -> None:
    if "bfloat16" in expression or "float8_" in expression:
        require("ml_dtypes", "files")  # importing it teaches NumPy their names


def compile_program(
    expression: Expression, members: Mapping[str, Member], scratch: Scratch
) -> FilePlan:
    """Reads only headers, unless an input serves as indices, a block shape or a fill value."""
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
    if member.strides is None:
        return data.reshape(member.shape)
    return np.ndarray(
        member.shape, data.dtype, data, 0, [s * data.itemsize for s in member.strides]
    )


def _trace(
    expression: Expression, members: Mapping[str, Member], known: Mapping[str, Host]
) -> FilePlan:
    inputs: dict[int, str] = {}

    def bind(graph: Graph) -> dict[str, Any]:
        names, graph.calculates = {}, True
        for name, member in members.items():
            value = add_member(graph, name, member)
            inputs[value.layout.source], names[name] = name, graph.wrap(value)
            if name in known:
                graph.known[value.layout.source] = known[name]
        return names

    reading, graph, returned = trace_expression(expression, bind)
    check_framework(graph, reading or expression.dialects(NUMPY)[0].name)
    return to_program(graph, returned, inputs, members)


def add_member(graph: Graph, name: str, member: Member) -> Value:
    if member.is_packed:
        raise FileError(name, f"type {name_of(member.dtype)} can be kept but not rearranged")
    check_copyable(member.dtype)
    return graph.add_input(member.layout(0), member.dtype.itemsize or 1)


def to_program(
    graph: Graph, returned: Any, inputs: dict[int, str], members: Mapping[str, Member]
) -> FilePlan:
    """Ends a trace. `inputs` names the graph's buffers that are `members`."""
    _, outputs = finish(graph, returned)
    is_sequence = isinstance(returned, tuple | list | dict)
    for leaf in leaves(returned):
        if not is_array(leaf):
            verb = "holds" if is_sequence else "is"
            raise ArgumentError(f"the result {verb} {leaf!r}, which is not an array")
    fused = schedule(fused_buffers(graph, in_memory=False), [value.layout for value in outputs])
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


def carried(name: str, member: Member, context: Context, dropped: Collection[str] = ()) -> Result:
    """An array as it is, under any name and for any format."""
    check_copyable(member.dtype)
    axes = tuple([frozenset([(name, axis)]) for axis in range(len(member.shape))])
    steps = {1: BlockStep(member.layout(0).plan(), member.dtype)}
    program = FilePlan(
        steps, {0: name}, {}, (1,), None, False, [Lineage({name: frozenset()}, axes)]
    )
    (result,) = Pipeline(program, {name: member}, context).results([name], dropped)
    return result._replace(stored=member.stored)


class Pipeline:
    """One run of a program. A stage that did not fuse waits in a scratch file until its last
    reader is done."""

    def __init__(self, program: FilePlan, members: Mapping[str, Member], context: Context) -> None:
        self._program, self._members, self._context = program, members, context
        self._stores: dict[int, Store] = {}
        self._left = set(program.outputs)

    def results(self, names: Sequence[str], dropped: Collection[str] = ()) -> list[Result]:
        """With what their inputs say about them, but for the attributes in `dropped`."""
        program = self._program
        steps = [program.steps[number] for number in (*program.outputs, *self._intermediates())]
        self._context.progress.total += sum(map(_nbytes, steps))
        results = []
        for name, number, lineage in zip(names, program.outputs, program.lineages, strict=True):
            fill, chunk = partial(self._fill_output, number), partial(self._chunk, number)
            step = program.steps[number]
            result = Result(name, step.shape, step.result_dtype, fill, chunk)
            results.append(describe(result, lineage, self._members, dropped))
        return results

    def _intermediates(self) -> set[int]:
        """The steps that go to scratch files on the way to the outputs."""
        steps, waiting = self._program.steps, list(self._program.outputs)
        read: set[int] = set()
        while waiting:
            new = {source for source in steps[waiting.pop()].sources if source in steps} - read
            read |= new
            waiting += new
        return read

    def _fill_output(self, number: int, sink: Store) -> None:
        self._fill(number, sink)
        self._left.remove(number)
        if not self._left:
            for store in self._stores.values():
                self._context.scratch.discard(store.path)

    def _fill(self, number: int, sink: Store) -> None:
        step, (_, workers, progress, force) = self._program.steps[number], self._context
        maker = BlockMaker(step, {s: self._store(s) for s in step.sources}, sink, force)
        nbytes = _nbytes(step)
        stream(maker, self._chunk(number), workers, lambda share: progress.advance(share * nbytes))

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
