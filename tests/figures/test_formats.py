"""PNG, text, snippets, colours, the command line and refusals."""

import io
import itertools
import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import docutils.core
import markdown_it
import numpy as np
import pylopdf_fonts_zh_cn
import pytest
import resvg_py
from figures.reading import SVG, cells, texts
from PIL import Image

import restride as rs
from restride._cli import main
from restride._figures import palette

RESHAPE = "reshape(x, [6, 8])", {"x": (2, 4, 6)}
HOSTILE = "</svg><script>alert(1)</script> *a* `b` [c](d) _e_ |f| & \x1b[31m"

# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
VISION = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    "greyscale": [[0.2126, 0.7152, 0.0722]] * 3,
    "typical": np.eye(3),
}


def seen(colour, vision):
    srgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
    return np.clip(np.array(VISION[vision]) @ linear, 0, 1)


def luminance(colour, vision):
    return seen(colour, vision) @ [0.2126, 0.7152, 0.0722]


def contrast(a, b, vision="typical"):
    low, high = sorted([luminance(a, vision), luminance(b, vision)])
    return (high + 0.05) / (low + 0.05)


def lab(colour, vision):
    to_xyz = np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]])
    x, y, z = np.cbrt(to_xyz @ seen(colour, vision))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISION)
def test_colours_for_each_kind_of_vision(vision):
    shades = np.linspace(0, 1, 25)
    for hue in range(len(palette.HUES)):
        fills = [palette.fill(hue, shade) for shade in shades]
        assert all(contrast(fill, palette.text_on(fill), vision) >= 4.5 for fill in fills)
        assert np.all(np.diff([luminance(fill, vision) for fill in fills[::2]]) < 0)
    if vision != "greyscale":  # there the labels and the cuts tell pieces apart
        for hue, shade in itertools.product(range(3), shades):
            neighbours = (lab(palette.fill(h, shade), vision) for h in (hue, hue + 1))
            assert np.linalg.norm(np.subtract(*neighbours)) > 5, (hue, shade)


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_all_text_has_contrast(theme):
    svg = rs.draw("pad(tile(x, 2)[1:], 1)", {"x": (3, 4)}, theme=theme).svg
    root = ElementTree.fromstring(svg)
    grounds = dict.fromkeys(root.iter(f"{SVG}text"), (root.find(f"{SVG}rect").get("fill"),))
    for cell in root.findall(".//*[@data-tensor]"):
        hatching = [path.get("stroke") for path in cell.findall(f"{SVG}path[@stroke]")]
        grounds[cell.find(f"{SVG}text")] = (cell.find(f"{SVG}rect").get("fill"), *hatching)
    for text, colours in grounds.items():
        assert all(contrast(text.get("fill"), colour) >= 4.5 for colour in colours), text.text


def test_colour_follows_an_element():
    drawn = cells(rs.draw("concat([a, b.T], 1)", {"a": (2, 3), "b": (4, 2)}).svg)
    colours = {cell.label: cell.fill for name in "ab" for cell in drawn[name].values()}
    assert len(set(colours.values())) == 14
    assert all(cell.fill == colours[cell.label] for cell in drawn["out"].values())


def test_both_languages_draw_the_same_cells():
    english, chinese = (rs.draw(*RESHAPE, lang=lang) for lang in ("en", "zh"))
    labels = [
        [c.label for t in cells(f.svg).values() for c in t.values()] for f in (english, chinese)
    ]
    assert labels[0] == labels[1]
    assert {"轴 2", "形状 (6, 8)", RESHAPE[0]} <= set(texts(chinese.svg))
    assert "行优先" in chinese.alt


def test_the_same_call_gives_the_same_bytes(tmp_path):
    call = "concat(tensor_split(pad(a, 1), 3)[::-1] + (b,))"
    for seed in "12":
        command = [sys.executable, "-m", "restride", "draw", call, "a=30,40", "b=2,42"]
        command += ["-o", tmp_path / f"{seed}.svg", "-o", tmp_path / f"{seed}.html"]
        subprocess.run(command, check=True, env={**os.environ, "PYTHONHASHSEED": seed})
    for suffix in ("svg", "html"):
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"2.{suffix}").read_bytes()


