"""Writes the operators' reference pages, and mapping pages from torch to Paddle and MindSpore."""

import argparse
import errno
from pathlib import Path

from restride._errors import ArgumentError
from restride._pages import KINDS, build, write
from restride._support.language import LANGUAGES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "example: restride pages flip torch.tensor_split --lang zh -o pages"
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help="an operator, as flip, or a torch API, as torch.Tensor.flip (default: all)",
    )
    parser.add_argument(
        "-o", "--output", default="pages", metavar="FOLDER", help="where to write (default: pages)"
    )
    parser.add_argument("--lang", action="append", choices=LANGUAGES, help="only this language")
    parser.add_argument("--kind", action="append", choices=KINDS, help="only pages of this kind")


def main(args: argparse.Namespace) -> int:
    folder = Path(args.output)
    if paths := [name for name in args.names if "/" in name]:
        raise ArgumentError(f"{paths[0]} is not a name; give the folder to write to with -o")
    existing = next(path for path in [folder, *folder.absolute().parents] if path.exists())
    if not existing.is_dir():  # found before the work, not after it
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory", str(existing))
    files = build(args.names, args.kind or KINDS, list(dict.fromkeys(args.lang or LANGUAGES)))
    changed = write(files, folder)
    for name in files if args.names else ():
        print(folder / name)
    for name in args.names if "paddle" in (args.kind or KINDS) else ():
        if name.startswith("torch.") and not any(f"/paddle/{name}.md" in file for file in files):
            print(f"{name} has no Paddle page: it is identical or not compared, as the index says")
    print(f"{len(files)} files in {folder}, {changed} of them new or changed")
    return 0
