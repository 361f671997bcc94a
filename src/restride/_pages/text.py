"""Text in the pages' two languages, and the Markdown that holds it."""

import ast
import functools
import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any, NamedTuple

LANGUAGES = ("en", "zh")


class Text(NamedTuple):
    en: str
    zh: str

    def __call__(self, lang: str, **fields: Any) -> str:
        """Fills in the fields, each of which may be a Text too."""
        text = self.zh if lang == "zh" else self.en
        given = {k: v(lang) if isinstance(v, Text) else v for k, v in fields.items()}
        return text.format(**given) if fields else text

    def filled(self, **fields: Any) -> "Text":
        return Text(self("en", **fields), self("zh", **fields))

    def spaced(self) -> "Text":
        """Ready for a Chinese word to follow, which stands a space away from Latin text."""
        return Text(self.en, self.zh + " " * self.zh[-1:].isascii())


SPACE, _COMMA, _STOP = Text(" ", ""), Text("; ", "，"), Text(".", "。")
NOTICE = Text(
    "In the examples, inputs hold 1, 2, 3, ... in order, so each value shows where it came from.",
    "示例中的输入按顺序取值 1、2、3……，因此从结果的值即可看出每个元素的来源。",
)


@functools.cache
def load(package: str, name: str) -> dict[str, Any]:
    return tomllib.loads((resources.files(package) / name).read_text(encoding="utf-8"))


def parse_arguments(text: str) -> ast.Call:
    """A sample's arguments, as the data files write them."""
    node = ast.parse(f"f({text})", mode="eval").body
    assert isinstance(node, ast.Call)
    return node


def listed(items: Sequence[str], lang: str, word: Text | None = None) -> str:
    """As "a, b and c"."""
    last = (word or Text(" and ", " 和 "))(lang)
    return last.join(filter(None, [Text(", ", "、")(lang).join(items[:-1]), *items[-1:]]))


def sentence(clauses: Iterable[str], lang: str) -> str:
    text = _COMMA(lang).join(filter(None, clauses))
    return (text if lang == "zh" else text[:1].upper() + text[1:]) + _STOP(lang)


def fence(lines: Iterable[str], kind: str = "python") -> str:
    return "\n".join([f"```{kind}", *lines, "```"])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def page(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
