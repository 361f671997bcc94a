import os

import pytest
from fuse.poison import poison_unfilled_memory
from kernel_fuzz import KERNELS

import restride as rs
from restride import _core
from restride._backends.cpu.settings import kernels

# Most tests use small arrays, which `fuse` would otherwise leave to their library.
os.environ["RESTRIDE_FUSE"] = "always"
poison_unfilled_memory()


@pytest.fixture
def only_filled_memory_counts(monkeypatch):
    """In later versions of NumPy, its allocator raises tracemalloc's peak even for memory that is
    never touched. The pool does not."""
    reserve = _core.reserve
    monkeypatch.setattr(_core, "reserve", lambda *arguments: reserve(*arguments[:-1], True))


@pytest.fixture(params=KERNELS, ids=lambda p: p[0] + "-streaming" * p[1] + "-intel" * p[2])
def every_kernel(request, monkeypatch):
    """Each instruction set that the machine has, streaming or not, with each maker's tiles."""
    isa, stream, intel = request.param
    monkeypatch.setattr(kernels, "intel", intel)
    monkeypatch.setattr(kernels, "isa", isa)
    monkeypatch.setattr(kernels, "stream_bytes", 0 if stream else 1 << 62)
    rs.release_memory()  # prepared plans remember their kernels
    yield request.param
    rs.release_memory()
