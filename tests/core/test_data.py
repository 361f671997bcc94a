"""Every kind of array, `out=`, memory, threads and fork."""

import multiprocessing
import random
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from chains import random_bytes, same
from systems import posix

import restride as rs
from bench.workloads import WORKLOADS
from restride import _core
from restride._support.cache import Cache

DTYPES = [
    "?", "i1", "<u2", ">u2", "f2", ">f4", "f8", np.longdouble, "c8", ">c16", "M8[ns]", "m8[s]",
    "S5", "U3", "V7", [("a", "u1"), ("b", ">f8", (2,))],
    ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn,
]  # fmt: skip


def mixed(x):
    return np.roll(x[::-1].T, 3, 1)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_fixed_size_dtype_is_bit_exact(dtype):
    x = random_bytes(random.Random(0), (37, 21), dtype)
    result = rs.fuse(mixed)(x)
    assert result.dtype == x.dtype and result.flags.c_contiguous
    assert result.tobytes() == mixed(x.view(f"V{x.itemsize}")).tobytes()


def test_unaligned_read_only_and_mapped_inputs(tmp_path):
    x = np.frombuffer(random.Random(0).randbytes(8 * 600 + 1), np.int64, offset=1).reshape(20, 30)
    np.save(tmp_path / "x.npy", np.asfortranarray(x))
    for source in (x, np.load(tmp_path / "x.npy", mmap_mode="r")):
        result = rs.fuse(mixed)(source)
        assert same(result, mixed(x)) and type(result) is type(mixed(source))
        assert result.flags.writeable
        assert not rs.swapaxes(source, 0, 1).flags.writeable


def test_the_largest_rank():
    x = np.arange(2**12).reshape((2,) * 12 + (1,) * 52)
    order = random.Random(0).sample(range(64), 64)
    assert np.array_equal(rs.copy(rs.permute_dims(x, order)), x.transpose(order))
    with pytest.raises(ValueError, match="65 axes"):
        rs.expand_dims(x, 0)


@pytest.mark.parametrize(
    "x",
    [
        np.array([[], None], object),
        np.array(["a" * 40, "b"], "T"),
        np.ma.array([1, 2], mask=[0, 1]),
    ],
    ids=["object", "string", "masked"],
)
def test_arrays_that_are_more_than_bytes_are_refused(x):
    with pytest.raises(TypeError, match=r"references|mask"):
        rs.flip(x)
    result = rs.fuse(np.flip)(x)  # which leaves them to NumPy
    assert type(result) is type(x) and result.tolist() == x.tolist()[::-1]


def test_out_may_overlap_the_input_or_be_strided():
    x = np.arange(90_000).reshape(300, 300)
    expected = mixed(x)
    assert rs.fuse(mixed)(x, out=x) is x and same(x, expected)
    assert same(rs.flip(x, out=x), expected[::-1, ::-1])
    wide = np.zeros((300, 600), x.dtype)
    rs.copy(x, out=wide[:, ::2])
    assert same(wide[:, ::2], x) and not wide[:, 1::2].any()


def test_a_refused_call_leaves_out_untouched():
    x, out = np.arange(6), np.full(6, 7)
    both = rs.fuse(lambda x: (x[::-1], x[:2]))
    for refused in [
        lambda: rs.take(x, [0, 1, 2, 3, 4, 6], 0, out=out),
        lambda: rs.pad(x, 1, out=out),
        lambda: rs.flip(x.astype("f8"), out=out),
        lambda: both(x, out=(out, np.zeros(3, int))),
        lambda: both(x, out=(out, out[:2])),
        lambda: both(x, out=out),
    ]:
        with pytest.raises(rs.Error):
            refused()
        assert (out == 7).all()


@pytest.mark.parametrize("workload", WORKLOADS, ids=lambda workload: workload.name)
def test_workloads_take_one_stage_and_no_more_memory_than_their_output(
    only_filled_memory_counts, workload
):
    rng = np.random.default_rng(0)
    inputs = [
        rng.integers(0, 250, shape, np.uint8).astype(workload.dtype) for shape in workload.shapes
    ]
    fused = rs.fuse(lambda *xs: workload.run(np, *xs))
    assert len(fused.plan(*inputs).stages) == 1
    rs.release_memory()
    tracemalloc.start()
    try:
        result = fused(*inputs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.nbytes <= peak <= result.nbytes + 2**20
    assert same(result, workload.run(np, *inputs))


def transposes_rightly(seed):
    x = np.random.default_rng(seed).random((700 + seed % 3, 900))
    return same(rs.copy(x.T), x.T) and same(SHARED(x), mixed(x))


SHARED = rs.fuse(mixed)


def test_many_threads():
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(transposes_rightly, range(48)))


@pytest.mark.filterwarnings("ignore:.*fork.*")
@posix("fork")
def test_after_fork():
    assert transposes_rightly(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all(pool.map_async(transposes_rightly, range(4)).get(60))


def test_results_own_their_data_and_outlive_the_pool():
    x = np.arange(1 << 21)
    kept = rs.flip(x)
    rs.flip(x)
    assert kept.flags.owndata and kept.ctypes.data % 4096 == 0 and _core.pool_bytes() > 0
    rs.release_memory()
    assert _core.pool_bytes() == 0 and same(kept, x[::-1])
    kept.resize(1 << 22, refcheck=False)
    assert same(kept[: len(x)], x[::-1])


def test_a_cache_stays_within_its_limit_and_keeps_what_is_used():
    cache = Cache(1000)
    cache.put("used", 1, 10)
    for i in range(5000):
        cache.put(i, i, 10)
        assert cache.get("used") == 1
    assert len(cache) <= 101
