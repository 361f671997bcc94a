"""Writing a store, or a member of a group, as a new folder that is then swapped in."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from restride._files.meaning import merged
from restride._files.store import Contents, FileError, Result, Scratch, extra_type, refusing
from restride._files.trees import sync_tree
from restride._files.unfinished import replacing_folder
from restride._files.zarr import dataset
from restride._files.zarr.carrying import Layer
from restride._files.zarr.chunks import Chunks
from restride._files.zarr.encoding import storage_options
from restride._files.zarr.folders import (
    METADATA,
    is_consolidated,
    is_group,
    is_store,
    locate,
    swapped_for,
    version_of,
)
from restride._files.zarr.labels import label_options
from restride._files.zarr.library import library, limited, settling
from restride._files.zarr.reader import Reader
from restride._support.disk import is_reserved


@contextmanager
def writing(path: Path, contents: Contents, scratch: Scratch) -> Iterator[None]:
    change = _Change(path, contents)
    with limited(), replacing_folder(change.root) as folder, settling():
        change.build(folder)
        sync_tree(folder)
        yield
        scratch.verify()


class _Change:
    """Places are paths within the outermost group around the output."""

    def __init__(self, path: Path, contents: Contents) -> None:
        self._path, self._contents = path, contents
        top, output = locate(path)
        self.root = swapped_for(path)
        self._root_place = PurePosixPath(self.root.relative_to(top))
        self._at = at = PurePosixPath(output.relative_to(top))
        base: Reader | None = contents.base
        in_place = base is not None and output.exists() and base.path.samefile(output)
        self._copied = None if in_place else base
        self._version = self._choose_version(output)
        self._gone = {at / name for name in contents.replaced}
        old = base if in_place and top == output else None
        if old is None and is_store(top) and not (contents.wipes and top == output):
            old = Reader(top)
        before = dataset.arrays_of(old, PurePosixPath()) if old else {}
        self._replaced = self._gone if in_place else {p for p in before if p.is_relative_to(at)}
        if self._copied or contents.wipes:
            before = {place: x for place, x in before.items() if not place.is_relative_to(at)}
        if self._copied:
            before |= dataset.arrays_of(self._copied, at)
        results = {self._place(result): result for result in contents.results}
        removed = self._gone if base else self._replaced
        for store, place in (old, PurePosixPath()), (self._copied, at):
            if store:
                dataset.check_images(path, store, place, results, removed)
        self._results = dataset.settle_names(path, results, before, removed, self._version)

    def _choose_version(self, output: Path) -> int:
        """A group's members are of its version, or no reader finds them."""
        contents = self._contents
        groups = [output.parent] + [output] * (not contents.wipes)
        versions = [version_of(group) for group in groups if is_group(group)]
        if contents.base and versions and versions[0] != contents.base.version:
            raise FileError(
                self._path,
                f"Zarr {versions[0]} is there, and --each keeps the input's Zarr "
                f"{contents.base.version}; write a new store",
            )
        versions += [r.model.zarr.metadata.zarr_format for r in contents.results if r.model]
        return versions[0] if versions else 3

    def _place(self, result: Result) -> PurePosixPath:
        if dtype := extra_type(result.dtype):
            raise FileError(
                self._path,
                f"Zarr cannot hold {result.name}, of {dtype}; write a .safetensors, "
                "or convert it with .astype('float32')",
            )
        if self._contents.is_bare:
            return self._at
        parts = result.name.split("/")
        if "\\" in result.name or any(part in ("", ".", "..", *METADATA) for part in parts):
            raise FileError(self._path, f"a Zarr array cannot be named {result.name!r}")
        if any(map(is_reserved, parts)):
            raise FileError(self._path, f"on Windows, a Zarr array cannot be named {result.name!r}")
        return self._at / result.name

    def build(self, folder: Path) -> None:
        def within(place: PurePosixPath) -> Path:
            return folder / place.relative_to(self._root_place)

        layers = self._layers(folder)
        for layer in layers:
            layer.carry()
        if not self._contents.is_bare:
            self._describe(within(self._at))
        sinks = {}
        for place, result in sorted(self._results.items()):
            for parent in reversed(place.parents):
                if parent.is_relative_to(self._at):
                    self._group(within(parent))
            sinks[place] = self._create(within(place), result)
        for place, result in self._results.items():
            result.fill(sinks[place])
        stale = {group for layer in layers for group in layer.consolidated if is_group(group)}
        if self._wants_consolidating():
            stale.add(within(self._at))
        for group in sorted(stale, reverse=True):
            library().consolidate_metadata(group, zarr_format=version_of(group))
        origins = {place: place for place in self._results} | {
            self._at / result.name: self._at / name
            for name, results in self._contents.replaced.items()
            for result in results
        }
        for layer in layers:
            layer.finish(origins)

    def _layers(self, folder: Path) -> list[Layer]:
        """What is carried over. A file of the input wins over one of an earlier output."""
        layers, written, root = [], self._results.keys(), self._root_place
        if self._copied:
            inner = self._at.relative_to(root)
            source, final = self._copied.path, self.root / inner
            layers.append(Layer(source, self._at, folder / inner, final, self._gone, written))
        if self.root.exists():
            skipped = self._at if self._contents.wipes else None
            layers.append(
                Layer(self.root, root, folder, self.root, self._replaced, written, skipped)
            )
        return layers

    def _wants_consolidating(self) -> bool:
        """A new group is consolidated if its arrays come from one that is."""
        if self._contents.base or self._contents.is_bare or self._at.name:
            return False
        sources = {
            result.model.zarr.store.root for result in self._results.values() if result.model
        }
        return any(is_consolidated(locate(Path(os.path.realpath(path)))[0]) for path in sources)

    def _group(self, folder: Path) -> None:
        if not is_store(folder):
            library().create_group(folder, zarr_format=self._version)
        elif not is_group(folder):
            raise FileError(self._path, f"{folder.name} would be both an array and a group")

    def _describe(self, folder: Path) -> None:
        self._group(folder)
        group, base = library().open_group(folder, use_consolidated=False), self._contents.base
        own = {k: v for k, v in group.attrs.items() if not (base and k in base.metadata)}
        if (attributes := own | dict(self._contents.metadata)) != dict(group.attrs):
            group.attrs.put(attributes)

    def _create(self, folder: Path, result: Result) -> Chunks:
        if self._contents.is_bare:
            attributes: Mapping[str, Any] = merged([result.attributes, self._contents.metadata])
            result = result._replace(attributes=attributes)
        with refusing(self._path, f"Zarr cannot hold {result.name}, of {result.dtype}"):
            options, may_change_values = storage_options(result, self._version)
            options |= label_options(result, self._version)
            # Zarr skips a chunk that compares equal to the fill value, as -0.0 does to 0. With no
            # fill value it skips zeros, and zarr-python 2 reads those as whatever was in memory.
            has_no_fill = self._version == 2 and options.get("fill_value", 0) is None
            array = library().create_array(
                folder,
                shape=result.shape,
                dtype=result.dtype,
                config={"write_empty_chunks": result.dtype.kind not in "biu" or has_no_fill},
                **options,
            )
        return Chunks(array, str(self._path), writing=True, checked=may_change_values)
