"""Named axes, blocks and pictures, read back and compared with torch and einops."""

import io
import random
import re

import numpy as np
import pytest
import torch
from chains import random_chain
from einops import rearrange
from figures.reading import (
    assert_blocks_show,
    assert_shows,
    blocks,
    cells,
    named,
    numbered,
    pictures,
    texts,
)
from PIL import Image

import restride as rs
from restride._cli import main

NHWC = "tf.batch_to_space(x, [2, 2], [[0, 1], [1, 0]])", {"x": (4, 2, 3, 2)}
PHOTO = np.random.default_rng(0).integers(0, 256, (16, 24, 3), np.uint8)


def runs_along(drawn, first, second):
    """Whether two cells are neighbours on the page: "across", "down" or None."""
    (x, y, size, _), (right, below, _, _) = drawn[first].box, drawn[second].box
    return {(size + 2, 0): "across", (0, size + 2): "down"}.get((right - x, below - y))


def test_nhwc_has_sheets_of_h_by_w():
    figure, x = rs.draw(*NHWC), torch.from_numpy(numbered(NHWC[1])["x"])
    woven = x.reshape(2, 2, 1, 2, 3, 2).permute(2, 3, 0, 4, 1, 5).reshape(1, 4, 6, 2)[:, :-1, 1:]
    for drawn in assert_shows(figure, {"x": x.numpy(), "out": woven.numpy()}).values():
        assert runs_along(drawn, (0, 0, 0, 1), (0, 0, 1, 1)) == "across"
        assert runs_along(drawn, (0, 0, 0, 1), (0, 1, 0, 1)) == "down"
    assert {"N", "H", "W", "C", "x[3, :, :, 1]"} <= set(texts(figure.svg))
    assert "out[n, h, w, c] = x[" in figure.alt and "[0, :, :, 1]" in str(figure)


@pytest.mark.parametrize("sheet", ["C,N", (3, 0), {"x": "3，0", "out": (-1, "N")}])
def test_the_user_chooses_the_sheet(sheet):
    drawn = cells(rs.draw(*NHWC, sheet=sheet).svg)["x"]
    assert runs_along(drawn, (0, 1, 2, 0), (1, 1, 2, 0)) == "across"
    assert runs_along(drawn, (0, 1, 2, 0), (0, 1, 2, 1)) == "down"


def patches(x):
    return rearrange(x, "b c (h p) w -> b h (c p) w", p=2)


@pytest.mark.parametrize(
    ("call", "shape", "axes", "wanted"),
    [
        ("to_format(x, 'NC1HWC0', c0=4)", (1, 6, 2, 3), None, ["N, C, H, W", "N, C1, H, W, C0"]),
        ("torch.pixel_shuffle(x.flip(2), 2)", (1, 4, 2, 3), None, ["N, C, H, W"] * 3),
        (
            "mindspore.ops.batch_to_space_nd(x, [2, 2], [[0, 0]] * 2)",
            (4, 1, 2, 3),
            None,
            ["N, C, H, W"] * 2,
        ),
        ("rearrange(x, 'b t f -> t (b f)')", (2, 3, 4), None, ["b, t, f", "t, (b f)"]),
        (patches, (1, 2, 4, 3), None, ["b, c, (h p), w", "b, h, (c p), w"]),
        ("permute_dims(x, (2, 0, 1))", (2, 3, 4), "批, <b>, F", ["批, <b>, F", "F, 批, <b>"]),
    ],
)
def test_axes_are_named(call, shape, axes, wanted):
    shown = texts(rs.draw(call, {"x": shape}, axes=axes).svg)
    assert [m[1] for text in shown if (m := re.match(r"shape .* = \((.*)\)$", text))] == wanted


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"axes": "A,B"}, "fits none of x"),
        ({"axes": "A,A,B,C"}, "one name"),
        ({"axes": {"y": "A"}}, "not in the figure"),
        ({"axes": 4}, "must be text"),
        ({"sheet": "H,Q"}, "with axes N,H,W,C"),
        ({"sheet": {"x": (1, -3)}}, "does not fit x"),
        ({"mode": "picture"}, "mode must be"),
        ({"picture": 3}, "picture must be"),
        ({"picture": __file__}, "cannot be read"),
        ({"picture": True, "gradient": True}, "gradient"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(rs.Error, match=words):
        rs.draw(*NHWC, **options)


def windows(x, shift=3):
    x = torch.roll(x, (-shift, -shift), (1, 2)) if shift else x
    return x.view(-1, 8, 7, 8, 7, 96).permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, 7, 7, 96)


def patchify(x):
    return rearrange(x, "b c (h p) (w q) -> b (h w) (p q c)", p=16, q=16)


