"""Choosing a section's rows, and printing what it finds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class NoRows(LookupError):
    pass


def matching(rows: str, cases: Mapping[str, T]) -> dict[str, T]:
    """The cases whose names match the regular expression."""
    found = {name: case for name, case in cases.items() if re.search(rows, name)}
    if not found:
        raise NoRows
    return found


class Figure(NamedTuple):
    """A headline result."""

    what: str
    value: float
    beside: str = ""  # the peers' figures


class Report(NamedTuple):
    figures: Sequence[Figure]
    details: str = ""  # Markdown
    chart: str = ""  # SVG

    def text(self) -> str:
        columns = 3 if any(figure.beside for figure in self.figures) else 2
        head, rows = ["measure", "restride", "peers"], [each[:columns] for each in self.figures]
        return f"{table(head[:columns], rows) if rows else ''}\n\n{self.details}".strip()


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
        return f"| {' | '.join(texts)} |"

    return "\n".join(map(line, [head, ["---"] * len(head), *rows]))
