"""In headless Chromium: where the text really lands, and what the page does."""

import random
import runpy
import shutil
from pathlib import Path

import pytest
from chains import random_chain, random_shape
from figures.reading import cells
from playwright.sync_api import sync_playwright

import restride as rs

GALLERY = Path(__file__).parents[2] / "docs" / "gallery"
AWKWARD = [
    ("pad(x, 1, value=-1234.5)", {"x": (1, 1)}),
    ("tensor_split(x, [0, 1, 300])", {"x": (1000,)}),
    ("unstack(x, 2)", {"x": (11, 1, 300)}),
    ("tile(x, (2, 1, 2, 1, 1, 1))", {"x": (2, 1, 3)}),
    ("flip(x)", {"x": (10**5, 10**4, 10**5)}),
    ("flip(x)", {"x": (12, 2, 1)}),
    ("x.T", {"x": (2, 0, 3)}),
    (f"first = flip(x, [0, 1]){'.T' * 50}; first.reshape(2, 3)", {"x": (3, 2)}),
    ("reshape(x, (2, 2, 30))", {"x": (120,)}),
    (
        "stack([图像, a_rather_long_name_for_an_input])",
        {"图像": (), "a_rather_long_name_for_an_input": ()},
    ),
    (f"take(x, {list(range(60, 0, -1))}, 0)", {"x": (64,)}),
]

# Every fault in a figure: text on text, on another cell or on a line, or outside its cell or frame.
FAULTS = """() => {
  const svg = document.querySelector("svg"), frame = svg.viewBox.baseVal, faults = [];
  const box = (e, dy = 0) => {
    const b = e.getBBox();
    return {e, l: b.x, r: b.x + b.width, t: b.y + dy * b.height, b: b.y + (1 - dy) * b.height};
  };
  const meet = (a, b) => a.l < b.r && b.l < a.r && a.t < b.b && b.t < a.b;
  const within = (a, b) => a.l >= b.l && a.r <= b.r && a.t >= b.t && a.b <= b.b;
  const texts = [...svg.querySelectorAll("text")].map((e) => box(e, 0.1));
  const squares = [...svg.querySelectorAll("[data-index] rect")].map((e) => box(e));
  const points = [...svg.querySelectorAll("g:not([data-index]) > path[fill=none]")].flatMap((e) =>
    Array.from({length: e.getTotalLength() / 6}, (_, i) => e.getPointAtLength(6 * i)),
  ).map(({x, y}) => ({l: x, r: x, t: y, b: y}));
  texts.forEach((a, i) => {
    const name = a.e.textContent, cell = a.e.closest("[data-index]");
    if (!within(a, {l: 0, t: 0, r: frame.width, b: frame.height})) faults.push(`${name} cut off`);
    for (const b of texts.slice(i + 1)) if (meet(a, b)) faults.push(`${name} on other text`);
    for (const b of squares) {
      if (b.e.parentNode === cell ? !within(a, b) : meet(a, b)) faults.push(`${name} on a cell`);
    }
    if (!cell && points.some((p) => meet(a, p))) faults.push(`${name} on a line`);
  });
  squares.forEach((a, i) => {
    if (squares.slice(i + 1).some((b) => meet(a, b))) faults.push("cells overlap");
  });
  return faults;
}"""


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium if there is one, or else the one from `playwright install`."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser")
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, names)), None)
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: trouble.append(request.url))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert not trouble


def faults(page, svg):
    page.evaluate("svg => { document.body.innerHTML = svg }", svg)
    return page.evaluate(FAULTS)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_no_label_overlaps_or_is_clipped(page, lang):
    entries = runpy.run_path(GALLERY / "generate.py")["entries"]()
    cases = [(entry.call, entry.shapes, entry.options) for entry in entries]
    cases += [(call, shapes, {}) for call, shapes in AWKWARD]
    cases += [
        (c, s, {"exploded": True}) for c, s, _ in cases[::2] if any(len(v) == 3 for v in s.values())
    ]
    rng = random.Random(lang)
    for size in [24] * 10 + [20_000] * 4:
        shape = random_shape(rng, size)
        options = {"max_cells": 500, "gradient": rng.random() < 0.3}
        cases.append((random_chain(rng, shape, 2, 4 * size).ours, {"x": shape}, options))
    for call, shapes, options in cases:
        figure = rs.draw(call, shapes, **{**options, "lang": lang})
        assert not faults(page, figure.svg), (figure.caption, options)


def test_the_overlap_check_sees_a_wider_font(page):
    svg = rs.draw("flip(x)", {"x": (4, 4)}).svg
    assert faults(page, svg.replace('font-size="14"', 'font-size="34"'))


def lit(page):
    script = "es => es.map(e => `${e.dataset.tensor}[${e.dataset.index}]`)"
    return set(page.eval_on_selector_all(".lit", script))


def point_at(page, tensor, index):
    page.hover(f'[data-tensor="{tensor}"][data-index="{index}"] rect')


def test_pointing_lights_where_a_cell_came_from_and_went(page):
    page.set_content(rs.draw("pad(broadcast_to(x, (2, 3)).T, [[0, 0], [1, 0]])", {"x": (3,)}).html)
    point_at(page, "x", "2")
    assert lit(page) == {"x[2]", "t1[0,2]", "t1[1,2]", "t2[2,0]", "t2[2,1]", "out[2,1]", "out[2,2]"}
    point_at(page, "t2", "2,1")  # one copy, and not the other
    assert lit(page) == {"x[2]", "t1[1,2]", "t2[2,1]", "out[2,2]"}
    assert page.inner_text("#status") == "x[2] → t1[1, 2] → t2[2, 1] → out[2, 2]"
    point_at(page, "out", "1,0")  # padding came from nowhere
    assert lit(page) == {"out[1,0]"}
    page.mouse.move(0, 0)
    assert not lit(page)


def test_stepping_through_a_chain(page):
    figure = rs.draw("flip(x.T)[1:]", {"x": (2, 3)}, lang="zh", label="</script><script>alert(1)//")
    page.set_content(figure.html)

    def visible():
        return [
            name for name in cells(figure.svg) if page.is_visible(f'[data-tensor="{name}"] rect')
        ]

    assert visible() == ["x", "t1", "t2", "out"]
    page.click("#next")
    assert visible() == ["x"]
    page.keyboard.press("ArrowRight")
    page.click("text=下一步")
    assert visible() == ["x", "t1", "t2"]
    page.click("#previous")
    assert visible() == ["x", "t1"]
    page.click("#all")
    assert visible() == ["x", "t1", "t2", "out"]


@pytest.mark.parametrize(
    ("theme", "setting", "dark"),
    [
        ("auto", "light", False),
        ("auto", "dark", True),
        ("light", "dark", False),
        ("dark", "light", True),
    ],
)
def test_themes(page, theme, setting, dark):
    page.emulate_media(color_scheme=setting)
    page.set_content(rs.draw("flip(x)", {"x": (2,)}, theme=theme).html)
    paper = "rgb(20, 24, 30)" if dark else "rgb(255, 255, 255)"
    assert page.eval_on_selector("svg > rect", "e => getComputedStyle(e).fill") == paper
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == paper
