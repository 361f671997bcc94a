"""Placing one tensor: two axes are a sheet, and the others a grid of sheets.

The panel has been turned so that the sheet's axes are its last two.
The last axis runs rightwards and the one before it downwards. Sheets follow each other as the
words of a page do, so that reading order is always C order.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from restride._figures.marks import (
    FOLLOWED_TICK,
    INDEX,
    NOTE,
    TICK,
    Mark,
    Picture,
    Point,
    Square,
    Stroke,
    Text,
    arrow,
    dots,
    frame,
    width_of,
)
from restride._figures.story import Panel, slot_label
from restride._figures.words import Words
from restride._plan.box import Shape

Slot = int | range
_GAP = 16  # between the sheets of the fastest outer axis; each slower axis adds _WIDER
_WIDER = 12
_SKIP = 24  # the height of skipped rows
_CUT = 8  # the gap that a cut opens in a sheet
_TALL = 400  # a grid of narrow sheets that would be taller than this spreads sideways


class Metrics(NamedTuple):
    cell: int
    font: int
    room: float  # the width that a panel should stay within
    sideways: bool = False  # the slowest axes run rightwards too, throughout the figure
    longest: int = 1  # the longest axis of any sheet of blocks


class _Spread(NamedTuple):
    """Where the slots of one outer axis go."""

    axis: int
    across: bool
    offsets: dict[Slot, Point]
    size: Point  # of the whole
    part: Point  # of one index
    gap: float


def lay_out(panel: Panel, metrics: Metrics, words: Words) -> Picture:
    if not panel.shape:
        picture = Picture(middle=metrics.cell / 2)
        picture.add(Square(0, 0, metrics.cell, panel.cells[()], panel.name, metrics.font))
        return picture
    if not panel.size:
        return _empty(panel, metrics, words)
    outer = max(len(panel.shape) - 2, 0)
    first = sheet(panel, tuple(kept[0] for kept in panel.kept[:outer]), metrics)
    longest = tuple(kept[-1] for kept in panel.kept[:outer])
    name = (
        panel.heading
        if width_of(panel.heading + panel.sheet_index(longest), INDEX) <= first.right
        else ""
    )
    body = max(first.right, width_of(name + panel.sheet_index(longest), INDEX) if outer else 0)
    size = (math.ceil(body - first.left), math.ceil(first.height + (20 if outer else 0)))
    spreads = _spreads(panel, size, metrics)
    corner = (first.left, -20.0 if outer else 0.0)

    picture = Picture()
    lowest = 0.0
    for prefix in product(*panel.kept[:outer]):
        x, y = _origin(spreads, prefix)
        part = sheet(panel, prefix, metrics)
        picture.place(part, x + part.left, y + part.top)
        if outer:
            picture.add(Text(x, y - 11, name + panel.sheet_index(prefix), INDEX))
        lowest = max(lowest, y)
    for depth, spread in enumerate(spreads):
        for prefix in product(*panel.kept[:depth]):
            x, y = _origin(spreads, prefix)
            _between(picture, panel, spread, x + corner[0], y + corner[1])
    squares = [mark for mark in first.marks if isinstance(mark, Square)]
    width = max(square.x for square in squares) + metrics.cell
    height = max(square.y for square in squares) + metrics.cell
    picture.middle = (lowest + height) / 2

    def reach(axis: int, end: float) -> float:
        """An axis of length 1 leads nowhere, so it gets the shortest arrow."""
        return end if panel.shape[axis] > 1 else -math.inf

    rank = len(panel.shape)
    rightwards(picture, words.axis(panel, rank - 1), 0, reach(-1, width), picture.bottom + 12)
    if rank > 1:
        downwards(picture, words.axis(panel, rank - 2), first.left - 8, 0, reach(-2, height))
    for spread in reversed(spreads):
        label = words.axis(panel, spread.axis)
        if spread.across:
            end = reach(spread.axis, spread.size[0] + corner[0])
            rightwards(picture, label, 0, end, picture.top - 13)
        else:
            end = reach(spread.axis, spread.size[1] + corner[1] - (first.bottom - height))
            downwards(picture, label, picture.left - 10, corner[1] + 2, end)
    return picture


def rightwards(picture: Picture, label: str, start: float, end: float, y: float) -> None:
    after = start + width_of(label, NOTE)
    picture.add(Text(start, y, label, NOTE), *arrow([(after + 3, y), (max(end, after + 19), y)]))


def downwards(picture: Picture, label: str, x: float, start: float, end: float) -> None:
    shaft = arrow([(x, start), (x, max(end, start + 20))])
    picture.add(Text(x - 7, start + 11, label, NOTE, "end"), *shaft)


def _tick(panel: Panel, axis: int, slot: Slot, at: Point, lit: bool, anchor: str) -> Text:
    lit = lit and panel.followed is not None and panel.followed[axis] == slot
    return Text(*at, slot_label(slot), FOLLOWED_TICK if lit else TICK, anchor)


def sheet(panel: Panel, prefix: Shape, metrics: Metrics, ticks: bool = True) -> Picture:
    """With its first cell at the origin. Rows too long for the page continue underneath."""
    picture, size, last = Picture(), metrics.cell, len(panel.shape) - 1
    rows: Sequence[Slot | None] = panel.slots(last - 1) if last else [None]
    lit = panel.followed is not None and panel.followed[: len(prefix)] == prefix
    top = 0.0
    for band in _bands(panel, metrics):
        spans, right = [], 0.0
        for column in band:
            left = right + _CUT * ((last, column) in panel.cuts)
            right = left + _column_width(column, size)
            spans.append((column, left, right))
        y, cuts, drawn = top, [], len(picture.marks)
        for row in rows:
            if (last - 1, row) in panel.cuts:
                cuts.append(Stroke(0, y + _CUT / 2, ((-3, 0), (right + 3, 0)), "cut"))
                y += _CUT
            height = _SKIP if isinstance(row, range) else size
            for column, x, end in spans:
                if isinstance(row, int | None) and isinstance(column, int):
                    index = (*prefix, *([] if row is None else [row]), column)
                    picture.add(Square(x, y, size, panel.cells[index], panel.name, metrics.font))
                elif not (isinstance(row, range) and isinstance(column, range)):
                    picture.add(*dots((x + end) / 2, y + height / 2, isinstance(column, range)))
            if row is not None and ticks:
                picture.add(_tick(panel, last - 1, row, (-8, y + height / 2), lit, "end"))
            y += height
        for column, x, end in spans:
            if ticks:
                picture.add(_tick(panel, last, column, ((x + end) / 2, y + 11), lit, "middle"))
            if (last, column) in panel.cuts:
                cuts.append(Stroke(x - _CUT / 2, top, ((0, -2), (0, y - top + 6)), "cut"))
        picture.add(*cuts, *_outline(panel, picture.marks[drawn:]))
        top = y + 28
    if ticks and last:  # the same room on every sheet, whichever tick is bold
        widest = max(width_of(slot_label(row or 0), FOLLOWED_TICK) for row in rows)
        picture.left = -math.ceil(widest + 8)
    return picture


def _outline(panel: Panel, marks: Sequence[Mark]) -> list[Stroke]:
    """Around the squares that are a pad's input."""
    if not panel.original:
        return []
    spans = dict(zip(panel.numbers or range(len(panel.shape)), panel.original, strict=True))
    inside = [
        mark.bounds()
        for mark in marks
        if isinstance(mark, Square) and all(k in spans[i] for i, k in enumerate(mark.cell.index))
    ]
    if not inside:
        return []
    lefts, tops, rights, bottoms = zip(*inside, strict=True)
    return [
        frame(min(lefts), min(tops), max(rights) - min(lefts), max(bottoms) - min(tops), "original")
    ]


