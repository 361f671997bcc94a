import unittest

import numpy as np
import tensorflow as tf
from round_trips import RAMP, RoundTrips

import restride as rs
from restride._arrays import library_of


class TensorFlow(RoundTrips, unittest.TestCase):
    kind = tf.Tensor

    def tensor(self, values, dtype):
        return tf.cast(tf.constant(np.array(values, np.float32)), dtype)

    def values(self, x):
        return np.asarray(x.numpy()).astype(complex).real

    def address(self, x):
        return x._numpy().ctypes.data

    def total(self, x):
        return tf.reduce_sum(x)

    def inputs(self):
        return [tf.constant(RAMP), tf.Variable(RAMP)]

    def gradient(self, loss, x):
        with tf.GradientTape() as tape:
            if not isinstance(x, tf.Variable):
                tape.watch(x)
            y = loss(x)
        return tape.gradient(y, x)

    def test_misaligned_and_transposed_buffers_never_reach_tensorflow(self):
        # Its kernels abort the process on the first, and from_dlpack refuses the second.
        x = self.tensor(np.arange(101), "float32")
        self.agree(tf.negative(rs.narrow(x, 0, 1, 100)), -np.arange(1, 101))
        self.agree(tf.negative(rs.swapaxes(tf.constant(RAMP), 0, 3)), -RAMP.swapaxes(0, 3))
        for host in (x._numpy()[1:], RAMP.T):
            self.agree(tf.negative(library_of([x]).wrap(host, [x])), -host)

    def test_forward_mode(self):
        x = self.tensor([1, 2], "float32")
        with tf.autodiff.ForwardAccumulator(x, x) as accumulator:
            y = rs.pad(x, 1, value=3)
        self.agree(accumulator.jvp(y), [0, 1, 2, 0])

    def test_float8(self):
        x = self.tensor([1, 2], tf.dtypes.experimental.float8_e5m2)
        self.agree(tf.cast(rs.flip(x), "float32"), [2, 1])

    def test_a_sparse_gradient(self):
        x = self.tensor([1, 2, 3], "float32")
        self.agree(self.gradient(lambda x: tf.gather(rs.flip(x), [0, 0]), x), [0, 0, 2])

    def test_a_result_does_not_follow_its_variable(self):
        variable = tf.Variable([1.0, 2.0])
        y = rs.reshape(variable, (2, 1))
        variable.assign_add([1.0, 1.0])
        self.agree(y, [[1], [2]])

    def test_refusals(self):
        for x, words in [
            (tf.sparse.eye(2), "SparseTensor"),
            (tf.ragged.constant([[1], [1, 2]]), "RaggedTensor"),
            (tf.quantization.quantize([0.5], 0, 1, tf.quint8)[0], "quantised"),
            (tf.constant(["a"]), "string"),
        ]:
            with self.refuses(words):
                rs.flip(x)
        with self.refuses("symbolic"):
            tf.function(lambda x: rs.flip(x), autograph=False)(tf.ones(2))
        with self.assertRaisesRegex(Exception, "symbolic"):  # AutoGraph wraps it in its own class
            tf.function(lambda x: rs.flip(x))(tf.ones(2))

    def test_py_function_is_the_way_into_a_graph(self):
        flip = tf.function(lambda x: tf.py_function(rs.flip, [x], x.dtype))
        self.agree(flip(tf.range(3)), [2, 1, 0])
