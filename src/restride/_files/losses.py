"""Finding what the replacement of an output would destroy."""

import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

from restride._files import npy, npz, zarr
from restride._files.formats import Place, format_of
from restride._files.inputs import Input, open_inputs
from restride._files.store import Contents, FileError

_LISTED = 3


def is_output(path: Path, output: Place) -> bool:
    return output.path.exists() and path.samefile(output.path)


def rewritten(output: Place, sources: Iterable[Input]) -> set[str]:
    """The output's own array that the results are made from. They take its place, whatever their
    names. Of several arrays, nothing says that the results hold each."""
    names, real = set(), Path(os.path.realpath(output.path))
    for x in sources:
        array = Path(os.path.realpath(x.place.path / x.name))
        if is_output(x.place.path, output):
            names.add(x.name)
        elif x.place.format is zarr and array.is_relative_to(real):
            names.add("/".join(array.relative_to(real).parts))
    return names if len(names) == 1 else set()


def loss(output: Place, contents: Contents, replaced: Collection[str]) -> str | None:
    """What is in the output's place and would be gone, but for the arrays in `replaced`."""
    path = output.path
    if not (zarr.is_store(path) or (path.is_file() and path.stat().st_size)):
        return None
    if contents.is_bare and zarr.is_group(path):
        return f"one array would delete this group; to add it to the group, write {path}/NAME"
    with ExitStack() as stack:
        try:
            old = open_inputs({"": Place(path, None, format_of(path))}, stack)[""].archive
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
    shown = ", ".join(lost[:_LISTED]) + ", ..." * (len(lost) > _LISTED)
    keep = f"write {path}/NAME" if zarr.is_group(path) else "use --each on the whole file"
    return (
        f"replacing it would drop its {len(lost)} other array{'s' * (len(lost) > 1)} ({shown}); "
        f"to keep the rest, {keep}"
    )
