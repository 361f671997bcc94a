"""A figure as one HTML file, which needs nothing else and fetches nothing."""

import json
from importlib import resources

from restride._figures.palette import THEMES
from restride._figures.story import Story
from restride._figures.svg import MONO, SANS, escape
from restride._figures.words import Words

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def write(story: Story, svg: str, theme: str, words: Words) -> str:
    cells = [(panel, cell) for panel in story.panels for cell in panel.cells.values()]
    numbers = {cell: i for i, (_, cell) in enumerate(cells)}
    links = [
        [panel.name, ",".join(map(str, cell.index)), numbers[cell.parent] if cell.parent else -1]
        for panel, cell in cells
    ]
    data = json.dumps({"cells": links, "gradient": story.gradient}, separators=(",", ":"))
    data = data.replace("<", "\\u003c")
    colours = f":root{{{_variables('dark' if theme == 'dark' else 'light')}}}"
    if theme == "auto":
        colours += f"@media (prefers-color-scheme:dark){{:root{{{_variables('dark')}}}}}"
    buttons = "".join(
        f'<button id="{name}" type="button">{words(name)}</button>'
        for name in ("previous", "next", "all")
    )
    stepper = f'<nav>{buttons}<span id="position"></span></nav>' if len(story.rows) > 2 else ""
    files = resources.files(__package__)
    return f"""<!doctype html>
<html lang="{words.lang}">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(story.call)}</title>
<style>
:root{{--sans:{SANS};--mono:{MONO}}}{colours}
{files.joinpath("page.css").read_text("utf-8")}</style>
</head>
<body>
<header>{stepper}<p id="status" aria-live="polite">{words("hint")}</p></header>
<figure>
{svg}<figcaption>{escape(words.caption(story))}</figcaption>
</figure>
<script id="links" type="application/json">{data}</script>
<script>
{files.joinpath("page.js").read_text("utf-8")}</script>
</body>
</html>
"""


def _variables(theme: str) -> str:
    colours = "".join(f"--{name}:{colour};" for name, colour in THEMES[theme]._asdict().items())
    return f"{colours}color-scheme:{theme}"
