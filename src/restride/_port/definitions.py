"""A function's source, and what the names in it refer to. No file is executed."""

import ast
import importlib.util
import os
import textwrap
import tokenize
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from restride._dialects import ROOTS
from restride._errors import ArgumentError
from restride._support.user_text import suggestion

ENTRY_METHODS = ("forward", "construct", "call", "__call__")  # of a layer, in each framework
_MAX_HOPS = 8  # from import to import, or from class to base


class Definition(NamedTuple):
    text: str  # of one `def`, or of one assignment, not indented
    scope: "ModuleScope"


class ModuleScope(ABC):
    """The global names of one module."""

    is_pasted = False  # it is a piece of text, which may leave out the usual imports

    @abstractmethod
    def imports(self) -> dict[str, str]:
        """The full path of each imported name, such as "torch.nn.functional" for F."""

    @abstractmethod
    def definition(self, name: str) -> Definition | None:
        """Of a function or a constant that the module itself defines."""

    def home_of(self, name: str) -> str | None:
        """The path from which anything else, such as a class, can be imported."""
        return None


def imports_in(nodes: Iterable[ast.AST], package: str = "") -> dict[str, str]:
    found = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for alias in node.names:
                first = alias.name.partition(".")[0]
                found[alias.asname or first] = alias.name if alias.asname else first
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")[: len(package.split(".")) + 1 - node.level]
            module = ".".join(filter(None, [*(parents if node.level else []), node.module]))
            for alias in node.names:
                path = f"{module}.{alias.name}".lstrip(".")
                found[path if alias.name == "*" else alias.asname or alias.name] = path
    return found


