"""The `restride` command: picks a subcommand, and turns its refusals into one line."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

import restride
from restride._errors import Error

_COMMANDS = {
    "run": "apply an expression to arrays in files",
    "convert": "convert a whole checkpoint by a recipe, or back",
    "draw": "draw an operator or a chain",
    "translate": "rewrite a call for another framework",
    "check": "find and mend the calls in torch source that port wrongly",
    "compare": "check that a port does what its original does",
    "pages": "write reference and mapping pages",
}


def main(argv: Sequence[str] | None = None) -> int:
    _prefer_utf8()
    parser = argparse.ArgumentParser(prog="restride", description=restride.__doc__)
    parser.add_argument("--version", action="version", version=f"restride {restride.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    arguments = list(sys.argv[1:] if argv is None else argv)
    name = parser.parse_args(arguments[:1]).command
    try:
        return _run(name, arguments[1:])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes again
        return 141
    except KeyboardInterrupt:
        print(f"restride {name}: interrupted", file=sys.stderr)
        return 130
    except (Error, OSError, MemoryError) as error:
        print(f"restride {name}: {_one_line(error)}", file=sys.stderr)
        return 2


def _prefer_utf8() -> None:
    """A Windows console shows any text. But to a file or a pipe Python writes in the system's old
    code page, which lacks Chinese or a figure's arrows."""
    if sys.platform == "win32" and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors=stream.errors)


def _run(name: str, arguments: Sequence[str]) -> int:
    command = importlib.import_module(f"restride._cli.{name}")
    parser = argparse.ArgumentParser(prog=f"restride {name}", description=command.__doc__)
    command.add_arguments(parser)
    return int(command.main(parser.parse_intermixed_args(arguments)))


def _one_line(error: BaseException) -> str:
    text = str(error) or "out of memory"
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return " ".join(text.split())
