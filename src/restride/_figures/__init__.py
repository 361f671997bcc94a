"""Figures, drawn from the plans that execute.

A trace becomes a chain of named tensors (`chain`). Routes through its fused plans (`routes`) say
what each drawn cell holds, which makes a story (`narrate`). The story is placed (`arrange`) and
written as SVG, PNG or HTML, or goes straight to the terminal. For real sizes, the story has blocks
or pictures in place of cells (`views`).
"""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError
from restride._figures.answers import answers_as_pictures, narrate_answers
from restride._figures.axes import is_one_einops_call, name_axes
from restride._figures.blocks import TooFine
from restride._figures.chain import Chain, ChainStep
from restride._figures.elide import DEFAULT_CELLS, MOST_CELLS
from restride._figures.facing import choose_sheets
from restride._figures.figure import Figure
from restride._figures.images import load_image
from restride._figures.narrate import narrate
from restride._figures.sampling import Sampler
from restride._figures.story import printable
from restride._figures.views import as_pictures, in_blocks
from restride._frontend.expressions.parse import parse, source_of
from restride._frontend.shapes import trace
from restride._plan.box import Shape
from restride._support.language import check_language
from restride._support.user_text import check_names

__all__ = ["DEFAULT_CELLS", "MODES", "MOST_CELLS", "THEMES", "Figure", "draw", "draw_answers"]

THEMES = ("auto", "light", "dark")
MODES = ("auto", "cells", "blocks")


def draw(
    call_or_fn: str | Callable[..., Any],
    shapes: Mapping[str, Sequence[Any]],
    *,
    lang: str = "en",
    theme: str = "auto",
    dialect: str | None = None,
    dtypes: Mapping[str, Any] | None = None,
    values: Mapping[str, Any] | None = None,
    steps: bool = True,
    gradient: bool = False,
    exploded: bool = False,
    follow: Sequence[int] | tuple[str, Sequence[int]] | None = None,
    label: str | None = None,
    max_cells: int = DEFAULT_CELLS,
    axes: Any = None,
    sheet: Any = None,
    mode: str = "auto",
    picture: Any = None,
) -> Figure:
    """Draws an expression, or a function that `fuse` can trace, on inputs of the named `shapes`.

    The inputs hold 1, 2, 3, ..., counted on from one to the next. No tensor is built.

    - `lang` is "en" or "zh". `theme` is "light", "dark", or "auto" for the reader's setting.
    - `dialect` says whose methods `x.view(...)` means; `dtypes` maps input names to dtypes.
    - `values` gives the arguments that are not tensors, such as a window's size.
    - `steps=False` draws only a chain's inputs and its fused result.
    - `gradient=True` draws the backward pass; `exploded=True` draws rank 3 in three dimensions.
    - `follow` is the element to trace: an index of the first result, or `("out1", index)`.
    - `label` stands in for the call's text.
    - `max_cells` bounds the cells drawn, up to 20,000. A tensor with more than a quarter of them
      is elided.
    - `axes` names the inputs' axes, as "N,H,W,C". `sheet` chooses the two that run down and across,
      as "H,W" or (1, 2). Either may be a dict by tensor.
    - `mode` is "cells", "blocks", or "auto" for blocks where a tensor has more than `max_cells`.
    - `picture` fills the inputs with an image: a file, an array, or True for a test card.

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
    if not isinstance(mode, str) or mode not in MODES:
        raise ArgumentError(f"draw: mode must be one of {', '.join(MODES)}, not {mode!r}")
    wanted, image = _element(follow), _image(picture)
    if (gradient or exploded) and (image or mode == "blocks"):
        raise ArgumentError(
            "draw: a gradient or an exploded view has cells, not blocks or pictures"
        )
    if image and (wanted or mode != "auto"):
        raise ArgumentError("draw: a picture has no cells, so it takes neither follow nor mode")
    check_names(shapes, "shapes")
    check_names(values := {} if values is None else values, "values")
    if both := [name for name in values if name in shapes]:
        raise ArgumentError(f"draw: {both[0]} has both a shape and a value")
    traced = trace(call_or_fn, shapes, dtypes=dtypes, dialect=dialect, constants=values)
    chain = Chain(traced.graph, traced.inputs, traced.outputs, traced.is_sequence)
    written = label or (_statements(call_or_fn) if isinstance(call_or_fn, str) else "")
    name = getattr(call_or_fn, "__name__", "")
    given = [*traced.inputs, *[f"{key}={value!r}" for key, value in values.items()]]
    fallback = f"{name if name.isidentifier() else 'f'}({', '.join(given)})"
    call = _one_line(written) or (chain.steps[0].text if chain.is_one_call else fallback)
    if is_one_einops_call(call_or_fn):
        chain.steps = [ChainStep(call, chain.outputs)]
    sampler = Sampler(chain)
    name_axes(chain, axes, call_or_fn)
    choose_sheets(chain, sampler, sheet)
    view = as_pictures(chain, sampler, call, steps, image) if image else None
    is_large = any(tensor.traced.size > max_cells for tensor in [*chain.inputs, *chain.outputs])
    if mode == "blocks" or (mode == "auto" and is_large and not (image or gradient or exploded)):
        try:
            view = in_blocks(chain, sampler, call, steps, wanted, forced=mode == "blocks")
        except TooFine as reason:
            if mode == "blocks":
                raise ArgumentError(f"draw: this cannot be drawn as blocks: {reason}") from None
    cells = partial(narrate, chain, call, steps=steps, gradient=gradient, wanted=wanted)
    return Figure(cells, int(max_cells), lang, theme, exploded, view)


def draw_answers(
    shapes: Mapping[str, Sequence[int]],
    answers: Mapping[str, Sequence[Any]],
    *,
    follow: tuple[int, Sequence[int]] | None = None,
    lang: str = "en",
    theme: str = "auto",
    picture: Any = None,
) -> Figure:
    """Draws the arrays that several programs made of the same numbered inputs."""
    _check_style(lang, theme)
    inputs = {name: tuple(map(int, shape)) for name, shape in shapes.items()}
    named = {_one_line(call) + " " * i: arrays for i, (call, arrays) in enumerate(answers.items())}
    followed = (follow[0], tuple(follow[1])) if follow else None
    view = answers_as_pictures(inputs, named, lang, image) if (image := _image(picture)) else None
    cells = partial(narrate_answers, inputs, named, followed, lang)
    return Figure(cells, DEFAULT_CELLS, lang, theme, False, view)


def _image(picture: Any) -> Any:
    return None if picture is None or picture is False else load_image(picture)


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
