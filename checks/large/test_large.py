"""Outputs of more than 2**32 elements, and memory over a million calls."""

import mmap
import random
from pathlib import Path

import numpy as np
import pytest

import restride as rs

N = 66_000  # N * N is past 2**32


@pytest.fixture(scope="module")
def x():
    """Each row is a different stretch of one random sequence, so a misplaced element shows."""
    noise = np.random.default_rng(0).integers(1, 256, 4 * N, np.uint8)
    return np.lib.stride_tricks.sliding_window_view(noise, N)[: 3 * N : 3].copy()


def rows(count):
    return [
        0,
        1,
        count - 2,
        count - 1,
        2**31 // N,
        2**32 // N,
        *random.Random(0).sample(range(count), 300),
    ]


def test_pad(x):
    y = rs.pad(x, ((0, 1), (2, 3)))
    assert y.size > 2**32 and not y[-1].any() and not y[:, :2].any() and not y[:, -3:].any()
    assert all(np.array_equal(y[i, 2:-3], x[i]) for i in range(N))


def test_transpose(x):
    y = rs.copy(x.T)
    assert all(np.array_equal(y[i], x[:, i]) and np.array_equal(y[:, i], x[i]) for i in rows(N))


def test_batch_to_space(x):
    blocks = x.reshape(2, 2, N // 2, N // 2)
    y = rs.batch_to_space_nd(blocks.reshape(4, N // 2, N // 2), [2, 2], [[0, 1], [1, 0]])[0]
    assert y.size > 2**32
    for i in rows(N - 1):
        assert np.array_equal(y[i], blocks[i % 2, :, i // 2].T.ravel()[1:])


def test_memory_is_flat_over_a_million_calls_on_changing_shapes():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    rng, data = random.Random(0), np.zeros((60, 60, 60), np.uint8)
    fused = rs.fuse(lambda x: x[::-1].T)
    calls = [
        rs.flip,
        rs.copy,
        rs.flatten,
        lambda x: rs.pad(x, 1),
        lambda x: rs.roll(x, 1, 0),
        fused,
    ]
    peaks = []
    for _ in range(10):
        peak = 0
        for i in range(100_000):
            rng.choice(calls)(data[tuple(slice(rng.randint(1, 60)) for _ in "abc")])
            peak = peak if i % 1000 else max(peak, resident())
        peaks.append(peak)
    print([peak >> 20 for peak in peaks], "MiB")
    assert max(peaks[5:]) < max(peaks[:5]) + (16 << 20)
