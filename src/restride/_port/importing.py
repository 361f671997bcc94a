"""Importing a user's file, for `draw`, `translate` and `compare` alike.

`compare`'s worker uses it in interpreters that have no restride, so it imports none.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any


@contextmanager
def imported(path: str, builtins: Mapping[str, Any] | None = None) -> Iterator[ModuleType]:
    """The file as a module, of its package if it is in one. Until the end, its folder and the
    current one are on the path, and `sys.argv` holds only its name.

    `builtins` replaces Python's own in it, and in the modules that it imports from those folders.
    """
    file = Path(os.path.abspath(path))
    root = next((p for p in file.parents if not (p / "__init__.py").is_file()), file.parent)
    folders = [str(folder) for folder in (root, file.parent, Path.cwd())]
    finder, before = _Finder(folders, builtins), (sys.argv, sys.path)
    sys.argv, sys.path = [path], [*folders, *sys.path]
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    importlib.invalidate_caches()  # the files may be newer than this process
    try:
        yield _import(file, root, finder)
    finally:
        sys.argv, sys.path = before
        sys.meta_path.remove(finder)
        for name in [name for name in sys.modules if name.partition(".")[0] in finder.packages]:
            del sys.modules[name]


def member(module: ModuleType, name: str) -> Any:
    """`name` may have dots, as in Model.forward."""
    return functools.reduce(getattr, name.split("."), module)


def _import(file: Path, root: Path, finder: _Finder) -> ModuleType:
    parts = file.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    if parts[0] not in sys.modules and not any("." in part for part in parts):
        spec = importlib.util.find_spec(name)
        if spec and spec.origin == str(file):
            return importlib.import_module(name)
    # No import statement could reach it: it is named as another module is, or as v1.2.py.
    name = f"_{file.stem.replace('.', '_')}_of_the_user"
    spec = importlib.util.spec_from_loader(name, _Loader(name, str(file), finder.builtins))
    assert spec and spec.loader
    finder.packages.add(name)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class _Finder:
    """Finds modules as Python does, and notes which packages are the user's."""

    def __init__(self, folders: Sequence[str], builtins: Mapping[str, Any] | None) -> None:
        self._folders, self.builtins = folders, builtins
        self.packages: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None and name.partition(".")[0] not in self.packages:
            return None
        spec = PathFinder.find_spec(name, path, target)
        if spec is None:
            return None
        if path is None:
            places = spec.submodule_search_locations or [str(spec.origin)]
            if not any(os.path.dirname(place) in self._folders for place in places):
                return None
            self.packages.add(name)
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self.builtins)
        return spec


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, builtins: Mapping[str, Any] | None) -> None:
        super().__init__(name, path)
        self._builtins = builtins

    def exec_module(self, module: ModuleType) -> None:
        if self._builtins is not None:
            vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)

    def path_stats(self, path: str) -> Mapping[str, Any]:
        """No bytecode is kept: it would miss an edit of the same length within the same second."""
        raise OSError
