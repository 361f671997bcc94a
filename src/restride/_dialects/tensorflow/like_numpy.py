"""`tf.experimental.numpy`: NumPy's functions, with other rules for cuts and fewer checks."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Int, Ints
from restride._dialects.numpy import views as numpy
from restride._dialects.numpy.base import Array, Arrays
from restride._dialects.table import Trap
from restride._dialects.tensorflow.base import api
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, AxisError, BoundsError
from restride._ops.arguments import axis_of, integers, is_sequence, plain
from restride._support.language import Phrase

_TNP = "experimental.numpy."
_KEEP_INDEX_ERRORS = {AxisError: AxisError, BoundsError: BoundsError}


def _one_axis_twice(a: Mapping[str, Any]) -> bool:
    return len(a["axes"]) == 2 and (a["axes"][0] - a["axes"][1]) % (rank_of(a["m"]) or 1) == 0


_SAME_AXIS = Trap(
    Phrase(
        "One axis given twice is accepted and flipped; NumPy, which it mirrors, refuses.",
        "同一个轴给出两次时不会报错，而是沿该轴翻转；它所仿照的 NumPy 会报错。",
    ),
    Phrase("both of `axes` are the same axis", "`axes` 的两项是同一个轴"),
    "tf.experimental.numpy.rot90(x, 1, (1, -1))",
    {"x": (3, 2)},
    _one_axis_twice,
)
_SAME_PLACE = Trap(
    Phrase(
        "A destination given twice may be accepted; NumPy, which it mirrors, refuses.",
        "目标位置重复时可能不会报错；它所仿照的 NumPy 会报错。",
    ),
    Phrase("two of `destination` are the same axis", "`destination` 中有两项是同一个轴"),
    "tf.experimental.numpy.moveaxis(x, [0, 1], [0, 0])",
    {"x": (1, 2, 3)},
    lambda a: len({i % (rank_of(a["a"]) or 1) for i in a["destination"]}) < len(a["destination"]),
)
_VECTOR = Trap(
    Phrase(
        "A vector is accepted; NumPy, which it mirrors, refuses.",
        "接受一维输入；它所仿照的 NumPy 会报错。",
    ),
    Phrase("the input has one axis", "输入只有一个轴"),
    "tf.experimental.numpy.vsplit(x, 2)",
    {"x": (4,)},
    lambda a: rank_of(a["ary"]) == 1,
)


@api(_TNP + "diagonal", means="diagonal(offset, axis1, axis2)")
def diagonal(a: Array, offset: Int = 0, axis1: Int = 0, axis2: Int = 1) -> Any:
    return rs.diagonal(a, offset, axis1, axis2)


@api(_TNP + "moveaxis", traps=[_SAME_PLACE], means="moveaxis(source, destination)")
def moveaxis(a: Array, source: Ints, destination: Ints) -> Any:
    return rs.moveaxis(a, source, destination)


@api(_TNP + "swapaxes", means="swapaxes(axis1, axis2)")
def swapaxes(a: Array, axis1: Int, axis2: Int) -> Any:
    return rs.swapaxes(a, axis1, axis2)


@api(_TNP + "rot90", traps=[_SAME_AXIS], means="rot90(k, axes)")
def rot90(m: Array, k: Int = 1, axes: Ints = (0, 1)) -> Any:
    return rs.rot90(m, k, axes)


@api(
    _TNP + "split",
    refusals=_KEEP_INDEX_ERRORS,
    means="split_evenly(count=indices_or_sections, axis)"
    " | cut_at(indices=indices_or_sections, axis)",
)
def split(ary: Array, indices_or_sections: Any, axis: Int = 0) -> list[Any]:
    """The indices are turned into sizes, so they must not decrease."""
    if is_sequence(plain(indices_or_sections)):
        cuts = integers(indices_or_sections, "indices_or_sections")
        axis_of(axis, rank_of(ary))
        if any(start > stop for start, stop in pairwise([0, *cuts])):
            raise ArgumentError(f"indices_or_sections {cuts} must rise from 0")
    return numpy.split(ary, indices_or_sections, axis)


@api(_TNP + "hsplit", refusals=_KEEP_INDEX_ERRORS, means="hsplit(cuts=indices_or_sections)")
def hsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    return split(ary, indices_or_sections, int(rank_of(ary) != 1))


@api(
    _TNP + "vsplit",
    refusals=_KEEP_INDEX_ERRORS,
    traps=[_VECTOR],
    means="vsplit(cuts=indices_or_sections)",
)
def vsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    if rank_of(ary) == 1:
        common.require_rank(ary, 2)
    return split(ary, indices_or_sections, 0)


@api(_TNP + "dsplit", refusals=_KEEP_INDEX_ERRORS, means="dsplit(cuts=indices_or_sections)")
def dsplit(ary: Array, indices_or_sections: Any) -> list[Any]:
    return split(ary, indices_or_sections, 2)


def _promoted(arrays: list[Any]) -> list[Any]:
    if not arrays:
        raise BoundsError("tup is empty; it needs at least one array")
    dtype = np.result_type(*map(dtype_of, arrays))
    return [cast(x, dtype) for x in arrays]


@api(_TNP + "hstack", refusals=_KEEP_INDEX_ERRORS, means="hstack()")
def hstack(tup: Arrays) -> Any:
    return common.hstack(_promoted(tup))


@api(_TNP + "vstack", means="vstack()")
def vstack(tup: Arrays) -> Any:
    return common.vstack(_promoted(tup))


@api(_TNP + "dstack", means="dstack()")
def dstack(tup: Arrays) -> Any:
    return common.dstack(_promoted(tup))
