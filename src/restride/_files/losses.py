"""Finding what the replacement of an output would destroy."""

import filecmp
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from restride._files import folder, npy, npz, zarr
from restride._files.formats import Place, format_of
from restride._files.inputs import Input, open_archive
from restride._files.store import Contents, FileError
from restride._files.trees import entries

_LISTED = 3


def is_output(path: Path, output: Place) -> bool:
    return output.path.exists() and path.samefile(output.path)


def rewritten(output: Place, sources: Iterable[Input]) -> set[str]:
    """The array of the output that the results are made from, which they may replace under any
    names. Empty if there are several, since the results may not hold all of them."""
    names, real = set(), Path(os.path.realpath(output.path))
    for x in sources:
        array = Path(os.path.realpath(x.place.path / x.name))
        if is_output(x.place.path, output):
            names.add(x.name)
        elif x.place.format is zarr and array.is_relative_to(real):
            names.add("/".join(array.relative_to(real).parts))
    return names if len(names) == 1 else set()


def checked(
    output: Place, contents: Contents, replaced: Collection[str], force: bool, hint: bool = True
) -> Contents:
    """Refuses to lose anything, unless `force`. A `hint` says how `restride run` keeps more."""
    if output.format is folder and output.path.exists():
        path, source = output.path.resolve(), contents.folder
        if entries(path) and not any(map(folder.is_weights, entries(path))):
            raise FileError(
                output.path, "it is a folder with no model in it, so it is not replaced"
            )
        if source and path in source.path.resolve().parents:
            raise FileError(output.path, "the input is inside it, so it is not replaced")
    problem = _loss(output, contents, replaced, hint)
    if problem and not force:
        raise FileError(output.path, f"{problem}; --force replaces all of it")
    return contents._replace(wipes=problem is not None)


def left_out_note(names: Sequence[str]) -> str:
    """A line for the summary, or nothing."""
    return f"not copied, as they hold the old weights: {_some(names)}\n" if names else ""


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED)


def _lost_files(path: Path, source: folder.Reader | None) -> Iterator[str]:
    """The files of a model folder, apart from its weights, that would be gone or changed."""
    weights = folder.Reader(path).weights if folder.weights_in(path) else set()
    copied = set(source.side_files(path)) if source else set()
    for entry in entries(path):
        if source is None or Path(entry.name) not in copied:
            yield from [entry.name] * (entry.name not in weights)
        elif not entry.samefile(source.path / entry.name):
            for file in [entry, *entry.rglob("*")]:
                new = source.path / file.relative_to(path)
                if file.is_file() and not (new.is_file() and filecmp.cmp(file, new, False)):
                    yield str(file.relative_to(path))


def _loss(output: Place, contents: Contents, replaced: Collection[str], hint: bool) -> str | None:
    """What is in the output's place and would be gone, but for the arrays in `replaced`."""
    path = output.path
    if output.format is folder and path.exists():
        try:
            if files := list(_lost_files(path, contents.folder)):
                return f"replacing the folder would delete or change {_some(files)}"
        except (FileError, FileNotFoundError) as error:
            return f"what it holds cannot be told ({error})"
        if not entries(path):
            return None
    elif not (zarr.is_store(path) or (path.is_file() and path.stat().st_size)):
        return None
    if contents.is_bare and zarr.is_group(path):
        return f"one array would delete this group; to add it to the group, write {path}/NAME"
    with ExitStack() as stack:
        try:
            old = open_archive(Place(path, None, format_of(path)), stack)
        except FileError as error:
            is_one_array = output.format is npy
            return None if is_one_array else f"what it holds cannot be told ({error})"
        names = list(old.names)
        is_base = contents.base is not None and is_output(contents.base.path, output)
        if isinstance(old, npz.Reader) and not is_base:
            names += [info.filename for info in old.others if not info.is_dir()]
    is_lone = output.format is npy or (output.format is zarr and contents.is_bare)
    held = {*replaced, *([""] if is_lone else contents.names)}
    lost = [name or "unnamed" for name in names if name not in held]
    if not lost:
        return None
    keep = f"write {path}/NAME" if zarr.is_group(path) else "use --each on the whole file"
    arrays = f"{len(lost)} other array{'s' * (len(lost) > 1)} ({_some(lost)})"
    return f"replacing it would drop its {arrays}" + f"; to keep the rest, {keep}" * hint
