"""The performance page's charts."""

from collections.abc import Sequence
from html import escape

_LEFT, _TOP, _ROW, _PLOT = 170, 52, 22, 520
_OURS, _PEER, _INK = "#1f6fd0", "#9aa3ad", "#1c2430"


def chart(rows: Sequence[tuple[str, float, float]]) -> str:
    """Bars for (workload, restride's share of the copy limit, the best peer's), fastest first."""
    scale = _PLOT / max(1.0, *(share for _, *shares in rows for share in shares))
    bottom = _TOP + _ROW * len(rows)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'

    def bar(x: float, y: float, width: float, height: float, colour: str) -> str:
        return f'<rect x="{x:.0f}" y="{y}" width="{width:.1f}" height="{height}" fill="{colour}"/>'

    width, height = _LEFT + _PLOT + 50, bottom + 48
    parts = [bar(0, 0, width, height, "#fff")]
    for x, colour, name in ((_LEFT, _OURS, "restride"), (_LEFT + 100, _PEER, "the best peer")):
        parts += [bar(x, 18, 14, 10, colour), text(x + 20, 27, name)]
    for share in (0, 0.25, 0.5, 0.75, 1):
        x = _LEFT + share * scale
        parts.append(bar(x, _TOP - 6, 1, bottom - _TOP + 6, _PEER if share == 1 else "#dde1e6"))
        parts.append(text(x, bottom + 16, f"{share:g}", "middle"))
    for i, (name, ours, peer) in enumerate(sorted(rows, key=lambda row: -row[1])):
        y = _TOP + _ROW * i
        parts += [text(_LEFT - 8, y + 12, name, "end"), bar(_LEFT, y, ours * scale, 10, _OURS)]
        parts.append(bar(_LEFT, y + 10, peer * scale, 6, _PEER))
        parts.append(text(_LEFT + ours * scale + 5, y + 9, f"{ours:.2f}"))
    title = "Speed, as a share of a straight copy"
    parts.append(text(_LEFT + _PLOT / 2, bottom + 36, title, "middle"))
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="sans-serif" font-size="12" fill="{_INK}" role="img"><title>{title}</title>'
    )
    return "\n".join([head, *parts, "</svg>\n"])
