"""Small pieces of code that every target writes alike."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from restride._port.translate.symbols import Spread, Symbol, UnwritableError
from restride._port.translate.writer import Proposals, Target, Term, Writer
from restride._support.dtypes import name_of

Ints = tuple[int, ...]
Pairs = Sequence[tuple[Any, Any]]
Widths = Mapping[int | None, tuple[Any, Any]]
ALL = slice(None)
_MAX_LITERAL = 4096  # numbers that are written out
MAX_PIECES = 256  # slices that are written out
# As torch names them, and Paddle and MindSpore after it.
PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def option(name: str, value: Any, default: Any) -> str:
    """A keyword argument after a comma, unless it has its default."""
    return "" if repr(value) == repr(default) else f", {name}={value!r}"


def call_on(module: str, x: Term, name: str, *arguments: Any) -> str:
    """The module's function for an input, and the method further along a chain."""
    if x.is_input:
        return f"{module}.{name}({spread_out([x, *arguments])})"
    return f"{x}.{name}({', '.join(map(repr, arguments))})"


def list_or_one(values: Any) -> Any:
    return list(values) if isinstance(values, tuple) else values


def one_or_all(values: Sequence[Any], kind: type = tuple) -> Any:
    return values[0] if len(values) == 1 and not isinstance(values[0], Spread) else kind(values)


def whole_shape(shape: Sequence[Any], kind: type) -> Any:
    """`x.shape`, rather than `(*x.shape,)`."""
    if len(shape) == 1 and isinstance(shape[0], Spread):
        return Symbol(shape[0].code, ())
    return kind(shape)


def one_if_alike(values: Sequence[Any], kind: type = tuple) -> Any:
    return values[0] if len(set(map(repr, values))) == 1 else kind(values)


def spread_out(values: Sequence[Any]) -> str:
    """As separate arguments."""
    return ", ".join(map(repr, values)) if values else "()"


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


def dtype_code(x: Term, dtype: np.dtype[Any] | None) -> str:
    return f"{x}.dtype" if dtype is None else x.writer.target.dtype(name_of(dtype))


def constant(writer: Writer, values: np.ndarray[Any, Any]) -> str:
    if values.size > _MAX_LITERAL:
        raise UnwritableError(f"it needs a table of {values.size} numbers")
    target = writer.target
    return target.tensor(scalar(values.tolist()), target.dtype(name_of(values.dtype)))


def table(indices: np.ndarray[Any, Any], length: Any = None) -> Any:
    """As nested lists. Given the axis's length, none counts from the end."""
    if indices.size > _MAX_LITERAL:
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
    return isinstance(entry, slice) and entry.step is not None and entry.step < 0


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


def is_symmetric(padding: Sequence[tuple[Any, Any]]) -> bool:
    return all(repr(before) == repr(after) for before, after in padding)


def diagonal_options(word: str, offset: int, axis1: int, axis2: int) -> str:
    """`word` is the target's for an axis."""
    axes = "" if (axis1, axis2) == (0, 1) else f", {word}1={axis1}, {word}2={axis2}"
    return option("offset", offset, 0) + axes


def torch_pad(function: str, x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    """For a function that takes the arguments of torch's `pad`."""
    if mode in PAD_MODES:
        options = option("mode", PAD_MODES[mode], "constant") + fill("value", value)
        for flat in last_first(x, widths):
            yield f"{function}({x}, {flat}{options})"
        for flat in last_first(x, widths):  # the other modes leave a first axis alone
            yield f"{function}({x}[None], {flat}{options})[0]"


def torch_unfold(
    function: str, x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs
) -> Proposals:
    """For a function that takes the arguments of torch's `unfold`."""
    if is_symmetric(padding):
        options = option("dilation", one_if_alike(dilation), 1)
        options += option("padding", one_if_alike([before for before, _ in padding]), 0)
        options += option("stride", one_if_alike(stride), 1)
        yield f"{function}({x}, {one_if_alike(size)}{options})"


def add_cuts_and_joins(target: Target, module: str, keyword: str, **functions: str) -> None:
    """Rules for what a module spells as NumPy does, but for names.

    `functions` are by step. Each takes the step's argument, if any, and then the axis as `keyword`.
    """

    def along(function: str, x: Term, axis: int, **argument: Any) -> Proposals:
        given = spread_out([x, *map(list_or_one, argument.values())])
        yield f"{module}.{function}({given}{option(keyword, axis, 0)})"

    def named_split(x: Term, name: str, cuts: int | Ints) -> Proposals:
        yield f"{module}.{name}({x}, {list_or_one(cuts)})"

    for step, function in functions.items():
        target(step)(partial(along, function))
    target()(named_split)
    target.alike(module, "hstack", "vstack", "dstack")
