"""What a call costs besides its copy: 1 KiB inputs against eager torch, and very long joins."""

import gc
import time

import numpy as np
import torch
import torch.nn.functional as F

import restride as rs
from bench.report import Figure, Report, table
from bench.timing import check, race

SHAPE = (4, 4, 4, 4)  # of float32
REPEATS = 50
PADS = ((0, 0), (0, 0), (1, 1), (1, 1))
CRD = {"order": "CRD", "layout": "channels_first"}

# restride's call, and the one in torch that gives the same result
OPERATORS = {
    "permute_dims": (lambda x: rs.permute_dims(x, (0, 2, 3, 1)), lambda x: x.permute(0, 2, 3, 1)),
    "reshape": (lambda x: rs.reshape(x, (16, -1)), lambda x: x.reshape(16, -1)),
    "narrow": (lambda x: rs.narrow(x, 1, 1, 2), lambda x: x.narrow(1, 1, 2)),
    "tensor_split": (lambda x: rs.tensor_split(x, 3, 1), lambda x: x.tensor_split(3, 1)),
    "copy": (lambda x: rs.copy(x), lambda x: x.clone()),
    "flip": (lambda x: rs.flip(x, 3), lambda x: x.flip(3)),
    "roll": (lambda x: rs.roll(x, 1, 2), lambda x: x.roll(1, 2)),
    "pad": (lambda x: rs.pad(x, PADS), lambda x: F.pad(x, (1, 1, 1, 1))),
    "tile": (lambda x: rs.tile(x, (2, 1)), lambda x: x.tile(2, 1)),
    "repeat": (lambda x: rs.repeat(x, 2, 1), lambda x: x.repeat_interleave(2, 1)),
    "concat": (lambda x: rs.concat([x, x], 1), lambda x: torch.cat([x, x], 1)),
    "stack": (lambda x: rs.stack([x, x]), lambda x: torch.stack([x, x])),
    "depth_to_space": (lambda x: rs.depth_to_space(x, 2, **CRD), lambda x: F.pixel_shuffle(x, 2)),
}
# Those with the most boxes to plan, up to 12, and the first axes of their inputs
HEAVY = {
    "batch_to_space_nd, cropped": (
        lambda x: rs.batch_to_space_nd(x, (3, 3, 3), ((1, 1), (1, 0), (1, 0))),
        (27, 3, 2, 2),
    ),
    "space_to_batch_nd, padded": (
        lambda x: rs.space_to_batch_nd(x, (2, 2), ((1, 1), (2, 0))),
        (1, 4, 4),
    ),
    "pad, reflecting": (lambda x: rs.pad(x, PADS, "reflect"), (4, 4, 2)),
    "concat of 12": (lambda x: rs.concat([x] * 12, 1), (2, 2)),
    "to_format": (lambda x: rs.to_format(x, "NC1HWC0"), (1, 20, 1)),
}
CHAIN = (
    rs.fuse(lambda x: rs.tile(rs.roll(rs.flip(x, 3), 1, 2), (2, 1))),
    lambda x: x.flip(3).roll(1, 2).tile(2, 1),
)


def repeated(call, x):
    def run():
        for _ in range(REPEATS):
            call(x)

    return run


def ratios(name, ours, theirs):
    """A row: torch's time, and restride's over that on arrays and on tensors."""
    array = np.arange(256, dtype=np.float32).reshape(SHAPE)
    tensor = torch.tensor(array)
    for x in (array, tensor):
        results = [y if isinstance(y, tuple) else (y,) for y in (ours(x), theirs(tensor))]
        for pair in zip(*results, strict=True):
            check(name, *pair)
    pairs = {"torch": (theirs, tensor), "array": (ours, array), "tensor": (ours, tensor)}
    times = race({key: repeated(*pair) for key, pair in pairs.items()}, rounds=8)
    eager, *others = (seconds / REPEATS * 1e6 for seconds in times.values())
    return [name, eager, *(time / eager for time in others)]


def unseen(name, ours, shape=(4, 4, 2)):
    """A row: the mean time of a call on a shape that has not been planned, and that in flips."""
    arrays = [np.zeros((*shape, 2 + i), np.float32) for i in range(20)]

    def run():
        rs.release_memory()
        for x in arrays:
            ours(x)

    times = race(
        {"ours": run, "torch": repeated(lambda x: x.flip(3), torch.zeros(SHAPE))}, rounds=5
    )
    seconds, flip = times["ours"] / len(arrays), times["torch"] / REPEATS
    return [name, round(seconds * 1e6), round(seconds / flip)]


def join_seconds(make, concat=rs.concat):
    """The times for 10,000 and 100,000 inputs: of a first call, and of a repeated one.

    The sizes take turns, so that a slow spell of the machine hits both.
    """
    lists = [[make(np.full((1, 16), i, np.float32)) for i in range(n)] for n in (10_000, 100_000)]
    times = np.empty((5, len(lists), 2))
    for turn, size, again in np.ndindex(times.shape):
        if not again:
            rs.release_memory()
        start = time.process_time()
        result = concat(lists[size])
        gc.collect(0)  # what a call leaves for the collector is part of its cost
        times[turn, size, again] = time.process_time() - start
        check("concat", result[:, 0], np.arange(len(lists[size]), dtype=np.float32))
        del result
    return times.min(0).T.tolist()


def small(rows):
    """1 KiB inputs beside eager torch, shapes never seen, and 100,000 inputs"""
    single = [ratios(name, *pair) for name, pair in OPERATORS.items()]
    chain = ratios("a fused chain of three", *CHAIN)
    fresh = [unseen(name, ours) for name, (ours, _) in OPERATORS.items()]
    fresh += [unseen(name, *case) for name, case in HEAVY.items()]
    joins = []
    for library, make in (("NumPy", np.asarray), ("torch", torch.tensor)):
        for call, (few, many) in zip(("first call", "repeated"), join_seconds(make), strict=True):
            joins.append([f"{library}, {call}", few * 1e3, many * 1e3, many / few])
    few, many = join_seconds(np.asarray, np.concatenate)[1]
    joins.append(["`np.concatenate`, for comparison", few * 1e3, many * 1e3, many / few])

    def most(what, body, column):
        return Figure(f"{what}, at the most", max(row[column] for row in body))

    figures = [
        most("1 KiB NumPy arrays, times eager torch's time", single, 2),
        most("1 KiB torch tensors, times eager torch's time", single, 3),
        Figure("a fused chain of three on 1 KiB, times eager torch's time", max(chain[2:])),
        most("a shape never seen, in eager torch flips", fresh, 2),
        most("a first concat of 100,000 inputs, times that of 10,000", joins[0:4:2], 3),
        most("the same concat repeated", joins[1:4:2], 3),
    ]
    head = ["1 KiB, repeated", "eager torch, µs", "times that, on arrays", "on tensors"]
    tables = [
        table(head, [*single, chain]),
        table(["a shape never seen", "µs", "in eager flips"], fresh),
        table(["concat", "10,000 inputs, ms", "100,000 inputs, ms", "ratio"], joins),
    ]
    return Report(figures, "\n\n".join(tables))
