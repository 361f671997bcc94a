"""The functions of NumPy and torch that the core can compute, and how to read their arguments."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentTypeError


class Operation(NamedTuple):
    """A call without its operands. `name` is an op of `_plan.formula.Instruction`."""

    name: str
    function: Callable[..., Any]
    args: tuple[Any, ...] = ()  # after the operands
    kwargs: tuple[tuple[str, Any], ...] = ()
    skips: bool = False  # whether None goes after the first operand, as for clip(x, None, high)
    returning: "Operation | None" = None  # if it writes in place, the same with a new result

    def arguments(self, operands: Sequence[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        first, *others = operands
        return (first, *[None] * self.skips, *others, *self.args), dict(self.kwargs)

    def run(self, operands: Sequence[Any]) -> Any:
        args, kwargs = self.arguments(operands)
        return self.function(*args, **kwargs)


Reading = tuple[Operation, Sequence[Any]]  # and its operands


class Form(NamedTuple):
    # Takes the operation and the call's arguments. It raises TypeError for a call that it does not
    # know, which the library then runs.
    read: Callable[..., Reading]
    operation: Operation
    library: str | None  # whose arrays it takes, if not any library's


FORMS: dict[int, Form] = {}  # by the function's id


def _plain(operation: Operation, /, *operands: Any) -> Reading:
    if len(operands) != _ARITY.get(operation.name, 2):
        raise TypeError("it has options")
    return operation, operands


def _clip(
    operation: Operation, x: Any, /, a_min: Any = ..., a_max: Any = ..., **named: Any
) -> Reading:
    low, high = named.pop("min", a_min), named.pop("max", a_max)
    given = [bound for bound in (a_min, a_max) if bound is not ...]
    # np.clip wants both bounds by position or neither, and no call may give one twice.
    if named or (given and (low is not a_min or high is not a_max or a_max is ...)):
        raise TypeError("it has options")
    bounds = [bound for bound in (low, high) if bound is not ... and bound is not None]
    if len(bounds) == 2:
        if _loses_upper_bound(x, low, high):
            raise ArgumentTypeError(
                f"clip: NumPy ignores an upper bound of {high} for {x.dtype}; write None"
            )
        return operation, (x, low, high)
    if not bounds:
        raise TypeError("it has no bound")
    options: Any = (
        {"name": "maximum", "args": (None,)}
        if bounds[0] is low
        else {"name": "minimum", "skips": True}
    )
    returning = operation.returning and operation.returning._replace(**options)
    return operation._replace(**options, returning=returning), (x, *bounds)


def _loses_upper_bound(x: Any, low: Any, high: Any) -> bool:
    """NumPy drops an int that no element can pass, even where the lower bound is higher still."""
    if type(high) is not int or (type(low) in (int, float) and low <= high):
        return False
    dtype = getattr(x, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and high >= np.iinfo(dtype).max


def clamp(operation: Operation, x: Any, /, min: Any = None, max: Any = None) -> Reading:
    """For torch's, and for NumPy's method."""
    return _clip(operation, x, min, max)


def _round(operation: Operation, x: Any, /, *decimals: Any) -> Reading:
    if decimals and (len(decimals) > 1 or type(decimals[0]) is not int or decimals[0]):
        raise TypeError("it keeps decimals")
    return operation._replace(args=decimals), (x,)


def cast(operation: Operation, x: Any, /, *args: Any, **kwargs: Any) -> Reading:
    if args or kwargs:
        operation = Operation("cast", operation.function, args, tuple(kwargs.items()))
    return operation, (x,)


_ARITY = {"negative": 1, "absolute": 1, "rint": 1, "where": 3}
_READERS: dict[str, Callable[..., Reading]] = {"clip": _clip, "cast": cast}


def declare(
    name: str,
    functions: Iterable[Any],
    library: str | None,
    read: Any = None,
    returning: Any = None,
) -> None:
    for function in functions:
        operation = Operation(name, function, returning=returning and Operation(name, returning))
        FORMS[id(function)] = Form(read or _READERS.get(name, _plain), operation, library)


# By the sign that Python's disassembler shows.
OPERATORS: dict[str, Operation] = {"neg": Operation("negative", operator.neg)}
for _sign, _name, _word in [
    ("+", "add", "add"), ("-", "subtract", "sub"), ("*", "multiply", "mul"),
    ("/", "divide", "truediv"), ("<", "less", "lt"), ("<=", "less_equal", "le"),
    (">", "greater", "gt"), (">=", "greater_equal", "ge"), ("==", "equal", "eq"),
    ("!=", "not_equal", "ne"),
]:  # fmt: skip
    OPERATORS[_sign] = _operation = Operation(_name, getattr(operator, _word))
    if len(_sign) == 1 and _sign in "+-*/":
        _in_place = getattr(operator, "i" + _word)
        OPERATORS[_sign + "="] = Operation(_name, _in_place, returning=_operation)
    declare(_name, [getattr(np, _name)], "numpy")

declare("absolute", [abs], None)
for _name in ("negative", "absolute", "rint", "minimum", "maximum", "where", "clip"):
    declare(_name, [getattr(np, _name)], "numpy")
declare("clip", [np.ndarray.clip], "numpy", clamp)
declare("rint", [np.round, np.around, np.ndarray.round], "numpy", _round)
declare("cast", [np.astype, np.ndarray.astype, np.array, np.asarray], "numpy")
declare("cast", [np.asanyarray, np.ascontiguousarray], "numpy")
