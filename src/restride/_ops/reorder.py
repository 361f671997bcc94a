"""Copies that keep every element and change the order."""

from restride._dispatch.operators import copying
from restride._errors import ArgumentError
from restride._ops.arguments import Int, Ints, axes_of, axis_of, integer, integers
from restride._plan.box import Plan, dense_strides
from restride._plan.compose import compose
from restride._plan.layout import Layout
from restride._plan.lookups import Lookups
from restride._plan.separable import AxisMap, kept, product, product_or_tables
from restride._plan.sizes import same

__all__ = ["channel_shuffle", "flip", "roll", "rot90"]


@copying
def flip(x: Layout, /, axis: Ints | None = None) -> Plan:
    """Reverses the named axes, or all of them.

    >>> rs.flip(np.arange(6).reshape(2, 3), 1)
    array([[2, 1, 0],
           [5, 4, 3]])
    """
    return x.flipped(range(x.ndim) if axis is None else axes_of(axis, x.ndim)).plan()


@copying
def rot90(x: Layout, /, k: Int = 1, axes: Ints = (0, 1)) -> Plan:
    """Turns `k` quarter turns in the plane of two axes, from the first towards the second.

    >>> rs.rot90(np.arange(6).reshape(2, 3))
    array([[2, 5],
           [1, 4],
           [0, 3]])
    """
    turns, plane = integer(k, "k") % 4, axes_of(axes, x.ndim, "axes")
    if len(plane) != 2:
        raise ArgumentError(f"axes must name two axes, got {plane}")
    a, b = plane
    x = x.flipped([(), (b,), (a, b), (a,)][turns])
    if turns % 2:
        x = x.permuted({a: b, b: a}.get(i, i) for i in range(x.ndim))
    return x.plan()


@copying
def roll(x: Layout, /, shift: Ints, axis: Ints | None = None) -> Plan | Lookups:
    """Shifts elements along axes; those that pass the end come back at the start.

    Without `axis`, the elements shift in C order. Shifts of the same axis add up.

    >>> rs.roll(np.arange(6).reshape(2, 3), 1, 1)
    array([[2, 0, 1],
           [5, 3, 4]])
    """
    shifts = integers(shift, "shift")
    if axis is None:
        flat = Layout.dense((x.size,), x.source, x.dtype)
        rolled = product(flat, flat.shape, _rolled(flat, [sum(shifts)]))
        return Plan(x.shape, compose(rolled, {x.source: x.plan()}).boxes)
    axes = [axis_of(i, x.ndim) for i in integers(axis, "axis")]
    count = len(axes) if len(shifts) == 1 else len(shifts)
    if len(axes) not in (1, count):
        raise ArgumentError(f"shift {shifts} and axis {tuple(axes)} differ in length")
    totals = [0] * x.ndim
    for i in range(count):
        totals[axes[i % len(axes)]] += shifts[i % len(shifts)]
    return product_or_tables(x, x.shape, _rolled(x, totals))


def _rolled(x: Layout, shifts: list[int]) -> list[AxisMap]:
    maps = []
    for (n, src), dst, shift in zip(x.axes, dense_strides(x.shape), shifts, strict=True):
        k = shift % (n or 1)
        if k == 0:
            maps.append(kept(n, src, dst))
        elif same(2 * k, n):  # the two halves change places, which needs only one piece
            maps.append(AxisMap([(k * src, 0, ((2, -k * src, k * dst), (k, src, dst)))]))
        else:
            wrapped = ((n - k) * src, 0, ((k, src, dst),))
            maps.append(AxisMap([wrapped, (0, k * dst, ((n - k, src, dst),))]))
    return maps


@copying
def channel_shuffle(x: Layout, /, groups: Int, *, axis: Int = 1) -> Plan:
    """Divides an axis into `groups` and deals them out, one element of each in turn.

    >>> rs.channel_shuffle(np.arange(6).reshape(1, 6), 2)
    array([[0, 3, 1, 4, 2, 5]])
    """
    axis, count = axis_of(axis, x.ndim), integer(groups, "groups", 1)
    length, stride = x.axes[axis]
    if length % count:
        raise ArgumentError(f"groups {count} does not divide axis {axis}, of length {length}")
    axes = x.axes
    axes[axis : axis + 1] = [(length // count, stride), (count, length // count * stride)]
    return x.with_axes(axes).plan(x.shape)
