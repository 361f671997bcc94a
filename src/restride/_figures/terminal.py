"""A figure as text. Marks are signs around a label, so colour is never needed."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

from restride._figures import palette
from restride._figures.story import Cell, Panel, Story, printable, slot_label
from restride._figures.words import Words
from restride._plan.box import Shape

Block = list[str]
_ESCAPES = re.compile(r"\x1b\[[\d;]*m")
_SIGNS = {"followed": "[]", "dropped": "()", "padding": "//", "repeated": " *"}


def write(story: Story, words: Words, colour: bool, columns: int) -> str:
    size = max((len(cell.label) for cell in story.cells()), default=1)
    lines = []
    for number, row in enumerate(story.rows):
        if row.call:
            lead = f"{words('step', step)}: " if (step := story.step_to(number)) else ""
            lead += f"{words('backward')} " * story.gradient
            lines += ["", f"  ↓ {lead}{printable(row.call)}", ""]
        blocks = []
        for panel in row.panels:
            if panel.skipped_before:
                blocks.append([f"... {words('more', panel.skipped_before)}"])
            blocks.append(_Writer(panel, words, colour, size, columns).block())
        lines += _flow(blocks, columns, "     ")
    notes = [words("together", story.steps)] if story.is_chain else []
    notes += (
        [f"[ ] {story.trail}", *(f"    {line}" for line in words.formulas(story))]
        if story.trail
        else []
    )
    samples = {"padding": "/0/", "dropped": "(1)", "repeated": "1*", "cut": "|", "skipped": "..."}
    if kinds := [kind for kind in story.marks() if kind in samples]:
        notes.append("   ".join(f"{samples[kind]} {words.mark(kind, story)}" for kind in kinds))
    return "".join(line.rstrip() + "\n" for line in lines + ([""] if notes else []) + notes)


class _Writer:
    def __init__(self, panel: Panel, words: Words, colour: bool, size: int, columns: int) -> None:
        self.panel, self.words, self.colour, self.columns = panel.turned(), words, colour, columns
        self.heading = words.shape(panel)
        self.size = max(size, len(str(self.panel.shape[-1] - 1)) if panel.shape else 0)

    def block(self) -> Block:
        panel, words, rank = self.panel, self.words, len(self.panel.shape)
        name = f"\x1b[1m{panel.heading}\x1b[0m" if self.colour else panel.heading
        lines = [f"{name}  {self.heading}"]
        if panel.is_elided:
            lines.append(words("shown", len(panel.cells), panel.size))
        if not panel.size:
            return [*lines, words("empty")]
        if not rank:
            return [*lines, f"{self._cell(panel.cells[()])} {words('scalar')}"]
        ways = ["↓"] * (rank - 3) + ["→", "↓", "→"][-rank:]
        lines.append("  ".join(f"{words.axis(panel, i)} {way}" for i, way in enumerate(ways)))
        return lines + self._grid(())

    def _grid(self, prefix: Shape) -> Block:
        panel, axis = self.panel, len(prefix)
        slower = len(panel.shape) - 2 - axis
        if slower <= 0:
            return self._sheet(prefix)
        blocks = []
        for slot in panel.slots(axis):
            block = (
                [f"... +{len(slot)}"] if isinstance(slot, range) else self._grid((*prefix, slot))
            )
            if (axis, slot) in panel.cuts:
                blocks.append(["|"] * len(block) if slower == 1 else ["-" * _widest(block)])
            blocks.append(block)
        if slower == 1:
            return _flow(blocks, self.columns, "  ")
        return [line for block in blocks for line in [""] * (slower - 1) + block][slower - 1 :]

    def _sheet(self, prefix: Shape) -> Block:
        panel, last = self.panel, len(self.panel.shape) - 1
        rows: Sequence[int | range | None] = panel.slots(last - 1) if last else [None]
        names = ["" if row is None else slot_label(row) for row in rows]
        gutter = max(map(len, names))
        lines = [panel.sheet_index(prefix)] if prefix else []
        slots, length = panel.slots(last), max(1, (self.columns - gutter - 1) // (self.size + 3))
        for band in (slots[i : i + length] for i in range(0, len(slots), length)):
            widths = [self.size if isinstance(c, int) else max(3, len(slot_label(c))) for c in band]
            bars = ["|" if (last, column) in panel.cuts else " " for column in band]
            ticks = [
                f"{b} {slot_label(c):>{w}} " for b, c, w in zip(bars, band, widths, strict=True)
            ]
            lines.append(self._dim(" " * gutter + "".join(ticks)))
            for row, name in zip(rows, names, strict=True):
                if (last - 1, row) in panel.cuts:
                    lines.append(" " * gutter + "-" * len("".join(ticks)))
                line = self._dim(f"{name:>{gutter}}")
                for bar, column, width in zip(bars, band, widths, strict=True):
                    if isinstance(row, range) or isinstance(column, range):
                        line += f"{bar} {':' if isinstance(row, range) else '...':>{width}} "
                    else:
                        index = (*prefix, *([] if row is None else [row]), column)
                        line += bar + self._cell(panel.cells[index])
                lines.append(line)
        return lines

    def _cell(self, cell: Cell) -> str:
        sign = next((s for kind, s in _SIGNS.items() if getattr(cell, kind)), "  ")
        text = f"{sign[0]}{printable(cell.label)}{sign[1]}".rjust(self.size + 2)
        if cell.padding or cell.dropped:
            return self._dim(text)
        if not self.colour:
            return text
        ground = palette.fill(cell.hue, cell.shade)
        ink, paper = (
            ";".join(map(str, palette.channels(c))) for c in (palette.text_on(ground), ground)
        )
        return f"\x1b[38;2;{ink};48;2;{paper}m{text}\x1b[0m"

    def _dim(self, text: str) -> str:
        return f"\x1b[2m{text}\x1b[0m" if self.colour else text


def _width(line: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in _ESCAPES.sub("", line))


def _widest(block: Block) -> int:
    return max(map(_width, block))


def _flow(blocks: Sequence[Block], columns: int, gap: str) -> Block:
    """Side by side, going on underneath when the line is full."""
    bands: list[Block] = []
    for block in blocks:
        width = _widest(bands[-1]) if bands else columns
        if width + len(gap) + _widest(block) > columns:
            bands.append(block)
        else:
            pairs = zip_longest(bands[-1], block, fillvalue="")
            bands[-1] = [a + " " * (width - _width(a)) + gap + b for a, b in pairs]
    return [line for band in bands for line in ["", *band]][1:]
