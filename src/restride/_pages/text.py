"""What all pages share: the Markdown that holds their text, and their samples' arguments."""

import ast
from collections.abc import Iterable, Sequence

from restride._support.language import Phrase

NOTICE = Phrase(
    "In the examples, inputs hold 1, 2, 3, ... in order, so each value shows where it came from.",
    "示例中的输入按顺序取值 1、2、3……，因此从结果的值即可看出每个元素的来源。",
)


def parse_arguments(text: str) -> ast.Call:
    """A sample's arguments, as the data files write them."""
    node = ast.parse(f"f({text})", mode="eval").body
    assert isinstance(node, ast.Call)
    return node


def fence(lines: Iterable[str], kind: str = "python") -> str:
    return "\n".join([f"```{kind}", *lines, "```"])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
