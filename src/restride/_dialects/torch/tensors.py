"""torch's attributes, conversions and constants."""

from collections.abc import Callable
from typing import Any

from restride import _ops as rs
from restride._dialects import common, constants, strides
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import CONVERSIONS, DTYPES, dtype_of, is_floating
from restride._dialects.kinds import Number
from restride._dialects.padding import filled_like
from restride._dialects.proxy import refuse
from restride._dialects.torch.base import (
    DIALECT,
    FORMATS,
    DType,
    Format,
    IntList,
    OptionalDType,
    OptionalInt,
    Spread,
    Tensor,
    api,
    both,
    rounded,
)
from restride._dispatch.arrays import cast, inspect_array
from restride._errors import ArgumentError, ArgumentTypeError
from restride._graph.graph import value_of
from restride._libraries import library_of
from restride._ops.arguments import axis_of, shown

DIALECT.dtype_names |= {f"torch.{name}": name for name in DTYPES}
DIALECT.dtype_names |= {
    f"torch.{name}": dtype for name, dtype in CONVERSIONS.items() if name not in ("byte", "char")
}
DIALECT.constants |= {f"torch.{name}": name for name in FORMATS}
DIALECT.constants |= {"torch.newaxis": None, "torch.nan": float("nan"), "torch.inf": float("inf")}


def device_of(x: Any) -> str:
    value = value_of(x)
    library = value.graph.library if value else library_of([x])
    return str(getattr(library, "_device", "cpu"))


_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "shape": shape_of,
    "ndim": rank_of,
    "dtype": dtype_of,
    "device": device_of,
    "itemsize": lambda input: dtype_of(input).itemsize,
    "nbytes": lambda input: inspect_array(input).size * dtype_of(input).itemsize,
}
for _name, _read in _PROPERTIES.items():
    api(f".{_name}", role="property")(_read)

api(".dim", ".ndimension", means="rank()")(rank_of)
api(".element_size")(_PROPERTIES["itemsize"])
api("numel", ".numel", ".nelement", means="count()")(lambda input: inspect_array(input).size)
both("is_floating_point")(lambda input: is_floating(dtype_of(input)))
both("is_complex")(lambda input: dtype_of(input).kind == "c")


@api(".size", means="shape(axis=dim)")
def size(input: Tensor, dim: OptionalInt = None) -> Any:
    shape = shape_of(input)
    return shape if dim is None else shape[axis_of(dim, len(shape), "dim")]


@api(".stride")
def stride(input: Tensor, dim: OptionalInt = None) -> Any:
    return strides.strides_of(input, dim)


def _memory_order(x: Any, memory_format: str | None) -> tuple[int, ...] | None:
    """The dimensions from slowest to fastest, if that is not C order."""
    rank = {"channels_last": 4, "channels_last_3d": 5}.get(memory_format or "")
    if rank and rank_of(x) != rank:
        raise ArgumentError(f"{memory_format} needs a tensor of {rank} dimensions")
    return (0, *range(2, rank), 1) if rank else None


@api(".is_contiguous")
def is_contiguous(input: Tensor, *, memory_format: Format = "contiguous_format") -> bool:
    layout = strides.exact_layout(input, "is_contiguous")
    try:
        order = _memory_order(input, memory_format)
    except ArgumentError:
        return False
    return (layout.permuted(order) if order else layout).is_contiguous()


def _laid_out(x: Any, memory_format: str | None, make: Callable[[Any], Any]) -> Any:
    order = _memory_order(x, memory_format)
    return rs.moveaxis(make(rs.permute_dims(x, order)), -1, 1) if order else make(x)


@api(".contiguous", spells="contiguous()")
def contiguous(input: Tensor, *, memory_format: Format = "contiguous_format") -> Any:
    return _laid_out(input, memory_format, strides.contiguous)


@both("clone", spells="copy()")
def clone(input: Tensor, *, memory_format: Format = None) -> Any:
    if memory_format in (None, "preserve_format"):
        return _like(input, rs.copy(input))
    return _laid_out(input, memory_format, lambda x: strides.in_c_order(rs.copy(x)))


def _like(x: Any, copy: Any) -> Any:
    """torch's copy keeps the order of `x`'s strides, so its own are known only for C order."""
    layout = strides.known_layout(x)
    return strides.in_c_order(copy) if layout and layout.is_contiguous() else copy


@both("detach", spells="detach()")
@api(".data", role="property", means="detach()")
def detach(input: Tensor) -> Any:
    return common.detach(input)


@api(".to", spells="cast(dtype)")
def to(
    input: Tensor,
    dtype: DType,
    non_blocking: Any = False,
    copy: Any = False,
    *,
    memory_format: Format = None,
) -> Any:
    result = input if dtype == dtype_of(input) else _like(input, cast(input, dtype))
    if copy and result is input:
        return clone(input, memory_format=memory_format)
    if memory_format in (None, "preserve_format"):
        return result
    # Whether torch copies here depends on a guess from the strides, so this copy's are not known.
    return _laid_out(result, memory_format, rs.copy)


