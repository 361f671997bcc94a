"""Rewriting an expression: its layout calls are translated, and everything else stays."""

import ast
import math
import re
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
from restride._port.translate.facts import (
    DTYPE,
    INT,
    INTS,
    TENSOR,
    TENSORS,
    UNKNOWN,
    ValueFact,
    of_kind,
)
from restride._port.translate.meanings import QUERIES
from restride._port.translate.names import framework_of
from restride._port.translate.render import dotted, expression, substituted
from restride._port.translate.sites import Hole, filled, leaves_of
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.walker import Walker, fact_by_name

_STRIDE_QUERIES = ("stride", "storage_offset", "is_contiguous")


class Rewriter(Walker):
    def _is_tensor_like(self, node: ast.expr, fact: ValueFact) -> bool:
        is_super = isinstance(node, ast.Call) and dotted(node.func) == "super"
        return TENSOR in fact.kinds and dotted(node) != "self" and not is_super

    def _attribute(self, node: ast.Attribute) -> Result:
        if self.names.path(node):
            return self._tensor_class(node) or node, ValueFact()
        base, fact = self.read(node.value)
        code, name = ast.Attribute(base, node.attr, node.ctx), node.attr
        if not self._is_tensor_like(node.value, fact):
            return code, fact_by_name(name, self.findings.has_dtypes)
        if name in ("shape", "ndim"):
            return self._query("shape" if name == "shape" else "rank", base, fact)
        if name == "dtype":
            return code, of_kind(DTYPE, value=UNKNOWN if fact.dtype is None else fact.dtype)
        self.findings.needs_trace |= name == "strides"
        api = self.findings.dialect.member(name)
        # Many objects have a `size` or a `data`, and only tensors have a `T`.
        if api and api.role == "property" and (fact.is_a(TENSOR) or name in ("T", "mT")):
            if api.overloads[0].means == "count()":
                return self._query("count", base, fact)
            arguments = self._arguments()
            args = [arguments.hole(node.value, base, fact)]
            return self._layout(node, code, arguments, api, args, {}, fact)
        return code, fact_by_name(name, self.findings.has_dtypes)

    def _query(self, step: str, base: ast.expr, tensor: ValueFact) -> Result:
        """Of a tensor's "shape", "rank" or "count" of elements."""
        self.findings.layout_count += 1
        shape = facts.shape_of(tensor)
        if step == "shape":
            return ast.Attribute(base, "shape"), shape
        if step == "rank":
            return ast.Attribute(base, "ndim"), facts.of_call("len", [shape]) or ValueFact()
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
            return code, ValueFact()
        if any(each.dtype is not None and each.dtype.kind == "b" for each in others):
            self._pass(node)  # the result's shape depends on the mask's values
            return code, of_kind(TENSOR)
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
        return code, ValueFact()

    def _call(self, node: ast.Call) -> Result:
        callee, arguments, dialect = node.func, self._arguments(), self.findings.dialect
        inner = callee if isinstance(callee, ast.Call) else None  # as in nn.Flatten()(x)
        api = self.names.entry(inner.func if inner else callee)
        if api and (api.role == "layer") != bool(inner):
            api = None
        args, receiver, function = [], ValueFact(), callee
        if api is None and isinstance(callee, ast.Attribute) and not self.names.path(callee):
            base, receiver = self.read(callee.value)
            self.findings.needs_trace |= callee.attr in _STRIDE_QUERIES
            function = ast.Attribute(base, callee.attr)
            if self._is_tensor_like(callee.value, receiver):
                api = dialect.member(callee.attr)
                args = [arguments.hole(callee.value, base, receiver)]
        elif api is None and not dotted(callee):
            function = self.value(callee)[0]
        if api is None or any(keyword.arg is None for keyword in node.keywords):
            if api and api.is_layout and api.role != "factory" and not api.overloads[0].converts:
                raise UnwritableError(f"cannot read {excerpt(node)}; write out its ** arguments")
            return self._other_call(node, function)
        kwargs: dict[str, Any] = {}
        code = self._add_arguments(node, function, arguments, args, kwargs)
        if inner:
            code.func = self._add_arguments(inner, inner.func, arguments, args, kwargs)
        first = (
            arguments.facts.get(getattr(args[0], "name", ""), ValueFact()) if args else ValueFact()
        )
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
        result, fact = self._query(
            "shape" if is_size else steps[0].removesuffix("_tensor"), base, tensor
        )
        if not is_size or given[1:] in ([], [None]):
            is_tensor = steps == ["shape_tensor"]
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
        operand: ValueFact,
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
            if api.is_layout and not is_optional and "no values" in str(refusal):
                return self._left(unchanged, api, "its indices are known only at run time")
        except UnwritableError:
            # A function keeps its framework's name, so it cannot pass for the target's.
            is_rare = not steps and not is_optional and api.role in ("function", "layer")
            if (is_rare or "masked_fill" in steps) and self.findings.may_leave:
                return self._left(unchanged, api, "it needs fixed shapes and constant arguments")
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
            return unchanged, ValueFact()
        if not isinstance(node, ast.Attribute):
            self._pass(node.func if isinstance(node, ast.Call) else node)
        is_tensor = api.role == "factory" or "cast" in steps
        return unchanged, of_kind(TENSOR) if is_tensor else ValueFact()

    def _left(self, code: ast.expr, api: Api, reason: str) -> Result:
        self.findings.needs_trace = True
        self.findings.notes.append(
            f"{api.path} is not translated, since {reason}. Port it yourself."
        )
        return code, ValueFact()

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
            return code, (is_plain and facts.of_call(builtin, found)) or ValueFact()
        self._pass(node.func)
        if is_framework and not self.names.entry(node.func):
            self._note_unknown(self.names.path(node.func) or "")
        if re.fullmatch(
            r"[a-z]\w*[a-z]_", getattr(node.func, "attr", "")
        ):  # torch's in-place methods
            self.variables = {
                name: ValueFact(f.kinds) if f.is_a(TENSOR) else f
                for name, f in self.variables.items()
            }
        return code, ValueFact()

    def _pass(self, callee: ast.expr) -> None:
        name = dotted(callee) or (f".{callee.attr}" if isinstance(callee, ast.Attribute) else None)
        self.findings.passed.append(name or excerpt(callee)[1:-1])

    def _note_unknown(self, path: str) -> None:
        parent, _, name = path.rpartition(".")
        try:
            Module(parent, dialect_named(path.partition(".")[0])).member(name)
        except Error as refusal:
            self.findings.refusals.append(refusal)


def _is_settled(arguments: Arguments) -> bool:
    """Whether every argument after the first is known."""
    return all(fact.is_known for fact in list(arguments.facts.values())[1:])
