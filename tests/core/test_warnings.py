"""The warning filters belong to the whole program, so another thread sees any change to them."""

import contextlib
import sys
import warnings

import ml_dtypes
import numpy as np
import pytest

import restride as rs

RECORD = np.dtype([("a", "f2"), ("b", "i1", 2)])


@pytest.mark.parametrize(
    "call",
    [
        lambda: rs.pad(np.zeros(2, "f2"), 1, value=1e30),
        lambda: rs.pad(np.zeros(2, "i4"), 1, value=np.float32("nan")),
        lambda: rs.pad(np.zeros(2, "f4"), 1, value=np.complex64(1 + 2j)),
        lambda: rs.pad(np.zeros(2, RECORD), 1, value=(np.complex64(1), [2, 3])),
        lambda: rs.pad(np.zeros(2, ml_dtypes.bfloat16), 1, value=np.complex64(1)),
        lambda: rs.evaluate("pad(x, 1, value=7)", {"x": np.zeros(2)}),
    ],
)
def test_a_call_neither_warns_nor_touches_the_filters(call):
    def attempt():
        rs.release_memory()
        with contextlib.suppress(rs.ArgumentError):
            call()

    attempt()  # imports may add filters of their own
    seen, before = [], list(warnings.filters)
    sys.setprofile(lambda *_: seen.append(warnings.filters == before))
    try:
        attempt()
    finally:
        sys.setprofile(None)
    assert seen and all(seen)
