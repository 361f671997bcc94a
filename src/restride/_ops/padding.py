"""Padding, with a constant or with the array's own edges."""

from collections.abc import Iterator, Sequence
from typing import Any

from restride._dispatch.operators import copying, joining
from restride._errors import ArgumentError
from restride._ops.arguments import (
    Ints,
    Pairs,
    axis_integers,
    check_axes,
    integer,
    is_sequence,
    one_of,
    pairs,
    plain,
)
from restride._plan.box import Box, Loops, Plan, dense_strides
from restride._plan.fill import encode_fill
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces
from restride._plan.lookups import Lookups
from restride._plan.separable import AxisMap, AxisPiece, blocked, kept, product, product_or_tables

__all__ = ["pad", "pad_stack"]

MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


@copying
def pad(
    x: Layout, /, widths: Ints | Pairs, mode: str = "constant", *, value: Any = 0
) -> Plan | Lookups:
    """Adds `(before, after)` elements to each axis, first axis first. One pair or one number
    serves for every axis. A negative width removes elements, before any are added.

    The modes are NumPy's. "constant" fills with `value`; "edge" repeats the last element;
    "reflect" mirrors without it and "symmetric" with it; "wrap" goes on from the other end.

    >>> rs.pad(np.array([1, 2, 3]), (1, 2))
    array([0, 1, 2, 3, 0, 0])
    >>> rs.pad(np.array([1, 2, 3]), (1, 2), "reflect")
    array([2, 1, 2, 3, 2, 1])
    >>> rs.pad(np.array([1, 2, 3]), (-1, 2))
    array([2, 3, 0, 0])
    """
    mode, pads = one_of(mode, "mode", MODES), read_widths(widths, x.ndim, None)
    if any(before < 0 or after < 0 for before, after in pads):
        x, pads = _cropped(x, pads)
    fill = encode_fill(value, x.dtype)
    shape = tuple([before + n + after for n, (before, after) in zip(x.shape, pads, strict=True)])
    axes = list(zip(x.axes, pads, dense_strides(shape), strict=True))
    if mode == "constant":
        return product(x, shape, [blocked(*axis, p, 1, (dst, 0)) for axis, p, dst in axes], fill)
    if fill.data:
        raise ArgumentError(f"value applies only to mode 'constant', not to {mode!r}")
    for i, (length, padded) in enumerate(zip(x.shape, shape, strict=True)):
        if length == 0 < padded:
            raise ArgumentError(f"axis {i} is empty, so mode {mode!r} has nothing to repeat")
    return product_or_tables(x, shape, [_extended(*axis, p, dst, mode) for axis, p, dst in axes])


def _cropped(x: Layout, pads: Sequence[tuple[int, int]]) -> tuple[Layout, list[tuple[int, int]]]:
    """What the negative widths leave, and the widths to add to that. A width that removes more
    than the whole axis goes on into the padding at the other end."""
    added = []
    for axis, (before, after) in enumerate(pads):
        start, length = max(-before, 0), x.shape[axis]
        if before + length + after < 0:
            raise ArgumentError(f"widths remove more than axis {axis} has, which is {length}")
        left = length - start - max(-after, 0)
        x = x.sliced(axis, start, max(left, 0))
        added.append((max(before, 0), max(after, 0)) if left >= 0 else (before + length + after, 0))
    return x, added