@api(".to", means="cast(dtype=tensor.dtype)")
def _to_tensor(
    input: Tensor,
    tensor: Tensor,
    non_blocking: Any = False,
    copy: Any = False,
    *,
    memory_format: Format = None,
) -> Any:
    device, dtype = device_of(tensor), dtype_of(tensor)
    return _to_device(input, device, dtype, copy=copy, memory_format=memory_format)


@api(".to", means="cast(dtype)")
def _to_device(
    input: Tensor,
    device: Any = None,
    dtype: OptionalDType = None,
    non_blocking: Any = False,
    copy: Any = False,
    *,
    memory_format: Format = None,
) -> Any:
    _stay(input, device)
    return to(input, dtype or dtype_of(input), copy=copy, memory_format=memory_format)


def _stay(x: Any, device: Any) -> None:
    if device is None:
        return
    if not isinstance(device, str | int) and type(device).__name__ != "device":
        raise ArgumentTypeError(f"expected a dtype, a device or a tensor, not {shown(device)}")
    here = device_of(x)
    there = f"cuda:{device}" if isinstance(device, int) else str(device)
    if there not in (here, here.partition(":")[0]):
        refuse(f"moving a tensor from {here} to {there}")


@api(".cpu", is_layout=False)
def cpu(input: Tensor) -> Any:
    return _to_device(input, "cpu")


@api(".type", means="cast(dtype)")
def _type(input: Tensor, dtype: DType, non_blocking: Any = False) -> Any:
    return to(input, dtype)


@api(".type_as", means="cast(dtype=other.dtype)")
def type_as(input: Tensor, other: Tensor) -> Any:
    return _to_tensor(input, other)


def _conversion(name: str) -> None:
    @api(f".{name}", means=f"cast(dtype={CONVERSIONS[name]!r})")
    def convert(input: Tensor, *, memory_format: Format = None) -> Any:
        return to(input, DTYPES[CONVERSIONS[name]], memory_format=memory_format)


for _name in CONVERSIONS:
    _conversion(_name)


@api("tensor", role="factory")
def tensor(data: Any, *, dtype: OptionalDType = None, device: Any = None) -> Any:
    result = constants.tensor(data, dtype)
    return rs.copy(result) if result is data else result


@api("as_tensor", role="factory")
def as_tensor(data: Any, dtype: OptionalDType = None, device: Any = None) -> Any:
    return constants.tensor(data, dtype)


@api("Size", role="factory")
def _size(sizes: IntList = (), /) -> tuple[int, ...]:
    return sizes


@api("arange", role="factory")
def _arange_to(end: Number, *, dtype: OptionalDType = None, device: Any = None) -> Any:
    return arange(0, end, dtype=dtype)


@api("arange", role="factory")
def arange(
    start: Number, end: Number, step: Number = 1, *, dtype: OptionalDType = None, device: Any = None
) -> Any:
    if (end - start) * step < 0:
        raise ArgumentError(f"steps of {step} do not lead from {start} to {end}")
    return constants.arange(start, end, step, dtype)


@api("full", role="factory", means="full(shape=size, value=fill_value, dtype)")
def full(
    size: IntList, fill_value: Number, *, dtype: OptionalDType = None, device: Any = None
) -> Any:
    return constants.full(size, fill_value, dtype or constants.tensor(fill_value, None).dtype)


@api("full_like", role="factory", means="full(shape=input.shape, value=fill_value, dtype)")
def full_like(
    input: Tensor, fill_value: Number, *, dtype: OptionalDType = None, device: Any = None
) -> Any:
    return new_full(input, shape_of(input), fill_value, dtype=dtype, device=device)


@api(".new_full", role="factory", means="full(shape=size, value=fill_value, dtype)")
def new_full(
    input: Tensor,
    size: IntList,
    fill_value: Number,
    *,
    dtype: OptionalDType = None,
    device: Any = None,
) -> Any:
    _stay(input, device)
    value = rounded(fill_value, inspect_array(input).dtype if dtype is None else dtype)
    return filled_like(input, size, value, dtype)


def _filled(name: str, value: float) -> None:
    @api(name, role="factory", means=f"full(shape=size, value={value}, dtype)")
    def new(size: IntList, *, dtype: OptionalDType = None, device: Any = None) -> Any:
        return full(size, value, dtype=dtype)

    @api(name, role="factory", means=f"full(shape=size, value={value}, dtype)")
    def new_spread(*size: Spread, dtype: OptionalDType = None, device: Any = None) -> Any:
        return full(size, value, dtype=dtype)

    @api(f"{name}_like", role="factory", means=f"full(shape=input.shape, value={value}, dtype)")
    def like(input: Tensor, *, dtype: OptionalDType = None, device: Any = None) -> Any:
        return full_like(input, value, dtype=dtype, device=device)

    @api(f".new_{name}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def method(
        input: Tensor, size: IntList, *, dtype: OptionalDType = None, device: Any = None
    ) -> Any:
        return new_full(input, size, value, dtype=dtype, device=device)

    @api(f".new_{name}", role="factory", means=f"full(shape=size, value={value}, dtype)")
    def method_spread(
        input: Tensor, *size: Spread, dtype: OptionalDType = None, device: Any = None
    ) -> Any:
        return new_full(input, size, value, dtype=dtype, device=device)


_filled("zeros", 0.0)
_filled("ones", 1.0)
