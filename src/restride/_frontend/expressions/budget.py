"""What one expression may use, so that any text is answered in bounded time and memory."""

from collections.abc import Iterable
from typing import Any

from restride._errors import ExpressionError, StepLimitError
from restride._frontend.expressions.parse import MAX_DEPTH, too_deep

_MAX_STEPS = 1_000_000  # of roughly a microsecond each
_CONTAINER_STEPS = 2
_FREE_TABLES = 4
_ITEMS_PER_STEP = 2
_MAX_ITEMS = 4_000_000  # in one value, with a list counted as often as it is held
_CONTAINERS = (list, tuple, dict, slice)


class Budget:
    def __init__(self, inputs: Iterable[Any]) -> None:
        self._steps = self._largest_table = 0
        # Sizes by id. Each container is kept, so its id is not reused. An input counts as one item.
        self._measured = {id(given): (given, 1, 0) for given in inputs}

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise StepLimitError(f"the expression takes more than {_MAX_STEPS} steps")

    def spend_on_table(self, steps: int) -> None:
        """A table of indices may be of any size, so only reading one again and again counts."""
        self._steps -= _FREE_TABLES * max(0, steps - self._largest_table)
        self._largest_table = max(steps, self._largest_table)
        self.spend(steps)

    def spend_on_arguments(self, arguments: Iterable[Any]) -> None:
        items = sum(map(self.size, arguments))
        self.spend_on_table(items // _ITEMS_PER_STEP)

    def size(self, value: Any) -> int:
        """How many items it holds, with those of the lists in it."""
        if not issubclass(type(value), _CONTAINERS):
            return 1
        return max(self._measure(value)[0], len(value) if type(value) is list else 0)

    def check(self, value: Any) -> None:
        """Limits a value's size. Steps alone do not: `a = a, a` takes three, and doubles `a`."""
        if issubclass(type(value), _CONTAINERS):  # `isinstance` is slow on a proxy
            items, depth = self._measure(value)
            if depth > MAX_DEPTH:
                raise too_deep()
            if items > _MAX_ITEMS:
                raise ExpressionError(f"a list in the expression holds over {_MAX_ITEMS} items")

    def _measure(self, value: Any) -> tuple[int, int]:
        if id(value) not in self._measured:
            self.spend(_CONTAINER_STEPS)
            parts = _parts(value)
            items, depth = 1 + len(parts), 1
            for part in parts:
                if issubclass(type(part), _CONTAINERS):
                    inner, below = self._measure(part)
                    items, depth = items + inner - 1, max(depth, below + 1)
            self._measured[id(value)] = value, items, depth
        return self._measured[id(value)][1:]


def _parts(container: Any) -> Any:
    if isinstance(container, slice):
        return container.start, container.stop, container.step
    return [*container, *container.values()] if isinstance(container, dict) else container
