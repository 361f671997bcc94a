"""Making a result new and C-contiguous, with no copy where it is so already."""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from restride._errors import Error
from restride._frontend.fuse.claims import LARGE_BYTES, Claims
from restride._frontend.fuse.late.arrays import ARRAYS
from restride._graph.graph import value_of
from restride._libraries import find_library
from restride._ops import copy


class Renewal(Claims):
    """Exchanges the arrays of one result."""

    def __call__(self, x: Any, alone: bool) -> Any:
        if isinstance(x, np.ndarray):
            return self._array(x, alone)
        if type(x) in ARRAYS:
            return _for_tensors()(self, x, alone)
        library = None if value_of(x) else find_library(x)
        if library and library.name == "torch":
            return _for_tensors()(self, x, alone)
        if library and library.has_views and not isinstance(x, np.generic):
            with suppress(Error):  # what restride cannot copy stays as the function gave it
                return copy(x)
        return x

    def _array(self, x: Any, alone: bool) -> Any:
        flags = x.flags
        fortran = flags.f_contiguous and not flags.c_contiguous and self.asked()
        if (flags.c_contiguous or fortran) and flags.writeable:
            alone = alone and (flags.owndata or sys.getrefcount(x.base) == 2)
            owner = x if flags.owndata else x.base
            whole = (
                isinstance(owner, np.ndarray) and owner.flags.owndata and owner.nbytes == x.nbytes
            )
            if whole and (self.claim(owner) if self.is_pending(x) else alone):
                return x
        if not fortran and (new := self.put_off(x)) is not None:
            return new
        x = self.real(x)
        if fortran or type(x) is not np.ndarray or x.nbytes < LARGE_BYTES or x.dtype.hasobject:
            return x.copy("F" if fortran else "C")
        return copy(x)


@functools.cache
def _for_tensors() -> Callable[[Claims, Any, bool], Any]:
    from restride._frontend.fuse.fresh_torch import renewed  # which imports torch

    return renewed
