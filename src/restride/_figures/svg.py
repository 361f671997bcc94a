"""Writing a placed picture as SVG.

Colours are attributes, which every renderer reads. Only the switch to dark needs a style sheet.
There are no ids, so any number of figures can share a page.
"""

import base64
import html
import re
from itertools import groupby

from restride._figures import palette
from restride._figures.marks import LABEL, Image, Picture, Square, Stroke, Text, width_of
from restride._figures.palette import THEMES, Theme

_CHINESE = (
    "'PingFang SC','Microsoft YaHei','Noto Sans CJK SC','Source Han Sans SC','WenQuanYi Micro Hei'"
)
SANS = f"Helvetica,Arial,'Liberation Sans','DejaVu Sans','Noto Sans',{_CHINESE},sans-serif"
MONO = f"Menlo,Consolas,'DejaVu Sans Mono','Liberation Mono',{_CHINESE},monospace"

# The theme's colours for the stroke and the fill, and other attributes.
_LOOKS = {
    "axis": ("muted", "", 'stroke-width="1"'),
    "axis-head": ("", "muted", ""),
    "flow": ("ink", "", 'stroke-width="1.8" stroke-linejoin="round"'),
    "flow-head": ("", "ink", ""),
    "cut": ("ink", "", 'stroke-width="1.8" stroke-dasharray="5 3"'),
    "original": ("ink", "", 'stroke-width="2.2" stroke-linejoin="round" stroke-linecap="round"'),
    "guide": ("muted", "", 'stroke-width="0.8" stroke-dasharray="3 3"'),
    "rule": ("rule", "", 'stroke-width="0.7"'),
    "dot": ("muted", "", 'stroke-width="2.4" stroke-linecap="round"'),
    "face": ("paper", "rule", 'stroke-width="1" stroke-linejoin="round"'),
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text))


def write(picture: Picture, theme: str, lang: str, alt: str, gradient: bool) -> str:
    writer = _Writer(THEMES.get(theme, THEMES["light"]), gradient)
    width, height = _n(picture.width), _n(picture.height)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="rs-{theme}" width="{width}" '
        f'height="{height}" viewBox="0 0 {width} {height}" role="img" aria-label="{escape(alt)}" '
        f'lang="{lang}" font-family="{SANS}">',
        f"<desc>{escape(alt)}</desc>",
        *([_dark_style()] if theme == "auto" else []),
        f'<rect width="{width}" height="{height}" {writer.paint("", "paper")}/>',
    ]
    ordered = sorted(zip(picture.steps, picture.marks, strict=True), key=lambda pair: pair[0])
    for step, pairs in groupby(ordered, key=lambda pair: pair[0]):
        marks = [mark for _, mark in pairs]
        lines.append(f'<g data-step="{step}">' if step >= 0 else "<g>")
        for mark in marks:
            if isinstance(mark, Square):
                lines.append(writer.square(mark))
            elif isinstance(mark, Image):
                lines.append(_image(mark))
            else:
                lines.append(writer.text(mark) if isinstance(mark, Text) else writer.stroke(mark))
        lines += [writer.ring(m) for m in marks if isinstance(m, Square) and m.cell.followed]
        lines.append("</g>")
    return "\n".join([*lines, "</svg>\n"])


def _image(mark: Image) -> str:
    """Enlarged pixels stay sharp. Each renderer knows one of the two ways to ask for that."""
    left, top, right, bottom = mark.bounds()
    sharp = ' image-rendering="optimizeSpeed" style="image-rendering:pixelated"' * (mark.scale >= 1)
    return (
        f'<image data-picture="{escape(mark.tensor)}" x="{_n(left)}" y="{_n(top)}" '
        f'width="{_n(right - left)}" height="{_n(bottom - top)}"{sharp} '
        f'href="data:image/png;base64,{base64.b64encode(mark.bitmap.png).decode()}"/>'
    )


def _dark_style() -> str:
    rules = "".join(
        f".rs-auto .f-{name}{{fill:{colour}}}.rs-auto .s-{name}{{stroke:{colour}}}"
        for name, colour in THEMES["dark"]._asdict().items()
    )
    return f"<style>@media (prefers-color-scheme:dark){{{rules}}}</style>"


def _n(number: float) -> str:
    return f"{number + 0.0:.1f}".removesuffix(".0")


