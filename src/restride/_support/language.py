"""Text in English and Chinese. Everything that restride says in Chinese is a `Phrase`.

A short phrase stands in the code that uses it. A long list of them stands in its package's
`words.toml`, where each is written `{ en = "...", zh = "..." }`.
"""

import functools
import tomllib
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any, NamedTuple

from restride._errors import ArgumentError

LANGUAGES = ("en", "zh")


class Phrase(NamedTuple):
    en: str
    zh: str

    def __call__(self, lang: str, /, *values: Any, **fields: Any) -> str:
        """The text in one language, filled in as by `str.format`. A value may be a Phrase too."""
        text = self.zh if lang == "zh" else self.en
        if not values and not fields:
            return text
        named = {name: _in(lang, value) for name, value in fields.items()}
        return text.format(*[_in(lang, value) for value in values], **named)

    def filled(self, /, *values: Any, **fields: Any) -> "Phrase":
        """Filled in, and still in both languages."""
        return Phrase(self("en", *values, **fields), self("zh", *values, **fields))

    def spaced(self) -> "Phrase":
        """With the space that separates Latin text from a Chinese word after it."""
        return Phrase(self.en, self.zh + " " * self.zh[-1:].isascii())


def _in(lang: str, value: Any) -> Any:
    return value(lang) if isinstance(value, Phrase) else value


SPACE = Phrase(" ", "")  # between sentences
_COMMA, _AND = Phrase(", ", "、"), Phrase(" and ", " 和 ")
_CLAUSE, _STOP = Phrase("; ", "，"), Phrase(".", "。")


def check_language(lang: object, caller: str) -> None:
    if not isinstance(lang, str) or lang not in LANGUAGES:
        raise ArgumentError(f"{caller}: lang must be one of {', '.join(LANGUAGES)}, not {lang!r}")


def listed(items: Sequence[str], lang: str, last: Phrase = _AND) -> str:
    """As "a, b and c"."""
    return last(lang).join(filter(None, [_COMMA(lang).join(items[:-1]), *items[-1:]]))


def sentence(clauses: Iterable[str], lang: str) -> str:
    text = _CLAUSE(lang).join(filter(None, clauses))
    return (text if lang == "zh" else text[:1].upper() + text[1:]) + _STOP(lang)


@functools.cache
def words_of(package: str) -> dict[str, Any]:
    """A package's `words.toml`, with a `Phrase` in place of each pair of languages."""
    source = (resources.files(package) / "words.toml").read_text(encoding="utf-8")
    return {key: _with_phrases(value) for key, value in tomllib.loads(source).items()}


def _with_phrases(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_phrases(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == set(LANGUAGES):
        return Phrase(**value)
    return {key: _with_phrases(item) for key, item in value.items()}