def _column_width(column: Slot, size: int) -> int:
    return size if isinstance(column, int) else math.ceil(width_of(slot_label(column), TICK)) + 8


def _bands(panel: Panel, metrics: Metrics) -> list[list[Slot]]:
    last = len(panel.shape) - 1
    columns = panel.slots(last)
    total = sum(_column_width(column, metrics.cell) for column in columns)
    total += _CUT * sum((last, column) in panel.cuts for column in columns)
    count = min(math.ceil(total / (metrics.room - 56 * min(last, 4))), len(columns))
    length = math.ceil(len(columns) / count)
    return [columns[i : i + length] for i in range(0, len(columns), length)]


def _origin(spreads: Sequence[_Spread], prefix: Shape) -> Point:
    offsets = [spread.offsets[k] for spread, k in zip(spreads, prefix, strict=False)]
    return sum(x for x, _ in offsets), sum(y for _, y in offsets)


def is_lanky(panel: Panel, metrics: Metrics) -> bool:
    """Whether its grid of sheets would be a tall, thin column."""
    if len(panel.shape) < 4:
        return False
    *slow, across, rows, columns = map(len, panel.kept)
    height = math.prod(slow) * (rows * metrics.cell + 50)
    return height > _TALL and 3 * across * (columns * metrics.cell + 36) <= metrics.room


