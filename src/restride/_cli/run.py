"""Apply an expression to arrays in files, a block at a time."""

import argparse
import sys
from contextlib import closing

from restride._cli.inputs import split_inputs
from restride._cli.process import exiting_on_signals, silence_zarr
from restride._cli.progress import Bar
from restride._files.choices import Choices
from restride._files.job import Request, run
from restride._files.losses import left_out_note
from restride._files.sizes import parse_size

_CHOICES = [
    ("--axes", "[GLOB=]A,B", "names for the results' axes, or none; by default names follow axes"),
    ("--chunks", "[GLOB=]N,N", "Zarr chunks for the results; all is a whole axis"),
    ("--shards", "[GLOB=]N,N", "Zarr shards for the results, or none"),
    ("--drop", "KEY,KEY", "attributes to leave out, such as units; filters means Zarr's filters"),
]
_EXAMPLES = """examples:
  restride run "batch_to_space_nd(x, [2, 2])" x=in.npy -o out.npy
  restride run "tensor_split(x, 3)" x=model.safetensors:qkv.weight -o parts.npz
  restride run "x.T" x=torch.safetensors --each "*.linear.weight" -o paddle.safetensors
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("expression", metavar="EXPR", help="such as 'flip(x, 0).reshape(-1, 4)'")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="NAME=FILE",
        help=".npy, .npz, .safetensors, Zarr, HDF5, a torch file or a model folder; "
        "FILE:ARRAY picks one array of several",
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="its suffix is its format; it is replaced only once it is whole, and may be an input",
    )
    parser.add_argument(
        "--each",
        action="append",
        default=[],
        metavar="GLOB",
        help="apply EXPR to each matching array of a checkpoint and keep the rest; may be repeated",
    )
    for option, metavar, summary in _CHOICES:
        parser.add_argument(option, action="append", default=[], metavar=metavar, help=summary)
    parser.add_argument(
        "--force",
        action="store_true",
        help="go on even if arrays of the output, or values in a cast, are lost",
    )
    parser.add_argument(
        "--memory", default="1GiB", metavar="SIZE", help="resident memory to stay within (1GiB)"
    )
    parser.add_argument("--max-shard-size", metavar="SIZE", help="for an output that is a folder")
    parser.add_argument("--dialect", help="the framework whose methods EXPR uses, as in x.view(-1)")
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask cluster whose workers see the same files"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar or summary")


def main(args: argparse.Namespace) -> int:
    inputs, memory = split_inputs(args.inputs), parse_size(args.memory)
    dropped = [key.strip() for keys in args.drop for key in keys.split(",")]
    request = Request(
        args.expression,
        inputs,
        args.output,
        memory,
        args.each,
        args.dialect,
        args.scheduler,
        Choices(args.axes, args.chunks, args.shards, dropped),
        args.force,
        parse_size(args.max_shard_size, "--max-shard-size") if args.max_shard_size else None,
    )
    silence_zarr()
    with exiting_on_signals(), closing(Bar(None if args.quiet else sys.stderr)) as bar:
        made, left_out = run(request, bar.show)
    if not args.quiet:
        one = len(made) == 1 and not args.each
        arrays = f"{len(made)} array{'s' * (len(made) != 1)}{' rearranged' * bool(args.each)}"
        print(f"{args.output}: {f'{made[0].shape} {made[0].dtype}' if one else arrays}")
        print(left_out_note(left_out), end="")
    return 0
