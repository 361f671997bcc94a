"""A snapshot of what a traced function depends on, and the check that it still holds."""

import operator
from collections.abc import Callable
from typing import Any

MISSING = object()
_MAX_BYTES = 1 << 21  # beyond these, comparing would cost more than tracing


class Guards:
    """Taken before the trace, so that a function that changes its own state is never stale."""

    def __init__(self) -> None:
        self.volatile = False  # something cannot be watched, so the trace is not to be kept
        self.may_write = False
        self.tensors: list[Any] = []  # torch's, whose guards depend on what the trace does
        self.nbytes = 0
        self._entries: list[tuple[Any, str, Any]] = []  # a namespace, a name and its value
        self._probes: list[tuple[Callable[[Any], Any], Any, Any]] = []  # a getter, its object, ...
        self._contents: list[tuple[Any, list[Any]]] = []
        self._states: list[tuple[Callable[[Any], Any], Any, Any]] = []  # compared by equality

    def add_entry(self, namespace: Any, name: str, value: Any) -> None:
        self._entries.append((namespace, name, value))

    def add_probe(self, get: Callable[[Any], Any], holder: Any, value: Any) -> None:
        self._probes.append((get, holder, value))

    def add_contents(self, container: Any) -> None:
        self._contents.append((container, items_of(container)))

    def add_state(self, get: Callable[[Any], Any], holder: Any) -> None:
        self._states.append((get, holder, get(holder)))

    def add_values(self, get: Callable[[Any], bytes], array: Any) -> None:
        """An array's values may have been used as indices, so they are compared."""
        self.nbytes += array.nbytes
        if self.nbytes > _MAX_BYTES:
            self.volatile = True
        else:
            self.add_state(get, array)

    def hold(self) -> bool:
        for namespace, name, value in self._entries:
            if namespace.get(name, MISSING) is not value:
                return False
        for get, holder, value in self._probes:
            if get(holder) is not value:
                return False
        for container, items in self._contents:
            now = items_of(container)
            if len(now) != len(items) or not all(map(operator.is_, now, items)):
                return False
        return not self._states or all(get(x) == state for get, x, state in self._states)


def items_of(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]
