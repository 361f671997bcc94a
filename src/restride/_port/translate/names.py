"""What the dotted names in the source stand for."""

import ast
import builtins
from collections.abc import Mapping
from functools import cache
from typing import Any

from restride import _ops
from restride._dialects import ROOTS, dialect_named
from restride._dialects.table import Api, Dialect, Overload
from restride._dispatch.operators import OPERATORS
from restride._errors import Error
from restride._frontend.expressions.interpret import Interpreter
from restride._frontend.expressions.names import Module, global_named
from restride._port.translate.facts import UNKNOWN
from restride._port.translate.meanings import meaning_of_operator
from restride._port.translate.render import bound_in, dotted

_DIALECTS = {root: name for name, roots in ROOTS.items() for root in roots}
_EINOPS = {"rearrange": True, "repeat": True, "pack": False, "unpack": False}  # by a pattern?
# What the interpreter of expressions can call, to work out a constant.
_CONSTANT_BUILTINS = {"len", "range", "slice", "list", "tuple", "reversed", "int", "float", "bool"}


def framework_of(path: str | None) -> str | None:
    return _DIALECTS.get(str(path).partition(".")[0])


def usual_module(name: str, dialect: str | None) -> str | None:
    """The path of a name in an expression, which has no imports: `np`, `F`, `flip` and so on."""
    if name in OPERATORS:
        return f"restride.{name}"
    if name in ("math", "rearrange"):
        return "math" if name == "math" else "einops.rearrange"
    try:
        path = global_named(name, dialect_named(dialect) if dialect else None, ()).path
    except Error:
        return None
    root, dot, rest = str(path).partition(".")
    return f"{'restride' if root == 'rs' else _DIALECTS.get(root, root)}{dot}{rest}"


class ImportedNames:
    """`modules` has the full path of each imported name, such as "torch.nn.functional" for F."""

    def __init__(self, modules: Mapping[str, str], dialect: Dialect) -> None:
        self.modules, self.dialect = modules, dialect

    def path(self, node: ast.AST) -> str | None:
        """In the form that a dialect's table uses."""
        first, dot, rest = (dotted(node) or "").partition(".")
        if first not in self.modules:
            return None
        root, dot, rest = (self.modules[first] + dot + rest).partition(".")
        if root == "restride" and rest.startswith("dialects."):
            root, dot, rest = rest.removeprefix("dialects.").partition(".")
        return (ROOTS[_DIALECTS[root]][0] if root in _DIALECTS else root) + dot + rest

    def entry(self, node: ast.AST) -> Api | None:
        path = self.path(node)
        if path is None:
            return None
        framework = framework_of(path)
        return dialect_named(framework).apis.get(path) if framework else _own_entry(path)

    def builtin(self, node: ast.AST) -> str | None:
        """The name of a builtin, or of a function in `math`."""
        if isinstance(node, ast.Name) and node.id not in self.modules:
            return node.id if hasattr(builtins, node.id) else None
        path = self.path(node)
        return path if path and path.startswith("math.") else None

    def constant(self, node: ast.expr, variables: Mapping[str, Any]) -> Any:
        """The value of code that reads no variable, or else UNKNOWN. Nothing is executed."""
        used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)} - bound_in(node)
        if used & variables.keys() or not used <= {*self.modules, *_CONSTANT_BUILTINS}:
            return UNKNOWN
        names = {}
        for name in used & self.modules.keys():
            path = self.path(ast.Name(name)) or ""
            if framework := framework_of(path):
                names[name] = Module(path, dialect_named(framework))
            elif path.startswith("restride"):
                names[name] = getattr(_ops, path[9:]) if path[9:] in OPERATORS else Module("rs")
            else:
                return UNKNOWN
        try:
            value = Interpreter(names, [self.dialect]).value(node)
        except Error:
            return UNKNOWN
        is_code = isinstance(value, Module | Api) or (
            callable(value) and not isinstance(value, type)
        )
        return UNKNOWN if is_code else value


@cache
def _own_entry(path: str) -> Api | None:
    """restride's operators and einops' functions, in the form of a dialect's entries."""
    root, _, name = path.partition(".")
    if root == "restride" and name in OPERATORS:
        function = getattr(_ops, name, None) or OPERATORS[name].define.__globals__[name]
        return Api(name, "function", {}, [Overload(function, {}, meaning_of_operator(name))])
    if root != "einops" or name not in _EINOPS:
        return None

    def by_pattern(tensor: Any, pattern: str, **axes_lengths: Any) -> Any:
        return Module("einops").member(name)(tensor, pattern, **axes_lengths)

    def other(tensors: Any, *args: Any) -> Any:
        return Module("einops").member(name)(tensors, *args)

    means = "rearrange(pattern, sizes=axes_lengths)" * _EINOPS[name]
    return Api(path, "function", {}, [Overload(by_pattern if means else other, {}, means)])
