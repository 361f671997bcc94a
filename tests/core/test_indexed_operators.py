"""Gathers, scatters, triangles and their relatives, against NumPy, torch and naive loops."""

import functools
import math
import random

import dask.array as da
import jax
import numpy as np
import pytest
import torch

import restride as rs


def strided(rng, shape, start=1):
    """Distinct numbers, with the axes in memory in any order, direction and spacing."""
    order = rng.sample(range(len(shape)), len(shape))
    steps = [rng.choice([1, 1, -1, 2]) for _ in shape]
    whole = np.zeros([shape[i] * abs(steps[i]) for i in order], np.float32)
    x = whole.transpose(np.argsort(order))[(*[slice(None, None, step) for step in steps], ...)]
    x[...] = np.arange(start, start + math.prod(shape)).reshape(shape)
    return x


def some_shape(rng, least=1):
    shape = [rng.choice([0, *[1, 2, 3, 4] * 5]) for _ in range(rng.randint(least, 3))]
    if shape and rng.random() < 0.5:  # long enough for a table in place of boxes
        shape[rng.randrange(len(shape))] = rng.randint(60, 90)
    return shape


def indices_into(rng, length, shape):
    draws = [rng.randrange(-length, length) for _ in range(math.prod(shape))]
    return np.array(draws, np.int64).reshape(shape)


def along(rng):
    shape = some_shape(rng)
    axis = rng.randrange(len(shape))
    count = rng.choice([0, 1, 3, 70]) if shape[axis] else 0
    return strided(rng, shape), axis, (*shape[:axis], count, *shape[axis + 1 :])


def coordinates(rng, lengths, shape):
    columns = [indices_into(rng, length, shape) for length in lengths]
    return np.stack(columns, -1) if columns else np.zeros((*shape, 0), np.int64)


# Each case gives a call, its arrays, and the expected result.
def gather(rng):
    x, axis, shape = along(rng)
    table = indices_into(rng, x.shape[axis], shape)
    if axis < x.ndim - 1 and rng.random() < 0.5:
        table = np.broadcast_to(table[..., :1], shape)
    return lambda x: rs.gather(x, table, axis), [x], np.take_along_axis(x, table, axis)


def gather_nd(rng):
    x = strided(rng, [n or 1 for n in some_shape(rng)])
    batch = rng.randrange(x.ndim)
    places = (*x.shape[:batch], *rng.choice([(), (2, 1), (70,), (0,)]))
    table = coordinates(rng, x.shape[batch : rng.randint(batch, x.ndim)], places)
    expected = np.zeros((*places, *x.shape[batch + table.shape[-1] :]), x.dtype)
    for place in np.ndindex(places):
        expected[place] = x[(*place[:batch], *table[place])]
    return lambda x: rs.gather_nd(x, table, batch_axes=batch), [x], expected


def scatter(rng):
    x, axis, shape = along(rng)
    is_vector, values = rng.random() < 0.4, strided(rng, shape, 100_000)
    table = indices_into(rng, x.shape[axis], shape[axis : axis + 1] if is_vector else shape)
    expected = x.copy()
    for at in np.ndindex(shape):
        expected[(*at[:axis], table[at[axis] if is_vector else at], *at[axis + 1 :])] = values[at]
    return lambda x, v: rs.scatter(x, table, v, axis), [x, values], expected


def scatter_a_number(rng):
    x, axis, shape = along(rng)
    table, expected = indices_into(rng, x.shape[axis], shape), x.copy()
    np.put_along_axis(expected, table, -7, axis)
    return lambda x: rs.scatter(x, table, -7, axis), [x], expected


def scatter_nd(rng):
    x, places = strided(rng, [n or 1 for n in some_shape(rng)]), rng.choice([(), (2, 2), (70,)])
    table = coordinates(rng, x.shape[: rng.randint(0, x.ndim)], places)
    shape = (*places, *x.shape[table.shape[-1] :])
    values, expected = strided(rng, shape[rng.randint(0, 1) :], 100_000), x.copy()
    for place in np.ndindex(places):
        expected[tuple(table[place])] = np.broadcast_to(values, shape)[place]
    return lambda x, v: rs.scatter_nd(x, table, v), [x, values], expected


