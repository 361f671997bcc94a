"""Paddle's table, and how Paddle reads arguments."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from restride._dialects.common import rank_of, require_one_dtype
from restride._dialects.dtypes import DTYPES, framework_dtype
from restride._dialects.kinds import NO_OUT, Kind, is_tensor
from restride._dialects.limits import Limit
from restride._dialects.table import Dialect, F
from restride._dialects.values import values_of
from restride._dispatch.arrays import inspect_array
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import integer, shown

DIALECT = Dialect(
    "paddle",
    "paddle",
    "paddle.Tensor",
    limits=[Limit("uint16 uint32 uint64", max_rank=9)],
    sequence=list,
)
api = DIALECT.api

# torch's keywords, which many functions take as well as their own.
INPUT = {"input": "x"}
INPUT_DIM = {"input": "x", "dim": "axis"}


def both(*names: str, **options: Any) -> Callable[[F], F]:
    """A function that is also a method."""
    return api(*names, *[f".{name}" for name in names], **options)


def _tensor(value: Any, name: str) -> Any:
    if not is_tensor(value):
        raise ArgumentError(f"{name} must be a tensor, not {shown(value)}")
    return value


def _tensors(value: Any, name: str) -> list[Any]:
    if not isinstance(value, list | tuple) or not value or not all(map(is_tensor, value)):
        given = "one tensor" if is_tensor(value) else shown(value)
        raise ArgumentError(f"{name} must be a list of at least one tensor, not {given}")
    require_one_dtype(value, ArgumentError)
    return list(value)


def _item(value: Any, name: str) -> int:
    if type(value) is not int and is_tensor(value):
        if inspect_array(value).size != 1:
            raise ArgumentTypeError(f"{name} takes integers, not a tensor of several")
        value = values_of(value, name).item()
    return integer(value, name)


def _int(value: Any, name: str) -> int:
    return int(value) if isinstance(value, bool) else _item(value, name)


def read_int_list(value: Any, name: str) -> tuple[int, ...]:
    if is_tensor(value) and rank_of(value):
        value = values_of(value, name).tolist()
    if not isinstance(value, list | tuple):
        # A lone integer may yet suit another signature.
        refusal = ArgumentTypeError if hasattr(value, "__index__") else ArgumentError
        raise refusal(f"{name} must be a list of integers, not {shown(value)}")
    return tuple([_item(item, name) for item in value])


def _ints(value: Any, name: str) -> tuple[int, ...]:
    if isinstance(value, list | tuple) or (is_tensor(value) and rank_of(value)):
        return read_int_list(value, name)
    return (_item(value, name),)


def _int_or_list(value: Any, name: str) -> int | tuple[int, ...]:
    return _int(value, name) if isinstance(value, int) else read_int_list(value, name)


def _spread(value: tuple[Any, ...], name: str) -> tuple[int, ...]:
    if not value:
        raise ArgumentTypeError(f"{name} is missing")
    return read_int_list(value, name)


def _dtype(value: Any, name: str) -> np.dtype[Any]:
    if isinstance(value, type) and issubclass(value, np.generic):
        value = value.__name__
    dtype = DTYPES.get(value) if isinstance(value, str) else framework_dtype(value, "paddle")
    if dtype is None:
        raise ArgumentTypeError(f"{name} must be a Paddle dtype, not {shown(value)}")
    return DTYPES["bfloat16"] if dtype == np.uint16 else dtype  # Paddle's other name for it


_INT, _INTS, _INT_LIST = Kind("int", _int), Kind("int or ints", _ints), Kind("ints", read_int_list)
_DTYPE = Kind("dtype", _dtype)

Tensor = Annotated[Any, Kind("a tensor", _tensor)]
Tensors = Annotated[list[Any], Kind("a list of tensors", _tensors)]
Int = Annotated[int, _INT]
OptionalInt = Annotated[int | None, _INT.or_none()]
IntList = Annotated[tuple[int, ...], _INT_LIST]
OptionalIntList = Annotated[tuple[int, ...] | None, _INT_LIST.or_none()]
Ints = Annotated[tuple[int, ...], _INTS]
OptionalInts = Annotated[tuple[int, ...] | None, _INTS.or_none()]
IntOrList = Annotated[int | tuple[int, ...], Kind("int or ints", _int_or_list)]
Spread = Annotated[int, Kind("ints", _spread)]  # for `*shape`, as in x.reshape(2, 3)
DType = Annotated[np.dtype[Any], _DTYPE]
OptionalDType = Annotated[np.dtype[Any] | None, _DTYPE.or_none()]
NoOut = Annotated[None, NO_OUT]
