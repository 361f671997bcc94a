"""Arguments that several commands take."""

import argparse
import ast
from collections.abc import Iterable

from restride._errors import ArgumentError
from restride._support.user_text import plain_punctuation


def add_picture(parser: argparse.ArgumentParser) -> None:
    """Two options, because one with an optional value would take the NAME=SHAPE after it."""
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--picture", metavar="IMAGE", help="fill the inputs with this image")
    either.add_argument(
        "--test-card", dest="picture", action="store_const", const=True, help="or with a test card"
    )


def split_inputs(arguments: Iterable[str]) -> dict[str, str]:
    inputs: dict[str, str] = {}
    for argument in arguments:
        # Only the name is tidied: the value may be a file's name.
        at = next((i for i, c in enumerate(argument) if c in "=\uff1d"), 0)
        name = plain_punctuation(argument[:at]).strip()
        if not all(part.isidentifier() for part in name.split(".")):
            raise ArgumentError(f"an input is NAME=VALUE, as x=2,4,6 or x=in.npy, not {argument!r}")
        if name in inputs:
            raise ArgumentError(f"input {name} is given twice")
        inputs[name] = argument[at + 1 :]
    return inputs


def add_values(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--value", action="append", default=[], metavar="NAME=VALUE", help="a number or a tuple"
    )


def read_values(words: list[str]) -> dict[str, object]:
    return {name: _value(name, text) for name, text in split_inputs(words).items()}


def _value(name: str, text: str) -> object:
    try:
        return ast.literal_eval(plain_punctuation(text).strip())
    except (ValueError, TypeError, SyntaxError):
        raise ArgumentError(f"{name} needs a number or a tuple such as 2,3, not {text!r}") from None
