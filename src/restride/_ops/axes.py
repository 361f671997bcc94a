"""Views that reorder, repeat or pair up axes."""

from collections.abc import Sequence

from restride._dispatch.operators import view, viewing_each
from restride._errors import ArgumentError
from restride._ops.arguments import Int, Ints, axes_of, axis_integers, axis_of, integer, one_of
from restride._plan.layout import Layout
from restride._plan.limits import check_shape

__all__ = ["broadcast_to", "diagonal", "meshgrid", "moveaxis", "permute_dims", "swapaxes"]


@view
def permute_dims(x: Layout, /, axes: Ints) -> Layout:
    """Reorders the axes: axis i of the result is axis `axes[i]` of the input.

    >>> rs.permute_dims(np.zeros((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    order = axis_integers(axes, "axes")
    if len(order) != x.ndim:
        raise ArgumentError(f"axes {order} must name each of the {x.ndim} axes once")
    return x.permuted(axes_of(order, x.ndim, "axes"))


@view
def swapaxes(x: Layout, /, axis1: Int, axis2: Int) -> Layout:
    """Exchanges two axes.

    >>> rs.swapaxes(np.zeros((2, 3, 4)), 0, -1).shape
    (4, 3, 2)
    """
    a, b = axis_of(axis1, x.ndim, "axis1"), axis_of(axis2, x.ndim, "axis2")
    return x.permuted({a: b, b: a}.get(i, i) for i in range(x.ndim))


@view
def moveaxis(x: Layout, /, source: Ints, destination: Ints) -> Layout:
    """Moves axes to new positions, and keeps the others in order.

    >>> rs.moveaxis(np.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    old, new = axes_of(source, x.ndim, "source"), axes_of(destination, x.ndim, "destination")
    if len(old) != len(new):
        raise ArgumentError(f"source {old} and destination {new} differ in length")
    moved = dict(zip(new, old, strict=True))
    others = (i for i in range(x.ndim) if i not in old)
    return x.permuted([moved[i] if i in moved else next(others) for i in range(x.ndim)])


@view
def broadcast_to(x: Layout, /, shape: Ints) -> Layout:
    """Repeats axes of length 1, and adds leading axes, without copying.

    >>> rs.broadcast_to(np.array([1, 2, 3]), (2, 3))
    array([[1, 2, 3],
           [1, 2, 3]])
    """
    target = axis_integers(shape, "shape", 0)
    axes = [(1, 0)] * (len(target) - x.ndim) + x.axes
    if len(axes) > len(target) or any(
        n not in (1, m) for (n, _), m in zip(axes, target, strict=True)
    ):
        raise ArgumentError(f"the input does not broadcast to shape {target}")
    return x.with_axes((m, s if n == m else 0) for (n, s), m in zip(axes, target, strict=True))


@view
def diagonal(x: Layout, /, offset: Int = 0, axis1: Int = 0, axis2: Int = 1) -> Layout:
    """Takes the elements at (i, i + offset) of two axes. The diagonal becomes the last axis.

    >>> rs.diagonal(np.arange(12).reshape(3, 4), 1)
    array([ 1,  6, 11])
    """
    shift = integer(offset, "offset")
    a, b = axis_of(axis1, x.ndim, "axis1"), axis_of(axis2, x.ndim, "axis2")
    if a == b:
        raise ArgumentError(f"axis1 {axis1} and axis2 {axis2} are the same axis")
    row, column = max(-shift, 0), max(shift, 0)
    length = max(0, min(x.shape[a] - row, x.shape[b] - column))
    others = [pair for i, pair in enumerate(x.axes) if i not in (a, b)]
    start = row * x.strides[a] + column * x.strides[b] if length else 0
    return x.with_axes([*others, (length, x.strides[a] + x.strides[b])], start)


@viewing_each
def meshgrid(xs: Sequence[Layout], /, *, indexing: str) -> list[Layout]:
    """Spreads N vectors over a grid of N axes: each runs along its own axis, and is repeated along
    the others. Nothing is copied.

    With `indexing="ij"` vector i runs along axis i. With "xy" the first two axes are exchanged. It
    is required, because frameworks' defaults disagree.

    >>> rs.meshgrid([np.array([1, 2]), np.array([3, 4, 5])], indexing="ij")
    (array([[1, 1, 1],
           [2, 2, 2]]), array([[3, 4, 5],
           [3, 4, 5]]))
    """
    order = list(range(len(xs)))
    if one_of(indexing, "indexing", ("ij", "xy")) == "xy":
        order[:2] = order[1::-1]
    for i, x in enumerate(xs):
        if x.ndim != 1:
            raise ArgumentError(f"xs[{i}] has shape {x.shape}; it must have one axis")
    shape = tuple([xs[i].shape[0] for i in order])
    check_shape(shape, max((x.dtype.itemsize for x in xs), default=1))
    return [
        x.with_axes((n, x.strides[0] if j == i else 0) for j, n in zip(order, shape, strict=True))
        for i, x in enumerate(xs)
    ]
