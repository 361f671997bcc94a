"""Making blocks on a Dask cluster whose workers see the same files.

Each task reads what its block needs and writes the block, so no data passes between workers.
"""

import logging
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from restride._errors import Error
from restride._files.blocks import Arena, BlockMaker
from restride._files.engine import Done
from restride._files.store import FileError
from restride._plan.chunked.regions import Region
from restride._support.optional import require

_PATIENCE = 10  # seconds to wait for the scheduler, and then for its first worker
_WORKER_BYTES = 256 << 20  # what a worker is taken to need for itself


class ClusterError(Error, ConnectionError):
    """The cluster cannot be reached, or cannot do the work."""


class Cluster:
    def __init__(self, address: str, memory: int) -> None:
        self._distributed = require("distributed", "dask")
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # a failure gets one line
        try:
            self._client = self._distributed.Client(
                address, timeout=_PATIENCE, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ClusterError(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            self.close()
            raise ClusterError(f"the Dask scheduler at {address} has no workers") from None
        threads = self._client.nthreads().values()
        self._width = sum(threads)
        self._nbytes = max(memory - _WORKER_BYTES, memory // 4) // max(threads)

    def close(self) -> None:
        self._client.close()

    def share(self, overhead: int) -> int:
        return max(self._nbytes - overhead, overhead // 2)

    def run(self, maker: BlockMaker, regions: Iterable[Region], nbytes: int) -> Done:
        client, waiting = self._client, iter(regions)
        shared = client.submit(_identity, maker, pure=False)  # sent once, not with every block
        running = self._distributed.as_completed(loop=client.loop)
        unfinished = set()

        def submit(count: int) -> None:
            for region in islice(waiting, count):
                future = client.submit(_make, shared, region, nbytes, pure=False)
                unfinished.add(future)
                running.add(future)

        try:
            submit(2 * self._width)
            for future in running:
                unfinished.remove(future)
                yield future.result()
                submit(1)
        except FileNotFoundError as error:
            raise FileError(
                error.filename, "a worker cannot see it; workers need the files at the same paths"
            ) from None
        except (Error, OSError, MemoryError):
            raise
        except Exception as error:  # a worker died, or lacks restride
            raise ClusterError(f"the cluster failed: {type(error).__name__}: {error}") from None
        finally:
            # Cancelling does not stop a task that has begun, and it must not outlive its file.
            with suppress(Exception):
                self._distributed.wait(list(unfinished), timeout=6 * _PATIENCE)


def _identity(maker: BlockMaker) -> BlockMaker:
    return maker


def _make(maker: BlockMaker, region: Region, nbytes: int) -> Region:
    for store in maker.sink, *maker.sources.values():
        store.path.stat()  # Zarr would read a missing folder as fill values, and write a new one
    maker.make(region, Arena(nbytes))
    return region
