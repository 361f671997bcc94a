"""Small pieces of code that every target writes alike."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from restride._port.translate.symbols import Indices, Spread, UnwritableError
from restride._port.translate.writer import LOOP, Proposals, Target, Term, Writer
from restride._support.dtypes import name_of

Ints = tuple[int, ...]
Pairs = Sequence[tuple[Any, Any]]
Widths = Mapping[int | None, tuple[Any, Any]]
ALL = slice(None)
MAX_LITERAL = 4096  # numbers that are written out
MAX_PIECES = 256  # slices that are written out
# As torch names them, and Paddle and MindSpore after it.
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def option(name: str, value: Any, default: Any) -> str:
    """A keyword argument after a comma, unless it has its default."""
    return "" if repr(value) == repr(default) else f", {name}={value!r}"


def one_or_all(values: Sequence[Any], kind: type = tuple) -> Any:
    return values[0] if len(values) == 1 and not isinstance(values[0], Spread) else kind(values)


def sequence(values: Sequence[Any], kind: type) -> str:
    """`x.shape`, rather than `(*x.shape,)`."""
    if len(values) == 1 and isinstance(values[0], Spread):
        return values[0].code
    return repr(kind(values))


def one_if_alike(values: Sequence[Any], kind: type = tuple) -> Any:
    return values[0] if len(set(map(repr, values))) == 1 else kind(values)


def scalar(value: Any) -> str:
    """Whole numbers are written as ints, which suit every dtype."""
    if isinstance(value, list):
        return f"[{', '.join(map(scalar, value))}]"
    if not isinstance(value, float):
        return repr(value)
    if not math.isfinite(value):
        return f"float('{value}')"
    is_whole = value.is_integer() and abs(value) < 2**31 and repr(value) != "-0.0"
    return repr(int(value) if is_whole else value)


def fill(name: str, value: Any) -> str:
    return "" if scalar(value) in ("0", "False") else f", {name}={scalar(value)}"


def dtype_code(x: Term, dtype: Any) -> str:
    """None stands for the dtype of `x`."""
    if isinstance(dtype, np.dtype):
        return dtype_in(x.writer.target, dtype)
    return f"{x}.dtype" if dtype is None else repr(dtype)


def dtype_in(target: Target, dtype: np.dtype[Any]) -> str:
    return f"{target.dialect.root}.{name_of(dtype)}"


def tensor(writer: Writer, values: Any) -> str:
    """Of integers, in the target's default dtype for them."""
    return f"{writer.target.factory}({values})"


def constant(target: Target, values: np.ndarray[Any, Any]) -> str:
    if values.size > MAX_LITERAL:
        raise UnwritableError(f"it needs a table of {values.size} numbers")
    return f"{target.factory}({scalar(values.tolist())}, dtype={dtype_in(target, values.dtype)})"


def table(indices: np.ndarray[Any, Any], length: Any = None) -> Any:
    """As nested lists. Given the axis's length, none counts from the end."""
    if indices.size > MAX_LITERAL:
        raise UnwritableError(f"it needs a table of {indices.size} indices")
    if indices.ndim:
        return [table(np.asarray(row), length) for row in indices]
    return int(indices) if length is None or indices >= 0 else length + int(indices)


def subscript(x: Any, key: Sequence[Any]) -> str:
    def entry(item: Any) -> str:
        if not isinstance(item, slice):
            return "..." if item is ... else repr(item)
        parts = ["" if part is None else repr(part) for part in (item.start, item.stop, item.step)]
        return ":".join(parts).removesuffix(":")

    return f"{x}[{', '.join(map(entry, key)) or '...'}]"


