import unittest

import numpy as np
import paddle
from round_trips import RAMP, RoundTrips

import restride as rs


class Paddle(RoundTrips, unittest.TestCase):
    kind = paddle.Tensor

    def tensor(self, values, dtype):
        return paddle.to_tensor(np.array(values, np.float32, order="C")).astype(dtype)

    def values(self, x):
        return x.numpy().real.astype(float) if x.dtype != paddle.bfloat16 else self.wide(x)

    def wide(self, x):
        return x.astype("float64").numpy()

    def address(self, x):
        return x.data_ptr()

    def total(self, x):
        return x.astype("float32").sum()

    def inputs(self):
        return [
            self.tensor(RAMP, "float32"),
            self.tensor(RAMP.T, "float32").transpose([3, 2, 1, 0]),
            self.tensor(RAMP[:, ::-1], "float32")[:, ::-1],
            self.tensor(RAMP.repeat(2, 1), "float32")[:, 1::2],
        ]

    def gradient(self, loss, x):
        if not x.stop_gradient:  # inside another gradient
            return paddle.grad(loss(x), x, create_graph=True)[0]
        x = x.detach()
        x.stop_gradient = False
        return paddle.grad(loss(x), x)[0]

    def test_negative_strides_never_reach_paddle(self):
        # paddle.from_dlpack raises MemoryError on them.
        x = self.tensor([[1, 2], [3, 4]], "float32")[:, ::-1]
        self.assertEqual(x.strides, [2, -1])
        self.agree(rs.swapaxes(x, 0, 1) + 0, [[2, 4], [1, 3]])

    def test_views_share_memory(self):
        for stop_gradient in (True, False):
            x = self.tensor(RAMP, "float32")
            x.stop_gradient = stop_gradient
            view = rs.swapaxes(rs.narrow(x, 0, 1, 2), 0, 1)
            self.assertEqual(view.data_ptr(), x[1:].data_ptr())

    def test_elements_that_share_memory_get_gradients_of_their_own(self):
        x = paddle.as_strided(self.tensor([7], "float32"), [3], [0])
        weights = self.tensor([1, 2, 3], "float32")
        self.agree(self.gradient(lambda x: (rs.flip(x) * weights).sum(), x), [3, 2, 1])

    def test_backward_accumulates_in_a_layer(self):
        layer = paddle.nn.Linear(2, 2)
        for _ in range(2):
            rs.tile(rs.swapaxes(layer.weight, 0, 1), (3, 1)).sum().backward()
        self.agree(layer.weight.grad, np.full((2, 2), 6))

    def test_out(self):
        x, out = self.tensor([1, 2], "float32"), paddle.zeros([2])
        version = out.inplace_version
        self.assertIs(rs.flip(x, out=out), out)
        self.agree(out, [2, 1])
        self.assertGreater(out.inplace_version, version)
        out.stop_gradient = False
        with self.refuses("needs gradients"):
            rs.flip(x, out=out)

    def test_sparse_and_symbolic_tensors_are_refused(self):
        with self.refuses("sparse"):
            rs.flip(paddle.eye(2).to_sparse_coo(2))
        paddle.enable_static()
        try:
            with self.refuses("symbolic"):
                rs.flip(paddle.static.data("x", [2, 2]))
        finally:
            paddle.disable_static()
