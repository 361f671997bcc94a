"""Moving blocks of space into the batch or the channels, and back."""

import math
from typing import Any

from restride._dispatch.operators import copying
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import (
    Int,
    Ints,
    Pairs,
    axis_integers,
    integer,
    is_sequence,
    one_of,
    pairs,
    plain,
    shown,
)
from restride._plan.box import Plan, dense_strides
from restride._plan.layout import Layout
from restride._plan.separable import blocked, kept, merged, product

__all__ = ["batch_to_space_nd", "depth_to_space", "space_to_batch_nd", "space_to_depth"]


@copying
def batch_to_space_nd(x: Layout, /, block_shape: Ints, crops: Pairs | None = None) -> Plan:
    """Weaves groups of the batch into the M axes after it, then crops those by `crops[M, 2]`.

    The semantics are TensorFlow's: the batch is (position in the block, image), position slowest.
    Any further axes are carried along.

    >>> rs.batch_to_space_nd(np.array([[1, 3, 5], [2, 4, 6]]), [2], [[0, 1]])
    array([[1, 2, 3, 4, 5]])
    """
    block, cuts = _block_arguments(x, block_shape, crops, "crops")
    batch, left = divmod(x.shape[0], math.prod(block))
    if left:
        raise ArgumentError(f"the batch of {x.shape[0]} is not divisible by block_shape {block}")
    lengths = [batch, *x.shape[1:]]
    for i, (size, cut) in enumerate(zip(block, cuts, strict=True), 1):
        lengths[i] = x.shape[i] * size - sum(cut)
        if lengths[i] < 0:
            raise ArgumentError(
                f"crops {list(cut)} exceed axis {i}, {x.shape[i] * size} once woven"
            )
    dst, within = dense_strides(lengths), dense_strides((*block, batch))
    maps = [kept(*axis) for axis in zip(lengths, x.strides, dst, strict=True)]
    for i, (size, (start, _)) in enumerate(zip(block, cuts, strict=True), 1):
        steps = (x.strides[i], within[i - 1] * x.strides[0])
        maps[i] = merged(start, start + lengths[i], size, steps, dst[i])
    return product(x, tuple(lengths), maps)


@copying
def space_to_batch_nd(x: Layout, /, block_shape: Ints, paddings: Pairs | None = None) -> Plan:
    """Pads the M axes after the batch with zeros by `paddings[M, 2]`, then moves each position of
    a block into the batch. It undoes `batch_to_space_nd`.

    >>> rs.space_to_batch_nd(np.array([[1, 2, 3, 4, 5]]), [2], [[0, 1]])
    array([[1, 3, 5],
           [2, 4, 0]])
    """
    block, pads = _block_arguments(x, block_shape, paddings, "paddings")
    lengths = list(x.shape)
    for i, (size, pad) in enumerate(zip(block, pads, strict=True), 1):
        lengths[i], left = divmod(x.shape[i] + sum(pad), size)
        if left:
            raise ArgumentError(
                f"block_shape {block} does not divide axis {i}, "
                f"of length {x.shape[i] + sum(pad)} with paddings"
            )
    steps = dense_strides((*block, *lengths))
    dst = steps[len(block) :]
    maps = [kept(*axis) for axis in zip(x.shape, x.strides, dst, strict=True)]
    for i, (size, pad) in enumerate(zip(block, pads, strict=True), 1):
        maps[i] = blocked(x.shape[i], x.strides[i], pad, size, (dst[i], steps[i - 1]))
    return product(x, (lengths[0] * math.prod(block), *lengths[1:]), maps)


def _block_arguments(
    x: Layout, block_shape: Any, margins: Any, name: str
) -> tuple[tuple[int, ...], list[tuple[int, int]]]:
    values = plain(block_shape)
    if not is_sequence(values):
        raise ArgumentTypeError(f"block_shape must be a sequence, not {shown(block_shape)}")
    if any(map(is_sequence, values)):
        raise ArgumentError(f"block_shape must have one axis, got {shown(values)}")
    block = axis_integers(values, "block_shape", 1)
    if len(block) >= x.ndim:
        raise ArgumentError(f"block_shape {block} needs an input of at least {len(block) + 1} axes")
    return block, [(0, 0)] * len(block) if margins is None else pairs(margins, name, len(block))


@copying
def depth_to_space(x: Layout, /, block: Int, *, order: str, layout: str) -> Plan:
    """Moves channels into blocks of space, `block` long on each spatial axis.

    `order` is "DCR" if the position in the block is the slow part of the channel index, as in
    TensorFlow, or "CRD" if it is the fast part, as in pixel_shuffle. `layout` is "channels_first"
    or "channels_last". Both are required, because frameworks' defaults disagree.

    >>> rs.depth_to_space(np.arange(4).reshape(1, 4, 1, 1), 2, order="CRD", layout="channels_first")
    array([[[[0, 1],
             [2, 3]]]])
    """
    size, axis, spatial = _depth_arguments(x, block, order, layout)
    length, stride = x.axes[axis]
    channels, left = divmod(length, size ** len(spatial))
    if left:
        raise ArgumentError(
            f"the {length} channels are not divisible by block {size} ** {len(spatial)}"
        )
    cell = (size,) * len(spatial)
    if order == "DCR":
        *inner, outer = dense_strides((*cell, channels))
    else:
        outer, *inner = dense_strides((channels, *cell))
    groups = [[pair] for pair in x.axes]
    groups[axis] = [(channels, outer * stride)]
    for i, step in zip(spatial, inner, strict=True):
        groups[i].append((size, step * stride))
    return _merge_groups(x, groups)


@copying
def space_to_depth(x: Layout, /, block: Int, *, order: str, layout: str) -> Plan:
    """Moves blocks of space into the channels. It undoes `depth_to_space`, with the same options.

    >>> rs.space_to_depth(np.arange(4).reshape(1, 2, 2, 1), 2, order="DCR", layout="channels_last")
    array([[[[0, 1, 2, 3]]]])
    """
    size, axis, spatial = _depth_arguments(x, block, order, layout)
    groups = [[pair] for pair in x.axes]
    for i in spatial:
        if x.shape[i] % size:
            raise ArgumentError(f"block {size} does not divide axis {i}, of length {x.shape[i]}")
        groups[i] = [(x.shape[i] // size, x.strides[i] * size)]
    cell = [(size, x.strides[i]) for i in spatial]
    groups[axis] = cell + groups[axis] if order == "DCR" else groups[axis] + cell
    return _merge_groups(x, groups)


def _depth_arguments(x: Layout, block: Any, order: Any, layout: Any) -> tuple[int, int, range]:
    """The block's size, the channel axis and the spatial axes."""
    size = integer(block, "block", 1)
    one_of(order, "order", ("DCR", "CRD"))
    first = one_of(layout, "layout", ("channels_first", "channels_last")) == "channels_first"
    if x.ndim < 3:
        raise ArgumentError("the input needs a batch, channels and at least one spatial axis")
    return (size, 1, range(2, x.ndim)) if first else (size, x.ndim - 1, range(1, x.ndim - 1))


def _merge_groups(x: Layout, groups: list[list[tuple[int, int]]]) -> Plan:
    """Each group of (length, stride) pairs becomes one axis of the result."""
    shape = tuple(math.prod(length for length, _ in group) for group in groups)
    return x.with_axes(pair for group in groups for pair in group).plan(shape)
