"""Rewriting statements in place, so that comments, blank lines and branches stay as they are."""

import ast
import copy
import re
from collections.abc import Sequence
from typing import NamedTuple

from restride._errors import ArgumentError
from restride._frontend.expressions.parse import excerpt
from restride._port.translate import facts
from restride._port.translate.facts import TENSOR, ValueFact
from restride._port.translate.names import framework_of
from restride._port.translate.render import bound_in, dotted, expression, hoisted
from restride._port.translate.rewrite import Rewriter
from restride._port.translate.symbols import UnwritableError

_ENDINGS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_SCATTER = """
{places} = tf.reshape(tf.range(tf.size({x})), {x}.shape)
{places} = {picked}
{new} = tf.reshape(tf.broadcast_to(tf.cast({new}, {x}.dtype), {places}.shape), [-1])
{new} = tf.tensor_scatter_nd_update(tf.reshape({x}, [-1]), tf.reshape({places}, [-1, 1]), {new})
{x} = tf.reshape({new}, {x}.shape)
"""


class _Edit(NamedTuple):
    start: tuple[int, int]  # line and byte, as the parser counts them
    end: tuple[int, int]
    lines: list[str]


class Editor:
    def __init__(self, text: str, rewriter: Rewriter, parameters: set[str]) -> None:
        self._passed_in = parameters  # those that still hold what the caller gave
        self._lines = [line.encode() for line in text.split("\n")]
        self._rewriter, self._edits = rewriter, list[_Edit]()
        self._is_certain = True  # that the current statement runs
        self._bases: dict[str, str] = {}  # for each variable that is a view, what it is a view of
        self.last = ValueFact()  # of the last value

    def text(self) -> str:
        lines = list(self._lines)
        for (first, start), (last, end), new in sorted(self._edits, reverse=True):
            before, after = lines[first - 1][:start], lines[last - 1][end:]
            between = b"; " if before.strip() else b"\n" + before
            line = before + between.join(each.encode() for each in new) + after
            lines[first - 1 : last] = [line] if line.strip() else []
        return b"\n".join(lines).decode()

    def _edit(self, node: ast.stmt | ast.expr, lines: list[str]) -> None:
        if lines != [ast.unparse(node)]:
            value = getattr(ast.parse(lines[-1]).body[0], "value", None) if lines else None
            if isinstance(node, ast.stmt) and isinstance(value, ast.Tuple) and value.elts[1:]:
                text = ast.unparse(value)  # which is in brackets that nobody writes
                lines[-1] = lines[-1].removesuffix(text) + text[1:-1]
            end = node.end_lineno or node.lineno, node.end_col_offset or 0
            self._edits.append(_Edit((node.lineno, node.col_offset), end, lines))

    def _header(self, node: ast.expr, is_iterated: bool = False) -> ValueFact:
        code, fact = self._rewriter.read(node, True) if is_iterated else self._rewriter.value(node)
        self._edit(node, [ast.unparse(code)])
        return fact

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.If():
                    self._if(statement)
                case ast.For() | ast.While() | ast.AsyncFor():
                    self._loop(statement)
                case ast.With(items, body):
                    for item in items:
                        self._header(item.context_expr)
                        self._forget(item)
                    self.block(body)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    self._definition(statement)
                case ast.Import(names) | ast.ImportFrom(_, names):
                    paths = [getattr(statement, "module", None) or name.name for name in names]
                    if all(framework_of(path) or path in ("einops", "restride") for path in paths):
                        self._edit(
                            statement,
                            ["pass"] * (len(statements) == 1 or not self._is_alone(statement)),
                        )
                case _ if hasattr(statement, "body") or isinstance(statement, ast.Match):
                    self._uncertain(statement)
                case _:
                    self._simple(statement)

    def _is_alone(self, node: ast.stmt) -> bool:
        return self._lines[node.lineno - 1].strip().decode() == ast.unparse(node)

    def _forget(self, node: ast.AST) -> None:
        rewriter = self._rewriter
        rewriter.variables |= dict.fromkeys(
            bound_in(node) - rewriter.names.modules.keys(), ValueFact()
        )
        for each in ast.walk(node):
            if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store):
                rewriter.assign(each, ValueFact())

    def _branch(self, statements: Sequence[ast.stmt], is_taken: bool | None = None) -> None:
        before, self._is_certain = self._is_certain, self._is_certain and bool(is_taken)
        with self._rewriter.branch():
            self.block(statements)
        self._is_certain = before

    def _if(self, node: ast.If) -> None:
        test, rewriter = self._header(node.test), self._rewriter
        truth = test.value if isinstance(test.value, bool) else None
        before, outcomes = rewriter.variables, []
        for body, wanted in ((node.body, True), (node.orelse, False)):
            rewriter.variables = dict(before)
            self._branch(body, truth is wanted)
            if truth in (None, wanted) and not (body and isinstance(body[-1], _ENDINGS)):
                outcomes.append(rewriter.variables)
        self._is_certain &= len(outcomes) == (2 if truth is None else 1)
        names = {name for outcome in outcomes for name in outcome}
        rewriter.variables = {
            name: outcomes[0][name]
            if all(each.get(name) is outcomes[0].get(name) for each in outcomes)
            else facts.either(*[each.get(name, ValueFact()) for each in outcomes])
            for name in names
        }

    def _loop(self, node: ast.For | ast.While | ast.AsyncFor) -> None:
        items = None if isinstance(node, ast.While) else self._header(node.iter, is_iterated=True)
        self._forget(node)
        if isinstance(node, ast.While):
            self._header(node.test)
        elif items:
            self._rewriter.assign(node.target, facts.any_item(items))
        for body in (node.body, node.orelse):
            self._branch(body)
            self._forget(node)

    def _uncertain(self, node: ast.stmt) -> None:
        """`try` and `match`, any part of which may be left out."""
        if isinstance(node, ast.Match):
            self._header(node.subject)
        parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        for part in parts:
            if guard := getattr(part, "guard", None):
                self._header(guard)
            for name in ("body", "orelse", "finalbody"):
                self._forget(node)
                self._branch(getattr(part, name, ()))
        self._forget(node)

    def _definition(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> None:
        """It may run after any variable has changed."""
        rewriter = self._rewriter
        before = rewriter.variables
        rewriter.variables = dict.fromkeys(before, ValueFact())
        self._forget(node)
        self._branch(node.body)
        shared = [
            n for each in ast.walk(node) if isinstance(each, ast.Nonlocal) for n in each.names
        ]
        rewriter.variables = before | dict.fromkeys([node.name, *shared], ValueFact())

    def _simple(self, node: ast.stmt) -> None:
        rewriter, findings = self._rewriter, self._rewriter.findings
        new = copy.copy(node)
        value = getattr(node, "value", None)
        if value is None:
            if isinstance(node, ast.Assert):
                new.test, fact = rewriter.value(node.test)  # type: ignore[attr-defined]
                if fact.value is False and self._is_certain:
                    message = getattr(node.msg, "value", None) or ast.unparse(node.test)
                    raise ArgumentError(f"an assertion fails on the given shapes: {message}")
            elif isinstance(node, ast.Raise):
                new = rewriter.parts(node)
            self._forget(node)
            self._edit(node, [ast.unparse(new)])
            return
        targets = getattr(node, "targets", None) or [*filter(None, [getattr(node, "target", None)])]
        is_unpacked = bool(targets) and all(isinstance(t, ast.Tuple | ast.List) for t in targets)
        code, self.last = rewriter.read(value) if is_unpacked else rewriter.value(value)
        if isinstance(node, ast.Assign) and (rebinding := self._rebinding(targets, code)):
            self._edit(node, rebinding)
            return
        self._follow_views(node, targets, value)
        written = [self._target(target) for target in targets]
        for target in targets:
            fact = self.last
            if isinstance(node, ast.AugAssign):
                fact = facts.of_arithmetic(
                    node.op, rewriter.variables.get(dotted(target) or "", ValueFact()), fact
                )
            rewriter.assign(target, fact)
        lines, new.value = hoisted(code, findings.temporaries, findings.is_pure)  # type: ignore[attr-defined]
        if targets:
            setattr(
                new,
                *(("targets", written) if isinstance(node, ast.Assign) else ("target", written[0])),
            )
        self._edit(node, [*lines, ast.unparse(new)])

    def _rebinding(self, targets: Sequence[ast.expr], value: ast.expr) -> list[str] | None:
        """TensorFlow cannot write into a tensor, so `x[key] = value` gives `x` a new one.

        That is done only if no view, and no caller, would have seen the write.
        """
        rewriter, findings = self._rewriter, self._rewriter.findings
        match targets:
            case [ast.Subscript(ast.Name(name), key)] if findings.target.name == "tensorflow":
                fact = rewriter.variables.get(name, ValueFact())
            case _:
                return None
        is_shared = self._bases.get(name) or name in self._bases.values() or name in self._passed_in
        if is_shared or not (fact.is_a(TENSOR) or isinstance(key, ast.Tuple)):
            return None
        new, places = findings.fresh("t"), findings.fresh("t")
        rewriter.variables[places] = facts.of_kind(TENSOR, shape=fact.shape)
        picked = rewriter.value(ast.Subscript(ast.Name(places), key, ast.Load()))[0]
        findings.notes.append(
            f"TensorFlow cannot write into {name}, so {name} becomes a new tensor."
        )
        lines, value = hoisted(value, findings.temporaries, findings.is_pure)
        if isinstance(
            number := getattr(value, "value", None), float
        ):  # a cast would round it first
            value = expression(f"tf.constant({number!r}, dtype=tf.float64)")
        text = _SCATTER.format(x=name, new=new, places=places, picked=ast.unparse(picked))
        return [*lines, f"{new} = {ast.unparse(value)}", *text.strip().split("\n")]

    def _follow_views(self, node: ast.stmt, targets: Sequence[ast.expr], value: ast.expr) -> None:
        """Notes whose view each variable is. `y += 1` must not be meant to change another."""
        findings = self._rewriter.findings
        for target in targets:
            name = dotted(target) or ""
            if isinstance(node, ast.AugAssign):
                base = self._bases.get(name)
                later = b"\n".join(self._lines[(node.end_lineno or 1) - 1 :])[node.end_col_offset :]
                is_read = base and re.search(rf"\b{re.escape(base)}\b", later.decode())
                if is_read and findings.dialect.name != findings.target.name:
                    raise UnwritableError(
                        f"cannot write {excerpt(node)} in {findings.target.name}: it also changes "
                        f"{base}, of which {name} is a view, and that may be a copy there"
                    )
            elif not isinstance(target, ast.Subscript):
                base = (
                    self._operand_of(value)
                    if facts.any_item(self.last).is_view or self.last.is_view
                    else ""
                )
                for each in getattr(target, "elts", [target]):
                    own = dotted(each) or ""
                    self._passed_in -= {own} if base != own else set()
                    self._bases[own] = self._bases.get(own, "") if base == own else base

    def _operand_of(self, node: ast.expr) -> str:
        """The variable at the start of a chain, or nothing if the chain starts with a call."""
        match node:
            case ast.Subscript(inner) | ast.Attribute(inner, "T" | "mT"):
                return self._operand_of(inner)
            case ast.Call(function, [first, *_]) if self._rewriter.names.entry(function):
                return self._operand_of(first)
            case ast.Call(ast.Attribute(inner, name)) if self._rewriter.findings.dialect.member(
                name
            ):
                return self._operand_of(inner)
        return dotted(node) or ""

    def _target(self, node: ast.expr) -> ast.expr:
        """A write into part of a tensor stays as it is written, if it can."""
        if isinstance(node, ast.Tuple | ast.List):
            return type(node)([self._target(part) for part in node.elts], node.ctx)
        if not isinstance(node, ast.Subscript):
            return node
        rewriter, findings = self._rewriter, self._rewriter.findings
        base, fact = rewriter.read(node.value)
        is_tensor = fact.is_a(TENSOR) or isinstance(node.slice, ast.Tuple)
        if is_tensor and findings.dialect.name != findings.target.name:
            if findings.target.name == "tensorflow":
                note = "Raises an error at the write to {}: TensorFlow's tensors cannot be changed."
            elif fact.is_view and self._bases.get(dotted(node.value) or "", "?"):
                problem = f"cannot write to {excerpt(node)} in {findings.target.name}"
                raise UnwritableError(f"{problem}: it writes to a view, which may be a copy there")
            else:
                note = "The write to {} is left as it is written."
            findings.notes.append(note.format(excerpt(node)))
        return ast.Subscript(base, rewriter.value(node.slice)[0], node.ctx)
