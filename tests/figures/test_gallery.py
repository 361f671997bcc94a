"""The committed gallery is what its generator draws, and it fits a documentation page."""

import re
import runpy
from pathlib import Path

import pytest
from figures.reading import assert_shows, blocks, cells, named, numbered, pictures

import restride as rs

GALLERY = Path(__file__).parents[2] / "docs" / "gallery"
ENTRIES = runpy.run_path(GALLERY / "generate.py")["entries"]()


def labels(svg):
    return {(name, i): cell.label for name, t in cells(svg).items() for i, cell in t.items()}


def test_the_page_lists_every_image():
    page = GALLERY.with_suffix(".md").read_text("utf-8")
    files = sorted(path.name for path in GALLERY.glob("*.svg"))
    assert sorted(re.findall(r"\]\(gallery/(.*?\.svg)\)", page)) == files
    assert sorted(f"{entry.name}.svg" for entry in ENTRIES) == files


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_image(entry):
    figure = rs.draw(entry.call, entry.shapes, **entry.options)
    committed = (GALLERY / f"{entry.name}.svg").read_text("utf-8")
    assert labels(committed) == labels(figure.svg), "run python docs/gallery/generate.py"
    assert blocks(committed) == blocks(figure.svg)
    assert pictures(committed).keys() == pictures(figure.svg).keys()
    width, height = map(int, re.search(r'width="(\d+)" height="(\d+)"', figure.svg).groups())
    assert width <= 900 and (height <= 2 * width or entry.name == "a-chain")  # four panels
    if cells(figure.svg) and not entry.options.get("gradient"):  # test_real_sizes has the others
        result = rs.evaluate(entry.call, numbered(entry.shapes))
        assert_shows(figure, named(result), whole="cells shown" not in figure.svg)
