import pytest

import restride as rs


@pytest.fixture
def interpreter(monkeypatch):
    """Turns Triton's interpreter on. Gives the list of kernels that it has run."""
    pytest.importorskip("triton")
    from restride._backends.triton import driver

    launched, interpret = [], driver.interpret

    def watched(kernel, programs, args):
        launched.append(kernel)
        interpret(kernel, programs, args)

    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(driver, "interpret", watched)
    return launched


@pytest.fixture
def specialised(monkeypatch):
    """Gives small arrays the kernels that large ones get."""
    from restride._backends.triton.device import Device

    monkeypatch.setattr(Device, "tuning", Device.tuning._replace(small_bytes=0))
    rs.release_memory()  # prepared plans remember their kernels
    yield
    rs.release_memory()
