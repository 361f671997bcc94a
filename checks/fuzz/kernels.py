"""Large chains on every kernel: python -m checks.fuzz.kernels [COUNT] [FIRST_SEED]"""

import sys
from pathlib import Path

import restride as rs
from restride._backends.cpu.settings import kernels

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import kernel_fuzz


def failures(seed):
    x, chain = kernel_fuzz.random_case(seed)
    expected, count = chain.numpy(x).copy(), 0
    for kernels.isa, stream, kernels.intel in kernel_fuzz.KERNELS:
        kernels.stream_bytes = 0 if stream else 1 << 62
        rs.release_memory()  # prepared plans remember their kernels
        try:
            kernel_fuzz.check(x, chain.ours, expected, seed % 64 if seed % 3 else 0)
        except AssertionError as error:
            print(f"seed {seed}, {kernels}, {x.shape} {x.dtype}: {chain}: {error}", flush=True)
            count += 1
    return count


def main(count=20_000, first=100_000):
    wrong = sum(map(bool, map(failures, range(first, first + count))))
    print(f"{count} chains on {len(kernel_fuzz.KERNELS)} kernel settings, {wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
