"""What the user changes on purpose: --axes, --chunks, --shards and --drop."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from restride._errors import ArgumentError
from restride._files.store import Names, Result, Storage
from restride._plan.box import Shape

_NONE = "none"


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


class Choices(NamedTuple):
    """Each entry of the first three is `A,B,C` or `GLOB=A,B,C`. The last that matches counts."""

    axes: Sequence[str] = ()
    chunks: Sequence[str] = ()
    shards: Sequence[str] = ()
    dropped: Sequence[str] = ()

    def check_all_apply(self, names: Sequence[str]) -> None:
        for option in "axes", "chunks", "shards":
            for entry in getattr(self, option):
                if not any(_chosen([entry], name) is not None for name in names):
                    raise ArgumentError(f"--{option} {entry} matches no result")

    def apply(self, result: Result) -> Result:
        axes, chunks, shards = (_chosen(entries, result.name) for entries in self[:3])
        if axes is not None:
            result = result._replace(axes=_names(axes, result))
        storage = Storage(filters="filters" not in self.dropped)
        if chunks is not None:
            storage = storage._replace(chunks=_lengths("chunks", chunks, result))
        if shards is not None:
            lengths = () if shards == _NONE else _lengths("shards", shards, result)
            storage = storage._replace(shards=lengths)
        return result._replace(storage=storage)


def _chosen(entries: Sequence[str], name: str) -> str | None:
    for entry in reversed(entries):
        pattern, has_pattern, value = entry.rpartition("=")
        if not has_pattern or matches(name, pattern):
            return value
    return None


def _parts(option: str, text: str, result: Result) -> list[str]:
    parts = [part.strip() for part in text.split(",")]
    if len(parts) != len(result.shape) or not all(parts):
        raise ArgumentError(
            f"--{option} {text} needs one entry for each axis of {result.name}, {result.shape}"
        )
    return parts


def _names(text: str, result: Result) -> Names:
    if text == _NONE:
        return ()
    names = _parts("axes", text, result)
    if len(set(names)) < len(names):
        raise ArgumentError(f"--axes {text} gives two axes one name")
    return tuple(names)


def _lengths(option: str, text: str, result: Result) -> Shape:
    lengths = []
    for part, whole in zip(_parts(option, text, result), result.shape, strict=True):
        if part != "all" and not (part.isdecimal() and len(part) < 19 and int(part)):
            raise ArgumentError(f"--{option} takes positive lengths or all, not {part!r}")
        lengths.append(max(whole, 1) if part == "all" else int(part))
    return tuple(lengths)
