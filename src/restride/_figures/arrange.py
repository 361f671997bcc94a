"""Placing the panels, the arrows between them, and the key underneath."""

import math
from collections.abc import Sequence

from restride._figures import block_layout, exploded, sheets
from restride._figures.marks import (
    CODE,
    LABEL,
    NAME,
    NOTE,
    PROSE,
    TICK,
    Image,
    Picture,
    Point,
    Square,
    Stroke,
    Text,
    arrow,
    dots,
    frame,
    width_of,
    wrap,
)
from restride._figures.sheets import Metrics
from restride._figures.story import Cell, Panel, Row, Story
from restride._figures.words import Words
from restride._support.language import listed

_ROOM = 820  # pixels; scaled down to a column of 700, the smallest text still has 9
_BESIDE = 730  # before and after stand side by side only if that needs little scaling
_MARGIN = 18
_LINE = 20
_BETWEEN = 34  # panels of a row
_RAIL = 30  # the room for the arrow that passes all steps
_PICTURE = 256  # the usual side of a picture
_SAMPLE_SHADE = 0.2  # of the cells in the key


def arrange(story: Story, words: Words, explode: bool) -> Picture:
    metrics = _metrics(story)
    rail = story.is_chain and len(story.rows) > 2
    panels = [[_panel(p, metrics, words, explode) for p in row.panels] for row in story.rows]
    rows = [
        _row(row, pictures, words, _ROOM) for row, pictures in zip(story.rows, panels, strict=True)
    ]
    drawing = _side_by_side(story, rows, words) if len(rows) == 2 else None
    if drawing is None and story.mode != "cells":
        drawing = _in_columns(story, rows, words)
    if drawing is None:
        drawing = _downwards(story, rows, words, rail)
    _key(drawing, story, words)
    page = Picture()
    page.place(drawing, _MARGIN, _MARGIN)
    page.right, page.bottom = math.ceil(page.right + _MARGIN), math.ceil(page.bottom + _MARGIN)
    page.left = page.top = 0
    return page


def _metrics(story: Story) -> Metrics:
    """One size of square for the whole figure, which fits the longest label and tick."""
    labels = {cell.label for cell in story.cells()}
    longest = max(map(len, labels), default=1)
    font = LABEL.size if longest < 3 else 13 if longest < 4 else 11 if longest < 7 else 10
    style = LABEL._replace(size=font)
    widths = [width_of(label, style) for label in labels]
    widths += [width_of(str(p.shape[-1]), TICK) for p in map(Panel.turned, story.panels) if p.kept]
    metrics = Metrics(
        max(32, 2 * math.ceil(max(widths, default=0) / 2) + 6) + 6 * story.gradient,
        font,
        _ROOM - 20,
    )

    sideways = any(sheets.is_lanky(p.turned(), metrics) for p in story.panels if p.kept)
    lengths = [p.shape[axis] for p in story.panels if p.block_sheets for axis in p.sheet or ()]
    return metrics._replace(sideways=sideways, longest=max(lengths, default=1))


def _panel(panel: Panel, metrics: Metrics, words: Words, explode: bool) -> Picture:
    """The tensor under its name and shape. The heading's middle is at y = 0."""
    if panel.bitmap:
        body = _image(panel, words)
    elif panel.block_sheets:
        body = block_layout.lay_out(panel, metrics.longest, words)
    else:
        solid = explode and len(panel.shape) == 3 and panel.size
        slabs = exploded.lay_out(panel, metrics, words) if solid else None
        body = slabs or sheets.lay_out(panel.turned(), metrics, words)
    picture = Picture()
    picture.add(Text(0, 0, panel.heading, NAME))
    shape = words.shape(panel) + ("" if panel.shape else f", {words('scalar')}")
    picture.add(Text(picture.right + 9, 1, shape, PROSE))
    if panel.is_elided:
        note = words("shown", len(panel.cells), panel.size)
        beside = picture.right + 14 + width_of(note, NOTE) <= body.width
        picture.add(
            Text(picture.right + 14, 1, note, NOTE) if beside else Text(0, _LINE, note, NOTE)
        )
    top = picture.bottom + 9
    picture.place(body, 0, top)
    picture.middle = top + body.middle - body.top
    return picture


