"""Reading operators' arguments. Each function names the argument in its refusals."""

import operator
import reprlib
from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np

from restride._errors import ArgumentError, ArgumentTypeError, AxisError, Error
from restride._plan.limits import MAX_PIECES, MAX_RANK, METER, check_shape
from restride._plan.sizes import Size

Int = SupportsIndex
Ints = Int | Sequence[Int] | np.ndarray[Any, Any]
Pairs = Sequence[Sequence[Int]] | np.ndarray[Any, Any]

# Made once: building a union at each `isinstance` would take longer than the test itself.
_SEQUENCES = (list, tuple, range)
_INTEGERS = (int, Size)
_TABLE_ITEMS_PER_STEP = 50


def shown(value: object) -> str:
    return reprlib.repr(value)


def plain(value: Any) -> Any:
    """An array of any library as Python numbers and lists; anything else unchanged."""
    if isinstance(value, _INTEGERS):
        return value
    if isinstance(value, _SEQUENCES):
        _check_count(_length(value))
    elif hasattr(value, "__array__"):
        array = _on_host(value)
        _check_count(array.size)
        return array.tolist()
    return value


def _length(items: Sequence[Any]) -> int:
    if isinstance(items, range) and items:  # which may be too long for `len`
        return (items[-1] - items[0]) // items.step + 1
    return len(items)


def _check_count(count: int) -> None:
    """Limits a list of lengths or cuts. Tables of indices go through `rectangular` instead."""
    if count > MAX_PIECES:
        raise ArgumentError(f"an argument holds {count} numbers; the limit is {MAX_PIECES}")


def check_axes(value: Any, name: str) -> Any:
    """An argument with an entry for each axis, as plain numbers and lists."""
    value = plain(value)
    if is_sequence(value) and len(value) > MAX_RANK:
        raise ArgumentError(f"{name} is for {len(value)} axes; the limit is {MAX_RANK}")
    return value


def _on_host(value: Any) -> np.ndarray[Any, Any]:
    """Plans are made on the host, so an argument on a device has to be fetched."""
    kind = type(value)
    if isinstance(value, np.ndarray) and hasattr(value, "_mask") and value._mask.any():
        raise ArgumentError("an argument has masked elements, which have no value")
    try:
        if hasattr(kind, "is_cuda") and not hasattr(kind, "_restride_value"):
            value = value.detach().cpu()
        elif hasattr(kind, "__cuda_array_interface__") and hasattr(kind, "get"):
            value = value.get()
        return np.asarray(value)
    except Error:
        raise
    except (TypeError, RuntimeError) as error:
        raise ArgumentTypeError(f"an argument's values cannot be read: {error}") from error


def is_sequence(value: object) -> bool:
    return isinstance(value, _SEQUENCES)


def integer(value: Any, name: str, least: int | None = None) -> int:
    if type(value) is not int and type(value) is not Size:
        try:
            number = plain(value)
            if isinstance(number, bool):
                raise TypeError
            value = operator.index(number)
        except Error:
            raise
        except TypeError:
            raise ArgumentTypeError(f"{name} takes integers, not {shown(value)}") from None
    if least is not None and value < least:
        raise ArgumentError(f"{name} must be at least {least}, got {value}")
    return value  # type: ignore[no-any-return]


def integers(value: Any, name: str, least: int | None = None) -> tuple[int, ...]:
    """A sequence of integers; a lone one counts as a sequence of one."""
    value = plain(value)
    return tuple([integer(v, name, least) for v in (value if is_sequence(value) else [value])])


def axis_integers(value: Any, name: str, least: int | None = None) -> tuple[int, ...]:
    """As `integers`, for a shape or a list of axes."""
    return integers(check_axes(value, name), name, least)


def rectangular(value: Any, name: str) -> np.ndarray[Any, Any]:
    """Nested lists, or an array of any library, as a NumPy array."""
    first, depth = value, 0
    while is_sequence(first) and first:  # NumPy would visit every branch before it gave up
        first, depth = first[0], depth + 1
        if depth > MAX_RANK:
            raise ArgumentError(f"{name} contains itself, or is nested too deeply")
    if isinstance(value, range):  # NumPy would make each number in Python first
        check_shape((_length(value),), 8)
        if max(abs(value.start), abs(value.stop), abs(value.step)) < 2**53:
            return np.arange(value.start, value.stop, value.step)
    try:
        return _on_host(value)
    except Error:
        raise
    except ValueError:
        raise ArgumentError(f"{name} has rows of different lengths: {shown(value)}") from None