def insert(rng):
    x, axis, shape = along(rng)
    places = [rng.randint(-x.shape[axis], x.shape[axis]) for _ in range(shape[axis])]
    if len(places) == 1:
        values = strided(rng, shape[:axis] + shape[axis + 1 :], 100_000)
        expected = np.insert(x, places, np.expand_dims(values, axis), axis)
        return lambda x, v: rs.insert(x, places[0], v, axis), [x, values], expected
    values = strided(rng, shape, 100_000)
    return (
        lambda x, v: rs.insert(x, places, v, axis),
        [x, values],
        np.insert(x, places, values, axis),
    )


def delete(rng):
    x, axis, shape = along(rng)
    table = indices_into(rng, x.shape[axis], shape[axis : axis + 1])
    return lambda x: rs.delete(x, table, axis), [x], np.delete(x, table, axis)


def triangle(rng):
    x = strided(rng, [*some_shape(rng, 0)[:1], rng.randint(0, 14), rng.randint(0, 14)])
    name, k = rng.choice(["tril", "triu"]), rng.choice([0, 0, 1, -1, rng.randint(-16, 16)])
    expected = np.where(getattr(np, name)(x, k), x, -7)
    return lambda x: getattr(rs, name)(x, k, value=-7), [x], expected


def diag(rng):
    x, offset = strided(rng, some_shape(rng)[:2]), rng.randint(-3, 3)
    return lambda x: rs.diag(x, offset), [x], np.diag(x, offset)


def diag_embed(rng):
    x, offset = strided(rng, [min(n, 9) for n in some_shape(rng)]), rng.randint(-2, 2)
    axes = rng.sample(range(x.ndim + 1), 2)
    expected = torch.diag_embed(torch.tensor(x.copy()), offset, *axes).numpy()
    return lambda x: rs.diag_embed(x, offset, *axes), [x], expected


def reverse_sequence(rng):
    x = strided(rng, some_shape(rng, 2))
    axis, batch = rng.sample(range(x.ndim), 2)
    lengths, expected = [rng.randint(0, x.shape[axis]) for _ in range(x.shape[batch])], x.copy()
    for item, length in zip(np.moveaxis(expected, (batch, axis), (0, 1)), lengths, strict=True):
        item[:length] = item[:length][::-1].copy()
    return lambda x: rs.reverse_sequence(x, lengths, axis=axis, batch_axis=batch), [x], expected


def col2im(rng):
    while True:
        shape, size, stride, dilation = ([rng.randint(1, n) for _ in "hw"] for n in (9, 3, 5, 3))
        options = {"stride": stride, "dilation": dilation, "padding": rng.choice([0, 0, 1, 2])}
        try:
            ones = torch.nn.functional.unfold(torch.ones(2, 2, *shape), size, **options)
        except RuntimeError:
            continue
        x = strided(rng, ones.shape)
        most = torch.nn.functional.fold(torch.ones_like(ones), shape, size, **options).max()
        call = functools.partial(rs.col2im, shape=shape, size=size, **options)
        if most == 1:
            expected = torch.nn.functional.fold(torch.tensor(x.copy()), shape, size, **options)
            return call, [x], expected.numpy()
        if most > 1:
            with pytest.raises(ValueError, match="overlap"):
                call(x)


def pad_stack(rng):
    rank, side = rng.randint(0, 2), rng.choice(["start", "end"])
    xs = [strided(rng, [rng.randint(0, 4) for _ in range(rank)], 100 * i + 1) for i in range(3)]
    longest = [max(x.shape[axis] for x in xs) for axis in range(rank)]
    expected = np.full((3, *longest), -7, np.float32)
    for i, x in enumerate(xs):
        starts = [m - n if side == "start" else 0 for n, m in zip(x.shape, longest, strict=True)]
        expected[(i, *[slice(a, a + n) for a, n in zip(starts, x.shape, strict=True)])] = x
    return lambda *xs: rs.pad_stack(xs, side=side, value=-7), xs, expected


