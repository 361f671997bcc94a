"""One whole run: open the inputs, trace, check everything that can be checked, then write."""

import errno
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Protocol

from restride._errors import ArgumentError, Error
from restride._evaluate import Expression
from restride._files import npy, npz
from restride._files.engine import Threads, Workers
from restride._files.formats import Place, find_input, find_output
from restride._files.inputs import Input, listing, open_inputs, watch
from restride._files.losses import check_nothing_is_lost, contains
from restride._files.pipeline import Context, Pipeline, Program, compile_program, copy_program
from restride._files.store import Contents, FileError, Member, Result
from restride._files.unfinished import Workspace
from restride._optional import require

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_EXTRA_TYPES = re.compile(r"bfloat16|float8_")


class Progress(Protocol):
    total: int  # bytes

    def advance(self, nbytes: float) -> None: ...


class Request(NamedTuple):
    expression: str
    inputs: Mapping[str, str]  # FILE or FILE:NAME
    output: str
    memory: int
    each: Sequence[str] = ()
    dialect: str | None = None
    scheduler: str | None = None


def run(request: Request, progress: Progress) -> list[Result]:
    """Returns the arrays that the expression made."""
    expression = Expression(request.expression, request.dialect, request.inputs)
    if _EXTRA_TYPES.search(request.expression):
        require("ml_dtypes", "files")  # importing it teaches NumPy their names
    output = find_output(request.output)
    places = {name: find_input(text) for name, text in request.inputs.items()}
    verify = watch([place.path for place in places.values()])
    with ExitStack() as stack:
        inputs = open_inputs(places, stack)
        workspace = Workspace(output.path, request.scheduler is not None, verify)
        stack.callback(workspace.close)
        workers = stack.enter_context(closing(_workers(request)))
        job = _Job(expression, inputs, output, Context(workspace, workers, progress.advance))
        try:
            contents = job.each(request.each) if request.each else job.once()
            progress.total = job.nbytes
            output.format.write(output.path, contents, workspace)
        except OSError as error:
            if error.errno in _NO_ROOM or workspace.owns(error.filename):
                error.filename = str(output.path)
            raise
    return job.made


def _workers(request: Request) -> Workers:
    if request.scheduler is None:
        return Threads(request.memory)
    from restride._files.cluster import Cluster

    return Cluster(request.scheduler, request.memory)


class _Job:
    def __init__(
        self, expression: Expression, inputs: Mapping[str, Input], output: Place, context: Context
    ) -> None:
        self._expression, self._inputs, self._output = expression, inputs, output
        self._context = context
        self.made: list[Result] = []
        self.nbytes = 0

    def once(self) -> Contents:
        used = {name: x for name, x in self._inputs.items() if name in self._expression.names}
        members = {name: x.member() for name, x in used.items()}
        program = compile_program(self._expression, members, self._context.scratch)
        output = self._output
        own = [x for x in used.values() if contains(output.path, x.place.path)]
        given = {x.name if own else x.place.name for x in own or used.values()}
        name = output.name
        if not name and len(given) == 1 and not program.is_sequence:
            (name,) = given
        plain = program.keys or [f"arr_{i}" for i in range(len(program.outputs))]
        names = _numbered(name, program) if name else plain
        check_nothing_is_lost(output, own, names)
        self.made = self._results(program, members, names)
        if own and name == own[0].name and own[0].place.format is output.format:
            archive = own[0].archive
            if list(archive.names) == [name] and not program.is_sequence:
                # An array that is rewritten in place keeps how it is stored, as under --each.
                made = [self.made[0]._replace(name=name)]
                return Contents(made, archive.metadata, archive, {name: made}, named=True)
        named = program.is_sequence or output.name is not None or bool(own and name)
        return Contents(self.made, own[0].archive.metadata if own else {}, named=named)

    def each(self, patterns: Sequence[str]) -> Contents:
        variable, (place, archive) = self._checkpoint()
        path, _, format = self._output
        if format is npy or self._output.name:
            raise FileError(path, "--each writes a whole .npz, .safetensors or .zarr")
        for pattern in patterns:
            if not any(_matches(name, pattern) for name in archive.names):
                hint = listing(archive.names, pattern)
                raise FileError(place.path, f"no array matches {pattern!r}{hint}")
        extra = {n: x for n, x in self._inputs.items() if n != variable}
        check_nothing_is_lost(self._output, extra.values(), kept=place.path)
        others = {n: x.member() for n, x in extra.items()}
        programs: dict[Any, Program] = {}
        replaced: dict[str, list[Result]] = {}
        for name in archive.names:
            if any(_matches(name, pattern) for pattern in patterns):
                member = archive.member(name)
                members = {variable: member, **others}
                key = member.shape, member.dtype, member.fortran
                if key not in programs:
                    programs[key] = self._compile_for(name, members)
                program = programs[key]
                replaced[name] = self._results(program, members, _numbered(name, program))
                self.made += replaced[name]
        names = [r.name for r in self.made] + [n for n in archive.names if n not in replaced]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise FileError(path, f"two arrays would be named {twice[0]}")
        if format is place.format:
            self.nbytes += sum(archive.sizes.get(n, 0) for n in archive.names if n not in replaced)
            advance = self._context.advance
            return Contents(
                self.made, archive.metadata, archive, replaced, named=True, advance=advance
            )
        if format is npz and archive.metadata:
            warnings.warn(f".npz has no place for the metadata of {place.path}", stacklevel=1)
        results = []
        for name in archive.names:
            if name not in replaced:
                member = archive.member(name)
                replaced[name] = self._results(copy_program(member, "x"), {"x": member}, [name])
            results += replaced[name]
        return Contents(results, archive.metadata, named=True)

    def _checkpoint(self) -> tuple[str, Input]:
        found = [
            (name, x)
            for name, x in self._inputs.items()
            if x.place.name is None and list(x.archive.names) != [""]
        ]
        if len(found) != 1:
            raise ArgumentError(
                "--each needs exactly one input that is a whole .npz, .safetensors or Zarr group, "
                f"and there are {len(found)}"
            )
        if found[0][0] not in self._expression.names:
            raise ArgumentError(f"the expression does not use {found[0][0]}, the checkpoint")
        return found[0]

    def _compile_for(self, name: str, members: Mapping[str, Member]) -> Program:
        try:
            program = compile_program(self._expression, members, self._context.scratch)
        except Error as error:
            raise ArgumentError(f"{name}: {error}") from error
        if not program.outputs:
            raise ArgumentError(f"{name}: the expression gives no array for it")
        return program

    def _results(
        self, program: Program, members: Mapping[str, Member], names: list[str]
    ) -> list[Result]:
        pipeline = Pipeline(program, members, self._context)
        self.nbytes += pipeline.nbytes
        return pipeline.results(names)


def _numbered(name: str, program: Program) -> list[str]:
    parts = program.keys or range(len(program.outputs))
    return [f"{name}.{part}" for part in parts] if program.is_sequence else [name]


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)
