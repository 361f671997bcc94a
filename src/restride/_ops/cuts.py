"""Views of parts of one axis."""

from itertools import accumulate, pairwise

from restride._dispatch.operators import cut, view
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import (
    Int,
    Ints,
    axis_of,
    integer,
    integers,
    is_sequence,
    plain,
    shown,
    span_of,
)
from restride._plan.layout import Layout
from restride._plan.limits import check_pieces

__all__ = ["narrow", "split", "tensor_split", "unstack"]


@view
def narrow(x: Layout, /, axis: Int, start: Int, length: Int) -> Layout:
    """Keeps `length` elements of an axis from `start`, which may count from the end.

    >>> rs.narrow(np.arange(6), 0, 2, 3)
    array([2, 3, 4])
    """
    axis = axis_of(axis, x.ndim)
    first, count, total = integer(start, "start"), integer(length, "length", 0), x.shape[axis]
    if not -total <= first <= total:
        raise BoundsError(f"start {first} is outside axis {axis}, of length {total}")
    first += total if first < 0 else 0
    if first + count > total:
        raise ArgumentError(f"start {start} and length {count} pass the end of axis {axis}")
    return x.sliced(axis, first, count)


@cut
def tensor_split(
    x: Layout,
    /,
    sections_or_indices: Ints | None = None,
    axis: Int = 0,
    *,
    sections: Int | None = None,
    indices: Ints | None = None,
) -> list[Layout]:
    """Cuts an axis into a number of sections, or at indices.

    Sections differ in length by at most one, the longer first. Indices act as Python slices:
    `[i, j]` gives `x[:i]`, `x[i:j]` and `x[j:]`.

    >>> rs.tensor_split(np.arange(7), 3)
    (array([0, 1, 2]), array([3, 4]), array([5, 6]))
    >>> rs.tensor_split(np.arange(7), indices=[1, -2])
    (array([0]), array([1, 2, 3, 4]), array([5, 6]))
    """
    given = [v for v in (sections_or_indices, sections, indices) if v is not None]
    if len(given) != 1:
        raise ArgumentTypeError("give exactly one of sections_or_indices, sections and indices")
    value = plain(given[0])
    if indices is not None and not is_sequence(value):
        raise ArgumentTypeError(f"indices must be a sequence, not {shown(indices)}")
    axis = axis_of(axis, x.ndim)
    total = x.shape[axis]
    if sections is None and is_sequence(value):
        check_pieces(len(value) + 1)
        bounds = [0, *integers(value, "indices"), total]
    else:
        count = integer(value, "sections", 1)
        check_pieces(count)
        size, longer = divmod(total, count)
        bounds = [i * size + min(i, longer) for i in range(count + 1)]
    return _between(x, axis, bounds)


@cut
def split(
    x: Layout, /, *, size: Int | None = None, sizes: Ints | None = None, axis: Int = 0
) -> list[Layout]:
    """Cuts an axis into pieces of one `size`, the last perhaps shorter, or of the given `sizes`.

    `sizes` must add up to the axis; one of them may be -1, and takes what is left.

    >>> rs.split(np.arange(5), size=2)
    (array([0, 1]), array([2, 3]), array([4]))
    >>> rs.split(np.arange(5), sizes=[1, -1])
    (array([0]), array([1, 2, 3, 4]))
    """
    if (size is None) == (sizes is None):
        raise ArgumentTypeError("give exactly one of size and sizes")
    axis = axis_of(axis, x.ndim)
    total = x.shape[axis]
    if size is not None:
        step = integer(size, "size", 1 if total else 0) or 1
        check_pieces(-(-total // step))
        return _between(x, axis, [*range(0, total or 1, step), total])
    if not is_sequence(plain(sizes)):
        raise ArgumentTypeError(f"sizes must be a sequence, not {shown(sizes)}")
    lengths = list(integers(sizes, "sizes", -1))
    check_pieces(len(lengths))
    if lengths.count(-1) == 1:
        lengths[lengths.index(-1)] = total - sum(lengths) - 1
    if sum(lengths) != total or min(lengths, default=0) < 0:
        raise ArgumentError(f"sizes {shown(sizes)} do not add up to {total}, axis {axis}'s length")
    return _between(x, axis, [0, *accumulate(lengths)])


@cut
def unstack(x: Layout, /, axis: Int = 0) -> list[Layout]:
    """Takes an axis apart: one piece for each of its indices, without that axis.

    >>> rs.unstack(np.arange(6).reshape(2, 3), 1)
    (array([0, 3]), array([1, 4]), array([2, 5]))
    """
    axis = axis_of(axis, x.ndim)
    axes = x.axes
    count, stride = axes.pop(axis)
    check_pieces(count)
    return [x.with_axes(axes, i * stride) for i in range(count)]


def _between(x: Layout, axis: int, bounds: list[int]) -> list[Layout]:
    return [x.sliced(axis, *span_of(slice(*ends), x.shape[axis])) for ends in pairwise(bounds)]
