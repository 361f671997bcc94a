"""The shapes, dtypes and values that the user gives, as facts about names in the source."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from restride._backends.interface import check_copyable
from restride._errors import ArgumentError, ArgumentTypeError
from restride._frontend.expressions.parse import parse
from restride._frontend.fingerprint import Spec
from restride._frontend.shapes import read_dtypes
from restride._ops.arguments import is_sequence, shown
from restride._port.definitions import is_plain
from restride._port.patterns import Pattern, factor_of, read_pattern
from restride._port.translate.facts import (
    TENSOR,
    TENSORS,
    Free,
    ValueFact,
    of_items,
    of_kind,
    of_value,
)
from restride._port.translate.names import usual_module
from restride._port.translate.render import dotted
from restride._support.pytree import leaves
from restride._support.user_text import check_names, plain_punctuation

_FLOAT32 = np.dtype(np.float32)


@dataclass(frozen=True)
class Given:
    """Each key is a name, or the text of an expression."""

    patterns: dict[str, Pattern | list[Pattern]]
    dtypes: dict[str, np.dtype[Any]]
    values: dict[str, Any]

    @property
    def is_fixed(self) -> bool:
        """Whether there are shapes, and every length in them is a number."""
        return bool(self.patterns) and not any(isinstance(n, str) for n in leaves(self.patterns))

    def renamed(self, names: Mapping[str, str]) -> "Given":
        patterns, dtypes = (
            {names.get(k, k): v for k, v in each.items()} for each in (self.patterns, self.dtypes)
        )
        return Given(patterns, dtypes, self.values)  # type: ignore[arg-type]

    def sample(self) -> dict[str, Any]:
        def specs(pattern: Any, dtype: np.dtype[Any]) -> Any:
            return (
                [specs(p, dtype) for p in pattern]
                if isinstance(pattern, list)
                else Spec(pattern, dtype)
            )

        return {
            name: specs(p, self.dtypes.get(name, _FLOAT32)) for name, p in self.patterns.items()
        }

    def tensors(self) -> dict[str, ValueFact]:
        def fact(pattern: Pattern | list[Pattern], dtype: np.dtype[Any]) -> ValueFact:
            if isinstance(pattern, list):
                return replace(
                    of_items([fact(p, dtype) for p in pattern]), kinds=frozenset({TENSORS})
                )
            lengths = tuple([n if isinstance(n, int) else Free(factor_of(n)) for n in pattern])
            return of_kind(TENSOR, shape=lengths, dtype=dtype)

        typed = {
            name: ValueFact(frozenset({TENSOR, TENSORS}), dtype=dtype)
            for name, dtype in self.dtypes.items()
        }
        return typed | {
            name: fact(p, self.dtypes.get(name, _FLOAT32)) for name, p in self.patterns.items()
        }


def kind_of(value: Any) -> ValueFact:
    """What an example of a variable's value says about all its values: their type and length."""
    if isinstance(value, list | tuple):
        return of_items([kind_of(item) for item in value])
    return ValueFact() if value is None else ValueFact(of_value(value).kinds)


def read_given(shapes: Any, dtypes: Any, values: Any, tree: ast.AST | None) -> Given:
    """A lone number among the shapes is a value if the code uses that name as a number."""
    shapes, values = ({} if each is None else each for each in (shapes, values))
    check_names(shapes, "shapes")
    check_names(values, "values")
    check_names({} if dtypes is None else dtypes, "dtypes")
    shapes, dtypes, values = (
        {_key(k): v for k, v in each.items()} for each in (shapes, dtypes or {}, values)
    )
    for name, value in values.items():
        if not is_plain(value):
            raise ArgumentTypeError(
                f"the value of {name} must be a number or a tuple, not {shown(value)}"
            )
    for name, shape in list(shapes.items()):
        text = plain_punctuation(shape).strip() if isinstance(shape, str) else repr(shape)
        is_number = re.fullmatch(r"-?\d{1,18}", text) and name not in dtypes
        if is_number and tree and _is_used_as_number(name, tree):
            values[name] = int(text)
            del shapes[name]
    patterns = {name: _patterns_of(name, shape) for name, shape in shapes.items()}
    used = (
        {ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.expr)}
        if tree and dtypes
        else set()
    )
    types = read_dtypes(dtypes, {*patterns, *used})
    for dtype in types.values():
        check_copyable(dtype)
    return Given(patterns, types, values)


def _key(name: str) -> str:
    if name.isidentifier():
        return name
    (statement, *others) = parse(name)
    if others or isinstance(statement.value, ast.Constant):
        raise ArgumentError(f"{shown(name)} is not an input's name")
    return ast.unparse(statement.value)


def _is_used_as_number(name: str, tree: ast.AST) -> bool:
    def is_it(node: ast.AST | None) -> bool:
        items = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
        return any(item is not None and dotted(item) == name for item in items)

    is_number = False
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(base) | ast.Subscript(base) if is_it(base):
                return False
            case ast.Call(function, args, keywords):
                callee = dotted(function) or ""
                is_arithmetic = callee in (
                    "range",
                    "min",
                    "max",
                    "int",
                    "abs",
                ) or callee.startswith("math.")
                # The operand of a function is its first argument. That of a method is not one.
                is_method = isinstance(function, ast.Attribute) and _is_variable(function.value)
                operands = (
                    args if callee.endswith("_as") else args[: not (is_method or is_arithmetic)]
                )
                if any(map(is_it, operands)):
                    return False
                is_number |= any(map(is_it, [*args, *[word.value for word in keywords]]))
            case ast.arg(arg, annotation) if arg == name and annotation:
                return ast.unparse(annotation) == "int"
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.Slice() | ast.Subscript():
                is_number |= any(map(is_it, ast.iter_child_nodes(node)))
    return is_number


def _is_variable(node: ast.expr) -> bool:
    """As against a module, or the instance that holds a layer."""
    root = (dotted(node) or "").partition(".")[0]
    return not root or (
        dotted(node) != "self" and (root == "self" or usual_module(root, None) is None)
    )


def _patterns_of(name: str, shape: Any) -> Pattern | list[Pattern]:
    if not is_sequence(shape) or not any(map(is_sequence, shape)):
        return read_pattern(name, shape)
    if not all(is_sequence(each) and not any(map(is_sequence, each)) for each in shape):
        raise ArgumentError(f"{name} needs a shape or a list of shapes, not {shown(shape)}")
    return [read_pattern(name, each) for each in shape]
