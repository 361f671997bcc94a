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
    """Counts planning before it is done, in steps of roughly a microsecond."""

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
    """Refuses too many views in a cut, or too many boxes in a copy."""
    if count > MAX_PIECES:
        raise ArgumentError(f"that makes {count} pieces; the limit is {MAX_PIECES}")
    # A symbolic count is not charged: the call is planned again once it is an integer.
    if type(count) is int and (meter := METER.get()):
        meter.spend(_PIECE_STEPS * count)
