"""Ascend's operators: values against index loops, and inferred shapes against real ones."""

import itertools
import math
import random

import numpy as np
import pytest

import restride as rs
from restride.dialects import cann


def ramp(shape, dtype=np.float32):
    return np.arange(1, math.prod(shape) + 1).reshape(shape).astype(dtype)


def naive_space_to_batch(x, block, pads):
    count = len(block)
    padded = np.pad(x, [(0, 0), *pads] + [(0, 0)] * (x.ndim - 1 - count))
    cells = itertools.product(*map(range, block))
    return np.concatenate(
        [padded[:, *[slice(i, None, n) for i, n in zip(c, block, strict=True)]] for c in cells]
    )


def block_case(seed):
    rng = random.Random(seed)
    shape = [rng.randint(1, 3) for _ in range(2 + seed % 7)]
    block = [rng.randint(1, 3) for _ in range(rng.randint(1, len(shape) - 1))]
    before = [rng.randint(0, 2) for _ in block]
    pads = [[b, -(n + b) % size] for n, b, size in zip(shape[1:], before, block, strict=False)]
    return ramp(shape), block, pads


@pytest.mark.parametrize("seed", range(35))
def test_batch_operators_at_every_rank(seed):
    x, block, pads = block_case(seed)
    expected, index = naive_space_to_batch(x, block, pads), (np.int32, np.int64)[seed % 2]
    arguments = np.array(block, index), np.array(pads, index)
    np.testing.assert_array_equal(cann.SpaceToBatchND(x, *arguments), expected, strict=True)
    np.testing.assert_array_equal(cann.BatchToSpaceND(expected, *arguments), x, strict=True)
    for op, given, result in (
        ("SpaceToBatchND", x.shape, expected.shape),
        ("BatchToSpaceND", expected.shape, x.shape),
    ):
        assert cann.infer_shape(op, given, block, pads) == list(result)
        for axis in range(x.ndim):
            hidden, wanted = list(given), list(result)
            hidden[axis] = wanted[axis] = -1
            assert getattr(cann, op).infer_shape(hidden, *arguments) == wanted


@pytest.mark.parametrize("op", [cann.BatchToSpaceND, cann.SpaceToBatchND])
class TestContract:
    @pytest.mark.parametrize(
        ("shape", "block", "margins", "refusal", "cause"),
        [
            ((4,), [2], [[0, 0]], ValueError, "2 to 8 axes"),
            ((2,) * 9, [2], [[0, 0]], ValueError, "2 to 8 axes"),
            ((4, 4), [], [], ValueError, "1 to 1 values"),
            ((4, 4), [2, 2], [[0, 0]] * 2, ValueError, "1 to 1 values"),
            ((4, 4), [0], [[0, 0]], ValueError, "at least 1"),
            ((4, 4), [2], [[-2, 0]], ValueError, "at least 0"),
            ((4, 4), [2], [0, 0], ValueError, r"shape \[1, 2\]"),
            ((3, 3), [2], [[0, 0]], ValueError, "divi"),
            ((4, 4), np.array([2], np.int16), [[0, 0]], TypeError, "int32 or int64"),
            ((4, 4), [2], np.zeros((1, 2), np.float32), TypeError, "int32 or int64"),
            ((4, 4), [2.0], [[0, 0]], TypeError, "integers"),
        ],
    )
    def test_data_and_shapes_are_refused_alike(self, op, shape, block, margins, refusal, cause):
        for call, first in ((op, ramp(shape)), (op.infer_shape, shape)):
            with pytest.raises(refusal, match=cause) as caught:
                call(first, block, margins)
            assert isinstance(caught.value, rs.Error)

    def test_an_unknown_rank_stays_unknown_but_arguments_are_checked(self, op):
        assert op.infer_shape([-2], [2, 2], [[0, 0], [0, 0]]) == [-2]
        with pytest.raises(ValueError, match="at least 1"):
            op.infer_shape([-2], [0], [[0, 0]])
        with pytest.raises(ValueError, match=r"or be \[-2\]"):
            op.infer_shape([4, -2], [2], [[0, 0]])

    def test_values_that_come_only_at_run_time(self, op):
        assert op.infer_shape([4, 6, 5], None, [[0, 0]]) == [-1, -1, 5]
        assert op.infer_shape([4, 6, 5], [1], None) == [4, -1, 5]
        assert op.infer_shape([4, 6, 5], None, None) == [-1, -1, -1]


