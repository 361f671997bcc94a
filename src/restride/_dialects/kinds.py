"""The kinds of parameter. A kind tells overloads apart, and reads its argument."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from restride._eager import is_array
from restride._errors import ArgumentTypeError
from restride._ops.arguments import integer, integers, is_sequence, plain, shown


@dataclass(frozen=True)
class Kind:
    """`read(value, name)` gives the value to use, or raises ArgumentTypeError."""

    label: str  # as a page names the type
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
