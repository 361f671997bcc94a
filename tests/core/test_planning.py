"""Planning grows no faster than the job. Boxes and memory are counted, never time."""

import tracemalloc

import numpy as np
import pytest
import torch

import restride as rs
from restride._dialects import proxy_for
from restride._frontend.program import FinishedTrace, add_input
from restride._graph.graph import Graph
from restride._libraries.numpy import NUMPY


def traced(function, *arrays):
    graph = Graph(NUMPY, proxy_for(NUMPY))
    return FinishedTrace(graph, function(*[graph.wrap(add_input(graph, x)) for x in arrays]))


def boxes_of(trace):
    return sum(len(stage.work.reads.boxes) for stage in trace.runner.schedule.stages)


def numbered(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@pytest.mark.parametrize(
    "function", [lambda *xs: list(np.stack(xs).T), lambda *xs: np.split(np.concatenate(xs), 50)]
)
def test_many_small_pieces_cut_again(function):
    xs = [numbered(100) + 100 * i for i in range(100)]
    trace = traced(function, *xs)
    assert boxes_of(trace) <= 200
    assert np.array_equal(trace.run(xs), function(*xs))


def test_many_large_pieces_fuse_unless_their_boxes_would_multiply():
    xs = [np.broadcast_to(np.float32(0), (200, 4096))] * 200
    along = traced(lambda *xs: np.split(np.concatenate(xs), 100), *xs)
    assert len(along.runner.schedule.stages) == 100
    across = traced(lambda *xs: list(np.stack(xs, 1)), *xs)
    assert boxes_of(across) < 200 * 200 / 8


@pytest.mark.parametrize("axis", [None, 1, -1])
@pytest.mark.parametrize(
    "obj",
    [5, -1, 0, [3, 3, -2, 70], np.uint8(200), np.s_[10:5000], np.s_[900:2:-1], np.s_[::999],
     np.s_[:], np.s_[5:5], np.s_[::2], [], np.array([[1], [2]])],
)  # fmt: skip
def test_delete_from_a_long_axis(obj, axis):
    x = numbered(2, 10_007)
    result = traced(lambda x: np.delete(x, obj, axis), x).run([x])
    assert np.array_equal(result, np.delete(x, obj, axis))


def test_delete_does_not_list_the_axis():
    x = np.broadcast_to(np.float32(0), 10**7)
    with pytest.raises(IndexError):
        traced(lambda x: np.delete(x, 20_000), x[:20_000])
    tracemalloc.start()
    traced(lambda x: np.delete(x, 5), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
@pytest.mark.parametrize("view", [np.s_[...], np.s_[::-1, :, ::2]])
def test_a_pad_of_many_axes(mode, view):
    x = numbered(3, 1, 4, 2, 3, 2, 2, 3)[view].T
    widths = [(1, 1), (2, 1), (0, 0), (1, 4), (1, 1), (1, 1), (1, 0), (1, 2)]
    assert np.array_equal(rs.pad(x, widths, mode), np.pad(x, widths, mode))
    trace = traced(lambda x: np.pad(np.flip(x).copy(), widths, mode).T, x)
    assert boxes_of(trace) < 10
    assert np.array_equal(trace.run([x]), np.pad(np.flip(x), widths, mode).T)


def test_a_roll_of_many_axes():
    x = np.broadcast_to(numbered(*[3] * 9, 4, 1), (*[3] * 9, 4, 3))
    shifts, axes = [1, 2, 1, 0, 1, 2, 1, 1, 1, 2, 1], tuple(range(11))
    assert np.array_equal(rs.roll(x, shifts, axes), np.roll(x, shifts, axes))


def test_the_gradient_of_a_pad_of_many_axes():
    x = torch.zeros((2,) * 6, dtype=torch.float64, requires_grad=True)
    weights = numbered(*[5] * 6).astype(np.float64)
    (found,) = torch.autograd.grad(rs.pad(x, (1, 2), "edge"), x, torch.tensor(weights))
    origins = np.pad(np.arange(64).reshape(x.shape), (1, 2), "edge")
    assert np.array_equal(found.ravel(), np.bincount(origins.ravel(), weights.ravel()))


def test_the_gradient_of_a_column_is_no_larger_than_the_column():
    x = torch.zeros(50, 1000)[:, 5].requires_grad_()
    (found,) = torch.autograd.grad(rs.flip(x), x, torch.arange(50.0))
    assert found.tolist() == list(range(49, -1, -1))
    assert found.untyped_storage().nbytes() == 200
