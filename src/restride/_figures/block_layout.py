"""Placing a tensor's blocks: one large sheet with its extents, or a grid of small ones."""

import math
from collections.abc import Sequence

from restride._figures.marks import INDEX, NOTE, TICK, Picture, Square, Text, dots, width_of
from restride._figures.sheets import downwards, rightwards
from restride._figures.story import BlockSheet, Panel
from restride._figures.words import Words

_SIDE, _LARGEST = 250, 420  # of a single sheet, in pixels
_GRID = 384  # the width of a grid of sheets
_BAND = 26  # room for three digits
_THINNEST = 15
_GAP = 20  # where bands are left out
_FONT = 11


class _Scale:
    """Where the edges of a sheet's bands lie along one of its axes."""

    def __init__(self, bands: Sequence[range], side: float) -> None:
        self.starts: dict[int, int] = {}
        self.stops: dict[int, int] = {}
        self.gaps: list[float] = []
        shown, at = sum(map(len, bands)), 0.0
        for before, band in zip([range(0), *bands], bands, strict=False):
            if band.start > before.stop:
                self.gaps.append(at + _GAP / 2)
                at += _GAP
            self.starts[band.start] = round(at)
            at += max(len(band) / shown * side, _THINNEST)
            self.stops[band.stop] = round(at)
        self.length = round(at)

    def ticks(self, room: float) -> list[tuple[int, int]]:
        """The edges' indices and places, without those that would touch their neighbours."""
        *edges, last = sorted((self.stops | self.starts).items())
        kept = edges[:1]
        for edge in edges[1:]:
            if min(edge[1] - kept[-1][1], last[1] - edge[1]) >= room:
                kept.append(edge)
        return [*kept, last]


def lay_out(panel: Panel, longest: int, words: Words) -> Picture:
    """`longest` is the longest axis of any sheet in the figure, so that all share a scale."""
    assert panel.sheet is not None
    sheets, picture = panel.block_sheets, Picture()
    height, width = (panel.shape[axis] for axis in panel.sheet)
    varying = [i for i in range(len(panel.shape)) if len({s.corner[i] for s in sheets}) > 1]
    if len(sheets) == 1:
        most = [len(sheets[0].rows), len(sheets[0].columns)]
        side = _SIDE * max(height / longest, width / longest, 0.25)
        sides = _sides(height, width, min(max(side, max(most) * _BAND), _LARGEST))
        sides = max(sides[0], min(most[0] * _BAND * 0.7, _LARGEST)), sides[1]
        rows, columns = _draw(picture, panel, sheets[0], sides)
        for k, y in rows.ticks(13):
            picture.add(Text(-6, y, str(k), TICK, "end"))
        for k, x in columns.ticks(width_of(str(width), TICK) + 2):
            picture.add(Text(x, rows.length + 12, str(k), TICK, "middle"))
        size = rows.length, columns.length
    else:
        count = len(sheets) if len(sheets) <= 4 else math.ceil(math.sqrt(len(sheets)))
        sides = _sides(height, width, min(_SIDE * 0.6, _GRID / count - 10))
        parts = [Picture() for _ in sheets]
        for part, sheet in zip(parts, sheets, strict=True):
            _draw(part, panel, sheet, sides)
            part.add(Text(1, -8, ",".join(str(sheet.corner[i]) for i in varying), TICK))
        dx, dy = max(part.width for part in parts) + 10, max(part.height for part in parts) + 3
        for i, part in enumerate(parts):
            picture.place(part, i % count * dx, i // count * dy + part.top)
        size = round(parts[0].bottom), round(parts[0].right)
    picture.middle = picture.bottom / 2
    rightwards(picture, words.axis(panel, panel.sheet[1]), 0, size[1], picture.bottom + 12)
    downwards(picture, words.axis(panel, panel.sheet[0]), picture.left - 10, 0, size[0])
    if len(panel.shape) > 2:
        parts_of = [str(k) for k in sheets[0].corner]
        for axis in range(len(parts_of)):
            parts_of[axis] = (
                ":" if axis in panel.sheet else "·" if axis in varying else parts_of[axis]
            )
        text = f"{panel.heading}[{', '.join(parts_of)}]"
        top = picture.top - 11
        picture.add(Text(0, top, text, INDEX))
        if len(sheets) > 1:
            note = words("sheets", len(sheets), height, width)
            picture.add(Text(width_of(text, INDEX) + 10, top, note, NOTE))
    if panel.sheets_left_out:
        picture.add(Text(0, picture.bottom + 12, words("more", panel.sheets_left_out), NOTE))
    return picture


def _sides(height: int, width: int, longest: float) -> tuple[float, float]:
    """In proportion, but never a thin strip."""
    scale = longest / max(height, width)
    return max(height * scale, longest / 3), max(width * scale, longest / 3)


def _draw(
    picture: Picture, panel: Panel, sheet: BlockSheet, sides: tuple[float, float]
) -> tuple[_Scale, _Scale]:
    assert panel.sheet is not None
    rows, columns = _Scale(sheet.rows, sides[0]), _Scale(sheet.columns, sides[1])
    down, across = panel.sheet
    for cell in sheet.blocks:
        assert cell.extent is not None
        x, y = columns.starts[cell.index[across]], rows.starts[cell.index[down]]
        width = columns.stops[cell.index[across] + cell.extent[across]] - x
        height = rows.stops[cell.index[down] + cell.extent[down]] - y
        font = _FONT + (3 if min(width, height) > 36 else -1 if min(width, height) < 20 else 0)
        picture.add(Square(x, y, width, cell, panel.name, font, height))
    for y_gap in rows.gaps:
        picture.add(*dots(columns.length / 2, y_gap, False))
    for x_gap in columns.gaps:
        picture.add(*dots(x_gap, rows.length / 2, True))
    return rows, columns
