"""A story of results that were computed elsewhere, to set two programs' answers side by side."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, product
from typing import Any

import numpy as np

from restride._figures import elide, images
from restride._figures.routes import ravel, unravel
from restride._figures.sampling import Integers
from restride._figures.story import (
    Cell,
    Panel,
    Row,
    Story,
    abridged,
    number_label,
    paint,
    subscript,
)
from restride._plan.box import Shape
from restride._support.language import listed

_PANELS = 12  # in a row


def narrate_answers(
    shapes: Mapping[str, Shape],
    answers: Mapping[str, Sequence[Any]],
    follow: tuple[int, Shape] | None,
    lang: str,
    max_cells: int,
) -> Story:
    sizes = [math.prod(shape) for shape in shapes.values()]
    firsts = list(accumulate(sizes, initial=1))
    inputs = [Panel(name, name, shape, []) for name, shape in shapes.items()]

    def origin(value: Any) -> tuple[int, Shape] | None:
        """The input and the index that hold this number."""
        if not (1 <= value.real < firsts[-1] and value == int(value.real)):
            return None
        number = next(i for i, end in enumerate(firsts[1:]) if value.real < end)
        return number, unravel(int(value.real) - firsts[number], inputs[number].shape)

    rows, arrays = _rows(inputs, answers)
    trails = []
    for row in rows[1:]:
        for i, panel in enumerate(row.panels):
            array = arrays[panel]
            if follow and follow[0] == i and _inside(follow[1], array.shape):
                panel.followed = index = tuple(map(int, follow[1]))
                came_from = number_label(array[index])
                if found := origin(array[index]):
                    came_from = subscript(inputs[found[0]].name, found[1])
                    inputs[found[0]].followed = inputs[found[0]].followed or found[1]
                trails.append(f"{subscript(panel.name, index)} = {came_from}")
    for row in rows:
        lit = [i for i, panel in enumerate(row.panels) if panel.followed is not None]
        some = elide.some_of(len(row.panels), _PANELS, lit)
        row.panels = abridged({i: row.panels[i] for i in some})

    story = Story(listed(list(answers), lang), rows, list(shapes.items()), [], rivals=True)
    story.trail = "; ".join(trails)
    requests = [elide.Request(panel.shape, (), panel.followed) for panel in story.panels]
    colours = {}
    for panel, kept in zip(story.panels, elide.share(requests, max_cells), strict=True):
        panel.kept = kept
        for index in product(*kept):
            if panel in arrays:
                value = arrays[panel][index]
            else:
                value = firsts[inputs.index(panel)] + ravel(index, panel.shape)
            found = origin(value)
            label = str(int(value.real)) if found else number_label(value)
            cell = Cell(index, label, padding=not found, followed=index == panel.followed)
            panel.cells[index] = cell
            if found:
                source = inputs[found[0]]
                slowest = next(
                    (k for k, n in zip(found[1][:-1], source.shape, strict=False) if n > 1), 0
                )
                colours[cell] = found[0] if len(inputs) > 1 else slowest, int(label)
                if panel in arrays and (parent := source.cells.get(found[1])):
                    cell.parent = parent
                    parent.followed |= cell.followed
    paint(colours)
    return story


def answers_as_pictures(
    shapes: Mapping[str, Shape], answers: Mapping[str, Sequence[Any]], lang: str, image: Any
) -> Story:
    """If the inputs are no colour image and the first answer is, they are filled so that the first
    answer shows the image. That is how a pixel shuffle is used."""
    inputs = [Panel(name, name, shape, []) for name, shape in shapes.items()]
    rows, arrays = _rows(inputs, answers)
    first = 1
    for panel in inputs:
        arrays[panel] = np.arange(first, first + panel.size).reshape(panel.shape)
        first += panel.size
    held = np.zeros(first, np.uint8)  # by an element's number; 0 stands for every other value

    def numbers(panel: Panel) -> Integers:
        values = arrays[panel].real.ravel()
        is_number = (values >= 1) & (values < first) & (values == np.floor(values))
        return np.where(is_number, values, 0).astype(np.int64)

    def has_colour(panel: Panel) -> bool:
        channels = images.image_axes(panel.shape).channels
        return channels is not None and panel.shape[channels] == 3

    results = [] if any(map(has_colour, inputs)) else rows[1].panels[:1]
    for panel in [*inputs, *filter(has_colour, results)]:
        values = images.values_of(image, panel.shape, images.image_axes(panel.shape))
        held[numbers(panel)] = values(np.arange(panel.size))
    held[0] = 0
    for row in rows:
        row.panels = abridged({i: row.panels[i] for i in elide.some_of(len(row.panels), _PANELS)})
        for panel in row.panels:
            images.show(panel, images.image_axes(panel.shape), held[numbers(panel)].__getitem__)
    call = listed(list(answers), lang)
    return Story(call, rows, list(shapes.items()), [], rivals=True, mode="picture")


def _rows(
    inputs: list[Panel], answers: Mapping[str, Sequence[Any]]
) -> tuple[list[Row], dict[Panel, Any]]:
    """A row for the inputs and for each answer, and the array of each answer's panel."""
    rows, arrays = [Row("", inputs)], {}
    for side, (call, results) in zip("abcdefgh", answers.items(), strict=False):
        rows.append(Row(call, []))
        for i, array in enumerate(map(np.asarray, results)):
            name = f"{side}.out{i if len(results) > 1 else ''}"
            arrays[panel := Panel(name, name, array.shape, [])] = array
            rows[-1].panels.append(panel)
    return rows, arrays


def _inside(index: Shape, shape: Shape) -> bool:
    return len(index) == len(shape) and all(0 <= k < n for k, n in zip(index, shape, strict=True))
