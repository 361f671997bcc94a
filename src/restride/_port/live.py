"""The source of a function that is already loaded, where it still says what the function does."""

import __future__

import ast
import copy
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from restride._dialects import ROOTS, dialect_named
from restride._frontend.bytecode import blocks_of
from restride._port.definitions import Definition, ModuleScope, defaults_in, is_plain, text_of

_FUTURES = functools.reduce(
    operator.or_, [getattr(__future__, name).compiler_flag for name in __future__.all_feature_names]
)
_FunctionNode = ast.FunctionDef | ast.Lambda


def values_in(function: Any) -> dict[str, Any]:
    """A live function's globals, and the variables that it closes over."""
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is not assigned yet
            scope[name] = cell.cell_contents
    return scope


class LiveScope(ModuleScope):
    def __init__(self, function: Any) -> None:
        self._values, self._globals = values_in(function), function.__globals__

    def imports(self) -> dict[str, str]:
        paths = {name: _path_of(value) for name, value in self._values.items()}
        return {name: path for name, path in paths.items() if path}

    def definition(self, name: str) -> Definition | None:
        value = self._values.get(name, self)
        if is_plain(value):
            return Definition(f"{name} = {value!r}", self)
        inner = inspect.unwrap(value) if inspect.isfunction(value) else None
        is_own = inspect.isfunction(inner) and inner.__globals__ is self._globals
        return definition_of(value, name) if is_own else None

    def home_of(self, name: str) -> str | None:
        value = self._values.get(name)
        module, own = getattr(value, "__module__", None), getattr(value, "__qualname__", "")
        is_there = getattr(sys.modules.get(str(module)), own, self) is value
        return f"{module}.{own}" if is_there and module != "__main__" else None


def _path_of(value: Any) -> str | None:
    """Of a module, or of a function that a framework, einops or restride has."""
    if isinstance(value, ModuleType):
        return value.__name__
    if not callable(value):
        return None
    if path := getattr(value, "__dict__", {}).get("_stands_for"):  # see `loading`
        return str(path)
    package = str(getattr(value, "__module__", "")).partition(".")[0].lstrip("_")
    name = getattr(value, "__name__", "")
    if package in ("einops", "restride", "math") and name:
        return f"{package}.{name}" if getattr(sys.modules.get(package), name, 0) is value else None
    if package in ROOTS and package in sys.modules:
        for path in [*dialect_named(package).apis, f".{name}"]:
            parts = path.split(".")[1:]
            with suppress(AttributeError):
                if (
                    parts[-1] == name
                    and functools.reduce(getattr, parts, sys.modules[package]) is value
                ):
                    return ".".join([package, *parts])
    return None


def node_of(code: CodeType) -> tuple[_FunctionNode, str] | None:
    """The definition that a code object came from, and the text of its file. None also if it has
    been edited since."""
    try:
        source = "".join(inspect.findsource(code)[0])
        tree = _parsed(source)
    except (OSError, SyntaxError):
        return None
    spots = [(line, column) for line, _, column, end in code.co_positions() if line and end]
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, _FunctionNode)
        and spots
        and (node.lineno, node.col_offset) <= max(spots) < (node.end_lineno, node.end_col_offset)
        and getattr(node, "name", "<lambda>") == code.co_name
        and min(n.lineno for n in [node, *getattr(node, "decorator_list", ())])
        == code.co_firstlineno
    ]
    if not around or not _is_compiled_from(code, source):
        return None
    return copy.deepcopy(around[-1]), source


@functools.lru_cache(maxsize=4)
def _parsed(source: str) -> ast.Module:
    return ast.parse(source)


def _is_compiled_from(code: CodeType, source: str) -> bool:
    in_test = any("@pytest_ar" in block.co_names for block in blocks_of(code))
    compiled = functools.partial(_compiled, source, code.co_flags & _FUTURES, in_test)
    # A notebook compiles each statement by itself, and that can give other instructions.
    return code in compiled(None) or code in compiled(code.co_firstlineno)


@functools.lru_cache(maxsize=4)
def _compiled(source: str, flags: int, in_test: bool, line: int | None) -> list[CodeType]:
    """The code objects of the whole source, or of the statement at that line."""
    tree = ast.parse(source)
    if line:
        tree.body = [node for node in tree.body if (node.end_lineno or 0) >= line][:1]
    if in_test and (pytest := sys.modules.get("_pytest.assertion.rewrite")):
        pytest.rewrite_asserts(tree, source.encode())
    try:
        module = compile(tree, "<source>", "exec", flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    except SyntaxError:
        return []
    return list(blocks_of(module))


def definition_of(function: Callable[..., Any], name: str | None = None) -> Definition | None:
    """None without its source, or if it has a wrapper or a default that its source cannot show."""
    wrappers: list[Any] = []
    inner = inspect.unwrap(function, stop=wrappers.append)
    found = node_of(inner.__code__) if inspect.isfunction(inner) else None
    if found is None:
        return None
    node, source = found
    decorators = map(ast.unparse, getattr(node, "decorator_list", ()))
    if len(wrappers) > sum(each not in ("staticmethod", "classmethod") for each in decorators):
        return None
    if not _take_defaults(node.args, inner):
        return None
    if isinstance(node, ast.Lambda):
        header = f"def {name or 'translated'}({ast.unparse(node.args)}):"
        return Definition(f"{header}\n    return {ast.unparse(node.body)}", LiveScope(inner))
    if not wrappers:  # its decorators gave it back as it was, or it was taken out of them
        node.decorator_list = []
    text = text_of(node, source).replace(f"def {node.name}", f"def {name or node.name}", 1)
    return Definition(text, LiveScope(inner))


def _take_defaults(arguments: ast.arguments, function: FunctionType) -> bool:
    """Defaults are no part of the code, and the names in them may have other values by now."""
    parameters, names = inspect.signature(function).parameters, values_in(function)
    written = defaults_in(arguments)
    defaults: dict[str, ast.expr] = {}
    for name, parameter in parameters.items():
        if (value := parameter.default) is parameter.empty:
            continue
        if name in written and _gives(written[name], value, names):
            defaults[name] = written[name]
        elif is_plain(value):
            defaults[name] = ast.parse(repr(value), mode="eval").body
        else:
            return False
    positional = (*arguments.posonlyargs, *arguments.args)
    arguments.defaults = [defaults[each.arg] for each in positional if each.arg in defaults]
    arguments.kw_defaults = [defaults.get(each.arg) for each in arguments.kwonlyargs]
    return True


def _gives(node: ast.expr, value: Any, names: Mapping[str, Any]) -> bool:
    """It calls only classes of Python's or a framework's own, as in float("inf")."""

    def evaluate(node: ast.expr) -> Any:
        return eval(ast.unparse(node), dict(names))

    with suppress(Exception):
        if isinstance(node, ast.Lambda):
            if value.__closure__ or value.__defaults__ or value.__kwdefaults__:
                return False  # it holds values that its text does not show
            found = node_of(value.__code__)
            return found is not None and ast.dump(found[0]) == ast.dump(node)
        for call in reversed([each for each in ast.walk(node) if isinstance(each, ast.Call)]):
            callee = evaluate(call.func)
            package = callee.__module__.partition(".")[0]
            if not isinstance(callee, type) or (package != "builtins" and package not in ROOTS):
                return False
        again = evaluate(node)
        # Text tells 1 from 1.0, and finds NaN equal to itself. An array's text leaves elements out.
        return again is value or (
            repr(again) == repr(value) and (type(value) is float or (again == value) is True)
        )
    return False
