"""The PTX that an H100 would be given is exact, aligned and in bounds, when emulated."""

import functools
import math
import random

import chains
import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds
from triton.backends.compiler import GPUTarget

import restride as rs
from bench.gpu import shrunk
from bench.workloads import WORKLOADS
from checks.cuda import ptx
from restride._backends.triton import driver
from restride._backends.triton.tiling import CUDA
from restride._libraries import cuda

EAGER = CUDA._replace(small_bytes=0)  # gives small arrays the kernels that large ones get


@functools.cache
def compiled(kernel):
    return driver.compile_kernel(kernel, GPUTarget("cuda", 90, 32)).asm["ptx"]


class Emulated(cuda.InterpretedNumPy):
    def __init__(self):
        self.arrays, self.capturing = [], False

    def address(self, x):
        self.arrays.append(x)
        return super().address(x)

    def empty(self, shape, dtype):
        nbytes = math.prod(shape) * dtype.itemsize
        return np.full(nbytes, 0xA5, np.uint8).view(dtype).reshape(shape)

    def is_capturing(self):
        return self.capturing

    def launch(self, kernel, programs, args, stream):
        flat = [n for arg in args for n in (arg if isinstance(arg, tuple) else [arg])]
        allowed = list(map(byte_bounds, self.arrays))
        ptx.run(compiled(kernel), programs, 32 * kernel.warps, flat, allowed)


@pytest.fixture
def device(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    monkeypatch.setattr(cuda, "_NUMPY", Emulated())
    return cuda._NUMPY


def check(device, fn, *xs, reference=None):
    device.arrays.clear()
    return chains.same(rs.fuse(fn, backend="triton")(*xs), (reference or fn)(*xs))


@pytest.mark.parametrize(
    "tuning", [CUDA, EAGER, EAGER._replace(narrow_limit=0)], ids=["plain", "special", "wide"]
)
def test_random_chains(device, tuning):
    rng, device.tuning = random.Random(str(tuning)), tuning
    for i in range(25):
        x, device.capturing = chains.random_input(rng, 4000), i % 5 == 0
        chain = chains.random_chain(rng, x.shape, rng.randint(1, 4), 20_000)
        assert check(device, chain.ours, x, reference=chain.numpy), f"{x.shape} {x.dtype}: {chain}"


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_workloads(device, workload):
    rng, device.tuning = random.Random(0), EAGER
    xs = [chains.random_bytes(rng, shape, workload.dtype) for shape in shrunk(workload)]
    assert check(device, functools.partial(workload.run, np), *xs)


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
@pytest.mark.parametrize("shape", [(272, 400), (16, 4112), (4, 9000), (259, 300)])
def test_transposes_and_rows(device, shape, dtype):
    x = chains.random_bytes(random.Random(0), shape, dtype)
    assert check(device, np.transpose, x)
    assert check(device, lambda x: np.pad(x[::-1], ((1, 0), (16, 0)), constant_values=7), x)


def test_offsets_that_wrap_or_need_64_bits(device):
    memory, device.tuning = np.zeros(5 << 30, np.uint8), EAGER  # only written pages come to exist
    for strides in [(1, 2**27), (1, 2**31 + 5)]:
        x = np.lib.stride_tricks.as_strided(memory, (100, 3), strides)
        x[...] = chains.random_bytes(random.Random(0), x.shape, "u1")
        assert check(device, np.copy, x) and check(device, np.flip, x)


def test_the_emulator_faults_as_a_gpu_would(device, monkeypatch):
    x, launch = np.zeros((256, 256), np.float32), device.launch
    for shift, fault in [(4, "misaligned"), (16, "illegal")]:

        def shifted(kernel, programs, args, stream, shift=shift):
            launch(kernel, programs, [args[0], args[1] + shift, *args[2:]], stream)

        monkeypatch.setattr(device, "launch", shifted)
        with pytest.raises(AssertionError, match=fault):
            check(device, np.transpose, x)
