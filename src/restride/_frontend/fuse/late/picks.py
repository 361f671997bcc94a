"""Reading through indices that arrive with the call. A step does not depend on their values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restride._frontend.fuse.late import indexing, lowering
from restride._frontend.fuse.late.arrays import Arrays, Declined, order_of
from restride._frontend.fuse.late.miniatures import enlarged, miniature
from restride._frontend.fuse.late.steps import Step, byte_reach
from restride._plan.computed import Computed, Read
from restride._plan.formula import Operand, Pick


class Picking(NamedTuple):
    """One function that picks."""

    # From the call's arguments: the array, the indices and the axis. Raises TypeError for others.
    read: Callable[..., tuple[Any, Any, Any]]
    run: Callable[[Any, Any, int], Any]  # the library's call, on those three
    library: str | None
    negative: bool = True  # whether an index may count from the end
    # "take" puts the indices' axes in the picked one's place. "along" broadcasts them against the
    # array's other axes. "gather" reads only as much of those as the indices cover.
    kind: str = "take"


PICKINGS: dict[int, Picking] = {}  # by the function's id


@dataclass(eq=False, slots=True, kw_only=True)
class Picked(Step):
    length: int  # of the picked axis


def _by_key(x: Any, indices: Any, axis: int) -> Any:
    return x[(slice(None),) * axis + (indices,)]


def _taken(a: Any, /, indices: Any, axis: Any) -> tuple[Any, Any, Any]:
    return a, indices, axis


BY_KEY = Picking(_taken, _by_key, None)
PICKINGS[id(np.take)] = PICKINGS[id(np.ndarray.take)] = Picking(_taken, np.take, "numpy")
PICKINGS[id(np.take_along_axis)] = Picking(_taken, np.take_along_axis, "numpy", kind="along")


def step_for(arrays: Arrays, picking: Picking, x: Any, indices: Any, axis: Any) -> Picked:
    if type(axis) is not int:
        raise Declined("its axis is not a plain integer")
    key = (picking, arrays.describe(x), arrays.describe(indices), axis)
    step = lowering.find(key)
    if step is None:
        try:
            step = _lower(arrays, picking, x, indices, axis)
        except Declined as reason:
            step = str(reason)
        except Exception as error:  # the library will raise its own
            step = f"restride cannot plan it ({error})"
        lowering.remember(key, step)
    if not isinstance(step, Picked):
        raise Declined(step)
    (values,) = arrays.library.hosts([indices])
    if values.min() < -step.length * picking.negative or values.max() >= step.length:
        raise Declined("an index lies outside its axis")
    return step


def _lower(arrays: Arrays, picking: Picking, array: Any, given: Any, axis: int) -> Picked:
    library, x, indices = arrays.library, arrays.layout(array), arrays.layout(given)
    if indices.dtype not in (np.dtype(np.int32), np.dtype(np.int64)) or not indices.ndim:
        raise Declined("its indices are not an array of int32 or int64")
    if not x.size or not indices.size:
        raise Declined("an array is empty")
    axis = range(x.ndim)[axis]
    length, step = x.axes[axis]
    before, after = x.axes[:axis], x.axes[axis + 1 :]
    rest = x.with_axes(
        [*before, *[(1, 0)] * (indices.ndim if picking.kind == "take" else 1), *after]
    )
    where = indices
    if picking.kind == "take":
        where = indices.with_axes([*[(1, 0)] * len(before), *indices.axes, *[(1, 0)] * len(after)])
    if where.ndim != rest.ndim:
        raise Declined("its indices have another rank")
    if picking.kind == "gather":
        if any(
            n > m for i, (n, m) in enumerate(zip(where.shape, x.shape, strict=True)) if i != axis
        ):
            raise Declined("its indices are larger than the array")
        rest = rest._replace(shape=where.shape)
    shape = np.broadcast_shapes(rest.shape, where.shape)
    result = picking.run(miniature(library, x), miniature(library, indices), axis)
    strides, dtype = enlarged(library, result, shape)
    order = order_of(strides)
    operands = [Operand(0, dtype, Pick(1, length, step)), Operand(1, indices.dtype)]
    steps = [indexing.broadcast_steps(each, shape) for each in (rest, where)]
    reads = [Read(y, 0, tuple([s[i] for i in order])) for y, s in zip(operands, steps, strict=True)]
    work = Computed.whole(tuple([shape[i] for i in order]), reads, (), warns=False)
    reaches = [byte_reach(y.axes, y.dtype) for y in (x, indices)]
    return Picked(
        work, dtype, reaches, shape, strides, dtypes=[dtype, indices.dtype], length=length
    )
