"""The `sitecustomize` of Python under Wine: a clock that ticks 64 times a second, as on Windows.

Dask waits until it reads the same time twice, which with Wine's finer clock never happens.
"""

import functools
import time

_fine = time.time
time.time = functools.partial(lambda: _fine() // 2**-6 * 2**-6)  # it must not bind, as a method
