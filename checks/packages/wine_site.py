"""The `sitecustomize` of Python under Wine. Without it, two of the tests' libraries hang."""

import asyncio
import functools
import selectors
import time

# Dask waits until it reads the same time twice. Windows' clock ticks 64 times a second, and Wine's
# is far finer. A partial does not bind, when a class keeps it as a method.
_fine = time.time
time.time = functools.partial(lambda: _fine() // 2**-6 * 2**-6)

# Zarr wakes its event loop from another thread. Wine 8 sometimes loses that wake-up, so the loop
# never sleeps for long.
asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
_select = selectors.SelectSelector.select
selectors.SelectSelector.select = lambda self, timeout=None: _select(
    self, 0.2 if timeout is None else timeout
)
