"""From an expression's text to its syntax tree."""

import ast
import re
import textwrap
from collections.abc import Iterable

from restride._errors import ArgumentTypeError, ExpressionError
from restride._support.user_text import plain_code

_MAX_LENGTH = 200_000
MAX_DEPTH = 200


def parse_module(text: str) -> ast.Module:
    """Any statements, from text as people paste it."""
    if not isinstance(text, str):
        raise ArgumentTypeError(f"the expression must be a string, not {type(text).__name__}")
    if len(text) > _MAX_LENGTH:
        raise ExpressionError(
            f"the expression has {len(text)} characters; the limit is {_MAX_LENGTH}"
        )
    source = source_of(text)
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        where = f", at character {error.offset}" if error.offset and error.lineno == 1 else ""
        hint = "; write a comma between lengths, or * for a product" * ("'×'" in error.msg)
        raise ExpressionError(f"cannot read the expression: {error.msg}{where}{hint}") from None
    except ValueError as error:
        raise ExpressionError(f"cannot read the expression: {error}") from None
    except (RecursionError, MemoryError):
        raise too_deep() from None
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep()
    if not source.isascii():
        _restore_names(tree, source)
    if not tree.body:
        raise ExpressionError("the expression is empty")
    return tree


def parse(text: str) -> list[ast.Assign | ast.Expr]:
    """One expression, perhaps after assignments. The last statement's value is the result."""
    statements: list[ast.Assign | ast.Expr] = []
    for statement in parse_module(text).body:
        if isinstance(statement, ast.Return) and statement.value:
            return [*statements, ast.Expr(statement.value)]
        if not isinstance(statement, ast.Assign | ast.Expr):
            raise unsupported(statement)
        statements.append(statement)
    return statements


def source_of(text: str) -> str:
    """The code alone, from text that may be pasted from a page, a chat or a Python prompt."""
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff")
    text = re.sub(r"\A\s*```\w*[ \t]*\n", "", text).rstrip().rstrip("`")
    code = textwrap.dedent(plain_code(text)).strip().lstrip("`")
    return re.sub(r"(?m)^(>>>|\.\.\.) ", "", code) if code.startswith(">>> ") else code


def _restore_names(tree: ast.AST, source: str) -> None:
    """Python's parser respells names, such as µ as μ, which would then match no input."""
    lines = source.encode().split(b"\n")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()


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
