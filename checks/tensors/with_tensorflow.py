import random
import unittest

import chains
import numpy as np
import tensorflow as tf
from round_trips import RAMP, RoundTrips
from tensors.cases import CASES, SHAPE, each, naive_gradient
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

import restride as rs
from restride._libraries import library_of
from restride.dialects import torch as dialect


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


def graph(function, *shapes, **options):
    """For float32 inputs of these shapes, in which a length may be None."""
    signature = [tf.TensorSpec(shape) for shape in shapes]
    return tf.function(function, input_signature=signature, **options)


class Graphs(unittest.TestCase):
    def test_every_docstring_example(self):
        def both(*xs):
            with tf.GradientTape() as tape:
                tape.watch(xs)
                results = every_example(*xs)
            grads = tape.gradient(results, xs, list(map(tf.constant, WEIGHTS)))
            return results, list(map(tf.convert_to_tensor, grads))

        for options in ({}, {"autograph": False}, {"jit_compile": True}):
            results, grads = tf.function(both, **options)(*map(tf.constant, INPUTS))
            agree(results, EXPECTED)
            agree(grads, GRADIENTS)

    def test_every_case_has_its_gradient(self):
        x = tf.Variable(ramp(SHAPE))
        for name, call in CASES.items():
            with self.subTest(name), tf.GradientTape() as tape:
                expected = each(call(ramp(SHAPE)))
                results = each(tf.function(call, autograph=False)(x))
                agree(results, expected)
                grad = tape.gradient(results, x, list(map(tf.constant, expected)))
                wanted = naive_gradient(call, expected).astype(np.float32)
                agree([tf.convert_to_tensor(grad)], [wanted])

    def test_a_fused_function(self):
        fused, x = rs.fuse(lambda x: (tf.transpose(rs.roll(x, 1, 0))[1:] * 2,)), ramp((3, 4))
        for options in ({}, {"autograph": False}, {"jit_compile": True}):
            for function in (fused, lambda x: fused(x)):
                results = tf.function(function, **options)(tf.constant(x))
                agree(results, [np.roll(x, 1, 0).T[1:] * 2])

    def test_an_unknown_batch(self):
        for options in ({}, {"jit_compile": True}):
            model = graph(batched, (None, 4, 6, 6), **options)
            for batch in (1, 2, 5):
                x = ramp((batch, 4, 6, 6))
                agree(model(x), batched(x))
        shapes = [y.shape[1:] for y in model.get_concrete_function().outputs]
        self.assertEqual(shapes, [y.shape[1:] for y in batched(x)])

    def test_unknown_lengths_are_right_or_refused(self):
        rng, answered = random.Random(0), 0
        for _ in range(120):
            shape = [rng.choice([2, 4, 6, 12]) for _ in range(rng.randint(1, 4))]
            chain = chains.random_chain(rng, shape, 1, 5000)
            stated = [rng.choice([n, None]) for n in shape]
            try:
                model = graph(chain.ours, stated, autograph=False).get_concrete_function()
            except rs.Error as error:
                self.assertIn("unknown", str(error))
                continue
            for _ in range(6):
                x = ramp([n or rng.choice([0, 1, 2, 3, 4, 7, 12, 24]) for n in stated])
                try:
                    result = model(tf.constant(x))
                except tf.errors.InvalidArgumentError:
                    continue
                self.assertTrue(np.array_equal(result, chain.ours(x)), (chain, stated, x.shape))
                answered += None in stated
        self.assertGreater(answered, 200)

    def test_a_join_of_unknown_lengths(self):
        for options in ({}, {"jit_compile": True}):
            model = graph(lambda a, b: rs.concat([a, b], 1), (None, None), (None, None), **options)
            a, b = ramp((2, 1)), ramp((2, 3))
            agree([model(a, b)], [np.concatenate([a, b], 1)])
            with self.assertRaises(tf.errors.InvalidArgumentError):
                model(a, b[:1])
            squeezed = graph(lambda x: rs.squeeze(x), (None, 3), **options)
            words = "" if options else "restride planned a call for other lengths"
            with self.assertRaisesRegex(tf.errors.InvalidArgumentError, words):
                squeezed(ramp((1, 3)))

    def test_what_needs_a_length_is_refused(self):
        for call, shape, words in [
            (lambda x: rs.unstack(x), (None, 2), "unstack: .*length of an unknown axis"),
            (lambda x: rs.reshape(x, (4, 2)), (None, 2), "unknown lengths"),
            (lambda x: rs.flip(x), None, "number of axes is unknown"),
            (lambda x: rs.roll(x, tf.cast(x[0], tf.int32)), (2,), "values are not known"),
        ]:
            with self.assertRaisesRegex(rs.Error, words):
                graph(call, shape, autograph=False).get_concrete_function()

    def test_tensors_as_arguments(self):
        widths = tf.constant([[1, 0], [0, 2]])

        @tf.function
        def model(x, indices):
            return rs.pad(x, widths), rs.roll(x, tf.constant(1), 1), rs.take(x, indices, 1)

        x = ramp((2, 3))
        expected = np.pad(x, widths), np.roll(x, 1, 1), x[:, [-1, 0]]
        agree(model(tf.constant(x), tf.constant([-1, 0])), expected)

    def test_dialects_and_expressions(self):
        def model(x):
            y = dialect.nn.PixelShuffle(2)(dialect.permute(x, (0, 3, 1, 2)))
            return y, rs.evaluate("paddle.flatten(x, 1)", {"x": x}), dialect.flip(x, [0])

        x = ramp((3, 2, 3, 4))
        for shape in (x.shape, (None, 2, 3, 4)):
            agree(graph(model, shape)(x), model(x))

    def test_many_axes(self):
        def model(x):
            y = rs.depth_to_space(x, 2, order="CRD", layout="channels_first")
            return rs.tile(
                rs.strided_slice(rs.flip(rs.unflatten(y, 1, (1, 2, 1))), (..., slice(1, 4))),
                (2,) * 7,
            )

        x = ramp((2, 16, 2, 3, 2))
        agree([graph(model, x.shape)(x)], [model(x)])
