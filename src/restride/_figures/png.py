"""Rendering to a PNG that a documentation repository will accept."""

import io
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride._errors import FontError
from restride._figures.svg import MONO, SANS, escape
from restride._support.optional import require

LIMIT = 200_000  # bytes
_ZOOMS = (2, 1.5, 1.25, 1)
_BYTES_PER_TEXT = 110  # at zoom 1; a low estimate, which saves attempts that cannot fit
_MAX_PIXELS = 20_000_000
_UNASSIGNED = "\u0378"


def write(svg: str, texts: Sequence[str], area: float, has_photo: bool) -> bytes | None:
    """None if the figure has too much in it."""
    image_module = require("PIL.Image", "png")
    _check_fonts("".join(texts))
    weight = float(_BYTES_PER_TEXT * len(texts))  # bytes, which grow about in step with the zoom
    for zoom in _ZOOMS:
        if area * zoom * zoom > _MAX_PIXELS or weight * zoom > 1.1 * LIMIT:
            continue
        image = image_module.open(io.BytesIO(_render(svg, zoom))).convert("RGB")
        if has_photo:
            image = image.quantize(256, image_module.Quantize.MAXCOVERAGE)
        else:
            indices, colours = _indexed(image)
            image = image_module.fromarray(indices)
            image.putpalette(colours)
        file = io.BytesIO()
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


def _font_files() -> list[str]:
    """The user's, then the extra's own, which has Latin and Chinese."""
    files = [path for path in os.environ.get("RESTRIDE_FONT", "").split(os.pathsep) if path]
    return [*files, str(require("pylopdf_fonts_zh_cn", "png").sans_path())]


def _render(svg: str, zoom: float = 1) -> bytes:
    files = _font_files()
    # A font whose name the figure does not list serves as the generic family.
    family = _open_font(files[0]).getname()[0]
    render = require("resvg_py", "png").svg_to_bytes
    svg = svg.replace(MONO, f"{MONO},{SANS}")  # or code would vanish where no font is monospaced
    return bytes(render(svg_string=svg, zoom=zoom, font_files=files, sans_serif_family=family))


def _open_font(path: str) -> Any:
    try:
        with open(path, "rb") as file:
            return require("PIL.ImageFont", "png").truetype(file, 32)
    except OSError as error:
        reason = error.strerror or error
        raise FontError(f"draw: RESTRIDE_FONT names {path}, which is no font: {reason}") from None


def _check_fonts(text: str) -> None:
    """A character that no font has would come out as the box for a missing glyph."""
    own = _open_font(_font_files()[-1])
    box = bytes(own.getmask(_UNASSIGNED))
    for character in dict.fromkeys(text):
        # Asking the renderer about all of the machine's fonts is slow, so it is asked second.
        if bytes(own.getmask(character)) == box and _drawn(character) == _drawn(_UNASSIGNED):
            raise FontError(
                f"draw: no font has {character} (U+{ord(character):04X}) for the PNG; install one "
                "that does, or set RESTRIDE_FONT to its file, or save the figure as SVG"
            )


def _drawn(character: str) -> bytes:
    return _render(
        '<svg xmlns="http://www.w3.org/2000/svg" width="48" height="48">'
        f'<text x="4" y="36" font-size="32" font-family="{SANS}">{escape(character)}</text></svg>'
    )
