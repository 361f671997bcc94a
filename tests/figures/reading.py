"""Reading a figure back from its SVG, as a program that knows only the documented attributes."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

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
