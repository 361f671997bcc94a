"""Every kernel, under Triton's interpreter, against NumPy's indexing."""

import itertools
import math
import random

import numpy as np
import pytest

import restride  # noqa: F401 (declares the operators)
from restride._backends.interface import layout_of
from restride._backends.runner import Runner
from restride._backends.triton.launches import _reciprocal
from restride._backends.triton.tiling import ASCEND, CUDA
from restride._dispatch.operators import OPERATORS

pytest.importorskip("triton")

from restride._libraries.cuda import InterpretedNumPy

EAGER = CUDA._replace(small_bytes=0)  # gives small arrays the kernels that large ones get
TUNINGS = {"cuda": CUDA, "eager": EAGER, "wide": EAGER._replace(narrow_limit=0), "ascend": ASCEND}
DTYPES = ["u1", "f2", "f4", "i8", "c16", "V3", "V12"]


class Watched(InterpretedNumPy):
    """Records its launches, and surrounds each result with bytes that must not change."""

    writes_tables = True  # so that it makes no launch to warm up

    def __init__(self, tuning):
        self.tuning, self.kernels, self.blocks = tuning, [], []

    def empty(self, shape, dtype):
        self.blocks.append(np.full(math.prod(shape) * dtype.itemsize + 512, 0xA5, np.uint8))
        return self.blocks[-1][256:-256].view(dtype).reshape(shape)

    def launch(self, kernel, programs, args, stream):
        # The interpreter ignores these promises; a device would fault on a false one.
        assert all(at % n == 0 for at, n in zip(args, kernel.aligned, strict=False))
        self.kernels.append(kernel)
        super().launch(kernel, programs, args, stream)

    def apply(self, name, x, *args, **kwargs):
        arrays = x if isinstance(x, list) else [x]
        layouts, units = zip(
            *[layout_of(self.describe(a), i) for i, a in enumerate(arrays)], strict=True
        )
        work = OPERATORS[name].apply(layouts, args, kwargs)
        (result,) = Runner.of(work, arrays[0].dtype, dict(enumerate(units))).run(self, arrays)
        assert all((b[:256] == 0xA5).all() and (b[-256:] == 0xA5).all() for b in self.blocks)
        return result


