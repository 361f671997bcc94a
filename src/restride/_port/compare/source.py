"""What a function's source says, read without running it: its framework, and its body."""

import ast
import inspect
import tokenize
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

from restride._dialects import dialect_named
from restride._errors import ArgumentError
from restride._typed import suggestion

FRAMEWORKS = ("numpy", "torch", "paddle", "mindspore", "tensorflow", "jax")
_Definition = ast.FunctionDef | ast.Lambda


class Source(NamedTuple):
    node: ast.AST | None  # the definition, where it could be found
    imports: Mapping[str, str]  # the module's names that come from a framework

    def framework(self, label: str) -> str:
        nodes = list(ast.walk(self.node)) if self.node else []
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
    return Source(defined.get(first), _imports(ast.walk(tree)))


def of_callable(function: Any) -> Source:
    bases = [base.__module__ for base in getattr(function, "__mro__", type(function).__mro__)]
    function = inspect.unwrap(getattr(function, "func", function))
    modules = {module: module for module in [*bases, str(getattr(function, "__module__", ""))]}
    if owner := _frameworks(modules):
        return Source(None, owner)  # a layer, or the framework's own function
    function = getattr(function, "__func__", function)
    if not inspect.isfunction(function):
        return Source(None, {})
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    modules = {
        name: x.__name__ if isinstance(x, ModuleType) else str(getattr(x, "__module__", ""))
        for name, x in scope.items()
    }
    return Source(_definition(function.__code__), _frameworks(modules))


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
