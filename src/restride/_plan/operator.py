"""An operator's one definition."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from restride._errors import ArgumentTypeError, Error, add_context
from restride._plan.layout import Layout
from restride._plan.limits import METER, check_shape
from restride._plan.work import Work

Outcome = Layout | list[Layout] | Work  # a view, the views of a cut, or a copy

_CALL_STEPS, _OPERAND_STEPS = 25, 3


@dataclass(frozen=True, eq=False)
class Operator:
    """`define` takes layouts in place of arrays, checks the other arguments and states the map."""

    name: str
    define: Callable[..., Outcome]
    joins: bool = False  # it takes a sequence of arrays
    promotes: bool = False  # mixed dtypes are first cast as their library would
    views: bool = False  # it returns views where it can, and so takes no `out`
    # Its third parameter, `values`, is a number or a second array. Inside restride it counts as a
    # join of one array or two, and a second array is not among the other arguments.
    updates: bool = False

    def as_written(self, operands: Sequence[Any], args: Sequence[Any]) -> tuple[Any, ...]:
        """The positional arguments of a call, with the operands where a user writes them."""
        if self.updates:
            return operands[0], args[0], *operands[1:], *args[1:]
        return operands if self.joins else operands[0], *args

    def apply(
        self, operands: Sequence[Layout], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Outcome:
        if meter := METER.get():
            rank = operands[0].ndim if operands else 0
            meter.spend(
                _CALL_STEPS + rank * rank // 4 + (_OPERAND_STEPS + rank // 4) * len(operands)
            )
        try:
            outcome = self._call(self.as_written(operands, args), kwargs)
            if not isinstance(outcome, list):
                check_shape(outcome.shape, operands[0].dtype.itemsize)
        except Error as error:
            add_context(error, self.name, [x.shape for x in operands])
            raise
        return outcome

    def _call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Outcome:
        try:
            return self.define(*args, **kwargs)
        except TypeError:
            try:
                inspect.signature(self.define).bind(*args, **kwargs)
            except TypeError as mismatch:
                raise ArgumentTypeError(str(mismatch)) from None
            raise