def negative_pad(rng):
    x = strided(rng, [n + 4 for n in some_shape(rng)])
    widths = [(rng.randint(-2, 2), rng.randint(-1, 2)) for _ in x.shape]
    mode = rng.choice(["constant", "edge", "reflect", "wrap"])
    kept = x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in widths)]
    return lambda x: rs.pad(x, widths, mode), [x], np.pad(kept, np.maximum(widths, 0), mode)


def meshgrid(rng):
    xs = [strided(rng, [rng.randint(0, 4)], 100 * i + 1) for i in range(rng.randint(1, 3))]
    indexing = rng.choice(["ij", "xy"])
    expected = np.stack(np.meshgrid(*xs, indexing=indexing))
    return (
        lambda *xs: rs.stack(rs.meshgrid(list(map(rs.copy, xs)), indexing=indexing)),
        xs,
        expected,
    )


KINDS = [gather, gather_nd, scatter, scatter_a_number, scatter_nd, insert, delete, triangle, diag]
KINDS += [diag_embed, reverse_sequence, col2im, pad_stack, negative_pad, meshgrid]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)


def cases(kind, count):
    rng = random.Random(kind.__name__)
    return (kind(rng) for _ in range(count))


def assert_equal(result, expected):
    np.testing.assert_array_equal(np.asarray(result), expected, strict=True)


@each_kind
def test_on_any_strides(kind):
    for call, arrays, expected in cases(kind, 60):
        assert_equal(call(*arrays), expected)


@each_kind
def test_in_a_chain(kind):
    for call, arrays, expected in cases(kind, 15):
        chain = rs.fuse(lambda *xs, call=call: rs.flip(call(*map(rs.flip, xs))))
        for _ in range(2):
            assert_equal(chain(*map(np.flip, arrays)), np.flip(expected))


@each_kind
def test_gradients_go_back_to_where_elements_came_from(kind):
    for call, arrays, expected in cases(kind, 15):
        leaves = [torch.tensor(x.copy(), requires_grad=True) for x in arrays]
        weights = np.random.default_rng(0).integers(1, 9, expected.shape).astype(np.float32)
        grads = torch.autograd.grad(call(*leaves), leaves, torch.tensor(weights), allow_unused=True)
        totals = np.bincount(expected.clip(0).astype(int).ravel(), weights.ravel(), 2_000_000)
        for x, grad in zip(arrays, grads, strict=True):
            wanted = totals[x.astype(int)].astype(np.float32)
            assert_equal(np.zeros_like(x) if grad is None else grad, wanted)


