"""Reading a code object: what each instruction does, and where on the stack its operands are.

An instruction that is not named here counts as one that may do anything.
"""

import dis
import re
import sys
from array import array
from collections.abc import Mapping
from enum import IntEnum
from types import CodeType
from typing import Any, NamedTuple


class Filter(IntEnum):
    """When the core shows an instruction to the supervisor. As in csrc/python/watch.cpp."""

    NEVER = 0
    ALWAYS = 1
    UNLESS_VALUES = 2  # unless its operands are numbers, text, or tuples and lists of them
    UNLESS_HOLDER = 3  # the same, but the first operand may be any built-in container
    IF_CHECKED = 4  # if this frame was called by an instruction that reads what it returns
    ATTRIBUTE = 5  # as UNLESS_HOLDER, and unless the ledger's shortcuts allow it
    ITEM = 6  # the same
    CALL = 7  # unless it is Python code, a pure function on values, or one of the shortcuts
    ITERATE = 8  # as UNLESS_HOLDER, and unless it is a zip or an enumerate of those or of arrays


class Place(NamedTuple):
    """One instruction of the user's code."""

    handler: Any  # the supervisor's method for it
    argument: Any  # an attribute's name, an operator's sign, or a call's keywords
    file: str
    line: int
    offset: int


class _Site(NamedTuple):
    handler: str
    filter: Filter
    operands: int
    above: int = 0  # slots between the operands and the top of the stack
    argument: Any = None


Table = tuple[bytes, tuple[Place | None, ...]]

# These only move references between the stack, local variables and new containers.
_HARMLESS = re.compile(
    r"LOAD_(FAST\w*|CONST|SMALL_INT|COMMON_CONSTANT|GLOBAL|DEREF|CLOSURE|ASSERTION_ERROR)"
    r"|(STORE|DELETE)_FAST\w*|BUILD_(TUPLE|LIST|SET|MAP|CONST_KEY_MAP|SLICE|STRING)"
    r"|LIST_(APPEND|TO_TUPLE)|SET_ADD|MAP_ADD|JUMP_(FORWARD|BACKWARD\w*)|POP_JUMP_\w*NONE"
    r"|POP_(TOP|ITER|EXCEPT)|PUSH_(NULL|EXC_INFO)|END_(FOR|SEND)|COPY(_FREE_VARS)?|SWAP|IS_OP"
    r"|MAKE_(CELL|FUNCTION)|SET_FUNCTION_ATTRIBUTE|KW_NAMES|PRECALL|NOP|NOT_TAKEN|EXTENDED_ARG"
    r"|RESUME|RETURN_(CONST|GENERATOR)|CHECK_EXC_MATCH|RERAISE|MATCH_(SEQUENCE|MAPPING)"
)
_TESTS_TRUTH = re.compile(r"(POP_)?JUMP_\w*IF_(TRUE|FALSE)\w*|TO_BOOL|UNARY_NOT")
_ENDS_BLOCK = re.compile(r"RETURN_(VALUE|CONST)|RAISE_VARARGS|RERAISE|JUMP_(FORWARD|BACKWARD\w*)")
# From 3.15 an index lies on the stack above each iterator. And a generator expression makes its
# own iterator when it is called, with no event for that instruction.
_FROM_3_15 = sys.version_info >= (3, 15)
_INDEX = int(_FROM_3_15)
_ITERATES = _Site("iterate", Filter.ITERATE, 1)
_READS_ONE = _Site("read", Filter.UNLESS_VALUES, 1)
_SITES = {
    **dict.fromkeys(["GET_ITER", "GET_YIELD_FROM_ITER", "UNPACK_SEQUENCE", "UNPACK_EX"], _ITERATES),
    **dict.fromkeys(["LIST_EXTEND", "SET_UPDATE"], _ITERATES),
    "FOR_ITER": _ITERATES._replace(above=_INDEX),
    **dict.fromkeys(["UNARY_POSITIVE", "UNARY_INVERT"], _READS_ONE),
    **dict.fromkeys(["FORMAT_SIMPLE", "CONVERT_VALUE"], _READS_ONE),
    "FORMAT_WITH_SPEC": _Site("read", Filter.UNLESS_VALUES, 2),
    "UNARY_NEGATIVE": _Site("operate", Filter.UNLESS_VALUES, 1, argument="neg"),
    **dict.fromkeys(["RETURN_VALUE", "YIELD_VALUE"], _Site("read", Filter.IF_CHECKED, 1)),
    **dict.fromkeys(
        ["DICT_MERGE", "DICT_UPDATE", "GET_LEN", "BEFORE_WITH", "LOAD_SPECIAL"],
        _Site("use", Filter.UNLESS_HOLDER, 1),
    ),
    "SEND": _Site("iterate", Filter.UNLESS_HOLDER, 1, above=1 + _INDEX),
    "CONTAINS_OP": _Site("contains", Filter.UNLESS_VALUES, 2),
    "BINARY_SUBSCR": _Site("get_item", Filter.ITEM, 2),
    "BINARY_SLICE": _Site("get_item", Filter.ITEM, 3),
    "STORE_SUBSCR": _Site("set_item", Filter.ALWAYS, 3),
    "STORE_SLICE": _Site("set_item", Filter.ALWAYS, 4),
    "STORE_ATTR": _Site("set_attribute", Filter.ALWAYS, 2),
    "STORE_GLOBAL": _Site("publish", Filter.ALWAYS, 1),
    "LOAD_SUPER_ATTR": _Site("use", Filter.UNLESS_HOLDER, 1),
}