@pytest.mark.parametrize(
    ("function", "shape", "count"),
    [
        (windows, (1, 56, 56, 96), 81),
        (lambda x: windows(x, 0), (2, 56, 56, 96), 64),
        (patchify, (1, 3, 224, 224), 196),
        (
            lambda x: x.view(8, 8, 7, 7, 9).permute(0, 2, 1, 3, 4).reshape(56, 56, 9),
            (64, 7, 7, 9),
            64,
        ),
        (lambda x: torch.split(x, [768, 256, 256]), (1280, 300), 3),
        (lambda x: torch.nn.functional.pad(x[..., 10:], (2, 9, 30, 0)), (3, 100, 90), 2),
    ],
)
def test_real_sizes_are_blocks(function, shape, count):
    x = numbered({"x": shape})["x"]
    figure = rs.draw(function, {"x": shape}, dialect="torch")
    results = {name: y.numpy() for name, y in named(function(torch.from_numpy(x))).items()}
    assert len(assert_blocks_show(figure, x, results)["x"]) == count
    width, height = map(int, re.search(r'width="(\d+)" height="(\d+)"', figure.svg).groups())
    assert width <= 900 and height <= 2 * width and not cells(figure.svg)
    assert "cells shown" in str(figure) and len(figure.png()) < 200_000


def test_the_blocks_of_random_chains_are_true():
    rng, drawn = random.Random(0), 0
    for _ in range(40):
        x = numbered({"x": (12, 20)})["x"]
        chain = random_chain(rng, x.shape, rng.randint(1, 3), 4 * x.size)
        try:
            figure = rs.draw(chain.ours, {"x": x.shape}, mode="blocks")
        except rs.ArgumentError as error:
            assert "cannot be drawn as blocks" in str(error)
            continue
        assert_blocks_show(figure, x, {"out": chain.numpy(x)})
        drawn += 1
    assert drawn > 15


def test_what_is_cropped_is_a_dropped_block():
    found = blocks(rs.draw("x[20:, :70]", {"x": (100, 90)}).svg)["x"]
    assert [key for key, _, marks in found if "dropped" not in marks] == [np.s_[20:100, 0:70]]


def test_a_step_that_moves_nothing_has_no_panel():
    figure = rs.draw("x.t().contiguous().flip(0).clone()", {"x": (2, 3)}, dialect="torch")
    x = numbered({"x": (2, 3)})["x"]
    assert set(assert_shows(figure, {"t1": x.T, "out": x.T[::-1]})) == {"x", "t1", "out"}
    assert {"x.t()", "t1.flip(0)"} <= set(texts(figure.svg))


def test_a_reflecting_pad_outlines_its_input():
    svg = rs.draw("np.pad(x, [(1, 0), (2, 1)], mode='reflect')", {"x": (2, 4)}).svg
    path = re.findall(r'd="M([^"]+)"[^>]*stroke-width="2.2"', svg)[-1]  # the first is the key's
    (left, top), _, (right, bottom) = (map(float, p.split()) for p in path.split("L")[:3])
    out = cells(svg)["out"]
    inside = [
        i for i, cell in out.items() if left < cell.box[0] < right and top < cell.box[1] < bottom
    ]
    assert [int(out[i].label) for i in inside] == list(range(1, 9)) and inside[0] == (1, 2)


@pytest.mark.parametrize(
    "call", ["pad(x[1:], (2, 1))", "space_to_batch_nd(x[None], [2], [[1, 1]])"]
)
def test_a_chinese_formula_has_no_english_word(call):
    english, chinese = (rs.draw(call, {"x": (4,)}, lang=lang).alt for lang in ("en", "zh"))
    assert re.search(r"\] (for|if) ", english) and not re.search(r"\b(for|if|index)\b", chinese)


@pytest.mark.parametrize("order", ["CRD", "DCR"])
def test_pictures_of_a_pixel_shuffle(order):
    call = (
        f"depth_to_space(torch.pixel_unshuffle(x, 2), 2, order='{order}', layout='channels_first')"
    )
    figure = rs.draw(call, {"x": (1, 3, 16, 24)}, picture=PHOTO)
    depth = torch.pixel_unshuffle(torch.from_numpy(PHOTO).permute(2, 0, 1), 2)
    channels = "c p q" if order == "CRD" else "p q c"
    wanted = rearrange(depth, f"({channels}) h w -> (h p) (w q) c", p=2, q=2)
    shown = pictures(figure.svg)
    assert np.array_equal(shown["x"], PHOTO) and np.array_equal(shown["out"], wanted)
    assert np.array_equal(shown["t1"][9:17, 13:25, 0], depth[5])  # in four columns, with gaps of 1
    assert Image.open(io.BytesIO(figure.png())).width > 600


def test_the_commands_take_a_picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PHOTO).save("photo.png")
    draw = ["draw", "flip(x, 1)", "--picture", "photo.png", "x=16,24,3", "--axes", "H,W,C"]
    assert main([*draw, "-o", "a.svg"]) == 0
    assert np.array_equal(pictures((tmp_path / "a.svg").read_text())["out"], PHOTO[:, ::-1])
    sides = [f"depth_to_space(x, 2, order='{o}', layout='channels_first')" for o in ("CRD", "DCR")]
    assert main(["compare", *sides, "x=1,12,8,12", "--picture", "photo.png", "-o", "b.svg"]) == 1
    shown = pictures((tmp_path / "b.svg").read_text())
    assert np.array_equal(shown["a.out"], PHOTO) and not np.array_equal(shown["b.out"], PHOTO)
