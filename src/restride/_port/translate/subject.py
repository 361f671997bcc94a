"""What is to be translated: statements, or a function, as source text."""

import ast
import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from restride._dialects import ROOTS, dialect_named
from restride._errors import ArgumentError, ArgumentTypeError, Error
from restride._frontend.expressions.parse import parse_module, source_of
from restride._ops.arguments import shown
from restride._port.definitions import (
    ENTRY_METHODS,
    Definition,
    FileScope,
    ModuleScope,
    is_plain,
)
from restride._port.live import definition_of
from restride._port.loading import loaded, named_function, with_stand_ins
from restride._port.translate.render import dotted, expression


class Subject(NamedTuple):
    text: str | None  # None for a function that has no source
    scope: ModuleScope | None  # None for statements, whose modules go by their usual names
    # Gives the function itself, to be traced where its source does not suffice.
    load: Callable[[], AbstractContextManager[Any]] | None = None
    name: str = "translated"

    @property
    def is_function(self) -> bool:
        return self.scope is not None or self.text is None


def subject_of(call: Any) -> Subject:
    if isinstance(call, str):
        return _in_file(*named) if (named := named_function(call)) else _of_text(call)
    if not callable(call):
        raise ArgumentTypeError(f"expected an expression or a function, not {shown(call)}")
    return _of_callable(call)._replace(load=lambda: nullcontext(with_stand_ins(call)))


def _of_text(text: str) -> Subject:
    tree, source = parse_module(text), source_of(text)
    if isinstance(last := tree.body[-1], ast.FunctionDef):
        return Subject(*FileScope(source, tree).named(last.name)[1], name=last.name)
    return Subject(source, None)


def _in_file(path: str, name: str) -> Subject:
    scope = FileScope.of(path)
    node, definition = scope.named(name) if scope.find(name) else (None, None)
    load = functools.partial(loaded, path, name)
    if isinstance(node, ast.FunctionDef) and definition:
        return Subject(*definition, load if "." not in name else None, node.name)
    method = next((f"{name}.{m}" for m in ENTRY_METHODS if scope.find(f"{name}.{m}")), None)
    made = scope.find(f"{name}.__init__")
    arguments = getattr(made and made[0], "args", None)
    if method and arguments and len(arguments.args) - 1 > len(arguments.defaults):
        return _in_file(path, method)  # there is no way to make an instance
    try:
        with load() as function:
            return _of_callable(function)._replace(load=load)
    except Error:
        if method is None:
            raise
    return _in_file(path, method)


def _of_callable(function: Any) -> Subject:
    if layer := _layer_code(function, "x"):
        text = f"import torch\ndef translated(x):\n    return {layer}"
        return _of_text(text)
    owner = None
    if inspect.ismethod(function):
        owner, function = function.__self__, function.__func__
    elif not inspect.isfunction(function):
        methods = [getattr(type(function), name, None) for name in ENTRY_METHODS]
        owner, function = function, next(filter(inspect.isfunction, methods), function)
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else "translated"
    is_framework = str(getattr(function, "__module__", "")).partition(".")[0] in ROOTS
    has_hooks = any(
        getattr(owner, hooks, None) for hooks in ("_forward_hooks", "_forward_pre_hooks")
    )
    found = (
        None
        if is_framework or has_hooks or not inspect.isfunction(function)
        else definition_of(function)
    )
    if found is None:
        return Subject(None, None, name=name)
    return Subject(*(found if owner is None else _with_settings(found, owner)), name=name)


def _layer_code(layer: Any, operand: str) -> str | None:
    """A call of one of torch's layout modules, or of a sequence of them."""
    kind = type(layer)
    if (
        not kind.__module__.startswith("torch.nn.")
        or layer._forward_hooks
        or layer._forward_pre_hooks
    ):
        return None
    if kind.__name__ == "Sequential":
        code: str | None = operand
        for each in layer:
            code = code and _layer_code(each, code)
        return code
    api = dialect_named("torch").apis.get(f"torch.nn.{kind.__name__}")
    if api is None or not api.is_layout:
        return None
    parameters = list(api.overloads[0].signature.parameters.values())[1:]
    settings = {
        p.name: getattr(layer, p.name, layer)
        for p in parameters
        if p.kind is p.POSITIONAL_OR_KEYWORD
    }
    if not all(map(is_plain, settings.values())):
        return None
    return api.written([operand, *[f"{name}={value!r}" for name, value in settings.items()]])


def _with_settings(method: Definition, owner: Any) -> Definition:
    """An instance's method as a plain function, if it reads only numbers and layout modules."""
    (node,) = ast.parse(method.text).body
    assert isinstance(node, ast.FunctionDef)
    parameters = node.args.posonlyargs or node.args.args
    if not parameters:
        raise ArgumentError(f"{node.name} must name its instance as its first parameter")
    own = parameters.pop(0).arg

    def setting(node: ast.AST) -> Any:
        first, *others = (dotted(node) or "").split(".")
        if first != own or not isinstance(getattr(node, "ctx", None), ast.Load):
            return owner
        return functools.reduce(lambda at, name: getattr(at, name, owner), others, owner)

    class Settings(ast.NodeTransformer):
        def visit_Attribute(self, node: ast.Attribute) -> Any:
            value = setting(node)
            return expression(repr(value)) if is_plain(value) else self.generic_visit(node)

        def visit_Call(self, node: ast.Call) -> Any:
            self.generic_visit(node)
            layer = setting(node.func)
            if layer is not owner and len(node.args) == 1 and not node.keywords:
                code = _layer_code(layer, f"({ast.unparse(node.args[0])})")
                return expression(code) if code else node
            return node

    node = Settings().visit(node)
    if any(isinstance(each, ast.Name) and each.id in (own, "super") for each in ast.walk(node)):
        return method
    return method._replace(text=ast.unparse(node))
