"""Rules that several targets have alike."""

from collections.abc import Callable
from typing import Any

from restride._port.translate.code import Ints, dtype_code, scalar, sequence, subscript
from restride._port.translate.writer import LOOP, Proposals, Rule, Term


def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    yield subscript(x, key)


def full_in(module: str) -> Callable[..., Proposals]:
    """For a module that has `zeros` and `full`."""

    def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
        size, typed = sequence(shape, x.writer.target.dialect.sequence), dtype_code(x, dtype)
        if scalar(value) == "0":
            yield f"{module}.zeros({size}, dtype={typed})"
        yield f"{module}.full({size}, {scalar(value)}, dtype={typed})"

    return full


def squeeze_ones(x: Term, axes: Ints) -> Proposals:
    """For a `squeeze` that refuses a longer axis. The comparison becomes a branch."""
    dialect = x.writer.target.dialect
    if x.has_rank and (
        not x.rank or all(isinstance(i, int) and isinstance(x.length(i), int) for i in axes)
    ):
        return
    squeeze, listed = f"{dialect.root}.squeeze", sequence(axes, tuple)
    if listed.endswith(",)"):
        yield f"{squeeze}({x}, axis={axes[0]}) if {x.length(axes[0])} == 1 else {x}"
    ones = f"[{LOOP} for {LOOP} in {listed} if {x}.shape[{LOOP}] == 1]"
    yield f"{squeeze}({x}, axis=tuple({ones}))"
    yield f"{squeeze}({x}, axis={ones}) if {ones} else {x}"


def flip_all(function: str) -> Callable[..., Proposals]:
    """For a function that needs its axes named."""

    def flip(x: Term, axis: Ints | None) -> Proposals:
        if axis is None and not x.has_rank:
            yield f"{function}({x}, tuple(range({x.ndim()})))"

    return flip


def meshgrid_in(module: str) -> Rule:
    """Every framework takes the vectors as separate arguments."""

    def meshgrid(x: Term, indexing: str) -> Proposals:
        vectors = ", ".join(map(repr, x.items)) if x.items else f"*{x}"
        yield f"{module}.meshgrid({vectors}, indexing={indexing!r})"

    return meshgrid
