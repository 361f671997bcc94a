"""Models that call restride, under torch.compile."""

import numpy as np
import pytest
import torch
from tensors.cases import CASES, SHAPE, each

import restride as rs
from restride.dialects import torch as dialect

# The compiler trips over its own warnings when they are errors.
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script", "ignore:The .grad attribute")


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.shift = rs.fuse(lambda x: rs.swapaxes(rs.roll(x, 1, 0), 0, 1))

    def forward(self, x):
        a, b = rs.tensor_split(self.linear(x).sin(), 2, 1)
        return self.shift(rs.pad(rs.concat([b, a * 2], 1), 1)).cos()


@pytest.mark.parametrize("dynamic", [False, True])
def test_values_and_gradients_match_eager(dynamic):
    model = Model()
    compiled = torch.compile(model, backend="aot_eager", dynamic=dynamic)
    for rows in (3, 5, 3):
        x = torch.linspace(0, 1, rows * 4).reshape(rows, 4)
        results = [m(x) for m in (compiled, model)]
        torch.testing.assert_close(*results)
        grads = [torch.autograd.grad(y.square().sum(), model.linear.weight) for y in results]
        torch.testing.assert_close(*grads)


def test_more_operators_than_the_compiler_keeps_variants_of():
    def everything(x):
        return [each(call(x + 1)) for call in list(CASES.values())[::5]]

    x = torch.arange(96.0).reshape(SHAPE)
    torch.testing.assert_close(torch.compile(everything, backend="eager")(x), everything(x))


def test_dialects_and_expressions():
    def model(x):
        halves = dialect.tensor_split(x + 1, 2)
        return rs.evaluate("flip(x)", {"x": rs.parallel_concat(halves)}) * 2

    assert torch.compile(model, backend="eager")(torch.arange(2)).tolist() == [4, 2]


def test_numpy_arrays_and_refusals_pass_through():
    compiled = torch.compile(lambda x, axis: rs.flip(x * 2, axis), backend="eager")
    np.testing.assert_array_equal(compiled(np.arange(3), 0), [4, 2, 0])
    with pytest.raises(rs.Error, match="axis 5"):
        compiled(torch.arange(3), 5)
