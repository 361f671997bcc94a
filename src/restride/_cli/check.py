"""Finds the layout calls in torch source that differ or fail once `torch` is replaced by `paddle`
or `mindspore.mint`. Exit 0 if there are none, 1 if there are, 2 on trouble."""

import argparse
import gc
import json
import shlex
import sys
from pathlib import Path

from restride._errors import ArgumentError, Error
from restride._port.compare.sides import interpreter
from restride._support.language import LANGUAGES
from restride._support.optional import require


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.epilog = "example: restride check models/ --to paddle --fix"
    add("paths", nargs="+", type=Path, metavar="PATH", help="a Python file, or a folder of them")
    add("--to", required=True, choices=("paddle", "mindspore"))
    add("--fix", action="store_true", help="rewrite calls so that they are right in both")
    add("--run", metavar="SCRIPT", help='judge by the calls that it makes, as "train.py --steps 1"')
    add("--python", metavar="PATH", help="the script's interpreter, which needs no restride")
    add("--lang", choices=LANGUAGES, default="en")
    add("--json", action="store_true")


def main(args: argparse.Namespace) -> int:
    try:
        require("libcst", "check")
        from restride._port.check.project import check

        gc.set_threshold(100_000)  # syntax trees are many small objects, and hold no cycles
        command, python = _command(args), interpreter(args.python)
        report = check(
            args.paths, args.to, fix=args.fix, lang=args.lang, command=command, python=python
        )
    except (Error, OSError) as error:
        if args.json:
            print(json.dumps({"errors": [{"file": None, "message": str(error)}]}))
        raise
    text = json.dumps(report.to_dict()) if args.json else report.text(args.lang)
    encoding = sys.stdout.encoding or "utf-8"
    if args.json or report.files:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    for file, message in report.errors:
        print(f"restride check: {file}: {message}", file=sys.stderr)
    return 2 if report.errors else int(bool(report.findings))


def _command(args: argparse.Namespace) -> list[str]:
    if args.run is None:
        if args.python:
            raise ArgumentError("--python is for the script of --run")
        return []
    try:
        command = [args.run] if Path(args.run).is_file() else _words(args.run)
    except ValueError as error:
        raise ArgumentError(f"--run: {error}") from None
    if not command or not Path(command[0]).is_file():
        raise ArgumentError(f"--run: there is no script {''.join(command[:1])!r}")
    return command


def _words(line: str) -> list[str]:
    words = shlex.shlex(line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape = ""  # a backslash separates folders
    return list(words)
