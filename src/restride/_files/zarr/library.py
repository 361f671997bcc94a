"""zarr-python itself, and the tasks that it runs on a thread of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from restride._files.store import FileError
from restride._support.optional import require

AT_ONCE = 2  # chunks that one read or write has in hand


def library() -> Any:
    zarr = require("zarr", "files")
    if zarr.__version__.startswith(("2.", "3.0.")):
        raise FileError(f"Zarr needs zarr-python 3.1 or later, and this is {zarr.__version__}")
    return zarr


@contextmanager
def limited() -> Iterator[None]:
    """By default a read decodes ten chunks at once, all of them beyond the memory limit."""
    with library().config.set({"async.concurrency": AT_ONCE}):
        yield


@contextmanager
def settling() -> Iterator[None]:
    """When one chunk fails, zarr-python raises at once and goes on with the others. They would
    make a removed folder again, and each would print its own failure at exit."""
    try:
        yield
    except BaseException:
        require("zarr.core.sync", "files").sync(_other_tasks())
        raise


async def _other_tasks() -> None:
    me = asyncio.current_task()
    assert me is not None
    me.set_name(__name__)  # two threads that both wait must not wait for each other
    while tasks := [task for task in asyncio.all_tasks() if task.get_name() != __name__]:
        await asyncio.gather(*tasks, return_exceptions=True)
