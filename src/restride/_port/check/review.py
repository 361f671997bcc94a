"""Checks one file, and makes the module with its fixes."""

import ast
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import libcst as cst

from restride._port.check import names
from restride._port.check.calls import Call, Site, code_of
from restride._port.check.editing import Draft
from restride._port.check.explaining import example_of, reason_for, say, translation_of
from restride._port.check.mending import Mender, applied, mender_of
from restride._port.check.report import Finding, Place, Report
from restride._port.check.samples import has_cases, numpy_takes
from restride._port.check.script import seen_at
from restride._port.check.source import Source, Tree
from restride._port.check.statements import Reader
from restride._port.check.verdict import Verdict, judge, verdict_on


class _Problem(NamedTuple):
    call: Call
    verdict: Verdict
    mender: Mender
    is_tensor: bool  # surely enough to rewrite the call


class Review:
    def __init__(self, source: Source, target: str, lang: str) -> None:
        self.source, self._target, self._lang = source, target, lang
        self._reader = Reader()
        self._reader.read(source.module)
        self.sites = list(self._reader.sites.values())

    def run(self, report: Report, noted: Mapping[str, list[Any]], fix: bool) -> None:
        """Adds to the report. `noted` are the values from a run of the user's script."""
        problems: dict[cst.CSTNode, _Problem] = {}
        unchecked: list[cst.CSTNode] = []
        for site in self.sites:
            if problem := self._problem(site, noted):
                problems[site.node] = problem
            elif _is_unchecked(site) and not seen_at(site, noted):
                unchecked.append(site.node)
        problems = {node: p for node, p in problems.items() if not self._is_silenced(node)}
        findings = {node: self._finding(node, problem) for node, problem in problems.items()}
        unchecked = [node for node in unchecked if not self._is_silenced(node)]
        fixable = {node: p for node, p in problems.items() if findings[node].advice == "fix"}
        places = {node: self._place(self.source, node) for node in [*findings, *unchecked]}
        if fix and fixable:
            fixer = _Fixer(fixable, self._reader.torch_names)
            tree = Tree(self.source.module.visit(fixer))
            self.source.write(tree)
            report.fixed += sorted((findings.pop(node) for node in fixer.fixed), key=_order)
            for node in [*findings, *unchecked]:
                if (moved := fixer.moved.get(node)) in tree.positions:
                    places[node] = self._place(tree, moved)
        left = [finding._replace(place=places[node]) for node, finding in findings.items()]
        report.findings += sorted(left, key=_order)
        report.unchecked += sorted(places[node] for node in unchecked)

    def _problem(self, site: Site, noted: Mapping[str, list[Any]]) -> _Problem | None:
        if seen := seen_at(site, noted):
            if verdict := judge(seen.call, seen.cases, self._target):
                mender = Mender(seen.call, self._target, seen.cases)
                return _Problem(seen.call, verdict._replace(is_certain=True), mender, True)
            if seen.is_whole:
                return None
        verdict = verdict_on(site.call, self._target)
        is_tensor = self._is_tensor(site) if verdict else None
        if verdict is None or is_tensor is None:
            return None
        return _Problem(site.call, verdict, mender_of(site.call, self._target), is_tensor)

    def _is_tensor(self, site: Site) -> bool | None:
        """True if the call is surely enough on a tensor, False if it may be, and None if it is
        more likely on something else."""
        call, packages = site.call, self._reader.packages
        if site.owner.kind == "tensor":
            return True
        if _suits_text(site):
            return None if any(map(names.is_named_as_text, site.holes)) else False
        if "numpy" in packages and numpy_takes(call.general()):
            return False if "torch" in packages else None
        return len(call.arguments) > 1  # many things have a size() or a clone()

    def _is_silenced(self, node: cst.CSTNode) -> bool:
        whole = self.source.positions[node]
        lines = (whole.start.line, self._place(self.source, node).line, whole.end.line)
        return not self.source.silenced.isdisjoint(lines)

    def _place(self, tree: Tree, node: Any) -> Place:
        """A method's place starts at its name, since a chain of them may span many lines."""
        first = node
        if isinstance(node, cst.Subscript | cst.Attribute):
            first = node.lbracket if isinstance(node, cst.Subscript) else node.attr
        elif isinstance(node.func, cst.Attribute):
            first = node.func.attr
        start, end = tree.positions[first].start, tree.positions[node].end
        file, text = str(self.source.path), tree.lines[start.line - 1]
        return Place(file, start.line, start.column + 1, end.line, end.column + 1, text)

    def _finding(self, node: cst.CSTNode, problem: _Problem) -> Finding:
        call, verdict, mender, is_tensor = problem
        reason = reason_for(call, verdict, self._target, self._lang)
        example = example_of(call, verdict, self._target, self._lang)
        reason = say("sometimes", self._lang) * (not verdict.is_certain) + reason
        reason = say("if_tensor", self._lang) * (not is_tensor) + reason
        draft = Draft(node, call.path, call, self._reader.torch_names[node])
        advice, code = "fix" if is_tensor else "by_hand", None
        if fixed := _fixed(mender, draft):
            code = code_of(fixed)
        elif mender.own_spelling:
            chain, template = mender.own_spelling
            advice, spelled = "spelling", applied(chain, draft)
            code = code_of(spelled) if spelled else self._filled(template, node)
        else:
            advice, code = "translated", translation_of(example, self._target)
        if code and "\n" in code and advice != "translated":
            code = _on_one_line(code)
        place, is_certain = self._place(self.source, node), verdict.is_certain and is_tensor
        return Finding(
            place, call.path, verdict.kind, is_certain, reason, example, code, code and advice
        )

    def _filled(self, template: str, node: cst.CSTNode) -> str:
        """With `x` for the tensor, which the user must first give a name."""
        holes = self._reader.sites[node].holes
        texts = ["x", *[code_of(hole) if hole else "x" for hole in holes[1:]]]
        return re.sub(r"\bv(\d+)\b", lambda match: texts[int(match[1])], template)


