"""Ascend's BatchToSpaceND, SpaceToBatchND and TransData, with shape inference.

In a shape, -1 is an unknown length and [-2] is an unknown rank.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import INT_LIST, Kind, OptionalInt, Tensor, Text
from restride._dialects.table import Dialect
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import integer, integers, is_sequence, one_of, pairs, plain, shown
from restride._ops.formats import FORMATS, default_c0, stored_shape

DIALECT = Dialect("cann", "cann", "cann.Tensor")
api = DIALECT.api

UNKNOWN, UNKNOWN_RANK = -1, [-2]
_RANKS = range(2, 9)
# Each blocked format, and the plain ones that it converts from and to. The first has the axes in
# the order that `to_format` takes.
_PLAIN = {
    "NC1HWC0": ("NCHW", "NHWC"),
    "NDC1HWC0": ("NCDHW", "NDHWC"),
    "FRACTAL_NZ": ("ND",),
    "FRACTAL_Z": ("NCHW", "NHWC", "HWCN"),
}


def _indices(value: Any, name: str) -> Any:
    if is_array(value) and dtype_of(value) not in (np.int32, np.int64):
        raise ArgumentTypeError(f"{name} must be int32 or int64, not {dtype_of(value)}")
    value = plain(value)
    if not is_sequence(value):
        raise ArgumentTypeError(f"{name} must be a tensor or a list, not {shown(value)}")
    return value


def _shape(value: Any, name: str) -> list[int]:
    shape = list(INT_LIST.read(value, name))
    if shape != UNKNOWN_RANK and min(shape, default=0) < UNKNOWN:
        raise ArgumentError(f"{name} {shape} may hold lengths and -1, or be [-2]")
    return shape


_INDICES = Kind("int32 or int64 tensor", _indices)
Indices = Annotated[Any, _INDICES]
OptionalIndices = Annotated[Any, _INDICES.or_none()]
Shape = Annotated[list[int], Kind("shape", _shape)]
OptionalShape = Annotated[list[int] | None, Kind("shape", _shape).or_none()]


@api("BatchToSpaceND")
def batch_to_space_nd(x: Tensor, block_shape: Indices, crops: Indices) -> Any:
    _infer_batch_to_space(list(shape_of(x)), block_shape, crops)
    return rs.batch_to_space_nd(x, block_shape, crops)


@api("SpaceToBatchND")
def space_to_batch_nd(x: Tensor, block_shape: Indices, paddings: Indices) -> Any:
    _infer_space_to_batch(list(shape_of(x)), block_shape, paddings)
    return rs.space_to_batch_nd(x, block_shape, paddings)


def _block_arguments(
    shape: list[int], block_shape: Any, margins: Any, name: str
) -> tuple[Sequence[int], Sequence[tuple[int, int] | None]]:
    """None stands for a tensor known only at run time. With two, any axis may be blocked."""
    rank = _RANKS[-1] if shape == UNKNOWN_RANK else len(shape)
    if rank not in _RANKS:
        raise ArgumentError(f"x must have {_RANKS[0]} to {_RANKS[-1]} axes, not {rank}")
    if block_shape is not None and any(map(is_sequence, block_shape)):
        raise ArgumentError(f"block_shape must have one axis, got {shown(block_shape)}")
    count = next((len(given) for given in (block_shape, margins) if given is not None), rank - 1)
    if not 1 <= count < rank:
        raise ArgumentError(f"block_shape must have 1 to {rank - 1} values, not {count}")
    return (
        [UNKNOWN] * count if block_shape is None else integers(block_shape, "block_shape", 1),
        [None] * count if margins is None else pairs(margins, name, count),
    )


@api("BatchToSpaceND.infer_shape", role="factory")
def _infer_batch_to_space(
    x: Shape, block_shape: OptionalIndices, crops: OptionalIndices
) -> list[int]:
    block, cuts = _block_arguments(x, block_shape, crops, "crops")
    if x == UNKNOWN_RANK:
        return [*x]
    result = [UNKNOWN, *x[1:]]
    if UNKNOWN not in (x[0], *block):
        result[0], left = divmod(x[0], math.prod(block))
        if left:
            raise ArgumentError(f"the batch of {x[0]} is not divisible by block_shape {block}")
    for i, (size, cut) in enumerate(zip(block, cuts, strict=True), 1):
        if cut is None or UNKNOWN in (x[i], size):
            result[i] = UNKNOWN
        elif x[i] * size < sum(cut):
            raise ArgumentError(f"crops {list(cut)} exceed axis {i}, {x[i] * size} once woven")
        else:
            result[i] = x[i] * size - sum(cut)
    return result


@api("SpaceToBatchND.infer_shape", role="factory")
def _infer_space_to_batch(
    x: Shape, block_shape: OptionalIndices, paddings: OptionalIndices
) -> list[int]:
    block, pads = _block_arguments(x, block_shape, paddings, "paddings")
    if x == UNKNOWN_RANK:
        return [*x]
    result = [UNKNOWN if UNKNOWN in (x[0], *block) else x[0] * math.prod(block), *x[1:]]
    for i, (size, pad) in enumerate(zip(block, pads, strict=True), 1):
        if pad is None or UNKNOWN in (x[i], size):
            result[i] = UNKNOWN
        elif (padded := x[i] + sum(pad)) % size:
            raise ArgumentError(
                f"block_shape {block} does not divide axis {i}, of length {padded} with paddings"
            )
        else:
            result[i] = padded // size
    return result


def _conversion(src_format: str, dst_format: str) -> tuple[str, str]:
    """The blocked format and the plain one."""
    for blocked, other in ((dst_format, src_format), (src_format, dst_format)):
        if other in _PLAIN.get(blocked, ()):
            return blocked, other
    known = "; ".join(f"{name} and {' or '.join(others)}" for name, others in _PLAIN.items())
    raise ArgumentError(f"{src_format} does not convert to {dst_format}; the pairs are {known}")


def _order(blocked: str, plain_format: str, rank: int) -> list[int]:
    """The position in a plain format of each axis that `to_format` takes."""
    if plain_format == "ND":
        return list(range(rank))
    if rank != len(plain_format):
        raise ArgumentError(f"format {plain_format} has {len(plain_format)} axes, not {rank}")
    return [plain_format.index(letter) for letter in _PLAIN[blocked][0]]


@api("TransData")
def trans_data(
    src: Tensor,
    src_format: Text,
    dst_format: Text,
    shape: OptionalShape = None,
    *,
    c0: OptionalInt = None,
) -> Any:
    """Leaving a blocked format needs the result's `shape`, since the padding hides it."""
    blocked, plain_format = _conversion(src_format, dst_format)
    block = default_c0(dtype_of(src).itemsize) if c0 is None and blocked == dst_format else c0
    result = _infer_trans_data(list(shape_of(src)), src_format, dst_format, shape, c0=block)
    if blocked == dst_format:
        order = _order(blocked, plain_format, len(shape_of(src)))
        return rs.to_format(_permuted(src, order), blocked, c0=block)
    if shape is None or min(shape) < 0:
        raise ArgumentError(f"leaving {blocked} needs the result's shape, with every length")
    order = _order(blocked, plain_format, len(result))
    plain_array = rs.from_format(src, blocked, [result[i] for i in order])
    back = [order.index(i) for i in range(len(order))]
    return plain_array if back == sorted(back) else rs.copy(rs.permute_dims(plain_array, back))


