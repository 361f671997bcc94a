"""Findings, as text for people and as data for tools."""

import unicodedata
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from restride._port.check.explaining import Example, say
from restride._port.check.running import Tensor
from restride._support.language import SPACE, listed


class Place(NamedTuple):
    """Lines and columns count from 1, and the end is the first column after the call."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str  # of the first line

    def __str__(self) -> str:
        return f"{_printable(self.file)}:{self.line}:{self.column}"


class Finding(NamedTuple):
    place: Place
    api: str
    kind: str  # differs, trap, fails or limit
    is_certain: bool
    reason: str
    example: Example
    replacement: str | None
    # What the replacement is: "fix", "by_hand" (torch that --fix dares not write), "spelling"
    # (the target's) or "translated" (the target's, for the example).
    advice: str | None

    def to_dict(self) -> dict[str, Any]:
        inputs = {
            name: {"shape": x.shape, "dtype": x.dtype, "strides": x.strides, "offset": x.offset}
            for name, x in self.example.inputs.items()
        }
        example = {"code": self.example.code, "inputs": inputs}
        example |= {"torch": self.example.ours, "target": self.example.theirs}  # type: ignore[dict-item]
        return {
            **self.place._asdict(),
            "api": self.api,
            "kind": self.kind,
            "certain": self.is_certain,
            "reason": self.reason,
            "example": example,
            "replacement": self.replacement,
            "advice": self.advice,
        }

    def text(self, target: str, lang: str) -> str:
        example, line = self.example, self.place.text
        inputs = listed([_input(*pair, lang) for pair in example.inputs.items()], lang)
        results = [("torch", example.ours), (target, example.theirs)]
        notes = [
            say("example", lang, code=example.code) + say("where", lang, inputs) * bool(inputs)
        ]
        notes += ["  " + say("gives", lang, framework=f, result=r) for f, r in results if r]
        if self.advice:
            notes.append(say(self.advice, lang, framework=target, code=self.replacement))
        end = self.place.end_column - 1 if self.place.end_line == self.place.line else len(line)
        start, number = _width(line[: self.place.column - 1]), str(self.place.line)
        margin = " " * len(number)
        return "\n".join(
            [
                f"{self.place}: {self.kind}: {_printable(self.reason)}",
                f"{number} | {_printable(line)}",
                f"{margin} | {' ' * start}{'^' * (_width(line[:end]) - start)}",
                *[f"{margin} {' ' if n[0] == ' ' else '='} {_printable(n)}" for n in notes],
                "",
            ]
        )


@dataclass
class Report:
    target: str
    files: int = 0
    findings: list[Finding] = field(default_factory=list)
    fixed: list[Finding] = field(default_factory=list)
    unchecked: list[Place] = field(default_factory=list)
    errors: list[tuple[str, str]] = field(default_factory=list)  # the file, and what is wrong

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "files": self.files,
            "findings": [finding.to_dict() for finding in self.findings],
            "fixed": [finding.to_dict() for finding in self.fixed],
            "unchecked": [place._asdict() for place in self.unchecked],
            "errors": [{"file": file, "message": message} for file, message in self.errors],
        }

    def text(self, lang: str) -> str:
        counts = {
            "fixed": len(self.fixed),
            "fixable": sum(finding.advice == "fix" for finding in self.findings),
            "unsettled": sum(not finding.is_certain for finding in self.findings),
        }
        count = len(self.findings)
        summary = [say("found" if count else "clean", lang, count=count, files=self.files)]
        summary += [say(key, lang, count=count) for key, count in counts.items() if count]
        return "\n".join(
            [
                *[finding.text(self.target, lang) for finding in self.findings],
                *[f"{place}: {say('unjudged', lang)}" for place in self.unchecked],
                SPACE(lang).join(summary),
            ]
        )


def _input(name: str, x: Tensor, lang: str) -> str:
    text = say("input", lang, name=name, shape=x.shape)
    text += say("dtype", lang, dtype=x.dtype) * (x.dtype != "float32")
    return text + say("view", lang, strides=x.strides, offset=x.offset) * bool(x.strides)


def _printable(text: str) -> str:
    """A file's text must not steer the terminal."""
    text = text.replace("\t", "    ")
    return "".join(" " if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in _printable(text))
