"""A run's open input files."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from difflib import get_close_matches
from typing import Any, NamedTuple, cast

from restride._files import folder, npz, zarr
from restride._files.formats import Place
from restride._files.meaning import merged
from restride._files.store import Archive, FileError, Member
from restride._files.trees import entries, stamp

_LISTED = 5  # names in a message


class Input(NamedTuple):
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
            raise FileError(path, f"it has no array {name!r}{listing(names, name)}")
        return name

    def member(self) -> Member:
        return self.archive.member(self.name)


def open_archive(place: Place, stack: ExitStack) -> Archive:
    reader = place.format.Reader(place.path)
    if place.format is npz:
        stack.callback(reader.close)
    elif place.format is zarr:
        stack.enter_context(zarr.limited())
    return cast(Archive, reader)


def close_files(archives: Iterable[Archive]) -> None:
    """For when all has been read. Windows cannot replace a file that is open."""
    for archive in archives:
        if isinstance(archive, npz.Reader):
            archive.close()


def open_inputs(places: Mapping[str, Place], stack: ExitStack) -> dict[str, Input]:
    by_path = {place.path: place for place in places.values()}
    archives = {path: open_archive(place, stack) for path, place in by_path.items()}
    return {name: Input(place, archives[place.path]) for name, place in places.items()}


def watch(places: Iterable[Place]) -> Callable[[], None]:
    """A check that the files are still as they are now. Other arrays of a Zarr group may change."""
    paths = []
    for path, name, format in places:
        if format is folder:  # an output may be made inside it
            paths += [entry for entry in entries(path) if not entry.is_dir()]
        else:
            paths.append(path / name if name and zarr.is_store(path / name) else path)
    stamps = {path: stamp(path) for path in paths}

    def verify() -> None:
        for path, before in stamps.items():
            if stamp(path) != before:
                raise FileError(path, "it changed while it was being read")

    return verify


def metadata_of(archive: Archive) -> dict[str, Any]:
    """For a format without groups. The attributes of a Zarr subgroup become GROUP.KEY."""
    groups: dict[str, Any] = archive.groups if isinstance(archive, zarr.Reader) else {}
    inner = {f"{name}.{k}": v for name, x in groups.items() if name for k, v in x.attrs.items()}
    return merged([archive.metadata, inner])


def listing(names: Sequence[str], wanted: str) -> str:
    if list(names) == [""]:
        return "; it is one array, with no name"
    shown = get_close_matches(wanted, names, _LISTED, 0)
    return f"; it has {', '.join(shown) or 'none'}{', ...' * (len(names) > len(shown))}"
