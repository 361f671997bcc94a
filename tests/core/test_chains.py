"""Random chains on random strided inputs equal NumPy, with every kernel."""

import random

import chains
import numpy as np
import pytest

import restride as rs


def test_small_chains(every_kernel):
    rng = random.Random(str(every_kernel))
    for _ in range(250):
        chains.check(rng)


def test_chains_large_enough_for_tiles_and_threads(every_kernel):
    rng = random.Random(str(every_kernel))
    for _ in range(20):
        chains.check(rng, size=200_000, longest=3)


@pytest.mark.parametrize("dtype", ["u1", "u2", "V3", "u4", "V6", "V7", "u8", "V12", "V13", "V16"])
def test_transposes_at_every_edge_of_a_tile(every_kernel, dtype):
    rng = random.Random(dtype)
    lengths = [1, 2, 3, 4, 5, 7, 8, 12, 15, 16, 17, 31, 33, 64, 65, 130]
    for rows in lengths:
        for columns in lengths:
            x = chains.random_bytes(rng, (2, rows, columns), dtype)
            assert chains.same(rs.copy(x.mT), x.mT)
            assert chains.same(rs.flip(x.mT, (1, 2)), x.mT[:, ::-1, ::-1])


def test_a_chain_that_does_not_fuse_well_is_staged():
    def twice(x):
        return x.T.reshape(1000, 999).T.reshape(1000, 999).T

    x = np.arange(999_000, dtype=np.int32).reshape(1000, 999)
    fused = rs.fuse(twice)
    assert len(fused.plan(x).stages) > 1
    assert chains.same(fused(x), twice(x))
