"""NumPy's table, and how NumPy reads arguments."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects.common import rank_of
from restride._dialects.kinds import NO_OUT, Kind
from restride._dialects.table import Dialect
from restride._dispatch.arrays import inspect_array, is_array
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError, Error, TraceError
from restride._graph.graph import value_of
from restride._ops.arguments import check_axes, integer, is_sequence, one_of, shown


class _TooLargeError(ArgumentError, OverflowError):
    """A Python integer does not fit the dtype."""


DIALECT = Dialect("numpy", "np", "np.ndarray")
api = DIALECT.api


def as_array(value: Any, name: str = "the input") -> Any:
    """Nested lists and numbers count as arrays."""
    if is_array(value):
        return value
    if _holds_traced(value):
        return rs.stack([as_array(item, name) for item in value])
    try:
        array = np.asarray(value)
    except Error:
        raise
    except ValueError:
        raise ArgumentError(f"{name} has rows of different lengths") from None
    if array.dtype.hasobject:
        raise ArgumentTypeError(f"{name} must be an array, not {shown(value)}")
    return array


def _holds_traced(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_traced, value))
    return value_of(value) is not None


def _arrays(value: Any, name: str) -> list[Any]:
    return [as_array(item, name) for item in _arrays_or_numbers(value, name)]


def _arrays_or_numbers(value: Any, name: str) -> list[Any]:
    if is_array(value) and rank_of(value):
        return list(rs.unstack(value))
    if not isinstance(value, Iterable) or not hasattr(value, "__getitem__") or is_array(value):
        raise ArgumentTypeError(f"{name} must be a sequence of arrays, not {shown(value)}")
    return [x if type(x) in (int, float, complex) else as_array(x, name) for x in value]


@contextmanager
def as_refusals() -> Iterator[None]:
    """What NumPy itself raises becomes the `Error` that is of the same built-in class."""
    try:
        yield
    except Error:
        raise
    except IndexError as error:
        raise BoundsError(str(error)) from None
    except TypeError as error:
        raise ArgumentTypeError(str(error)) from None
    except ValueError as error:
        raise ArgumentError(str(error)) from None
    except OverflowError as error:
        raise _TooLargeError(str(error)) from None


def index_of(value: Any, name: str) -> int:
    """Where NumPy's Python code takes an integer, it takes a bool too."""
    return int(value) if isinstance(value, bool) else integer(value, name)


def _indices(value: Any, name: str) -> tuple[int, ...]:
    value = check_axes(value, name)
    return tuple([index_of(item, name) for item in (value if is_sequence(value) else [value])])


def _order(value: Any, name: str) -> str:
    return one_of(value.upper() if isinstance(value, str) else value or "C", name, "CFAK")


def _dtype(value: Any, name: str) -> np.dtype[Any]:
    try:
        dtype: np.dtype[Any] = np.dtype(value)
    except (TypeError, ValueError, SyntaxError):  # NumPy parses "f4,,i2" as Python
        raise ArgumentTypeError(f"{name} {shown(value)} is not a data type") from None
    return dtype


_INDICES = Kind("int or ints", _indices)
_DTYPE = Kind("dtype", _dtype)

Array = Annotated[Any, Kind("array", as_array)]
Arrays = Annotated[list[Any], Kind("arrays", _arrays)]
ArraysOrNumbers = Annotated[list[Any], Kind("arrays", _arrays_or_numbers)]
Index = Annotated[int, Kind("int", index_of)]
Indices = Annotated[tuple[int, ...], _INDICES]
OptionalIndices = Annotated[tuple[int, ...] | None, _INDICES.or_none()]
Order = Annotated[str, Kind("string", _order)]
DType = Annotated[np.dtype[Any], _DTYPE]
OptionalDType = Annotated[np.dtype[Any] | None, _DTYPE.or_none()]
NoOut = Annotated[None, NO_OUT]


def own_strides(x: Any, need: str) -> tuple[int, ...]:
    """In bytes. The strides of a traced copy are not known, so asking for them is refused."""
    layout, value = inspect_array(x), value_of(x)
    if value is None:
        return tuple(
            getattr(x, "strides", None) or (s * layout.dtype.itemsize for s in layout.strides)
        )
    if not value.exact:
        raise TraceError(f"{need} depends on the strides of an intermediate copy, which has none")
    value.graph.reads_strides = True
    unit = getattr(value.graph.buffers[layout.source].origin, "unit", layout.dtype.itemsize)
    return tuple([stride * unit for stride in layout.strides])