@pytest.mark.parametrize(
    ("call", "shape", "options", "paper"),
    [
        ("reshape(x, [6, 8])", (2, 4, 6), {}, (255, 255, 255)),
        ("pad(x, 1)", (32, 3, 224, 224), {"lang": "zh", "theme": "dark"}, (0x14, 0x18, 0x1E)),
        ("flip(roll(x, 1).T)", (20, 22), {}, (255, 255, 255)),
    ],
)
def test_png_is_small_and_opaque(call, shape, options, paper):
    data = rs.draw(call, {"x": shape}, **options).png()
    image = Image.open(io.BytesIO(data))
    assert len(data) < 200_000 and image.width >= 700
    assert image.convert("RGBA").getextrema()[3] == (255, 255)
    assert image.convert("RGB").getpixel((0, 0)) == paper


@pytest.fixture
def no_system_fonts(monkeypatch):
    render = resvg_py.svg_to_bytes
    monkeypatch.setattr(resvg_py, "svg_to_bytes", lambda **k: render(**k, skip_system_fonts=True))
    monkeypatch.delenv("RESTRIDE_FONT", raising=False)


@pytest.mark.parametrize("label", ["code", "轴形状图"])
def test_png_needs_no_font_on_the_machine(no_system_fonts, label):
    """Boxes for missing glyphs would look the same in either order."""
    forwards, backwards = (rs.draw(*RESHAPE, lang="zh", label=s) for s in (label, label[::-1]))
    assert forwards.png() != backwards.png()


def test_png_names_the_character_that_no_font_has(no_system_fonts, tmp_path):
    rs.draw(*RESHAPE).save(tmp_path / "a.png")
    before = (tmp_path / "a.png").read_bytes()
    with pytest.raises(rs.Error, match=r"no font has ก \(U\+0E01\)"):
        rs.draw(*RESHAPE, label="输入的形状 ก").save(tmp_path / "a.png")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_png_takes_a_named_font(no_system_fonts, monkeypatch):
    usual = rs.draw(*RESHAPE).png()
    monkeypatch.setenv("RESTRIDE_FONT", str(pylopdf_fonts_zh_cn.serif_path()))
    assert rs.draw(*RESHAPE).png() != usual
    monkeypatch.setenv("RESTRIDE_FONT", __file__)
    with pytest.raises(rs.Error, match="which is no font"):
        rs.draw(*RESHAPE).png()


def test_png_names_the_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "resvg_py", None)
    with pytest.raises(ImportError, match=r"restride\[png\]"):
        rs.draw(*RESHAPE).png()


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize("label", [None, HOSTILE, "- 1. x_"])
def test_snippets_render_to_the_caption_and_alt_text(lang, label):
    figure = rs.draw("tile(x_, 2)[1:]", {"x_": (2, 3)}, lang=lang, label=label)
    embed, caption = markdown_it.MarkdownIt().parse(figure.snippet("md", "my figs/a.svg"))[1::3]
    (image,) = embed.children
    assert image.attrs["src"] == "my%20figs/a.svg"
    assert "".join(token.content for token in image.children) == figure.alt
    assert "".join(token.content for token in caption.children) == figure.caption

    rst = figure.snippet("rst", "my figs/a.svg")
    ((image, caption),) = docutils.core.publish_doctree(rst, settings_overrides={"halt_level": 1})
    assert (image["uri"], image["alt"]) == ("my figs/a.svg", figure.alt)
    assert caption.astext() == figure.caption


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    "name",
    [
        "a\n\n.. raw:: html\n\n   <b>",
        "http://a.b",
        "a@b.co",
        "1. `a`",
        "A) `a`",
        "• `a`",
        "|a|_ ::",
    ],
)
def test_names_stay_text_in_rst(lang, name):
    figure = rs.draw(lambda x: rs.flip(x), {name: (2,)}, lang=lang, label=name)
    rst = figure.snippet("rst", "a.svg")
    ((image, caption),) = docutils.core.publish_doctree(rst, settings_overrides={"halt_level": 1})
    assert {node.tagname for node in caption.findall()} <= {"caption", "literal", "#text"}
    assert (image["alt"], caption.astext()) == (figure.alt, figure.caption)


def test_a_users_text_stays_text():
    figure = rs.draw(*RESHAPE, label=HOSTILE)
    assert "<script>alert(1)</script>" in ElementTree.fromstring(figure.svg).find(f"{SVG}desc").text
    assert "<script>alert" not in figure.svg + figure.html
    assert "\x1b" not in figure.text()


