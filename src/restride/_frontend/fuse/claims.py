"""What the arrays of one result share while each is made new."""

from collections.abc import Callable
from typing import Any

from restride._frontend.fuse.late.ledger import LateLedger
from restride._frontend.fuse.watch.ledger import DECLINED

LARGE_BYTES = 16 << 10  # from here restride's copy is faster than the library's


class Claims:
    """`asked` says whether a memory order was asked for."""

    def __init__(self, asked: Callable[[], bool], ledger: LateLedger | None = None) -> None:
        self.asked, self._ledger = asked, ledger
        self._kept: set[int] = set()

    def is_pending(self, x: Any) -> bool:
        return self._ledger is not None and self._ledger.is_pending(x)

    def claim(self, owner: Any) -> bool:
        """Memory that is not filled yet is nobody else's, so the first result in it may keep it."""
        known = id(owner) in self._kept
        self._kept.add(id(owner))
        return not known

    def put_off(self, x: Any) -> Any:
        """Its copy as the last step of its chain, or None."""
        new = self._ledger.renew(x) if self._ledger else DECLINED
        return None if new is DECLINED else new

    def real(self, x: Any) -> Any:
        return self._ledger.real(x) if self._ledger and type(x) in self._ledger.types else x
