"""What a function's code names, read without running it."""

import dis
from collections.abc import Iterator, Set
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_CONSTANT = ("LOAD_CONST", "LOAD_SMALL_INT")
_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_CELL = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF")
_WRITERS = {"fill", "copyto", "put", "putmask", "place", "sort", "fill_diagonal", "out"}


class Names(NamedTuple):
    globals: Set[str]
    attributes: Set[str]  # with string constants, which may reach getattr or a pattern
    imports: Set[str]
    # Names that are read for their value. One that is only counted up or appended to, as in
    # `calls += 1` or `log.append(x.shape)`, cannot change the result.
    read: Set[str]
    may_write: bool  # whether it might write to an array


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    globals_, attributes, imports, read, may_write = set(), set(), set(), set(), False
    for block in _blocks(code):
        steps = [step for step in dis.get_instructions(block) if step.opname != "EXTENDED_ARG"]
        for i, step in enumerate(steps):
            if step.opname in _GLOBAL:
                globals_.add(step.argval)
            elif step.opname in _ATTRIBUTE:
                attributes.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                imports.add(step.argval)
            if step.opname in _GLOBAL + _ATTRIBUTE + _CELL and not _is_tally(steps[i + 1 : i + 4]):
                read.add(step.argval)
            in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
            may_write |= in_place or step.opname in ("STORE_SUBSCR", "STORE_SLICE")
        texts = {text for text in _texts(block.co_consts) if text.isidentifier()}
        attributes |= texts
        read |= texts
    may_write |= not _WRITERS.isdisjoint(attributes | globals_)
    return Names(globals_, attributes, imports, read, may_write)


def _blocks(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _blocks(constant)


def _texts(constants: tuple[object, ...]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield from constant.split(".")[:8]
        elif isinstance(constant, tuple):
            yield from _texts(constant)


def _is_tally(following: list[dis.Instruction]) -> bool:
    """Whether the value just loaded goes to `.append(...)`, `+= 1` or `["key"] += ...`."""
    if len(following) < 3:
        return False
    first, second, third = following
    if first.opname in _ATTRIBUTE:
        return first.argval in ("append", "add", "extend")
    if first.opname not in _CONSTANT:
        return False
    return second.argrepr == "+=" or second.opname == third.opname == "COPY"
