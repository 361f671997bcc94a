"""What a call costs besides its copy: 1 KiB inputs against eager torch, and very long joins."""

import gc
import itertools
import time

import numpy as np
import torch
import torch.nn.functional as F

import restride as rs
from bench.timing import check, geomean, race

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
    """Prints a row, and returns restride's time over torch's on arrays and on tensors."""
    array = np.arange(256, dtype=np.float32).reshape(SHAPE)
    tensor = torch.tensor(array)
    for x in (array, tensor):
        results = [y if isinstance(y, tuple) else (y,) for y in (ours(x), theirs(tensor))]
        for pair in zip(*results, strict=True):
            check(name, *pair)
    pairs = {"torch": (theirs, tensor), "array": (ours, array), "tensor": (ours, tensor)}
    times = race({key: repeated(*pair) for key, pair in pairs.items()}, rounds=8)
    eager, *others = (seconds / REPEATS * 1e6 for seconds in times.values())
    cells = " | ".join(f"{time:.2f} us, {time / eager:.2f}x" for time in others)
    print(f"| {name} | {eager:.2f} us | {cells} |")
    return [time / eager for time in others]


def unseen(ours):
    """The mean time of a call on a shape that has not been planned, in eager flips."""
    arrays = [np.zeros((4, 4, 2, 2 + i), np.float32) for i in range(20)]

    def run():
        rs.release_memory()
        for x in arrays:
            ours(x)

    times = race(
        {"ours": run, "torch": repeated(lambda x: x.flip(3), torch.zeros(SHAPE))}, rounds=5
    )
    return times["ours"] / len(arrays), times["torch"] / REPEATS


def join_seconds(make, count):
    """Concatenating `count` inputs for the first time, and again."""
    xs = [make(np.full((1, 16), i, np.float32)) for i in range(count)]
    times = []
    for fresh in itertools.islice(itertools.cycle([True, False]), 10):
        if fresh:
            rs.release_memory()
        start = time.process_time()
        result = rs.concat(xs)
        gc.collect(0)  # what a call leaves for the collector is part of its cost
        times.append(time.process_time() - start)
    check("concat", result[:, 0], np.arange(count, dtype=np.float32))
    return min(times[::2]), min(times[1::2])


def main():
    print("| 1 KiB, repeated | eager torch | on NumPy arrays | on torch tensors |")
    print("| --- | --- | --- | --- |")
    columns = zip(*[ratios(name, *pair) for name, pair in OPERATORS.items()], strict=True)
    cells = " | ".join(f"{geomean(column):.2f}x, worst {max(column):.2f}x" for column in columns)
    print(f"| geometric mean (at most 2x and 5x) | | {cells} |")
    ratios("fused chain of three (at most 1x)", *CHAIN)

    print("\n| a shape never seen | time | in eager flips (at most 60) |")
    print("| --- | --- | --- |")
    for name, (ours, _) in OPERATORS.items():
        seconds, eager = unseen(ours)
        print(f"| {name} | {seconds * 1e6:.0f} us | {seconds / eager:.0f} |")

    print("\n| concat | 10,000 inputs | 100,000 inputs | ratio (at most 12) |")
    print("| --- | --- | --- | --- |")
    for library, make in (("NumPy", np.asarray), ("torch", torch.tensor)):
        times = [join_seconds(make, count) for count in (10_000, 100_000)]
        for call, few, many in zip(("first call", "repeated"), *times, strict=True):
            cells = f"{few * 1e3:.1f} ms | {many * 1e3:.1f} ms | {many / few:.1f}"
            print(f"| {library}, {call} | {cells} |")


if __name__ == "__main__":
    main()
