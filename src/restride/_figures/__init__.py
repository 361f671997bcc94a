"""Figures, drawn from the plans that execute.

A trace becomes a chain of named tensors (`chain`). Routes through its fused plans (`routes`) say
what each drawn cell holds, which makes a story (`narrate`). The story is placed (`arrange`) and
written as SVG, PNG or HTML, or goes straight to the terminal.
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError
from restride._figures.answers import narrate_answers
from restride._figures.chain import Chain
from restride._figures.elide import DEFAULT_CELLS, MOST_CELLS
from restride._figures.figure import Figure
from restride._figures.narrate import narrate
from restride._figures.story import printable
from restride._frontend.expressions.parse import parse, source_of
from restride._frontend.shapes import trace
from restride._plan.box import Shape
from restride._support.language import check_language

__all__ = ["DEFAULT_CELLS", "MOST_CELLS", "THEMES", "Figure", "draw", "draw_answers"]

THEMES = ("auto", "light", "dark")


def draw(
    call_or_fn: str | Callable[..., Any],
    shapes: Mapping[str, Sequence[Any]],
    *,
    lang: str = "en",
    theme: str = "auto",
    dialect: str | None = None,
    dtypes: Mapping[str, Any] | None = None,
    steps: bool = True,
    gradient: bool = False,
    exploded: bool = False,
    follow: Sequence[int] | tuple[str, Sequence[int]] | None = None,
    label: str | None = None,
    max_cells: int = DEFAULT_CELLS,
) -> Figure:
    """Draws an expression, or a function that `fuse` can trace, on inputs of the named `shapes`.

    The inputs hold 1, 2, 3, ..., counted on from one to the next. No tensor is built.

    - `lang` is "en" or "zh". `theme` is "light", "dark", or "auto" for the reader's setting.
    - `dialect` says whose methods `x.view(...)` means; `dtypes` maps input names to dtypes.
    - `steps=False` draws only a chain's inputs and its fused result.
    - `gradient=True` draws the backward pass; `exploded=True` draws rank 3 in three dimensions.
    - `follow` is the element to trace: an index of the first result, or `("out1", index)`.
    - `label` stands in for the call's text.
    - `max_cells` bounds the cells drawn, up to 20,000. A tensor with more than a quarter of them
      is elided.

    >>> rs.draw("reshape(x, [6, 8])", {"x": (2, 4, 6)}).caption
    'reshape(x, [6, 8]) turns x of shape (2, 4, 6) into out of shape (6, 8).'
    """
    _check_style(lang, theme)
    if isinstance(max_cells, bool) or not isinstance(max_cells, Integral):
        raise ArgumentTypeError(f"draw: max_cells must be an integer, not {max_cells!r}")
    if not 1 <= max_cells <= MOST_CELLS:
        raise ArgumentError(f"draw: max_cells must be from 1 to {MOST_CELLS}, not {max_cells}")
    if not isinstance(label, str | None):
        raise ArgumentTypeError(f"draw: label must be a string, not {type(label).__name__}")
    wanted = _element(follow)
    traced = trace(call_or_fn, shapes, dtypes=dtypes, dialect=dialect)
    chain = Chain(traced.graph, traced.inputs, traced.outputs, traced.is_sequence)
    written = label or (_statements(call_or_fn) if isinstance(call_or_fn, str) else "")
    name = getattr(call_or_fn, "__name__", "")
    fallback = f"{name if name.isidentifier() else 'f'}({', '.join(traced.inputs)})"
    story = partial(
        narrate,
        chain,
        _one_line(written),
        fallback,
        steps=steps,
        gradient=gradient,
        wanted=wanted,
    )
    return Figure(story, int(max_cells), lang, theme, exploded)


def draw_answers(
    shapes: Mapping[str, Sequence[int]],
    answers: Mapping[str, Sequence[Any]],
    *,
    follow: tuple[int, Sequence[int]] | None = None,
    lang: str = "en",
    theme: str = "auto",
) -> Figure:
    """Draws the arrays that several programs made of the same numbered inputs."""
    _check_style(lang, theme)
    story = partial(
        narrate_answers,
        {name: tuple(map(int, shape)) for name, shape in shapes.items()},
        {_one_line(call) + " " * i: arrays for i, (call, arrays) in enumerate(answers.items())},
        (follow[0], tuple(follow[1])) if follow else None,
        lang,
    )
    return Figure(story, DEFAULT_CELLS, lang, theme, False)


def _check_style(lang: str, theme: str) -> None:
    check_language(lang, "draw")
    if not isinstance(theme, str) or theme not in THEMES:
        raise ArgumentError(f"draw: theme must be one of {', '.join(THEMES)}, not {theme!r}")


def _statements(code: str) -> str:
    """As one line of code, with plain punctuation."""
    text = source_of(code)
    if "\n" in text:
        return "; ".join(map(ast.unparse, parse(code)))
    return text


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _element(follow: Any) -> tuple[str | None, Shape] | None:
    if follow is None:
        return None
    try:
        name, index = follow if len(follow) == 2 and isinstance(follow[0], str) else (None, follow)
        return name, tuple(map(operator.index, index))
    except TypeError:
        raise ArgumentTypeError(
            f"draw: follow must be an index such as (0, 2), or ('out1', (0, 2)), not {follow!r}"
        ) from None
