"""Rendering to a PNG that a documentation repository will accept."""

import io
import os
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._errors import Error
from restride._figures.svg import MONO, SANS, escape
from restride._optional import require

LIMIT = 200_000  # bytes
_ZOOMS = (2, 1.5, 1.25, 1)
_BYTES_PER_TEXT = 110  # at zoom 1; a low estimate, which saves attempts that cannot fit
_MAX_PIXELS = 20_000_000
_UNASSIGNED = "\u0378"


class FontError(Error, LookupError):
    """No installed font can show the figure's text."""


def write(svg: str, texts: Sequence[str], area: float) -> bytes | None:
    """None if the figure has too much in it."""
    image_module = require("PIL.Image", "png")
    _check_fonts("".join(texts))
    weight = float(_BYTES_PER_TEXT * len(texts))  # bytes, which grow about in step with the zoom
    for zoom in _ZOOMS:
        if area * zoom * zoom > _MAX_PIXELS or weight * zoom > 1.1 * LIMIT:
            continue
        indices, colours = _indexed(
            image_module.open(io.BytesIO(_render(svg, zoom))).convert("RGB")
        )
        image, file = image_module.fromarray(indices), io.BytesIO()
        image.putpalette(colours)
        image.save(file, "PNG")
        if file.tell() < LIMIT:
            return file.getvalue()
        weight = file.tell() / zoom
    return None


def _indexed(image: Any) -> tuple[Any, bytes]:
    """The 256 commonest colours. Those are the flat areas, which a quantiser would shift."""
    found = np.array([colour for _, colour in sorted(image.getcolors(1 << 24), reverse=True)])
    kept = found[:256]
    nearest = np.argmin((kept * kept).sum(1) - 2.0 * found @ kept.T, axis=1)
    packing = np.array([1 << 16, 1 << 8, 1], np.uint32)
    table = np.zeros(1 << 24, np.uint8)
    table[found @ packing] = nearest
    return table[np.asarray(image) @ packing], kept.astype(np.uint8).tobytes()


def _render(svg: str, zoom: float = 1) -> bytes:
    files = [path for path in os.environ.get("RESTRIDE_FONT", "").split(os.pathsep) if path]
    # A font whose name the figure does not list serves as the generic family.
    family = _family_of(files[0]) if files else None
    render = require("resvg_py", "png").svg_to_bytes
    svg = svg.replace(MONO, f"{MONO},{SANS}")  # or code would vanish where no font is monospaced
    return bytes(render(svg_string=svg, zoom=zoom, font_files=files, sans_serif_family=family))


def _family_of(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return str(require("PIL.ImageFont", "png").truetype(file).getname()[0])
    except OSError as error:
        reason = error.strerror or error
        raise FontError(f"draw: RESTRIDE_FONT names {path}, which is no font: {reason}") from None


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
