"""Refusals. Each is an `Error` and also the built-in exception that a user would catch."""

from collections.abc import Sequence

import numpy as np


class Error(Exception):
    """The base of every refusal that restride raises."""


class ArgumentTypeError(Error, TypeError):
    """An argument is of the wrong kind."""


class ArgumentError(Error, ValueError):
    """An argument's value does not suit the operator or its input."""


class AxisError(Error, np.exceptions.AxisError):
    """There is no such axis. As in NumPy, this is a ValueError and an IndexError."""


class BoundsError(Error, IndexError, ValueError):
    """An index lies outside its axis."""


class OperationError(Error, RuntimeError):
    """An `ArgumentError`, in a dialect whose framework raises RuntimeError."""


class ExpressionError(Error, ValueError):
    """The text is not an expression that restride can run."""


class AmbiguityError(ExpressionError):
    """Frameworks would give different results, and nothing says which is meant."""

    readings: tuple[str | None, str | None]  # two that differ


class StepLimitError(ExpressionError):
    """An expression takes too long to evaluate."""


class MissingExtraError(Error, ImportError):
    """An optional dependency is not installed."""


class FontError(Error, LookupError):
    """No font can show a figure's text."""


class TraceError(Error, TypeError):
    """A traced function does something that is not layout."""


class MissingNameError(TraceError, AttributeError):
    """A traced function names an attribute that is not layout."""


def fact_of(error: Error) -> str:
    """The message, without what `add_context` adds."""
    return str(vars(error).setdefault("_fact", str(error)))


def add_context(error: Error, name: str, shapes: Sequence[tuple[int, ...]]) -> None:
    """Inner code states the fact; each entry point says whose it is, and the outermost wins."""
    fact = fact_of(error)
    listed = ", ".join(map(str, shapes[:6])) + (", ..." if len(shapes) > 6 else "")
    where = f" (input shape{'s' if len(shapes) > 1 else ''} {listed})" if shapes else ""
    error.args = (f"{name}: {fact}{where}",)
    if isinstance(error, AxisError):
        # NumPy's class prints this in place of args.
        error._msg = error.args[0]  # type: ignore[attr-defined]
