"""A reference entry as Markdown, and as reStructuredText in the style of MindSpore's API pages."""

import re
import textwrap
from collections.abc import Callable, Sequence

from restride._pages.reference.entry import Argument, Entry
from restride._pages.text import fence, page, table
from restride._support.language import Phrase

_ARGUMENTS = Phrase("Inputs", "参数")
_RETURNS = Phrase("Outputs", "返回")
_RAISES = Phrase("Raises", "异常")
_DTYPES = Phrase("Dtypes", "支持的数据类型")
_EXAMPLES = Phrase("Examples", "样例")
_TITLE = Phrase("Operators", "算子")


def markdown(entry: Entry, lang: str, image: str) -> str:
    out = [f"# restride.{entry.name}", fence([f"restride.{entry.name}{entry.signature}"])]
    out += map(_markdown, entry.prose)
    sections = [
        (_ARGUMENTS, "\n".join(_item(a, lang, _markdown) for a in entry.arguments)),
        (_RETURNS, _markdown(entry.returns)),
        (_RAISES, "\n".join(f"- **{kind}** - {_markdown(when)}" for kind, when in entry.raises)),
        (_DTYPES, entry.dtypes),
        (_EXAMPLES, fence(entry.session, "pycon") if entry.session else ""),
    ]
    out += [f"## {title(lang)}\n\n{body}" for title, body in sections if body]
    return page([*out, entry.figure.snippet("md", image).rstrip() if entry.figure else ""])


def rst(entry: Entry, lang: str, image: str) -> str:
    def marked(text: str) -> str:
        return _rst(text, [argument.name for argument in entry.arguments])

    name = f"restride.{entry.name}"
    body = list(map(marked, entry.prose))
    body += [entry.figure.snippet("rst", image).rstrip()] if entry.figure else []
    sections = [
        (Phrase("Args", _ARGUMENTS.zh), "\n".join(_item(a, lang, marked) for a in entry.arguments)),
        (Phrase("Returns", _RETURNS.zh), marked(entry.returns)),
        (_RAISES, "\n".join(f"- **{kind}** - {marked(when)}" for kind, when in entry.raises)),
        (_DTYPES, entry.dtypes),
        (_EXAMPLES, "\n".join(entry.session)),
    ]
    colon = Phrase(":", "：")(lang)
    body += [f"{title(lang)}{colon}\n{_indented(text)}" for title, text in sections if text]
    head = [f"{name}\n{'=' * len(name)}", f".. py:function:: {name}{entry.signature}"]
    return page([*head, *map(_indented, body)])


def markdown_index(entries: Sequence[Entry], lang: str) -> str:
    out = [f"# {_TITLE(lang)}"]
    for family in dict.fromkeys(entry.family for entry in entries):
        rows = [
            [f"[`{entry.name}`]({entry.name}.md)", _markdown(_first_sentence(entry.summary))]
            for entry in entries
            if entry.family == family
        ]
        header = [Phrase("Operator", "算子")(lang), Phrase("What it does", "功能")(lang)]
        out += [f"## {family}", table(header, rows)]
    return page(out)


def rst_index(entries: Sequence[Entry], lang: str) -> str:
    names = "\n".join(rst_name(entry).removesuffix(".rst") for entry in entries)
    tree = _indented(f":maxdepth: 1\n\n{names}")
    return page([f"{_TITLE(lang)}\n{'=' * len(_TITLE.en)}", f".. toctree::\n{tree}"])


def rst_name(entry: Entry) -> str:
    return f"restride.func_{entry.name}.rst"


def _item(argument: Argument, lang: str, marked: Callable[[str], str]) -> str:
    optional = Phrase(", optional", "，可选")(lang) * argument.is_optional
    return f"- **{argument.name}** ({argument.type}{optional}) - {marked(argument.text)}"


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) |(?<=。)", text, maxsplit=1)[0]


def _indented(text: str) -> str:
    return textwrap.indent(text, "    ")


def _markdown(text: str) -> str:
    """Outside backticks, a docstring is plain text."""

    def escaped(match: re.Match[str]) -> str:
        return match[1] or {"<": "&lt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}")

    return re.sub(r"(`[^`]+`)|[<&\\]|(?<!\s)\*|\*(?!\s)|\](?=[(\[])", escaped, text)


def _rst(text: str, parameters: Sequence[str]) -> str:
    """MindSpore's pages put a parameter in single backticks, and other code in double ones."""

    def escaped(match: re.Match[str]) -> str:
        if not match[1]:
            return f"\\{match[0]}"
        before, after = text[: match.start()][-1:], text[match.end() :][:1]
        code = match[1] if match[1][1:-1] in parameters else f"`{match[1]}`"
        return "\\ " * before.isalnum() + code + "\\ " * (after.isalnum() or after in set("(（"))

    return re.sub(r"(`[^`]+`)|[\\|`]|\*(?!\s)|_(?!\w)", escaped, text)
