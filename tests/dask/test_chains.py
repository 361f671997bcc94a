"""Operators and fused functions on Dask arrays give what NumPy gives."""

import itertools
import operator
import os
import pickle
import random

import dask
import dask.array as da
import einops
import numpy as np
import pytest
from chains import random_chain, random_input, same
from dask.callbacks import Callback
from dask.core import flatten
from dask.optimization import cull

import restride as rs
from restride._backends.dask import graph as graph_module
from restride._backends.dask import sizes

ROUNDS = int(os.environ.get("RESTRIDE_FUZZ", "1"))


def uneven(rng, shape, most=40):
    """Chunks of any lengths, now and then an empty one."""
    chunks, room = [None] * len(shape), most
    for axis in rng.sample(range(len(shape)), len(shape)):
        count = rng.randint(1, max(1, min(shape[axis], room, 6)))
        cuts = sorted(rng.sample(range(1, shape[axis]), count - 1))
        cuts += cuts[-1:] if rng.random() < 0.1 else []
        chunks[axis] = tuple(b - a for a, b in itertools.pairwise([0, *cuts, shape[axis]]))
        room //= count
    return tuple(chunks)


def computed(y):
    """Every chunk must have the shape and dtype that the array claims for it."""
    assert isinstance(y, da.Array)
    out = np.empty(y.shape, y.dtype)
    chunks = dask.get(dict(y.dask), list(flatten(y.__dask_keys__())))
    for place, chunk in zip(da.core.slices_from_chunks(y.chunks), chunks, strict=True):
        assert (chunk.shape, chunk.dtype) == (out[(*place, ...)].shape, y.dtype)
        out[place] = chunk
    if y.size:
        assert same(np.asarray(y.compute(scheduler="sync", optimize_graph=False)), out)
    return out


def ramp(shape, chunks):
    x = np.arange(np.prod(shape)).reshape(shape)
    return x, da.from_array(x, chunks)


def rechunks(y):
    return any("rechunk" in name for name in y.dask.layers)


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_random_chains_on_uneven_chunks(monkeypatch, seed):
    rng = random.Random(seed)
    if seed % 2:  # small arrays then take the routes that only huge ones would
        for name, value in {"_SPARE_PATCHES": 1, "FREE_EDGES": 0, "FAN": 1}.items():
            monkeypatch.setattr(graph_module, name, value)
        for name, value in {"FREE_EDGES": 0, "FAN": 1, "_FEW": 2}.items():
            monkeypatch.setattr(sizes, name, value)
    for _ in range(15):
        x = random_input(rng, 1000)
        d = da.from_array(x, uneven(rng, x.shape), name=False)
        chain = random_chain(rng, x.shape, rng.randint(1, 5), 4000)
        expected = chain.numpy(x)
        wanted = uneven(rng, expected.shape)
        context = f"{x.shape} {d.chunks} {x.dtype} to {wanted}: {chain}"
        assert same(computed(chain.ours(d)), expected), context
        assert same(computed(rs.fuse(chain.numpy)(d)), expected), context
        y = rs.fuse(chain.ours, chunks=wanted)(d)
        assert y.chunks == wanted and same(computed(y), expected), context


@pytest.mark.parametrize("seed", range(6 * ROUNDS))
def test_a_chunk_depends_on_exactly_the_chunks_it_reads(seed):
    """Each input element holds its chunk's number, so an output chunk shows what it has read."""
    rng, checked = random.Random(seed), 0
    for _ in range(20):
        shape = random_input(rng, 1000).shape
        chunks = uneven(rng, shape)
        x = np.zeros(shape, int)
        for number, place in enumerate(da.core.slices_from_chunks(chunks), 1):
            x[place] = number
        d = da.from_array(x, chunks)
        numbers = {key: i for i, key in enumerate(flatten(d.__dask_keys__()), 1)}
        chain = random_chain(rng, shape, rng.randint(1, 4), 4000)
        fused, expected = rs.fuse(chain.ours), chain.numpy(x)
        y = fused(d)
        if len(fused.plan(d).stages) > 1 or rechunks(y) or "take" in str(y.dask.layers.keys()):
            continue
        graph, places = dict(y.dask), da.core.slices_from_chunks(y.chunks)
        for key, place in zip(flatten(y.__dask_keys__()), places, strict=True):
            needed = {numbers[k] for k in cull(graph, [key])[0] if k in numbers}
            if expected[place].size:
                assert needed == set(np.unique(expected[place])) - {0}, f"{chunks}: {chain}"
        checked += 1
    assert checked > 10


