"""Fills memory that `fuse` has put off filling with a pattern, so that an early read shows."""

import ctypes
import math

from restride._frontend.fuse.late.ledger import LateLedger

POISON = 0xA5
_MOST_BYTES = 1 << 20


class Counts:
    reserved = 0  # copies put off, in all


def poison_unfilled_memory():
    reserve = LateLedger._reserve

    def poisoning(self, arrays, step, *others):
        x = reserve(self, arrays, step, *others)
        nbytes = math.prod(step.shape) * step.dtype.itemsize
        ctypes.memset(arrays.address(x), POISON, min(nbytes, _MOST_BYTES))
        Counts.reserved += 1
        return x

    LateLedger._reserve = poisoning
