"""What expressions can read besides tensors: config.json, `[values]` and placeholders."""

import ast
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from restride._dispatch.operators import OPERATORS
from restride._files.convert.recipe import Recipe, RecipeError, blaming
from restride._files.pipeline import load_types_named_in
from restride._files.store import FileError
from restride._frontend.expressions import Expression
from restride._frontend.expressions.parse import parse
from restride._libraries.numpy import NUMPY
from restride._plan.box import Shape
from restride._support.user_text import suggestion


class Scope:
    def __init__(self, recipe: Recipe, config: Path | Mapping[str, Any], ranks: int) -> None:
        """The config's file is read only if an expression needs it."""
        self._recipe, self._config = recipe, config
        self._known: dict[str, Any] = {"ranks": ranks}
        self._expressions: dict[tuple[str, ...], Expression] = {}
        self._evaluating: list[str] = []

    def bind(
        self, text: str, variables: Collection[str], placeholders: Mapping[str, str]
    ) -> tuple[Expression, dict[str, Any]]:
        """The expression, and the value of each name in it that is not one of `variables`."""
        usable = {
            name: int(value) if value.isdecimal() else value
            for name, value in placeholders.items()
            if name not in OPERATORS
        }
        names = (*variables, *self._known, *self._recipe.values, *usable)
        if (key := (text, *variables)) not in self._expressions:
            load_types_named_in(text)
            statements = [_Substitute(self._entries).visit(each) for each in parse(text)]
            code = "\n".join(map(ast.unparse, statements))
            self._expressions[key] = Expression(code, self._recipe.dialect, names)
        expression = self._expressions[key]
        used = sorted(expression.names.intersection(names).difference(variables))
        is_ours = self._known.keys() | self._recipe.values.keys()
        return expression, {n: self._value(n) if n in is_ours else usable[n] for n in used}

    def shape(self, text: str, placeholders: Mapping[str, str]) -> Shape:
        with blaming("`shape`"):
            shape = self._evaluate(text, placeholders)
        if not isinstance(shape, list | tuple) or any(type(n) is not int or n < 0 for n in shape):
            raise RecipeError(f"`shape` must give a list of lengths, not {shape!r}")
        return tuple(shape)

    def _evaluate(self, text: str, placeholders: Mapping[str, str]) -> Any:
        expression, constants = self.bind(text, (), placeholders)
        return expression.run(NUMPY, constants)

    def _value(self, name: str) -> Any:
        if name not in self._known:
            if name in self._evaluating:
                raise RecipeError(f"{name} is defined by means of itself")
            self._evaluating.append(name)
            try:
                with blaming(f"`values.{name}`"):
                    self._known[name] = self._evaluate(self._recipe.values[name], {})
            finally:
                self._evaluating.pop()
        return self._known[name]

    def _entries(self) -> Mapping[str, Any]:
        if isinstance(path := self._config, Path):
            try:
                self._config = dict(json.loads(path.read_bytes()))
            except FileNotFoundError:
                raise FileError(path, "there is no such file; name one with --config") from None
            except (ValueError, TypeError, RecursionError) as error:
                raise FileError(path, f"it is not a JSON object ({error})") from None
        assert not isinstance(self._config, Path)
        return self._config


class _Substitute(ast.NodeTransformer):
    """Writes out each `config.a.b`, `config["a"]` and `config.get("a", default)`.

    The interpreter then sees plain numbers, and does not take an entry for a tensor's method.
    """

    def __init__(self, config: Any) -> None:
        self._config = config

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Call(ast.Attribute(base, "get"), [ast.Constant(key), *default], []) if (
                _path(base) is not None and len(default) <= 1
            ):
                table = self._entry(base)
                value = table.get(key) if isinstance(table, Mapping) else None
                return self.visit(default[0]) if value is None and default else _literal(value)
            case ast.Name("config"):
                raise RecipeError("config must be followed by a key, as in config.hidden_size")
            case ast.expr() if _path(node):
                return _literal(self._entry(node))
        return self.generic_visit(node)

    def _entry(self, node: ast.expr) -> Any:
        value = self._config()
        for key in _path(node) or ():
            keys = list(value) if isinstance(value, Mapping) else []
            if key not in keys:
                raise RecipeError(f"the config has no {key}{suggestion(key, keys)}")
            value = value[key]
        return value


def _path(node: ast.AST) -> list[str] | None:
    """The keys that lead from `config` to this node, if it starts there."""
    match node:
        case ast.Name("config"):
            return []
        case ast.Attribute(base, key) | ast.Subscript(base, ast.Constant(str(key))):
            before = _path(base)
            return None if before is None else [*before, key]
    return None


def _literal(value: Any) -> ast.expr:
    return parse(repr(value))[0].value
