import pytest

import restride as rs
from restride import _core
from restride._backends.settings import kernels

KERNELS = [(isa, stream) for isa in _core.instruction_sets() for stream in (False, True)]


@pytest.fixture(params=KERNELS, ids=lambda p: p[0] + "-streaming" * p[1])
def every_kernel(request, monkeypatch):
    """Each instruction set that the machine has, with and without streaming stores."""
    isa, stream = request.param
    monkeypatch.setattr(kernels, "isa", isa)
    monkeypatch.setattr(kernels, "stream_bytes", 0 if stream else 1 << 62)
    rs.release_memory()  # prepared plans remember their kernels
    yield request.param
    rs.release_memory()
