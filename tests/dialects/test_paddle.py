"""Paddle's methods and layers, beyond the records. The answers are those of Paddle 3.3.1."""

import math

import numpy as np
import pytest

import restride as rs
from restride._frontend.shapes import trace
from restride.dialects import paddle


def run(call, shape):
    x = np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)
    return rs.evaluate(call, {"x": x}, dialect="paddle")


@pytest.mark.parametrize(
    ("call", "shape", "result_shape", "values"),
    [
        ("x.T", (2, 3, 2), (2, 3, 2), [1, 7, 3, 9, 5, 11, 2, 8, 4, 10, 6, 12]),
        ("x[5:-9:-1]", (4,), (4,), [4, 3, 2, 1]),
        ("x[0, :, [1, 0]]", (2, 3, 2), (3, 2), [2, 1, 4, 3, 6, 5]),
        ("x[:, [0, 1], ..., [1, 0]]", (3, 3, 2), (3, 2), [2, 3, 8, 9, 14, 15]),
        ("x[1:].view([-1])", (3, 3), (6,), [4, 5, 6, 7, 8, 9]),
        ("x.as_strided([2, 2], [1, 2], 4)", (6,), (2, 2), [2, 4, 3, 5]),
        ("x.tile(2, 3)", (2, 2), (2, 4), [1, 2, 1, 2, 3, 4, 3, 4]),
        ("x.reshape([x.size(1), x.size // 3])", (2, 3), (3, 2), [1, 2, 3, 4, 5, 6]),
        ("x.reshape([0, -1, 2])", (0, 3, 4), (0, 6, 2), []),
        ("paddle.crop(x, [1, -1], [1, 1])", (3, 3), (1, 2), [5, 6]),
        ("paddle.gather(x, paddle.to_tensor(1), 1)", (3, 2), (3,), [2, 4, 6]),
        ("paddle.gather(x, 1, paddle.to_tensor([[1], [0]]))", (3, 2), (2, 1), [2, 3]),
        ("paddle.take(x, paddle.to_tensor([-1, 7]), 'wrap')", (3, 2), (2,), [6, 2]),
        ("paddle.compat.split(x, 2)[-1]", (5,), (1,), [5]),
        ("F.pad(x.astype('int32'), [1, 1], value=1.7)", (2,), (4,), [1, 1, 2, 1]),
        ("F.pad(x, [1, 0], data_format='NLC')", (1, 2, 2), (1, 3, 2), [0, 0, 1, 2, 3, 4]),
        ("F.unfold(x, 2, 1, [0, 1, 0, 0])", (1, 1, 2, 2), (1, 4, 2), [0, 1, 1, 2, 0, 3, 3, 4]),
        ("F.unfold(x, 1, 1, -1)", (1, 1, 4, 4), (1, 1, 4), [6, 7, 10, 11]),
        ("nn.PixelShuffle(2, 'NHWC')(x)", (1, 1, 1, 8), (1, 2, 2, 2), [1, 5, 2, 6, 3, 7, 4, 8]),
        ("nn.ZeroPad2D([1, 0, 0, 0])(x)", (1, 1, 2, 2), (1, 1, 2, 3), [0, 1, 2, 0, 3, 4]),
        ("nn.ZeroPad2D([1, 0, 0, 0])(x)", (2, 2), (3, 2), [0, 0, 1, 2, 3, 4]),
        ("nn.Unfold(2, 2)(x)[0, 1]", (1, 1, 4, 4), (4,), [3, 4, 7, 8]),
        ("x.slice_scatter(paddle.zeros([1]), [0], [1], [5], [2])", (5,), (5,), [1, 0, 3, 0, 5]),
        ("x.diagonal_scatter(paddle.zeros([2]), 1)", (2, 3), (2, 3), [1, 0, 3, 4, 5, 0]),
    ],
)
def test_results(call, shape, result_shape, values):
    result = run(call, shape)
    assert (result.shape, result.ravel().tolist()) == (result_shape, values)


@pytest.mark.parametrize(
    ("call", "shape", "named"),
    [
        ("x.transpose([1, 0]).view([-1])", (2, 3), "no view"),
        ("x.t()", (2, 2, 2), "at most 2"),
        ("paddle.concat([x, x.astype('float64')])", (2,), "one dtype"),
        ("paddle.split(x, [3, -1])", (3,), "nothing for the -1"),
        ("paddle.unstack(x, 0, 2)", (3, 2), "num is 2"),
        ("paddle.repeat_interleave(x, paddle.to_tensor([2]), 0)", (3, 2), "3 counts"),
    ],
)
def test_refusals(call, shape, named):
    with pytest.raises(ValueError, match=named):
        run(call, shape)


def test_a_trap_follows_the_documentation_and_is_reported_only_where_it_applies():
    def traps(call):
        uses = trace(call, {"x": (6,)}, dialect="paddle").graph.uses
        return [trap for use in uses for trap in use.traps]

    assert run("x[1:].narrow(0, 1, 2)", (6,)).tolist() == [3, 4]  # Paddle gives [2, 3]
    assert len(traps("x[1:].narrow(0, 1, 2)")) == 1
    assert not traps("x[:5].narrow(0, 1, 2)")


def test_constants_have_paddles_dtypes():
    assert paddle.to_tensor(1.5).dtype == paddle.full([2], 1).dtype == np.float32
    assert paddle.to_tensor([1]).dtype == paddle.arange(3).dtype == np.int64
    assert paddle.zeros([2], "int32").dtype == paddle.int32
