"""One whole run: open the inputs, trace, check everything that can be checked, then write."""

import errno
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from restride._errors import ArgumentError, Error
from restride._evaluate import Expression
from restride._files import npy, npz, zarr
from restride._files.engine import Threads, Workers
from restride._files.formats import Place, find_input, find_output
from restride._files.pipeline import Context, Pipeline, Program, compile_program, copy_program
from restride._files.store import Archive, Contents, FileError, Member, Result
from restride._files.unfinished import Workspace

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LISTED = 5  # names in a message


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


class _Input(NamedTuple):
    place: Place
    archive: Archive

    @property
    def name(self) -> str:
        """The one array that it stands for."""
        (path, name, _), names = self.place, self.archive.names
        if name is None and len(names) == 1:
            return names[0]
        if name is None:
            how = f"name one, as {path}:{names[0]}, or use --each" if names else "it is empty"
            raise FileError(path, f"it holds {len(names)} arrays; {how}")
        if name not in names or not name:
            raise FileError(path, f"it has no array {name!r}{_listing(names, name)}")
        return name


def run(request: Request, progress: Progress) -> list[Result]:
    """Returns the arrays that the expression made."""
    expression = Expression(request.expression, request.dialect, request.inputs)
    output = find_output(request.output)
    places = {name: find_input(text) for name, text in request.inputs.items()}
    stamps = {place.path: _stamp(place.path) for place in places.values()}
    if output.name and output.path.exists():
        _check_only_one_is_replaced(output)
    with ExitStack() as stack:
        inputs = _open(places, stack)
        workspace = Workspace(output.path, request.scheduler is not None, partial(_check, stamps))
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


def _open(places: Mapping[str, Place], stack: ExitStack) -> dict[str, _Input]:
    archives: dict[Path, Archive] = {}
    for path, _, format in places.values():
        if path not in archives:
            archives[path] = reader = format.Reader(path)
            if format is npz:
                stack.callback(reader.close)
            elif format is zarr:
                stack.enter_context(zarr.limited())
    return {name: _Input(place, archives[place.path]) for name, place in places.items()}


def _workers(request: Request) -> Workers:
    if request.scheduler is None:
        return Threads(request.memory)
    from restride._files.cluster import Cluster

    return Cluster(request.scheduler, request.memory)


class _Job:
    def __init__(
        self, expression: Expression, inputs: Mapping[str, _Input], output: Place, context: Context
    ) -> None:
        self._expression, self._inputs, self._output = expression, inputs, output
        self._context = context
        self.made: list[Result] = []
        self.nbytes = 0

    def once(self) -> Contents:
        members = {name: x.archive.member(x.name) for name, x in self._inputs.items()}
        program = compile_program(self._expression, members, self._context.scratch)
        own = [x for x in self._inputs.values() if _contains(self._output.path, x.place.path)]
        for x in own:
            self._check_nothing_is_lost(x, own)
        given = [x.name if own else x.place.name for x in own or self._inputs.values()]
        name = self._output.name or (given[0] if len(given) == 1 else None)
        if program.is_sequence and not self._output.name:
            name = None
        plain = program.keys or [f"arr_{i}" for i in range(len(program.outputs))]
        names = _numbered(name, program) if name else plain
        self.made = self._results(program, members, names)
        named = program.is_sequence or self._output.name is not None or bool(own and name)
        return Contents(self.made, own[0].archive.metadata if own else {}, named=named)

    def _check_nothing_is_lost(self, x: _Input, own: Sequence[_Input]) -> None:
        path = self._output.path
        if not x.place.path.samefile(path):
            raise FileError(path, f"replacing it would delete all that lies beside {x.place.path}")
        others = set(x.archive.names) - {other.name for other in own}
        if others:
            raise FileError(
                path,
                f"replacing it would drop its {len(others)} other arrays; to keep them, "
                f"give the whole file as the input, with --each {x.name!r}",
            )

    def each(self, patterns: Sequence[str]) -> Contents:
        variable, (place, archive) = self._checkpoint()
        path, _, format = self._output
        if format is npy or self._output.name:
            raise FileError(path, "--each writes a whole .npz, .safetensors or .zarr")
        if _contains(path, place.path) and not path.samefile(place.path):
            raise FileError(path, f"replacing it would delete all that lies beside {place.path}")
        for pattern in patterns:
            if not any(_matches(name, pattern) for name in archive.names):
                listing = _listing(archive.names, pattern)
                raise FileError(place.path, f"no array matches {pattern!r}{listing}")
        others = {n: x.archive.member(x.name) for n, x in self._inputs.items() if n != variable}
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
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise FileError(path, f"two arrays would be named {twice}")
        if format is place.format:
            self.nbytes += sum(archive.sizes.get(n, 0) for n in archive.names if n not in replaced)
            advance = self._context.advance
            return Contents(self.made, archive.metadata, archive, replaced, True, advance)
        if format is npz and archive.metadata:
            warnings.warn(f".npz has no place for the metadata of {place.path}", stacklevel=1)
        results = []
        for name in archive.names:
            if name not in replaced:
                member = archive.member(name)
                replaced[name] = self._results(copy_program(member, "x"), {"x": member}, [name])
            results += replaced[name]
        return Contents(results, archive.metadata, named=True)

    def _checkpoint(self) -> tuple[str, _Input]:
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


def _contains(outer: Path, inner: Path) -> bool:
    return Path(os.path.realpath(inner)).is_relative_to(os.path.realpath(outer))


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return (
        (status.st_ino,) if path.is_dir() else (status.st_ino, status.st_size, status.st_mtime_ns)
    )


def _check(stamps: Mapping[Path, tuple[int, ...]]) -> None:
    for path, stamp in stamps.items():
        if _stamp(path) != stamp:
            raise FileError(path, "it changed while it was being read")


def _check_only_one_is_replaced(output: Place) -> None:
    """FILE:NAME can be mistaken for adding an array to a file."""
    others: set[str] = set()
    with ExitStack() as stack, suppress(Error):  # what cannot be read has no arrays to lose
        others = set(_open({"": output}, stack)[""].archive.names) - {output.name}
        others = {name for name in others if name.rpartition(".")[0] != output.name}
    if others:
        raise FileError(output.path, f"replacing it would drop its {len(others)} other arrays")


def _listing(names: Sequence[str], wanted: str) -> str:
    from difflib import get_close_matches

    if list(names) == [""]:
        return "; it is one array, with no name"
    shown = get_close_matches(wanted, names, _LISTED, 0)
    return f"; it has {', '.join(shown) or 'none'}{', ...' * (len(names) > len(shown))}"
