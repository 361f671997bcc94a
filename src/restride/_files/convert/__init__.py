"""Converting a whole checkpoint by a recipe, and back.

A recipe's rules (`recipe`) are matched with the tensors' names (`matching`) and traced on their
headers (`moves`). To go back, the old shapes are found (`shapes`) and each plan is inverted
(`inverse`). `job` checks the moves and streams them to the outputs.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError
from restride._files.convert.job import Request, run
from restride._files.convert.recipe import read_recipe
from restride._files.convert.report import Conversion
from restride._files.pipeline import Progress
from restride._files.sizes import parse_size

__all__ = ["Conversion", "convert"]

_Path = str | os.PathLike[str]


def convert(
    recipe: _Path | Mapping[str, Any],
    inputs: _Path | Sequence[_Path],
    output: _Path | Sequence[_Path],
    *,
    reverse: bool = False,
    dry_run: bool = False,
    like: _Path | Sequence[_Path] = (),
    config: _Path | Mapping[str, Any] | None = None,
    max_shard_size: int | str | None = None,
    memory: int | str = "1GiB",
    force: bool = False,
    progress: Callable[[float, int], None] | None = None,
) -> Conversion:
    """Renames, cuts, joins and rearranges the tensors of a checkpoint, a block at a time.

    `recipe` is a TOML file, or the same tables as a dict. An input or an output is a file or a
    Hugging Face model folder. Several of them are the ranks of one model.

    - `reverse` undoes the recipe. `like` names the original, or its header, where that is needed.
    - `dry_run` makes every check and writes nothing.
    - `config` takes the place of the config.json beside the first input.
    - `max_shard_size` and `memory` are bytes, or text such as "2GB".
    - `force` goes on where data would be lost.
    - `progress` is called with the bytes that are done, and their total.
    """
    request = Request(
        read_recipe(recipe),
        _paths(inputs, "inputs"),
        _paths(output, "output"),
        reverse,
        dry_run,
        _paths(like, "like"),
        config if isinstance(config, Mapping | None) else Path(config).expanduser(),
        None if max_shard_size is None else parse_size(max_shard_size, "--max-shard-size"),
        parse_size(memory),
        force,
    )
    if not request.inputs or not request.outputs:
        raise ArgumentError("a conversion needs an input and an output")
    if request.like and not reverse:
        raise ArgumentError("--like names the original, so it goes with --reverse")
    return run(request, Progress(progress) if progress else Progress())


def _paths(given: Any, name: str) -> list[str]:
    items = given if isinstance(given, list | tuple) else [given]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise ArgumentTypeError(f"convert: {name} must be a path or a list of paths")
    if "" in items:
        raise ArgumentError(f"convert: {name} holds an empty path")
    return [os.fspath(item) for item in items]
