"""The few shapes that a drawing is made of, and the room that text needs."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from restride._figures.story import Bitmap, Cell

Point = tuple[float, float]
Bounds = tuple[float, float, float, float]  # left, top, right, bottom


class Style(NamedTuple):
    size: int
    colour: str = "ink"  # a field of the theme
    code: bool = False
    bold: bool = False


NAME = Style(16, code=True, bold=True)
CODE = Style(14, code=True)
PROSE = Style(13)
NOTE = Style(13, "muted")
INDEX = Style(12, "muted", code=True)
TICK = Style(11, "muted")
FOLLOWED_TICK = Style(11, bold=True)
LABEL = Style(14)


def width_of(text: str, style: Style) -> float:
    """At least as wide as DejaVu, the widest font that a reader is likely to fall back on."""
    ems = sum(_advance(character, style.code) for character in text)
    return ems * style.size * (1.1 if style.bold and not style.code else 1)


def _advance(character: str, code: bool) -> float:
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0
    if not character.isascii():
        return 0.62 if code and character in "→≤·" else 1.0
    if code:
        return 0.605
    if character in " iljft.,:;()[]-r":
        return 0.41 if character in "tr()[]" else 0.35
    return 1.0 if character in "mwMW%@" else 0.84 if character in "+=<>" else 0.64


class Text(NamedTuple):
    """`y` is the middle of the line."""

    x: float
    y: float
    text: str
    style: Style
    anchor: str = "start"

    def bounds(self) -> Bounds:
        width, half = width_of(self.text, self.style), self.style.size * 0.65
        left = self.x - width * {"start": 0, "middle": 0.5, "end": 1}[self.anchor]
        return left, self.y - half, left + width, self.y + half


class Stroke(NamedTuple):
    """Points relative to (x, y). `kind` names a look in the SVG writer."""

    x: float
    y: float
    points: tuple[Point, ...]
    kind: str
    fill: str = ""

    def bounds(self) -> Bounds:
        xs, ys = zip(*self.points, strict=True)
        return self.x + min(xs), self.y + min(ys), self.x + max(xs), self.y + max(ys)


class Square(NamedTuple):
    """A cell or a block. The samples in the key belong to no tensor."""

    x: float
    y: float
    size: float
    cell: Cell
    tensor: str | None
    font: int = LABEL.size
    height: float = 0  # of a block, whose width is `size`

    def bounds(self) -> Bounds:
        return self.x, self.y, self.x + self.size, self.y + (self.height or self.size)


class Image(NamedTuple):
    x: float
    y: float
    scale: float
    bitmap: Bitmap
    tensor: str

    def bounds(self) -> Bounds:
        width, height = self.bitmap.width * self.scale, self.bitmap.height * self.scale
        return self.x, self.y, self.x + width, self.y + height


Mark = Text | Stroke | Square | Image


@dataclass
class Picture:
    marks: list[Mark] = field(default_factory=list)
    steps: list[int] = field(default_factory=list)  # of each mark, for stepping through a page
    left: float = 0
    top: float = 0
    right: float = 0
    bottom: float = 0
    middle: float = 0  # the height that an arrow to it should have

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def add(self, *marks: Mark, step: int = 0) -> None:
        for mark in marks:
            left, top, right, bottom = mark.bounds()
            if self.marks:
                left, top = min(left, self.left), min(top, self.top)
                right, bottom = max(right, self.right), max(bottom, self.bottom)
            self.left, self.top, self.right, self.bottom = left, top, right, bottom
            self.marks.append(mark)
            self.steps.append(step)

    def place(self, other: "Picture", left: float, top: float, step: int | None = None) -> None:
        """Adds another picture with its corner here, moved by whole pixels to keep edges crisp."""
        dx, dy = round(left - other.left), round(top - other.top)
        for mark, own in zip(other.marks, other.steps, strict=True):
            self.add(
                mark._replace(x=mark.x + dx, y=mark.y + dy), step=own if step is None else step
            )


def arrow(points: Iterable[Point], kind: str = "axis") -> list[Stroke]:
    *shaft, (x, y) = points
    dx, dy = x - shaft[-1][0], y - shaft[-1][1]
    scale = (10 if kind == "flow" else 6) / (dx * dx + dy * dy) ** 0.5
    dx, dy = dx * scale, dy * scale
    head = ((0, 0), (-dx - dy * 0.48, -dy + dx * 0.48), (-dx + dy * 0.48, -dy - dx * 0.48))
    return [Stroke(0, 0, (*shaft, (x - dx, y - dy)), kind), Stroke(x, y, head, f"{kind}-head")]


def frame(x: float, y: float, width: float, height: float, kind: str) -> Stroke:
    return Stroke(x, y, ((0, 0), (width, 0), (width, height), (0, height), (0, 0)), kind)


def dots(x: float, y: float, across: bool) -> list[Stroke]:
    """An ellipsis that needs no font."""
    offsets = [(k, 0) if across else (0, k) for k in (-5, 0, 5)]
    return [Stroke(x + dx, y + dy, ((0, 0), (0.1, 0)), "dot") for dx, dy in offsets]


def wrap(text: str, style: Style, room: float) -> list[str]:
    """Breaks code between its outermost arguments if it can, and anywhere if it must."""
    lines = [""]
    for piece in _pieces(" ".join(text.split()), style, room, 1):
        if lines[-1] and width_of((lines[-1] + piece).rstrip(), style) > room:
            lines.append("")
        lines[-1] += piece
    return [line.strip() for line in lines]


def _pieces(text: str, style: Style, room: float, depth: int) -> list[str]:
    if width_of(text.rstrip(), style) <= room:
        return [text]
    if (
        depth == 1
        and len(clauses := re.split(r"(?<= )(?=for |where )|(?<=; )(?=.)|(?<=，)(?=.)", text)) > 1
    ):
        return [piece for clause in clauses for piece in _pieces(clause, style, room, depth)]
    if depth > 4:
        words = re.findall(r"[^ .]*[ .]|[^ .]+", text)
        return [p for w in words for p in ([w] if width_of(w, style) <= room else w)]
    parts, level = [""], 0
    for i, character in enumerate(text):
        parts[-1] += character
        level += (character in "([") - (character in ")]")
        opens = character == "(" and level == depth and text[i - 1 : i].isalnum()
        if opens or (level <= depth and parts[-1].endswith((", ", "→ ", "; "))):
            parts.append("")
    return [piece for part in parts for piece in _pieces(part, style, room, depth + 1)]
