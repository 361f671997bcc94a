"""The twenty workloads beside the peers. Each setting is measured in a process of its own."""

import json
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Iterable, Mapping
from typing import Any

import restride as rs
from bench.chart import chart
from bench.peers import PEERS, with_jax, with_numpy, with_restride
from bench.report import Figure, Report, matching, table
from bench.timing import check, geomean, race_limit, random_array
from bench.workloads import WORKLOADS, Workload

Times = dict[str, dict[str, float]]  # seconds, by workload and contender


def chosen(rows: str) -> list[Workload]:
    return list(matching(rows, {workload.name: workload for workload in WORKLOADS}).values())


def inputs_of(workload: Workload) -> list[Any]:
    return [random_array(shape, workload.dtype, i) for i, shape in enumerate(workload.shapes)]


def measure(workload: Workload, peers: Iterable[str]) -> dict[str, float]:
    xs = inputs_of(workload)
    expected = with_numpy(workload.run, xs)()
    calls = {"restride": with_restride(workload.run, xs)}
    calls |= {name: PEERS[name](workload.run, xs) for name in peers}
    for name, call in calls.items():
        check(f"{name} on {workload.name}", call(), expected)
    return {"bytes": expected.nbytes, **race_limit(expected.nbytes, calls, rounds=4)}


def measure_apart(rows: str, peers: Iterable[str], environment: Mapping[str, str]) -> Times:
    chosen(rows)  # so that an empty choice is noticed in this process
    command = [sys.executable, "-m", "bench.suite", rows, *peers]
    return json.loads(subprocess.check_output(command, env={**os.environ, **environment}))


def shares(times: Times, name: str) -> list[float]:
    return [row["limit"] / row[name] for row in times.values()]


def leads(times: Times) -> list[float]:
    return [min(row[peer] for peer in PEERS) / row["restride"] for row in times.values()]


def best_peer(times: Times) -> str:
    return f"best for each {geomean(shares(times, 'restride')) / geomean(leads(times)):.2f}"


def workloads(rows: str) -> Report:
    """the 20 workloads beside NumPy, torch, torch.compile and jax.jit"""
    times = measure_apart(rows, PEERS, {})
    ours, names = shares(times, "restride"), ["restride", *PEERS]
    figures = [
        Figure("the 20 workloads", geomean(ours), beside=best_peer(times)),
        Figure("the slowest of them", min(ours)),
        Figure("times the best peer", geomean(leads(times))),
        Figure("times the best peer, at the closest", min(leads(times))),
    ]
    body = [
        [workload, f"{row['bytes'] / 2**20:.1f}", f"{row['bytes'] / row['limit'] / 1e9:.0f}"]
        + [row["limit"] / row[name] for name in names]
        for workload, row in times.items()
    ]
    peers = [share / lead for share, lead in zip(ours, leads(times), strict=True)]
    details = table(["workload", "MiB", "limit, GB/s", *names], body)
    return Report(figures, details, chart(list(zip(times, ours, peers, strict=True))))


def faults(rows: str) -> Report:
    """the same with the peers' page faults removed, and restride without its pool"""
    environment = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
    warm = measure_apart(rows, PEERS, environment)
    cold = measure_apart(rows, [], {"RESTRIDE_POOL_BYTES": "0"})
    what = "times the best peer, with the peers' page faults removed"
    return Report(
        [
            Figure(what, geomean(leads(warm)), beside=best_peer(warm)),
            Figure("the workloads without the output pool", geomean(shares(cold, "restride"))),
        ]
    )


def isa(rows: str) -> Report:
    """the workloads on narrower instruction sets"""
    figures = []
    for name in ("avx2", "baseline"):
        share = geomean(shares(measure_apart(rows, [], {"RESTRIDE_ISA": name}), "restride"))
        figures.append(Figure(f"the workloads with `RESTRIDE_ISA={name}`", share))
    return Report(figures)


def first(rows: str) -> Report:
    """the workloads' first calls beside jax.jit's, their stages and their memory"""
    import jax

    body, stages, extra = [], [], []
    for workload in chosen(rows):
        xs, seconds = inputs_of(workload), {with_restride: [], with_jax: []}
        expected = with_numpy(workload.run, xs)()
        for peer, taken in list(seconds.items()) * 3:
            rs.release_memory()
            jax.clear_caches()
            call, start = peer(workload.run, xs), time.perf_counter()
            result = call()
            taken.append(time.perf_counter() - start)
            check(workload.name, result, expected)
            del result
        ours, theirs = map(min, seconds.values())
        body.append([workload.name, f"{ours * 1e3:.1f}", f"{theirs * 1e3:.0f}", theirs / ours])

        call = with_restride(workload.run, xs)
        stages.append(len(call.func.plan(*xs).stages))
        tracemalloc.start()
        call()
        extra.append((tracemalloc.get_traced_memory()[1] - expected.nbytes) / 2**20)
        tracemalloc.stop()
    closest = min(row[-1] for row in body)
    figures = [
        Figure("a first call, times sooner than jax.jit's, at the closest", closest),
        Figure("stages in a workload, at the most", max(stages)),
        Figure("MiB of arrays and objects beyond the result, at the most", max(extra)),
    ]
    return Report(figures, table(["first call", "restride, ms", "jax.jit, ms", "ratio"], body))


if __name__ == "__main__":
    rows, *peers = sys.argv[1:]
    print(json.dumps({workload.name: measure(workload, peers) for workload in chosen(rows)}))