@joining(promotes=True)
def pad_stack(
    xs: Sequence[Layout], /, shape: Ints | None = None, *, side: str = "end", value: Any = 0
) -> Plan:
    """Stacks arrays of one rank and different lengths on a new first axis. Each is padded with
    `value` to the longest on every axis, or to `shape`, in which -1 stands for the longest.

    `side` is "end" or "start": where the padding goes. Mixed dtypes promote as their library does.

    >>> rs.pad_stack([np.array([1, 2, 3]), np.array([4])])
    array([[1, 2, 3],
           [4, 0, 0]])
    """
    if not xs:
        raise ArgumentError("xs is empty; it needs at least one array")
    rank, at_end = xs[0].ndim, one_of(side, "side", ("end", "start")) == "end"
    for i, x in enumerate(xs):
        if x.ndim != rank:
            raise ArgumentError(f"xs[{i}] has {x.ndim} axes and xs[0] {rank}; they must be equal")
    longest = tuple([max(x.shape[axis] for x in xs) for axis in range(rank)])
    wanted = longest if shape is None else axis_integers(shape, "shape", -1)
    if len(wanted) != rank or any(-1 < n < m for n, m in zip(wanted, longest, strict=True)):
        raise ArgumentError(f"shape {wanted} cannot hold the inputs, which need {longest}")
    item = tuple([m if n == -1 else n for n, m in zip(wanted, longest, strict=True)])
    fill, (step, *steps) = encode_fill(value, xs[0].dtype), dense_strides((len(xs), *item))
    if 0 in item:
        return Plan((len(xs), *item), ())
    check_pieces(len(xs) * (rank + 1))
    # A loader calls this with new lengths every time, so the boxes are stated directly.
    whole = tuple([(total, 0, dst) for total, dst in zip(item, steps, strict=True)])
    boxes = []
    for i, x in enumerate(xs):
        at = i * step
        inside: Loops = ()
        for axis, n in enumerate(x.shape):
            total, _, dst = whole[axis]
            if n != total:
                gap = (*inside, (total - n, 0, dst), *whole[axis + 1 :])
                boxes.append(Box(fill, 0, at + n * dst if at_end else at, gap))
                at += 0 if at_end else (total - n) * dst
            if n == 0:
                break
            inside += ((n, 0, dst),)
        else:
            boxes.append(x.box(at, steps))
    return Plan((len(xs), *item), tuple(boxes))


def read_widths(widths: Any, rank: int, least: int | None = 0) -> list[tuple[int, int]]:
    """Broadcasts to (rank, 2), as NumPy does."""
    if type(widths) is int:
        return [(integer(widths, "widths", least), widths)] * rank
    rows = check_axes(widths, "widths")
    rows = [plain(row) for row in rows] if is_sequence(rows) else [rows]
    if rows and not any(map(is_sequence, rows)):
        rows = [rows]
    rows = [list(row) * 2 if is_sequence(row) and len(row) == 1 else row for row in rows]
    if len(rows) == 1:
        return pairs(rows, "widths", 1, least) * rank
    return pairs(rows, "widths", rank, least)


def _extended(length: int, src: int, pads: tuple[int, int], dst: int, mode: str) -> AxisMap:
    before, after = pads
    if any(pads) and length == 1:
        return kept(before + 1 + after, 0, dst)
    if mode == "edge" or not any(pads) or not length:
        runs = [(0, 0, before, 0), (0, before, length, 1), (length - 1, before + length, after, 0)]
        return AxisMap([(i * src, at * dst, ((n, s * src, dst),)) for i, at, n, s in runs if n])
    # The other modes repeat one period, made of runs of (first index, count, step).
    period = {
        "wrap": [(0, length, 1)],
        "symmetric": [(0, length, 1), (length - 1, length, -1)],
        "reflect": [(0, length, 1), (length - 2, length - 2, -1)],
    }[mode]
    return AxisMap(list(_periodic(period, -before, length + after, src, dst)))


def _periodic(
    period: list[tuple[int, int, int]], start: int, stop: int, src: int, dst: int
) -> Iterator[AxisPiece]:
    """Positions [start, stop) of a pattern that repeats for ever both ways from position 0."""
    size, at = sum(count for _, count, _ in period), start
    while at < stop:
        low = at % size
        high = min(size, low + stop - at)
        times = (stop - at) // size if high - low == size else 1
        begin = 0
        for first, count, step in period:
            a, b = max(low, begin), min(high, begin + count)
            if a < b:
                loops = ((times, 0, size * dst), (b - a, step * src, dst))
                yield (first + (a - begin) * step) * src, (at - start + a - low) * dst, loops
            begin += count
        at += times * (high - low)
