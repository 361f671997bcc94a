"""Convert a whole checkpoint by a recipe, or back."""

import argparse
import sys
from contextlib import closing

from restride._cli.process import exiting_on_signals, silence_zarr
from restride._cli.progress import Bar
from restride._files.convert import convert
from restride._files.losses import left_out_note

_EXAMPLES = """examples:
  restride convert recipe.toml model/ -o converted/
  restride convert recipe.toml converted/ -o model-again/ --reverse
  restride convert merge.toml rank0.pt rank1.pt -o merged.safetensors --dry-run
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    add = parser.add_argument
    add("recipe", metavar="RECIPE.toml")
    add("inputs", nargs="+", metavar="INPUT", help="a file or a model folder; several are ranks")
    add(
        "-o",
        "--output",
        action="append",
        required=True,
        metavar="OUTPUT",
        help="a .safetensors, .npz, .zarr or model folder; repeat it to write several ranks",
    )
    add("--reverse", action="store_true", help="undo the recipe")
    add(
        "--dry-run", action="store_true", help="check everything, and print the old and new tensors"
    )
    add(
        "--like",
        action="append",
        default=[],
        metavar="ORIGINAL",
        help="for --reverse: the original, or only its header; once for each output",
    )
    add("--config", metavar="FILE", help="in place of the config.json beside the first input")
    add("--max-shard-size", metavar="SIZE", help="by default the input's largest shard, or 5GB")
    add("--memory", default="1GiB", metavar="SIZE", help="resident memory to stay within (1GiB)")
    add("--force", action="store_true", help="go on even if data is then lost")
    add("-q", "--quiet", action="store_true", help="no progress bar or summary")


def main(args: argparse.Namespace) -> int:
    silence_zarr()
    with exiting_on_signals(), closing(Bar(None if args.quiet else sys.stderr)) as bar:
        conversion = convert(
            args.recipe,
            args.inputs,
            args.output,
            reverse=args.reverse,
            dry_run=args.dry_run,
            like=args.like,
            config=args.config,
            max_shard_size=args.max_shard_size,
            memory=args.memory,
            force=args.force,
            progress=bar.show,
        )
    if args.dry_run:
        print(conversion)
    if not args.quiet:
        for output, tensors in zip(args.output, conversion.new, strict=True):
            count = f"{len(tensors)} tensor{'s' * (len(tensors) != 1)}"
            print(f"{output}: {count}{' would be written' * args.dry_run}")
        print(left_out_note(conversion.left_out), end="")
    return 0
