"""Marks for tests that need something that a system lacks."""

import ctypes
import multiprocessing
import sys

import pytest

WINDOWS = sys.platform == "win32"
WINE = WINDOWS and hasattr(ctypes.windll.ntdll, "wine_get_version")
START_METHODS = [x for x in ("fork", "spawn") if x in multiprocessing.get_all_start_methods()]


def posix(feature):
    return pytest.mark.skipif(WINDOWS, reason=f"needs POSIX {feature}")


def linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"needs Linux's {feature}")


windows = pytest.mark.skipif(not WINDOWS, reason="needs Windows")
shared_memory = pytest.mark.skipif(sys.platform == "darwin", reason="needs shared=True")


def torchscript(name):
    """A function of `torch.jit`. The test is skipped on a torch that has removed it."""
    return getattr(sys.modules["torch"].jit, name, None) or pytest.skip("needs TorchScript")
