"""The thirteen pipelines beside the peers. Each setting is measured in a process of its own."""

import itertools
import json
import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

import restride as rs
from bench.chart import chart
from bench.peers import torch_namespace
from bench.pipeline_workloads import MEAN, PIPELINES, SIDE, STD, Pipeline
from bench.report import Figure, Report, matching, table
from bench.timing import Call, check, geomean, race_limit

Times = dict[str, dict[str, float]]  # seconds, by pipeline and contender
OURS = ("arrays", "tensors")
PEERS = ("NumPy", "torch", "torch.compile", "jax.jit", "OpenCV")
_FRESH = 400  # sets of arguments: more than a contender is ever called
_WARM_UP = 10  # calls, in which `fuse` chooses its way


def chosen(rows: str) -> list[Pipeline]:
    return list(matching(rows, {pipeline.name: pipeline for pipeline in PIPELINES}).values())


def arguments(pipeline: Pipeline, xs: list[Any], wrap: Any, count: int) -> list[tuple[Any, ...]]:
    """The same sets for every contender, as `wrap` makes its arrays."""
    random, own = np.random.default_rng(1), list(map(wrap, xs))
    if pipeline.vary is None:
        return [tuple(own)]
    return [pipeline.vary(random, wrap, *own) for _ in range(count)]


def in_turn(function: Callable[..., Any], sets: list[tuple[Any, ...]]) -> Call:
    each = itertools.cycle(sets)
    return lambda: function(*next(each))


def contender(name: str, pipeline: Pipeline, xs: list[Any]) -> Call | None:
    """The two compilers get one set of offsets and lengths, or they would compile on every call."""
    if name in ("arrays", "NumPy", "OpenCV"):
        run = partial(pipeline.run, np)
        function = {
            "arrays": rs.fuse(run),
            "NumPy": lambda *args: np.ascontiguousarray(run(*args)),
            "OpenCV": _BLOBS.get(pipeline.run.__name__),
        }[name]
        return function and in_turn(function, arguments(pipeline, xs, np.asarray, _FRESH))
    if name == "jax.jit":
        import jax

        (args,) = arguments(pipeline, xs, jax.numpy.array, 1)
        traced = 1 if pipeline.run.__name__ == "random_crops" else len(args)
        jitted = jax.jit(lambda *arrays: pipeline.run(jax.numpy, *arrays, *args[traced:]))
        return lambda: jitted(*args[:traced]).block_until_ready()
    import torch

    run = partial(pipeline.run, torch_namespace())

    def contiguous(*args: Any) -> Any:
        return run(*args).contiguous()

    if name == "torch.compile":
        torch.compiler.reset()  # or it stops compiling after a few pipelines
        compiled = torch.compile(contiguous, dynamic=False, fullgraph=True)
        return in_turn(compiled, arguments(pipeline, xs, torch.tensor, 1))
    function = rs.fuse(run) if name == "tensors" else contiguous
    return in_turn(function, arguments(pipeline, xs, torch.tensor, _FRESH))


def _blob(images: Iterable[Any], mean: Any = MEAN, std: Any = STD, swaps: bool = False) -> Any:
    import cv2

    options = cv2.dnn.Image2BlobParams()
    options.mean, options.swapRB = [255 * m for m in mean], swaps
    options.scalefactor = [1 / 255 / s for s in std]
    return cv2.dnn.blobFromImagesWithParams(list(images), options)


def _blob_of_crops(images: Any, corners: Any, mirrors: Any) -> Any:
    import cv2

    crops = [x[y : y + SIDE, z : z + SIDE] for x, (y, z) in zip(images, corners, strict=True)]
    return _blob(cv2.flip(x, 1) if mirror else x for x, mirror in zip(crops, mirrors, strict=True))


def _blob_with_bars(frames: Any) -> Any:
    import cv2

    framed = [
        cv2.copyMakeBorder(x, 8, 8, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3) for x in frames
    ]
    return _blob(framed, [0] * 3, [1] * 3, swaps=True)


_BLOBS: dict[str, Callable[..., Any]] = {
    "classify": lambda images: _blob(images[:, 16 : 16 + SIDE, 16 : 16 + SIDE]),
    "letterbox": _blob_with_bars,
    "random_crops": _blob_of_crops,
    "shuffled_batch": lambda images, chosen: _blob(images[i] for i in chosen),
}


