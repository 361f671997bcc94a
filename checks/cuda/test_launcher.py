"""The whole path to the CUDA driver, with no GPU: adapters, compiler and Triton's own launcher.

A stand-in for the driver takes each launch, and the interpreter runs it from the raw parameters.
So this checks what a device would be asked to do, not what its code would then compute.
Run it in a process of its own, on a machine without a GPU. It needs a C compiler.
"""

import contextlib
import ctypes
import os
import re
import subprocess
import types
from pathlib import Path

import numpy as np
import pytest
import torch
import triton
from tensors import cases
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver

import restride as rs
from restride._backends.triton import driver
from restride._libraries import cuda_torch
from restride._libraries import torch as torch_adapter

STREAM = 0x7F12_3456_7890
RAMP = np.arange(96.0).reshape(cases.SHAPE)
Parameters = ctypes.POINTER(ctypes.POINTER(ctypes.c_int64))
OnLaunch = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_size_t, ctypes.c_uint, ctypes.c_uint, ctypes.c_size_t, Parameters
)
gpu = types.SimpleNamespace(current=0, capturing=False, launches=[])


@OnLaunch
def on_launch(function, programs, threads, stream, parameters):
    ((kernel, device, compiled),) = [
        (*key, each) for key, each in driver._compiled.items() if each.function == function
    ]
    entry = re.search(r"\.entry \w+\((.*?)\)", compiled.asm["ptx"], re.DOTALL)[1]
    assert entry.count(".param") == entry.count(".param .u64")
    args = [parameters[i][0] for i in range(entry.count(".param") - 2)]  # two are Triton's own
    if kernel == driver.WRITE_NUMBERS:
        args = [args[0], tuple(args[1:])]
    driver.interpret(kernel, programs, args)
    assert (device, stream, threads) == (gpu.current, STREAM + device, 32 * kernel.warps)
    gpu.launches.append(kernel)
    return 0


@contextlib.contextmanager
def on_device(index):
    before, gpu.current = gpu.current, index
    try:
        yield
    finally:
        gpu.current = before


def current_stream(index=None):
    handle = STREAM + (gpu.current if index is None else index)
    return types.SimpleNamespace(cuda_stream=handle, ptr=handle, is_capturing=lambda: gpu.capturing)


@pytest.fixture(scope="module", autouse=True)
def stand_in(tmp_path_factory):
    if torch.cuda.is_available():
        pytest.skip("there is a GPU: run tests/accelerators instead")
    folder, here = tmp_path_factory.mktemp("cuda"), Path(__file__).parent
    library = folder / "libcuda.so.1"
    headers = Path(triton.__file__).parent / "backends/nvidia/include"
    flags = ["-shared", "-fPIC", f"-I{headers}", "-Wl,-soname,libcuda.so.1", "-o", library]
    subprocess.run([os.environ.get("CC", "cc"), *here.glob("*.c"), *flags], check=True)
    ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL).set_on_launch(on_launch)
    os.environ.update(TRITON_LIBCUDA_PATH=str(folder), TRITON_CACHE_DIR=str(folder))
    os.environ["TRITON_INTERPRET"] = "1"  # which must not divert a device's arrays
    active = CudaDriver()
    active.get_current_device = lambda: gpu.current
    active.get_current_target = lambda: GPUTarget("cuda", 90, 32)
    triton.runtime.driver.set_active(active)


@pytest.fixture(params=[False, True], ids=["running", "capturing"], autouse=True)
def capturing(request):
    gpu.capturing, gpu.launches = request.param, []


@pytest.fixture
def tensors_on_gpu_1(monkeypatch):
    """Makes CPU tensors take the path of those on a GPU that is not the current one."""
    library = cuda_torch.CudaTorch(torch.device("cpu"))
    library.index = 1
    monkeypatch.setattr(torch_adapter, "TORCH", library)
    monkeypatch.setattr(torch_adapter.Torch, "lend", lambda self, arrays: None)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda self: self.clone())
    monkeypatch.setattr(torch.cuda, "device", on_device)
    monkeypatch.setattr(torch.cuda, "current_stream", current_stream)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: gpu.capturing)


@pytest.fixture
def cupy(monkeypatch):
    """The real CuPy and its real arrays, laid over host memory."""
    cupy = pytest.importorskip("cupy")

    def wrap(host):
        memory = cupy.cuda.UnownedMemory(host.ctypes.data, host.nbytes, host, gpu.current)
        return cupy.ndarray(host.shape, host.dtype, cupy.cuda.MemoryPointer(memory, 0))

    monkeypatch.setattr(cupy, "asarray", wrap)
    monkeypatch.setattr(cupy, "empty", lambda shape, dtype: wrap(np.empty(shape, dtype)))
    monkeypatch.setattr(cupy.cuda, "Device", on_device)
    monkeypatch.setattr(cupy.cuda, "get_current_stream", current_stream)
    return cupy


def fetched(x):
    face = {"data": (x.data.ptr, True), "shape": x.shape, "strides": x.strides, "version": 3}
    holder = types.SimpleNamespace(__array_interface__={**face, "typestr": x.dtype.str})
    return np.array(holder) if x.size else np.empty(x.shape, x.dtype)


@pytest.mark.parametrize("name", cases.COPIES)
def test_torch_with_gradients(tensors_on_gpu_1, name):
    call, x = cases.COPIES[name], torch.tensor(RAMP, requires_grad=True)
    y = call(x)
    y.backward(torch.ones_like(y))
    assert np.array_equal(y.detach().numpy(), call(RAMP))
    assert np.array_equal(x.grad.numpy(), cases.naive_gradient(call, [np.ones(y.shape)]))
    assert (gpu.launches or not y.numel()) and gpu.current == 0


@pytest.mark.parametrize("fuse", [lambda call: call, rs.fuse], ids=["eager", "fused"])
@pytest.mark.parametrize("name", cases.CASES)
def test_cupy(cupy, name, fuse):
    call = cases.CASES[name]
    with on_device(1):
        x = cupy.asarray(RAMP)
    for got, want in zip(cases.each(fuse(call)(x)), cases.each(call(RAMP)), strict=True):
        assert isinstance(got, cupy.ndarray) and (got.device.id == 1 or not got.size)
        assert np.array_equal(fetched(got), want)


def test_large_arrays_and_many_sources(cupy):
    hosts = list(np.arange(12 * 64 * 128, dtype=np.float32).reshape(12, 64, 128))
    xs = list(map(cupy.asarray, hosts))
    assert np.array_equal(fetched(rs.stack([x.T for x in xs])), np.stack([x.T for x in hosts]))
    assert np.array_equal(fetched(rs.stack(xs, -1)), np.stack(hosts, -1))
    assert np.array_equal(fetched(rs.copy(xs[0][::-1], out=xs[1][:, ::-1])), hosts[0][::-1])
    # Outside a capture it runs once on each device, as a warm-up.
    assert (gpu.launches.count(driver.WRITE_NUMBERS) > 1) == gpu.capturing


def test_devices_do_not_mix(cupy):
    here = cupy.asarray(RAMP)
    with on_device(1):
        there = cupy.asarray(RAMP)
    for call in (
        lambda: rs.concat([here, there]),
        lambda: rs.flip(here, out=there),
        lambda: rs.fuse(lambda x: rs.concat([x, there]))(here),
    ):
        with pytest.raises(rs.Error, match=r"cuda:0.*(cuda:|Device )1"):
            call()
    for call in (lambda: rs.concat([here, RAMP]), lambda: rs.flip(RAMP.copy(), out=here)):
        with pytest.raises(rs.Error):
            call()
    assert not gpu.launches
