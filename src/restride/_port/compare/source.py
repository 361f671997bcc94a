"""What a function's source says, read without running it: its framework, and its body."""

import ast
import contextlib
import functools
import inspect
import itertools
import tokenize
from collections.abc import Iterable, Mapping
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from restride._dialects import dialect_named, frameworks_with
from restride._errors import ArgumentError
from restride._frontend.bytecode import names_in
from restride._frontend.expressions.names import methods_in
from restride._support.user_text import suggestion

FRAMEWORKS = ("numpy", "torch", "paddle", "mindspore", "tensorflow", "jax")
_Definition = ast.FunctionDef | ast.Lambda


class Source(NamedTuple):
    node: ast.AST | None  # the definition, where it could be found
    imports: Mapping[str, str]  # the module's names that come from a framework
    numbers: set[int]  # in it, and in the constants and functions that it names

    def names_a_framework(self) -> bool:
        return bool(self.imports or (self.node and _imports(ast.walk(self.node))))

    def framework(self, label: str) -> str:
        nodes = list(ast.walk(self.node)) if self.node else []
        if not self.names_a_framework():
            return frameworks_with(methods_in(nodes[:1], ()))[0]
        imports = {**self.imports, **_imports(nodes)}
        named = {imports[n.id] for n in nodes if isinstance(n, ast.Name) and n.id in imports}
        others = named - {"numpy"} or set(imports.values()) - {"numpy"}
        if named == {"numpy"}:  # which may only be doing sums on shapes
            methods = {
                node.attr
                for node in nodes
                if isinstance(node, ast.Attribute)
                and ast.unparse(node).partition(".")[0] not in imports
                and not dialect_named("numpy").member(node.attr)
            }
            others = {f for f in others - {"jax"} if any(map(dialect_named(f).member, methods))}
        if len(others) > 1:
            raise ArgumentError(
                f"{label} could be {' or '.join(sorted(others))}; name its framework"
            )
        return next(iter(others), "numpy")

    def as_expression(self) -> tuple[list[str], str] | None:
        """Its parameters, and its body as text for the dialects to try."""
        if not isinstance(self.node, _Definition):
            return None
        body = self.node.body if isinstance(self.node.body, list) else [self.node.body]
        steps = [ast.unparse(s) for s in body if not isinstance(s, ast.Import | ast.ImportFrom)]
        arguments = self.node.args
        return [a.arg for a in (*arguments.posonlyargs, *arguments.args)], "\n".join(steps)


def of_file(path: str, name: str) -> Source:
    tree = _parse(path)
    defined: dict[str, ast.AST] = {}
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            defined[statement.name] = statement
        elif isinstance(statement, ast.Assign):
            defined |= {ast.unparse(target): statement.value for target in statement.targets}
    first = name.partition(".")[0]
    bound = {getattr(n, field, None) for n in ast.walk(tree) for field in ("id", "asname", "name")}
    if first not in bound and "*" not in bound:
        raise ArgumentError(f"{path} has no function {first}{suggestion(first, defined)}")
    reached = [first]
    for each in reached:  # which grows meanwhile
        nodes = ast.walk(defined[each]) if each in defined else ()
        reached += {n.id for n in nodes if isinstance(n, ast.Name)}.difference(reached)
    numbers = numbers_in(defined[each] for each in reached if each in defined)
    return Source(defined.get(first), _imports(ast.walk(tree)), numbers)


def numbers_in(trees: Iterable[ast.AST]) -> set[int]:
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return {node.value for node in nodes if type(node.value) is int}


def _numbers_of(x: Any, depth: int = 5) -> set[int]:
    """The same for a live object: its constants, its settings and the functions that it calls."""
    if type(x) is int:
        return {abs(x)}
    parts: Iterable[Any] = ()
    if isinstance(x, tuple | list | dict):
        parts = itertools.islice(x.values() if isinstance(x, dict) else x, 100)
    elif isinstance(x, functools.partial):
        parts = x.func, *x.args, *x.keywords.values()
    elif isinstance(x, CodeType):
        parts = x.co_consts
    elif inspect.ismethod(x):
        parts = x.__func__, x.__self__
    elif inspect.isfunction(x) and not _package(x.__module__):
        scope = _scope(x)
        named = map(scope.get, (*names_in(x.__code__).globals, *x.__code__.co_freevars))
        parts = *x.__code__.co_consts, *named, x.__defaults__, x.__kwdefaults__
    elif not isinstance(x, ModuleType | type) and hasattr(x, "__dict__"):
        parts = *vars(x).values(), getattr(type(x), "forward", None)
    return {n for part in parts if depth for n in _numbers_of(part, depth - 1)}


def _scope(function: Any) -> dict[str, Any]:
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # it is not assigned yet
            scope[name] = cell.cell_contents
    return scope


def of_callable(function: Any) -> Source:
    numbers = _numbers_of(function)
    bases = [base.__module__ for base in getattr(function, "__mro__", type(function).__mro__)]
    function = inspect.unwrap(getattr(function, "func", function))
    modules = {module: module for module in [*bases, str(getattr(function, "__module__", ""))]}
    if owner := _frameworks(modules):
        return Source(None, owner, numbers)  # a layer, or the framework's own function
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return Source(None, {}, numbers)
    modules = {
        name: x.__name__ if isinstance(x, ModuleType) else str(getattr(x, "__module__", ""))
        for name, x in _scope(function).items()
    }
    return Source(_definition(function.__code__), _frameworks(modules), numbers)


def _definition(code: Any) -> ast.AST:
    """Without its file, the names that the code uses stand in for it."""
    stand_in = ast.Tuple([ast.Name(name) for name in (*code.co_names, *code.co_freevars)])
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        return stand_in
    spots = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, _Definition)
        and spots
        and (node.lineno, node.col_offset) <= max(spots) < (node.end_lineno, node.end_col_offset)
        and getattr(node, "name", "<lambda>") == code.co_name
    ]
    return around[-1] if around else stand_in


def _parse(path: str) -> ast.Module:
    try:
        with tokenize.open(path) as file:
            return ast.parse(file.read())
    except (SyntaxError, ValueError) as error:
        raise ArgumentError(f"{path} is not valid Python: {error}") from None


def _imports(nodes: Iterable[ast.AST]) -> dict[str, str]:
    modules = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                module = getattr(node, "module", None) or alias.name
                modules[alias.asname or alias.name.partition(".")[0]] = module
    return _frameworks(modules)


def _frameworks(modules: Mapping[str, str]) -> dict[str, str]:
    return {name: package for name, module in modules.items() if (package := _package(module))}


def _package(module: str | None) -> str | None:
    package = str(module).partition(".")[0]
    return package if package in FRAMEWORKS else None
