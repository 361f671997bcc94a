"""What the supervisor needs from whatever puts copies off."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

from restride._frontend.fuse.report import Report
from restride._frontend.fuse.watch.calls import Entry
from restride._frontend.fuse.watch.sites import Place
from restride._libraries.operations import Operation

# For each type of array, what may be done to one without a word to the ledger: the names of
# attributes, the ids of functions that take it first, and `slice` for indexing that makes a view.
Shortcuts = dict[type, frozenset[object]]
DECLINED: Any = object()  # in place of a result: the library must do this one itself


class Ledger(ABC):
    """It is offered each operation on an array before that runs, and may answer in its place."""

    types: Collection[type]  # of the arrays that it answers for
    has_stand_ins = False  # whether its arrays must be exchanged for real ones, or only filled
    report: Report | None = None
    shortcuts: Shortcuts | None = None  # None has it see calls of Python functions too

    @property
    @abstractmethod
    def idle(self) -> bool:
        """Whether nothing is put off."""

    @abstractmethod
    def call(
        self, entry: Entry | None, callee: Any, args: Sequence[Any], kwargs: Any, place: Place
    ) -> Any: ...

    @abstractmethod
    def get_attribute(self, x: Any, name: str, place: Place) -> Any: ...

    @abstractmethod
    def get_item(self, x: Any, key: Any, place: Place) -> Any: ...

    def operate(self, operation: Operation, operands: Sequence[Any], place: Place) -> Any:
        """One of Python's operators."""
        return DECLINED

    def set_item(self, x: Any, key: Any, value: Any, place: Place) -> Any:
        return DECLINED

    @abstractmethod
    def iterable(self, x: Any, place: Place) -> Any:
        """What can be iterated in place of the array."""

    @abstractmethod
    def renew(self, x: Any) -> Any:
        """A new C-contiguous array for one that a fused function returns, or DECLINED."""

    @abstractmethod
    def real(self, x: Any) -> Any:
        """The array with its values in it, for something that will only read it."""

    @abstractmethod
    def settle(self) -> None:
        """Makes every copy that is still wanted, for something that may read or write anywhere."""

    def is_losing(self, events: int) -> bool:
        """Whether watching this many instructions has cost more than it can save."""
        return False
