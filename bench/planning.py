"""What planning costs: with a new shape on every call, and for jobs of many pieces."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

import restride as rs
from bench.peers import traced
from bench.report import Report, matching, table
from bench.timing import Call, best, check, random_array
from restride._support.cache import clear_caches

_SHAPES = 60


def median_seconds(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    times = []
    for x in inputs:
        start = time.perf_counter()
        call(x)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def framed(x: Any) -> Any:
    """Audio frames of 400 samples, 160 apart, with time last."""
    windows = rs.sliding_windows(rs.pad(x, 200, "reflect"), 400, 0, step=160)
    return rs.copy(rs.permute_dims(windows, (1, 0)))


def framed_in_numpy(x: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 200, "reflect"), 400)
    return np.ascontiguousarray(windows[::160].T)


def new_shapes(rows: str) -> Report:
    """a new shape on every call: audio framing, and padding a ragged batch"""
    import torch
    from torch.nn.utils.rnn import pad_sequence

    rng, audio = np.random.default_rng(0), random_array((90_000,), np.float32)
    clips = [audio[:n] for n in rng.choice(np.arange(60_000, 90_000), _SHAPES, replace=False)]
    wholes = [torch.tensor(audio) for _ in range(32)]
    batches = [[x[: rng.integers(60_000, 90_000)] for x in wholes] for _ in range(_SHAPES)]
    padded = partial(pad_sequence, batch_first=True)
    cases = {
        "framing audio, four operators": (framed, framed_in_numpy, clips),
        "the same in NumPy, fused": (rs.fuse(framed_in_numpy), framed_in_numpy, clips),
        "`rs.pad_stack` of 32 clips": (rs.pad_stack, padded, batches),
        "`pad_sequence` of 32 clips, fused": (rs.fuse(padded), padded, batches),
    }
    body = []
    for name, (ours, theirs, inputs) in matching(rows, cases).items():
        check(name, ours(inputs[0]), theirs(inputs[0]))
        turns = []
        for _ in range(3):
            clear_caches()
            turns.append([median_seconds(call, inputs) for call in (ours, theirs)])
        new, library = map(min, zip(*turns, strict=True))
        again = median_seconds(ours, inputs[:1] * _SHAPES)
        body.append([name, *(round(t * 1e6) for t in (new, again, library)), library / new])
    head = ["about 300 KB a clip", "new shapes, µs", "repeated, µs", "library, µs", "times as fast"]
    return Report([], table(head, body))


Job = dict[str, Call]  # the library's way, restride's own, and the library's under `fuse`


def _in_numpy(function: Callable[..., Any], *arrays: Any) -> Job:
    def planned() -> Any:
        return traced(function, arrays).run(arrays)

    def fused() -> Any:
        return rs.fuse(function)(*arrays)

    return {"library": partial(function, *arrays), "planned": planned, "fused": fused}


def _resplit(scale: int) -> Job:
    count = 1000 * scale
    xs = [random_array((8, 16), np.float32, i) for i in range(count)]
    return _in_numpy(lambda *xs: np.split(np.concatenate(xs), count // 2), *xs)


def _columns(scale: int) -> Job:
    xs = [random_array((300,), np.float32, i) for i in range(300 * scale)]
    return _in_numpy(lambda *xs: list(np.stack(xs).T), *xs)


def _delete(scale: int) -> Job:
    return _in_numpy(lambda x: np.delete(x, 5), random_array((7_500_000 * scale,), np.float32))


def _edge_pad(scale: int) -> Job:
    x = random_array((4 * scale - 2, *[2] * 9), np.float32)
    return _in_numpy(lambda x: np.pad(x, 1, "edge"), x)


def _column_gradient(scale: int) -> Job:
    import torch

    x = torch.empty(2000 * scale, 10_000)[:, 5].fill_(1).requires_grad_()

    def flipped(x: Any) -> Any:
        return x.flip(0)

    def gradient(flip: Callable[[Any], Any]) -> Any:
        return torch.autograd.grad(flip(x).sum(), x)[0]

    return {
        "library": lambda: gradient(flipped),
        "planned": lambda: gradient(rs.flip),
        "fused": lambda: gradient(rs.fuse(flipped)),
    }


JOBS = {
    "split a concatenation of 1,000 arrays into 500": _resplit,
    "`list(np.stack(xs).T)` for 300 arrays": _columns,
    "`np.delete(x, 5)` on 30 MB": _delete,
    "an edge pad of rank 10": _edge_pad,
    "the gradient of one column of 10,000": _column_gradient,
}


def _first_seconds(job: Job) -> dict[str, float]:
    """The best of three calls that each find no plan."""
    times: dict[str, list[float]] = {way: [] for way in job}
    for _ in range(3):
        for way, call in job.items():
            clear_caches()
            times[way].append(best(call, 0, 1))
    return {way: min(taken) for way, taken in times.items()}


def pieces(rows: str) -> Report:
    """first calls of jobs that have many pieces, at two sizes"""
    body = []
    for name, make in matching(rows, JOBS).items():
        job = make(1)
        for way in ("planned", "fused"):
            check(f"{name}, {way}", job[way](), job["library"]())
        small, large = _first_seconds(job), _first_seconds(make(10))
        ratios = [small[way] / small["library"] for way in ("fused", "planned")]
        growth = [large[way] / small[way] for way in ("library", "planned")]
        body.append([name, small["library"] * 1e3, *ratios, *growth])
    head = ["first call", "library, ms", "times that, fused", "planned"]
    return Report([], table([*head, "ten times the size: library", "planned"], body))