def test_crops_may_leave_nothing_but_not_less():
    assert cann.BatchToSpaceND(ramp((2, 2)), [2], [[2, 2]]).shape == (1, 0)
    with pytest.raises(ValueError, match="exceed"):
        cann.BatchToSpaceND.infer_shape([-1, 2], [2], [[2, 3]])


def stored_index(blocked, at, size, c0):
    """Where the element at these named indices goes."""
    n, (c1, c) = at["N"], divmod(at["C"], c0)
    return {
        "NC1HWC0": lambda: (n, c1, at["H"], at["W"], c),
        "NDC1HWC0": lambda: (n, at["D"], c1, at["H"], at["W"], c),
        "FRACTAL_Z": lambda: ((c1 * size["H"] + at["H"]) * size["W"] + at["W"], *divmod(n, 16), c),
        "FRACTAL_NZ": lambda: (at["B"], c1, *divmod(n, 16), c),
    }[blocked]()


CONVERSIONS = [
    ("NCHW", "NC1HWC0"),
    ("NHWC", "NC1HWC0"),
    ("NCDHW", "NDC1HWC0"),
    ("NDHWC", "NDC1HWC0"),
    ("NCHW", "FRACTAL_Z"),
    ("NHWC", "FRACTAL_Z"),
    ("HWCN", "FRACTAL_Z"),
    ("ND", "FRACTAL_NZ"),
]


@pytest.mark.parametrize(("plain", "blocked"), CONVERSIONS)
@pytest.mark.parametrize(("dtype", "c0"), [(np.float32, 16), (np.int8, 32)])
def test_trans_data(plain, blocked, dtype, c0):
    size = {"B": 2, "N": 17, "C": 35, "D": 2, "H": 3, "W": 2}
    letters = "BNC" if plain == "ND" else plain
    x = ramp([size[letter] for letter in letters], dtype)
    y = cann.TransData(x, plain, blocked)
    expected = np.zeros(cann.TransData.infer_shape(x.shape, plain, blocked, c0=c0), dtype)
    for at in np.ndindex(x.shape):
        expected[stored_index(blocked, dict(zip(letters, at, strict=True)), size, c0)] = x[at]
    np.testing.assert_array_equal(y, expected, strict=True)
    np.testing.assert_array_equal(cann.TransData(y, blocked, plain, x.shape), x, strict=True)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (([-1, 35, 3, -1], "NCHW", "NC1HWC0"), [-1, 3, 3, -1, 16]),
        (([2, 3, 4, -1], "NHWC", "NC1HWC0"), [2, -1, 3, 4, 16]),
        (([17, 35, -1, 2], "NCHW", "FRACTAL_Z"), [-1, 2, 16, 16]),
        (([5, -1, 35], "ND", "FRACTAL_NZ"), [5, 3, -1, 16, 16]),
        (([-2], "NCHW", "NC1HWC0"), [-2]),
        (([-2], "NC1HWC0", "NCHW", [2, 35, 3, 4]), [2, 35, 3, 4]),
        (([2, 3, 4, 5, 16], "NC1HWC0", "NHWC"), [2, 4, 5, -1]),
        (([2, 3, 4, 5, -1], "NC1HWC0", "NCHW", [-1, 35, -1, 5]), [2, 35, 4, 5]),
        (([5, 3, 2, 16, 16], "FRACTAL_NZ", "ND"), [5, -1, -1]),
    ],
)
def test_trans_data_infers_each_axis_that_it_can(arguments, expected):
    assert cann.infer_shape("TransData", *arguments) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("NC1HWC0", "NCHW"), "needs the result's shape"),
        (("NC1HWC0", "NCHW", (1, 17, 1, 1)), "would have shape"),
        (("NCHW", "NC1HWC0"), "has 4 axes, not 5"),
        (("NCHW", "FRACTAL_NZ"), "does not convert"),
    ],
)
def test_trans_data_refusals(arguments, cause):
    with pytest.raises(rs.Error, match=cause):
        cann.TransData(ramp((1, 1, 1, 1, 16)), *arguments)


def test_expressions_reach_the_operators():
    result = rs.evaluate("cann.BatchToSpaceND(x, [2], [[1, 0]])", {"x": ramp((2, 2))})
    assert result.tolist() == [[3, 2, 4]]