def on_axes(x: Term, entries: Mapping[int, Any]) -> tuple[Any, ...]:
    """The key that applies each entry to its axis."""
    entries = {operator.index(axis): entry for axis, entry in entries.items()}
    if x.has_rank:
        entries = {x.counted(axis): entry for axis, entry in entries.items()}
        if entries and 2 <= min(entries) > x.rank - 1 - max(entries):
            entries = {axis - x.rank: entry for axis, entry in entries.items()}
    head = [entries.get(i, ALL) for i in range(max(entries, default=-1) + 1)]
    tail = [entries.get(i, ALL) for i in range(min(entries, default=0), 0)]
    return (*head, ..., *tail) if tail else tuple(head)


def sliced(x: Term, axis: int, start: Any = None, stop: Any = None, step: Any = None) -> Term:
    if step in (None, 1):
        stop = None if repr(stop) == repr(x.length(axis)) else stop
        entry = slice(start or None, stop)
    else:
        entry = slice(start or None, stop, step)
    return x if entry == ALL else x.do("select", key=on_axes(x, {axis: entry}))


def is_backward(entry: Any) -> bool:
    return isinstance(entry, slice) and isinstance(entry.step, int) and entry.step < 0


def every_axis(x: Term, widths: Widths) -> list[tuple[Any, Any]]:
    named = {x.counted(axis): pair for axis, pair in widths.items() if axis is not None}
    return [named.get(axis, widths.get(None, (0, 0))) for axis in range(x.rank)]


def rows_code(x: Term, widths: Widths, kind: type) -> str:
    """A list of pairs, first axis first."""
    if x.has_rank:
        return repr([kind(pair) for pair in every_axis(x, widths)])
    if None in widths:
        return f"{[kind(widths[None])]} * {x.ndim()}"
    axes = [axis for axis in widths if axis is not None]
    head = [kind(widths.get(i, (0, 0))) for i in range(max(axes, default=-1) + 1)]
    tail = [kind(widths.get(i, (0, 0))) for i in range(min(axes, default=0), 0)]
    middle = f"{[kind((0, 0))]} * {x.ndim() - len(head + tail)}"
    return " + ".join(str(part) for part in (head, middle, tail) if part)


def last_first(x: Term, widths: Widths, kind: type = tuple) -> Iterator[str]:
    """Flat lists from the last axis, shortest first: some modes want a certain length."""
    if x.has_rank:
        rows = every_axis(x, widths)[::-1]
        needed = max([i + 1 for i, pair in enumerate(rows) if any(pair)], default=1)
        for count in range(min(needed, len(rows)), len(rows) + 1):
            yield repr(kind(width for pair in rows[:count] for width in pair))
    elif None in widths:
        yield f"{kind(widths[None])} * {x.ndim()}"
    else:
        axes = [axis for axis in widths if axis is not None]
        ends = (range(-1, min(axes, default=-1) - 1, -1), range(max(axes, default=-1), -1, -1))
        tail, head = (kind(n for i in end for n in widths.get(i, (0, 0))) for end in ends)
        middle = head and f"{kind((0, 0))} * {x.ndim() - len(head + tail) // 2}"
        yield " + ".join(str(part) for part in (tail, middle, head) if part)


def torch_pad(function: str, x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    """For a function that takes the arguments of torch's `pad`."""
    if mode in PAD_MODES:
        options = option("mode", PAD_MODES[mode], "constant") + fill("value", value)
        for flat in last_first(x, widths):
            yield f"{function}({x}, {flat}{options})"
        for flat in last_first(x, widths):  # the other modes leave a first axis alone
            yield f"{function}({x}[None], {flat}{options})[0]"


def pairs_of(flat: str, x: Term) -> str:
    """A pair for each axis, first axis first, from the code of a flat list from the last axis."""
    pairs = f"[list({flat}[{LOOP}:{LOOP} + 2]) for {LOOP} in range(len({flat}) - 2, -1, -2)]"
    return f"[[0, 0]] * ({x.ndim()} - len({flat}) // 2) + {pairs}"


def is_pick(entry: Any) -> bool:
    """Whether an entry of a key is a list or a tensor."""
    return isinstance(entry, list | tuple | Indices)
