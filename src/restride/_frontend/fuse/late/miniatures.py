"""Finding the dtype and the strides of a library's result by running the call on tiny arrays."""

import math
from typing import Any

import numpy as np

from restride._backends.interface import Library
from restride._frontend.fuse.late.arrays import Declined
from restride._plan.box import Shape
from restride._plan.layout import Layout

_MAX_AXES = 12


def miniature(library: Library, x: Layout) -> Any:
    """Zeros with at most two elements on each axis. Their strides have the order of those of `x`,
    and leave gaps where those do."""
    if x.ndim > _MAX_AXES:
        raise Declined("it has too many axes")
    strides, small = [0] * x.ndim, {0: 0}
    end = small_end = 1  # the stride that the next axis has, if there is no gap
    for axis in sorted(range(x.ndim), key=lambda i: (abs(x.strides[i]), x.shape[i])):
        length, stride = x.shape[axis], x.strides[axis]
        if abs(stride) not in small:
            small[abs(stride)] = small_end if stride == end else max(small_end, *small.values()) + 1
        strides[axis] = small[abs(stride)]
        if length > 1 and stride:
            end, small_end = abs(stride) * length, 2 * strides[axis]
    shape, size = tuple([min(length, 2) for length in x.shape]), x.dtype.itemsize
    memory = bytearray((sum(strides) + 1) * size)
    return library.wrap(np.ndarray(shape, x.dtype, memory, 0, [s * size for s in strides]), ())


def enlarged(library: Library, result: Any, shape: Shape) -> tuple[Shape, np.dtype[Any]]:
    """The strides for `shape`, and the dtype, that the library gave a result of miniatures."""
    small, steps, dtype = library.inspect(result)
    if small != tuple([min(length, 2) for length in shape]):
        raise Declined("its shape is not known")
    pairs = list(zip(shape, steps, strict=True))
    return tuple([math.prod([n for n, other in pairs if other < step]) for step in steps]), dtype
