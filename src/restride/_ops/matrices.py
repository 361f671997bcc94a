"""Triangles and diagonals of matrices, with zeros around them."""

from collections.abc import Iterator
from typing import Any

from restride._dispatch.operators import copying
from restride._errors import ArgumentError
from restride._ops.arguments import Int, axes_of, integer
from restride._plan.box import Box, Fill, Plan, dense_strides
from restride._plan.compose import compose
from restride._plan.fill import encode_fill
from restride._plan.layout import Layout
from restride._plan.limits import check_shape

__all__ = ["diag", "diag_embed", "tril", "triu"]

# Equal rectangles along a diagonal: the first one's row and column, its height and width, how many
# there are, and how far apart they are on both axes.
_Rectangles = tuple[int, int, int, int, int, int]


@copying
def tril(x: Layout, /, k: Int = 0, *, value: Any = 0) -> Plan:
    """Keeps the lower triangle of the last two axes, and fills the rest with `value`. The element
    at (i, j) stays if `j <= i + k`.

    >>> rs.tril(np.arange(1, 10).reshape(3, 3))
    array([[1, 0, 0],
           [4, 5, 0],
           [7, 8, 9]])
    """
    return _triangles(x, integer(k, "k"), x.source, encode_fill(value, x.dtype))


@copying
def triu(x: Layout, /, k: Int = 0, *, value: Any = 0) -> Plan:
    """Keeps the upper triangle of the last two axes, and fills the rest with `value`. The element
    at (i, j) stays if `j >= i + k`.

    >>> rs.triu(np.arange(1, 10).reshape(3, 3), 1)
    array([[0, 2, 3],
           [0, 0, 6],
           [0, 0, 0]])
    """
    return _triangles(x, integer(k, "k") - 1, encode_fill(value, x.dtype), x.source)


def _triangles(x: Layout, k: int, lower: int | Fill, upper: int | Fill) -> Plan:
    """Reads `lower` where `j <= i + k`, and `upper` elsewhere."""
    if x.ndim < 2:
        raise ArgumentError("the input needs at least two axes")
    if 0 in x.shape:
        return Plan(x.shape, ())
    (height, down), (width, across) = x.axes[-2:]
    batch = tuple(zip(x.shape[:-2], x.strides, dense_strides(x.shape), strict=False))
    parts = [(lower, each) for each in _below(height, width, k)]
    for j, i, w, h, count, gap in _below(width, height, -k - 1):  # of the transposed matrix
        parts.append((upper, (i, j, h, w, count, gap)))
    boxes = []
    for source, (i, j, h, w, count, gap) in parts:
        loops = (*batch, (h, down, width), (w, across, 1))
        loops += ((count, gap * (down + across), gap * (width + 1)),) * (count > 1)
        src = x.offset + i * down + j * across
        if isinstance(source, Fill):
            src, loops = 0, tuple([(n, 0, dst) for n, _, dst in loops])
        boxes += [Box(source, src, i * width + j, loops)] if h and w and count else []
    return Plan(x.shape, tuple(boxes))


def _below(height: int, width: int, k: int) -> Iterator[_Rectangles]:
    """Covers the places where `j <= i + k`. The triangle is halved again and again, so the number
    of boxes grows only as the logarithm of its side."""
    top, left = min(max(-k, 0), height), min(max(k, 0), width)  # where the diagonal starts
    side = min(height - top, width - left)
    yield top, 0, side, left, 1, 0
    yield top + side, 0, height - top - side, width, 1, 0
    yield top, left, 1, 1, side, 1
    size = 1
    while size < side:
        count, spare = divmod(side, 2 * size)
        yield top + size, left, size, size, count, 2 * size
        if spare > size:
            yield top + side - spare + size, left + side - spare, spare - size, size, 1, 0
        size *= 2


@copying
def diag_embed(x: Layout, /, offset: Int = 0, axis1: Int = -2, axis2: Int = -1) -> Plan:
    """Puts the last axis on the diagonal of square matrices of zeros. The matrices lie on `axis1`
    and `axis2` of the result, and the diagonal is `offset` above the main one.

    >>> rs.diag_embed(np.array([1, 2]), 1)
    array([[0, 1, 0],
           [0, 0, 2],
           [0, 0, 0]])
    """
    if not x.ndim:
        raise ArgumentError("the input needs at least one axis")
    pair = integer(axis1, "axis1"), integer(axis2, "axis2")
    first, second = axes_of(pair, x.ndim + 1, "the pair of axis1 and axis2")
    offset = integer(offset, "offset")
    if first > second:
        first, second, offset = second, first, -offset
    plan = _embedded(x, offset)
    if first == x.ndim - 1:
        return plan
    order = list(range(x.ndim - 1))
    order.insert(first, x.ndim - 1)
    order.insert(second, x.ndim)
    return compose(
        Layout.dense(plan.shape, x.source, x.dtype).permuted(order).plan(), {x.source: plan}
    )


@copying
def diag(x: Layout, /, offset: Int = 0) -> Plan:
    """Makes a square matrix with a vector on its diagonal, or copies the diagonal of a matrix. The
    diagonal is `offset` above the main one.

    >>> rs.diag(np.array([1, 2]))
    array([[1, 0],
           [0, 2]])
    >>> rs.diag(np.arange(6).reshape(2, 3), 1)
    array([1, 5])
    """
    offset = integer(offset, "offset")
    if x.ndim == 1:
        return _embedded(x, offset)
    if x.ndim != 2:
        raise ArgumentError("the input must have one axis or two")
    (height, down), (width, across) = x.axes
    i, j = max(-offset, 0), max(offset, 0)
    count = max(0, min(height - i, width - j))
    return x.with_axes([(count, down + across)], i * down + j * across).plan()


def _embedded(x: Layout, offset: int) -> Plan:
    """In C order, each element of the diagonal is followed by `side` zeros, except the last."""
    count, step = x.axes[-1]
    side = count + abs(offset)
    shape = (*x.shape[:-1], side, side)
    check_shape(shape, x.dtype.itemsize)
    batch = tuple(zip(x.shape[:-1], x.strides, dense_strides(shape), strict=False))
    first = (offset if offset > 0 else -offset * side) if count else 0
    end = first + (count - 1) * (side + 1) + 1 if count else 0
    zeros = [
        (0, ((first, 0, 1),)),
        (first + 1, ((max(count - 1, 0), 0, side + 1), (side, 0, 1))),
        (end, ((side * side - end, 0, 1),)),
    ]
    boxes = [Box(x.source, x.offset, first, (*batch, (count, step, side + 1)))]
    for dst, loops in zeros:
        boxes.append(Box(Fill(), 0, dst, (*[(n, 0, each) for n, _, each in batch], *loops)))
    return Plan(shape, tuple([box for box in boxes if box.size]))
