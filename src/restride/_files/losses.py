"""Refusing an output whose replacement would destroy what the user meant to keep."""

import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from restride._errors import Error
from restride._files import zarr
from restride._files.formats import Place
from restride._files.inputs import Input, open_inputs
from restride._files.store import FileError


def contains(outer: Path, inner: Path) -> bool:
    return Path(os.path.realpath(inner)).is_relative_to(os.path.realpath(outer))


def check_nothing_is_lost(
    output: Place, inputs: Iterable[Input], written: Collection[str] = (), kept: Path | None = None
) -> None:
    """`written` names the results. All the arrays of the file `kept` are carried over."""
    path = output.path
    own = [x for x in inputs if contains(path, x.place.path)]
    is_kept = kept is not None and contains(path, kept)
    for inner in [x.place.path for x in own] + ([kept] if kept and is_kept else []):
        if not inner.samefile(path):
            raise FileError(path, f"replacing it would delete all that lies beside {inner}")
    if own and not is_kept and (others := set(own[0].archive.names) - {x.name for x in own}):
        raise FileError(
            path,
            f"replacing it would drop its {len(others)} other arrays; to keep them, "
            f"give the whole file as the input, with --each {own[0].name!r}",
        )
    if output.name and path.exists():
        _check_only_one_is_replaced(output, written)
    if output.format is zarr and (group := zarr.consolidating_parent(path)):
        raise FileError(
            path,
            f"the consolidated metadata of {group} would then be wrong; write elsewhere, "
            "or give that group as the input and the output, with --each",
        )


def _check_only_one_is_replaced(output: Place, written: Collection[str]) -> None:
    """FILE:NAME can be mistaken for adding an array to a file."""
    names: set[str] = set()
    with ExitStack() as stack, suppress(Error):  # what cannot be read has no arrays to lose
        names = set(open_inputs({"": output}, stack)[""].archive.names)
    # An earlier run may have cut it into more pieces.
    others = [
        name
        for name in names.difference(written, [output.name])
        if not (name.startswith(f"{output.name}.") and name[len(f"{output.name}.") :].isdigit())
    ]
    if others:
        raise FileError(output.path, f"replacing it would drop its {len(others)} other arrays")
