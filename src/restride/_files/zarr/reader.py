"""The arrays of a Zarr store."""

from pathlib import Path
from typing import Any

from restride._files.store import FileError, Member, refusing
from restride._files.zarr.chunks import Chunks
from restride._files.zarr.labels import attributes_of, axes_of
from restride._files.zarr.library import library

# OME-Zarr and NCZarr list a group's members in its attributes. No other file has those members.
_CATALOGUES = ("multiscales", "ome", "_nczarr_group", "_NCZARR_GROUP")


class Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        zarr = library()
        with refusing(path, "it is not valid Zarr"):
            store = zarr.storage.LocalStore(path.absolute(), read_only=True)
            nodes = {"": zarr.open(store, mode="r")}
            if isinstance(nodes[""], zarr.Group):
                nodes = dict(_nodes(zarr.open_group(store, mode="r", use_consolidated=False)))
        self.version: int = nodes[""].metadata.zarr_format
        self.arrays = {name: x for name, x in sorted(nodes.items()) if isinstance(x, zarr.Array)}
        self.groups = {name: x for name, x in nodes.items() if name not in self.arrays}
        self.names = list(self.arrays)
        self.sizes: dict[str, int] = {}
        attributes = nodes[""].attrs if self.groups else {}
        self.metadata = {key: value for key, value in attributes.items() if key not in _CATALOGUES}

    def member(self, name: str) -> Member:
        array, label = self.arrays[name], f"{self.path}:{name}" if name else str(self.path)
        if array.dtype.hasobject:
            raise FileError(label, f"its elements, of {array.dtype}, have no fixed size")
        return Member(
            array.shape,
            array.dtype,
            lambda _: Chunks(array, label),
            chunk=array.chunks,
            shard=array.shards,
            attributes=attributes_of(array),
            axes=axes_of(array),
            zarr=array,
        )


def _nodes(group: Any) -> list[tuple[str, Any]]:
    """Consolidated metadata, at any depth, may be out of date. The arrays' own cannot."""
    return [("", group), *group.members(max_depth=None, use_consolidated_for_children=False)]
