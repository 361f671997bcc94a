"""The kinds of parameter. A kind tells overloads apart, and reads its argument."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from restride._dialects.values import values_of
from restride._dispatch.arrays import inspect_array, is_array
from restride._errors import ArgumentTypeError, TraceError
from restride._ops.arguments import integer, integers, is_sequence, plain, shown


@dataclass(frozen=True)
class Kind:
    """`read(value, name)` gives the value to use, or raises ArgumentTypeError."""

    label: str  # the type's name on a mapping page
    read: Callable[[Any, str], Any]

    def or_none(self) -> "Kind":
        return Kind(f"{self.label} or None", lambda v, name: v if v is None else self.read(v, name))


def checked(label: str, accepts: Callable[[Any], bool]) -> Kind:
    """A kind that leaves its argument as it is."""

    def read(value: Any, name: str) -> Any:
        if not accepts(value):
            raise ArgumentTypeError(f"{name} must be {label}, not {shown(value)}")
        return value

    return Kind(label, read)


def _int_list(value: Any, name: str) -> tuple[int, ...]:
    if not is_sequence(plain(value)):
        raise ArgumentTypeError(f"{name} must be a sequence of integers, not {shown(value)}")
    return integers(value, name)


def _nothing(value: Any, name: str) -> None:
    if value is not None:
        raise TraceError(
            f"{name}= is an in-place write; use the result, or a fused function's out="
        )


def is_tensor(value: Any) -> bool:
    """A NumPy scalar is not one: the other frameworks treat it as a number."""
    return is_array(value) and not isinstance(value, np.generic)


def _number(value: Any, name: str) -> Any:
    if is_tensor(value) and not inspect_array(value).ndim:
        value = values_of(value, name)[()]
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, numbers.Number):
        raise ArgumentTypeError(f"{name} must be a number, not {shown(value)}")
    return value


NUMBER = Kind("number", _number)
NO_OUT = Kind("None", _nothing)
TENSOR = checked("a tensor", is_array)
TENSORS = checked("a list of tensors", lambda v: is_sequence(v) and all(map(is_array, v)))
INT = Kind("int", integer)
INTS = Kind("int or ints", integers)
INT_LIST = Kind("ints", _int_list)
TEXT = checked("a string", lambda value: isinstance(value, str))

Tensor = Annotated[Any, TENSOR]
Tensors = Annotated[list[Any], TENSORS]
Int = Annotated[int, INT]
OptionalInt = Annotated[int | None, INT.or_none()]
Ints = Annotated[tuple[int, ...], INTS]
OptionalInts = Annotated[tuple[int, ...] | None, INTS.or_none()]
IntList = Annotated[tuple[int, ...], INT_LIST]
Text = Annotated[str, TEXT]
Number = Annotated[Any, NUMBER]
OptionalNumber = Annotated[Any, NUMBER.or_none()]
