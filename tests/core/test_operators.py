"""Operators against naive index loops, and what they refuse."""

import doctest
import itertools
import math
import random

import numpy as np
import pytest
import torch

import restride as rs


def counting(*shape, dtype=np.int32):
    return np.arange(1, math.prod(shape) + 1).astype(dtype).reshape(shape)


def by_loop(shape, dtype, element):
    result = np.zeros(shape, dtype)
    for index in np.ndindex(*shape):
        result[index] = element(*index)
    return result


def or_zero(x, *index):
    return x[index] if all(0 <= i < n for i, n in zip(index, x.shape, strict=True)) else 0


def equal(a, b):
    return a.shape == b.shape and a.dtype == b.dtype and np.array_equal(a, b)


@pytest.mark.parametrize("name", [name for name in rs.__all__ if name.islower()])
def test_docstring_examples(name):
    function = getattr(rs, name)
    assert function.__doc__
    example = doctest.DocTestParser().get_doctest(
        function.__doc__, {"np": np, "rs": rs}, name, None, 0
    )
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize("seed", range(40))
def test_batch_to_space_and_back(seed):
    rng = random.Random(seed)
    block = [rng.randint(1, 3) for _ in range(rng.randint(1, 3))]
    batch, spatial = rng.randint(1, 2), [rng.randint(1, 3) for _ in block]
    rest = [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
    full = [n * b for n, b in zip(spatial, block, strict=True)]
    crops = [[a := rng.randint(0, n // 2), rng.randint(0, n - a)] for n in full]
    x, m = counting(batch * math.prod(block), *spatial, *rest), len(block)
    kept = np.zeros_like(x)

    def element(n, *index):
        woven = [divmod(i + a, b) for i, (a, _), b in zip(index, crops, block, strict=False)]
        group = np.ravel_multi_index([within for _, within in woven], block)
        source = (group * batch + n, *(outer for outer, _ in woven), *index[m:])
        kept[source] = x[source]
        return x[source]

    shape = (batch, *(n - a - b for n, (a, b) in zip(full, crops, strict=True)), *rest)
    expected = by_loop(shape, x.dtype, element)
    assert equal(rs.batch_to_space_nd(x, block, crops), expected)
    assert equal(rs.batch_to_space_nd(x, np.array(block), np.array(crops, np.int32)), expected)
    assert equal(rs.space_to_batch_nd(expected, block, crops), kept)


@pytest.mark.parametrize(("dtype", "c0"), [(np.int16, 16), (np.uint8, 32)])
def test_formats(dtype, c0):
    x, x5, m = (
        counting(17, 35, 2, 3, dtype=dtype),
        counting(2, 35, 2, 1, 3, dtype=dtype),
        -(-35 // c0),
    )
    matrices = x.transpose(2, 3, 0, 1)
    cases = {
        "NC1HWC0": (x, (17, m, 2, 3, c0), lambda n, c1, h, w, c: or_zero(x, n, c1 * c0 + c, h, w)),
        "NDC1HWC0": (
            x5,
            (2, 2, m, 1, 3, c0),
            lambda n, d, c1, h, w, c: or_zero(x5, n, c1 * c0 + c, d, h, w),
        ),
        "FRACTAL_NZ": (
            matrices,
            (2, 3, m, 2, 16, c0),
            lambda a, b, c1, n1, n0, c: or_zero(matrices, a, b, n1 * 16 + n0, c1 * c0 + c),
        ),
        "FRACTAL_Z": (
            x,
            (m * 6, 2, 16, c0),
            lambda i, n1, n0, c: or_zero(x, n1 * 16 + n0, i // 6 * c0 + c, i // 3 % 2, i % 3),
        ),
    }
    for name, (source, shape, element) in cases.items():
        stored = by_loop(shape, dtype, element)
        assert equal(rs.to_format(source, name), stored), name
        assert equal(rs.from_format(stored, name, source.shape), source), name


@pytest.mark.parametrize("order", ["DCR", "CRD"])
def test_depth_to_space_and_back(order):
    x = counting(2, 18, 2, 3)

    def element(n, c, h, w):
        cell = h % 3 * 3 + w % 3
        return x[n, cell * 2 + c if order == "DCR" else c * 9 + cell, h // 3, w // 3]

    y = by_loop((2, 2, 6, 9), x.dtype, element)
    for layout, axes in [("channels_first", (0, 1, 2, 3)), ("channels_last", (0, 2, 3, 1))]:
        a, b = x.transpose(axes), y.transpose(axes)
        assert equal(rs.depth_to_space(a, 3, order=order, layout=layout), b)
        assert equal(rs.space_to_depth(b, 3, order=order, layout=layout), a)


@pytest.mark.parametrize(
    ("stride", "dilation", "padding"), list(itertools.product([1, 2], [1, 2], [0, 1, 4]))
)
def test_im2col(stride, dilation, padding):
    x = counting(2, 2, 5, 6)
    rows, columns = (
        (n + 2 * padding - dilation * (k - 1) - 1) // stride + 1 for n, k in [(5, 2), (6, 3)]
    )

    def element(n, tap, window):
        h = window // columns * stride + tap // 3 % 2 * dilation - padding
        return or_zero(x, n, tap // 6, h, window % columns * stride + tap % 3 * dilation - padding)

    result = rs.im2col(x, (2, 3), stride=stride, dilation=dilation, padding=padding)
    assert equal(result, by_loop((2, 12, rows * columns), x.dtype, element))


def test_reshape_copies_only_where_numpy_does():
    x = counting(4, 6, 2)
    for source in (x, x[::2], x[:, ::2], x.transpose(1, 0, 2), x[::-1], x[..., 0]):
        for shape in [(-1,), (2, -1), (-1, 2), (source.shape[0], -1), (2, 1, -1, 2)]:
            ours, theirs = rs.reshape(source, shape), source.reshape(shape)
            assert equal(ours, theirs)
            assert np.shares_memory(ours, x) == np.shares_memory(theirs, x)
    assert rs.reshape(np.array(5), (1, -1)).shape == (1, 1)
    assert rs.reshape(counting(1, 1), ()).shape == ()
    assert rs.reshape(counting(0, 3), (3, -1)).shape == (3, 0)


@pytest.mark.parametrize("cuts", [1, 3, 9, [], [2, 5], [5, 2], [-2, 99], [-99, 3]])
def test_tensor_split(cuts):
    x = counting(2, 7)
    keyword = "sections" if isinstance(cuts, int) else "indices"
    for pieces in (rs.tensor_split(x, cuts, 1), rs.tensor_split(x, axis=-1, **{keyword: cuts})):
        assert type(pieces) is tuple
        assert all(equal(*pair) for pair in zip(pieces, np.array_split(x, cuts, 1), strict=True))
        assert all(np.shares_memory(piece, x) for piece in pieces if piece.size)


def test_block_diag():
    xs = [
        counting(2, 3).T,
        counting(2),
        counting(0, 2),
        counting(),
        counting(2, 0),
        counting(2, 2)[::-1],
    ]
    expected = torch.block_diag(*[torch.tensor(x.copy()) for x in xs]).numpy()
    assert equal(rs.block_diag(xs), expected)
    assert equal(rs.fuse(lambda xs: rs.block_diag(xs).T[1:])(xs), expected.T[1:])


def test_other_views():
    x = counting(2, 6)
    assert equal(rs.narrow(x, 1, -4, 3), x[:, 2:5])
    assert equal(rs.unflatten(x, 1, (-1, 2)), x.reshape(2, 3, 2))
    assert [piece.shape[1] for piece in rs.split(x, size=4, axis=1)] == [4, 2]
    assert [piece.shape[1] for piece in rs.split(x, sizes=[1, -1, 2], axis=1)] == [1, 3, 2]
    assert not rs.broadcast_to(x, (3, 2, 6)).flags.writeable
    assert not rs.sliding_windows(x, 2, 1).flags.writeable
    rs.swapaxes(x, 0, 1)[5, 1] = 0
    assert x[1, 5] == 0


ROW, BATCH = counting(1, 2), counting(4, 2, 2)


@pytest.mark.parametrize(
    ("name", "args", "kind", "words"),
    [
        ("parallel_concat", ([ROW, 1.0],), TypeError, "float"),
        ("parallel_concat", ([ROW, ROW.astype("f4")],), TypeError, "dtype"),
        ("parallel_concat", ([np.array(1)],), ValueError, "first axis"),
        ("parallel_concat", ([counting(2, 2), ROW],), ValueError, "first axis"),
        ("parallel_concat", ([ROW, counting(1, 3)],), ValueError, r"\(1, 3\)"),
        ("parallel_concat", ([],), ValueError, "empty"),
        ("batch_to_space_nd", (BATCH, [0]), ValueError, "block_shape"),
        ("batch_to_space_nd", (BATCH, [3]), ValueError, r"divisible.*\(4, 2, 2\)"),
        ("batch_to_space_nd", (BATCH, [2], [[-1, 0]]), ValueError, "crops"),
        ("batch_to_space_nd", (BATCH, [2], [[3, 2]]), ValueError, "crops"),
        ("batch_to_space_nd", (BATCH, [2], [0, 0]), ValueError, "crops"),
        ("batch_to_space_nd", (BATCH, [2.0]), TypeError, "block_shape"),
        ("space_to_batch_nd", (BATCH, [3]), ValueError, "divide"),
        ("reshape", (BATCH, (-1, -1)), ValueError, "more than one"),
        ("reshape", (BATCH, (5, -1)), ValueError, "16 elements"),
        ("tensor_split", (BATCH, 0), ValueError, "sections"),
        ("tensor_split", (BATCH, 2, 3), IndexError, "axis 3"),
        ("take", (BATCH, [4], 0), IndexError, "4"),
        ("block_diag", ([ROW, BATCH],), ValueError, "two axes"),
        ("flip", ([1, 2],), TypeError, "list"),
        ("roll", (BATCH,), TypeError, "shift"),
    ],
)
def test_refusals_name_the_operator_and_the_cause(name, args, kind, words):
    with pytest.raises(kind, match=f"{name}: .*{words}") as caught:
        getattr(rs, name)(*args)
    assert isinstance(caught.value, rs.Error)


@pytest.mark.parametrize(
    ("dtype", "value"), [("u1", 256), ("u1", -1), ("i4", 0.5), ("f2", 1e9), ("?", 2), ("f4", 1j)]
)
def test_a_fill_that_the_dtype_cannot_hold_is_refused(dtype, value):
    with pytest.raises(ValueError, match="cannot be held"):
        rs.pad(np.zeros(2, dtype), 1, value=value)


def test_equal_arguments_of_other_types_or_bits_are_not_confused():
    x = np.ones(1, np.float32)
    assert [np.signbit(rs.pad(x, 1, value=v)[0]) for v in (0.0, -0.0, 0)] == [False, True, False]
    rs.roll(x, 1)
    with pytest.raises(TypeError):
        rs.roll(x, 1.0)


@pytest.mark.parametrize("x", [np.arange(6), torch.arange(6)], ids=["numpy", "torch"])
def test_an_argument_that_contains_itself_is_refused(x):
    endless = []
    endless += [endless, endless]
    with pytest.raises(rs.Error, match="reshape: an argument contains itself"):
        rs.reshape(x, endless)
    with pytest.raises(rs.Error, match="take: an argument contains itself"):
        rs.take(x, indices=endless, axis=0)
