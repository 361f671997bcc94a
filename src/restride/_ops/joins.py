"""Copies of several arrays into one."""

from collections.abc import Sequence

from restride._dispatch.operators import joining
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import Int, axis_of
from restride._plan.box import Box, Fill, Loops, Plan, dense_strides
from restride._plan.layout import Layout

__all__ = ["block_diag", "concat", "parallel_concat", "stack"]


@joining(promotes=True)
def concat(xs: Sequence[Layout], /, axis: Int = 0) -> Plan:
    """Joins arrays along an axis that they have. Mixed dtypes promote as their library does.

    >>> rs.concat([np.array([1, 2]), np.array([3])])
    array([1, 2, 3])
    """
    first = _first(xs)
    if first.ndim == 0:
        raise ArgumentError("xs[0] has rank 0, so there is no axis to join on")
    axis = axis_of(axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for i, x in enumerate(xs):
        if x.ndim != first.ndim or x.shape[:axis] != before or x.shape[axis + 1 :] != after:
            raise ArgumentError(
                f"xs[{i}] has shape {x.shape} and xs[0] {first.shape}; only axis {axis} may differ"
            )
    return _joined(xs, axis)


@joining(promotes=True)
def stack(xs: Sequence[Layout], /, axis: Int = 0) -> Plan:
    """Joins arrays of one shape along a new axis. Mixed dtypes promote as their library does.

    >>> rs.stack([np.array([1, 2]), np.array([3, 4])], 1)
    array([[1, 3],
           [2, 4]])
    """
    _check_same_shape(xs)
    axis = axis_of(axis, xs[0].ndim + 1)
    shape = (*xs[0].shape[:axis], len(xs), *xs[0].shape[axis:])
    steps = list(dense_strides(shape))
    step = steps.pop(axis)
    return Plan(
        shape, () if 0 in shape else tuple([x.box(i * step, steps) for i, x in enumerate(xs)])
    )


@joining(promotes=False)
def parallel_concat(xs: Sequence[Layout], /) -> Plan:
    """Joins on axis 0 arrays of one shape and dtype, whose first axis has length 1.

    >>> rs.parallel_concat([np.array([[1, 2]]), np.array([[3, 4]])])
    array([[1, 2],
           [3, 4]])
    """
    first = _first(xs)
    for i, x in enumerate(xs):
        if x.dtype != first.dtype:
            raise ArgumentTypeError(f"xs[{i}] has dtype {x.dtype} and xs[0] {first.dtype}")
    for i, x in enumerate(xs):
        if x.shape[:1] != (1,):
            raise ArgumentError(f"xs[{i}] has shape {x.shape}; it needs a first axis of length 1")
    _check_same_shape(xs)
    return _joined(xs, 0)


@joining(promotes=True)
def block_diag(xs: Sequence[Layout], /) -> Plan:
    """Sets matrices along a diagonal, with zeros around them. A vector counts as one row, and a
    scalar as one element. Mixed dtypes promote as their library does.

    >>> rs.block_diag([np.array([[1, 2], [3, 4]]), np.array([5, 6])])
    array([[1, 2, 0, 0],
           [3, 4, 0, 0],
           [0, 0, 5, 6]])
    """
    _first(xs)
    for i, x in enumerate(xs):
        if x.ndim > 2:
            raise ArgumentError(f"xs[{i}] has shape {x.shape}; it may have at most two axes")
    blocks = [x.with_axes([(1, 0)] * (2 - x.ndim) + x.axes) for x in xs]
    width = sum(x.shape[1] for x in blocks)
    boxes, top, left = [], 0, 0
    for x in blocks:
        rows, columns = x.shape
        start, right = top * width, left + columns
        boxes.append(x.box(start + left, (width, 1)))
        for at, count in [(0, left), (right, width - right)]:
            boxes.append(Box(Fill(), 0, start + at, ((rows, 0, width), (count, 0, 1))))
        top, left = top + rows, right
    return Plan((top, width), tuple([box for box in boxes if box.size]))


def _first(xs: Sequence[Layout]) -> Layout:
    if not xs:
        raise ArgumentError("xs is empty; it needs at least one array")
    return xs[0]


def _check_same_shape(xs: Sequence[Layout]) -> None:
    shape = _first(xs).shape
    for i, x in enumerate(xs):
        if x.shape != shape:
            raise ArgumentError(
                f"xs[{i}] has shape {x.shape} and xs[0] {shape}; they must be equal"
            )


def _joined(xs: Sequence[Layout], axis: int) -> Plan:
    shape = (*xs[0].shape[:axis], sum(x.shape[axis] for x in xs), *xs[0].shape[axis + 1 :])
    steps, boxes, at = dense_strides(shape), [], 0
    shared: dict[Loops, Loops] = {}  # so that a long join's plan stays small enough for the cache
    for x in xs:
        if 0 not in x.shape:
            loops = tuple(zip(x.shape, x.strides, steps, strict=True))
            boxes.append(Box(x.source, x.offset, at * steps[axis], shared.setdefault(loops, loops)))
        at += x.shape[axis]
    return Plan(shape, tuple(boxes))
