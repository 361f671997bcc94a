"""How a call's time follows its bytes, and the cores that it is left with."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np

import restride as rs
from bench.report import Figure, Report, table
from bench.timing import Call, check, race, random_array

_SPIN = "import os; os.sched_setaffinity(0, {%d}); print(flush=True)\nwhile True: pass"
_PINNED = "import os; os.sched_setaffinity(0, {%d}); import restride; print(restride.get_threads())"


def growth(rows: str) -> Report:
    """ten times the bytes, out of cache"""
    calls = {}
    for size in (48, 480):
        xs = [random_array((size << 14,), np.float32, i) for i in range(16)]
        calls[size] = partial(rs.concat, xs)
        check("concat", calls[size](), np.concatenate(xs))
    small, large = race(calls, rounds=5).values()
    return Report([Figure("concat of 480 MiB, times that of 48 MiB", large / small)])


def _mean_seconds(call: Call, seconds: float = 0.1) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        call()
        calls += 1
    return elapsed / calls


def _worker_threads(_: object) -> int:
    return rs.get_threads()


def cores(rows: str) -> Report:
    """another process busy on one core; affinity; DataLoader workers"""
    from torch.utils.data import DataLoader

    core, default, body = max(os.sched_getaffinity(0)), rs.get_threads(), []
    unset = {**os.environ, "RESTRIDE_THREADS": ""}
    pinned = int(subprocess.check_output([sys.executable, "-c", _PINNED % core], env=unset))
    in_worker = max(DataLoader(range(4), num_workers=2, collate_fn=_worker_threads))
    with subprocess.Popen([sys.executable, "-c", _SPIN % core], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            for side in (400, 1000, 2000, 4000):
                x = random_array((side, side), np.float32).T
                check("copy", rs.copy(x), x)
                times = {1: [], default: []}
                for threads, taken in list(times.items()) * 7:
                    rs.set_threads(threads)
                    taken.append(_mean_seconds(partial(rs.copy, x)))
                alone, shared = (statistics.median(times[n]) * 1e3 for n in (1, default))
                body.append([f"{x.nbytes / 2**20:.1f} MiB", alone, shared, shared / alone])
        finally:
            busy.kill()
            rs.set_threads(default)
    slowest = max(row[-1] for row in body)
    figures = [
        Figure("with one core busy, times the one-thread time, at the most", slowest),
        Figure("threads in a process that is pinned to one core", pinned),
        Figure("threads in a DataLoader worker", in_worker),
    ]
    head = ["transpose, one core busy", "one thread, ms", f"{default} threads, ms", "ratio"]
    return Report(figures, table(head, body))
