"""What a function's source says, read without running it: its framework, and its body."""

import ast
import functools
import inspect
import itertools
from collections.abc import Iterable, Mapping
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from restride._errors import ArgumentError
from restride._frontend.bytecode import names_in
from restride._frontend.expressions.names import methods_in
from restride._frontend.guess import likely_frameworks
from restride._port.compare.branches import FunctionBody
from restride._port.compare.settings import code_in_file, code_of
from restride._port.definitions import FileScope, imports_in
from restride._port.live import node_of, values_in
from restride._support.user_text import suggestion

FRAMEWORKS = ("numpy", "torch", "paddle", "mindspore", "tensorflow", "jax")
_Definition = ast.FunctionDef | ast.Lambda


class FunctionSource(NamedTuple):
    node: ast.AST | None  # the definition, where it could be found
    imports: Mapping[str, str]  # the module's names that come from a framework
    numbers: set[int]  # in it, and in the constants and functions that it names
    code: FunctionBody | None

    def names_a_framework(self) -> bool:
        return bool(self.imports or (self.node and _imports(ast.walk(self.node))))

    def framework(self, label: str) -> str:
        nodes = list(ast.walk(self.node)) if self.node else []
        imports = {**self.imports, **_imports(nodes)}
        named = {imports[n.id] for n in nodes if isinstance(n, ast.Name) and n.id in imports}
        methods = methods_in(nodes[:1], ()) - {
            node.attr
            for node in nodes
            if isinstance(node, ast.Attribute) and ast.unparse(node).partition(".")[0] in imports
        }
        # NumPy runs a function only if it names nothing else, or its module imports nothing else.
        imported = set(imports.values()) - ({"jax"} if named else {"numpy"})
        found = likely_frameworks(sorted(named), sorted(imported), methods)
        others = [name for name in found if name != "numpy"]
        if len(others) > 1 and found[0] != "numpy" and imported:
            raise ArgumentError(f"{label} could be {' or '.join(others)}; name its framework")
        return "numpy" if imports and not imported else found[0]

    def as_expression(self) -> tuple[list[str], str] | None:
        """Its parameters, and its body as text for the dialects to try."""
        if not isinstance(self.node, _Definition):
            return None
        body = self.node.body if isinstance(self.node.body, list) else [self.node.body]
        steps = [ast.unparse(s) for s in body if not isinstance(s, ast.Import | ast.ImportFrom)]
        arguments = self.node.args
        return [a.arg for a in (*arguments.posonlyargs, *arguments.args)], "\n".join(steps)


def of_file(path: str, name: str) -> FunctionSource:
    scope = FileScope.of(path)
    tree = scope.tree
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
    for each in reached:  # the list grows during the loop
        nodes = ast.walk(defined[each]) if each in defined else ()
        reached += {n.id for n in nodes if isinstance(n, ast.Name)}.difference(reached)
    numbers = numbers_in(defined[each] for each in reached if each in defined)
    return FunctionSource(
        defined.get(first), _imports(ast.walk(tree)), numbers, code_in_file(scope, name)
    )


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
        scope = values_in(x)
        named = map(scope.get, (*names_in(x.__code__).globals, *x.__code__.co_freevars))
        parts = *x.__code__.co_consts, *named, x.__defaults__, x.__kwdefaults__
    elif not isinstance(x, ModuleType | type) and hasattr(x, "__dict__"):
        parts = *vars(x).values(), getattr(type(x), "forward", None)
    return {n for part in parts if depth for n in _numbers_of(part, depth - 1)}


def of_callable(function: Any) -> FunctionSource:
    numbers, code = _numbers_of(function), code_of(function)
    bases = [base.__module__ for base in getattr(function, "__mro__", type(function).__mro__)]
    function = inspect.unwrap(getattr(function, "func", function))
    modules = {module: module for module in [*bases, str(getattr(function, "__module__", ""))]}
    if owner := _frameworks(modules):
        return FunctionSource(
            None, owner, numbers, code
        )  # a layer, or the framework's own function
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return FunctionSource(None, {}, numbers, code)
    modules = {
        name: x.__name__ if isinstance(x, ModuleType) else str(getattr(x, "__module__", ""))
        for name, x in values_in(function).items()
    }
    return FunctionSource(_definition(function.__code__), _frameworks(modules), numbers, code)


def _definition(code: Any) -> ast.AST:
    """Without its file, the names that the code uses stand in for it."""
    found = node_of(code)
    return (
        found[0] if found else ast.Tuple([ast.Name(n) for n in (*code.co_names, *code.co_freevars)])
    )


def _imports(nodes: Iterable[ast.AST]) -> dict[str, str]:
    return _frameworks(imports_in(nodes))


def _frameworks(modules: Mapping[str, str]) -> dict[str, str]:
    return {name: package for name, module in modules.items() if (package := _package(module))}


def _package(module: str | None) -> str | None:
    package = str(module).partition(".")[0]
    return package if package in FRAMEWORKS else None
