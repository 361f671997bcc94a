import unittest

import mindspore
import numpy as np
from round_trips import RAMP, RoundTrips

import restride as rs


class MindSpore(RoundTrips, unittest.TestCase):
    kind = mindspore.Tensor

    @classmethod
    def setUpClass(cls):
        # Before anything else, so that restride is the one to meet the error of the first tuple.
        assert rs.reshape(mindspore.Tensor.from_numpy(RAMP), (2, -1)).shape == (2, 48)

    def tensor(self, values, dtype):
        x = mindspore.Tensor.from_numpy(np.array(values, np.float32, order="C"))
        return x.astype(getattr(mindspore, dtype.replace("bool", "bool_")))

    def values(self, x):
        if 0 in x.shape:
            return np.zeros(x.shape)
        return (x.float() if x.dtype == mindspore.bfloat16 else x).asnumpy().real.astype(float)

    def address(self, x):
        return x.data_ptr()

    def total(self, x):
        return x.float().sum()

    def inputs(self):
        return [
            self.tensor(RAMP, "float32"),
            self.tensor(RAMP.T, "float32").permute(3, 2, 1, 0),
            self.tensor(np.concatenate([RAMP + 1, RAMP]), "float32")[4:],
            mindspore.Parameter(self.tensor(RAMP, "float32")),
        ]

    def gradient(self, loss, x):
        if isinstance(x, mindspore.Parameter):
            return mindspore.grad(lambda: loss(x), None, [x])()[0]
        return mindspore.grad(loss)(x)

    def test_a_kernel_that_is_still_running_is_waited_for(self):
        x = mindspore.ops.ones((600, 600))
        for i in range(1, 6):
            self.agree(rs.flip(x @ x * i), np.full((600, 600), 600 * i))

    def test_tensors_that_are_filled_on_first_use(self):
        ones = mindspore.common.initializer.initializer
        for x in (ones("ones", (2, 3)), mindspore.Parameter(ones("ones", (2, 3)))):
            self.agree(rs.flip(x), np.ones((2, 3)))
        self.agree(rs.flip(mindspore.Tensor([1, 2])), [2, 1])

    def test_elements_that_share_memory_get_gradients_of_their_own(self):
        weights = self.tensor([1, 2, 3], "float32")
        x = self.tensor([7], "float32").broadcast_to((3,))
        self.agree(self.gradient(lambda x: (rs.flip(x) * weights).sum(), x), [3, 2, 1])

    def test_refusals(self):
        indices = mindspore.Tensor([[0, 1]], mindspore.int32)
        with self.refuses("COOTensor"):
            rs.flip(mindspore.COOTensor(indices, self.tensor([1], "float32"), (2, 2)))
        with self.refuses("symbolic"):
            rs.flip(mindspore.Tensor(shape=[None, 2], dtype=mindspore.float32))
        with self.refuses("out="):
            rs.flip(self.tensor([1], "float32"), out=self.tensor([1], "float32"))
