"""The NAME=VALUE arguments that every command takes."""

from collections.abc import Iterable

from restride._errors import ArgumentError
from restride._support.user_text import plain_punctuation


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
