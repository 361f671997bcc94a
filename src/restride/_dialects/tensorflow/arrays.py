"""TensorFlow's constants, conversions, attributes and indexing."""

import math
from typing import Any, NoReturn

import numpy as np

from restride import _ops as rs
from restride._dialects.common import detach, rank_of, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.graph_ops import DType, OptionalDType, dtype_names
from restride._dialects.indexing import index
from restride._dialects.kinds import Ints, OptionalInts
from restride._dialects.limits import Limit
from restride._dialects.tensorflow.base import DIALECT, Tensor, Vector, api, as_tensor
from restride._dispatch.arrays import cast, is_array
from restride._errors import ArgumentError, ArgumentTypeError, TraceError
from restride._ops.arguments import is_sequence, shown
from restride._ops.picks import select

DIALECT.dtype_names |= dtype_names("tf")
DIALECT.constants["tf.newaxis"] = None
_FLOAT32 = np.dtype(np.float32)

api(".shape", role="property")(shape_of)
api(".ndim", role="property")(rank_of)
api(".dtype", role="property")(dtype_of)


class _Lengths(tuple[int, ...]):
    """What `tf.shape` gives. It is a tensor there, so + and * must not join or repeat it."""

    def __getitem__(self, key: Any) -> Any:
        item = super().__getitem__(key)
        return _Lengths(item) if isinstance(key, slice) else item

    def __add__(self, other: Any) -> NoReturn:
        raise TraceError("arithmetic on a whole tf.shape is not supported; use its items")

    __radd__ = __mul__ = __rmul__ = __add__


@api("shape", means="shape_tensor()")
def shape(input: Tensor, out_type: Any = None, name: Any = None) -> tuple[int, ...]:
    return _Lengths(shape_of(input))


@api("rank", means="rank()")
def rank(input: Tensor, name: Any = None) -> int:
    return rank_of(input)


@api("size", means="count()")
def size(input: Tensor, out_type: Any = None, name: Any = None) -> int:
    return math.prod(shape_of(input))


@api(".__getitem__", limits=[Limit(max_rank=8)], means="select(key)")
def getitem(tensor: Tensor, key: Any, /) -> Any:
    """Basic indexing, or one boolean mask. After the first entry, a bool is an integer."""
    if isinstance(key, bool) or (is_array(key) and dtype_of(key).kind == "b"):
        if isinstance(key, bool) or not rank_of(key):
            raise ArgumentError("a mask needs at least 1 axis")
        return index(tensor, key)
    entries = tuple(key) if isinstance(key, list | tuple) else (key,)
    for entry in entries:
        if is_sequence(entry) or (is_array(entry) and rank_of(entry)):
            raise ArgumentTypeError(f"{shown(entry)} is not an index; use tf.gather")
    later = [int(entry) if isinstance(entry, bool) else entry for entry in entries[1:]]
    return select(tensor, (*entries[:1], *later))


@api("identity", spells="copy()")
def identity(input: Tensor, name: Any = None) -> Any:
    return rs.copy(input)


@api("stop_gradient", spells="detach()")
def stop_gradient(input: Tensor, name: Any = None) -> Any:
    return detach(input)


@api("cast", spells="cast(dtype)")
def _cast(x: Tensor, dtype: DType, name: Any = None) -> Any:
    return cast(x, dtype)


@api("convert_to_tensor", role="factory")
def convert_to_tensor(
    value: Any, dtype: OptionalDType = None, dtype_hint: Any = None, name: Any = None
) -> Any:
    x = as_tensor(value, "value", dtype)
    if dtype is None or dtype == dtype_of(x):
        return x
    if not isinstance(x, np.ndarray):
        raise ArgumentError(f"value has dtype {dtype_of(x)}, not {dtype}; use tf.cast")
    return x.astype(dtype)


@api("constant", role="factory")
def constant(
    value: Any, dtype: OptionalDType = None, shape: OptionalInts = None, name: Any = "Const"
) -> Any:
    x = convert_to_tensor(value, dtype)
    if shape is None:
        return x
    single = math.prod(shape_of(x)) == 1
    return rs.broadcast_to(rs.reshape(x, ()), shape) if single else rs.reshape(x, shape)


@api("fill", role="factory", means="full(shape=dims, value, dtype=None)")
def fill(dims: Vector, value: Tensor, name: Any = None, layout: Any = None) -> Any:
    if rank_of(value):
        raise ArgumentError("value must be a scalar")
    return rs.broadcast_to(value, dims)


def _filled(word: str, number: int) -> None:
    @api(word, role="factory", means=f"full(shape, value={number}, dtype)")
    def new(shape: Ints, dtype: DType = _FLOAT32, name: Any = None, layout: Any = None) -> Any:
        return rs.broadcast_to(np.array(number).astype(dtype), shape)

    @api(f"{word}_like", role="factory", means=f"full(shape=input.shape, value={number}, dtype)")
    def like(
        input: Tensor, dtype: OptionalDType = None, name: Any = None, layout: Any = None
    ) -> Any:
        return new(shape_of(input), dtype_of(input) if dtype is None else dtype)


_filled("zeros", 0)
_filled("ones", 1)
