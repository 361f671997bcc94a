"""A story of results that were computed elsewhere, to set two programs' answers side by side."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, product
from typing import Any

import numpy as np

from restride._figures import elide
from restride._figures.routes import ravel, unravel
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

    rows, arrays, trails = [Row("", inputs)], {}, []
    for side, (call, results) in zip("abcdefgh", answers.items(), strict=False):
        rows.append(Row(call, []))
        for i, array in enumerate(map(np.asarray, results)):
            name = f"{side}.out{i if len(results) > 1 else ''}"
            panel = Panel(name, name, array.shape, [])
            arrays[panel] = array
            rows[-1].panels.append(panel)
            if follow and follow[0] == i and _inside(follow[1], array.shape):
                panel.followed = index = tuple(map(int, follow[1]))
                came_from = number_label(array[index])
                if found := origin(array[index]):
                    came_from = subscript(inputs[found[0]].name, found[1])
                    inputs[found[0]].followed = inputs[found[0]].followed or found[1]
                trails.append(f"{subscript(name, index)} = {came_from}")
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


def _inside(index: Shape, shape: Shape) -> bool:
    return len(index) == len(shape) and all(0 <= k < n for k, n in zip(index, shape, strict=True))
