"""Each case of the census timed plain and fused, with views=True, on one thread."""

import argparse
import functools
import sys
from dataclasses import dataclass

import torch

import restride as rs
from bench.timing import best, geomean, race
from checks.census.cases import matching
from checks.census.contents import nbytes, overlaps
from checks.census.data import MIB, SMALL

SIZES = {"small": SMALL, "2": 2 * MIB, "16": 16 * MIB, "64": 64 * MIB}
TARGET = 3
FACTOR, ALLOWANCE = 1.15, 20e-6
WARM_UP, RETRIES = 10, 3
LONGEST = 0.5  # seconds for one call at 64 MiB, going by 16


@dataclass
class Timing:
    original: float
    fused: float
    nbytes: int
    new_memory: bool

    @property
    def ratio(self):
        return self.original / self.fused

    @property
    def miss(self):
        return self.fused > FACTOR * self.original + ALLOWANCE


def measure(case, size):
    # Each side has its own owner and makes about as many calls, so that caches grow alike.
    original, fused = (case.function(case.data(0, size)) for _ in range(2))
    arguments = case.arguments(case.data(1, size))
    calls = {
        name: functools.partial(function, *arguments, **case.keywords)
        for name, function in [("original", original), ("fused", rs.fuse(fused, views=True))]
    }
    result = calls["original"]()
    result_size, new_memory = nbytes(result), not overlaps(result, arguments)
    del result
    once = best(calls["original"], 0, least=1)
    best(calls["fused"], 0, least=WARM_UP)
    rounds = min(max(round(0.02 / once), 2), 50)
    timing = Timing(**race(calls, 0, rounds), nbytes=result_size, new_memory=new_memory)
    for _ in range(RETRIES):
        if timing.miss:
            again = race(calls, 0, rounds)
            timing.original = min(timing.original, again["original"])
            timing.fused = min(timing.fused, again["fused"])
    return timing


def run_case(case, sizes):
    """Prints a row for each size."""
    timings = {}
    for size in sizes:
        if size == "64" and "16" in timings and 4 * timings["16"].original > LONGEST:
            print(f"{case.name:76} 64 MiB skipped: a call would take over {LONGEST:g} s")
            continue
        timing = timings[size] = measure(case, SIZES[size])
        kind = "alias" if not timing.new_memory else "copy" if case.layout_only else "mixed"
        print(
            f"{case.name:76} {kind:5} {timing.nbytes / SMALL:9.1f} {timing.original * 1e6:10.1f}"
            f" {timing.fused * 1e6:10.1f} {timing.ratio:6.2f}{'  MISS' * timing.miss}",
            flush=True,
        )
    return timings


def report_mean(title, rows):
    """Prints the geometric mean at each large size, and returns that of them all."""
    ratios = {f"{size} MiB": [t.ratio for s, t in rows if s == size] for size in list(SIZES)[1:]}
    overall = ratios["overall"] = [ratio for each in ratios.values() for ratio in each]
    means = [f"{name} {geomean(each):.2f}x of {len(each)}" for name, each in ratios.items() if each]
    print(f"{title}: {', '.join(means) or 'none'}")
    return geomean(overall) if overall else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="", help="a pattern to find in cases' names")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="in MiB")
    options = parser.parse_args()
    torch.set_num_threads(1)
    rs.set_threads(1)
    torch.set_grad_enabled(False)

    print(f"{'case':76} {'kind':5} {'KiB':>9} {'plain µs':>10} {'fused µs':>10} {'ratio':>6}")
    rows, errors = [], []
    for case in matching(options.name):
        try:
            rows += [(case, size, timing) for size, timing in run_case(case, options.sizes).items()]
        except Exception as error:  # the other cases still have something to tell
            errors.append(f"RAISED {case.name}: {error!r:.300}")

    print("\nOriginal time over fused time, as geometric means")
    copies = [(size, t) for case, size, t in rows if t.new_memory and case.layout_only]
    mean = report_mean(f"those that copy (target {TARGET}x)", copies)
    report_mean("all that return new memory", [(size, t) for _, size, t in rows if t.new_memory])
    misses = [
        f"MISS {case.name}, size {size}: {t.fused * 1e6:.1f} µs against {t.original * 1e6:.1f}"
        for case, size, t in rows
        if t.miss
    ]
    bound = f"{FACTOR} times the original plus {ALLOWANCE * 1e6:g} µs"
    print(f"{len(rows) - len(misses)} of {len(rows)} timings are within {bound}")
    failures = misses + errors
    if mean is not None and mean < TARGET:
        failures.append(f"MISS the mean of those that copy is {mean:.2f}x, under {TARGET}x")
    print(*failures, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
