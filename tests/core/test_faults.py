"""Guard pages, limits and awkward moments. What might crash or hang runs in its own process."""

import ctypes
import mmap
import random
import subprocess
import sys

import chains
import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds
from systems import WINDOWS, linux, posix

import restride as rs


def forbid(address, size):
    start, size = ctypes.c_void_p(address), ctypes.c_size_t(size)
    if WINDOWS:
        assert ctypes.windll.kernel32.VirtualProtect(start, size, 1, (ctypes.c_uint32 * 1)())
    else:
        assert ctypes.CDLL(None).mprotect(start, size, 0) == 0


def guarded(like, at_end):
    """An array with these strides, whose first or last byte touches an unreadable page."""
    low, high = byte_bounds(like)
    page = mmap.PAGESIZE
    room = -((low - high) // page) * page
    memory = np.frombuffer(mmap.mmap(-1, room + 2 * page), np.uint8)
    start = page + (room - (high - low)) * at_end
    memory[start : start + high - low] = np.frombuffer(ctypes.string_at(low, high - low), np.uint8)
    for edge in (0, page + room):
        forbid(memory.ctypes.data + edge, page)
    return np.ndarray(like.shape, like.dtype, memory, start + like.ctypes.data - low, like.strides)


def test_kernels_stay_between_guard_pages(every_kernel):
    rng = random.Random(str(every_kernel))
    for _ in range(200):
        x = chains.random_input(rng, 5000)
        chain = chains.random_chain(rng, x.shape, rng.randint(1, 3))
        expected, fused = np.array(chain.numpy(x), order="C"), rs.fuse(chain.ours)
        for at_end in (False, True) if x.size and expected.size else ():
            out = fused(guarded(x, at_end), out=guarded(np.zeros_like(expected), at_end))
            assert chains.same(out, expected), chain


def python(code):
    done = subprocess.run(
        [sys.executable, "-c", f"import numpy as np, restride as rs\n{code}"],
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


BEYOND_LIMITS = {
    "rs.tensor_split(x, 10**12)": "limit",
    "rs.unstack(rs.broadcast_to(x, (10**12, 6)))": "limit",
    "rs.split(rs.broadcast_to(x, (10**12, 6)), size=1)": "limit",
    "rs.tile(x, (2**40, 2**40))": "too large",
    "rs.pad(x, 2**63)": "too large",
    "rs.repeat(x, 2**62)": "too large",
    "rs.repeat(x, 10**30)": "64-bit",
    "rs.broadcast_to(x, (2**70, 6))": "too large",
    "rs.reshape(x[:0], (0, 2**64))": "too large",
    "rs.reshape(x, (6,) + (1,) * 70)": "limit",
    "rs.space_to_batch_nd(x[None], [2**62], [[0, 2**62 - 6]])": "too large",
    "rs.to_format(x[None], 'FRACTAL_NZ', c0=2**62)": "too large",
    "rs.im2col(x.reshape(1, 1, 2, 3), 10**9, padding=10**9)": "too large",
    "rs.evaluate('np.array_split(x, 10**12)', {'x': x})": "limit",
    "rs.evaluate('x' + '[::-1]' * 10**4, {'x': x})": "nested",
    "rs.tile(x, 10**10)": "MemoryError",
    "rs.pad(x, 10**10, 'reflect')": "MemoryError",
    "rs.repeat(np.arange(99), np.arange(99) * 10**8)": "MemoryError",
    "rs.fuse(lambda x: np.roll(np.tile(x, (10**5, 10**5)).T, 1))(x)": "MemoryError",
}


@linux("limit on address space")
def test_refusals_past_the_limits_need_little_memory_or_work():
    lines = python(f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
x = np.arange(6)
for call in {list(BEYOND_LIMITS)}:
    try:
        eval(call)
        print("accepted")
    except rs.Error as error:
        print(error)
    except MemoryError:
        print("MemoryError")
""").splitlines()
    for (call, words), line in zip(BEYOND_LIMITS.items(), lines, strict=True):
        assert words in line, call


BUSY = """
import os, threading
x, started = np.arange(1 << 21).reshape(2048, -1), threading.Event()
def copy_for_ever():
    while True:
        rs.copy(x.T)
        started.set()
for _ in range(2):
    threading.Thread(target=copy_for_ever, daemon=True).start()
started.wait()
"""


@posix("fork")
def test_fork_while_other_threads_copy():
    forking = """
import warnings
warnings.simplefilter("ignore")
for _ in range(20):
    if not (child := os.fork()):
        os._exit(not np.array_equal(rs.copy(x.T), x.T))
    print(os.waitpid(child, 0)[1])
"""
    assert python(BUSY + forking).split() == ["0"] * 20


@pytest.mark.parametrize("attempt", range(5))
def test_exit_with_work_in_flight(attempt):
    assert python(BUSY + "print('leaving')") == "leaving\n"
