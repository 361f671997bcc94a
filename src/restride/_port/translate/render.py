"""From named terms to one expression, or to the body of a function."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import count

_REPEATABLE = 40  # characters of a value that is written again rather than named
_LINE = 56  # characters of a value that gets a line of its own in a function


class _Inliner(ast.NodeTransformer):
    """Visits in the order of evaluation, so that a value is named before its name is read."""

    def __init__(self, result: str, terms: Mapping[str, str], taken: Collection[str]) -> None:
        self.terms = terms
        self.lines: list[str] | None = None
        self._names: dict[str, str] = {}
        self._fresh: Iterator[str] = (f"t{i}" for i in count(1) if f"t{i}" not in taken)
        self._may_name = True
        self._uses: Counter[str] = Counter()
        waiting = [result]
        while waiting:
            for node in ast.walk(ast.parse(waiting.pop(), mode="eval")):
                if isinstance(node, ast.Name) and node.id in terms:
                    self._uses[node.id] += 1
                    waiting += [terms[node.id]] * (self._uses[node.id] == 1)

    def inline(self, code: str) -> ast.expr:
        node: ast.expr = self.visit(ast.parse(code, mode="eval").body)
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self._names:
            return ast.Name(self._names[node.id])
        if node.id not in self.terms:
            return node
        known = len(self._names)
        value = self.inline(self.terms[node.id])
        text, is_shared = ast.unparse(value), self._uses[node.id] > 1
        if self.lines is not None:
            if not is_shared and (len(text) < _LINE or isinstance(value, ast.List)):
                return value
            self._names[node.id] = name = next(self._fresh)
            self.lines.append(f"{name} = {text}")
            return ast.Name(name)
        is_short = len(text) <= _REPEATABLE and len(self._names) == known
        if not is_shared or is_short or not self._may_name:
            return value
        self._names[node.id] = name = next(self._fresh)
        return ast.NamedExpr(ast.Name(name), value)

    def _visit_guarded(self, node: ast.AST) -> ast.AST:
        """Part of this may not run, or may run often, so nothing is named within it."""
        before, self._may_name = self._may_name, False
        self.generic_visit(node)
        self._may_name = before
        return node

    visit_IfExp = visit_ListComp = visit_GeneratorExp = _visit_guarded


def as_expression(result: str, terms: Mapping[str, str], taken: Collection[str]) -> str:
    return ast.unparse(_Inliner(result, terms, taken).inline(result))


def as_statements(result: str, terms: Mapping[str, str], taken: Collection[str]) -> list[str]:
    inliner = _Inliner(result, terms, taken)
    lines: list[str] = []
    inliner.lines = lines
    returned = inliner.inline(terms.get(result, result))
    return [*lines, f"return {ast.unparse(returned)}"]
