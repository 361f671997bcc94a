"""Ordering and lifetimes on a model of a GPU: work waits in queues, and freed memory is spoiled."""

import math
import weakref
from collections import defaultdict

import numpy as np
import pytest

import restride as rs
from restride._backends.triton import driver
from restride._libraries import cuda

INDICES = np.arange(200) ** 2 % 7
CALLS = {
    "a table of boxes": lambda x: rs.pad(x, 2, "reflect"),
    "a table of sources": lambda x: rs.concat([x, *CONSTANTS]),
    "indices and a second stage": lambda x: rs.take(rs.roll(x, 1, 0), INDICES, 0).T,
}
CONSTANTS = [np.full((1, 5), float(i)) for i in range(10)]


class Memory:
    def __init__(self, block):
        self.__array_interface__ = block.__array_interface__


class Model(cuda.InterpretedNumPy):
    def __init__(self):
        self.queues, self.current, self.capturing = defaultdict(list), 7, False
        self.transfers, self.launched = 0, defaultdict(set)

    def stream(self):
        return self.current

    def is_capturing(self):
        return self.capturing

    def empty(self, shape, dtype):
        block = np.zeros(math.prod(shape) * dtype.itemsize, np.uint8)
        memory = Memory(block)
        # The next allocation on its stream may take it, and write to it in that stream's order.
        weakref.finalize(memory, self.queues[self.current].append, lambda: block.fill(0))
        return np.asarray(memory).view(dtype).reshape(shape)

    def transfer(self, numbers):
        assert not self.capturing, "a graph would read this host memory again at each replay"
        self.transfers += 1
        table = self.empty(numbers.shape, numbers.dtype)
        alias = np.asarray(Memory(table))
        self.queues[self.current].append(lambda: np.copyto(alias, numbers))
        return table

    def launch(self, kernel, programs, args, stream):
        self.launched[stream].add(kernel)
        self.queues[stream].append(lambda: driver.interpret(kernel, programs, args))

    def run(self, stream):
        for work in list(self.queues[stream]):
            work()


@pytest.fixture
def model(interpreter, monkeypatch):
    monkeypatch.setattr(cuda, "_NUMPY", Model())
    yield cuda._NUMPY
    rs.release_memory()


@pytest.mark.parametrize("name", CALLS)
def test_each_stream_is_enough_by_itself(model, name):
    x, fused = np.arange(35.0).reshape(7, 5), rs.fuse(CALLS[name], backend="triton")
    first = fused(x)
    model.current = 8
    second = fused(x)
    rs.release_memory()
    assert not first.any() and not second.any()
    model.run(8)  # before the stream that first needed the tables has done anything
    assert np.array_equal(second, CALLS[name](x)) and not first.any()
    model.run(7)
    assert np.array_equal(first, second)


@pytest.mark.parametrize("name", CALLS)
def test_a_repeated_call_sends_no_table_again(model, name):
    x, fused = np.arange(35.0).reshape(7, 5), rs.fuse(CALLS[name], backend="triton")
    fused(x)
    sent = model.transfers
    fused(x)
    assert model.transfers == sent > 0


@pytest.mark.parametrize("warm", [False, True])
@pytest.mark.parametrize("name", CALLS)
def test_a_graph_outlives_every_cache(model, name, warm):
    x, fused = np.arange(35.0).reshape(7, 5), rs.fuse(CALLS[name], backend="triton")
    if warm:
        fused(x)
    model.current, model.capturing = "graph", True
    y = fused(x)
    model.current, model.capturing = 7, False
    rs.release_memory()
    model.run(7)
    for _ in range(2):
        x += 1
        model.run("graph")
        assert np.array_equal(y, CALLS[name](x))


@pytest.mark.parametrize("name", CALLS)
def test_one_call_launches_every_kernel_that_its_capture_needs(model, name):
    x, fused = np.arange(35.0).reshape(7, 5), rs.fuse(CALLS[name], backend="triton")
    fused(x)
    model.current, model.capturing = "graph", True
    fused(x)
    assert driver.WRITE_NUMBERS in model.launched["graph"] <= model.launched[7]


def test_indices_for_a_gradient_can_be_captured(model):
    model.capturing = True
    indices = model.upload(INDICES)
    model.run(7)
    assert np.array_equal(indices, INDICES)
