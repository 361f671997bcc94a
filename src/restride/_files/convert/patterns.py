"""Tensors' names with placeholders, such as `h.{i}.ln_1.{kind}`."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from restride._errors import ArgumentError

GATHER = "*"
_SEGMENT = "[^./]+"
_TOKEN = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[^{}]+|.", re.DOTALL)
_PLACEHOLDER = re.compile(
    r"(?P<name>[^\W\d]\w*)(?:(?P<dots>\.\.\.)|:(?P<choices>[^|]+(\|[^|]+)*))?"
)


class Pattern:
    def __init__(self, text: str, kinds: dict[str, str]) -> None:
        """`kinds` holds the regular expression of each placeholder. A rule's patterns share it, so
        that `{kind:weight|bias}` is written once."""
        self.text = text
        self._parts: list[tuple[str, str | None]] = []  # literal text, or a placeholder's name
        for token in _TOKEN.finditer(text):
            if token[0] in ("{", "}"):
                raise ArgumentError(
                    f"{text!r} has a lone {token[0]}; write it twice to mean itself"
                )
            if token[1] is None:
                self._parts.append((token[0][0] if token[0] in ("{{", "}}") else token[0], None))
            else:
                self._parts.append(("", _declare(token[1], kinds)))
        names = [name for _, name in self._parts if name]
        self.gathers = GATHER in names
        self.fields = set(names) - {GATHER}
        self._names = list(dict.fromkeys(names))
        self._kinds = kinds
        self._regex: re.Pattern[str] | None = None

    @property
    def has_text(self) -> bool:
        return any(text.strip("./") for text, _ in self._parts)

    def match(self, name: str) -> dict[str, str] | None:
        """What each placeholder stands for in this name."""
        self._regex = self._regex or re.compile(self._expression(), re.DOTALL)
        found = self._regex.fullmatch(name)
        return found and dict(zip(self._names, found.groups(), strict=True))

    def format(self, values: Mapping[str, str], number: int | str = "{*}") -> str:
        filled = {**values, GATHER: str(number)}
        return "".join(filled[name] if name else text for text, name in self._parts)

    def nearest(self, names: list[str]) -> str:
        """The end of a message about a pattern that matches none of the names."""
        close = get_close_matches(self.format(dict.fromkeys(self.fields, "0"), 0), names, 2, 0)
        return f"; the nearest are {' and '.join(close)}" if close else ""

    def _expression(self) -> str:
        parts, seen = [], set()
        for text, name in self._parts:
            if name is None:
                parts.append(re.escape(text))
                continue
            group = f"g{self._names.index(name)}"
            kind = self._kinds.get(name, _SEGMENT)
            parts.append(f"(?P={group})" if name in seen else f"(?P<{group}>{kind})")
            seen.add(name)
        return "".join(parts)


def _declare(text: str, kinds: dict[str, str]) -> str:
    if text == GATHER:
        kinds[GATHER] = "[0-9]{1,18}"
        return GATHER
    found = _PLACEHOLDER.fullmatch(text)
    if found is None:
        raise ArgumentError(
            f"{{{text}}} is not a placeholder; write {{name}}, {{name...}}, {{name:a|b}} or {{*}}"
        )
    name, choices = found["name"], found["choices"]
    if found["dots"] or choices:
        kind = "|".join(map(re.escape, choices.split("|"))) if choices else ".+"
        if kinds.setdefault(name, kind) != kind:
            raise ArgumentError(f"{{{name}}} is described in two different ways")
    return name
