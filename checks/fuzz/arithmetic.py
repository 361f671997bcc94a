"""Arithmetic on every kernel: python -m checks.fuzz.arithmetic [COUNT] [FIRST_SEED]"""

import os
import sys
from pathlib import Path

import restride as rs
from restride._backends.cpu.settings import kernels

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
from fuse.arithmetic import check_pipeline
from kernel_fuzz import KERNELS


def main(count=20_000, first=100_000):
    os.environ["RESTRIDE_FUSE"] = "always"
    wrong = computed = 0
    for seed in range(first, first + count):
        if seed % 20 == 0:
            kernels.isa, stream, kernels.intel = KERNELS[seed // 20 % len(KERNELS)]
            kernels.stream_bytes = 0 if stream else 1 << 62
            rs.release_memory()  # prepared plans remember their kernels
        try:
            computed += check_pipeline(seed, 300 if seed % 7 > 1 else 100_000)
        except AssertionError as error:
            print(f"{kernels}: {error}", flush=True)
            wrong += 1
    print(f"{count} pipelines, {computed} of them computed in the core, {wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
