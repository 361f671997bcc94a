"""A function's body and the numbers that it reads, as `branches` needs them."""

import ast
import functools
import inspect
from collections.abc import Iterator
from typing import Any

from restride._port.compare.branches import FunctionBody, value_of
from restride._port.definitions import ENTRY_METHODS, FileScope, defaults_in, is_plain
from restride._port.live import node_of, values_in


def _code(node: ast.FunctionDef | ast.Lambda, lookup: Any) -> FunctionBody:
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    body = node.body if isinstance(node.body, list) else [ast.Return(node.body)]
    return FunctionBody([name for name in names if name != "self"], body, lookup)


def code_in_file(scope: FileScope, name: str) -> FunctionBody | None:
    """No instance is made, so `self.config.window` is taken to be whatever the file first calls
    `window`: in an assignment, a default or a keyword."""
    found = next(
        filter(None, map(scope.find, [*[f"{name}.{m}" for m in ENTRY_METHODS], name])), None
    )
    if found is None or not isinstance(found[0], ast.FunctionDef):
        return None
    settings: dict[str, list[ast.AST]] = {}
    for key, node in (*_settings_in(found[0]), *_settings_in(found[1].tree)):
        settings.setdefault(key, []).append(node)
    results: dict[str, Any] = {}

    def lookup(dotted: str) -> Any:
        key = dotted.rpartition(".")[2]
        if dotted.partition(".")[0] in found[1].imports() and key != dotted:
            return None
        if key not in results:
            results[key] = None  # while it is worked out, as for `self.window = window`
            values = [
                _code(node, lookup) if isinstance(node, ast.FunctionDef) else value_of(node, lookup)
                for node in settings.get(key, ())
            ]
            results[key] = next((value for value in values if value is not None), None)
        return results[key]

    return _code(found[0], lookup)


def _settings_in(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name, arguments):
                yield name, node
                yield from defaults_in(arguments).items()
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield ast.unparse(target).rpartition(".")[2], value
            case ast.keyword(str(name), value):
                yield name, value


def code_of(function: Any) -> FunctionBody | None:
    """Of a live function, method, partial function or layer."""
    given: dict[str, Any] = {}
    if isinstance(function, functools.partial):
        given, function = dict(function.keywords), function.func
    if inspect.ismethod(function):
        given["self"], function = function.__self__, function.__func__
    elif not inspect.isfunction(function):
        methods = [getattr(type(function), name, None) for name in ENTRY_METHODS]
        given["self"], function = function, next(filter(inspect.isfunction, methods), None)
    function = function and inspect.unwrap(function)
    found = node_of(function.__code__) if inspect.isfunction(function) else None
    if found is None:
        return None
    parameters = inspect.signature(function).parameters.values()
    names = values_in(function) | {p.name: p.default for p in parameters} | given
    own = function.__globals__

    @functools.cache
    def lookup(dotted: str) -> Any:
        first, *others = dotted.split(".")
        value = functools.reduce(lambda at, name: getattr(at, name, None), others, names.get(first))
        is_own = getattr(getattr(value, "__func__", value), "__globals__", None) is own
        return value if is_plain(value) else code_of(value) if is_own else None

    return _code(found[0], lookup)
