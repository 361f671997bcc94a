"""What a figure says, before anything is placed. Every format is drawn from this."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from restride._plan.box import Shape
from restride._support.language import Phrase

Names = tuple[str | None, ...]  # of a tensor's axes; empty if none has one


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
    extent: Shape | None = None  # of a block, whose first element is at `index`


class BlockSheet(NamedTuple):
    corner: Shape  # its first element
    rows: list[range]  # the bands that are drawn
    columns: list[range]
    blocks: list[Cell]


class Bitmap(NamedTuple):
    png: bytes
    width: int
    height: int
    tiles: int
    columns: int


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
    names: Names = ()
    sheet: tuple[int, int] | None = None  # the axes that run down and across, if not the last two
    original: list[range] | None = None  # where a pad has put its input
    numbers: Shape | None = None  # after `turned`, which axis of the tensor each is
    # A panel of blocks has sheets, and a picture has a bitmap.
    block_sheets: list[BlockSheet] = field(default_factory=list)
    bitmap: Bitmap | None = None
    sheets_left_out: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_elided(self) -> bool:
        return bool(self.kept) and len(self.cells) < self.size

    def turned(self) -> "Panel":
        """With its axes in the order in which they are drawn, the sheet's last."""
        order = drawing_order(len(self.shape), self.sheet)
        if order == tuple(range(len(order))):
            return self

        def turn(items: Any) -> Any:
            return items and tuple([items[axis] for axis in order])

        return replace(
            self,
            shape=turn(self.shape),
            kept=turn(self.kept),
            cells={turn(index): cell for index, cell in self.cells.items()},
            cuts={(order.index(axis), at) for axis, at in self.cuts},
            followed=turn(self.followed),
            names=turn(self.names),
            original=turn(self.original),
            sheet=None,
            numbers=order,
        )

    def sheet_index(self, prefix: Shape) -> str:
        """As `[0, 1]`, or as `[0, :, :, 1]` where the sheet's axes are not the last."""
        parts = dict(zip(self.numbers or range(len(prefix)), prefix, strict=False))
        count = len(self.numbers or prefix)
        return f"[{', '.join(str(parts.get(axis, ':')) for axis in range(count))}]"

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
    is_chain: bool = False  # the last row is the result of several steps
    mode: str = "cells"  # or "blocks" or "picture"
    example: tuple[str, str] | None = None  # a block's number, and the region that it is
    in_order: bool = False  # read in C order, the results are the inputs
    trail: str = ""  # the followed element's coordinates
    formula: list[Phrase] = field(default_factory=list)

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
            "original": any(panel.original for panel in panels),
            "skipped": any(panel.is_elided for panel in panels),
        }
        return [kind for kind, occurs in found.items() if occurs]


def drawing_order(rank: int, sheet: tuple[int, int] | None) -> Shape:
    """The axes from the slowest on the page to the fastest. Those after the sheet's go first."""
    if sheet is None:
        return tuple(range(rank))
    others = [axis for axis in range(rank) if axis not in sheet]
    return (*sorted(others, key=lambda axis: axis < max(sheet)), *sheet)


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
