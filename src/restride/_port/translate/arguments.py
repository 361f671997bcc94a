"""Making a `LayoutCall` from a call in the source, and putting its translation back."""

import ast
import re
from collections.abc import Callable, Sequence
from typing import Any

from restride._dialects.table import Api
from restride._errors import Error, StepLimitError, TraceError
from restride._frontend.expressions.parse import excerpt
from restride._port.translate.calls import translate_call
from restride._port.translate.facts import INT, TENSOR, TENSORS, UNKNOWN, ValueFact, of_kind
from restride._port.translate.findings import Findings
from restride._port.translate.render import dotted, is_arithmetic, with_holes_filled
from restride._port.translate.sites import Hole, LayoutCall, Starred, holes_in
from restride._port.translate.symbols import UnwritableError

Result = tuple[ast.expr, ValueFact]  # code for the target, and what is known of its value
# `x.view(n)` takes a number or a shape. A name like these is tried as a number first.
_COUNT = re.compile(r"\b([A-Za-z]\d?_?|(n|num)_\w+|\w*(len|length|count|batch|_dim))$")
# `x[i]` takes a number or a tensor. For a name like these, code is written that takes both.
_TABLE = re.compile(r"(index|indices|idxs|ids|perm\w*)\b")


class Arguments:
    """The arguments of one call, as they are read in order."""

    def __init__(
        self,
        findings: Findings,
        read: Callable[[ast.expr, bool], Result],
        constant: Callable[[ast.expr], Any],
    ) -> None:
        self._findings, self._read, self._constant = findings, read, constant
        self.codes: dict[str, ast.expr] = {}  # by hole
        self.facts: dict[str, ValueFact] = {}
        self._texts: dict[str, str] = {}  # as the user wrote them

    def hole(self, node: ast.expr, code: ast.expr, fact: ValueFact) -> Hole:
        text = ast.unparse(node)
        same = [name for name, other in self._texts.items() if other == text and dotted(node)]
        name = same[0] if same else f"_v{len(self.codes)}"
        self.codes[name], self.facts[name], self._texts[name] = code, fact, text
        return Hole(name)

    @property
    def tables(self) -> frozenset[str]:
        return frozenset(
            name for name, text in list(self._texts.items())[1:] if _TABLE.search(text)
        )

    def add(self, node: ast.expr, is_operand: bool = False) -> tuple[ast.expr, Any]:
        """Gives its code for a call that stays as it is, and its form in a site."""
        if isinstance(node, ast.Starred):
            code, fact = self._read(node.value, True)
            return ast.Starred(code, node.ctx), Starred(self.hole(node.value, code, fact))
        if isinstance(node, ast.Slice):
            parts = [
                self.add(n) if n else (None, None) for n in (node.lower, node.upper, node.step)
            ]
            return ast.Slice(*[code for code, _ in parts]), slice(*[form for _, form in parts])
        if isinstance(node, ast.Tuple | ast.List):
            is_joined = is_operand and any(isinstance(item, ast.Starred) for item in node.elts)
            if not is_joined:
                items = [self.add(item, is_operand) for item in node.elts]
                kind = tuple if isinstance(node, ast.Tuple) else list
                return type(node)([c for c, _ in items], node.ctx), kind(f for _, f in items)
        value = self._constant(node)
        if value is not UNKNOWN and not (is_operand and hasattr(value, "__array_ufunc__")):
            return node, value
        code, fact = self._read(node, not is_operand)
        is_count = fact.shape == () and fact.dtype is not None and fact.dtype.kind in "iu"
        if is_count and not is_operand and not fact.is_known:  # a tensor of one integer
            code, fact = ast.Call(ast.Name("int"), [code], []), of_kind(INT)
        return code, self.hole(node, code, fact)

    def translate(
        self, node: ast.expr, api: Api, args: Sequence[Any], kwargs: dict[str, Any], is_unsure: bool
    ) -> Result:
        """`is_unsure` within a branch, which the given shapes may never reach."""
        findings = self._findings
        named = frozenset(name for name, code in self.codes.items() if dotted(code))
        counts = frozenset(name for name, text in self._texts.items() if _COUNT.search(text))
        site = LayoutCall(api, tuple(args), kwargs, self.facts, named, counts, self.tables)
        rivals = findings.rivals if api.path.startswith(f"{findings.dialect.tensor}.") else []
        try:
            try:
                draft, verdicts = translate_call(site, findings.target, rivals)
            except (TraceError, StepLimitError):
                raise
            except Error:
                if not is_unsure:
                    raise
                vague = site.with_facts(lambda fact: ValueFact(fact.kinds, dtype=fact.dtype))
                draft, verdicts = translate_call(vague, findings.target, rivals)
        except UnwritableError as reason:
            raise UnwritableError(self._unwritable(node, site, str(reason))) from None
        if not api.is_layout and draft.code in self.codes:
            raise TraceError(f"{api.path} is not a layout function")
        for rival, verdict in verdicts.items():
            findings.verdicts.setdefault(rival, set()).add(verdict)
        findings.layout_count += 1
        findings.notes += map(self._named, draft.notes)
        holes = self.codes
        repeatable = [name for name in holes if self._is_repeatable(name, args)]
        code = with_holes_filled(draft.code, holes, repeatable, findings.is_pure, findings.fresh)
        return code, draft.fact

    def _is_repeatable(self, name: str, args: Sequence[Any]) -> bool:
        """A variable, an item of one, or arithmetic on lengths."""
        code, fact = self.codes[name], self.facts[name]
        is_tensor = Hole(name) in holes_in(args[:1]) or fact.is_a(TENSOR) or fact.is_a(TENSORS)
        if is_tensor:
            is_item = isinstance(code, ast.Subscript) and isinstance(code.slice, ast.Constant)
            return bool(dotted(code.value if is_item else code))  # type: ignore[attr-defined]
        return is_arithmetic(code)

    def _named(self, text: str) -> str:
        """With the user's own words in place of the holes."""

        def words(match: re.Match[str]) -> str:
            found = self._texts.get(match[0], "an intermediate result")
            return found if len(found) <= 40 else f"{found[:37]}..."

        return re.sub(r"\b_[vt]\d+\b", words, text)

    def _unwritable(self, node: ast.expr, site: LayoutCall, reason: str) -> str:
        operands = {hole.name for hole in holes_in(site.args[:1])}
        operands |= {n for n, f in self.facts.items() if f.is_a(TENSOR)}
        shapes = [name for name in self.facts if name in operands and not self.facts[name].is_fixed]
        values = [n for n, fact in self.facts.items() if n not in operands and not fact.is_known]
        wanted = [
            f"the {what} of {' and '.join(names)}"
            for what, names in (("shape", shapes), ("value", values))
            if names
        ]
        problem = f"cannot write {excerpt(node)} for {self._findings.target.name}"
        advice = f"; give {', or '.join(wanted)}" if wanted else ""
        return f"{problem}: {self._named(reason + advice)}"
