"""Generated workloads that the kernels were not tuned on, by size and beside the peers."""

from typing import Any

from bench.generated import unseen_workloads
from bench.peers import PEERS, with_plan, with_restride
from bench.report import Report, matching, table
from bench.suite import inputs_of
from bench.timing import check, geomean, race_limit
from bench.workloads import Workload

_PEERS = ("NumPy", "torch", "jax.jit")  # torch.compile would take seconds to compile each
_SIZES = {
    "under 1 MB": (0, 1e6),
    "1 to 10 MB": (1e6, 1e7),
    "10 to 200 MB": (1e7, 1e9),
    "all": (0, 1e9),
}
_SLOWEST = 5


def _shares(workload: Workload) -> dict[str, Any]:
    xs = inputs_of(workload)
    ways = {"plan": with_plan, "fuse": with_restride, **{name: PEERS[name] for name in _PEERS}}
    calls = {name: prepare(workload.run, xs) for name, prepare in ways.items()}
    expected = calls["NumPy"]()
    for name, call in calls.items():
        check(f"{name} on {workload.name}", call(), expected)
    times = race_limit(expected.nbytes, calls, seconds=0.008, rounds=2)
    found = {name: times["limit"] / times[name] for name in calls}
    return found | {"peer": max(found[name] for name in _PEERS), "bytes": expected.nbytes}


def unseen(rows: str) -> Report:
    """100 generated workloads of 100 KB to 200 MB, beside NumPy, torch and jax.jit"""
    cases = matching(rows, unseen_workloads())
    found = {name: _shares(workload) for name, workload in cases.items()}
    ways, sizes = ("plan", "fuse", "peer"), []
    for label, (low, high) in _SIZES.items():
        if some := [row for row in found.values() if low <= row["bytes"] < high]:
            means = [geomean(row[way] for row in some) for way in ways]
            losses = [sum(row[way] < row["peer"] for row in some) for way in ways[:2]]
            sizes.append([label, len(some), *means, *losses])
    slowest = [
        [name, f"{row['bytes'] / 1e6:.1f}", *(row[way] for way in ways)]
        for name, row in sorted(found.items(), key=lambda item: item[1]["plan"])[:_SLOWEST]
    ]
    head = ["the copy alone", "through `fuse`", "the best peer"]
    losing = ["slower than it, alone", "through `fuse`"]
    tables = [
        table(["result", "workloads", *head, *losing], sizes),
        table(["the slowest copies", "MB", *head], slowest),
    ]
    return Report([], "\n\n".join(tables))