def measure(pipeline: Pipeline, names: Iterable[str]) -> dict[str, float]:
    xs = pipeline.inputs()
    (first,) = arguments(pipeline, xs, np.asarray, 1)
    expected = np.ascontiguousarray(pipeline.run(np, *first))
    calls = {name: call for name in names if (call := contender(name, pipeline, xs))}
    for name, call in calls.items():
        if name in (*OURS, "NumPy", "torch"):
            check(f"{name} on {pipeline.name}", call(), expected)
        else:  # they reorder the arithmetic
            margin = 1 if expected.dtype.kind == "u" else 2e-3
            some = np.asarray(call()).ravel()[::101].astype(float)
            np.testing.assert_allclose(some, expected.ravel()[::101], margin / 1e3, margin)
        for _ in range(_WARM_UP * (name in OURS)):
            call()
    moved = int(expected.nbytes + pipeline.share * sum(x.nbytes for x in xs)) // 2
    row = {"bytes": moved, **race_limit(moved, calls, rounds=3)}
    tracemalloc.start()
    nbytes = calls["arrays"]().nbytes  # type: ignore[attr-defined]
    row["extra"] = max(0, tracemalloc.get_traced_memory()[1] - nbytes) / 2**20
    tracemalloc.stop()
    return row


def measure_apart(rows: str, names: Iterable[str], environment: Mapping[str, str]) -> Times:
    chosen(rows)  # so that an empty choice is noticed in this process
    command = [sys.executable, "-m", "bench.pipelines", rows, *names]
    return json.loads(subprocess.check_output(command, env={**os.environ, **environment}))


def shares(times: Times, name: str) -> list[float]:
    return [row["limit"] / row[name] for row in times.values() if name in row]


def leads(times: Times, name: str) -> list[float]:
    return [min(row[peer] for peer in PEERS if peer in row) / row[name] for row in times.values()]


def report_of(times: Times) -> Report:
    figures = []
    for name in OURS:
        figures += [
            Figure(f"the 13 pipelines on {name}", geomean(shares(times, name))),
            Figure("times the best peer", geomean(leads(times, name))),
            Figure("times the best peer, at the closest", min(leads(times, name))),
        ]
    extra = max(row["extra"] for row in times.values())
    figures.append(Figure("MiB beyond a pipeline's result, at the most", extra))
    names = [*OURS, *PEERS]
    body: list[list[Any]] = [
        [pipeline, f"{row['bytes'] / 2**20:.1f}", f"{row['bytes'] / row['limit'] / 1e9:.0f}"]
        + [f"{row['limit'] / row[name]:.3f}" if name in row else "" for name in names]
        for pipeline, row in times.items()
    ]
    means = [f"{geomean(shares(times, name)):.3f}" for name in names[:-1]]
    body.append(["geometric mean", "", "", *means, ""])
    head = ["pipeline", "MiB", "limit, GB/s", *[f"restride, {name}" for name in OURS], *PEERS]
    ours = shares(times, "arrays")
    peers = [share / lead for share, lead in zip(ours, leads(times, "arrays"), strict=True)]
    return Report(figures, table(head, body), chart(list(zip(times, ours, peers, strict=True))))


def pipelines(rows: str) -> Report:
    """the 13 pipelines, on arrays and on tensors, beside the four peers and OpenCV"""
    return report_of(measure_apart(rows, [*OURS, *PEERS], {}))


def pipeline_faults(rows: str) -> Report:
    """the pipelines with the peers' page faults removed, and with AVX2"""
    environment = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "8000000000"}
    warm = measure_apart(rows, [*OURS, *PEERS], environment)
    narrow = measure_apart(rows, ["arrays"], {"RESTRIDE_ISA": "avx2"})
    what = "pipelines on {}: times the best peer, with the peers' page faults removed"
    figures = [Figure(what.format(name), geomean(leads(warm, name))) for name in OURS]
    share = geomean(shares(narrow, "arrays"))
    return Report([*figures, Figure("the pipelines with `RESTRIDE_ISA=avx2`", share)])


if __name__ == "__main__":
    rows, *names = sys.argv[1:]
    print(json.dumps({pipeline.name: measure(pipeline, names) for pipeline in chosen(rows)}))
