"""Putting pieces of code together, so that each is still evaluated once.

A value that is needed twice is bound as `(lambda t1: ...)(value)`. Within a statement, `hoisted`
turns that into an assignment before it. `:=` is never used, since `mindspore.jit` rejects it.
"""

import ast
import copy
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

_LOAD = ast.Load()
_REPEATABLE = 40  # characters of a value that is written again rather than named
_LOOPS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_GUARDS = (*_LOOPS, ast.IfExp, ast.BoolOp, ast.Lambda)  # their parts may run often, or never
IsPure = Callable[[ast.AST], bool]  # whether evaluating code earlier, or again, changes nothing


def expression(code: str) -> ast.expr:
    return ast.parse(code, mode="eval").body


def dotted(node: ast.AST) -> str | None:
    """The text of `a` or `a.b.c`."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def bound_in(node: ast.AST) -> set[str]:
    """The names that are given a value anywhere within it."""
    names = set()
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and not isinstance(getattr(each, "ctx", _LOAD), ast.Load):
            names.add(each.id)
        elif isinstance(each, ast.arg):
            names.add(each.arg)
        elif isinstance(each, ast.alias):
            names.add(each.asname or each.name.partition(".")[0])
        elif each is not node and isinstance(name := getattr(each, "name", None), str):
            names.add(name)  # a definition, an `except ... as`, or a pattern
    return names


def substituted(node: Any, values: Mapping[str, ast.expr]) -> ast.expr:
    """A copy. Where a comprehension or a lambda binds one of the names, that name stays."""
    if isinstance(node, ast.Name):
        return copy.deepcopy(values.get(node.id, node))
    result: ast.expr = copy.copy(node)
    if isinstance(node, (*_LOOPS, ast.Lambda)):
        heads = [node.args] if isinstance(node, ast.Lambda) else [g.target for g in node.generators]
        own = {name for head in heads for name in bound_in(head)}
        inner = {name: value for name, value in values.items() if name not in own}
    else:
        inner = dict(values)
    for name, value in ast.iter_fields(node):
        if isinstance(value, list):
            parts = [substituted(v, inner) if isinstance(v, ast.AST) else v for v in value]
            setattr(result, name, parts)
        elif isinstance(value, ast.AST):
            setattr(result, name, substituted(value, inner))
    if isinstance(node, _LOOPS):  # its first sequence is evaluated outside it
        result.generators[0].iter = substituted(node.generators[0].iter, values)  # type: ignore[attr-defined]
    return result


def uses_in(node: ast.AST, weight: int = 1) -> Counter[str]:
    """A use that may run often, or never, counts as two."""
    if isinstance(node, ast.Name):
        return Counter({node.id: weight})
    counts: Counter[str] = Counter()
    for child in ast.iter_child_nodes(node):
        is_guarded = isinstance(node, _GUARDS) and not _is_binding(node)
        counts += uses_in(child, 2 if is_guarded else weight)
    return counts


def _is_binding(node: ast.AST) -> bool:
    return isinstance(node, ast.Lambda) and all(a.arg.startswith("_t") for a in node.args.args)


def bound(names: Sequence[str], value: ast.expr, body: ast.expr) -> ast.expr:
    arguments = ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])
    return ast.Call(ast.Lambda(arguments, body), [value], [])


def inlined(result: str, terms: Mapping[str, str]) -> str:
    """One expression, from the code of the result and of the terms that it may name."""
    if not terms:
        return result
    body = expression(result)
    for name in reversed(list(terms)):
        count = uses_in(body)[name]
        if count == 1 or (count and terms[name].startswith("[") and "(" not in terms[name]):
            body = substituted(body, {name: expression(terms[name])})
        elif count:
            body = bound([name], expression(terms[name]), body)
    return ast.unparse(body)


def with_holes_filled(
    code: str,
    holes: Mapping[str, ast.expr],
    repeatable: Collection[str],
    is_pure: IsPure,
    fresh: Callable[[str], str],
) -> ast.expr:
    """`fresh` gives an unused name for a temporary ("t") or for a loop's variable ("i")."""
    body = expression(code)
    counts = uses_in(body)
    impure = [name for name, value in holes.items() if not is_pure(value)]
    shared = [name for name in holes if counts[name] > 1 and name not in repeatable]
    is_reordered = any(isinstance(node, ast.Lambda) for node in ast.walk(body)) and len(impure) > 1
    if set(shared) & set(impure[1:]) or is_reordered or not all(counts[name] for name in impure):
        shared = [name for name in holes if name in shared or name in impure]
    names = {name: fresh("t") for name in shared}
    for node in ast.walk(body):
        if isinstance(node, ast.arg):
            names[node.arg] = fresh("t")
        elif isinstance(node, ast.Name) and node.id == "_i" and "_i" not in names:
            names["_i"] = fresh("i")
    for node in ast.walk(body):
        if isinstance(node, ast.arg):
            node.arg = names[node.arg]
        elif isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
    body = _Negations().visit(substituted(body, holes))
    for name in reversed(shared):
        body = bound([names[name]], holes[name], body)
    return body


