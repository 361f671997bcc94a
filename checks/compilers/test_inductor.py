"""torch.compile's own back end, which needs a C++ compiler and minutes."""

import numpy as np
import pytest
import torch
from tensors.cases import CASES, SHAPE, naive_gradient
from tensors.examples import (
    EXPECTED,
    GRADIENTS,
    INPUTS,
    WEIGHTS,
    agree,
    batched,
    every_example,
    ramp,
)
from tensors.test_compilers import tensors
from torch._dynamo import compiled_autograd

pytestmark = pytest.mark.filterwarnings("ignore")


def test_every_docstring_example():
    xs = tensors(*INPUTS, grad=True)
    results = torch.compile(every_example, fullgraph=True)(*xs)
    agree(results, EXPECTED)
    agree(torch.autograd.grad(results, xs, tensors(*WEIGHTS)), GRADIENTS)


def test_a_second_batch_size():
    model = torch.compile(batched, fullgraph=True)
    for batch in (2, 3, 5):
        x = ramp((batch, 4, 6, 6))
        agree(model(*tensors(x)), batched(x))


def test_compiled_autograd_on_gradients_at_any_offset():
    call = CASES["pad, reflect"]
    for offset in (0, 5):
        (x,) = tensors(ramp(SHAPE), grad=True)
        y = call(x)
        weight = torch.arange(y.numel() + offset).float()[offset:].view(y.shape)
        with compiled_autograd._enable(torch.compile(fullgraph=True)):
            y.backward(weight)
        np.testing.assert_array_equal(x.grad, naive_gradient(call, [weight.numpy()]))
