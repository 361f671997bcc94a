"""Every kernel writes every byte of a large output."""

import chains
import kernel_fuzz
import numpy as np
import pytest

import restride as rs


def test_chains_on_short_axes_and_a_long_one(every_kernel):
    first = 1000 * kernel_fuzz.KERNELS.index(every_kernel)
    for seed in range(first, first + 250):
        x, chain = kernel_fuzz.random_case(seed)
        try:
            kernel_fuzz.check(x, chain.ours, chain.numpy(x), seed % 4 * 16)
        except AssertionError as error:
            pytest.fail(f"seed {seed}, {x.shape} {x.dtype}: {chain}: {error}")


def test_a_store_that_steps_back_leaves_no_gap_in_the_next_row(every_kernel):
    x = np.resize(np.arange(1, 90, dtype=np.uint8), (32, 325, 20, 12))
    widths = [(0, 0)] * 3 + [(1, 1)]
    expected = chains.zero_padded(x.swapaxes(-1, -2), widths)
    kernel_fuzz.check(x, lambda x: rs.pad(rs.swapaxes(x, -1, -2), widths), expected, 0)
