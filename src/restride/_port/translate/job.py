"""One request to `translate`: which framework the source is read as, and how much is assumed."""

import ast
import builtins
import sys
import textwrap
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from restride._dialects import FRAMEWORKS, ROOTS, dialect_named
from restride._errors import ArgumentError, Error, OperationError, StepLimitError
from restride._frontend.readings import ambiguity
from restride._port.definitions import imports_in
from restride._port.translate.facts import INT, INTS, ValueFact, of_value
from restride._port.translate.findings import Findings
from restride._port.translate.given import Given, kind_of
from restride._port.translate.listing import (
    Listing,
    frameworks_of,
    free_names,
    modules_of,
    with_header,
)
from restride._port.translate.notes import trap_text
from restride._port.translate.render import as_expression, bound_in
from restride._port.translate.subject import Subject
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.tracing import as_function, by_tracing
from restride._port.translate.writer import Target

_MAX_NAMED = 8  # of the calls that are left as they are, in the note about them
_MAX_LOOSENED = 6  # assumed values, up to which each is tried without


class JobResult(NamedTuple):
    code: str
    notes: list[str]
    module: str


class _Pass(NamedTuple):
    listing: Listing
    text: str
    last: ValueFact
    pinned: Collection[str]  # the variables whose values it relies on


class Job:
    def __init__(self, subject: Subject, given: Given, target: Target, dialect: str | None) -> None:
        self.subject, self.target = subject, target
        self.dialect = dialect and dialect_named(dialect).name
        self.given, self.tree = given, ast.parse(subject.text or "")
        self.node = self.tree.body[0] if subject.scope and self.tree.body else None
        self.examples: dict[str, Any] = dict(given.values)  # with the parameters' defaults
        self._as_given, self._may_leave = given, False
        if isinstance(self.node, ast.FunctionDef):
            self._match_parameters(self.node.args)
        inputs = [*self.given.patterns, *self.given.dtypes, *self.examples]
        self.modules = modules_of(self.tree, subject.scope, inputs, self.dialect)

    def _match_parameters(self, arguments: ast.arguments) -> None:
        """Shapes go by name if the function has those names, and otherwise in order."""
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [*zip(positional[::-1], arguments.defaults[::-1], strict=False)]
        for each, default in [
            *defaults,
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]:
            with suppress(ValueError, TypeError):
                if default and each.arg not in self.given.patterns:
                    self.examples.setdefault(each.arg, ast.literal_eval(default))
        names = [name for name in self.given.patterns if name.isidentifier()]
        if not bound_in(arguments).issuperset(names):
            free = [p.arg for p in positional if p.arg != "self" and p.arg not in self.given.values]
            if len(names) > len(free):
                raise ArgumentError(f"{self.subject.name} has no parameter {names[-1]}")
            self.given = self.given.renamed(dict(zip(names, free, strict=False)))

    def run(self) -> JobResult:
        is_expression = [*map(type, self.tree.body)] == [ast.Expr] and len(self._frameworks()) == 1
        can_trace = (self.subject.load is not None or is_expression) and self.given.is_fixed
        if self.subject.text is None:
            if not can_trace:
                raise ArgumentError(
                    f"{self.subject.name} has no source that can be read, so it is traced; give "
                    "every length of its inputs, or put it in a file"
                )
            return self._traced()
        try:
            done = self._with_fewest_values()
        except (UnwritableError, OperationError) as reason:
            # A call that is refused on its own may work on the strides that earlier calls leave.
            if can_trace:
                with suppress(Exception):  # the reason from its source is the more helpful
                    return self._traced()
            if not isinstance(reason, UnwritableError):
                raise
            self._may_leave = True
            done = self._with_fewest_values()
            if not done.listing.findings.layout_count:
                raise reason from None
        listing = done.listing
        paths = [*listing.imports.values(), *imports_in(ast.walk(self.tree)).values()]
        known = {*sys.stdlib_module_names, *ROOTS, "einops", "restride"}
        is_borrowing = not known.issuperset(path.partition(".")[0] for path in paths)
        needs_others = self.subject.is_function and (
            listing.unresolved or is_borrowing or "self" in bound_in(self.tree)
        )
        if can_trace and (needs_others or listing.findings.needs_trace):
            try:
                return self._traced()
            except UnwritableError:
                if listing.unresolved:
                    raise
            except Exception:  # it is not all layout, so the rest is passed through
                pass
        return self._function(done) if self.subject.is_function else self._statements(done)

    def _with_fewest_values(self) -> _Pass:
        """Given values and defaults are relied on only where no code suits all values."""
        try:
            return self._read(())
        except UnwritableError as reason:
            pinned = [name for name, value in self.examples.items() if value is not None]
            if not pinned:
                raise
            try:
                done = self._read(pinned)
            except UnwritableError:
                raise reason from None
        for name in list(pinned) if len(pinned) <= _MAX_LOOSENED else ():
            with suppress(UnwritableError):
                done = self._read([other for other in done.pinned if other != name])
        return done

    def _frameworks(self) -> Sequence[str]:
        """Those that the source may be for."""
        if self.dialect in FRAMEWORKS:
            return [str(self.dialect)]
        return frameworks_of(self.tree, self.subject.scope, self.modules)

    def _read(self, pinned: Collection[str]) -> _Pass:
        """As each framework that it may be for. All that take it must agree."""
        known = {
            name: of_value(v) if name in pinned else kind_of(v)
            for name, v in self.examples.items()
            if v is not None
        }
        known |= self.given.tensors()
        names = self._frameworks()
        refusals: list[Error] = []
        for i, name in enumerate(names):
            # Code that is being ported to a framework is not that framework's already.
            rivals = [other for other in names[i + 1 :] if other != self.target.name]
            listing = Listing(
                Findings(dialect_named(name), rivals, self.target, set(), bool(self.given.dtypes))
            )
            listing.findings.may_leave = self._may_leave
            listing.exclude(self.subject.name)
            try:
                text, last = listing.rewritten(
                    self.subject.text or "", self.subject.scope, self.modules, known
                )
            except StepLimitError:
                raise
            except Error as refusal:
                refusals.append(refusal)
                continue
            for rival, verdicts in listing.findings.verdicts.items():
                if "differs" in verdicts and "refuses" not in verdicts:
                    raise ambiguity(name, rival)
            return _Pass(listing, text, last, pinned)
        if traps := getattr(refusals[0], "traps", ()):
            raise ArgumentError(f"{refusals[0]}. {trap_text('The real one', traps[0])}")
        raise refusals[0]

    def _notes(self, done: _Pass) -> list[str]:
        listing = done.listing
        notes = [f"Holds only where {name} is {self.examples[name]!r}." for name in done.pinned]
        notes += listing.findings.notes
        passed = list(
            dict.fromkeys(n for n in listing.findings.passed if n not in listing.definitions)
        )
        if passed:
            listed = ", ".join(passed[:_MAX_NAMED]) + " and others" * (len(passed) > _MAX_NAMED)
            notes.append(f"Calls that are not layout are left as they are written: {listed}.")
        if listing.unresolved:
            notes.append(f"It reads {', '.join(listing.unresolved)}, which you have to define.")
        return list(dict.fromkeys(notes))

    def _remarks(self, notes: Sequence[str]) -> list[str]:
        shapes = [
            f"{name} of shape {shape}".replace("'", "")
            for name, shape in self.given.patterns.items()
        ]
        return [f"For {' and '.join(shapes)}."] * bool(shapes) + list(notes)

    def _statements(self, done: _Pass) -> JobResult:
        findings, body = done.listing.findings, ast.parse(done.text).body
        inputs = [n for n in free_names(self.tree) if n not in self.modules]
        inputs = [n for n in inputs if not hasattr(builtins, n) or n not in _called_in(self.tree)]
        if not inputs:
            raise ArgumentError("the call has no input array")
        if findings.refusals and not findings.layout_count:
            raise findings.refusals[0]
        last, lines = body[-1], done.text.split("\n")
        is_value = isinstance(self.tree.body[-1], ast.Expr)
        if is_value and len(self.tree.body) == 1 and (done.last.is_a(INT) or done.last.is_a(INTS)):
            raise ArgumentError(f"the result of {ast.unparse(last)} is not an array")
        code = (is_value and as_expression(body, findings.is_pure)) or done.text.strip()
        if isinstance(last, ast.Expr):
            line = lines[last.lineno - 1].encode()
            lines[last.lineno - 1] = (
                line[: last.col_offset] + b"return " + line[last.col_offset :]
            ).decode()
        elif isinstance(last, ast.Assign | ast.AnnAssign | ast.AugAssign):
            target = last.targets[0] if isinstance(last, ast.Assign) else last.target
            lines.append(f"return {ast.unparse(target)}")
        text = f"def translated({', '.join(inputs)}):\n" + textwrap.indent("\n".join(lines), "    ")
        notes = self._notes(done)
        return JobResult(
            code, notes, done.listing.module(self._documented(text, notes, done.pinned))
        )

    def _function(self, done: _Pass) -> JobResult:
        listing, (node,) = done.listing, ast.parse(done.text).body
        assert isinstance(node, ast.FunctionDef)
        parameters = bound_in(node.args)
        settings = [
            f"{name} = {value!r}" for name, value in self.examples.items() if name in parameters
        ]
        before = ast.parse("\n".join([*listing.definitions.values(), *settings])).body
        body = [each for each in node.body if not isinstance(each, ast.Assert)]
        code = as_expression([*before, *body], listing.findings.is_pure)
        notes = self._notes(done)
        text = self._documented(done.text, notes, done.pinned)
        return JobResult(
            code or "\n".join(map(ast.unparse, node.body)), notes, listing.module(text)
        )

    def _documented(self, text: str, notes: Sequence[str], pinned: Collection[str]) -> str:
        """With the notes as comments, and with the given numbers as defaults."""
        (node,) = ast.parse(text).body
        assert isinstance(node, ast.FunctionDef)
        arguments, values = node.args, self.given.values if self.subject.is_function else {}
        positional = [*arguments.posonlyargs, *arguments.args]
        for i, each in enumerate(reversed(positional)):
            if each.arg in values and i <= len(arguments.defaults):
                at = len(arguments.defaults) - i
                arguments.defaults[max(at - 1, 0) : at] = [ast.Constant(values[each.arg])]
        for i, each in enumerate(arguments.kwonlyargs):
            if each.arg in values:
                arguments.kw_defaults[i] = ast.Constant(values[each.arg])
        checks = [
            f"assert tuple({name}) == {tuple(v)}"
            if isinstance(v, list | tuple)
            else f"assert {name} == {v!r}"
            for name, v in self.examples.items()
            if name in pinned
        ]
        return with_header(text, node, self._remarks(notes), checks)

    def _traced(self) -> JobResult:
        if self.subject.load:
            dialect, loading = self.dialect, self.subject.load()
        else:
            dialect, names = self._frameworks()[0], [*self.given.patterns, *self.given.values]
            loading = nullcontext(as_function(self.subject.text or "", names, dialect))
        with loading as function:
            traced = by_tracing(function, self._as_given, dialect, self.target)
        findings = Findings(self.target.dialect, [], self.target, set(), False)
        body = "\n".join(traced.statements)
        values = [f"Holds only where {name} is {v!r}." for name, v in self.given.values.items()]
        notes = list(dict.fromkeys([*values, *traced.notes]))
        text = (
            f"def {self.subject.name}({', '.join(traced.inputs)}):\n{textwrap.indent(body, '    ')}"
        )
        (node,) = ast.parse(text).body
        assert isinstance(node, ast.FunctionDef)
        code = as_expression(node.body, findings.is_pure) or body
        return JobResult(
            code, notes, Listing(findings).module(with_header(text, node, self._remarks(notes)))
        )


def _called_in(tree: ast.AST) -> set[str]:
    """The builtins that it uses as such. Others, such as `input`, are its variables."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    types = {"int", "float", "bool", "complex", "tuple", "list", "str", "Ellipsis"}
    return types | {node.func.id for node in calls if isinstance(node.func, ast.Name)}