def read_sites(code: CodeType, handlers: Mapping[str, Any]) -> Table | None:
    """The table that the core follows, or None if the stack's depths do not add up."""
    bytecode = dis.Bytecode(code)
    steps = list(bytecode)
    depths = _depths(steps, bytecode.exception_entries, code.co_stacksize)  # type: ignore[attr-defined]
    if depths is None:
        return None
    count = len(code.co_code) // 2
    numbers = array("H", bytes(6 * count))
    places: list[Place | None] = [None] * count
    for i, step in enumerate(steps):
        depth = depths.get(step.offset)
        if depth is None or (site := _site(code, steps, i, depth)) is None:
            continue
        first = depth - site.above - site.operands
        if first < 0:
            return None
        line = (step.positions and step.positions.lineno) or code.co_firstlineno
        place = Place(handlers[site.handler], site.argument, code.co_filename, line, step.offset)
        # Some versions report a long instruction at its prefix, and some at its end.
        while True:
            at = steps[i].offset // 2
            numbers[3 * at : 3 * at + 3] = array("H", [site.filter, first, site.operands])
            places[at] = place
            i -= 1
            if steps[i].opname != "EXTENDED_ARG":
                break
    return numbers.tobytes(), tuple(places)


def _site(code: CodeType, steps: list[dis.Instruction], i: int, depth: int) -> _Site | None:
    step = steps[i]
    name, number = step.opname, step.arg or 0
    if name.startswith("STORE_FAST") and steps[i - 1].opname in ("BUILD_LIST", "BUILD_MAP"):
        return _Site("note_local", Filter.ALWAYS, 1)
    if _HARMLESS.fullmatch(name):
        return None
    if name in _SITES:
        return _SITES[name]
    if _TESTS_TRUTH.fullmatch(name):
        return _Site("test", Filter.UNLESS_HOLDER, 1)
    if name in ("LOAD_ATTR", "LOAD_METHOD"):
        return _Site("get_attribute", Filter.ATTRIBUTE, 1, argument=step.argval)
    if name == "BINARY_OP":
        if step.argrepr == "[]":
            return _SITES["BINARY_SUBSCR"]
        if step.argrepr.endswith("="):
            return _Site("update", Filter.UNLESS_HOLDER, 2, argument=step.argrepr)
        return _Site("operate", Filter.UNLESS_VALUES, 2, argument=step.argrepr)
    if name == "COMPARE_OP":  # one that also tests its result's truth shows as "bool(<)"
        return _Site("operate", Filter.UNLESS_VALUES, 2, argument=step.argrepr)
    if name == "CALL":
        if _FROM_3_15 and not number and any(map(is_generator_expression, code.co_consts)):
            return _Site("call_or_iterate", Filter.ALWAYS, 2, argument=())
        return _Site("call", Filter.CALL, number + 2, argument=_keywords(code, steps, i))
    if name == "CALL_KW":
        return _Site("call", Filter.CALL, number + 3, argument=None)
    if name == "CALL_FUNCTION_EX":
        return _Site("call_unpacking", Filter.ALWAYS, 1 - _effect(step, False))
    if name == "STORE_DEREF":  # a function's own cell is one of its local variables
        return _SITES["STORE_GLOBAL"] if step.argval in code.co_freevars else None
    if name == "FORMAT_VALUE":
        return _Site("read", Filter.UNLESS_VALUES, 1 - _effect(step, False))
    if name == "CALL_INTRINSIC_1" and step.argrepr == "INTRINSIC_LIST_TO_TUPLE":
        return None
    return _Site("unknown", Filter.ALWAYS, depth)


def is_generator_expression(code: Any) -> bool:
    return type(code) is CodeType and code.co_name == "<genexpr>"


def _keywords(code: CodeType, steps: list[dis.Instruction], i: int) -> tuple[str, ...]:
    i -= 1
    while steps[i].opname in ("PRECALL", "EXTENDED_ARG"):
        i -= 1
    return code.co_consts[steps[i].arg or 0] if steps[i].opname == "KW_NAMES" else ()


def _effect(step: dis.Instruction, jump: bool) -> int:
    if step.opname == "RETURN_GENERATOR":  # for the value that first resumes it
        return 1
    if sys.version_info < (3, 12) and step.opname in ("PRECALL", "CALL"):
        # dis has PRECALL take the arguments, but they stay on the stack until CALL.
        return 0 if step.opname == "PRECALL" else -(step.arg or 0) - 1
    return dis.stack_effect(step.opcode, step.arg, jump=jump)


def _depths(steps: list[dis.Instruction], handlers: Any, most: int) -> dict[int, int] | None:
    """The depth of the stack before each instruction that can be reached."""
    index = {step.offset: i for i, step in enumerate(steps)}
    depths: dict[int, int] = {}
    waiting = [(0, 0)] + [(entry.target, entry.depth + entry.lasti + 1) for entry in handlers]
    while waiting:
        offset, depth = waiting.pop()
        for i in range(index[offset], len(steps)):
            step = steps[i]
            if step.offset in depths:
                if depths[step.offset] != depth:
                    return None
                break
            if not 0 <= depth <= min(most, 0xFFFF):
                return None
            depths[step.offset] = depth
            if step.opcode in dis.hasjrel and step.opname != "END_ASYNC_FOR":
                waiting.append((step.argval, depth + _effect(step, True)))
            if _ENDS_BLOCK.fullmatch(step.opname):
                break
            depth += _effect(step, False)
    return depths
