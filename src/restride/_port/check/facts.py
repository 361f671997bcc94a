"""What source code shows about a value, without running it."""

from collections.abc import Iterable
from functools import reduce
from typing import Any, NamedTuple


class Fact(NamedTuple):
    """`kind` is one of these.

    unknown     it may be anything
    operand     a number or a tensor, as the result of arithmetic is
    index       unknown, but named as an index tensor usually is
    tensor, int, text, numpy
    tuple, list     `value` is the fact about its items, and `rank` its length
    constant    `value` is its literal
    module      `value` is its dotted name, as "torch.nn"
    callable    `value` is the fact about its result
    foreign     none of the above
    """

    kind: str = "unknown"
    value: Any = None
    rank: int | None = None
    least_rank: int = 0
    dtype: str = ""
    is_dense: bool = False  # it has no gaps and no reordered axes
    is_new: bool = False  # nor does it start inside another tensor's storage
    may_be_empty: bool = False  # as torch.tensor([]) is, which torch joins with any tensor


UNKNOWN, OPERAND, INDEX = Fact(), Fact("operand"), Fact("index")
TENSOR, NEW_TENSOR = Fact("tensor"), Fact("tensor", is_dense=True, is_new=True)
INT, TEXT, NUMPY, FOREIGN = Fact("int"), Fact("text"), Fact("numpy"), Fact("foreign")
NONE = Fact("constant", "None")
SEQUENCES = ("tuple", "list")
MAYBE_TENSORS = ("unknown", "operand", "index", "tensor")


def widened(fact: Fact) -> Fact:
    """A constant, as any value of its type."""
    if fact.kind != "constant":
        return fact
    if fact.value.startswith("("):
        return Fact("tuple", INT, fact.value.rstrip(",)").count(",") + (fact.value != "()"))
    if fact.value[0] in "'\"":
        return TEXT
    return INT if fact.value.lstrip("-").isdecimal() else UNKNOWN


def join(a: Fact, b: Fact) -> Fact:
    """What holds for a value that is one or the other. None counts as not yet set."""
    if a == b or NONE in (a, b):
        return b if a == NONE else a
    a, b = widened(a), widened(b)
    rank = a.rank if a.rank == b.rank else None
    is_empty = a.may_be_empty or b.may_be_empty
    if a.kind != b.kind or a.kind == "module":
        return Fact(may_be_empty=is_empty)
    value = join(a.value, b.value) if isinstance(a.value, Fact) else None
    dtype, least = a.dtype * (a.dtype == b.dtype), min(a.least_rank, b.least_rank)
    is_dense, is_new = a.is_dense and b.is_dense, a.is_new and b.is_new
    return Fact(a.kind, value, rank, least, dtype, is_dense, is_new, is_empty)


def join_all(facts: Iterable[Fact]) -> Fact:
    found = reduce(join, facts, NONE)
    return UNKNOWN if found == NONE else found


def item_of(fact: Fact) -> Fact:
    """One of the things that a loop over it gives."""
    fact = widened(fact)
    if fact.kind in SEQUENCES:
        return widened(fact.value)
    return Fact(fact.kind) if fact.kind in ("tensor", "numpy", "text") else UNKNOWN


def of_arithmetic(a: Fact, b: Fact, sign: str) -> Fact:
    a, b = widened(a), widened(b)
    kinds = (a.kind, b.kind)
    for kind in ("tensor", "numpy", "text"):
        if kind in kinds:
            return NEW_TENSOR if kind == "tensor" else Fact(kind)
    if sequences := [fact for fact in (a, b) if fact.kind in SEQUENCES]:
        return Fact(sequences[0].kind, join_all(map(item_of, sequences)))
    if kinds == ("int", "int"):
        return INT
    could_join = sign == "Add" and not {"int", "operand"}.intersection(kinds)
    return UNKNOWN if could_join else OPERAND
