"""Checks that a port does what its original does. Exit 0 if equal, 1 if different, 2 on trouble."""

import argparse
import json

from restride._cli.inputs import add_picture, split_inputs
from restride._errors import ArgumentError, Error
from restride._figures.figure import check_suffix
from restride._port.compare import compare
from restride._support.language import LANGUAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "example: restride compare old.py:f new.py:g x=B,3,H,W"
    add("a", help="the original: file.py:function, or an expression")
    add("b", help="the port")
    add("inputs", nargs="+", metavar="NAME=SHAPE", help="as x=2,3,8,8; a letter is a free axis")
    for side in "ab":
        add(f"--framework-{side}", metavar="NAME", help="by default, inferred from its imports")
        add(f"--python-{side}", metavar="PATH", help="its interpreter, which needs no restride")
    add("--dtype", action="append", default=[], metavar="NAME=DTYPE", help="default: float32")
    add(
        "--channels-last",
        choices=("a", "b"),
        help="the side that keeps channels last; the other has them on axis 1. Shapes are a's",
    )
    add("--tries", type=int, default=300, metavar="N", help="how many shapes to try")
    add("--min-size", type=int, default=0, metavar="N", help="the shortest free axis")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for one call")
    add("-o", "--figure", metavar="FILE", help="draw both sides, as .svg, .png or .html")
    add("--lang", choices=LANGUAGES, default="en", help="of the figure")
    add_picture(parser)
    add("--json", action="store_true")


def main(args: argparse.Namespace) -> int:
    try:
        return _compare(args)
    except (Error, OSError) as error:
        if isinstance(error, Error):  # the command's name goes before it anyway
            error.args = (str(error).removeprefix("compare: "),)
        if args.json:
            print(json.dumps({"equal": None, "error": str(error)}))
        raise


def _compare(args: argparse.Namespace) -> int:
    if args.figure:
        check_suffix(args.figure)
    elif args.picture:
        raise ArgumentError("a picture is a figure, so it needs -o")
    names = ["framework_a", "framework_b", "python_a", "python_b", "channels_last"]
    options = {name: getattr(args, name) for name in [*names, "tries", "min_size", "timeout"]}
    result = compare(
        args.a, args.b, split_inputs(args.inputs), dtypes=split_inputs(args.dtype), **options
    )
    if args.figure and result._results:
        result.figure(lang=args.lang, picture=args.picture).save(args.figure)
    print(json.dumps(result.to_dict()) if args.json else result)
    return 0 if result else 1
