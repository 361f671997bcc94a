"""What a function's code names, read without running it."""

import dis
from collections.abc import Iterator, Set
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")


class Names(NamedTuple):
    globals: Set[str]
    attributes: Set[str]
    texts: Set[str]  # string constants, which may reach getattr or a pattern


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    globals_, attributes, texts = set(), set(), set()
    for block in blocks_of(code):
        for step in dis.get_instructions(block):
            if step.opname in _GLOBAL:
                globals_.add(step.argval)
            elif step.opname in _ATTRIBUTE:
                attributes.add(step.argval)
        texts |= {text for text in _texts(block.co_consts) if text.isidentifier()}
    return Names(globals_, attributes, texts)


def blocks_of(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from blocks_of(constant)


def _texts(constants: tuple[object, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield from constant.split(".")[:8]
        elif isinstance(constant, tuple):
            yield from _texts(constant)