class _Negations(ast.NodeTransformer):
    """A rule may negate an argument that is itself a negation."""

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        match node:
            case ast.UnaryOp(ast.USub(), ast.UnaryOp(ast.USub(), inner)):
                return self.generic_visit(inner)
        return self.generic_visit(node)


def hoisted(
    node: ast.expr, temporaries: Collection[str], is_pure: IsPure
) -> tuple[list[str], ast.expr]:
    """Assignments to come first, and what is left. No call is moved past another."""
    lines: list[str] = []
    has_called = False

    def visit(node: ast.AST) -> ast.AST:
        nonlocal has_called
        if isinstance(node, _GUARDS):
            has_called |= not is_pure(node)
            return node
        match node:
            case ast.Call(ast.Lambda(ast.arguments(args=[name]), body), [value]) if (
                name.arg in temporaries and (not has_called or is_pure(value))
            ):
                before = has_called
                lines.append(f"{name.arg} = {ast.unparse(visit(value))}")
                has_called = before
                return visit(body)
        for field, part in ast.iter_fields(node):
            if isinstance(part, list):
                part[:] = [visit(item) if isinstance(item, ast.AST) else item for item in part]
            elif isinstance(part, ast.AST):
                setattr(node, field, visit(part))
        has_called |= isinstance(node, ast.Call) and not is_pure(node)
        return node

    rest = visit(node)
    assert isinstance(rest, ast.expr)
    return lines, rest


def as_expression(statements: Sequence[ast.stmt], is_pure: IsPure) -> str | None:
    """The value that the statements end with, if they are only assignments and branches."""
    branches = sum(isinstance(node, ast.If) for each in statements for node in ast.walk(each))
    if branches > 4 or len(statements) > 60:  # each branch doubles what follows it
        return None
    try:
        return ast.unparse(_folded(list(statements), is_pure))
    except (NotImplementedError, RecursionError):
        return None


def _folded(statements: list[ast.stmt], is_pure: IsPure) -> ast.expr:
    first, rest = (statements or [ast.Pass()])[0], statements[1:]
    match first:
        case ast.Return(value) | ast.Expr(value) if value and (
            not rest or isinstance(first, ast.Return)
        ):
            return value
        case ast.Expr(ast.Constant()):
            return _folded(rest, is_pure)
        case ast.If(test, yes, no):
            return ast.IfExp(test, _folded(yes + rest, is_pure), _folded(no + rest, is_pure))
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
            ast.Name(name), _, ast.expr() as value
        ):
            return _assigned({name: value}, _folded(rest, is_pure), is_pure)
        case ast.Assign([ast.Tuple(targets)], value) if all(
            isinstance(t, ast.Name) for t in targets
        ):
            return _unpacked(
                [ast.unparse(t) for t in targets], value, _folded(rest, is_pure), is_pure
            )
        case ast.FunctionDef(name, arguments, body, []):
            arguments = copy.deepcopy(arguments)
            for argument in ast.walk(arguments):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
            function = ast.Lambda(arguments, _folded(body, is_pure))
            if name not in uses_in(function):
                return _assigned({name: function}, _folded(rest, is_pure), is_pure)
    raise NotImplementedError


def _assigned(values: Mapping[str, ast.expr], body: ast.expr, is_pure: IsPure) -> ast.expr:
    counts, hidden = uses_in(body), bound_in(body)
    kept = {
        name: value
        for name, value in values.items()
        if not is_pure(value)
        or hidden & uses_in(value).keys()
        or (counts[name] > 1 and not _is_cheap(value))
    }
    if not kept:
        return substituted(body, values)
    call = bound(list(values), next(iter(values.values())), body)
    call.args = list(values.values())  # type: ignore[attr-defined]
    return call


def _is_cheap(value: ast.expr) -> bool:
    return is_arithmetic(value) and len(ast.unparse(value)) <= _REPEATABLE


def is_arithmetic(code: ast.expr) -> bool:
    """Whether its only calls are those that compute a length."""
    calls = [each for each in ast.walk(code) if isinstance(each, ast.Call)]
    return all(dotted(call.func) in ("len", "int", "min", "max") for call in calls)


def _unpacked(names: list[str], value: ast.expr, body: ast.expr, is_pure: IsPure) -> ast.expr:
    if isinstance(value, ast.Attribute) and value.attr == "shape" and dotted(value):
        lengths = [ast.Subscript(value, ast.Constant(i)) for i in range(len(names))]
        return _assigned(dict(zip(names, lengths, strict=True)), body, is_pure)
    distinct = [name if name not in names[i + 1 :] else f"_{i}" for i, name in enumerate(names)]
    return bound(distinct, ast.Starred(value), body)