def _spreads(panel: Panel, size: Point, metrics: Metrics) -> list[_Spread]:
    room = metrics.room - 56 * (1 if metrics.sideways else max(len(panel.shape) - 3, 1))
    spreads: list[_Spread] = []
    gap, may_cross = _GAP, True
    for axis in reversed(range(len(panel.shape) - 2)):
        slots = panel.slots(axis)
        # Only while everything faster lies in one line can sheets go on rightwards in C order.
        wanted = not spreads or metrics.sideways
        across = may_cross and wanted and (len(slots) == 1 or 2 * size[0] + gap <= room)
        spread = _spread(axis, slots, size, gap, room if across else 0)
        spreads.insert(0, spread)
        may_cross &= spread.size[1] == size[1]
        size, gap = spread.size, gap + (_WIDER if len(slots) > 1 else 0)
    return spreads


def _spread(axis: int, slots: Sequence[Slot], part: Point, gap: float, room: float) -> _Spread:
    """Downwards if there is no `room`, or else rightwards in lines of equal length."""
    if not room:
        steps = [(_SKIP if isinstance(slot, range) else part[1]) + gap - 6 for slot in slots]
        offsets = {slot: (0.0, sum(steps[:i])) for i, slot in enumerate(slots)}
        return _Spread(axis, False, offsets, (part[0], sum(steps) - gap + 6), part, gap - 6)
    steps = [(_column_width(s, 0) if isinstance(s, range) else part[0]) + gap for s in slots]
    for lines in range(1, len(slots) + 1):
        length = math.ceil(len(slots) / lines)
        width = max(sum(steps[i : i + length]) for i in range(0, len(slots), length)) - gap
        if width <= room:
            break
    pitch = part[1] + gap - 6
    offsets = {
        s: (sum(steps[i - i % length : i]), i // length * pitch) for i, s in enumerate(slots)
    }
    height = (len(slots) - 1) // length * pitch + part[1]
    return _Spread(axis, True, offsets, (width, height), part, gap)


def _between(picture: Picture, panel: Panel, spread: _Spread, left: float, top: float) -> None:
    """Draws the cuts and the skipped runs of an outer axis."""
    width, height = spread.part
    for slot, (dx, dy) in spread.offsets.items():
        x, y = left + dx, top + dy
        if isinstance(slot, range) and spread.across:
            x, y = x + _column_width(slot, 0) / 2, y + height / 2
            picture.add(*dots(x, y - 5, True), Text(x, y + 9, slot_label(slot), TICK, "middle"))
        elif isinstance(slot, range):
            x, y = x + min(width / 2, 60), y + _SKIP / 2
            picture.add(*dots(x, y, False), Text(x + 8, y, slot_label(slot), TICK))
        elif (spread.axis, slot) in panel.cuts and dx:
            picture.add(Stroke(x - spread.gap / 2, y, ((0, 4), (0, height)), "cut"))
        elif (spread.axis, slot) in panel.cuts:
            picture.add(Stroke(x, y - 4, ((0, 0), (spread.size[0], 0)), "cut"))


def _empty(panel: Panel, metrics: Metrics, words: Words) -> Picture:
    """A dashed outline, since there is no cell to draw."""
    picture, rank = Picture(middle=metrics.cell / 2), len(panel.shape)
    width, height = round(width_of(words("empty"), NOTE)) + 20, metrics.cell
    picture.add(frame(0, 0, width, height, "guide"))
    picture.add(Text(width / 2, height / 2, words("empty"), NOTE, "middle"))
    rightwards(picture, words.axis(panel, rank - 1), 0, width, height + 16)
    if rank > 1:
        downwards(picture, words.axis(panel, rank - 2), -10, 0, height)
    for axis in reversed(range(rank - 2)):
        rightwards(picture, words.axis(panel, axis), 0, width, picture.top - 13)
    return picture
