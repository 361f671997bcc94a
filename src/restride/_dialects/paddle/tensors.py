"""Paddle's attributes, conversions and constants."""

from collections.abc import Callable
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import common, constants, strides
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import CONVERSIONS, DTYPES, dtype_of
from restride._dialects.kinds import Number, OptionalNumber, is_tensor
from restride._dialects.padding import filled_like
from restride._dialects.paddle import memory
from restride._dialects.paddle.base import (
    DIALECT,
    INPUT,
    DType,
    IntList,
    OptionalDType,
    OptionalInt,
    Spread,
    Tensor,
    api,
    both,
)
from restride._dialects.proxy import refuse
from restride._dispatch.arrays import cast, inspect_array
from restride._ops.arguments import axis_of

DIALECT.dtype_names |= {f"paddle.{name}": name for name in DTYPES if not name.startswith("uint")}
DIALECT.constants |= {"paddle.uint8": DTYPES["uint8"], "paddle.newaxis": None}
DIALECT.constants |= {"paddle.nan": float("nan"), "paddle.inf": float("inf")}


class _Shape(list[Any]):
    """`paddle.Size`: a list that can also be joined with tuples, as torch's shapes are."""

    def __add__(self, other: Any) -> "_Shape":
        return _Shape([*self, *other])

    def __radd__(self, other: Any) -> "_Shape":
        return _Shape([*other, *self])

    def __getitem__(self, key: Any) -> Any:
        found = super().__getitem__(key)
        return _Shape(found) if isinstance(key, slice) else found


class _Size(int):
    """`x.size` is the number of elements, and can also be called as torch's method."""

    shape: list[int]

    def __call__(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[axis_of(dim, len(self.shape), "dim")]


def _size(x: Any) -> _Size:
    size = _Size(inspect_array(x).size)
    size.shape = _Shape(shape_of(x))
    return size


_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shape": lambda x: _Shape(shape_of(x)),
    "ndim": rank_of,
    "size": _size,
    "dtype": dtype_of,
    "strides": lambda x: list(strides.strides_of(x, None)),
    "itemsize": lambda x: dtype_of(x).itemsize,
    "place": lambda x: "cpu",
}
for _name, _read in _PROPERTIES.items():
    api(f".{_name}", role="property", means="count()" * (_name == "size"))(_read)

api(".dim", ".ndimension", means="rank()")(rank_of)
api(".element_size")(lambda x: dtype_of(x).itemsize)
api(".is_contiguous")(lambda x: strides.exact_layout(x, "is_contiguous").is_contiguous())
api(".contiguous", spells="contiguous()")(memory.contiguous)
api(".detach", spells="detach()")(common.detach)


@api(".stride")
def stride(x: Tensor, dim: OptionalInt = None) -> Any:
    found = strides.strides_of(x, dim)
    return list(found) if dim is None else found


@api("shape", role="factory", means="shape_tensor()")
def shape(input: Tensor) -> Any:
    return np.array(shape_of(input), np.int64)


@both("numel", role="factory", means="count()")
def numel(x: Tensor, name: Any = None) -> Any:
    return np.array(inspect_array(x).size, np.int64)


@both("clone", aliases=INPUT, spells="copy()")
def clone(x: Tensor, name: Any = None) -> Any:
    return rs.copy(x)


@api("assign", means="copy()")
def assign(x: Tensor) -> Any:
    return rs.copy(x)


@api(".astype", "cast", ".cast", spells="cast(dtype)")
def _cast(x: Tensor, dtype: DType) -> Any:
    return cast(x, dtype)


@api(".type_as", means="cast(dtype=other.dtype)")
def type_as(x: Tensor, other: Tensor) -> Any:
    return cast(x, dtype_of(other))


@api(".to", means="cast(dtype)")
def _to_dtype(x: Tensor, dtype: DType, blocking: Any = None) -> Any:
    return cast(x, dtype)


@api(".to", aliases={"other": "device"})
def to(x: Tensor, device: Any = None, dtype: OptionalDType = None, blocking: Any = None) -> Any:
    if is_tensor(device):
        return type_as(x, device)
    if device is not None and str(device) not in ("cpu", "Place(cpu)"):
        refuse(f"moving a tensor to {device}")
    return cast(x, dtype or dtype_of(x))


api(".cpu", is_layout=False)(lambda x: x)


def _conversion(name: str) -> None:
    @api(f".{name}", means=f"cast(dtype={CONVERSIONS[name]!r})")
    def convert(x: Tensor) -> Any:
        return cast(x, DTYPES[CONVERSIONS[name]])


for _name in CONVERSIONS:
    _conversion(_name)


@api("to_tensor", "tensor", role="factory")
def to_tensor(
    data: Any, dtype: OptionalDType = None, place: Any = None, stop_gradient: Any = True
) -> Any:
    result = constants.tensor(data, dtype)
    return rs.copy(result) if result is data else result


@api("arange", role="factory")
def arange(
    start: Number = 0,
    end: OptionalNumber = None,
    step: Number = 1,
    dtype: OptionalDType = None,
    *,
    name: Any = None,
) -> Any:
    start, end = (0, start) if end is None else (start, end)
    return constants.arange(start, end, step, dtype)


@api(
    "full", role="factory", aliases={"size": "shape"}, means="full(shape, value=fill_value, dtype)"
)
def full(shape: IntList, fill_value: Number, dtype: OptionalDType = None, name: Any = None) -> Any:
    usual = {bool: "bool", complex: "complex128"}.get(type(fill_value), "float32")
    return constants.full(shape, fill_value, dtype or DTYPES[usual])


@api(
    "full_like", role="factory", aliases=INPUT, means="full(shape=x.shape, value=fill_value, dtype)"
)
def full_like(x: Tensor, fill_value: Number, dtype: OptionalDType = None, name: Any = None) -> Any:
    return filled_like(x, shape_of(x), fill_value, dtype)


@api(".new_full", role="factory", means="full(shape=size, value=fill_value, dtype)")
def new_full(x: Tensor, size: IntList, fill_value: Number, *, dtype: OptionalDType = None) -> Any:
    return filled_like(x, size, fill_value, dtype)


def _filled(word: str, value: float) -> None:
    @api(
        word, role="factory", aliases={"size": "shape"}, means=f"full(shape, value={value}, dtype)"
    )
    def new(shape: IntList, dtype: OptionalDType = None, name: Any = None) -> Any:
        return full(shape, value, dtype)

    @api(word, role="factory", means=f"full(shape, value={value}, dtype)")
    def new_spread(*shape: Spread, dtype: OptionalDType = None) -> Any:
        return full(shape, value, dtype)

    @api(
        f"{word}_like",
        role="factory",
        aliases=INPUT,
        means=f"full(shape=x.shape, value={value}, dtype)",
    )
    def like(x: Tensor, dtype: OptionalDType = None, name: Any = None) -> Any:
        return full_like(x, value, dtype)

    @api(f".new_{word}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def method(x: Tensor, size: IntList, *, dtype: OptionalDType = None) -> Any:
        return new_full(x, size, value, dtype=dtype)

    @api(f".new_{word}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def method_spread(x: Tensor, *size: Spread, dtype: OptionalDType = None) -> Any:
        return new_full(x, size, value, dtype=dtype)


_filled("zeros", 0.0)
_filled("ones", 1.0)
