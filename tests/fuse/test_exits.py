"""Every way in which values leave a library, or change behind its back, while a copy waits."""

import copy
import ctypes
import io
import pickle
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from fuse.twins import assert_twins, ramp
from systems import torchscript
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint
from torch.utils.dlpack import to_dlpack

import restride as rs


def saved(y):
    torch.save(y, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def in_a_thread(y):
    seen = []
    thread = threading.Thread(target=lambda: seen.append(y.tolist()))
    thread.start()
    thread.join()
    return seen


def in_a_pool(y):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(y.tolist).result()


def doubled(y):
    return y * 2


def scripted(y):
    with warnings.catch_warnings(action="ignore"):
        return torchscript("script")(doubled)(y)


class Doubling(torch.autograd.Function):
    @staticmethod
    def forward(ctx, y):
        return y * 2


EXITS = {
    "numpy": lambda y: y.numpy().copy(),
    "asarray": lambda y: np.asarray(y) + 0,
    "NumPy's functions": lambda y: [np.roll(y, 1), np.transpose(y), np.stack([y, y]), np.copy(y)],
    "tolist": lambda y: y.tolist(),
    "repr": repr,
    "format": lambda y: f"{y} {y[0, 0]:.2f}",
    "item": lambda y: [y[0, 0].item(), float(y[0, 1]), bool(y[1, 0]), range(9)[y.long()[0, 0]]],
    "iteration": lambda y: [float(each) for row in y for each in row],
    "data_ptr": lambda y: ctypes.string_at(y.data_ptr(), y.nbytes),
    "storage": lambda y: bytes(y.untyped_storage()),
    "data": lambda y: y.data + 1,
    "DLPack": lambda y: np.from_dlpack(y).copy(),
    "to_dlpack": lambda y: torch.from_dlpack(to_dlpack(y)) + 1,
    "pickle": lambda y: pickle.loads(pickle.dumps(y)),
    "deepcopy": copy.deepcopy,
    "torch.save": saved,
    "safetensors": lambda y: safetensors.torch.save({"y": y}),
    "TorchScript": scripted,
    "an operator by name": lambda y: torch.ops.aten.add(y, 1),
    "a thread": in_a_thread,
    "a pool": in_a_pool,
    "a function of autograd": Doubling.apply,
    "checkpoint": lambda y: checkpoint(doubled, y, use_reentrant=False),
    "vmap": torch.vmap(lambda row: row.flip(0) + row),
    "compile": lambda y: torch.compile(doubled, backend="eager", fullgraph=True)(y),
    "cond": lambda y: torch.cond(y.sum() > 0, doubled, torch.neg, (y,)),
    "svdvals": torch.linalg.svdvals,
    "a frame's variables": lambda y: sys._getframe().f_locals["y"].tolist(),
    "eval": lambda y: eval("y + 1"),
    "a key": lambda y: sorted(y, key=lambda row: row[0].item()),
    "resize": lambda y: y.resize_(4, 3)[:2],
    "a conjugate": lambda y: y.to(torch.cfloat).mul(1j).flip(0).conj().flip(1),
    "a negative": lambda y: y.to(torch.cfloat).mul(1j).flip(0).conj().imag.flip(1),
    "sparse": lambda y: y.to_sparse().clone().to_dense(),
    "another dtype": lambda y: y.view(torch.int16).flip(1).view(torch.int32).roll(1),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy's, about torch's __array__
@pytest.mark.parametrize("name", EXITS)
def test_a_tensor_has_its_values_wherever_it_goes(name):
    assert assert_twins(lambda: (lambda x: EXITS[name](x.flip(0).roll(1, 1)), ramp(2, 3)), 2)


NUMPY_EXITS = {
    "bytes": bytes,
    "the interface": lambda y: ctypes.string_at(y.__array_interface__["data"][0], y.nbytes),
    "ctypes": lambda y: ctypes.string_at(y.ctypes.data, y.nbytes),
    "from_numpy": lambda y: torch.from_numpy(y) + 1,
    "a tensor": torch.tensor,
    "flat": lambda y: list(y.flat),
    "base": lambda y: y[1:].base.tolist(),
    "frombuffer": lambda y: np.frombuffer(y, np.uint8).copy(),
    "another dtype": lambda y: np.roll(y.view(np.int16), 1),
    "as_strided": lambda y: np.roll(np.lib.stride_tricks.as_strided(y, (4, 2), (4, 8)), 1),
    "a new shape": lambda y: [setattr(y, "shape", (3, 2)), np.roll(y, 1, 0)],
    "an index": lambda y: np.arange(9)[y.astype(int)],
    "membership": lambda y: [3 in y, 9 in y],
    "a ufunc's out": lambda y: np.roll(np.add(y, 1, y), 1),
    "sort": lambda y: [np.roll(y, 1), y.sort(), y],
    "pickle": pickle.dumps,
}


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")  # from NumPy 2.5
@pytest.mark.parametrize("name", NUMPY_EXITS)
def test_an_array_has_its_values_wherever_it_goes(name):
    def make():
        return lambda x: NUMPY_EXITS[name](np.roll(x[::-1], 1, 1)), ramp(2, 3).numpy()

    assert assert_twins(make, 2)


def test_no_mode_is_on_to_change_what_torch_does():
    def make():
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        encoder = nn.TransformerEncoder(layer, 2).eval()
        mask = torch.tensor([[False] * 3, [False, True, True]])

        def run(x):
            y = x.flip(0)
            with torch.no_grad(), warnings.catch_warnings(action="ignore"):
                return encoder(y, src_key_padding_mask=mask), torch.overrides.has_torch_function(
                    [y]
                )

        return run, torch.rand(2, 3, 8)

    assert assert_twins(make)


def test_under_inference_mode_a_reshape_may_be_a_copy():
    def run(x):
        y = x.flip(0).T
        made = [y.reshape(-1), y.contiguous(), y.to(torch.float64), y.to(y.dtype), y.flatten()]
        y.zero_()
        return made

    with torch.inference_mode():
        assert assert_twins(lambda: (run, ramp(2, 3)))


def write_through_an_alias(x, alias):
    y = x.clone() if torch.is_tensor(x) else x.copy()
    alias[:] = 0
    alias[0] += 7
    return y


def reuse_a_buffer(buffer):
    clones = []
    for i in range(3):
        buffer[:] = i
        clones.append(torch.from_numpy(buffer).clone())
    return torch.stack(clones)


def test_a_write_through_another_librarys_alias_comes_after_the_copy():
    for alias_of in (torch.Tensor.numpy, lambda x: memoryview(x.numpy())):
        x = ramp(4, dtype=torch.uint8)
        y = rs.fuse(lambda x, alias: [x.flip(0), alias.__setitem__(0, 9)][0])(x, alias_of(x))
        assert (y.tolist(), x[0]) == ([3, 2, 1, 0], 9)
    assert assert_twins(lambda: (write_through_an_alias, x := ramp(4), x.numpy()))
    assert assert_twins(lambda: (write_through_an_alias, (x := ramp(4)).numpy(), x))
    assert assert_twins(lambda: (reuse_a_buffer, np.zeros(3)))


@pytest.mark.parametrize(
    "step", [lambda x: x.roll(1, 1), lambda x: x.roll(1, 3), lambda x: F.pad(x, [1] * 4, "reflect")]
)
def test_strides_from_channels_last_are_torchs(step):
    x = ramp(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert assert_twins(lambda: (lambda x: step(x.flip(0)), x))


def test_a_large_copy_can_be_resized_inside_the_function():
    def grow(x):
        y = x.flip(0)
        y.resize_(2 * len(x))
        return y[: len(x)]

    x = ramp(1 << 18)
    for _ in range(3):
        assert torch.equal(rs.fuse(grow)(x), x.flip(0))


free = False


def set_a_global(flags):
    global free
    free = True


@pytest.mark.parametrize(
    "signal",
    [set_a_global, lambda flags: flags.append(1), lambda flags: flags.pop()],
)
def test_a_store_may_hand_a_source_to_another_thread(signal, monkeypatch):
    monkeypatch.setitem(globals(), "free", False)
    buffer, flags, written = np.ones(4), [0], []

    def producer():
        while not free and len(flags) == 1:
            time.sleep(0.001)
        buffer[:] = 0
        written.append(True)

    def consume():
        y = buffer.copy()
        signal(flags)
        while not written:
            pass
        return y

    thread = threading.Thread(target=producer, daemon=True)
    thread.start()
    assert rs.fuse(consume)().tolist() == [1] * 4
    thread.join()


def test_backward_inside_the_call():
    def train(x):
        y = x.flip(0).roll(1, 1)
        (y * y).sum().backward()
        return x.grad.flip(1)

    assert assert_twins(lambda: (train, ramp(2, 3).requires_grad_()))


def test_a_tracer_that_is_already_there_stays():
    def tracer(frame, event, argument):
        return None

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        result, kept = rs.fuse(lambda x: x.flip(0))(ramp(3)), sys.gettrace()
    finally:
        sys.settrace(before)
    assert result.tolist() == [2, 1, 0] and kept is tracer
