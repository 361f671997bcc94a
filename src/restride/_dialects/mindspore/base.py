"""MindSpore's table, and how MindSpore reads arguments."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np

from restride._dialects.graph_ops import Masks, masked_key
from restride._dialects.kinds import Kind
from restride._dialects.table import Dialect
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import integer, integers, is_sequence, plain, shown

DIALECT = Dialect("mindspore", "mindspore", "mindspore.Tensor", preferred="mindspore.mint.")
api = DIALECT.api
NO_CPU: dict[str, Sequence[str]] = {"CPU": ()}  # the dtypes of an entry that has no kernel for it


class ValueOrRuntimeError(ArgumentError, RuntimeError):
    """MindSpore raises either of the two, depending on which of its checks fails first."""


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


def _one_or_many(value: Any, name: str) -> Any:
    read: Callable[[Any, str], Any] = _PLAIN_LIST.read if is_sequence(value) else python_int
    return read(value, name)


def _length(value: Any, name: str) -> int:
    """An integer, or a tensor of one element."""
    if isinstance(value, np.generic):
        raise ArgumentTypeError(f"{name} takes Python's integers, not {shown(value)}")
    items = plain(value) if is_array(value) else None
    return integer(items[0] if isinstance(items, list) and len(items) == 1 else value, name)


def _shape(value: Any, name: str) -> tuple[int, ...]:
    if is_array(value) and not isinstance(value, np.generic):
        return integers(value, name)
    return _INT_SEQUENCE.read(value, name)  # type: ignore[no-any-return]


def _all_axes(value: Any, name: str) -> tuple[int, ...]:
    """A method's `*shape`: separate integers, or one sequence."""
    whole = len(value) == 1 and (is_sequence(value[0]) or is_array(value[0]))
    return _shape(value[0] if whole else value, name)


def slice_key(
    begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Masks
) -> tuple[Any, ...]:
    """As in TensorFlow, but begin_mask also applies to an axis that shrinks."""
    integers(masks, "each mask", 0)
    from_zero = masks.begin & masks.shrink_axis
    starts = [0 if from_zero >> i & 1 else start for i, start in enumerate(begin)]
    return masked_key(starts, end, strides, masks)


INT_OR_LIST = Kind("int or ints", _one_or_many)
_PLAIN_INT = Kind("int", python_int)
_INT_SEQUENCE = _sequence((tuple, list), _length)
_PLAIN_LIST = _sequence((tuple, list), python_int)

PlainInt = Annotated[int, _PLAIN_INT]
OptionalPlainInt = Annotated[int | None, _PLAIN_INT.or_none()]
PlainList = Annotated[tuple[int, ...], _PLAIN_LIST]
IntOrList = Annotated[Any, INT_OR_LIST]
IntSequence = Annotated[tuple[int, ...], _INT_SEQUENCE]
Shape = Annotated[tuple[int, ...], Kind("ints or a tensor", _shape)]
IntTuple = Annotated[tuple[int, ...], _sequence((tuple,), integer)]
Spread = Annotated[Any, Kind("ints", _all_axes)]
