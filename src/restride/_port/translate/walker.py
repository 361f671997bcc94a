"""Walking an expression: what is known of each part, and a copy with the parts rewritten."""

import ast
import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from restride._dialects import dialect_named
from restride._frontend.expressions.parse import excerpt
from restride._port.translate import facts
from restride._port.translate.arguments import Result
from restride._port.translate.code import MAX_LITERAL, constant, dtype_in, scalar
from restride._port.translate.facts import (
    DTYPE,
    OTHER,
    UNKNOWN,
    ValueFact,
    of_kind,
)
from restride._port.translate.findings import Findings
from restride._port.translate.names import ImportedNames, framework_of
from restride._port.translate.render import bound_in, dotted, expression
from restride._port.translate.symbols import UnwritableError

_SHORT_RANGE = 16  # elements of a computed constant that are written out


class Walker(ABC):
    """`variables` has the facts about each name, and about expressions with a given shape."""

    def __init__(
        self, findings: Findings, names: ImportedNames, variables: Mapping[str, ValueFact]
    ) -> None:
        self.findings, self.names, self.variables = findings, names, dict(variables)
        self._has_expressions = any(not name.replace(".", "").isidentifier() for name in variables)
        self._branches = 0

    @contextmanager
    def branch(self) -> Iterator[None]:
        self._branches += 1
        try:
            yield
        finally:
            self._branches -= 1

    def value(self, node: ast.expr) -> Result:
        """For any use. A shape gets the type that it has in the source."""
        code, fact = self.read(node)
        source, target = self.findings.dialect.name, self.findings.target
        kind = "list" if source == "paddle" else "tuple"
        differs = source != target.name and (kind == "list" or target.dialect.sequence is list)
        if fact.is_shape and differs:
            code = ast.Call(ast.Name(kind), [code], [])
        return code, replace(fact, is_shape=False) if fact.is_shape else fact

    def read(self, node: ast.expr, is_argument: bool = False) -> Result:
        """`is_argument` where a layout call takes it as a shape, an axis or the like."""
        value = self._constant(node)
        if value is not UNKNOWN:
            return self._literal(node, value)
        code, fact = self._read(node, is_argument)
        key = ast.unparse(node) if self._has_expressions else dotted(node)
        return code, self.variables.get(key or "", fact)

    def _constant(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Constant):
            return node.value
        return self.names.constant(node, self.variables)

    def _literal(self, node: ast.expr, value: Any) -> Result:
        target, fact = self.findings.target, facts.of_value(value)
        roots = {framework_of(self.names.path(each)) for each in ast.walk(node)} - {None}
        is_helper = roots == {"numpy"} and self.findings.dialect.name != "numpy"
        if is_helper or not any(map(self.names.path, ast.walk(node))):
            return node, fact
        if facts.is_dtype(value):
            return expression(dtype_in(target, np.dtype(value))), fact
        if isinstance(value, np.ndarray):
            api = self.names.entry(node.func) if isinstance(node, ast.Call) else None
            is_listed = any(isinstance(each, ast.List) for each in ast.walk(node))
            is_filled = api is not None and api.role == "factory" and api.overloads[0].means
            if not is_filled and 0 < value.size <= (MAX_LITERAL if is_listed else _SHORT_RANGE):
                return expression(constant(target, value)), fact
        elif value is None or type(value) in (int, float):
            return expression(
                scalar(value) if value in (np.inf, -np.inf) or value != value else repr(value)
            ), fact
        return self._read(node, False)[0], fact

    def _read(self, node: ast.expr, is_argument: bool) -> Result:
        match node:
            case ast.Name(name):
                return self._tensor_class(node) or node, fact_by_name(
                    name, self.findings.has_dtypes
                )
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._subscript(node, is_argument)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(items) | ast.List(items):
                return self._sequence(node, items)
            case ast.Starred(inner):
                return ast.Starred(self.read(inner, True)[0], node.ctx), ValueFact()
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                code: ast.expr
                (a, first), (b, second) = self.value(left), self.value(right)
                if first.was_tensor or second.was_tensor:
                    raise UnwritableError(
                        f"{excerpt(node)} computes with a whole shape tensor; use its items"
                    )
                code = (
                    ast.BinOp(a, node.op, b)
                    if isinstance(node, ast.BinOp)
                    else ast.Compare(a, node.ops, [b])
                )
                return code, facts.of_arithmetic(sign, first, second)
            case ast.UnaryOp(sign, operand):
                inner, fact = self.value(operand)
                return ast.UnaryOp(sign, inner), facts.of_sign(sign, fact)
            case ast.IfExp(test, yes, no):
                condition, _ = self.value(test)
                with self.branch():
                    (a, first), (b, second) = self.value(yes), self.value(no)
                return ast.IfExp(condition, a, b), facts.either(first, second)
            case (
                ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp() | ast.Lambda()
            ):
                return self._scope(node)
            case ast.NamedExpr(target, inner):
                code, fact = self.value(inner)
                self.variables[target.id] = ValueFact() if self._branches else fact.stored()
                return ast.NamedExpr(target, code), fact
        with self.branch():
            return self.parts(node), ValueFact()

    def annotation(self, node: ast.expr) -> ast.expr:
        """With the target's tensor class in place of the source's."""
        if isinstance(node, ast.Name | ast.Attribute):
            return self._tensor_class(node) or node
        result = copy.copy(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(result, name, [self.annotation(each) for each in value])
            elif isinstance(value, ast.expr):
                setattr(result, name, self.annotation(value))
        return result

    def _tensor_class(self, node: ast.expr) -> ast.expr | None:
        path = self.names.path(node)
        framework = framework_of(path)
        is_class = framework and path == dialect_named(framework).tensor
        return expression(self.findings.target.dialect.tensor) if is_class else None

    def parts(self, node: Any) -> Any:
        """A copy, in which each expression is rewritten."""

        def part(value: Any) -> Any:
            if isinstance(value, ast.expr):
                return self.value(value)[0]
            return self.parts(value) if isinstance(value, ast.AST) else value

        result = copy.copy(node)
        for name, value in ast.iter_fields(node):
            setattr(result, name, [*map(part, value)] if isinstance(value, list) else part(value))
        return result

    def _sequence(self, node: ast.Tuple | ast.List, items: list[ast.expr]) -> Result:
        codes: list[ast.expr] = []
        found: list[ValueFact] = []
        is_counted = True
        for item in items:
            if isinstance(item, ast.Starred):
                code, fact = self.read(item.value, True)
                codes.append(ast.Starred(code, item.ctx))
                found += [facts.any_item(fact)] if fact.items is None else fact.items
                is_counted &= fact.items is not None
            else:
                code, fact = self.value(item)
                codes.append(code)
                found.append(fact)
        whole = facts.of_items(found, isinstance(node, ast.List))
        whole = whole if is_counted else replace(whole, items=None, value=UNKNOWN)
        return type(node)(codes, node.ctx), whole

    def _scope(self, node: Any) -> Result:
        before, result = self.variables, copy.copy(node)
        if isinstance(node, ast.Lambda):  # it may run after any variable has changed
            self.variables = {name: ValueFact(fact.kinds) for name, fact in before.items()}
            self.variables |= dict.fromkeys(bound_in(node.args), ValueFact())
            with self.branch():
                result.body = self.value(node.body)[0]
            self.variables = before
            return result, ValueFact()
        self.variables, result.generators = dict(before), []
        with self.branch():
            for loop in node.generators:
                items, fact = self.read(loop.iter, True)
                self.assign(loop.target, facts.any_item(fact))
                tests = [self.value(test)[0] for test in loop.ifs]
                result.generators.append(
                    ast.comprehension(loop.target, items, tests, loop.is_async)
                )
            for name in ("key", "value") if isinstance(node, ast.DictComp) else ("elt",):
                code, fact = self.value(getattr(node, name))
                setattr(result, name, code)
        self.variables = before | dict.fromkeys(_assigned_within(node), ValueFact())
        is_list = isinstance(node, ast.ListComp | ast.GeneratorExp)
        return result, replace(
            facts.of_items([fact], True), items=None, value=UNKNOWN
        ) if is_list else ValueFact()

    def assign(self, target: ast.expr, fact: ValueFact) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = fact.stored()
        elif isinstance(target, ast.Attribute):  # any call may change it again
            self.variables.pop(dotted(target) or "", None)
        elif isinstance(target, ast.Tuple | ast.List):
            is_starred = any(isinstance(part, ast.Starred) for part in target.elts)
            is_paired = not is_starred and len(fact.items or ()) == len(target.elts)
            for i, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    self.assign(part.value, replace(facts.of_sequence(), low=fact.low))
                else:
                    self.assign(part, facts.item_of(fact, i if is_paired else UNKNOWN))

    @abstractmethod
    def _attribute(self, node: ast.Attribute) -> Result: ...

    @abstractmethod
    def _subscript(self, node: ast.Subscript, is_argument: bool) -> Result: ...

    @abstractmethod
    def _call(self, node: ast.Call) -> Result: ...


def fact_by_name(name: str, has_dtypes: bool) -> ValueFact:
    """Of a variable that the code does not assign. Its name tells a dtype or a device."""
    if name.lower().endswith("dtype"):
        return of_kind(DTYPE)
    if name.lower().endswith("device"):
        return of_kind(OTHER)
    return ValueFact(dtype=np.dtype(np.float32) if has_dtypes else None)


def _assigned_within(node: ast.AST) -> list[str]:
    return [each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr)]