def noise(shape, dtype, seed=0, shift=0):
    """Random bytes, `shift` bytes past an aligned address."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    data = np.random.default_rng(seed).integers(0, 256, nbytes + shift, np.uint8)
    return data[shift:].view(dtype).reshape(shape)


def assert_same(got, want):
    assert (got.shape, got.dtype) == (want.shape, want.dtype)
    assert got.tobytes() == want.tobytes()


def random_view(rng, dtype):
    shape = [rng.choice([1, 2, 3, 4, 5, 8, 16, 17, 32, 48]) for _ in range(rng.randint(1, 5))]
    while math.prod(shape) > 6000:
        shape.pop(0)
    x = noise(shape, dtype, rng.randrange(99), rng.choice([0, 0, 0, 1, 4, 8]))
    keys = [np.s_[:]] * 6 + [np.s_[::-1], np.s_[::2], np.s_[-4:]]
    return x[tuple(rng.choice(keys) for _ in shape)].transpose(rng.sample(range(x.ndim), x.ndim))


@pytest.mark.parametrize("tuning", TUNINGS)
def test_random_views_are_copied_exactly(tuning):
    rng, device = random.Random(tuning), Watched(TUNINGS[tuning])
    for _ in range(12 if tuning == "ascend" else 40):
        x = random_view(rng, rng.choice(DTYPES))
        assert_same(device.apply("copy", x), x)


@pytest.mark.parametrize("tuning", ["cuda", "eager", "wide"])
def test_random_index_tables_are_followed(tuning):
    rng, device = random.Random(tuning), Watched(TUNINGS[tuning])
    for _ in range(15):
        x = random_view(rng, rng.choice(DTYPES))
        axis = max(range(x.ndim), key=x.shape.__getitem__)
        indices = [rng.randrange(x.shape[axis]) for _ in range(150)]
        assert_same(device.apply("take", x, indices, axis), np.take(x, indices, axis))
    assert {kernel.constants[5] for kernel in device.kernels} >= {1, 2}  # on columns, and on rows


@pytest.mark.parametrize(("tuning", "count"), list(itertools.product(["cuda", "eager"], [2, 8, 9])))
@pytest.mark.parametrize(("shape", "axis"), [((3, 40), 0), ((70, 2), 1), ((5, 9, 3), 2)])
def test_many_sources_share_one_launch(tuning, count, shape, axis):
    device, xs = Watched(TUNINGS[tuning]), [noise(shape, "f4", seed) for seed in range(count)]
    assert_same(device.apply("concat", xs, axis), np.concatenate(xs, axis))
    assert len(device.kernels) == 1


def test_sources_of_different_widths_and_alignments_are_joined():
    xs = [noise((33, n), "f4", n, n % 3) for n in (1, 1, 2, 40, 2, 2, 2, 0, 7, 1, 1)]
    assert_same(Watched(EAGER).apply("concat", xs, 1), np.concatenate(xs, 1))


def test_unequal_boxes_take_turns_over_many_rounds():
    xs = [noise((rows, 65), "u1", rows, 1)[:, :64] for rows in (17000, 700, 1)]
    device = Watched(EAGER)
    assert_same(device.apply("concat", xs, 0), np.concatenate(xs, 0))
    assert len(device.kernels) == 1


@pytest.mark.parametrize("tuning", TUNINGS)
@pytest.mark.parametrize(
    ("dtype", "value", "shift"),
    [
        ("u1", 200, 0),
        ("f2", -1.5, 0),
        ("f4", 3.3, 1),
        ("i8", -2, 4),
        ("c16", 1 - 2j, 0),
        ("S3", b"ab", 0),
    ],
)
def test_fills_keep_their_bytes(tuning, dtype, value, shift):
    x, widths = noise((5, 32), dtype, shift=shift), ((1, 2), (16, 3))
    want = np.full((8, 51), value, dtype)
    want[1:6, 16:48] = x
    assert_same(Watched(TUNINGS[tuning]).apply("pad", x, widths, value=value), want)


def test_a_box_may_have_more_loops_than_fit_in_the_arguments():
    x = noise((2,) * 12, "f4").T
    for tuning in (CUDA, EAGER):
        device = Watched(tuning)
        assert_same(device.apply("copy", x), x)
        assert [kernel.name for kernel in device.kernels] == ["copy_boxes"]


def test_offsets_past_four_gigabytes():
    memory = np.zeros(5 << 30, np.uint8)  # only the pages that are written come to exist
    x = np.lib.stride_tricks.as_strided(memory, (3, 100), (2**31 + 5, 1))
    x[...] = noise(x.shape, "u1")
    indices = np.random.default_rng(0).integers(0, 3, 300)
    for tuning in (CUDA, EAGER):
        for view in (x, x[::-1], x.T):
            assert_same(Watched(tuning).apply("copy", view), view)
        assert_same(Watched(tuning).apply("take", x, indices, 0), x[indices])


def test_a_carry_may_wrap_around_32_bits():
    memory = np.zeros(1 << 29, np.uint8)
    x = np.lib.stride_tricks.as_strided(memory, (100, 3), (1, 2**27))
    x[...] = noise(x.shape, "u1")
    device = Watched(EAGER)
    assert_same(device.apply("copy", x), x)
    assert not device.kernels[0].constants[6]  # the offsets were 32-bit


def test_reciprocals_divide_exactly():
    rng = random.Random(0)
    for n in [*range(1, 300), 2**30, 2**31 - 1, *[rng.randrange(1, 2**31) for _ in range(300)]]:
        shift, multiplier = divmod(_reciprocal(n), 2**32)
        last = (2**31 - 1) // n * n
        for i in (0, n - 1, n, last - 1, last, 2**31 - 1):
            assert i * multiplier >> shift == i // n
