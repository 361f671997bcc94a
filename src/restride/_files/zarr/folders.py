"""What Zarr's folders hold, told from their files."""

import json
import os
import re
from pathlib import Path
from typing import Any

METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")
_CHUNK_KEY = re.compile(r"(c|\d+)([./]\d+)*")


def is_store(path: Path) -> bool:
    return any((path / marker).is_file() for marker in METADATA[:3])


def _document(path: Path) -> dict[str, Any]:
    """Empty if there is none, or if it is damaged: the reader says what is wrong with it."""
    try:
        return dict(json.loads((path / "zarr.json").read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, RecursionError):
        return {}


def is_group(path: Path) -> bool:
    return (path / ".zgroup").is_file() or _document(path).get("node_type") == "group"


def version_of(path: Path) -> int:
    return 3 if (path / "zarr.json").is_file() else 2


def is_consolidated(path: Path) -> bool:
    if version_of(path) == 2:
        return (path / ".zmetadata").is_file()
    return _document(path).get("consolidated_metadata") is not None


def is_arrays_own(name: str) -> bool:
    """Whether a path within an array's folder is metadata, a chunk or a folder of chunks."""
    return name in METADATA or bool(_CHUNK_KEY.fullmatch(name))


def locate(path: Path) -> tuple[Path, Path]:
    """The outermost group around `path`, or else itself, and the path as it lies within that.

    Links are resolved up to there, and no further.
    """
    if ".." in path.parts:
        path = path.resolve() if path.name == ".." else path.parent.resolve() / path.name
    top = path = path.absolute()
    while top.parent != top and is_group(top.parent):
        top = top.parent
    real = top.parent.resolve() / top.name if top == path else top.resolve()
    return (top, path) if real == top else locate(real / path.relative_to(top))


def swapped_for(output: Path) -> Path:
    """The folder to swap, so that all changes appear in one step.

    That is the outermost that changes: a group with consolidated metadata, which readers trust, or
    a link, behind which nothing may change.
    """
    top, path = locate(output)
    around = [folder for folder in path.parents if folder.is_relative_to(top)]
    return [path, *(f for f in around if is_consolidated(f) or os.path.islink(f))][-1]
