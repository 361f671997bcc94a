"""Rendering to a PNG that a documentation repository will accept."""

import io
import os
import unicodedata
from collections.abc import Iterable

from restride._errors import ArgumentError, Error
from restride._figures.svg import SANS, escape
from restride._optional import require

LIMIT = 200_000  # bytes
_ATTEMPTS = ((2, 255), (1.5, 255), (1.5, 96), (1.25, 64), (1, 64), (1, 24))  # zoom, colours
_MAX_PIXELS = 40_000_000
_UNASSIGNED = "\u0378"


class FontError(Error, LookupError):
    """No installed font can show the figure's text."""


def write(svg: str, texts: Iterable[str], area: float) -> bytes:
    image_module = require("PIL.Image", "png")
    _check_fonts("".join(texts))
    for zoom, colours in _ATTEMPTS:
        if area * zoom * zoom > _MAX_PIXELS:
            continue
        image = image_module.open(io.BytesIO(_render(svg, zoom))).convert("RGB")
        # Maximum coverage keeps rare colours such as a single cell's; k-means makes paper exact.
        image = image.quantize(colours, image_module.Quantize.MAXCOVERAGE, kmeans=0)
        file = io.BytesIO()
        image.save(file, "PNG", optimize=True)
        if file.tell() < LIMIT:
            return file.getvalue()
    raise ArgumentError(
        f"draw: this figure is not legible in a PNG of {LIMIT // 1000} KB; "
        "lower max_cells, leave out the steps, or save it as SVG"
    )


def _render(svg: str, zoom: float = 1) -> bytes:
    files = [path for path in os.environ.get("RESTRIDE_FONT", "").split(os.pathsep) if path]
    for path in files:
        if not os.path.isfile(path):
            raise FontError(f"draw: RESTRIDE_FONT names {path}, which is not a file")
    render = require("resvg_py", "png").svg_to_bytes
    return bytes(render(svg_string=svg, zoom=zoom, font_files=files))


def _check_fonts(text: str) -> None:
    """A character that no font has comes out as nothing, or as the box for a missing glyph."""

    def glyphs(sample: str) -> bytes:
        return _render(
            '<svg xmlns="http://www.w3.org/2000/svg" width="48" height="48">'
            f'<text x="4" y="36" font-size="32" font-family="{SANS}">{escape(sample)}</text></svg>'
        )

    missing = {glyphs(""), glyphs(_UNASSIGNED)}
    advice = "or set RESTRIDE_FONT to a font file, or save the figure as SVG"
    if glyphs("x") in missing:
        raise FontError(f"draw: found no font for the PNG; install fonts-dejavu-core, {advice}")
    wide = [c for c in dict.fromkeys(text) if unicodedata.east_asian_width(c) == "W"]
    if lacking := next((c for c in wide[:3] if glyphs(c) in missing), None):
        raise FontError(
            f"draw: no installed font has the Chinese glyphs (such as U+{ord(lacking):04X}) for "
            f"the PNG; install fonts-noto-cjk or fonts-wqy-microhei, {advice}"
        )
