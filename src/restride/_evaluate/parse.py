"""From an expression's text to its syntax tree."""

import ast
import re
import textwrap
from collections.abc import Iterable

from restride._errors import ArgumentTypeError, ExpressionError
from restride._typed import to_ascii

_MAX_LENGTH = 200_000
MAX_DEPTH = 200


def parse(text: str) -> list[ast.Assign | ast.Expr]:
    """One expression, perhaps after assignments. The last statement's value is the result."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"the expression must be a string, not {type(text).__name__}")
    if len(text) > _MAX_LENGTH:
        raise ExpressionError(
            f"the expression has {len(text)} characters; the limit is {_MAX_LENGTH}"
        )
    unfenced = re.sub(r"\A\s*```\w*\n", "", text)
    source = (
        to_ascii(textwrap.dedent(unfenced.rstrip().rstrip("`"))).lstrip("`").removeprefix(">>> ")
    )
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        where = f", at character {error.offset}" if error.offset and error.lineno == 1 else ""
        raise ExpressionError(f"cannot read the expression: {error.msg}{where}") from None
    except ValueError as error:
        raise ExpressionError(f"cannot read the expression: {error}") from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep()
    statements: list[ast.Assign | ast.Expr] = []
    for statement in tree.body:
        if isinstance(statement, ast.Return) and statement.value:
            return [*statements, ast.Expr(statement.value)]
        if not isinstance(statement, ast.Assign | ast.Expr):
            raise unsupported(statement)
        statements.append(statement)
    if not statements:
        raise ExpressionError("the expression is empty")
    return statements


def names_in(trees: Iterable[ast.AST]) -> set[str]:
    return {node.id for top in trees for node in ast.walk(top) if isinstance(node, ast.Name)}


def unsupported(node: ast.AST) -> ExpressionError:
    return ExpressionError(f"{excerpt(node)} is not allowed in an expression")


def excerpt(node: ast.AST) -> str:
    try:
        text = " ".join(ast.unparse(node).split())
    except (ValueError, RecursionError):
        text = type(node).__name__
    return f"`{text[:60]}{'...' * (len(text) > 60)}`"


def too_deep() -> ExpressionError:
    return ExpressionError(f"the expression is nested more than {MAX_DEPTH} deep")
