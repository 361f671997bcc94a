"""Rewriting an expression: its layout calls are translated, and everything else stays."""

import ast
import copy
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from restride._dialects import dialect_named
from restride._dialects.table import Api
from restride._errors import ArgumentTypeError, Error, StepLimitError, TraceError
from restride._frontend.expressions.names import Module
from restride._frontend.expressions.parse import excerpt
from restride._port.translate import facts
from restride._port.translate.arguments import Arguments, Result
from restride._port.translate.code import MAX_LITERAL, constant, dtype_in, scalar
from restride._port.translate.facts import (
    DTYPE,
    INT,
    INTS,
    OTHER,
    TENSOR,
    TENSORS,
    UNKNOWN,
    Fact,
    of_kind,
)
from restride._port.translate.findings import Findings
from restride._port.translate.meanings import QUERIES
from restride._port.translate.names import Names, framework_of
from restride._port.translate.render import bound_in, dotted, expression, substituted
from restride._port.translate.sites import Hole, filled, leaves_of
from restride._port.translate.symbols import UnwritableError

_SHORT_RANGE = 16  # elements of a computed constant that are written out


class Rewriter:
    """`variables` has the facts about each name, and about expressions with a given shape."""

    def __init__(self, findings: Findings, names: Names, variables: Mapping[str, Fact]) -> None:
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
                return self._tensor_class(node) or node, _by_name(name, self.findings.has_dtypes)
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript():
                return self._subscript(node, is_argument)
            case ast.Call():
                return self._call(node)
            case ast.Tuple(items) | ast.List(items):
                return self._sequence(node, items)
            case ast.Starred(inner):
                return ast.Starred(self.read(inner, True)[0], node.ctx), Fact()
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
                self.variables[target.id] = Fact() if self._branches else fact.stored()
                return ast.NamedExpr(target, code), fact
        with self.branch():
            return self.parts(node), Fact()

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
        found: list[Fact] = []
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
            self.variables = {name: Fact(fact.kinds) for name, fact in before.items()}
            self.variables |= dict.fromkeys(bound_in(node.args), Fact())
            with self.branch():
                result.body = self.value(node.body)[0]
            self.variables = before
            return result, Fact()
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
        self.variables = before | dict.fromkeys(_assigned_within(node), Fact())
        is_list = isinstance(node, ast.ListComp | ast.GeneratorExp)
        return result, replace(
            facts.of_items([fact], True), items=None, value=UNKNOWN
        ) if is_list else Fact()

    def assign(self, target: ast.expr, fact: Fact) -> None:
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

    def _is_tensor_like(self, node: ast.expr, fact: Fact) -> bool:
        is_super = isinstance(node, ast.Call) and dotted(node.func) == "super"
        return TENSOR in fact.kinds and dotted(node) != "self" and not is_super

    def _attribute(self, node: ast.Attribute) -> Result:
        if self.names.path(node):
            return self._tensor_class(node) or node, Fact()
        base, fact = self.read(node.value)
        code, name = ast.Attribute(base, node.attr, node.ctx), node.attr
        if not self._is_tensor_like(node.value, fact):
            return code, _by_name(name, self.findings.has_dtypes)
        if name in ("shape", "ndim"):
            return self._query("shape" if name == "shape" else "rank", base, fact)
        if name == "dtype":
            return code, of_kind(DTYPE, value=UNKNOWN if fact.dtype is None else fact.dtype)
        api = self.findings.dialect.member(name)
        # Many objects have a `size` or a `data`, and only tensors have a `T`.
        if api and api.role == "property" and (fact.is_a(TENSOR) or name in ("T", "mT")):
            if api.overloads[0].means == "count()":
                return self._query("count", base, fact)
            arguments = self._arguments()
            args = [arguments.hole(node.value, base, fact)]
            return self._layout(node, code, arguments, api, args, {}, fact)
        return code, _by_name(name, self.findings.has_dtypes)

    def _query(self, step: str, base: ast.expr, tensor: Fact) -> Result:
        """Of a tensor's "shape", "rank" or "count" of elements."""
        self.findings.layout_count += 1
        shape = facts.shape_of(tensor)
        if step == "shape":
            return ast.Attribute(base, "shape"), shape
        if step == "rank":
            return ast.Attribute(base, "ndim"), facts.of_call("len", [shape]) or Fact()
        count = substituted(expression(self.findings.target.count.format("x")), {"x": base})
        return count, facts.of_value(math.prod(shape.value)) if shape.is_known else of_kind(
            INT, low=0
        )

    def _arguments(self) -> Arguments:
        return Arguments(self.findings, self.read, self._constant)

    def _subscript(self, node: ast.Subscript, is_argument: bool) -> Result:
        base, fact = self.read(node.value, is_argument)
        arguments = self._arguments()
        operand = arguments.hole(node.value, base, fact)
        key, form = arguments.add(node.slice)
        code = ast.Subscript(base, key, node.ctx)
        others = list(arguments.facts.values())[1:]
        if TENSOR not in fact.kinds:
            known = {name: each.value for name, each in arguments.facts.items()}
            return code, facts.item_of(fact, filled(form, known))
        entries = form if isinstance(form, tuple) else (form,)
        is_for_tensors = any(each.is_a(TENSOR) for each in (fact, *others)) or any(
            entry is None or entry is ... or isinstance(entry, list | np.ndarray)
            for entry in entries
        )
        is_for_tensors |= isinstance(form, tuple) and not is_argument
        is_stepped = isinstance(form, slice) and form.step is not None and not is_argument
        if any(isinstance(leaf, str) for leaf in leaves_of(form)):
            return code, Fact()
        may_pick = not is_argument and any(TENSOR in each.kinds for each in others)
        if is_for_tensors or is_stepped or (may_pick and arguments.tables):
            api = (
                self.findings.dialect.member("__getitem__")
                or dialect_named("numpy").apis["np.ndarray.__getitem__"]
            )
            try:
                return self._layout(node, code, arguments, api, [operand, form], {}, fact)
            except Error:
                if is_for_tensors:
                    raise
        # It means the same for a list and for any framework's tensor.
        self.findings.layout_count += 1
        if may_pick and isinstance(form, Hole) and self.findings.target.name == "tensorflow":
            self.findings.notes.append(f"{excerpt(node.slice)[1:-1]} is taken not to be a tensor.")
        return code, Fact()

    def _call(self, node: ast.Call) -> Result:
        callee, arguments, dialect = node.func, self._arguments(), self.findings.dialect
        inner = callee if isinstance(callee, ast.Call) else None  # as in nn.Flatten()(x)
        api = self.names.entry(inner.func if inner else callee)
        if api and (api.role == "layer") != bool(inner):
            api = None
        args, receiver, function = [], Fact(), callee
        if api is None and isinstance(callee, ast.Attribute) and not self.names.path(callee):
            base, receiver = self.read(callee.value)
            function = ast.Attribute(base, callee.attr)
            if self._is_tensor_like(callee.value, receiver):
                api = dialect.member(callee.attr)
                args = [arguments.hole(callee.value, base, receiver)]
        elif api is None and not dotted(callee):
            function = self.value(callee)[0]
        if api is None or any(keyword.arg is None for keyword in node.keywords):
            if api:
                raise UnwritableError(f"cannot read {excerpt(node)}; write out its ** arguments")
            return self._other_call(node, function)
        kwargs: dict[str, Any] = {}
        code = self._add_arguments(node, function, arguments, args, kwargs)
        if inner:
            code.func = self._add_arguments(inner, inner.func, arguments, args, kwargs)
        first = arguments.facts.get(getattr(args[0], "name", ""), Fact()) if args else Fact()
        return self._query_call(api, code, args, kwargs, arguments) or self._layout(
            node, code, arguments, api, args, kwargs, first
        )

    def _add_arguments(
        self,
        node: ast.Call,
        function: ast.expr,
        arguments: Arguments,
        args: list[Any],
        kwargs: dict[str, Any],
    ) -> ast.Call:
        code = ast.Call(function, [], [])
        for each in node.args:
            part, form = arguments.add(each, is_operand=not args)
            code.args.append(part)
            args.append(form)
        for keyword in node.keywords:
            part, form = arguments.add(keyword.value, is_operand=not args and not kwargs)
            code.keywords.append(ast.keyword(keyword.arg, part))
            kwargs[str(keyword.arg)] = form
        return code

    def _query_call(
        self,
        api: Api,
        code: ast.Call,
        args: list[Any],
        kwargs: dict[str, Any],
        arguments: Arguments,
    ) -> Result | None:
        """Such as `x.size(1)` and `tf.shape(x)`, and a join of such shapes."""
        steps = [meaning.step for meaning in api.overloads[0].meanings]
        given = [*args, *kwargs.values()]
        if steps == ["concat"] and given and isinstance(given[0], list):
            parts = [arguments.facts[p.name] if isinstance(p, Hole) else None for p in given[0]]
            if any(part and part.was_tensor for part in parts):
                lists: Any = [*code.args, *[word.value for word in code.keywords]][0]
                items = [i for p in lists.elts for i in getattr(p, "elts", [ast.Starred(p)])]
                return ast.List(items), of_kind(INTS, was_tensor=True)
        if not steps or steps[0] not in QUERIES or not given or not isinstance(given[0], Hole):
            return None
        base, tensor = arguments.codes[given[0].name], arguments.facts[given[0].name]
        is_size = api.role == "property" or "axis" in api.overloads[0].meanings[0].parameters
        result, fact = self._query("shape" if is_size else steps[0], base, tensor)
        if not is_size or given[1:] in ([], [None]):
            is_tensor = steps == ["shape"] and api.path in ("tf.shape", "paddle.shape")
            return result, replace(fact, was_tensor=is_tensor)
        axis = [*code.args, *[word.value for word in code.keywords]][-1]
        known = {name: each.value for name, each in arguments.facts.items()}
        return ast.Subscript(result, axis), facts.item_of(fact, filled(given[1], known))

    def _layout(
        self,
        node: ast.expr,
        unchanged: ast.expr,
        arguments: Arguments,
        api: Api,
        args: list[Any],
        kwargs: dict[str, Any],
        operand: Fact,
    ) -> Result:
        """A call that has an entry. It may yet turn out not to be layout."""
        steps = {meaning.step for overload in api.overloads for meaning in overload.meanings}
        is_helper = api.path.startswith("np.") and self.findings.dialect.name != "numpy"
        is_optional = not api.is_layout or api.role == "factory" or "cast" in steps
        is_tried = (
            operand.is_a(TENSOR)
            or operand.is_a(TENSORS)
            or (not is_helper and (bool(steps) or api.role != "factory"))
        )
        if is_helper and isinstance(args and args[0], list | tuple):
            is_tried = any(fact.is_a(TENSOR) for fact in arguments.facts.values())
        try:
            if is_tried:
                return arguments.translate(node, api, args, kwargs, self._branches > 0)
        except StepLimitError:
            raise
        except TraceError as refusal:
            self.findings.refusals.append(refusal)
        except UnwritableError:
            is_by_object = "select" in steps and any(
                not fact.kinds & {INT, TENSOR} for fact in arguments.facts.values()
            )
            if not (is_optional or is_by_object) or (api.is_layout and _is_settled(arguments)):
                raise
        except ArgumentTypeError:
            # A string's `split` has no arguments, or a string among them.
            given = [*args[1:], *kwargs.values()]
            is_text = not given or any(isinstance(each, str) for each in given)
            if api.role != "method" or operand.is_a(TENSOR) or not is_text:
                raise
            return unchanged, Fact()
        if not isinstance(node, ast.Attribute):
            self._pass(node.func if isinstance(node, ast.Call) else node)
        return unchanged, of_kind(TENSOR) if api.role == "factory" or "cast" in steps else Fact()

    def _other_call(self, node: ast.Call, function: ast.expr) -> Result:
        builtin = self.names.builtin(node.func) if dotted(node.func) not in self.variables else None
        is_framework = bool(framework_of(self.names.path(node.func)))
        found = []

        def argument(each: ast.expr) -> ast.expr:
            if is_framework and self._constant(each) is not UNKNOWN:
                return each  # such as its own dtypes
            code, fact = (
                self.read(each) if builtin in ("len", "tuple", "list") else self.value(each)
            )
            found.append(fact)
            return code

        args = [argument(each) for each in node.args]
        keywords = [ast.keyword(word.arg, argument(word.value)) for word in node.keywords]
        code = ast.Call(function, args, keywords)
        is_plain = not keywords and not any(isinstance(each, ast.Starred) for each in args)
        if builtin:
            return code, (is_plain and facts.of_call(builtin, found)) or Fact()
        self._pass(node.func)
        if is_framework and not self.names.entry(node.func):
            self._note_unknown(self.names.path(node.func) or "")
        if re.fullmatch(
            r"[a-z]\w*[a-z]_", getattr(node.func, "attr", "")
        ):  # torch's in-place methods
            self.variables = {
                name: Fact(f.kinds) if f.is_a(TENSOR) else f for name, f in self.variables.items()
            }
        return code, Fact()

    def _pass(self, callee: ast.expr) -> None:
        name = dotted(callee) or (f".{callee.attr}" if isinstance(callee, ast.Attribute) else None)
        self.findings.passed.append(name or excerpt(callee)[1:-1])

    def _note_unknown(self, path: str) -> None:
        parent, _, name = path.rpartition(".")
        try:
            Module(parent, dialect_named(path.partition(".")[0])).member(name)
        except Error as refusal:
            self.findings.refusals.append(refusal)


def _by_name(name: str, has_dtypes: bool) -> Fact:
    if name.lower().endswith("dtype"):
        return of_kind(DTYPE)
    if name.lower().endswith("device"):
        return of_kind(OTHER)
    return Fact(dtype=np.dtype(np.float32) if has_dtypes else None)


def _is_settled(arguments: Arguments) -> bool:
    """Whether every argument after the first is known."""
    return all(fact.is_known for fact in list(arguments.facts.values())[1:])


def _assigned_within(node: ast.AST) -> list[str]:
    return [each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr)]
