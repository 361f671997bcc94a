"""The index beside a checkpoint in several files, which says what file holds each tensor."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from restride._files.store import FileError
from restride._support.atomic import replacing, take_owner
from restride._support.disk import locking, sync_path

Sizes = Mapping[str, tuple[int, int]]  # each tensor's bytes and elements
_NAMES = ("*index*.json", "param_name_map.json")  # Hugging Face's and MindSpore's
_TOTALS = ("total_size", "total_parameters")


def updates(shard: Path, new: Sizes, read: Callable[[Path], Sizes]) -> dict[Path, str]:
    """The text that each index of this shard needs once the shard holds `new`."""
    texts = {}
    for path in sorted({path for name in _NAMES for path in shard.parent.glob(name)}):
        try:
            index = json.loads(path.read_bytes())
            files = {name: os.path.normpath(file) for name, file in index["weight_map"].items()}
        except (
            FileNotFoundError,
            IsADirectoryError,
            ValueError,
            TypeError,
            LookupError,
            AttributeError,
        ):
            continue  # it is not an index
        if shard.name not in files.values():
            continue
        old = _sizes(shard, read)
        added = [name for name in new if files.get(name) != shard.name]
        for name in added:
            if name in files and name not in (old or ()):
                raise FileError(shard, f"{path.name} says that {name} is in {files[name]} already")
        kept = {n: f for n, f in index["weight_map"].items() if n in new or files[n] != shard.name}
        changed = index | {"weight_map": kept | {n: shard.name for n in added if n not in files}}
        if isinstance(index.get("metadata"), dict):
            others = [shard.parent / file for file in set(files.values()) - {shard.name}]
            changed["metadata"] = _totals(index["metadata"], old, new, others, read)
        if changed != index:
            texts[path] = json.dumps(changed, indent=2) + "\n"
    return texts


def _sizes(path: Path, read: Callable[[Path], Sizes]) -> Sizes | None:
    try:
        return read(path)
    except (FileNotFoundError, FileError):
        return None


def _totals(
    metadata: dict[str, Any],
    old: Sizes | None,
    new: Sizes,
    others: list[Path],
    read: Callable[[Path], Sizes],
) -> dict[str, Any]:
    """Tools count differently, so a total is only changed by the change in this shard. If the
    shard is new, the totals are counted again once all the shards exist."""
    rest = [] if old is not None else [_sizes(path, read) for path in others]
    if None in rest:
        return metadata
    totals = dict(metadata)
    for i, key in enumerate(_TOTALS):
        if isinstance(metadata.get(key), int | float):
            before, *after = (sum(s[i] for s in (x or {}).values()) for x in (old, new, *rest))
            totals[key] = sum(after) + (0 if old is None else metadata[key] - before)
    return totals


@contextmanager
def updating(shard: Path, new: Sizes, read: Callable[[Path], Sizes]) -> Iterator[None]:
    """The indexes are made ready first, and replaced once the block has published the shard."""
    with ExitStack() as stack:
        if updates(shard, new, read):  # runs on other shards change the same index
            stack.enter_context(locking(shard.parent))
        for path, text in updates(shard, new, read).items():
            temporary = stack.enter_context(replacing(path, through_link=False))
            temporary.write_text(text, "utf-8", newline="")
            # What can fail must fail before the shard is published.
            sync_path(temporary)
            take_owner(path, temporary)
        yield
