"""What a shared batch needs of the system. linux.py and windows.py each provide it."""

import errno
from collections.abc import Callable
from typing import Protocol

import numpy as np

from restride._backends.interface import Host
from restride._batching.errors import NoSpaceError


class Access(Protocol):
    """A segment, opened for one operation. Its locks go when it is closed or its process dies, and
    they keep threads apart too. Each call on a lock orders the memory accesses around it."""

    def read(self, at: int, size: int) -> bytes: ...

    def write(self, at: int, data: bytes | memoryview) -> None: ...

    def map(self, at: int, size: int, populate: bool = False) -> Host:
        """Bytes that stay mapped for as long as the array or a view lives."""

    def try_lock(self, at: int) -> bool:
        """Whether this access now holds the byte's lock, which it may have held before."""

    def unlock(self, at: int) -> None: ...

    def is_locked(self, at: int) -> bool: ...

    def close(self) -> None: ...


class Address(Protocol):
    """How any process reaches a segment. It holds nothing open, and can be pickled."""

    def open(self) -> Access | None:
        """None once the creator has let go."""

    def ring(self) -> None:
        """Wakes all who listen, now or later."""

    def listen(self, seconds: float) -> None: ...


Created = tuple[Address, Callable[[], None]]  # and how the creator lets go


class Mapping:
    """Mapped bytes. Arrays that are made from this object keep it alive."""

    def __init__(self, address: int, size: int) -> None:
        self.address = address
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }

    def array(self) -> Host:
        return np.asarray(self)


def no_space(size: int, reason: str) -> NoSpaceError:
    message = f"ConcatBuffer: {size:,} bytes of shared memory are needed, but {reason}"
    return NoSpaceError(errno.ENOSPC, message)