class _Writer:
    def __init__(self, theme: Theme, gradient: bool) -> None:
        self._colours = theme._asdict()
        self._gradient = gradient

    def paint(self, stroke: str, fill: str) -> str:
        """Each is a colour, a field of the theme, or empty for none."""
        used = [
            (kind, name) for kind, name in (("s", stroke), ("f", fill)) if name in self._colours
        ]
        parts = [f'class="{" ".join(f"{kind}-{name}" for kind, name in used)}"'] if used else []
        parts.append(f'fill="{self._colours.get(fill, fill) or "none"}"')
        parts += [f'stroke="{self._colours.get(stroke, stroke)}"'] if stroke else []
        return " ".join(parts)

    def text(self, mark: Text) -> str:
        style = mark.style
        extra = f' font-family="{MONO}"' * style.code + ' font-weight="bold"' * style.bold
        return self._text(mark.x, mark.y, mark.text, style.size, style.colour, mark.anchor, extra)

    def _text(
        self, x: float, y: float, text: str, size: int, colour: str, anchor: str, extra: str = ""
    ) -> str:
        extra += f' text-anchor="{anchor}"' * (anchor != "start")
        place = f'x="{_n(x)}" y="{_n(y + 0.35 * size)}" font-size="{size}"'
        return f"<text {place} {self.paint('', colour)}{extra}>{escape(text)}</text>"

    def stroke(self, mark: Stroke) -> str:
        stroke, fill, extra = _LOOKS[mark.kind]
        path = "M" + "L".join(f"{_n(mark.x + x)} {_n(mark.y + y)}" for x, y in mark.points)
        paint = self.paint(stroke, mark.fill or fill)
        return f'<path d="{path}{"Z" if fill else ""}" {paint} {extra}'.rstrip() + "/>"

    def square(self, mark: Square) -> str:
        cell = mark.cell
        x, y, size = mark.x + 1, mark.y + 1, mark.size - 2
        height = (mark.height or mark.size) - 2
        if cell.dropped:
            ink, paint = "muted", self.paint("rule", "wash") + ' stroke-dasharray="2 2"'
        elif cell.padding:
            ink, paint = "ink", self.paint("rule", "wash")
        else:
            colour = palette.fill(cell.hue, cell.shade)
            ink, paint = palette.text_on(colour), self.paint("", colour)
        parts = [f"<rect {_frame(x, y, size, height, not cell.index)} {paint}/>"]
        if cell.padding:
            parts.append(f'<path d="{_hatching(x, y, size, height)}" {self.paint("rule", "")}/>')
        if cell.repeated:
            right = _n(x + size - 5), _n(y + 1.5)
            if self._gradient:
                plus = "M{} {}v7m-3.5 -3.5h7".format(*right)
                parts.append(f'<path d="{plus}" {self.paint(ink, "")} stroke-width="1.4"/>')
            else:
                corner = f"M{_n(x + size - 8)} {_n(y + 1)}h7v7Z"
                parts.append(f'<path d="{corner}" {self.paint("", ink)} opacity="0.75"/>')
        if mark.tensor is None:
            return "".join(parts)
        if not cell.extent or width_of(cell.label, LABEL._replace(size=mark.font)) <= size:
            middle = x + size / 2, y + height / 2
            parts.append(self._text(*middle, cell.label, mark.font, ink, "middle"))
        marks = [
            kind for kind in ("padding", "dropped", "repeated", "followed") if getattr(cell, kind)
        ]
        owner = "block" if cell.extent else "tensor"
        data = f'data-{owner}="{escape(mark.tensor)}" data-index="{",".join(map(str, cell.index))}"'
        if cell.extent:
            data += f' data-extent="{",".join(map(str, cell.extent))}" data-region="{cell.label}"'
        data += f' data-marks="{" ".join(marks)}"' if marks else ""
        return f"<g {data}>{''.join(parts)}</g>"

    def ring(self, mark: Square) -> str:
        height = (mark.height or mark.size) - 1
        frame = _frame(mark.x + 0.5, mark.y + 0.5, mark.size - 1, height, not mark.cell.index)
        halo = f'<rect {frame} {self.paint("paper", "")} stroke-width="4.5"/>'
        return f'{halo}<rect {frame} {self.paint("ink", "")} stroke-width="2.4"/>'


def _frame(x: float, y: float, size: float, height: float, scalar: bool) -> str:
    """A scalar is round, which tells it from a vector of one element."""
    radius = _n(size / 2) if scalar else 2
    return f'x="{_n(x)}" y="{_n(y)}" width="{_n(size)}" height="{_n(height)}" rx="{radius}"'


def _hatching(x: float, y: float, width: float, height: float) -> str:
    pitch = min(width, height) / max(2, round(min(width, height) / 7.5))
    lines = []
    for k in range(1, round((width + height) / pitch)):
        along = k * pitch
        left = max(0, along - height)
        length = _n(min(along, width) - left)
        lines.append(f"M{_n(x + left)} {_n(y + along - left)}l{length} -{length}")
    return "".join(lines)
