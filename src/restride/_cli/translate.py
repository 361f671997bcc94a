"""Rewrites the layout calls in statements, or in a function, for another framework."""

import argparse
import json
import sys
from pathlib import Path

from restride._cli.inputs import add_values, read_values, split_inputs
from restride._dialects import FRAMEWORKS
from restride._errors import ArgumentError
from restride._port.loading import named_function
from restride._port.translate import translate
from restride._support.atomic import replacing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = 'example: restride translate "torch.tensor_split(x, 3, dim=1)" --to paddle'
    add(
        "call",
        help="statements, or a function as model.py:f, model.py:Class.method or module:f",
    )
    add(
        "inputs",
        nargs="*",
        metavar="NAME=SHAPE",
        help="as x=2,4,6 or x=B,3,2*H,W, where a name is free; or a number, as n_rep=4",
    )
    add("--to", required=True, metavar="FRAMEWORK", help=", ".join(FRAMEWORKS))
    add("--from", "--dialect", dest="dialect", help="whose methods x.view(...) means")
    add("--dtype", action="append", default=[], metavar="NAME=DTYPE", help="default: float32")
    add_values(parser)
    add("--json", action="store_true", help="print the code and the notes as one object")
    add("-o", "--output", type=Path, metavar="FILE", help="write the code as a function to a file")


def main(args: argparse.Namespace) -> int:
    source = named_function(args.call)
    shapes, dtypes = split_inputs(args.inputs), split_inputs(args.dtype)
    if source and args.output and args.output.exists() and args.output.samefile(source.path):
        raise ArgumentError(f"-o would replace {source.path}, which holds the original")
    values = read_values(args.value)
    result = translate(
        args.call, to=args.to, shapes=shapes, dtypes=dtypes, dialect=args.dialect, values=values
    )
    if args.output:
        with replacing(args.output) as temporary:
            temporary.write_text(result.module, encoding="utf-8", newline="")
    if args.json:
        print(json.dumps({"code": result.code, "notes": result.notes, "module": result.module}))
        return 0
    if not args.output:
        print(result.module.rstrip() if source else result.code, flush=True)
    for note in result.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0
