"""One whole run: open the inputs, trace, check everything that can be checked, then write."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any, NamedTuple

from restride._errors import ArgumentError, Error
from restride._files import folder, npy, safetensors, zarr
from restride._files.choices import Choices, matches
from restride._files.engine import Threads, Workers
from restride._files.formats import Place, find_input, find_output, fitting_metadata
from restride._files.inputs import Input, close_files, listing, metadata_of, open_inputs, watch
from restride._files.losses import checked, is_output, rewritten
from restride._files.meaning import merged
from restride._files.pipeline import (
    Context,
    FilePlan,
    Pipeline,
    Progress,
    carried,
    compile_program,
    load_types_named_in,
)
from restride._files.store import Archive, Contents, FileError, Member, Result
from restride._files.unfinished import Workspace
from restride._frontend.expressions import Expression


class Request(NamedTuple):
    expression: str
    inputs: Mapping[str, str]  # FILE or FILE:NAME
    output: str
    memory: int
    each: Sequence[str] = ()
    dialect: str | None = None
    scheduler: str | None = None
    choices: Choices = Choices()
    force: bool = False
    shard_size: int | None = None


def run(request: Request, show: Callable[[float, int], None]) -> tuple[list[Result], list[str]]:
    """Returns the arrays that the expression made, and the files of a model folder that were not
    copied. `show` is told the bytes done, and their total."""
    expression = Expression(request.expression, request.dialect, request.inputs)
    load_types_named_in(request.expression)
    places = {name: find_input(text) for name, text in request.inputs.items()}
    from_folder = any(place.format is folder for place in places.values())
    to_folder = bool(request.each) and (from_folder or request.output.endswith(("/", os.sep)))
    output = find_output(request.output, may_be_folder=to_folder)
    if request.shard_size and output.format is not folder:
        raise FileError(output.path, "--max-shard-size is for an output that is a model folder")
    watched = list(places.values())
    if output.format is zarr:  # arrays added to it during the run would be lost in the swap
        watched.append(Place(zarr.swapped_for(output.path), None, zarr))
    elif request.choices.chunks or request.choices.shards:
        raise FileError(output.path, "only Zarr has chunks and shards")
    elif request.choices.axes and output.format not in (safetensors, folder):
        raise FileError(output.path, f"{output.path.suffix} has no place for the names of axes")
    verify = watch(watched)
    with ExitStack() as stack:
        inputs = open_inputs(places, stack)
        workspace = stack.enter_context(Workspace(output.path, bool(request.scheduler), verify))
        workers, progress = stack.enter_context(closing(_workers(request))), Progress(show)
        context = Context(workspace, workers, progress, request.force)
        job = _Job(request, expression, inputs, output, context)
        contents = job.each(request.each) if request.each else job.once()
        left_out = contents.folder.left_out if contents.folder else []
        with output.format.writing(output.path, contents, workspace):
            close_files(x.archive for x in inputs.values())
            return job.made, left_out


def _workers(request: Request) -> Workers:
    if request.scheduler is None:
        return Threads(request.memory)
    from restride._files.cluster import Cluster

    return Cluster(request.scheduler, request.memory)


class _Job:
    def __init__(
        self,
        request: Request,
        expression: Expression,
        inputs: Mapping[str, Input],
        output: Place,
        context: Context,
    ) -> None:
        self._expression, self._inputs, self._output = expression, inputs, output
        self._context, self._choices, self._force = context, request.choices, request.force
        self.made: list[Result] = []
        self._shard_size = request.shard_size

    def once(self) -> Contents:
        output = self._output
        used = {name: x for name, x in self._inputs.items() if name in self._expression.names}
        own = [x for x in used.values() if is_output(x.place.path, output)]
        # An input that is also the output comes first, so that its attributes and storage count.
        used = dict(sorted(used.items(), key=lambda item: item[1] not in own))
        members = {name: x.member() for name, x in used.items()}
        program = compile_program(self._expression, members, self._context.scratch)
        given = {x.name if own else x.place.name for x in own or used.values()}
        name = output.name
        if not name and len(given) == 1 and not program.is_sequence:
            (name,) = given
        plain = program.keys or [f"arr_{i}" for i in range(len(program.outputs))]
        self.made = self._results(program, members, _numbered(name, program) if name else plain)
        self._choices.check_all_apply([result.name for result in self.made])
        named = program.is_sequence or output.name is not None or bool(own and name)
        sources = [x for n, x in used.items() if any(n in y.sources for y in program.lineages)]
        archives = [x.archive for x in own + sources]
        if output.format is zarr and not named:  # a group's attributes are not its array's
            archives = [x for x in archives if not isinstance(x, zarr.Reader)]
        contents = Contents(self.made, self._metadata(x.metadata for x in archives), named=named)
        replaced = rewritten(output, sources)
        if own and own[0].place.format is output.format and output.format is not zarr:
            archive = own[0].archive
            if set(archive.names) == replaced:  # it keeps how it is stored, as under --each
                contents = contents._replace(base=archive, replaced={own[0].name: self.made})
        return self._checked(contents, replaced)

    def each(self, patterns: Sequence[str]) -> Contents:
        variable, (place, archive) = self._checkpoint()
        path, _, format = self._output
        if format is npy or self._output.name:
            raise FileError(path, "--each writes a whole .npz, .safetensors, .zarr or model folder")
        for pattern in patterns:
            if not any(matches(name, pattern) for name in archive.names):
                hint = listing(archive.names, pattern)
                raise FileError(place.path, f"no array matches {pattern!r}{hint}")
        others = {n: x.member() for n, x in self._inputs.items() if n != variable}
        programs: dict[Any, FilePlan] = {}
        replaced: dict[str, list[Result]] = {}
        for name in archive.names:
            if any(matches(name, pattern) for pattern in patterns):
                member = archive.member(name)
                members = {variable: member, **others}
                try:
                    key = member.shape, member.dtype, member.strides, bool(member.axes)
                    if key not in programs:
                        programs[key] = self._compile(members)
                    names = _numbered(name, programs[key])
                    replaced[name] = self._results(programs[key], members, names)
                except Error as error:
                    raise ArgumentError(f"{name}: {error}") from error
                self.made += replaced[name]
        self._choices.check_all_apply([result.name for result in self.made])
        names = [r.name for r in self.made] + [n for n in archive.names if n not in replaced]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise FileError(path, f"two arrays would be named {twice[0]}")
        progress = self._context.progress
        if format is place.format and format is not folder:
            progress.total += sum(
                archive.sizes.get(n, 0) for n in archive.names if n not in replaced
            )
            metadata = self._metadata([archive.metadata])
            contents = Contents(self.made, metadata, archive, replaced, named=True)
        else:
            contents = self._converted(archive, replaced)
        source = archive if format is place.format is folder else None
        contents = contents._replace(
            advance=progress.advance, folder=source, shard_size=self._shard_size
        )
        return self._checked(contents, replaced if is_output(place.path, self._output) else ())

    def _converted(self, archive: Archive, replaced: Mapping[str, list[Result]]) -> Contents:
        """A whole checkpoint, for another format."""
        results = []
        for name in archive.names:
            if name in replaced:
                results += replaced[name]
            else:
                results.append(
                    carried(name, archive.member(name), self._context, self._choices.dropped)
                )
        return Contents(results, self._metadata([metadata_of(archive)]), named=True)

    def _metadata(self, tables: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        kept = fitting_metadata(self._output, merged(tables))
        return {key: value for key, value in kept.items() if key not in self._choices.dropped}

    def _checked(self, contents: Contents, replaced: Iterable[str]) -> Contents:
        return checked(self._output, contents, set(replaced), self._force)

    def _checkpoint(self) -> tuple[str, Input]:
        found = [
            (name, x)
            for name, x in self._inputs.items()
            if x.place.name is None and list(x.archive.names) != [""]
        ]
        if len(found) != 1:
            raise ArgumentError(
                "--each needs exactly one input that is a whole checkpoint or group, "
                f"and there are {len(found)}"
            )
        if found[0][0] not in self._expression.names:
            raise ArgumentError(f"the expression does not use {found[0][0]}, the checkpoint")
        return found[0]

    def _compile(self, members: Mapping[str, Member]) -> FilePlan:
        program = compile_program(self._expression, members, self._context.scratch)
        if not program.outputs:
            raise ArgumentError("the expression gives no array for it")
        return program

    def _results(
        self, program: FilePlan, members: Mapping[str, Member], names: list[str]
    ) -> list[Result]:
        results = Pipeline(program, members, self._context).results(names, self._choices.dropped)
        return [self._choices.apply(result) for result in results]


def _numbered(name: str, program: FilePlan) -> list[str]:
    parts = program.keys or range(len(program.outputs))
    return [f"{name}.{part}" for part in parts] if program.is_sequence else [name]
