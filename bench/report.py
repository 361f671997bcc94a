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
    """A headline result, with the least or the most that the project accepts."""

    what: str
    value: float
    least: float | None = None
    most: float | None = None
    beside: str = ""  # the peers' figures

    def cells(self) -> list[str]:
        target, met = "", True
        if self.least is not None:
            target, met = f"at least {self.least:g}", self.value >= self.least
        if self.most is not None:
            target, met = f"at most {self.most:g}", self.value <= self.most
        value = str(self.value) if isinstance(self.value, int) else f"{self.value:.2f}"
        return [self.what, value, target + ("" if met else ", **missed**"), self.beside]


class Report(NamedTuple):
    figures: Sequence[Figure]
    details: str = ""  # Markdown
    chart: str = ""  # SVG


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
        return f"| {' | '.join(texts)} |"

    return "\n".join(map(line, [head, ["---"] * len(head), *rows]))


def summary(reports: Iterable[Report]) -> str:
    rows = [figure.cells() for report in reports for figure in report.figures]
    return table(["measure", "restride", "target", "peers"], rows)