def _image(panel: Panel, words: Words) -> Picture:
    """Enlarged by a whole factor, so that its pixels are all of one size."""
    assert panel.bitmap is not None and panel.sheet is not None
    bitmap, picture = panel.bitmap, Picture()
    longest = max(bitmap.width, bitmap.height)
    scale = max(1, round(_PICTURE / longest)) if longest <= 2 * _PICTURE else 2 * _PICTURE / longest
    picture.add(Image(0, 0, scale, bitmap, panel.name))
    width, height = picture.width, picture.height
    picture.middle = height / 2
    down, across = (words.axis(panel, axis) for axis in panel.sheet)
    sheets.rightwards(picture, across, 0, width / bitmap.columns, height + 14)
    sheets.downwards(picture, down, -10, 0, height / math.ceil(bitmap.tiles / bitmap.columns))
    notes = [words("sheets", bitmap.tiles, *(panel.shape[axis] for axis in panel.sheet))]
    notes += [words("more", panel.sheets_left_out)] * bool(panel.sheets_left_out)
    if bitmap.tiles + panel.sheets_left_out > 1:
        picture.add(Text(0, -13, listed(notes, words.lang), NOTE))
    return picture


def _row(row: Row, pictures: Sequence[Picture], words: Words, room: float) -> Picture:
    """Panels in lines of about equal length."""
    items = []
    for panel, picture in zip(row.panels, pictures, strict=True):
        if panel.skipped_before:
            gap = Picture()
            gap.add(Text(0, 0, " ", NAME), *dots(0, picture.middle - 8, True))
            gap.add(
                Text(0, picture.middle + 10, words("more", panel.skipped_before), NOTE, "middle")
            )
            items.append(gap)
        items.append(picture)
    lines = _lines(items, room)
    while room > 100 and len(narrower := _lines(items, room - 20)) == len(lines) > 1:
        lines, room = narrower, room - 20
    result = Picture()
    top = 0.0
    for line in lines:
        left = 0.0
        for item in line:
            result.place(item, left, top)
            left += item.width + _BETWEEN
        top = result.bottom + 20
    single = len(lines) == 1
    result.middle = max(p.middle - p.top for p in pictures) if single else result.height / 2
    return result


def _lines(items: Sequence[Picture], room: float) -> list[list[Picture]]:
    lines: list[list[Picture]] = []
    for item in items:
        if lines and sum(other.width + _BETWEEN for other in lines[-1]) + item.width <= room:
            lines[-1].append(item)
        else:
            lines.append([item])
    return lines


def _heading(story: Story, number: int, words: Words) -> str:
    parts = [words("step", step)] if (step := story.step_to(number)) else []
    parts += [words("backward")] * story.gradient
    parts += [words("together", story.steps)] if story.is_chain and len(story.rows) == 2 else []
    return ": ".join(parts)


def _side_by_side(story: Story, rows: Sequence[Picture], words: Words) -> Picture | None:
    """Before and after with the call under an arrow, if that fits the page."""
    before, after = rows
    room = min(_BESIDE - before.width - after.width - 40, 300)
    call, heading = story.rows[1].call, _heading(story, 1, words)
    name = call.partition("(")[0] + "("
    if room < max(120, width_of(name, CODE), width_of(heading, NOTE)):
        return None
    lines = wrap(call, CODE, room)
    if len(lines) > 2 or any(line.count("[") != line.count("]") for line in lines):
        return None
    width = max(90, width_of(heading, NOTE), *(width_of(line, CODE) for line in lines))
    picture, left = Picture(), before.width + 20
    picture.place(before, 0, 0, 0)
    picture.place(after, left + width + 20, 0, 1)
    y = round(min(before.middle, after.middle))
    picture.add(*arrow([(left, y), (left + width, y)], "flow"), step=1)
    if heading:
        picture.add(Text(left + width / 2, y - 16, heading, NOTE, "middle"), step=1)
    for i, line in enumerate(lines):
        picture.add(Text(left + width / 2, y + 19 + i * _LINE, line, CODE, "middle"), step=1)
    return picture


def _in_columns(story: Story, rows: Sequence[Picture], words: Words) -> Picture | None:
    """Blocks and pictures are about square, so two of them fit a line. Each stands under the call
    that makes it."""
    column = (_ROOM - _BETWEEN) / 2
    pairs = [rows[i : i + 2] for i in range(0, len(rows), 2)]
    if story.rivals:
        pairs = [rows[:1], rows[1:]]
    if any(sum(row.width for row in pair) + _BETWEEN > _ROOM for pair in pairs):
        return None
    picture, number = Picture(), 0
    for pair in pairs:
        top = picture.bottom + 22 * bool(number)
        widths = [max(pair[0].width, min(column, _ROOM - _BETWEEN - pair[-1].width))]
        widths = [_ROOM - 60] if len(pair) == 1 else [*widths, _ROOM - _BETWEEN - widths[0]]
        calls = [_call(story, number + i, words, width) for i, width in enumerate(widths)]
        below = top + max(call.height for call in calls) + 10
        for left, call, row in zip([0, widths[0] + _BETWEEN], calls, pair, strict=False):
            picture.place(call, left, below - 10 - call.height, number)
            picture.place(row, left, below, number)
            number += 1
    return picture


