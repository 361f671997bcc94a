"""Folders of files: noticing a change, copying them, and syncing them to the disk."""

import errno
import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from restride._support.atomic import UNFINISHED, take_owner
from restride._support.disk import sync_path

_SYNCS_AT_ONCE = 16  # a disk commits many waiting files in one go


def entries(folder: Path) -> list[Path]:
    """Without the unfinished files of this run or another."""
    return [folder / name for name in sorted(os.listdir(folder)) if not UNFINISHED.fullmatch(name)]


def stamp(path: Path) -> int:
    """A number that changes when a file is written, added or removed, also behind a link."""
    return sum(map(hash, _states(path, set())))


def _states(path: Path, seen: set[tuple[int, int]]) -> Iterator[tuple[str | int, ...]]:
    try:
        status = path.stat()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ELOOP):
            raise
        return
    if not stat.S_ISDIR(status.st_mode):
        yield str(path), status.st_ino, status.st_size, status.st_mtime_ns
    elif (identity := (status.st_dev, status.st_ino)) not in seen:
        seen.add(identity)
        for entry in entries(path):
            yield from _states(entry, seen)


class Carrier:
    """Brings the files of `source` to a new folder that will have the name `final`.

    `changed` are real paths whose data the run replaces. A link to those must go on showing the old
    data, so it becomes a copy.
    """

    def __init__(self, source: Path, final: Path, changed: Sequence[Path]) -> None:
        self._source, self._final, self._changed = source, final, set(changed)
        self._above_changes = {folder for path in changed for folder in path.parents}
        self._real = Path(os.path.realpath(source))
        self._in_place = self._real == final
        self._copies: dict[tuple[int, int], Path] = {}  # of files with several names
        self._folders: list[tuple[Path, Path]] = []

    def carry(self, old: Path, new: Path) -> None:
        link = self._link(old) if old.is_symlink() else None
        if link is not None and _make_link(new, link, old):
            _copy_status(old, new, follow=False)
        elif old.is_dir():
            new.mkdir()
            for entry in entries(old):
                self.carry(entry, new / entry.name)
            self._folders.append((old, new))
        else:
            self._file(old, new)

    def _link(self, old: Path) -> str | None:
        """What the link must say to reach the same data, or None if that data will be gone."""
        text, target = os.readlink(old), Path(os.path.realpath(old))
        place, here = old.relative_to(self._source), Path(os.path.realpath(old.parent))
        step = Path(os.path.normpath(here / text))
        is_changed = any(
            path in self._above_changes or self._changed.intersection([path, *path.parents])
            for path in (step, target)
        )
        if is_changed and target.exists() and not here.is_relative_to(target):
            return None
        there = (self._final / place).parent
        if os.path.isabs(text) or here == there:
            return text
        if here == (self._real / place).parent and step.is_relative_to(self._real):
            return text
        return os.path.relpath(step if os.path.realpath(step) == str(target) else target, there)

    def _file(self, old: Path, new: Path) -> None:
        status = old.stat()
        identity = status.st_dev, status.st_ino
        # In place, a hard link keeps the same file, with its owner, mode and attributes.
        twin = old if self._in_place else self._copies.get(identity)
        # Windows could not remove the old name of a read-only file without changing the new one.
        if twin is not None and (sys.platform != "win32" or os.access(old, os.W_OK)):
            with suppress(OSError):  # it is on another disk, or on one without links
                return os.link(os.path.realpath(twin), new)
        shutil.copyfile(old, new)
        _copy_status(old, new)
        if status.st_nlink > 1:
            self._copies[identity] = new

    def finish(self) -> None:
        """Folders get their modes last, since a mode may forbid writing."""
        for old, new in self._folders:
            _copy_status(old, new)


def _make_link(new: Path, text: str, old: Path) -> bool:
    """False if its data must be copied instead: on Windows, making a link needs a privilege."""
    try:
        new.symlink_to(text, target_is_directory=old.is_dir())
    except OSError:
        if sys.platform != "win32" or not old.exists():
            raise
        return False
    return True


def _copy_status(old: Path, new: Path, follow: bool = True) -> None:
    with suppress(PermissionError):  # a copy of another user's file is one's own, as with cp -p
        take_owner(old, new)
    shutil.copystat(old, new, follow_symlinks=follow)


def sync_tree(root: Path) -> None:
    sync = partial(sync_path, empty_drive=False)
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        for folder, _, names in os.walk(root):
            files = [path for name in names if (path := Path(folder, name)).is_file()]
            own = [path for path in files if not path.is_symlink()]
            for start in range(0, len(own), 64 * _SYNCS_AT_ONCE):
                list(pool.map(sync, own[start : start + 64 * _SYNCS_AT_ONCE]))
            sync(folder)
    sync_path(root)


def remove(root: Path) -> None:
    """What links point to stays."""
    if root.is_symlink():
        return root.unlink()
    for folder, _, names in os.walk(root):
        with suppress(OSError):
            os.chmod(folder, 0o700)  # a read-only folder cannot be emptied
        if sys.platform == "win32":  # where a read-only file cannot be removed
            for path in [Path(folder, name) for name in names]:
                if not os.access(path, os.W_OK) and not path.is_symlink():
                    with suppress(OSError):
                        path.chmod(0o600)
    shutil.rmtree(root, ignore_errors=True)
