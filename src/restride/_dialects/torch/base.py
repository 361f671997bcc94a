"""torch's table, and how torch reads arguments."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np

from restride._dialects.common import rank_of
from restride._dialects.dtypes import DTYPES, dtype_of, framework_dtype
from restride._dialects.kinds import NO_OUT, Kind, checked, is_tensor
from restride._dialects.padding import converted_fill
from restride._dialects.table import Dialect, F
from restride._dialects.values import values_of
from restride._dispatch.arrays import inspect_array
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError, OperationError
from restride._ops.arguments import axis_of, integer, shown

DIALECT = Dialect("torch", "torch", "torch.Tensor", {ArgumentError: OperationError})
python_api = DIALECT.api  # for torch's Python functions, which take no NumPy keywords

_NUMPY_NAMES = {"x": "input", "a": "input", "x1": "input", "x2": "other", "axis": "dim"}


def api(*paths: str, **options: Any) -> Callable[[F], F]:
    """torch's argument parser also takes NumPy's names for some parameters."""

    def add(define: F) -> F:
        names = inspect.signature(define).parameters
        aliases = {alias: name for alias, name in _NUMPY_NAMES.items() if name in names}
        return DIALECT.api(*paths, aliases=aliases, **options)(define)

    return add


def both(*names: str, **options: Any) -> Callable[[F], F]:
    """A function that is also a method."""
    return api(*names, *[f".{name}" for name in names], **options)


class BadValueError(ArgumentError):
    """One of the few refusals that are a ValueError in torch."""


class UnsupportedError(OperationError, NotImplementedError):
    """torch has no kernel for these arguments."""


class IndexOrRuntimeError(BoundsError, RuntimeError):
    """torch raises either of the two, depending on which of its checks fails first."""


def dim_of(dim: int, x: Any, name: str = "dim") -> int:
    """For a scalar, dim 0 or -1 is allowed."""
    return axis_of(dim, rank_of(x) or 1, name)


def dims_of(dims: tuple[int, ...], x: Any, name: str = "dims") -> tuple[int, ...]:
    wrapped = tuple([dim_of(dim, x, name) for dim in dims])
    if len(set(wrapped)) != len(wrapped):
        raise ArgumentError(f"{name} {dims} names a dimension twice")
    return wrapped


def _int(value: Any, name: str) -> int:
    if type(value) is not int and is_tensor(value):
        if rank_of(value) or dtype_of(value).kind not in "iu":
            raise ArgumentTypeError(f"{name} must be an integer, not this tensor")
        return int(values_of(value, name))
    return integer(value, name)


def _item(value: Any, name: str) -> int:
    """In a list, any integer tensor of one element will do."""
    if type(value) is not int and is_tensor(value) and inspect_array(value).size == 1:
        value = values_of(value, name).item()
    return _int(value, name)


def _int_list(value: Any, name: str) -> tuple[int, ...]:
    if not isinstance(value, list | tuple):
        given = "a tensor" if is_tensor(value) else shown(value)
        raise ArgumentTypeError(f"{name} must be a tuple of integers, not {given}")
    # Only the first item's type is checked strictly.
    return tuple([int(v) if i and type(v) is bool else _item(v, name) for i, v in enumerate(value)])


def _ints(value: Any, name: str) -> tuple[int, ...]:
    return _int_list(value, name) if isinstance(value, list | tuple) else (_int(value, name),)


def _int_or_list(value: Any, name: str) -> int | tuple[int, ...]:
    return _int_list(value, name) if isinstance(value, list | tuple) else _int(value, name)


def _spread(value: tuple[Any, ...], name: str) -> tuple[int, ...]:
    if not value:
        raise ArgumentTypeError(f"{name} is missing")
    return _int_list(value, name)


_PYTHON_TYPES = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


def _dtype(value: Any, name: str) -> np.dtype[Any]:
    if isinstance(value, type) and value in _PYTHON_TYPES:
        return DTYPES[_PYTHON_TYPES[value]]
    dtype = framework_dtype(value, "torch")
    if dtype is None:
        raise ArgumentTypeError(f"{name} must be a torch dtype, not {shown(value)}")
    return dtype


FORMATS = ("contiguous_format", "preserve_format", "channels_last", "channels_last_3d")


def _format(value: Any, name: str) -> str:
    found = str(value).removeprefix("torch.")
    if found not in FORMATS:
        raise ArgumentTypeError(f"{name} must be a torch memory format, not {shown(value)}")
    return found


_INT, _DTYPE = Kind("int", _int), Kind("dtype", _dtype)
_TENSORS = checked(
    "a list of tensors", lambda v: isinstance(v, list | tuple) and all(map(is_tensor, v))
)

Tensor = Annotated[Any, checked("a tensor", is_tensor)]
Tensors = Annotated[list[Any], _TENSORS]
Int = Annotated[int, _INT]
OptionalInt = Annotated[int | None, _INT.or_none()]
IntList = Annotated[tuple[int, ...], Kind("ints", _int_list)]
Ints = Annotated[tuple[int, ...], Kind("int or ints", _ints)]
OptionalInts = Annotated[tuple[int, ...] | None, Kind("int or ints", _ints).or_none()]
IntOrList = Annotated[int | tuple[int, ...], Kind("int or ints", _int_or_list)]
Spread = Annotated[int, Kind("ints", _spread)]  # for `*shape`, as in x.view(2, 3)
DType = Annotated[np.dtype[Any], _DTYPE]
OptionalDType = Annotated[np.dtype[Any] | None, _DTYPE.or_none()]
Format = Annotated[str | None, Kind("memory format", _format).or_none()]
NoOut = Annotated[None, NO_OUT]


def rounded(value: Any, dtype: np.dtype[Any]) -> Any:
    """A number reaches float16 through float32, and so is rounded twice."""
    is_twice = dtype == np.float16 and type(value) is float and abs(value) < 1e5
    return float(np.float32(value)) if is_twice else value


def fill_for(value: Any, x: Any) -> Any:
    return converted_fill(rounded(value, inspect_array(x).dtype), x)
