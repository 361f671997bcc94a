"""NumPy's attributes, conversions and constants."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.kinds import Ints, OptionalInts, Text
from restride._dialects.numpy.base import (
    DIALECT,
    Array,
    DType,
    OptionalDType,
    Order,
    api,
    as_array,
    own_strides,
)
from restride._dispatch.arrays import cast, inspect_array
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import axes_of, one_of

_DTYPES = (
    "bool bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 intp "
    "float16 float32 float64 complex64 complex128"
)
DIALECT.constants |= {f"np.{name}": getattr(np, name) for name in _DTYPES.split()}
DIALECT.constants |= {"np.newaxis": None, "np.nan": np.nan, "np.inf": np.inf, "np.s_": np.s_}

_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shape": shape_of,
    "ndim": rank_of,
    "size": lambda a: inspect_array(a).size,
    "dtype": lambda a: inspect_array(a).dtype,
    "itemsize": lambda a: inspect_array(a).dtype.itemsize,
    "nbytes": lambda a: inspect_array(a).size * inspect_array(a).dtype.itemsize,
    "strides": lambda a: own_strides(a, ".strides"),
    "device": lambda a: "cpu",
}
for _name, _read in _PROPERTIES.items():
    api(f".{_name}", role="property", means="count()" * (_name == "size"))(_read)


@api("shape", means="shape(axis=None)")
def shape(a: Array) -> tuple[int, ...]:
    return shape_of(a)


@api("ndim", means="rank()")
def ndim(a: Array) -> int:
    return rank_of(a)


@api("size")
def size(a: Array, axis: OptionalInts = None) -> int:
    if axis is None:
        return inspect_array(a).size
    return math.prod(shape_of(a)[i] for i in axes_of(axis, rank_of(a)))


@api("copy", ".copy", spells="copy()")
def copy(a: Array, order: Order = "K", subok: Any = False) -> Any:
    return rs.copy(a)


@api(".astype", spells="cast(dtype)")
def astype(
    a: Array,
    dtype: DType,
    order: Order = "K",
    casting: Text = "unsafe",
    subok: Any = True,
    copy: Any = True,
) -> Any:
    old = inspect_array(a).dtype
    rule: Any = one_of(casting, "casting", ("no", "equiv", "safe", "same_kind", "unsafe"))
    if not np.can_cast(old, dtype, rule):
        raise ArgumentTypeError(f"casting={casting!r} does not let {old} become {dtype}")
    if dtype.itemsize == 0 or (dtype.kind in "mM" and "[" not in dtype.str):
        dtype = _completed(old, dtype)
    return rs.copy(a) if dtype == old and copy else cast(a, dtype)


def _completed(old: np.dtype[Any], new: np.dtype[Any]) -> np.dtype[Any]:
    """Adds a string's length or a time's unit to `new`, if `old` alone determines it."""
    if old.kind in "SU" and new.kind in "mM":
        raise ArgumentError(f"dtype {new} needs a unit, which would depend on the values")
    return np.empty(0, old).astype(new).dtype


@api("astype", means="cast(dtype)")
def _astype_function(x: Array, dtype: DType, /, *, copy: Any = True, device: Any = None) -> Any:
    return astype(x, dtype, copy=copy)


@api("array", "asarray", role="factory")
def array(object: Any, dtype: OptionalDType = None, *, copy: Any = None) -> Any:
    x = as_array(object)
    return x if dtype is None else astype(x, dtype, copy=False)


@api("ascontiguousarray", means="contiguous()")
def ascontiguousarray(a: Array, dtype: OptionalDType = None) -> Any:
    return rs.copy(common.at_least(array(a, dtype), 1))


@api("full", role="factory", means="full(shape, value=fill_value, dtype)")
def full(shape: Ints, fill_value: Any, dtype: OptionalDType = None) -> Any:
    """The result is one element, broadcast, so that it takes no memory at any size."""
    return rs.broadcast_to(np.array(fill_value, dtype), shape)


@api("full_like", role="factory", means="full(shape=a.shape, value=fill_value, dtype)")
def full_like(
    a: Array,
    fill_value: Any,
    dtype: OptionalDType = None,
    order: Order = "K",
    subok: Any = True,
    shape: OptionalInts = None,
    *,
    device: Any = None,
) -> Any:
    layout = inspect_array(a)
    # A real array, since a traced function may go on to write to it.
    return np.full(layout.shape if shape is None else shape, fill_value, dtype or layout.dtype)


def _filled(name: str, value: int) -> None:
    @api(name, role="factory", means=f"full(shape, value={value}, dtype)")
    def new(shape: Ints, dtype: OptionalDType = None) -> Any:
        return full(shape, getattr(np, name)((), dtype))

    @api(f"{name}_like", role="factory", means=f"full(shape=a.shape, value={value}, dtype)")
    def like(
        a: Array,
        dtype: OptionalDType = None,
        order: Order = "K",
        subok: Any = True,
        shape: OptionalInts = None,
        *,
        device: Any = None,
    ) -> Any:
        layout = inspect_array(a)
        return getattr(np, name)(layout.shape if shape is None else shape, dtype or layout.dtype)


_filled("zeros", 0)
_filled("ones", 1)
