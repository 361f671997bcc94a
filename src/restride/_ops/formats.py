"""The blocked formats of Ascend processors."""

import math
from typing import NamedTuple

from restride._dispatch.operators import copying
from restride._errors import ArgumentError
from restride._ops.arguments import Int, Ints, axis_integers, integer, one_of
from restride._plan.box import Plan, Shape, dense_strides
from restride._plan.layout import Layout
from restride._plan.separable import blocked, kept, merged, product

__all__ = ["from_format", "to_format"]

N0 = 16


class _StorageFormat(NamedTuple):
    plain: str  # a letter for each plain axis; "*" for any leading axes
    stored: tuple[str, ...]  # the parts of each stored axis; C and N are c // C0 and n // 16


FORMATS = {
    "NC1HWC0": _StorageFormat("nchw", ("n", "C", "h", "w", "c")),
    "NDC1HWC0": _StorageFormat("ncdhw", ("n", "d", "C", "h", "w", "c")),
    "FRACTAL_NZ": _StorageFormat("*nc", ("C", "N", "n", "c")),
    "FRACTAL_Z": _StorageFormat("nchw", ("Chw", "N", "n", "c")),
}


class _Blocking(NamedTuple):
    """A format applied to one plain shape."""

    names: list[str]  # of the plain axes
    blocks: dict[str, int]  # of those that are split
    groups: list[list[str]]  # the parts of each stored axis
    lengths: dict[str, int]  # of each part

    @property
    def shape(self) -> Shape:
        return tuple(math.prod(self.lengths[part] for part in group) for group in self.groups)

    def steps(self, strides: Shape) -> dict[str, int]:
        """The step of each part, given the stored array's strides."""
        steps: dict[str, int] = {}
        for group, stride in zip(self.groups, strides, strict=True):
            inner = dense_strides([self.lengths[part] for part in group])
            steps |= {part: step * stride for part, step in zip(group, inner, strict=True)}
        return steps


def _blocking(name: str, shape: Shape, c0: int) -> _Blocking:
    plain, stored = FORMATS[one_of(name, "format", list(FORMATS))]
    letters = plain.lstrip("*")
    extra = len(shape) - len(letters)
    if extra < 0 or (extra and plain == letters):
        wanted = ", ".join(plain.upper()).replace("*", "...")
        raise ArgumentError(f"format {name} holds arrays of shape ({wanted}), not {shape}")
    leading = [str(i) for i in range(extra)]
    names = [*leading, *letters]
    blocks = {"c": c0, "n": N0} if "N" in stored else {"c": c0}
    lengths = dict(zip(names, shape, strict=True))
    for axis, size in blocks.items():
        lengths[axis.upper()], lengths[axis] = -(-lengths[axis] // size), size
    return _Blocking(names, blocks, [[i] for i in leading] + list(map(list, stored)), lengths)


def default_c0(itemsize: int) -> int:
    return 32 if itemsize == 1 else 16


def stored_shape(format: str, shape: Shape, c0: int) -> Shape:
    return _blocking(format, shape, c0).shape


@copying
def to_format(x: Layout, /, format: str, *, c0: Int | None = None) -> Plan:
    """Stores an array in a blocked format, padded with zeros.

    With c = c1 * C0 + c0 and n = n1 * 16 + n0:

    - NC1HWC0: y[n, c1, h, w, c0] = x[n, c, h, w]
    - NDC1HWC0: y[n, d, c1, h, w, c0] = x[n, c, d, h, w]
    - FRACTAL_NZ: y[..., c1, n1, n0, c0] = x[..., n, c]
    - FRACTAL_Z: y[(c1 * H + h) * W + w, n1, n0, c0] = x[n, c, h, w]

    C0 defaults to 32 for one-byte types, and to 16 for the others.

    >>> rs.to_format(np.arange(1, 7).reshape(1, 3, 1, 2), "NC1HWC0", c0=4)
    array([[[[[1, 3, 5, 0],
              [2, 4, 6, 0]]]]])
    """
    size = default_c0(x.dtype.itemsize) if c0 is None else integer(c0, "c0", 1)
    blocking = _blocking(format, x.shape, size)
    dst, maps = blocking.steps(dense_strides(blocking.shape)), []
    for name, (length, src) in zip(blocking.names, x.axes, strict=True):
        if block := blocking.blocks.get(name):
            steps = (dst[name.upper()], dst[name])
            maps.append(blocked(length, src, (0, -length % block), block, steps))
        else:
            maps.append(kept(length, src, dst[name]))
    return product(x, blocking.shape, maps)


@copying
def from_format(x: Layout, /, format: str, shape: Ints) -> Plan:
    """Reads an array of `shape` back from a blocked format. C0 is the input's last axis.

    >>> rs.from_format(np.array([[[[[1, 3, 5, 0], [2, 4, 6, 0]]]]]), "NC1HWC0", (1, 3, 1, 2))
    array([[[[1, 2]],
    <BLANKLINE>
            [[3, 4]],
    <BLANKLINE>
            [[5, 6]]]])
    """
    target = axis_integers(shape, "shape", 0)
    blocking = _blocking(format, target, max((1, *x.shape[-1:])))
    if blocking.shape != x.shape:
        raise ArgumentError(
            f"shape {target} in format {format} would be stored as {blocking.shape}"
        )
    src, maps = blocking.steps(x.strides), []
    for name, length, dst in zip(blocking.names, target, dense_strides(target), strict=True):
        if block := blocking.blocks.get(name):
            maps.append(merged(0, length, block, (src[name.upper()], src[name]), dst))
        else:
            maps.append(kept(length, src[name], dst))
    return product(x, target, maps)
