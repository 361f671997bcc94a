"""Apply an expression to arrays in files, a block at a time."""

import argparse
import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager

from restride._cli.inputs import split_inputs
from restride._cli.progress import Bar
from restride._errors import ArgumentError
from restride._files.choices import Choices
from restride._files.job import Request, run

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?b?)|b?)\s*", re.IGNORECASE)
_LEAST_MEMORY = 1 << 10
_CHOICES = [
    ("--axes", "[GLOB=]A,B", "names for the results' axes, or none; by default names follow axes"),
    ("--chunks", "[GLOB=]N,N", "Zarr chunks for the results; all is a whole axis"),
    ("--shards", "[GLOB=]N,N", "Zarr shards for the results, or none"),
    ("--drop", "KEY,KEY", "attributes to leave out, such as units; filters means Zarr's filters"),
]
_EXAMPLES = """examples:
  restride run "batch_to_space_nd(x, [2, 2])" x=in.npy -o out.npy
  restride run "tensor_split(x, 3)" x=model.safetensors:qkv.weight -o parts.npz
  restride run "x.T" x=torch.safetensors --each '*.linear.weight' -o paddle.safetensors
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("expression", metavar="EXPR", help="such as 'flip(x, 0).reshape(-1, 4)'")
    parser.add_argument(
        "inputs",
        nargs="*",
        metavar="NAME=FILE",
        help=".npy, .npz, .safetensors or Zarr; FILE:ARRAY picks one array of several",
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
        "--force", action="store_true", help="replace the output even if arrays in it are then lost"
    )
    parser.add_argument(
        "--memory", default="1GiB", metavar="SIZE", help="resident memory to stay within (1GiB)"
    )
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
    )
    with (
        _exiting_on_signals(),
        closing(Bar(None if args.quiet else sys.stderr)) as bar,
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("default", UserWarning)
        made = run(request, bar)
    for message in dict.fromkeys(" ".join(str(warning.message).split()) for warning in caught):
        print(f"restride run: warning: {message}", file=sys.stderr)
    if not args.quiet:
        one = len(made) == 1 and not args.each
        arrays = f"{len(made)} array{'s' * (len(made) != 1)}{' rearranged' * bool(args.each)}"
        print(f"{args.output}: {f'{made[0].shape} {made[0].dtype}' if one else arrays}")
    return 0


def parse_size(text: str) -> int:
    """As in dd and sort: K and KiB are 1024 bytes, and KB is 1000."""
    match = _SIZE.fullmatch(text)
    if match is None:
        raise ArgumentError(f"--memory takes a size such as 512MiB or 2G, not {text!r}")
    number, prefix, rest = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    nbytes = float(number) * (1000 if rest in ("b", "B") else 1024) ** power
    if not _LEAST_MEMORY <= nbytes < 2**62:
        raise ArgumentError(f"--memory {text} is {nbytes:.0f} bytes; give a size such as 512MiB")
    return int(nbytes)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """A polite kill unwinds as Ctrl-C does, and so removes what is unfinished."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit(128 + number)

    taken = []
    if threading.current_thread() is threading.main_thread():
        numbers = (signal.SIGTERM, signal.SIGHUP)
        taken = [n for n in numbers if signal.getsignal(n) is signal.SIG_DFL]  # nohup stays so
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
