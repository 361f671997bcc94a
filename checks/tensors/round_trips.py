"""What must hold for every library. Each with_*.py says how to ask its own, under unittest."""

import contextlib
import gc

import numpy as np
from tensors.cases import CASES, SHAPE, each, naive_gradient

import restride as rs
from restride._backends.interface import realigned
from restride._libraries import library_of

RAMP = np.arange(96.0, dtype=np.float32).reshape(SHAPE)
DTYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
    "complex64",
]


def calls():
    for name, call in CASES.items():
        yield name, call
        yield f"{name}, fused", rs.fuse(call)


class RoundTrips:
    """Needs `tensor(values, dtype)`, `values(x)` as float64, `address(x)`, `inputs()` that hold
    RAMP in different ways, and `gradient(loss, x)`."""

    @contextlib.contextmanager
    def refuses(self, words):
        with self.assertRaisesRegex(rs.Error, words):
            yield

    def agree(self, result, expected):
        np.testing.assert_array_equal(self.values(result), np.asarray(expected, float), strict=True)

    def check_calls(self, x):
        values = self.values(x)
        for name, call in calls():
            with self.subTest(name, dtype=x.dtype):
                for result, expected in zip(each(call(x)), each(call(values)), strict=True):
                    self.assertEqual(result.dtype, x.dtype)
                    self.assertIsInstance(result, self.kind)
                    self.agree(result, expected)

    def test_every_operator_on_every_dtype(self):
        for dtype in DTYPES:
            self.check_calls(self.tensor(RAMP % 13, dtype))

    def test_every_operator_on_every_kind_of_input(self):
        for x in self.inputs():
            self.agree(x, RAMP)
            self.check_calls(x)

    def test_memory_is_shared_both_ways(self):
        for dtype in ("float32", "bfloat16"):
            x = self.tensor(np.arange(100), dtype)
            library = library_of([x])
            (host,) = library.hosts([x])
            self.assertEqual(host.ctypes.data, self.address(x))
            host = realigned(host.copy())
            self.assertEqual(self.address(library.wrap(host, [x])), host.ctypes.data)

    def test_results_outlive_everything_and_suit_the_librarys_kernels(self):
        for size in [*range(1, 70), 1 << 20]:
            y = rs.flip(self.tensor(np.arange(size), "float32"))
            if size > 100:
                rs.release_memory()
                gc.collect()
            rs.flip(np.zeros(size, np.float32))
            self.agree(y + y, 2 * np.arange(size)[::-1])

    def test_gradients(self):
        rng = np.random.default_rng(0)
        for kind in range(len(self.inputs())):
            for name, call in calls():
                weights = [rng.integers(-9, 9, y.shape) for y in each(call(RAMP))]

                def loss(x, call=call, weights=weights):
                    pairs = zip(each(call(x)), weights, strict=True)
                    return sum(self.total(y * self.tensor(w, "float32")) for y, w in pairs)

                with self.subTest(name, kind=kind):
                    expected = naive_gradient(call, weights)
                    self.agree(self.gradient(loss, self.inputs()[kind]), expected)

    def test_gradients_of_one_output_and_of_several_inputs(self):
        fixed, whole = self.tensor([5, 6], "float32"), self.tensor([1, 2], "int32")
        fused = rs.fuse(lambda x, n: (rs.flip(n), rs.tile(x, 2), rs.concat([fixed, x, x, x])))
        gradient = self.gradient(
            lambda x: self.total(fused(x, whole)[2]), self.tensor([1, 2], "float32")
        )
        self.agree(gradient, [3, 3])

    def test_second_order(self):
        def slope(x):
            return self.total(self.gradient(lambda x: self.total(rs.tile(x, 2) ** 3), x))

        self.agree(self.gradient(slope, self.tensor([1, 2], "float32")), [12, 24])

    def test_bfloat16_gradients_are_added_in_float32(self):
        x = self.tensor([1, 2], "bfloat16")
        gradient = self.gradient(lambda x: self.total(rs.tile(x, 1024)), x)
        self.assertEqual(gradient.dtype, x.dtype)
        self.agree(gradient, [1024, 1024])

    def test_mixed_dtypes_are_refused_as_the_library_refuses_them(self):
        with self.refuses("different dtypes"):
            rs.concat([self.tensor([1], "float32"), self.tensor([1], "int32")])

    def test_tensors_as_arguments(self):
        x = self.tensor([1, 2, 3], "float32")
        self.agree(rs.take(x, self.tensor([2, 0], "int32"), 0), [3, 1])
        self.agree(rs.tile(x, self.tensor([2], "int64")), [1, 2, 3] * 2)
