"""An operator's one definition."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError, Error, add_context
from restride._plan.box import Plan, Shape
from restride._plan.layout import Layout, Lookup

Outcome = Layout | list[Layout] | Plan | Lookup  # a view, the views of a cut, or a copy

MAX_RANK = 64  # NumPy's
_MAX_BYTES = 2**60


@dataclass(frozen=True, eq=False)
class Operator:
    """`define` takes layouts in place of arrays, checks the other arguments and states the map."""

    name: str
    define: Callable[..., Outcome]
    joins: bool = False  # it takes a sequence of arrays
    promotes: bool = False  # mixed dtypes are first cast as their library would

    def apply(
        self, operands: Sequence[Layout], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Outcome:
        try:
            outcome = self._call(operands if self.joins else operands[0], args, kwargs)
            if not isinstance(outcome, list):
                check_shape(outcome.shape, operands[0].dtype.itemsize)
        except Error as error:
            add_context(error, self.name, [x.shape for x in operands])
            raise
        return outcome

    def _call(self, first: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Outcome:
        try:
            return self.define(first, *args, **kwargs)
        except TypeError:
            try:
                inspect.signature(self.define).bind(first, *args, **kwargs)
            except TypeError as mismatch:
                raise ArgumentTypeError(str(mismatch)) from None
            raise


def check_shape(shape: Shape, itemsize: int) -> None:
    if len(shape) > MAX_RANK:
        raise ArgumentError(f"the result would have {len(shape)} axes; the limit is {MAX_RANK}")
    nbytes = itemsize or 1
    for length in shape:
        nbytes *= length or 1
    if nbytes > _MAX_BYTES:
        raise ArgumentError(f"the result's shape {shape} is too large to address")
