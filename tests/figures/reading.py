"""Reading a figure back from its SVG, as a program that knows only the documented attributes."""

import base64
import io
import math
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from PIL import Image

SVG = "{http://www.w3.org/2000/svg}"


class Cell(NamedTuple):
    label: str
    marks: set
    element: ElementTree.Element

    @property
    def box(self):
        rect = self.element.find(f"{SVG}rect")
        return tuple(float(rect.get(key)) for key in ("x", "y", "width", "height"))

    @property
    def fill(self):
        return self.element.find(f"{SVG}rect").get("fill")


def cells(svg):
    """{tensor: {index: Cell}}"""
    tensors = {}
    for g in ElementTree.fromstring(svg).iter(f"{SVG}g"):
        if name := g.get("data-tensor"):
            index = tuple(int(k) for k in g.get("data-index").split(",") if k)
            assert index not in tensors.setdefault(name, {})
            marks = set(g.get("data-marks", "").split())
            tensors[name][index] = Cell("".join(g.itertext()), marks, g)
    return tensors


def blocks(svg):
    """{tensor: [(slices, region or None, marks)]}"""
    tensors = {}
    for g in ElementTree.fromstring(svg).iter(f"{SVG}g"):
        if name := g.get("data-block"):
            index, extent = (map(int, g.get(f"data-{k}").split(",")) for k in ("index", "extent"))
            key = tuple(slice(k, k + n) for k, n in zip(index, extent, strict=True))
            assert "".join(g.itertext()) in ("", g.get("data-region"))
            tensors.setdefault(name, []).append(
                (key, g.get("data-region"), g.get("data-marks", ""))
            )
    return tensors


def assert_blocks_show(figure, x, expected):
    """Each element of a block is, in the real result, from the input's block of that number.

    The input's blocks must be drawn on one sheet, so that they stand for all its other indices.
    """
    drawn, regions = blocks(figure.svg), np.full(x.shape, "?", "U4")
    for key, region, _ in drawn["x"]:
        cut = [len({k[axis].start for k, _, _ in drawn["x"]}) > 1 for axis in range(x.ndim)]
        regions[tuple(k if is_cut else slice(None) for k, is_cut in zip(key, cut, strict=True))] = (
            region
        )
    by_number = np.append("", regions)  # 0 is padding
    for name, array in expected.items():
        assert drawn[name]
        for key, region, _ in drawn[name]:
            assert set(by_number[array[key]].flat) == {region}, (name, key)
    return drawn


def pictures(svg):
    """{tensor: its pixels, without transparency}"""
    return {
        image.get("data-picture"): np.asarray(
            Image.open(io.BytesIO(base64.b64decode(image.get("href").partition(",")[2])))
        )[..., :3]
        for image in ElementTree.fromstring(svg).iter(f"{SVG}image")
    }


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def marked(tensor, mark):
    return {index for index, cell in tensor.items() if mark in cell.marks}


def numbered(shapes):
    arrays, start = {}, 1
    for name, shape in shapes.items():
        arrays[name] = np.arange(start, start + math.prod(shape)).reshape(shape)
        start += math.prod(shape)
    return arrays


def named(result):
    if isinstance(result, list | tuple):
        return {f"out{i}": x for i, x in enumerate(result)}
    return {"out": result}


def assert_shows(figure, expected, whole=True):
    drawn = cells(figure.svg)
    for name, array in expected.items():
        labels = {index: float(cell.label) for index, cell in drawn.get(name, {}).items()}
        indices = np.ndindex(array.shape) if whole else labels
        assert labels == {index: array[index] for index in indices}, f"{name}: {figure.caption}"
        assert labels or not array.size
    return drawn