def _on_one_line(code: str) -> str:
    try:
        return ast.unparse(ast.parse(f"({code}\n)", mode="eval"))
    except SyntaxError:  # it is newer than this Python
        return code


def _order(finding: Finding) -> Place:
    return finding.place


def _fixed(mender: Mender, draft: Draft) -> cst.BaseExpression | None:
    return next(filter(None, (applied(chain, draft) for chain in mender.fixes())), None)


def _is_unchecked(site: Site) -> bool:
    """Whether a call that is surely torch's could not be judged, as with `**options`."""
    return site.owner.kind == "tensor" and site.call.name != "einsum" and not has_cases(site.call)


def _suits_text(site: Site) -> bool:
    """Whether a string's `split` would take these arguments."""
    _, *arguments = site.call.arguments
    if site.call.name != "split" or len(arguments) not in (1, 2) or "=" in "".join(arguments):
        return False
    return arguments[0] == "v1" and site.call.facts[1].kind in ("unknown", "module")


class _Fixer(cst.CSTTransformer):
    """Inner calls are fixed first, so each fix is made again on the node as it then is."""

    def __init__(
        self, problems: Mapping[cst.CSTNode, _Problem], torch: Mapping[cst.CSTNode, str | None]
    ) -> None:
        self._problems, self._torch = problems, torch
        self.fixed: list[cst.CSTNode] = []
        self.moved: dict[cst.CSTNode, cst.CSTNode] = {}

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if problem := self._problems.get(original_node):
            call, torch = problem.call, self._torch[original_node]
            if new := _fixed(problem.mender, Draft(updated_node, call.path, call, torch)):
                self.fixed.append(original_node)
                return new
        if original_node in self._torch:
            self.moved[original_node] = updated_node
        return updated_node
