"""Other shapes than the workloads': large permutations, channel counts and random chains."""

from functools import partial

import numpy as np

import restride as rs
from bench.chains import random_chain
from bench.peers import with_numpy, with_restride
from bench.report import Figure, Report, matching, table
from bench.timing import check, geomean, race_limit, random_array
from bench.workloads import ODD, batch_to_space

# For each rank: extents whose rows are whole cache lines, and odd ones.
PERMUTATIONS = [
    ((7248, 7248), (1, 0)),
    ((1216, 43408), (1, 0)),
    ((7241, 7243), (1, 0)),
    ((384, 355, 384), (1, 0, 2)),
    ((384, 384, 352), (0, 2, 1)),
    ((384, 355, 384), (2, 1, 0)),
    ((373, 375, 377), (2, 0, 1)),
    ((96, 75, 91, 80), (2, 1, 0, 3)),
    ((75, 96, 75, 96), (1, 3, 0, 2)),
    ((96, 75, 75, 96), (3, 2, 1, 0)),
    ((83, 85, 87, 85), (3, 1, 0, 2)),
    ((44, 28, 28, 48, 32), (1, 3, 2, 0, 4)),
    ((29, 48, 28, 28, 48), (4, 0, 3, 2, 1)),
    ((48, 28, 29, 28, 48), (4, 3, 2, 1, 0)),
    ((35, 33, 37, 35, 35), (2, 4, 1, 0, 3)),
    ((15, 15, 32, 14, 32, 16), (4, 1, 0, 3, 2, 5)),
    ((15, 15, 32, 15, 15, 32), (1, 4, 0, 5, 3, 2)),
    ((32, 15, 15, 15, 15, 32), (5, 4, 3, 2, 1, 0)),
    ((19, 19, 21, 19, 19, 19), (3, 5, 0, 4, 2, 1)),
]
CHAINS = 200
CHANNELS = (1, 2, 3, 5, 7, 12, 20, 33, 64, 100, 257, 512)


def permutations(rows: str) -> Report:
    """200 MiB permutations of rank 2 to 6, into out="""
    import torch

    body = []
    cases = {f"{shape} to {axes}": (shape, axes) for shape, axes in PERMUTATIONS}
    for name, (shape, axes) in matching(rows, cases).items():
        x = random_array(shape, np.float32)
        expected = np.ascontiguousarray(x.transpose(axes))
        out = np.empty_like(expected)
        calls = {
            "restride": partial(rs.copy, rs.permute_dims(x, axes), out=out),
            "torch": partial(torch.from_numpy(out).copy_, torch.from_numpy(x).permute(axes)),
        }
        for peer, call in calls.items():
            out.fill(0)
            check(f"{peer} on {name}", call(), expected)
        times = race_limit(x.nbytes, calls, rounds=2)
        body.append([name, *(times["limit"] / times[peer] for peer in calls)])
    ours, theirs = (geomean(row[i] for row in body) for i in (1, 2))
    figure = Figure("200 MiB permutations, into `out=`", ours, beside=f"torch {theirs:.2f}")
    return Report([figure], table(["float32 permutation", "restride", "torch"], body))


def channels(rows: str) -> Report:
    """batch_to_space_nd of about 48 MB, for 1 to 512 channels of 1, 2 and 4 bytes"""
    body = []
    for dtype in matching(rows, dict.fromkeys(["uint8", "float16", "float32"])):
        body.append([dtype])
        for count in CHANNELS:
            batch = max(1, round(12e6 / (60 * 60 * count * np.dtype(dtype).itemsize)))
            x = random_array((4 * batch, 60, 60, count), dtype)
            call = partial(rs.batch_to_space_nd, x, (2, 2), ODD)
            expected = batch_to_space(np, x, block=(2, 2), crops=ODD)
            check(f"{count} channels of {dtype}", call(), expected)
            times = race_limit(expected.nbytes, {"restride": call}, seconds=0.01, rounds=2)
            body[-1].append(times["limit"] / times["restride"])
    return Report([], table(["channels", *map(str, CHANNELS)], body))


def chains(rows: str) -> Report:
    """200 seeded random chains of 4 to 64 MiB, beside NumPy"""
    body = []
    cases = {
        f"seed {i}: {chain}": chain for i, chain in enumerate(map(random_chain, range(CHAINS)))
    }
    for name, chain in matching(rows, cases).items():
        xs = [random_array(chain.shape, chain.dtype, i) for i in range(chain.inputs)]
        calls = {"restride": with_restride(chain.run, xs), "NumPy": with_numpy(chain.run, xs)}
        expected = calls["NumPy"]()
        check(name, calls["restride"](), expected)
        times = race_limit(expected.nbytes, calls, seconds=0.015, rounds=2)
        body.append([f"`{name}`", *(times["limit"] / times[peer] for peer in calls)])
    ours, theirs = (geomean(row[i] for row in body) for i in (1, 2))
    closest = min(body, key=lambda row: row[1] / row[2])
    figures = [
        Figure(f"{len(body)} random chains", ours, beside=f"NumPy {theirs:.2f}"),
        Figure("times NumPy on those, at the closest", closest[1] / closest[2]),
    ]
    shown = sorted(body, key=lambda row: row[1])[:5]
    shown += [closest] * (closest not in shown)
    head = ["the slowest chains, and the closest to NumPy", "restride", "NumPy"]
    return Report(figures, table(head, shown))
