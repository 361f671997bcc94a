"""Chains on several short axes and a long one, large enough for tiles, interleaves and threads.

Short axes make the byte shuffles that interleave boxes, and only a large output is cut into tiles.
`chains.random_shape` seldom gives both at once.
"""

import itertools
import math
import random

import chains
import numpy as np

from restride import _core

# Each instruction set that the machine has, streaming or not, with each maker's tiles.
KERNELS = list(itertools.product(_core.instruction_sets(), (False, True), (False, True)))
SENTINEL, MARGIN = 0x5A, 128
LEAST_BYTES, MOST_BYTES = 130_000, 7_000_000
_DTYPES = ["u1"] * 5 + ["u2"] * 3 + ["u4"] * 2 + ["u8", "V3", "V6"]


def thin_pad(rng, shape):
    """Narrow gaps between the short rows of one box, which another box fills."""
    widths = [[0, 0] for _ in shape]
    for axis in rng.sample(range(len(shape))[-3:], min(len(shape), rng.randint(1, 2))):
        widths[axis] = [rng.randint(0, 3), rng.randint(0, 3)]
    return chains.call("pad", lambda x: chains.zero_padded(x, widths), widths)


def swap_inner(rng, shape):
    a, b = rng.choices(range(len(shape))[-3:], k=2)
    return chains.call("swapaxes", lambda x: x.swapaxes(a, b), a, b)


STEPS = [thin_pad, swap_inner, chains.permute] * 2 + [
    chains.flip, chains.roll, chains.slicing, chains.pad, chains.cut_and_join, chains.shuffle,
    chains.batch_to_space, chains.space_to_batch, chains.repeats,
]  # fmt: skip


def random_case(seed):
    """An input and a chain. No input byte is the sentinel, so any byte left unwritten shows."""
    rng = random.Random(seed)
    dtype = np.dtype(rng.choice(_DTYPES))
    nbytes = LEAST_BYTES * (MOST_BYTES / LEAST_BYTES) ** rng.random() ** 2
    shape = [rng.randint(2, rng.choice([5, 24, 40])) for _ in range(rng.randint(1, 3))]
    long = max(2, round(nbytes / dtype.itemsize / math.prod(shape)))
    shape.insert(rng.choice([0, 0, rng.randint(0, len(shape))]), long)
    data = np.random.default_rng(seed).integers(0, 256, math.prod(shape) * dtype.itemsize, "u1")
    data[data == SENTINEL] = 0
    limit = MOST_BYTES // dtype.itemsize
    steps = rng.choice([STEPS, [thin_pad, swap_inner]])
    chain = chains.random_chain(rng, shape, rng.randint(1, 3), limit, steps)
    return data.view(dtype).reshape(shape), chain


def check(x, chain, expected, skew):
    """The kernels write all of the output, at `skew` bytes into a cache line, and nothing else."""
    memory = np.full(expected.nbytes + 2 * MARGIN + 64, SENTINEL, np.uint8)
    start = MARGIN + (skew - memory.ctypes.data) % 64
    out = memory[start : start + expected.nbytes]
    chains.in_one_pass(chain, x, out.view(x.dtype).reshape(expected.shape))
    wrong = np.count_nonzero(out != np.ascontiguousarray(expected).reshape(-1).view(np.uint8))
    out[:] = SENTINEL
    assert not wrong, f"{wrong} wrong bytes"
    assert (memory == SENTINEL).all(), "bytes outside the output were written"
