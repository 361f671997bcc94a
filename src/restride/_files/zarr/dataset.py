"""Refusing a change after which a group's description of its axes would no longer hold.

xarray opens a group only if every axis has a name, and each name has one length.
"""

from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from restride._files.store import FileError, Names, Result
from restride._files.zarr.labels import axes_of, image_paths
from restride._files.zarr.reader import Reader
from restride._graph.lineage import stays_in_place
from restride._plan.box import Shape

_HOW = "name the axes with --axes"


class _Array(NamedTuple):
    shape: Shape
    axes: Names | None

    @property
    def is_named(self) -> bool:
        return not self.shape or bool(self.axes and all(self.axes))


_Arrays = Mapping[PurePosixPath, _Array]


def arrays_of(store: Reader, place: PurePosixPath) -> dict[PurePosixPath, _Array]:
    return {place / name: _Array(x.shape, axes_of(x)) for name, x in store.arrays.items()}


def settle_names(
    path: Path,
    results: Mapping[PurePosixPath, Result],
    before: _Arrays,
    removed: Collection[PurePosixPath],
    version: int,
) -> dict[PurePosixPath, Result]:
    """Checks the results' names against the arrays that the store had. Returns them as written."""
    new = {place: _Array(result.shape, result.axes) for place, result in results.items()}
    after = {place: x for place, x in before.items() if place not in removed} | new
    old_lengths, new_lengths = _Lengths(before), _Lengths(after)
    datasets: dict[PurePosixPath, bool] = {}  # whether a group's arrays all had names
    for place, x in before.items():
        datasets[place.parent] = x.is_named and datasets.get(place.parent, True)
    named = {place.parent for place, x in before.items() if x.axes is not None}
    settled = dict(results)
    for place, result in results.items():
        group, label = place.parent, result.name or "the result"
        in_dataset = bool(place.name) and group in named and datasets[group]
        if place.name and group not in datasets:  # a new group is a dataset if its input was
            model = result.model
            in_dataset = bool(result.axes and model and model.axes and all(model.axes))
        is_partial = bool(result.axes and any(result.axes))  # Zarr 2 cannot leave a name out
        if not new[place].is_named and (in_dataset or (version == 2 and is_partial)):
            shown = ",".join(name or "?" for name in result.axes or [None] * len(result.shape))
            raise FileError(
                path,
                f"{label} has axes without a name ({shown}), so xarray could not open the store; "
                f"{_HOW}",
            )
        if in_dataset and not result.shape:
            settled[place] = result._replace(axes=())
        for name, length in zip(result.axes or (), result.shape, strict=False):
            if place.name and name and len(old_lengths.around(group, name)) <= 1:
                for other, where in new_lengths.around(group, name).items():
                    if other != length:
                        raise FileError(
                            path,
                            f"axis {name} would have length {length} in {label} and {other} in "
                            f"{where}, so xarray could not open the store; {_HOW}",
                        )
    return settled


class _Lengths:
    def __init__(self, arrays: _Arrays) -> None:
        self._found: dict[str | None, dict[PurePosixPath, dict[int, PurePosixPath]]] = {}
        for place, x in arrays.items():
            for name, length in zip(x.axes or (), x.shape, strict=False):
                self._found.setdefault(name, {}).setdefault(place.parent, {})[length] = place

    def around(self, group: PurePosixPath, name: str) -> dict[int, PurePosixPath]:
        """Each length that the name has, with an array that has it. A group inherits the axes of
        the groups above it."""
        return {
            length: place
            for other, lengths in self._found.get(name, {}).items()
            if other.is_relative_to(group) or group.is_relative_to(other)
            for length, place in lengths.items()
        }


def check_images(
    path: Path,
    store: Reader,
    place: PurePosixPath,
    results: Mapping[PurePosixPath, Result],
    removed: Collection[PurePosixPath],
) -> None:
    """OME-Zarr keeps an image's axes in the attributes of the group above it."""
    for name, group in store.groups.items():
        for image in image_paths(group.attrs):
            where, old = place / name / image, store.arrays.get(str(PurePosixPath(name, image)))
            if old is None or where not in removed:
                continue
            new = results.get(where)
            if new and len(new.shape) == old.ndim and stays_in_place(new.follows):
                continue
            raise FileError(
                path,
                f"the OME-Zarr multiscales of its group describe the axes of {where}, and would be "
                "wrong; write that array to a store of its own",
            )
