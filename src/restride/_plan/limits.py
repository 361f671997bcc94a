"""How large a result and its plan may be. Each is checked before the work that it would take."""

from contextvars import ContextVar
from typing import Protocol

from restride._errors import ArgumentError
from restride._plan.box import Shape

MAX_RANK = 64  # NumPy's
MAX_PIECES = 2_000_000
_MAX_BYTES = 2**60
_PIECE_STEPS = 4


class Meter(Protocol):
    """Told of planning that is about to be done, in steps of roughly a microsecond."""

    def spend(self, steps: int) -> None: ...

    def spend_on_table(self, steps: int) -> None: ...


METER: ContextVar[Meter | None] = ContextVar("meter", default=None)  # set during an expression


def check_shape(shape: Shape, itemsize: int) -> None:
    if len(shape) > MAX_RANK:
        raise ArgumentError(f"the result would have {len(shape)} axes; the limit is {MAX_RANK}")
    nbytes = itemsize or 1
    for length in shape:
        nbytes *= length or 1
    if nbytes > _MAX_BYTES:
        raise ArgumentError(f"the result's shape {shape} is too large to address")


def check_pieces(count: int) -> None:
    """For the views of a cut, and for the boxes of a copy."""
    if count > MAX_PIECES:
        raise ArgumentError(f"that makes {count} pieces; the limit is {MAX_PIECES}")
    if type(count) is int and (meter := METER.get()):  # an unknown count is fixed, and comes again
        meter.spend(_PIECE_STEPS * count)
