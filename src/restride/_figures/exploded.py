"""A tensor of rank 3 as slabs pulled apart along axis 0, until none hides another."""

from restride._figures import palette
from restride._figures.marks import (
    INDEX,
    NOTE,
    TICK,
    Picture,
    Point,
    Square,
    Stroke,
    Text,
    arrow,
    dots,
)
from restride._figures.sheets import Metrics, downwards, rightwards, sheet
from restride._figures.story import Panel, slot_label
from restride._figures.words import Words

_LABELS = 190  # the width that the axes take
_LEAST_SHIFT = 24  # a smaller shift between slabs would not look like depth
_DEPTH = 9  # a slab's thickness, as seen along each direction of the page


def lay_out(panel: Panel, metrics: Metrics, words: Words) -> Picture | None:
    """None if that would be wider than the page."""
    room, metrics = metrics.room, metrics._replace(room=10**9)  # a slab cannot wrap
    plain = sheet(panel, (panel.kept[0][0],), metrics, ticks=False)
    squares = [mark for mark in plain.marks if isinstance(mark, Square)]
    width = round(max(square.x for square in squares)) + metrics.cell
    height = round(max(square.y for square in squares)) + metrics.cell
    # Slabs clear each other upwards or sideways, whichever takes the shorter step.
    slots = panel.slots(0)
    widest = (room - width - _LABELS) // max(len(slots) - 1, 1)
    upwards = height <= width or width + _DEPTH + 44 > widest
    if upwards:
        dy = height + _DEPTH + 28
        dx = round(min(dy, max(width * 0.6, 56), widest))
    else:
        dx = width + _DEPTH + 44
        dy = round(dx * 0.55)
    if dx < _LEAST_SHIFT:
        return None
    far = (len(slots) - 1) * dx, -(len(slots) - 1) * dy
    lean = _DEPTH * min(1, dx / dy), -_DEPTH * min(1, dy / dx)

    picture = Picture(middle=(height + far[1]) / 2)
    for x, y in ((0, 0), (width, 0), (width, height)) if len(slots) > 1 else ():
        picture.add(Stroke(x, y, ((0, 0), far), "guide"))
    for i, slot in enumerate(slots):
        x, y = i * dx, -i * dy
        at = x + width + 18, y + height + 5
        if isinstance(slot, range):
            picture.add(
                *dots(x + width / 2, y + height / 2, True), Text(*at, slot_label(slot), TICK)
            )
            continue
        slab = sheet(panel, (slot,), metrics, ticks=i == 0)
        for square in [mark for mark in slab.marks if isinstance(mark, Square)]:
            picture.add(
                *_faces(square._replace(x=x + square.x, y=y + square.y), lean, x + width, y)
            )
        picture.place(slab, x + slab.left, y + slab.top)
        picture.add(Text(*at, f"[{slot}]", INDEX))
        if (0, slot) in panel.cuts:
            line = (
                ((-8, height + 13), (width, height + 13)) if upwards else ((-12, -6), (-12, height))
            )
            picture.add(Stroke(x, y, line, "cut"))
        if i == 0:
            left = slab.left
    rightwards(picture, words.axis(panel, 2), 0, width, height + 31)
    downwards(picture, words.axis(panel, 1), left - 8, 0, height)
    length = max(len(slots) - 1, 0.3)
    x, y = width + 44 + 7 * len(str(panel.shape[0])), height + 24
    end = x + length * dx, y - length * dy
    picture.add(*arrow([(x, y), end]), Text(end[0] + 5, end[1] + 4, words.axis(panel, 0), NOTE))
    return picture


def _faces(square: Square, lean: tuple[float, float], right: float, top: float) -> list[Stroke]:
    """The top and the side of a cell, where they can be seen."""
    (dx, dy), size, cell = lean, square.size, square.cell
    faces: list[tuple[tuple[Point, ...], float]] = []
    if square.y == top:
        faces.append((((0, 0), (dx, dy), (size + dx, dy), (size, 0)), 0.05))
    if square.x + size == right:
        faces.append((((size, 0), (size + dx, dy), (size + dx, size + dy), (size, size)), 0.12))
    blank = cell.padding or cell.dropped
    return [
        Stroke(
            square.x,
            square.y,
            points,
            "face",
            "" if blank else palette.fill(cell.hue, cell.shade, dark),
        )
        for points, dark in faces
    ]
