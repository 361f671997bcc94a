"""MindSpore's table, and how MindSpore reads arguments."""

from collections.abc import Callable
from typing import Annotated, Any

from restride._dialects.kinds import INT, INT_LIST, Kind
from restride._dialects.table import Dialect
from restride._errors import ArgumentTypeError
from restride._ops.arguments import integer, is_sequence, shown

DIALECT = Dialect("mindspore", "mindspore", "mindspore.Tensor")
api = DIALECT.api


def python_int(value: Any, name: str) -> int:
    """Where MindSpore checks in Python, it takes no tensor and no bool."""
    if type(value) is not int:
        raise ArgumentTypeError(f"{name} takes Python's integers, not {shown(value)}")
    return value


def _sequence(types: tuple[type, ...], read: Callable[[Any, str], int]) -> Kind:
    label = " or ".join(kind.__name__ for kind in types) + " of ints"

    def read_all(value: Any, name: str) -> tuple[int, ...]:
        if not isinstance(value, types):
            raise ArgumentTypeError(f"{name} must be a {label}, not {shown(value)}")
        return tuple([read(item, name) for item in value])  # type: ignore[attr-defined]

    return Kind(label, read_all)


def _one_or_many(value: Any, name: str) -> int | tuple[int, ...]:
    return _PLAIN_LIST.read(value, name) if is_sequence(value) else python_int(value, name)  # type: ignore[no-any-return]


def _all_axes(value: Any, name: str) -> tuple[int, ...]:
    """A method's `*shape`: separate integers, or one sequence."""
    if len(value) == 1 and is_sequence(value[0]):
        value = value[0]
    return INT_LIST.read([INT.read(item, name) for item in value], name)  # type: ignore[no-any-return]


_PLAIN_INT = Kind("int", python_int)
_PLAIN_LIST = _sequence((tuple, list), python_int)

PlainInt = Annotated[int, _PLAIN_INT]
OptionalPlainInt = Annotated[int | None, _PLAIN_INT.or_none()]
PlainList = Annotated[tuple[int, ...], _PLAIN_LIST]
IntOrList = Annotated[Any, Kind("int or ints", _one_or_many)]
IntSequence = Annotated[tuple[int, ...], _sequence((tuple, list), integer)]
IntTuple = Annotated[tuple[int, ...], _sequence((tuple,), integer)]
Spread = Annotated[Any, Kind("ints", _all_axes)]