def _call(story: Story, number: int, words: Words, room: float) -> Picture:
    """The call that leads to a row, beside an arrow that points down at the row."""
    picture = Picture()
    if number:
        texts = [(heading, NOTE)] if (heading := _heading(story, number, words)) else []
        texts += [(line, CODE) for line in wrap(story.rows[number].call, CODE, room - 24)]
        for i, (text, style) in enumerate(texts):
            picture.add(Text(22, i * _LINE, text, style))
        picture.add(*arrow([(5, min(-8, picture.bottom - 28)), (5, picture.bottom)], "flow"))
    return picture


def _downwards(story: Story, rows: Sequence[Picture], words: Words, rail: bool) -> Picture:
    """Each row under the last, with the call beside the arrow between them."""
    picture = Picture()
    picture.place(rows[0], 0, 0, 0)
    x = 92 if min(row.width for row in rows) > 130 else 24
    room = max(580, max(row.width for row in rows) - x - 16)
    for number, row in enumerate(rows[1:], 1):
        heading = _heading(story, number, words)
        texts = [(heading, NOTE)] if heading else []
        texts += [(line, CODE) for line in wrap(story.rows[number].call, CODE, room)]
        start, length = round(picture.bottom + 12), max(38, len(texts) * _LINE + 4)
        path: list[Point] = [(x, start), (x, start + length)]
        if story.rivals and number > 1:  # it starts from the inputs too
            path = [(-8, 10), (-_RAIL, 10), (-_RAIL, start + 8), (x, start + 8), path[-1]]
        picture.add(*arrow(path, "flow"), step=number)
        for i, (text, style) in enumerate(texts):
            y = start + length / 2 + (i - (len(texts) - 1) / 2) * _LINE - 2
            picture.add(Text(x + 16, y, text, style), step=number)
        top = start + length + 10
        if rail and number == len(rows) - 1:
            y, style = round(top + 8), PROSE._replace(bold=True)
            picture.add(*arrow([(-8, 10), (-_RAIL, 10), (-_RAIL, y), (-6, y)], "flow"), step=number)
            picture.add(Text(0, y, words("together", story.steps), style), step=number)
            top += _LINE + 2
        picture.place(row, 0, top, number)
    return picture


def _key(picture: Picture, story: Story, words: Words) -> None:
    """The followed element with its formula, then a sample of each kind of mark."""
    kinds = story.marks()
    if not kinds and not story.trail and not story.example:
        return
    key, room = Picture(), max(picture.width, 620)
    y = 0.0
    if story.example:
        for line in wrap(words("block", *story.example), NOTE, room):
            key.add(Text(0, y, line, NOTE))
            y += _LINE
        y += 5
    if story.trail:
        ringed = [cell for cell in story.cells() if cell.followed and not story.rivals]
        hue, shade = (ringed[0].hue, ringed[0].shade) if ringed else (0, _SAMPLE_SHADE)
        key.add(Square(2, y - 8, 16, Cell((0,), "", hue, shade, followed=True), None))
        for i, text in enumerate([story.trail, *words.formulas(story)]):
            style = CODE._replace(size=13, colour="muted" if i else "ink")
            for line in wrap(text, style, room - 28):
                key.add(Text(28, y, line, style))
                y += _LINE
        y += 5
    x = 0.0
    for kind in kinds:
        text = words.mark(kind, story)
        if x and x + 28 + width_of(text, NOTE) > room:
            x, y = 0, y + _LINE + 4
        if kind == "cut":
            key.add(Stroke(x, y, ((0, 0), (20, 0)), "cut"))
        elif kind == "original":
            key.add(frame(x + 1, y - 7, 19, 14, "original"))
        elif kind == "skipped":
            key.add(*dots(x + 10, y, True))
        else:
            sample = Cell((0,), "", shade=_SAMPLE_SHADE)
            setattr(sample, kind, True)  # the other kinds are named as a cell's fields
            key.add(Square(x + 1, y - 9, 18, sample, None))
        key.add(Text(x + 28, y, text, NOTE))
        x = round(x + 28 + width_of(text, NOTE) + 20)
    left, top = picture.left, round(picture.bottom + 14)
    picture.add(Stroke(left, top, ((0, 0), (max(picture.width, key.width), 0)), "rule"), step=-1)
    picture.place(key, left, top + 11, -1)
