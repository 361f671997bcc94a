"""A figure, and the formats that it is written in."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from restride._errors import ArgumentError
from restride._figures import page, png, svg, terminal
from restride._figures.arrange import arrange
from restride._figures.marks import Picture, Text
from restride._figures.story import Story
from restride._figures.words import Words
from restride._support.atomic import replacing

_SUFFIXES = (".svg", ".png", ".html", ".txt")
_FEWEST_CELLS = 100
_COLUMN = 700  # pixels, the width of a documentation page


class Figure:
    """What `draw` returns. A notebook shows it, and `print` gives it as text."""

    def __init__(
        self,
        narrate: Callable[[int], Story],
        max_cells: int,
        lang: str,
        theme: str,
        exploded: bool,
        view: Story | None = None,
    ) -> None:
        """`narrate` draws that many cells. A `view` in blocks or pictures is shown in their place
        in every format but text."""
        self._narrate, self._max_cells, self._story = narrate, max_cells, view or narrate(max_cells)
        self._words, self._theme, self._exploded = Words(lang), theme, exploded

    @property
    def caption(self) -> str:
        """The call, and the shapes before and after."""
        return self._words.caption(self._story)

    @property
    def alt(self) -> str:
        """The mapping in words, for a reader who cannot see the figure."""
        return self._words.alt(self._story)

    @cached_property
    def svg(self) -> str:
        """The SVG document. The same call always gives the same text."""
        return self._svg(self._theme)

    @property
    def html(self) -> str:
        """A self-contained page, where pointing at a cell traces it and a chain has a stepper."""
        return page.write(self._story, self.svg, self._theme, self._words)

    def png(self) -> bytes:
        """An opaque PNG of under 200 KB, light unless the theme is dark. Needs `restride[png]`.

        A figure with too many cells for that size, about a thousand, is elided until it fits.
        """
        picture = self._picture
        texts = [mark.text for mark in picture.marks if isinstance(mark, Text)]
        labels = [cell.label for cell in self._story.cells()]
        theme = "dark" if self._theme == "dark" else "light"
        area, mode = picture.width * picture.height, self._story.mode
        if data := png.write(self._svg(theme), texts + labels, area, mode == "picture"):
            return data
        if len(labels) < _FEWEST_CELLS or mode != "cells":
            raise ArgumentError("draw: this figure does not fit a PNG of 200 KB; save it as SVG")
        fewer = len(labels) * 3 // 4
        return Figure(self._narrate, fewer, self._words.lang, theme, self._exploded).png()

    def text(self, color: bool = False, columns: int = 100) -> str:
        """The figure for a terminal, with ANSI colours if `color`."""
        story = self._story if self._story.mode == "cells" else self._narrate(self._max_cells)
        return terminal.write(story, self._words, color, columns)

    def snippet(self, markup: str, image: str | os.PathLike[str]) -> str:
        """Embeds the file `image`, with its alt text and caption, in "rst" or "md"."""
        if markup not in ("rst", "md"):
            raise ArgumentError(f"draw: a snippet's markup is 'rst' or 'md', not {markup!r}")
        path, call = Path(image).as_posix(), self._story.call
        ticks = "``" if markup == "rst" else "`"
        code = _escaped(call) if "`" in call else f"{ticks}{call}{ticks}"
        # The call is put in after the prose is escaped, since code must not be.
        caption = _escaped(self._words.caption(self._story, "\0")).replace("\0", code)
        if markup == "md":
            return f"![{_escaped(self.alt)}]({quote(path)})\n\n{caption}\n"
        if re.match("[•‣⁃]", caption):  # these start a list too
            caption = f"\\{caption}"
        target, width = "\\ ".join(path.split()), min(round(self._picture.width), _COLUMN)
        return (
            f".. figure:: {target}\n"
            f"   :width: {width}\n   :align: center\n   :alt: {self.alt}\n\n   {caption}\n"
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes .svg, .png, .html or .txt, as the name says. A failure leaves no partial file."""
        data = encoded(self, check_suffix(path))
        with replacing(path) as temporary:
            temporary.write_bytes(data)

    @cached_property
    def _picture(self) -> Picture:
        return arrange(self._story, self._words, self._exploded)

    def _svg(self, theme: str) -> str:
        return svg.write(self._picture, theme, self._words.lang, self.alt, self._story.gradient)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return f"<Figure: {self.caption}>"

    def __str__(self) -> str:
        return self.text().rstrip("\n")


def encoded(figure: Figure, suffix: str) -> bytes:
    if suffix == ".png":
        return figure.png()
    text = figure.svg if suffix == ".svg" else figure.html if suffix == ".html" else figure.text()
    return text.encode()


def check_suffix(path: str | os.PathLike[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise ArgumentError(
            f"draw: cannot tell the format of {os.fspath(path)!r}; "
            f"end the name with {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}"
        )
    return suffix


def _escaped(text: str) -> str:
    """A backslash makes punctuation literal in both markups. Within a word, _ is literal anyway."""
    text = re.sub(r"[\\`*\[\]<>|&$~:@]|(?<!\w)_|_(?![^\W_])|^[!-/;=?^{}]", r"\\\g<0>", text)
    return re.sub(r"^(\w+)([.)])", r"\1\\\2", text)  # or it would start a numbered list