def test_notebooks_get_the_svg():
    figure = rs.draw(*RESHAPE)
    assert figure._repr_svg_() == figure.svg
    assert " id=" not in figure.svg  # figures in one notebook share a document


def test_terminal_text(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    arguments = ["draw", "pad(x[:, 1:], [[0, 0], [1, 0]])", "x=2,3", "--no-steps"]
    assert main(arguments) == 0
    plain = capsys.readouterr().out
    rows = [re.findall(r"\S+", line)[1:] for line in plain.splitlines() if re.match(r"\d ", line)]
    assert [[label.strip("[]") for label in row] for row in rows] == [
        ["(1)", "2", "3"],
        ["(4)", "5", "6"],
        ["/0/", "2", "3"],
        ["/0/", "5", "6"],
    ]
    assert main([*arguments, "--color", "always"]) == 0
    coloured = capsys.readouterr().out
    assert "48;2;" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured).split() == plain.split()


def test_terminal_text_fits_the_width():
    text = rs.draw("flatten(x)", {"x": (5, 4, 6)}).text(columns=60)
    assert max(map(len, text.splitlines())) <= 60
    assert all(len(re.findall(rf"\b{n}\b", text)) >= 2 for n in range(1, 121))


def test_command_draws_a_function_from_a_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "m.py").write_text("import numpy as np\ndef turn(x):\n    return np.rot90(x)\n")
    assert main(["draw", f"{tmp_path}/m.py:turn", "x=2,3"]) == 0
    assert "np.rot90(x)" in capsys.readouterr().out
    assert main(["draw", f"{tmp_path}/m.py:turns", "x=2,3"]) == 2
    assert "did you mean turn?" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("source", "code", "words"),
    [
        ("import paddle\ndef f(x): return paddle.flip(x, [1]).transpose([1, 0])", 0, "(3, 2)"),
        ("def f(x): raise KeyError('a')", 2, "m.py:f raised KeyError"),
        ("raise SystemExit(0)", 2, "m.py raised SystemExit"),
    ],
)
def test_command_on_other_peoples_files(source, code, words, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "m.py").write_text(source)
    assert main(["draw", f"{tmp_path}/m.py:f", "x=2,3"]) == code
    assert words in "".join(capsys.readouterr())


def test_command_writes_files_and_a_snippet(tmp_path, capsys):
    svg, page = tmp_path / "a.svg", tmp_path / "a.html"
    options = ["--lang", "zh", "--exploded", "--follow", "1,2", "--snippet", "rst"]
    assert main(["draw", RESHAPE[0], "x=2x4x6", "-o", str(svg), "-o", str(page), *options]) == 0
    figure = rs.draw(*RESHAPE, lang="zh", exploded=True, follow=(1, 2))
    assert (svg.read_text("utf-8"), page.read_text("utf-8")) == (figure.svg, figure.html)
    assert capsys.readouterr().out == figure.snippet("rst", svg)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reshape(x, [5])", "x=2,3", "-o", "a.svg"], "reshape"),
        (["flip(y)", "x=2,3", "-o", "a.svg"], "y"),
        (["flip(x)", "x=2,3", "-o", "a.svg", "-o", "a.gif"], r"\.svg, \.png"),
        (["flip(x)", "x=2,3", "-o", "a.svg", "-o", "missing/a.svg"], "missing/a.svg"),
        (["flip(x)", "x=2,3", "--snippet", "md"], "needs -o"),
        (["flip(x)", "x=2,3", "--follow", "2,0"], "outside out"),
        (["flip(x)", "x=2,3", "--follow", "a"], "--follow takes"),
        (["flip(x)", "x=2,3", "--follow", "z=0"], "results are"),
        (["flip(x)", "x=2,3", "--max-cells", "20001"], "from 1 to 20000"),
        (["unstack(x)", "x=4,3", "--max-cells", "2"], "too few"),
        (["flip(x)", "x=2,3", "--dtype", "x=flot"], "flot"),
    ],
)
def test_command_refuses_in_one_line(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["draw", *arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert re.search(message, line)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"lang": "fr"}, ValueError),
        ({"theme": None}, ValueError),
        ({"max_cells": 1.5}, TypeError),
        ({"follow": 3}, TypeError),
        ({"follow": (0,)}, IndexError),
        ({"label": 3}, TypeError),
    ],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))) as caught:
        rs.draw(*RESHAPE, **options)
    assert isinstance(caught.value, rs.Error)
