"""Operators that change the shape and keep the elements in order."""

import math

import numpy as np

from restride._dispatch.operators import copying, view
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import (
    Int,
    Ints,
    axes_of,
    axis_integers,
    axis_of,
    resolve_shape,
)
from restride._plan.box import Plan
from restride._plan.layout import Layout

__all__ = ["copy", "expand_dims", "flatten", "reshape", "squeeze", "unflatten"]


@view
def reshape(x: Layout, /, shape: Ints, *, copy: bool | None = None) -> Layout | Plan:
    """Gives the elements, in C order, a new shape. One length may be -1, and is worked out.

    The result is a view where the strides allow. `copy=True` always copies, and `copy=False`
    refuses to.

    >>> rs.reshape(np.arange(6), (2, -1))
    array([[0, 1, 2],
           [3, 4, 5]])
    """
    if not isinstance(copy, int | np.bool_ | None):
        raise ArgumentTypeError(f"copy must be None, True or False, not {copy!r}")
    target = resolve_shape(shape, x.size, "shape")
    result = None if copy else x.reshaped(target)
    if result is None and copy is not None and not copy:
        raise ArgumentError(f"copy=False, but the input's strides allow no view of shape {target}")
    return result or x.plan(target)


@view
def flatten(x: Layout, /, start: Int = 0, end: Int = -1) -> Layout | Plan:
    """Merges the axes from `start` to `end`, both included. Rank 0 gives one element.

    >>> rs.flatten(np.zeros((2, 3, 4)), 1).shape
    (2, 12)
    """
    first, last = axis_of(start, x.ndim or 1, "start"), axis_of(end, x.ndim or 1, "end")
    if first > last:
        raise ArgumentError(f"start {start} comes after end {end}")
    shape = (*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])
    return x.reshaped(shape) or x.plan(shape)


@view
def unflatten(x: Layout, /, axis: Int, sizes: Ints) -> Layout:
    """Splits one axis into several. One size may be -1.

    >>> rs.unflatten(np.zeros((2, 12)), 1, (3, -1)).shape
    (2, 3, 4)
    """
    axis = axis_of(axis, x.ndim)
    return x.unflattened(axis, resolve_shape(sizes, x.shape[axis], "sizes"))


@view
def squeeze(x: Layout, /, axis: Ints | None = None) -> Layout:
    """Removes axes of length 1: the ones named, or all of them.

    >>> rs.squeeze(np.zeros((1, 3, 1)), 0).shape
    (3, 1)
    """
    if axis is None:
        return x.with_axes(pair for pair in x.axes if pair[0] != 1)
    removed = axes_of(axis, x.ndim)
    for i in removed:
        if x.shape[i] != 1:
            raise ArgumentError(f"axis {i} has length {x.shape[i]}, not 1")
    return x.permuted(i for i in range(x.ndim) if i not in removed)


@view
def expand_dims(x: Layout, /, axis: Ints) -> Layout:
    """Adds axes of length 1, at these positions of the result.

    >>> rs.expand_dims(np.zeros((2, 3)), (0, -1)).shape
    (1, 2, 3, 1)
    """
    added = axis_integers(axis, "axis")
    for i in sorted(axes_of(added, x.ndim + len(added))):
        x = x.expanded(i)
    return x


@copying
def copy(x: Layout, /) -> Plan:
    """Copies the elements into C order.

    >>> rs.copy(np.arange(6).reshape(2, 3).T)
    array([[0, 3],
           [1, 4],
           [2, 5]])
    """
    return x.plan()
