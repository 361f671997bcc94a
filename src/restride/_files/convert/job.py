"""One whole conversion: open the inputs, plan and check every move, then write the outputs."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from restride._errors import ArgumentError
from restride._files import folder, npy, npz, safetensors, zarr
from restride._files.convert.checks import Checker
from restride._files.convert.moves import Move, Planner
from restride._files.convert.recipe import Recipe, blaming
from restride._files.convert.report import Conversion, Header
from restride._files.convert.reverse import Tensors, plan_backwards
from restride._files.convert.scope import Scope
from restride._files.engine import Threads
from restride._files.formats import Place, find_input, find_output, fitting_metadata
from restride._files.inputs import close_files, metadata_of, open_archive, watch
from restride._files.losses import checked, is_output
from restride._files.meaning import merged
from restride._files.pipeline import Context, Pipeline, Progress, carried
from restride._files.store import Archive, Contents, FileError, Member, Result
from restride._files.unfinished import Workspace
from restride._support.dtypes import name_of


class Request(NamedTuple):
    recipe: Recipe
    inputs: Sequence[str]
    outputs: Sequence[str]
    reverse: bool
    dry_run: bool
    like: Sequence[str]
    config: Path | Mapping[str, Any] | None
    shard_size: int | None
    memory: int
    force: bool


def run(request: Request, progress: Progress) -> Conversion:
    places = [_find_checkpoint(text) for text in request.inputs]
    outputs = _find_outputs(request)
    swapped = [Place(zarr.swapped_for(x.path), None, zarr) for x in outputs if x.format is zarr]
    verify = _Verify(watch([*places, *swapped]))
    with ExitStack() as stack:
        archives = [open_archive(place, stack) for place in places]
        tensors = _tensors(archives)
        moves = _plan(request, tensors, stack)
        workers = stack.enter_context(closing(Threads(request.memory)))
        spaces = [stack.enter_context(Workspace(x.path, False, verify)) for x in outputs]
        contexts = [Context(space, workers, progress, request.force) for space in spaces]
        each = []
        for rank, (output, context) in enumerate(zip(outputs, contexts, strict=True)):
            results = [x for move in moves for x in _results(move, rank, tensors, context)]
            contents = _contents(output, results, archives, rank if len(places) > rank else 0)
            contents = contents._replace(advance=progress.advance, shard_size=request.shard_size)
            in_place = any(is_output(place.path, output) for place in places)
            each.append(
                checked(output, contents, tensors if in_place else (), request.force, False)
            )
        checker = Checker(tensors, contexts[0])
        for move in moves:
            with blaming(move.label):
                checker.check_copies(move)
                if move.undoes and not request.force:
                    checker.check_round_trip(move)
        old = [_header({n: x[rank] for n, x in tensors.items()}) for rank in range(len(places))]
        new = [_header({x.name: x for x in contents.results}) for contents in each]
        left_out = [name for x in each if x.folder for name in x.folder.left_out]
        if not request.dry_run:
            # Every output is whole before the first takes its place.
            for output, contents, space in zip(outputs, each, spaces, strict=True):
                stack.enter_context(output.format.writing(output.path, contents, space))
            close_files(archives)
            verify.for_the_last_time()
    return Conversion(moves, old, new, list(dict.fromkeys(left_out)))


class _Verify:
    """An output may replace an input, which must not then stop the next output."""

    def __init__(self, verify: Callable[[], None]) -> None:
        self._verify: Callable[[], None] | None = verify

    def __call__(self) -> None:
        if self._verify:
            self._verify()

    def for_the_last_time(self) -> None:
        self()
        self._verify = None


def _find_checkpoint(text: str) -> Place:
    place = find_input(text)
    if place.name is not None:
        raise FileError(text, "a recipe converts a whole checkpoint, not one array of it")
    return place


def _find_outputs(request: Request) -> list[Place]:
    outputs = [find_output(os.path.expanduser(x), may_be_folder=True) for x in request.outputs]
    real = [x.path.parent.resolve() / x.path.name for x in outputs]
    inputs = [Path(text).expanduser().resolve() for text in (*request.inputs, *request.like)]
    for i, (path, name, format) in enumerate(outputs):
        if format is npy or name:
            raise FileError(path, "a conversion writes a whole .safetensors, .npz, .zarr or folder")
        if request.shard_size and format is not folder:
            raise FileError(path, "--max-shard-size is for an output that is a model folder")
        if any(real[i].is_relative_to(other) for j, other in enumerate(real) if j != i):
            raise FileError(path, "it is given twice, or lies inside another output")
        if any(real[i] in other.parents for other in inputs):
            raise FileError(path, "an input is inside it, so it is not replaced")
    return outputs


def _tensors(archives: Sequence[Archive]) -> dict[str, list[Member]]:
    first = archives[0]
    if list(first.names) == [""]:
        raise FileError(first.path, "it is one array with no name; use restride run for it")
    for other in archives[1:]:
        for a, b in (first, other), (other, first):
            if missing := set(a.names).difference(b.names):
                raise FileError(b.path, f"it has no {min(missing)}, which is in {a.path}")
    return {name: [archive.member(name) for archive in archives] for name in first.names}


def _plan(request: Request, tensors: Tensors, stack: ExitStack) -> list[Move]:
    ranks = len(request.inputs), len(request.outputs)
    ranks_in, ranks_out = ranks[::-1] if request.reverse else ranks
    config = request.config
    if config is None:
        paths = [Path(text).expanduser() for text in (request.inputs[0], *request.like[:1])]
        beside = [(path if path.is_dir() else path.parent) / "config.json" for path in paths]
        config = next((path for path in beside if path.exists()), beside[0])
    planner = Planner(request.recipe, Scope(request.recipe, config, ranks_out), ranks_in, ranks_out)
    if not request.reverse:
        return planner.plan(tensors)
    if len(request.like) not in (0, ranks_in):
        raise ArgumentError(f"--like is needed once for each output, which is {ranks_in} times")
    originals = [_open_original(text, stack) for text in request.like]
    return plan_backwards(planner, tensors, _tensors(originals) if originals else None)


def _open_original(text: str, stack: ExitStack) -> Archive:
    path = Path(text).expanduser()
    if (
        path.suffix.lower() != ".json"
        and (place := _find_checkpoint(text)).format is not safetensors
    ):
        return open_archive(place, stack)
    return safetensors.Reader(path, header_only=True)


def _results(move: Move, rank: int, tensors: Tensors, context: Context) -> list[Result]:
    """What a move gives to one output."""
    members = {label: tensors[name][at] for label, (name, at) in move.sources.items()}
    wanted = {name: output for (name, at), output in move.targets.items() if at == rank}
    with blaming(move.label):
        if move.program is None:
            return [carried(name, next(iter(members.values())), context) for name in wanted]
        program = move.program._replace(
            outputs=tuple([move.program.outputs[i] for i in wanted.values()]),
            lineages=[move.program.lineages[i] for i in wanted.values()],
        )
        return Pipeline(program, members, context).results(list(wanted))


def _contents(
    output: Place, results: Sequence[Result], archives: Sequence[Archive], rank: int
) -> Contents:
    """Input number `rank` gives its other files, and has the last word on the metadata."""
    if output.format is not zarr:
        for result in results:
            (npy if output.format is npz else safetensors).check_fits(output.path, result)
    own = archives[rank]
    metadata = fitting_metadata(output, merged(map(metadata_of, [own, *archives])))
    source = own if isinstance(own, folder.Reader) and output.format is folder else None
    return Contents(results, metadata, named=True, folder=source)


def _header(tensors: Mapping[str, Member | Result]) -> Header:
    return {name: (x.shape, name_of(x.dtype)) for name, x in tensors.items()}
