"""What a figure says, before anything is placed. Every format is drawn from this."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from restride._plan.box import Shape


@dataclass(eq=False)
class Cell:
    index: Shape
    label: str
    hue: int = 0
    shade: float = 0.0  # from 0 for the first element of its hue to 1 for the last
    padding: bool = False
    dropped: bool = False
    repeated: bool = False  # in a gradient: contributions add here
    followed: bool = False
    parent: "Cell | None" = None  # the nearest drawn cell that it came from


@dataclass(eq=False)
class Panel:
    """One tensor."""

    name: str
    heading: str
    shape: Shape
    kept: list[list[int]]  # the indices drawn, on each axis
    cells: dict[Shape, Cell] = field(default_factory=dict)
    cuts: set[tuple[int, int]] = field(default_factory=set)  # axis, and the first index after
    followed: Shape | None = None
    skipped_before: int = 0  # tensors of the same row that are left out

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_elided(self) -> bool:
        return len(self.cells) < self.size

    def slots(self, axis: int) -> list[int | range]:
        """The indices drawn on an axis, with a range in place of those skipped."""
        slots: list[int | range] = []
        expected = 0
        for k in [*self.kept[axis], self.shape[axis]]:
            slots += [range(expected, k), k] if k > expected else [k]
            expected = k + 1
        return slots[:-1]


@dataclass
class Row:
    call: str  # under the arrow that leads here; empty for the first row
    panels: list[Panel]


@dataclass
class Story:
    call: str
    rows: list[Row]
    inputs: list[tuple[str, Shape]]
    results: list[tuple[str, Shape]]
    gradient: bool = False
    rivals: bool = False  # the rows after the first are alternatives, not steps
    constants: bool = False  # some inputs hold their own values, and are drawn like padding
    steps: int = 1
    passes: int = 0  # that an element makes at most once the steps are fused; 0 if none were
    in_order: bool = False  # read in C order, the results are the inputs
    trail: str = ""  # the followed element's coordinates
    formula: list[str] = field(default_factory=list)

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row.panels]

    def cells(self) -> Iterator[Cell]:
        for panel in self.panels:
            yield from panel.cells.values()

    def step_to(self, row: int) -> int | None:
        """The number of the step that leads to a row, if there are several steps."""
        if len(self.rows) <= 2 or self.rivals:
            return None
        return len(self.rows) - row if self.gradient else row

    def marks(self) -> list[str]:
        """The kinds of mark that occur, by their keys in the catalogue."""
        cells, panels = list(self.cells()), self.panels
        found = {
            "padding": any(cell.padding for cell in cells),
            "dropped": any(cell.dropped for cell in cells),
            "repeated": any(cell.repeated for cell in cells),
            "cut": any(panel.cuts for panel in panels),
            "skipped": any(panel.is_elided for panel in panels),
        }
        return [kind for kind, occurs in found.items() if occurs]


def abridged(panels: dict[int, Panel]) -> list[Panel]:
    """A row from some of its panels, by their places in it. Each notes the gap before it."""
    for before, i in pairwise([-1, *panels]):
        panels[i].skipped_before = i - before - 1
    return list(panels.values())


def subscript(name: str, index: Shape) -> str:
    return f"{name}[{', '.join(map(str, index)) or '()'}]"


def slot_label(slot: int | range) -> str:
    """An index, or how many are skipped."""
    return f"+{len(slot)}" if isinstance(slot, range) else str(slot)


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def paint(cells: dict[Cell, tuple[int, int]]) -> None:
    """Colours cells by their (group, order). Ranks among those drawn keep neighbours apart."""
    members: dict[int, set[int]] = defaultdict(set)
    for group, order in cells.values():
        members[group].add(order)
    colours = {
        (group, order): (hue, rank / max(len(members[group]) - 1, 3))
        for hue, group in enumerate(sorted(members))
        for rank, order in enumerate(sorted(members[group]))
    }
    for cell, key in cells.items():
        cell.hue, cell.shade = colours[key]


def number_label(value: Any) -> str:
    text = str(int(value) if isinstance(value, bool | np.bool_) else value).removesuffix(".0")
    return f"{value:.3g}" if len(text) > 7 and isinstance(value, float | np.floating) else text
