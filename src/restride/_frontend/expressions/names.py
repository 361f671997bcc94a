"""What the names in an expression mean. Only the tables are reachable, never Python's objects."""

import ast
import functools
import sys
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from restride import _ops
from restride._dialects import ROOTS, dialect_named
from restride._dialects.einops import register_backend
from restride._dialects.table import Dialect
from restride._dispatch.operators import OPERATORS
from restride._errors import ArgumentError, Error, ExpressionError
from restride._support.optional import require
from restride._support.user_text import plain_pattern, suggestion

_EINOPS = ("rearrange", "repeat", "pack", "unpack")
_OWN_ROOTS = ("rs", "restride")
# Modules that people import on their own. They belong to the expression's dialect if it has them.
_SHORT = {
    "F": ("nn.functional", "torch"),
    "nn": ("nn", "torch"),
    "ops": ("ops", "mindspore"),
    "P": ("ops", "mindspore"),
}
_DIALECT_OF_ROOT = {root: name for name, roots in ROOTS.items() for root in roots}


class IndexExpression:
    """Stands for `np.s_`. The real one accepts every index, so a loop over it would never end."""

    def __repr__(self) -> str:
        return "np.s_"


KEY = IndexExpression()


class Module:
    """The first parts of a dotted name. It is not a tuple, so an expression cannot unpack it."""

    def __init__(self, path: str, dialect: Dialect | None = None) -> None:
        self.path = path
        self.dialect = dialect

    def __repr__(self) -> str:
        return self.path

    def member(self, name: str) -> Any:
        path = f"{self.path}.{name}"
        if self.dialect is None:
            names = _EINOPS if self.path == "einops" else OPERATORS
            if name not in names:
                raise _unknown(path, [f"{self.path}.{other}" for other in names])
            return _einops(name) if self.path == "einops" else getattr(_ops, name)
        known, modules = _paths_of(self.dialect)
        if path in modules:
            return Module(path, self.dialect)
        if path not in known:
            raise _unknown(path, self.dialect.paths)
        found = self.dialect.constant(path, self.dialect.apis.get(path))
        return KEY if found is np.s_ else found

    def callee(self) -> Any:
        """`mindspore.Tensor` is a function as well as the home of methods."""
        if self.dialect is None or self.path not in self.dialect.apis:
            raise ExpressionError(f"{self.path} is a module, and cannot be called")
        return self.dialect.apis[self.path]


@functools.cache
def _paths_of(dialect: Dialect) -> tuple[set[str], set[str]]:
    """The paths of the dialect's entries, and those of the modules that hold them."""
    paths = set(dialect.paths)
    return paths, {path[:i] for path in paths for i, c in enumerate(path) if c == "."}


def dialects_in(names: Collection[str]) -> list[str]:
    """The frameworks that an expression mentions. Beside another, NumPy only makes constants."""
    found = {_DIALECT_OF_ROOT[name] for name in names if name in _DIALECT_OF_ROOT}
    if not found - {"numpy"}:
        found |= {_SHORT[name][1] for name in names if name in _SHORT}
    return sorted(found - {"numpy"} or found)


def methods_in(statements: Iterable[ast.AST], variables: Collection[str]) -> set[str]:
    """The attributes that are asked of anything but a module. A subscript counts as one."""
    modules = {*_DIALECT_OF_ROOT, *_SHORT, *_OWN_ROOTS, "einops"}.difference(variables)
    methods = set()
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Attribute | ast.Subscript):
            root = node.value
            while isinstance(root, ast.Attribute):
                root = root.value
            on_shape = isinstance(node.value, ast.Attribute) and node.value.attr == "shape"
            if not on_shape and not (isinstance(root, ast.Name) and root.id in modules):
                methods.add(node.attr if isinstance(node, ast.Attribute) else "__getitem__")
    return methods - {"shape", "ndim"}  # which mean the same everywhere


def global_named(name: str, dialect: Dialect | None, others: Collection[str]) -> Any:
    if name in OPERATORS:
        return getattr(_ops, name)
    if name in _DIALECT_OF_ROOT:
        dialect = dialect_named(name)
        return Module(dialect.root, dialect)
    if name in _OWN_ROOTS or name == "einops":
        return Module(name)
    if name == "rearrange":
        return _einops(name)
    if name in _SHORT:
        inner, usual = _SHORT[name]
        for owner in filter(None, (dialect, dialect_named(usual))):
            if f"{owner.root}.{inner}" in _paths_of(owner)[1]:
                return Module(f"{owner.root}.{inner}", owner)
    if name == "transpose":
        raise ExpressionError(
            "transpose means different things in NumPy and torch; write permute_dims, swapaxes, "
            "np.transpose or torch.transpose"
        )
    hint = suggestion(name, [*others, *OPERATORS, *_DIALECT_OF_ROOT])
    raise ExpressionError(f"{name} is neither an input nor an operator{hint}")


def _einops(name: str) -> Any:
    function = getattr(sys.modules.get("einops") or require("einops", "einops"), name)
    register_backend()

    def tidied(argument: Any) -> Any:
        return plain_pattern(argument) if type(argument) is str else argument

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return function(*map(tidied, args), **{k: tidied(v) for k, v in kwargs.items()})
        except (Error, MemoryError):
            raise
        except Exception as error:  # einops leaves much unchecked, and then fails in any way
            raise ArgumentError(f"einops.{name}: {error}") from error

    return call


def _unknown(path: str, known: Collection[str]) -> ExpressionError:
    name = path.rpartition(".")[2]
    elsewhere = [other for other in known if other.endswith("." + name)]
    hint = f"; did you mean {elsewhere[0]}?" if elsewhere else suggestion(path, known)
    return ExpressionError(f"{path} is not a layout function that restride knows{hint}")
