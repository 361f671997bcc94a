"""Rectangles of an array, and a plan restricted to one."""

import itertools
import math
from collections.abc import Iterator

from restride._plan.box import Box, Plan, Shape, dense_strides
from restride._plan.compose import compose
from restride._plan.locate import Locator
from restride._plan.simplify import tidy

Region = tuple[range, ...]  # one range of step 1 for each axis


def whole(shape: Shape) -> Region:
    return tuple(map(range, shape))


def shape_of(region: Region) -> Shape:
    return tuple(map(len, region))


def slices_of(region: Region) -> tuple[slice, ...]:
    return tuple([slice(span.start, span.stop) for span in region])


def with_axis(region: Region, axis: int, span: range) -> Region:
    return (*region[:axis], span, *region[axis + 1 :])


def tiles(shape: Shape, tile: Shape) -> Iterator[Region]:
    """Covers an array in C order. Those at the far edges are cut short."""
    axes = [
        [range(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(shape, tile, strict=True)
    ]
    return itertools.product(*axes)


def reader(shape: Shape, region: Region) -> Box:
    """The box that copies a region of a C-ordered array into an array of its own."""
    strides, lengths = dense_strides(shape), shape_of(region)
    start = sum(span.start * stride for span, stride in zip(region, strides, strict=True))
    return Box(0, start, 0, tidy(zip(lengths, strides, dense_strides(lengths), strict=True)))


class Restrictor:
    """Gives the plans for regions of one plan's output."""

    def __init__(self, plan: Plan) -> None:
        self.shape = plan.shape
        self._locator = Locator([Box(*box[:3], tidy(box.loops)) for box in plan.boxes])

    def __call__(self, region: Region, budget: float = math.inf) -> Plan:
        box = reader(self.shape, region)
        near = Plan(self.shape, tuple(self._locator.candidates(box)))
        return compose(Plan(shape_of(region), (box,)), {0: near}, budget + len(near.boxes))