def _permuted(x: Any, order: list[int]) -> Any:
    return x if order == sorted(order) else rs.permute_dims(x, order)


def _stored(blocked: str, shape: Sequence[int], c0: int) -> list[int]:
    """A stored length is unknown if it changes with the unknown ones. 17 * c0 is more than one
    block of either size, c0 or 16."""
    small, large = (
        stored_shape(blocked, tuple([guess if n == UNKNOWN else n for n in shape]), c0)
        for guess in (1, 17 * c0)
    )
    return _where_equal(small, large)


def _where_equal(one: Sequence[int], other: Sequence[int]) -> list[int]:
    return [a if a == b else UNKNOWN for a, b in zip(one, other, strict=True)]


@api("TransData.infer_shape", role="factory")
def _infer_trans_data(
    src: Shape,
    src_format: Text,
    dst_format: Text,
    shape: OptionalShape = None,
    *,
    c0: OptionalInt = None,
) -> list[int]:
    """C0 is 16 unless it is given or stored; one-byte types have 32."""
    blocked, plain_format = _conversion(src_format, dst_format)
    if blocked == dst_format:
        if src == UNKNOWN_RANK:
            return [*src]
        lengths = [src[i] for i in _order(blocked, plain_format, len(src))]
        result = _stored(blocked, lengths, 16 if c0 is None else integer(c0, "c0", 1))
        return _merged(result, shape, "the result")
    if shape is None or shape == UNKNOWN_RANK:
        if src == UNKNOWN_RANK:
            return [*src]
        shape = [UNKNOWN] * (max(2, len(src) - 2) if plain_format == "ND" else len(plain_format))
    order = _order(blocked, plain_format, len(shape))
    block = integer(c0, "c0", 1) if c0 is not None else src[-1] if src else UNKNOWN
    expected = _stored(blocked, [shape[i] for i in order], max(block, 1))
    if block < 1:  # C0 is unknown, so each length that depends on it is unknown
        expected = _where_equal(expected, _stored(blocked, [shape[i] for i in order], 2**32))
    stored = _merged(expected, src, f"shape {shape} in {blocked}")
    # Axes that the format keeps whole can be read from the stored shape.
    letters, groups = FORMATS[blocked]
    extra = len(stored) - len(groups)
    kept = dict(enumerate(stored[:extra]))
    for length, group in zip(stored[extra:], groups, strict=True):
        if len(group) == 1 and group.islower() and group.upper() not in "".join(groups):
            kept[letters.index(group)] = length
    return [kept.get(order.index(i), length) for i, length in enumerate(shape)]


def _merged(found: list[int], given: list[int] | None, what: str) -> list[int]:
    if given is None or given == UNKNOWN_RANK:
        return found
    if len(found) != len(given) or any(
        a != b and UNKNOWN not in (a, b) for a, b in zip(found, given, strict=True)
    ):
        raise ArgumentError(f"{what} would have shape {found}, not {given}")
    return list(map(max, found, given))


@api("infer_shape", role="factory")
def infer_shape(op: Text, /, *args: Any, **kwargs: Any) -> list[int]:
    """The named operator's arguments, with a shape in place of its data."""
    name = one_of(op, "op", ("BatchToSpaceND", "SpaceToBatchND", "TransData"))
    return DIALECT.apis[f"cann.{name}.infer_shape"](*args, **kwargs)  # type: ignore[no-any-return]
