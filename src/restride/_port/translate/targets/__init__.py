"""Each framework's rules for the steps that take more than one call of one of its entries."""

import importlib

from restride._dialects import FRAMEWORKS, dialect_named
from restride._errors import ArgumentError
from restride._port.translate.writer import Target


def target_named(name: str) -> Target:
    name = dialect_named(name).name
    if name not in FRAMEWORKS:
        raise ArgumentError(f"code cannot be written for {name}; there are {', '.join(FRAMEWORKS)}")
    target: Target = importlib.import_module(f"{__name__}.{name}").TARGET
    return target
