"""Copying to a new store every part of an old one that the results do not replace."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath

from restride._files.store import FileError
from restride._files.trees import Carrier, entries
from restride._files.zarr.folders import METADATA, is_arrays_own, is_consolidated, is_group
from restride._support.atomic import inherit


class Layer:
    """The store `source`, whose place is `at`, on its way to `folder`, which will be `final`.

    Folders on the way to a change are made anew, even where they were links, so that nothing is
    written into a file that the old store or another one still has.
    """

    def __init__(
        self,
        source: Path,
        at: PurePosixPath,
        folder: Path,
        final: Path,
        removed: Collection[PurePosixPath],
        written: Collection[PurePosixPath],
        skipped: PurePosixPath | None = None,
    ) -> None:
        """`removed` arrays leave only their side files. All of `skipped` is left out."""
        self._source, self._at, self._folder, self._final = source, at, folder, final
        self._removed, self._skipped = set(removed), skipped
        changed = {*removed, *written, *([skipped] if skipped else [])}
        self._opened = {each for place in changed for each in (place, *place.parents)}
        gone = [source.resolve() / place.relative_to(at) for place in changed]
        self._carrier = Carrier(source, final, [path for path in gone if path.exists()])
        self.consolidated: list[Path] = []  # new groups whose copy of the metadata is now old

    def _old(self, place: PurePosixPath) -> Path:
        return self._source / place.relative_to(self._at)

    def _new(self, place: PurePosixPath) -> Path:
        return self._folder / place.relative_to(self._at)

    def carry(self) -> None:
        if self._at != self._skipped:
            self._open(self._at, None)

    def _open(self, place: PurePosixPath, array: PurePosixPath | None) -> None:
        """`array` is the removed one that this folder belongs to."""
        array = place if place in self._removed else array
        in_group = array is None and is_group(self._old(place))
        if in_group and is_consolidated(self._old(place)):
            self.consolidated.append(self._new(place))
        for old in entries(self._old(place)):
            inner, new = place / old.name, self._new(place / old.name)
            is_own = array is not None and is_arrays_own(str(inner.relative_to(array)))
            if inner == self._skipped or (is_own and not old.is_dir()):
                continue
            if is_own or (inner in self._opened and old.is_dir()):
                self._open(inner, array if is_own else None)
            elif inner in self._opened:
                raise FileError(old, "this file is where an array would go")
            elif not os.path.lexists(new):
                self._add(old, new, is_private=in_group and old.name in METADATA)
            elif old.is_symlink() or (old.is_file() and not new.is_dir()):
                continue  # the input has one of this name, which replaces it
            elif old.is_dir() and new.is_dir():
                self._open(inner, None)
            else:
                raise FileError(old, "the output has something else of this name")

    def _add(self, old: Path, new: Path, is_private: bool) -> None:
        if not new.parent.resolve().is_relative_to(self._folder.resolve()):
            raise FileError(old, "the output has a link in place of its folder")
        new.parent.mkdir(parents=True, exist_ok=True)
        if is_private:
            new.write_bytes(old.read_bytes())
        else:
            self._carrier.carry(old, new)

    def finish(self, origins: Mapping[PurePosixPath, PurePosixPath]) -> None:
        """Each new file gets the mode and the owner of the file that it replaces.

        `origins` has each new array's place, with the place of the array that it comes from.
        """
        is_replaced = self._source == self._final
        self._carrier.finish()
        if not is_replaced and self._final.exists():
            return  # the replaced file's mode and owner are kept
        for place, origin in origins.items():
            if self._old(origin).is_dir():
                _inherit_array(self._old(origin), self._new(place), is_replaced)
        for place in sorted({*self._opened, self._at}, reverse=True):
            if not place.is_relative_to(self._at):
                continue
            old, new = self._old(place), self._new(place)
            if old.is_dir() and new.is_dir() and new.resolve() == new:
                for name in METADATA:
                    if (old / name).is_file() and (new / name).is_file():
                        inherit(old / name, new / name, is_replaced)
                inherit(old, new, is_replaced)


def _inherit_array(old: Path, new: Path, strict: bool) -> None:
    """A chunk that the old array lacks is treated as its metadata was."""
    marker = next((old / name for name in METADATA if (old / name).is_file()), None)
    if marker is None:
        return
    for parent, _, names in os.walk(new, topdown=False):
        within = Path(parent).relative_to(new)
        for name in names:
            if is_arrays_own((within / name).as_posix()):
                twin = old / within / name
                inherit(twin if twin.is_file() else marker, Path(parent, name), strict)
        if within == Path() or is_arrays_own(within.as_posix()):
            inherit(old / within if (old / within).is_dir() else old, Path(parent), strict)
