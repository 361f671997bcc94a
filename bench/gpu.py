"""The 20 workloads on a GPU, beside eager torch, torch.compile and a device-to-device copy.

    python -m bench.gpu [--only TEXT] [--small]

Each workload's first axis is lengthened until its result is several times the L2 cache. Every
result is compared with eager torch's, bit for bit, before it is timed. `--small` runs tiny shapes
in Triton's interpreter instead: that exercises this file, and its times mean nothing.
"""

import argparse
import functools
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton

import restride as rs
from bench.workloads import WORKLOADS, Workload

Call = Callable[[], torch.Tensor]
Shapes = list[tuple[int, ...]]

CACHE_MULTIPLE = 5
TARGETS = {"copy": 0.85, "eager": 2.0, "compile": 1.0}  # of each peer's speed, on an H100
SMALL_SHAPES = {
    "pixel_shuffle": (1, 32, 3, 8),
    "patchify": (1, 3, 32, 16),
    "split heads": (1, 3, 72),
}


class Torch:
    """NumPy's names for what the workloads use."""

    reshape = staticmethod(torch.reshape)
    transpose = staticmethod(torch.permute)
    concatenate = staticmethod(torch.cat)
    stack = staticmethod(torch.stack)
    array_split = staticmethod(torch.tensor_split)
    flip = staticmethod(torch.flip)
    roll = staticmethod(torch.roll)

    @staticmethod
    def pad(x: torch.Tensor, widths: Sequence[tuple[int, int]]) -> torch.Tensor:
        return torch.nn.functional.pad(x, [n for pair in reversed(widths) for n in pair])


def in_torch(workload: Workload) -> Callable[..., torch.Tensor]:
    return lambda *xs: workload.run(Torch, *xs).contiguous()


def lengthened(workload: Workload, nbytes: int) -> Shapes:
    inputs = [torch.empty(shape, device="meta") for shape in workload.shapes]
    size = workload.run(Torch, *inputs).numel() * getattr(torch, workload.dtype).itemsize
    return [(first * math.ceil(nbytes / size), *rest) for first, *rest in workload.shapes]


def shrunk(workload: Workload) -> Shapes:
    if workload.name in SMALL_SHAPES:
        return [SMALL_SHAPES[workload.name]]
    first, *rest = workload.shapes[0]
    batch = first if workload.name.startswith("batch_to_space") else min(first, 2)
    return [(batch, *(min(n, 4) for n in rest))] * min(len(workload.shapes), 10)


def random_tensor(shape: tuple[int, ...], dtype: str, device: str) -> torch.Tensor:
    if dtype == "uint8":
        return torch.randint(256, shape, dtype=torch.uint8, device=device)
    return torch.randn(shape, dtype=getattr(torch, dtype), device=device)


def seconds_on_gpu(call: Call, repeats: int = 20) -> float:
    """Per call, queued back to back. The host's time counts whenever the GPU waits for it."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000 / repeats


def seconds_on_host(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def measure(workload: Workload, small: bool) -> tuple[int, dict[str, float]]:
    """The result's bytes, and each contender's time."""
    if small:
        device, shapes, seconds, rounds = "cpu", shrunk(workload), seconds_on_host, 1
    else:
        cache = torch.cuda.get_device_properties(torch.cuda.current_device()).L2_cache_size
        shapes = lengthened(workload, CACHE_MULTIPLE * cache)
        device, seconds, rounds = "cuda", seconds_on_gpu, 5
    xs = [random_tensor(shape, workload.dtype, device) for shape in shapes]
    fn = in_torch(workload)
    torch.compiler.reset()  # the workloads share one lambda, which torch would tire of compiling
    backend = "eager" if small else "inductor"
    compiled = torch.compile(fn, dynamic=False, fullgraph=True, backend=backend)
    expected = fn(*xs)
    calls: dict[str, Call] = {
        "restride": functools.partial(rs.fuse(fn, backend="triton"), *xs),
        "copy": functools.partial(torch.empty_like(expected).copy_, expected),
        "eager": functools.partial(fn, *xs),
        "compile": functools.partial(compiled, *xs),
    }
    for name, call in calls.items():
        result = call()
        same = result.is_contiguous() and result.shape == expected.shape
        if not (same and torch.equal(result.view(torch.uint8), expected.view(torch.uint8))):
            raise AssertionError(f"{workload.name}: {name} gave a wrong result")
    # They take turns, so that a change of clock speed reaches them all.
    times = [{name: seconds(call) for name, call in calls.items()} for _ in range(rounds)]
    return expected.nbytes, {name: statistics.median(t[name] for t in times) for name in calls}


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="workloads with this in the name"
    )
    parser.add_argument("--small", action="store_true", help="check tiny shapes, without a GPU")
    args = parser.parse_args(argv)
    workloads = [workload for workload in WORKLOADS if args.only in workload.name]
    if not workloads:
        parser.error(f"no workload has {args.only!r} in its name")
    if args.small:
        os.environ["TRITON_INTERPRET"] = "1"
    elif not torch.cuda.is_available():
        parser.error("torch sees no GPU; --small checks the results without one")
    where = "Interpreter (the times mean nothing)" if args.small else torch.cuda.get_device_name()
    print(f"{where}, torch {torch.__version__}, Triton {triton.__version__}\n")
    row("workload", "MiB", "µs", "GB/s read and written", *(f"speed / {peer}" for peer in TARGETS))
    row(*["---"] * (4 + len(TARGETS)))
    ratios: dict[str, list[float]] = {peer: [] for peer in TARGETS}
    for workload in workloads:
        nbytes, times = measure(workload, args.small)
        ours = times["restride"]
        for peer in TARGETS:
            ratios[peer].append(times[peer] / ours)
        speeds = [f"{each[-1]:.2f}" for each in ratios.values()]
        row(workload.name, nbytes >> 20, round(ours * 1e6), round(2e-9 * nbytes / ours), *speeds)
    means = [f"{statistics.geometric_mean(each):.2f}" for each in ratios.values()]
    row("geometric mean", "", "", "", *means)
    row("target on an H100", "", "", "", *(f"{target:.2f}" for target in TARGETS.values()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