def defaults_in(arguments: ast.arguments) -> dict[str, ast.expr]:
    positional = (*arguments.posonlyargs, *arguments.args)
    pairs = [
        *zip(positional[::-1], arguments.defaults[::-1], strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return {each.arg: value for each, value in pairs if value}


def read_source(path: str) -> tuple[str, ast.Module]:
    try:
        with tokenize.open(path) as file:
            text = file.read()
        return text, ast.parse(text)
    except (SyntaxError, ValueError) as error:
        raise ArgumentError(f"{path} is not valid Python: {error}") from None


def text_of(node: ast.stmt, source: str) -> str:
    """With its comments, unless removing the indentation would change a string."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    text = textwrap.dedent("\n".join(source.split("\n")[first - 1 : node.end_lineno]))

    def code(tree: ast.AST) -> str:
        tree = ast.parse(ast.unparse(tree)).body[0]
        if isinstance(tree, ast.FunctionDef) and ast.get_docstring(tree):
            del tree.body[0]
        return ast.dump(tree)

    with suppress(SyntaxError):
        (again, *others) = ast.parse(text).body
        if not others and code(again) == code(node):
            return text
    return ast.unparse(node)


def _top_level(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """With those inside `if` and `try`."""
    for node in statements:
        yield node
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.expr):
            yield from _top_level(ast.iter_child_nodes(node))


class FileScope(ModuleScope):
    def __init__(self, source: str, tree: ast.Module, path: str | None = None) -> None:
        self.source, self.tree, self.path = source, tree, path
        self.module = package = ""
        self.is_pasted = path is None
        self._root: list[str] = []
        if path:
            file = Path(os.path.abspath(path))
            root = next((p for p in file.parents if not (p / "__init__.py").is_file()), file.parent)
            parts = file.relative_to(root).with_suffix("").parts
            self.module, package = ".".join(parts).removesuffix(".__init__"), ".".join(parts[:-1])
            self._root = [str(root), str(file.parent)]
        self._imports = imports_in(_top_level(tree.body), package)

    @staticmethod
    def of(path: str) -> "FileScope":
        return FileScope(*read_source(path), path)

    def imports(self) -> dict[str, str]:
        return self._imports

    def _statements(self, name: str) -> list[ast.AST]:
        def binds(node: ast.AST) -> bool:
            targets = getattr(node, "targets", [getattr(node, "target", None)])
            names = [n.id for t in targets if t for n in ast.walk(t) if isinstance(n, ast.Name)]
            return name in names or (
                isinstance(node, ast.stmt) and getattr(node, "name", "") == name
            )

        return list(filter(binds, _top_level(self.tree.body)))

    def definition(self, name: str) -> Definition | None:
        """None if it has several values, or one that depends on a condition."""
        found = self._statements(name)
        if not found:
            return self._borrowed(name)
        is_changed = any(isinstance(n, ast.Global) and name in n.names for n in ast.walk(self.tree))
        if is_changed or found[-1] not in self.tree.body:
            return None
        node = found[-1]
        is_constant = len(found) == 1 and isinstance(node, ast.Assign | ast.AnnAssign)
        if isinstance(node, ast.stmt) and (is_constant or isinstance(node, ast.FunctionDef)):
            return Definition(text_of(node, self.source), self)
        return None

    def _borrowed(self, name: str) -> Definition | None:
        """A function that it imports from its own package, or from a file beside it."""
        package = self._imports.get(name, "").partition(".")[0]
        is_own = package == self.module.partition(".")[0]
        is_beside = any(
            os.path.isfile(os.path.join(folder, f"{package}.py")) for folder in self._root
        )
        found = self.find(name) if package and (is_own or is_beside) else None
        if found is None or not isinstance(node := found[0], ast.FunctionDef):
            return None
        return Definition(
            text_of(node, found[1].source).replace(f"def {node.name}", f"def {name}", 1), found[1]
        )

    def home_of(self, name: str) -> str | None:
        return f"{self.module}.{name}" if self.module and self._statements(name) else None

    def find(self, name: str, hops: int = _MAX_HOPS) -> tuple[ast.stmt, "FileScope"] | None:
        """The statement that defines `name`, which may be Class.method, and its module."""
        first, _, method = name.partition(".")
        node = next(reversed(self._statements(first)), None)
        if isinstance(node, ast.ClassDef) and method:
            for each in reversed(node.body):
                if isinstance(each, ast.FunctionDef) and each.name == method:
                    return each, self
            bases = (self.find(f"{ast.unparse(b)}.{method}", hops - 1) for b in node.bases if hops)
            return next(filter(None, bases), None)
        if isinstance(node, ast.stmt):
            return None if method else (node, self)
        stars = [path[:-1] + first for path in self._imports.values() if path.endswith(".*")]
        for path in [self._imports[first]] if first in self._imports else stars:
            module, _, own = path.rpartition(".")
            file = hops and module not in ROOTS and file_of(module, self._root)
            if file and (found := FileScope.of(file).find(own + name[len(first) :], hops - 1)):
                return found
        return None

    def named(self, name: str) -> tuple[ast.stmt, Definition]:
        found = self.find(name)
        if found is None:
            names = [getattr(node, "name", "") for node in self.tree.body]
            raise ArgumentError(f"{self.path} has no function {name}{suggestion(name, names)}")
        return found[0], Definition(text_of(found[0], found[1].source), found[1])


def file_of(module: str, folders: Iterable[str] = ()) -> str | None:
    """The source file of a module, found without importing it or its packages."""
    first, *others = module.split(".")
    spec = PathFinder.find_spec(first, [*folders, os.getcwd()]) if first else None
    with suppress(ImportError, ValueError):
        spec = spec or importlib.util.find_spec(first)
    for part in others:
        places = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, places)
    return spec.origin if spec and str(spec.origin).endswith(".py") else None


def is_plain(value: Any) -> bool:
    """Whether its repr is a literal."""
    if type(value) in (tuple, list):
        return len(value) <= 64 and all(map(is_plain, value))
    is_finite = type(value) is float and abs(value) < float("inf")
    return value is None or is_finite or type(value) in (bool, int, str)