def factorisations(size, rank):
    if rank == 1:
        return [(size,)]
    divisors = [d for d in range(1, size + 1) if size % d == 0]
    return [(d, *rest) for d in divisors for rest in factorisations(size // d, rank - 1)]


@pytest.mark.parametrize(("shape", "chunks"), [((6, 2), (2, 2)), ((5, 6), (2, 4)), ((2, 3, 4), 2)])
def test_every_reshape(shape, chunks):
    x, d = ramp(shape, chunks)
    for rank in 1, 2, 3:
        for new in factorisations(x.size, rank):
            assert same(computed(rs.reshape(d, new)), x.reshape(new))


def test_reshapes_whose_rows_share_no_factor(monkeypatch):
    monkeypatch.setattr(graph_module, "_SPARE_PATCHES", 20)
    x, d = ramp((60, 59), (20, 16))
    skewed = lambda x: x.reshape(59, 60).T  # noqa: E731
    for function in skewed, lambda x: x.T.reshape(60, 59), lambda x: skewed(x).ravel():
        assert same(computed(rs.fuse(function)(d)), function(x))
        assert same(computed(rs.fuse(function, chunks=40)(d)), function(x))


def test_output_chunks_follow_the_input():
    _, d = ramp((12, 10), ((5, 1, 6), (3, 7)))
    assert rs.permute_dims(d, (1, 0)).chunks == ((3, 7), (5, 1, 6))
    assert rs.flip(d, 0).chunks == ((6, 1, 5), (3, 7))
    assert rs.concat([d, d], 1).chunks == ((5, 1, 6), (3, 7, 3, 7))
    assert rs.stack([d, d]).chunks == ((1, 1), (5, 1, 6), (3, 7))
    assert rs.pad(d, 1).chunks == ((6, 1, 7), (4, 8))
    assert rs.repeat(d, 2, 0).chunks == ((10, 2, 12), (3, 7))
    assert rs.unflatten(ramp((24,), 12)[1], 0, (4, 6)).chunks == ((2, 2), (6,))
    assert rs.flatten(ramp((2, 6), (1, 3))[1]).chunks == ((3, 3, 3, 3),)


def test_a_large_result_of_a_small_input_gets_chunks_of_the_configured_size():
    y = rs.broadcast_to(ramp((4,), 2)[1], (10**9, 4))
    assert 32 << 20 <= np.prod(y.chunksize) * 8 <= 128 << 20


def test_all_to_all_goes_through_rechunk():
    x, d = ramp((64, 64), (64, 4))
    order = np.random.default_rng(0).permutation(64)
    for y, expected in [
        (rs.flatten(d), x.ravel()),
        (rs.fuse(lambda x: x.T, chunks=(64, 4))(d), x.T),
        (rs.take(d.rechunk((64, 16)).persist(), order, 1), x[:, order]),
    ]:
        assert rechunks(y) and same(computed(y), expected)
    assert not rechunks(rs.fuse(lambda x: x.T, chunks=(8, 64))(d))


def test_a_graph_stays_linear_where_many_chunks_would_read_many():
    d = da.empty((2000, 2000), chunks=(1000, 5))
    y = rs.fuse(np.copy, chunks=(5, 2000))(d)  # each of 400 would read 400
    assert rechunks(y) and len(y.dask) < 20 * d.npartitions


def test_nothing_runs_until_it_is_asked_for():
    seen = []

    def load(block_id=None):
        seen.append(block_id)
        return np.full((2, 2), 10 * block_id[0] + block_id[1])

    d = da.map_blocks(load, chunks=((2,) * 3,) * 2, meta=np.empty((0, 0), int))
    y = rs.fuse(lambda x: np.flip(x.T, 0))(d)
    assert not seen
    assert (y.blocks[0, 1].compute() == 12).all() and seen == [(1, 2)]


def test_names_tell_results_apart():
    x, d = ramp((6, 6), 3)
    ys = [rs.pad(d, 1, value=1), rs.pad(d, 1, value=2), rs.roll(d, 1, 0), rs.roll(d[::-1], 1, 0)]
    assert len({y.name for y in ys}) == 4
    assert rs.roll(d, 1, 0).name == ys[2].name
    assert same(dask.compute(*ys)[1], np.pad(x, 1, constant_values=2))


def test_mixed_inputs_casts_einops_and_several_results():
    x, d = ramp((4, 6), (3, 4))
    token = np.arange(12, dtype="f4")[None, ::-2]

    def function(x):
        y = np.concatenate([token, x]).astype("f2")
        return einops.rearrange(y, "a (b c) -> c (a b)", c=2), x[1, 2, ...]

    for y, expected in zip(rs.fuse(function)(d), function(x), strict=True):
        assert same(computed(y), expected)
    assert same(computed(rs.concat([token, d])), np.concatenate([token, x]))
    assert same(computed(rs.fuse(np.transpose, backend="dask", chunks=2)(x)), x.T)
    assert same(computed(rs.evaluate("x.T[::2]", {"x": d})), x.T[::2])


def test_a_result_is_an_ordinary_dask_array():
    x, d = ramp((4, 6), (3, 4))
    y = rs.flip(d, 1)
    assert (y + 1).sum().compute() == (x + 1).sum()
    for mix in operator.sub, np.maximum, lambda a, b: np.stack([a, b]), lambda a, b: a.T @ b:
        assert same(mix(d, y).compute(), mix(x, x[:, ::-1]))
        assert same(mix(y, d).compute(), mix(x[:, ::-1], x))
    for made in dask.compute(y)[0], y.persist().compute(), y.compute(scheduler="sync"):
        assert same(made, x[:, ::-1])
    assert same(pickle.loads(pickle.dumps(y)).compute(), x[:, ::-1])
    y[0] = np.ma.masked
    assert y.compute().mask.sum() == 6


def test_compute_copies_once_unless_it_would_hold_far_more_than_the_result():
    x, d = ramp((12, 12), (4, 4))

    def sizes_made(y, expected):
        found = []
        with Callback(posttask=lambda key, chunk, *_: found.append(np.size(chunk))):
            assert same(y.compute(), expected)
        return found

    d = d.persist()
    assert sizes_made(rs.fuse(np.transpose)(d), x.T) == [144]
    assert 2 in sizes_made(rs.fuse(lambda x: x[::4, ::2])(d), x[::4, ::2])  # chunk by chunk


def test_refusals():
    x, d = ramp((4, 6), 2)
    liar = d.map_blocks(lambda chunk: chunk / 2, dtype=int)
    for call, kind, words in [
        (lambda: rs.flip(d[d[:, 0] > 0]), ValueError, "compute_chunk_sizes"),
        (lambda: rs.flip(da.ma.masked_equal(d, 3)), TypeError, "MaskedArray"),
        (lambda: rs.flip(d, out=x), TypeError, "out="),
        (lambda: rs.flip(d.astype(object)), TypeError, "object"),
        (lambda: rs.fuse(np.transpose, chunks=((1, 2), (4,)))(d), ValueError, "chunks="),
        (lambda: rs.fuse(np.transpose, chunks="many")(d), ValueError, "chunks="),
        (lambda: rs.flip(liar).compute(), TypeError, "claims int64"),
    ]:
        with pytest.raises(kind, match=words) as caught:
            call()
        assert isinstance(caught.value, rs.Error)