@each_kind
def test_on_dask(kind):
    for call, arrays, expected in cases(kind, 6):
        lazy = [da.from_array(x, [max(1, -(-n // 2)) for n in x.shape]) for x in arrays]
        assert_equal(call(*lazy).compute(scheduler="sync"), expected)


@each_kind
def test_as_a_compilers_operators(kind):
    for call, arrays, expected in cases(kind, 6):
        tensors = [torch.tensor(x.copy()) for x in arrays]
        graph = torch.fx.experimental.proxy_tensor.make_fx(call)(*tensors)
        assert_equal(graph(*tensors), expected)


def test_a_scatter_by_a_table_on_the_other_back_ends(monkeypatch):
    rng = np.random.default_rng(0)
    x, values = rng.random((3, 90, 2), np.float32), rng.random((3, 60, 2), np.float32)
    rows, expected = rng.permutation(90)[:60], x.copy()
    expected[:, rows] = values

    def call(x, values):
        return rs.scatter(x, rows, values, 1)

    assert_equal(jax.jit(call)(x, values), expected)
    assert_equal(rs.scatter(x.copy(), rows, values, 1, out=np.empty_like(x)), expected)
    pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    assert_equal(rs.fuse(call, backend="triton")(x, values), expected)


@pytest.mark.parametrize("count", [2, 60], ids=["boxes", "table"])
def test_a_scatter_between_arithmetic(count):
    x, y = np.arange(90, dtype=np.float32), np.arange(count, dtype=np.float32)
    rows, expected = np.random.default_rng(0).permutation(90)[:count], x * 2
    expected[rows] = y + 1
    result = rs.evaluate(f"scatter(x * 2, {rows.tolist()}, y + 1, 0) - 3", {"x": x, "y": y})
    assert_equal(result, expected - 3)


def test_scatter_may_write_over_its_input():
    x, rows = np.arange(100), np.random.default_rng(0).permutation(100)
    expected = np.argsort(rows)
    assert_equal(rs.scatter(x, rows, x, 0, out=x), expected)


def test_an_overwritten_infinite_gradient_does_not_spread():
    x = torch.zeros(100, requires_grad=True)
    rows = np.random.default_rng(0).permutation(100)[:50]
    (grad,) = torch.autograd.grad(rs.scatter(x, rows, 1, 0), x, torch.full((100,), math.inf))
    assert grad[rows].eq(0).all() and grad.isinf().sum() == 50


def test_a_large_triangle_needs_few_boxes():
    (stage,) = rs.fuse(rs.tril).plan(np.zeros((1000, 1001), np.uint8)).stages
    assert len(stage.work.boxes) < 50


def test_meshgrid_gives_views_that_keep_their_dtypes():
    xs = [np.arange(2), np.ones(3, np.float32)]
    for grid, x in zip(rs.meshgrid(xs, indexing="xy"), xs, strict=True):
        assert (grid.shape, grid.dtype) == ((3, 2), x.dtype) and np.shares_memory(grid, x)


X = np.zeros((2, 3), np.int32)


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda: rs.gather(X, [[0]], 1), ValueError, "gather: .*the input's shape"),
        (lambda: rs.gather(X, [[3], [0]], 1), IndexError, "holds 3"),
        (lambda: rs.gather_nd(X, [[0, 0, 0]]), ValueError, "at most 2 coordinates"),
        (lambda: rs.gather_nd(X, [[0]] * 3, batch_axes=1), ValueError, "batch axes"),
        (lambda: rs.scatter(X, [0], 0.5, 0), ValueError, "scatter: .*cannot be held"),
        (lambda: rs.scatter(X, [0], np.zeros(3), 0), TypeError, "dtype float64"),
        (lambda: rs.scatter(X, [0], [1, 2, 3], 0), TypeError, "not a list"),
        (lambda: rs.scatter(X, [0], X, 0), ValueError, "do not broadcast"),
        (lambda: rs.scatter(X, [0], torch.zeros(3), 0), TypeError, "different libraries"),
        (lambda: rs.scatter_nd(X, [[2]], 0), IndexError, "holds 2"),
        (lambda: rs.insert(X, 3, 0, 0), IndexError, "holds 3"),
        (lambda: rs.delete(X, 2, 0), IndexError, "holds 2"),
        (lambda: rs.reverse_sequence(X, [4, 0], axis=1, batch_axis=0), IndexError, "holds 4"),
        (lambda: rs.tril(X[0]), ValueError, "two axes"),
        (lambda: rs.pad(X, (-2, -1)), ValueError, "remove more than axis 0"),
        (lambda: rs.pad_stack([X, X[0]]), ValueError, "1 axes"),
        (lambda: rs.pad_stack([X], (2, 2)), ValueError, "cannot hold"),
        (lambda: rs.meshgrid([X], indexing="ij"), ValueError, "one axis"),
    ],
)
def test_refusals_name_the_cause(call, kind, words):
    with pytest.raises(kind, match=words) as caught:
        call()
    assert isinstance(caught.value, rs.Error)
