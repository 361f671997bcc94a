"""Assembling 256 parts of (1, 3, 224, 224) float32 as they arrive: delay, memory and throughput."""

import asyncio
import multiprocessing
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import closing
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np

import restride as rs

COUNT, SHAPE = 256, (1, 3, 224, 224)
OUTPUT_BYTES = COUNT * np.prod(SHAPE) * 4
GAP = 0.001  # seconds between arrivals
ROUNDS = 7
ORDER = np.random.default_rng(0).permutation(COUNT).tolist()

# Each way returns the batch and the seconds from its last part to it. On Linux the
# clock is the same in every process.
Assembled = tuple[Any, float]
now = time.monotonic


def make(i: int) -> Any:
    return np.full(SHAPE, i, np.float32)


def check(batch: Any) -> None:
    flat = batch.reshape(COUNT, -1)
    if not (flat.min(1).tolist() == flat.max(1).tolist() == list(range(COUNT))):
        raise AssertionError("a batch is wrong")


def arrive(deliver: Callable[[int, Any], object]) -> float:
    for i in ORDER:
        time.sleep(GAP)
        part, last = make(i), now()
        deliver(i, part)
    return last


def consume(deliver: Callable[[int, Any], object], wait: Callable[[], Any]) -> Assembled:
    """The consumer is already waiting, so the time that it takes to wake is counted."""
    last: Future[float] = Future()
    threading.Thread(target=lambda: last.set_result(arrive(deliver))).start()
    return wait(), now() - last.result()


def concatenate() -> Assembled:
    parts = [None] * COUNT
    last = arrive(parts.__setitem__)
    return np.concatenate(parts), now() - last


def buffer() -> Assembled:
    with rs.ConcatBuffer(COUNT, SHAPE, np.float32) as buffer:
        return consume(buffer.put, buffer.result)


def futures() -> Assembled:
    pending = {i: Future() for i in range(COUNT)}
    handed = dict(pending)
    return consume(
        lambda i, part: pending.pop(i).set_result(part),
        lambda: rs.parallel_concat(handed.pop(i) for i in range(COUNT)),
    )


def coroutines() -> Assembled:
    times = []

    async def load(i: int) -> Any:
        await turns[i].wait()
        part = make(i)
        times.append(now())
        return part

    async def pace() -> None:
        for i in ORDER:
            await asyncio.sleep(GAP)
            turns[i].set()

    async def main() -> Assembled:
        pacer = asyncio.create_task(pace())
        batch = await rs.parallel_concat_async(map(load, range(COUNT)))
        seconds = now() - times[-1]
        await pacer
        return batch, seconds

    turns = [asyncio.Event() for _ in range(COUNT)]
    loop = asyncio.new_event_loop()
    with closing(loop):
        return loop.run_until_complete(main())


def from_process(pool: Executor) -> Assembled:
    with rs.ConcatBuffer(COUNT, SHAPE, np.float32, shared=True) as buffer:
        last = pool.submit(arrive, buffer.put)
        return buffer.result(), now() - last.result()


WAYS = {
    "collect, np.concatenate": concatenate,
    "ConcatBuffer": buffer,
    "parallel_concat, futures": futures,
    "parallel_concat_async": coroutines,
}


def delay(way: Callable[[], Assembled]) -> float:
    batch, seconds = way()
    check(batch)
    return seconds


def peak(name: str) -> float:
    """Run in a new process: how far its resident memory rose, in outputs."""

    def status(field: str) -> int:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) * 1024

    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = status("VmRSS:")
    check(WAYS[name]()[0])
    return (status("VmHWM:") - before) / OUTPUT_BYTES


def put(buffer: Any, i: int) -> None:
    buffer.put(i, make(i))


def map_and_concatenate(pool: Executor, chunksize: int) -> Any:
    return np.concatenate(list(pool.map(make, range(COUNT), chunksize=chunksize)))


def map_into_shared(pool: Executor, chunksize: int) -> Any:
    with rs.ConcatBuffer(COUNT, SHAPE, np.float32, shared=True) as buffer:
        list(pool.map(put, repeat(buffer), range(COUNT), chunksize=chunksize))
        return buffer.result()


def whole_time(way: Callable[[Executor, int], Any], pool: Executor, chunksize: int) -> float:
    """From nothing to a batch whose every page the consumer has touched."""
    start = now()
    batch = way(pool, chunksize)
    batch.reshape(-1)[::1024].sum()
    seconds = now() - start
    check(batch)
    return seconds


def medians(calls: dict[str, Callable[[], float]]) -> dict[str, float]:
    """The calls take turns, after a round that warms them up."""
    rounds = [{name: call() for name, call in calls.items()} for _ in range(ROUNDS + 1)][1:]
    return {name: statistics.median(times[name] for times in rounds) for name in calls}


def main() -> int:
    missed = []

    def row(name: str, figures: str, met: bool = True) -> None:
        print(f"  {name:<28}{figures}{'' if met else '  MISSED'}", flush=True)
        missed.append(not met)

    spawn, baseline = multiprocessing.get_context("spawn"), next(iter(WAYS))
    print(f"From the last part to the result (median of {ROUNDS}; target under 5%)")
    with ProcessPoolExecutor(1, spawn) as pool:
        ways = {**WAYS, "ConcatBuffer, from a process": lambda: from_process(pool)}
        delays = medians({name: lambda way=way: delay(way) for name, way in ways.items()})
    for name, seconds in delays.items():
        share = seconds / delays[baseline]
        row(name, f"{seconds * 1e3:8.2f} ms {share:8.1%}", name == baseline or share < 0.05)

    print("Peak resident memory, in outputs (target at most 1.15)")
    for name in WAYS:
        with ProcessPoolExecutor(1, spawn) as pool:
            ratio = pool.submit(peak, name).result()
        row(name, f"{ratio:8.2f}", name == baseline or ratio <= 1.15)

    workers = rs.get_threads()
    print(f"Parts a second from {workers} processes (median of {ROUNDS}; target 3 times)")
    print(f"  {'':<28}{'map, concatenate':>16}{'shared=True':>14}")
    for method in ("fork", "spawn"):
        with ProcessPoolExecutor(workers, multiprocessing.get_context(method)) as pool:
            for size in (1, 8):
                calls = {
                    way.__name__: lambda way=way, size=size: whole_time(way, pool, size)
                    for way in (map_and_concatenate, map_into_shared)
                }
                theirs, ours = medians(calls).values()
                figures = f"{COUNT / theirs:16.0f}{COUNT / ours:14.0f}{theirs / ours:8.1f} times"
                row(f"{method}, chunksize={size}", figures, theirs / ours >= 3)
    return any(missed)


if __name__ == "__main__":
    sys.exit(main())
