"""Draws an operator or a chain: in the terminal, or as SVG, PNG or an interactive page."""

import argparse
import os
import shutil
import sys
from contextlib import ExitStack
from typing import Any

from restride._cli.inputs import add_picture, add_values, read_values, split_inputs
from restride._errors import ArgumentError, ArgumentTypeError, TraceError
from restride._figures import DEFAULT_CELLS, MODES, MOST_CELLS, THEMES, Figure, draw
from restride._figures.figure import check_suffix, encoded
from restride._plan.box import Shape
from restride._port.loading import loaded, named_function, with_stand_ins
from restride._support.atomic import replacing
from restride._support.language import LANGUAGES
from restride._support.user_text import parse_shape, plain_punctuation

_ASCII = str.maketrans({"→": "->", "↓": "v", "≤": "<="})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = 'example: restride draw "paddle.reshape(x, [6, 8])" x=2,4,6 -o reshape.svg'
    add("call", help="an expression in any dialect, or a function as model.py:f")
    add("inputs", nargs="*", metavar="NAME=SHAPE", help="each input's shape, as x=2,4,6")
    add(
        "-o",
        "--output",
        action="append",
        metavar="FILE",
        help=".svg, .png, .html or .txt; repeatable",
    )
    add("--lang", choices=LANGUAGES, default="en")
    add("--theme", choices=THEMES, default="auto", help="auto follows the reader's setting")
    add("--dialect", help="whose methods x.view(...) means")
    add("--dtype", action="append", default=[], metavar="NAME=DTYPE", help="default: float32")
    add_values(parser)
    add("--axes", action="append", metavar="[NAME=]N,H,W,C", help="names for the axes")
    add("--sheet", action="append", metavar="[NAME=]H,W", help="the axes to draw down and across")
    add("--mode", choices=MODES, default="auto", help="auto draws large tensors as blocks")
    add_picture(parser)
    add("--no-steps", dest="steps", action="store_false", help="only a chain's fused result")
    add("--gradient", action="store_true", help="draw the backward pass")
    add("--exploded", action="store_true", help="draw rank 3 in three dimensions")
    add("--follow", metavar="INDEX", help="the result's element to trace, as 0,2 or out1=0,2")
    add("--label", help="text to show in place of the call")
    add("--max-cells", type=int, default=DEFAULT_CELLS, metavar="N", help=f"up to {MOST_CELLS}")
    add("--snippet", choices=("rst", "md"), help="print the markup that embeds the image")
    add("--color", choices=("auto", "always", "never"), default="auto", help="in the terminal")


def main(args: argparse.Namespace) -> int:
    paths = args.output or []
    images = [path for path in paths if check_suffix(path) in (".svg", ".png")]
    if args.snippet and not images:
        raise ArgumentError("--snippet embeds an image, so it needs -o with a .svg or .png file")
    if (args.picture or args.mode == "blocks") and not paths:
        raise ArgumentError("a terminal shows only cells, so blocks and pictures need -o")
    figure = _draw(
        args.call,
        args.dialect,
        {name: parse_shape(text) for name, text in split_inputs(args.inputs).items()},
        lang=args.lang,
        theme=args.theme,
        dtypes=split_inputs(args.dtype),
        values=read_values(args.value),
        steps=args.steps,
        gradient=args.gradient,
        exploded=args.exploded,
        follow=None if args.follow is None else _element(args.follow),
        label=args.label,
        max_cells=args.max_cells,
        axes=_by_tensor(args.axes),
        sheet=_by_tensor(args.sheet),
        mode=args.mode,
        picture=args.picture,
    )
    with ExitStack() as stack:  # if one file is refused, none is replaced
        for path in paths:
            stack.enter_context(replacing(path)).write_bytes(encoded(figure, check_suffix(path)))
    if args.snippet:
        _print(figure.snippet(args.snippet, images[0]))
    elif paths:
        _print(f"{figure.caption}\n")
    else:
        _print(figure.text(_wants_colour(args.color), shutil.get_terminal_size((100, 24)).columns))
    return 0


def _draw(call: str, dialect: str | None, shapes: dict[str, Any], **options: Any) -> Figure:
    try:
        if not (source := named_function(call)):
            return draw(call, shapes, dialect=dialect, **options)
        with loaded(*source) as function:
            return draw(with_stand_ins(function), shapes, dialect=dialect, **options)
    except (ArgumentTypeError, TraceError) as error:
        lone = [f"{name}={shape[0]}" for name, shape in shapes.items() if len(shape) == 1]
        if lone and len(shapes) > 1:
            raise ArgumentError(
                f"{error}. {lone[-1]} is a shape here; for a number, write --value {lone[-1]}"
            ) from None
        raise


def _by_tensor(values: list[str] | None) -> str | dict[str, str] | None:
    """One value for all tensors, or NAME=VALUE for each."""
    if values and len(values) == 1 and "=" not in plain_punctuation(values[0]):
        return values[0]
    return split_inputs(values) if values else None


def _element(text: str) -> Shape | tuple[str, Shape]:
    name, _, index = plain_punctuation(text).rpartition("=")
    try:
        return (name, parse_shape(index)) if name else parse_shape(index)  # type: ignore[return-value]
    except ArgumentError:
        raise ArgumentError(
            f"--follow takes an index such as 0,2 or out1=0,2, not {text!r}"
        ) from None


def _wants_colour(choice: str) -> bool:
    if sys.platform == "win32" and sys.stdout.isatty():
        from restride._support.windows import allow_escapes

        if not allow_escapes(sys.stdout.fileno()) and choice == "auto":
            return False
    if choice != "auto" or os.environ.get("NO_COLOR"):
        return choice == "always"
    forced = bool(os.environ.get("FORCE_COLOR"))
    return forced or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def _print(text: str) -> None:
    """Falls back on what the terminal's encoding has."""
    encoding = sys.stdout.encoding or "utf-8"
    try:
        text.encode(encoding)
    except UnicodeEncodeError:
        text = text.translate(_ASCII).encode(encoding, "replace").decode(encoding)
    sys.stdout.write(text)
