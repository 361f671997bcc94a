"""On a real GPU. Skipped where there is none."""

import contextlib
import random

import chains
import numpy as np
import pytest
from tensors import cases

import restride as rs

torch = pytest.importorskip("torch")
pytest.importorskip("triton")
pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.filterwarnings("ignore:Synchronization debug mode"),
]
RAMP = np.arange(96.0).reshape(cases.SHAPE)


@contextlib.contextmanager
def no_waiting():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("fuse", [lambda call: call, rs.fuse], ids=["eager", "fused"])
@pytest.mark.parametrize("name", cases.COPIES)
def test_operators_and_gradients_never_wait(name, fuse):
    call, x = cases.COPIES[name], torch.tensor(RAMP, device="cuda", requires_grad=True)
    with no_waiting():
        y = fuse(call)(x)
        y.backward(torch.ones_like(y))
    assert y.device == x.device and np.array_equal(y.detach().cpu().numpy(), call(RAMP))
    assert np.array_equal(x.grad.cpu().numpy(), cases.naive_gradient(call, [np.ones(y.shape)]))


@pytest.mark.parametrize("size", [2000, 1_000_000])
def test_random_chains(size):
    rng = random.Random(size)
    for _ in range(60):
        shape, dtype = chains.random_shape(rng, size), rng.choice(["u1", "i2", "i4", "i8"])
        x = chains.random_bytes(rng, shape, dtype)
        chain = chains.random_chain(rng, shape, rng.randint(1, 5), 10 * size)
        y = rs.fuse(chain.ours)(torch.from_numpy(x).cuda())
        assert chains.same(y.cpu().numpy(), chain.numpy(x)), f"{shape} {dtype}: {chain}"


def test_work_follows_the_current_stream():
    x, side = torch.zeros(512, 512, device="cuda"), torch.cuda.Stream()
    rs.pad(x, 1, "edge")
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        torch.cuda._sleep(200_000_000)
        y = rs.pad(x.fill_(3), 1, "edge")
    side.synchronize()
    assert (y == 3).all()


@pytest.mark.parametrize("name", ["roll", "concat", "take, by a table", "pad, reflect"])
def test_a_graph_replays_on_new_data(name):
    call, x = cases.COPIES[name], torch.zeros(cases.SHAPE, dtype=torch.float64, device="cuda")
    call(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = call(x)
    rs.release_memory()
    x.copy_(torch.from_numpy(RAMP))
    graph.replay()
    assert np.array_equal(y.cpu().numpy(), call(RAMP))


def test_devices_do_not_mix():
    here, there = torch.ones(3), torch.ones(3, device="cuda")
    with pytest.raises(rs.Error, match="cuda:0"):
        rs.concat([here, there])
    with pytest.raises(rs.Error, match="cuda:0"):
        rs.flip(there, out=here)


@pytest.mark.parametrize("name", cases.CASES)
def test_cupy(name):
    cupy, call = pytest.importorskip("cupy"), cases.CASES[name]
    for got, want in zip(*map(cases.each, (call(cupy.asarray(RAMP)), call(RAMP))), strict=True):
        assert np.array_equal(got.get(), want)