def integer_array(value: Any, name: str) -> np.ndarray[Any, np.dtype[np.int64]]:
    """An argument as an int64 array. It may be long, and of any rank."""
    array = rectangular(value, name)
    if meter := METER.get():
        meter.spend_on_table(array.size // _TABLE_ITEMS_PER_STEP)
    check_shape(array.shape, 8)
    if array.size and array.dtype.kind not in "iu":
        raise ArgumentTypeError(f"{name} takes 64-bit integers, not {shown(value)}")
    if array.size and array.dtype.kind == "u" and array.max() >= 2**63:
        raise ArgumentError(f"{name} holds {array.max()}, which is too large")
    return array.astype(np.int64)


def per_axis(value: Any, name: str, count: int, least: int | None = None) -> tuple[int, ...]:
    """One integer for each of `count` axes, or one for them all."""
    values = axis_integers(value, name, least)
    if len(values) not in (1, count):
        raise ArgumentError(f"{name} needs one value or {count}, got {shown(values)}")
    return values * count if len(values) == 1 else values


def pairs(value: Any, name: str, count: int, least: int | None = 0) -> list[tuple[int, int]]:
    """Exactly `count` rows of (before, after)."""
    value = check_axes(value, name)
    if not is_sequence(value):
        raise ArgumentTypeError(f"{name} must have shape [{count}, 2], not be {shown(value)}")
    rows = [plain(row) for row in value]
    if len(rows) != count or not all(
        is_sequence(row) and len(row) == 2 and not any(map(is_sequence, row)) for row in rows
    ):
        raise ArgumentError(f"{name} must have shape [{count}, 2], got {shown(value)}")
    return [(integer(before, name, least), integer(after, name, least)) for before, after in rows]


def axis_of(value: Any, rank: int, name: str = "axis") -> int:
    axis = integer(value, name)
    if not -rank <= axis < rank:
        raise AxisError(f"{name} {axis} is out of range for {rank} ax{'i' if rank == 1 else 'e'}s")
    return axis % rank


def axes_of(value: Any, rank: int, name: str = "axis") -> tuple[int, ...]:
    axes = tuple([axis_of(axis, rank, name) for axis in axis_integers(value, name)])
    if len(set(axes)) != len(axes):
        raise ArgumentError(f"{name} {shown(value)} names an axis twice")
    return axes


def one_of(value: Any, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        refusal = ArgumentError if isinstance(value, str) else ArgumentTypeError
        raise refusal(f"{name} must be one of {', '.join(map(repr, choices))}, not {shown(value)}")
    return value


def resolve_shape(value: Any, size: int, name: str) -> tuple[int, ...]:
    """A shape of `size` elements, in which one length may be -1."""
    shape = axis_integers(value, name, -1)
    known = 1
    for length in shape:
        known *= abs(length)
    if shape.count(-1) > 1:
        raise ArgumentError(f"{name} {shape} has more than one -1")
    if -1 in shape and known == 0 == size:
        raise ArgumentError(f"the -1 in {name} {shape} could be any length")
    if size % known if -1 in shape and known else size != known:
        raise ArgumentError(f"{name} {shape} cannot hold exactly {size} elements")
    return tuple([size // known if length == -1 else length for length in shape])


def span_of(entry: slice, length: int) -> tuple[int, int, int]:
    """The start, count and step of what a slice selects. `range` would fix an unknown length."""
    if Size not in (type(length), type(entry.start), type(entry.stop)):
        span = range(length)[entry]
        return span.start, len(span), span.step
    step = range(1)[:: entry.step].step
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def bound(given: Any, default: int) -> int:
        if given is None:
            return default
        at: int = given if type(given) in (int, Size) else operator.index(given)
        return max(at + length, low) if at < 0 else min(at, high)

    first, last = (low, high) if step > 0 else (high, low)
    start = bound(entry.start, first)
    return start, max(-((start - bound(entry.stop, last)) // step), 0), step
