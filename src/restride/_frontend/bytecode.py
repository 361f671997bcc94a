"""What a function's code names, read without running it."""

import ast
import dis
import re
from collections.abc import Iterator, Set
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_HAS_WORD = re.compile(r"(LOAD|STORE|RETURN)_\w+|\w+_OP|UNARY_\w+")


class Names(NamedTuple):
    globals: Set[str]
    attributes: Set[str]
    texts: Set[str]  # string constants, which may reach getattr or a pattern


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    globals_, attributes, texts = set(), set(), set()
    for block in _blocks(code):
        for step in dis.get_instructions(block):
            if step.opname in _GLOBAL:
                globals_.add(step.argval)
            elif step.opname in _ATTRIBUTE:
                attributes.add(step.argval)
        texts |= {text for text in _texts(block.co_consts) if text.isidentifier()}
    return Names(globals_, attributes, texts)


def is_compiled_from(code: CodeType, tree: ast.Module) -> bool:
    try:
        module = compile(tree, code.co_filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, True)
    except SyntaxError:
        return False
    here = [block for block in _blocks(module) if block.co_firstlineno == code.co_firstlineno]
    return _words(code) in map(_words, here)


def _words(code: CodeType) -> list[object]:
    """Its names, constants and operators. The instructions depend on what it was compiled with: a
    notebook compiles each statement by itself."""
    return [
        step.argval if type(step.argval) is frozenset else repr(step.argval)
        for block in _blocks(code)
        for step in dis.get_instructions(block)
        if _HAS_WORD.fullmatch(step.opname) and not isinstance(step.argval, CodeType)
    ]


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
