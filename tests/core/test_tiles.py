"""Shapes that reach each way of tiling, at each alignment of the output, equal NumPy."""

import random

import chains
import numpy as np
import pytest

import restride as rs


def pad_last(x, before, after):
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)])


CASES = {
    "runs that continue from tile to tile": ((701, 603), lambda x: x.T),
    "short rows joined": ((3, 37, 1501), lambda x: x.mT),
    "rows that share cache sets": ((67, 32_768), lambda x: x[:, :301].T),
    "short rows of whole lines": ((2, 64, 16_384), lambda x: x[..., :1201].mT),
    "several loops in a run": ((7, 9, 11, 13, 15), lambda x: x.T),
    "a stepped source, packed first": ((301, 1203), lambda x: x[::-1, 1::3].T),
    "padding that shares the tiles": ((21, 3001), lambda x: pad_last(x.T, 2, 3)),
    "padding left out of long rows": ((9, 9001), lambda x: pad_last(x, 1, 2)),
    "bands with different boxes": ((61, 67, 19), lambda x: np.roll(np.pad(x, 2), 9, (0, 1, 2))),
    "interleaved and transposed": ((203, 211), lambda x: np.stack([x.T, x[::-1].T], -1)),
    "a crowd of columns": ((999, 80), lambda x: x[:, [i * i % 79 for i in range(60)]]),
    "columns woven together": ((5, 201, 203), lambda x: np.stack(list(x[::-1]), -1)),
    "pixels woven with their padding": ((229, 227, 3), lambda x: pad_last(np.roll(x, 1, 2), 1, 2)),
    "rows of more than a page": (
        (2, 41, 2999),
        lambda x: pad_last(x.transpose(1, 2, 0), 0, 1)[:, 1:],
    ),
    "boxes out of step": ((211, 199), lambda x: np.roll(x.T, 1000)[::-1].T),
    "long runs": ((5, 20_011), lambda x: x[::-1, 3:]),
    "long rows looked up": ((99, 1031), lambda x: rs.take(x, np.arange(300) ** 2 % 97, 0)),
}


@pytest.mark.parametrize("name", CASES)
def test_tiles_write_their_output_and_nothing_else(every_kernel, name):
    rng, (shape, chain) = random.Random(name), CASES[name]
    for dtype in ("u1", "V3", "u4", "V12"):
        x = chains.random_bytes(rng, shape, dtype)
        expected, fused = np.ascontiguousarray(chain(x)), rs.fuse(chain)
        memory = np.empty(expected.nbytes + 256, np.uint8)
        for skew in (0, 16, rng.randrange(64)):
            start = 64 + (skew - memory.ctypes.data) % 64
            end = start + expected.nbytes
            memory.fill(0x5A)
            fused(x, out=memory[start:end].view(dtype).reshape(expected.shape))
            assert memory[start:end].tobytes() == expected.tobytes(), (dtype, skew)
            assert set(memory[:start]) == set(memory[end:]) == {0x5A}
