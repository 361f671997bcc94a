"""What one expression may use, so that any text is answered in bounded time and memory."""

from collections.abc import Iterable
from typing import Any

from restride._errors import ExpressionError
from restride._evaluate.parse import MAX_DEPTH, too_deep

_MAX_STEPS = 1_000_000  # nodes visited and items made
_MAX_ITEMS = 4_000_000  # in one value, with a list counted as often as it is held
_CONTAINERS = (list, tuple, dict, slice)


class Budget:
    def __init__(self, inputs: Iterable[Any]) -> None:
        self._steps = 0
        # By id, with the container held so that its id stays its own. The caller's count as one.
        self._measured = {id(given): (given, 1, 0) for given in inputs}

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise ExpressionError(f"the expression takes more than {_MAX_STEPS} steps")

    def check(self, value: Any) -> None:
        """Steps do not bound a value: `a = a, a` takes three, and doubles what `a` holds."""
        if issubclass(type(value), _CONTAINERS):  # `isinstance` is slow on a proxy
            items, depth = self._measure(value)
            if depth > MAX_DEPTH:
                raise too_deep()
            if items > _MAX_ITEMS:
                raise ExpressionError(f"a list in the expression holds over {_MAX_ITEMS} items")

    def _measure(self, value: Any) -> tuple[int, int]:
        if id(value) not in self._measured:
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
