"""What one call gave: its arrays, or why it gave none."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from restride._dialects.table import Trap
from restride._errors import ArgumentTypeError, Error


@dataclass(frozen=True, eq=False)
class AnswerArray:
    """Two are equal if they have the same shape, dtype and elements."""

    values: np.ndarray[Any, Any]
    dtype: str  # the framework's name for it, which NumPy may lack
    path: str = ""  # where it is in the result, as [0]['mask']
    view: bool | None = None  # None where it is not known, or no write could tell
    is_defined: bool = True  # False if the values are whatever the memory held

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape)

    def _key(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.is_defined and self.values.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AnswerArray) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())


class Answer(NamedTuple):
    kind: str  # "result", "refusal", "crash" or "hang"
    message: str = ""
    pieces: tuple[AnswerArray, ...] = ()
    is_sequence: bool = False
    blanks: tuple[str, ...] = ()  # the parts of a result that hold no array
    traps: tuple[Trap, ...] = ()  # of a dialect, which cannot say what the real call would give
    is_type_error: bool = False

    @property
    def is_result(self) -> bool:
        return self.kind == "result"

    def agrees(self, other: "Answer") -> bool:
        is_same = (self.pieces, self.is_sequence) == (other.pieces, other.is_sequence)
        return is_same and self.is_result and other.is_result


def refusal_of(error: Error, message: str) -> Answer:
    traps, is_type_error = getattr(error, "traps", ()), isinstance(error, ArgumentTypeError)
    return Answer("refusal", message, traps=tuple(traps), is_type_error=is_type_error)
