"""What may be done to an array that is not filled yet, listed so that the core need not ask."""

import functools

from restride._frontend.fuse.late.arrays import ARRAYS, Arrays
from restride._frontend.fuse.watch.calls import CALLS, Role
from restride._frontend.fuse.watch.ledger import Shortcuts


def shortcuts(views: bool) -> Shortcuts:
    """Without `views` the ledger sees each view, which it needs to join a chain's gradients."""
    return _shortcuts(views, len(CALLS))


@functools.lru_cache(2)
def _shortcuts(views: bool, declared: int) -> Shortcuts:
    """`declared` changes when another library is loaded."""
    return {cls: frozenset(_free(cls, arrays, views)) for cls, arrays in ARRAYS.items()}


def _free(cls: type, arrays: Arrays, views: bool) -> list[object]:
    methods = [name for name in dir(cls) if callable(getattr(cls, name, None))]
    calls = [
        key
        for key, entry in list(CALLS.items())
        if entry.library in (None, arrays.library.name)
        and entry.applies is None
        and (entry.role is Role.FACT or (views and entry.role is Role.VIEW and not entry.may_read))
    ]
    return [*arrays.facts, *methods, *calls, *(["T", "mT", slice] if views else [])]
