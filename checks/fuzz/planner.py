"""Random chains against NumPy: python -m checks.fuzz.planner [COUNT] [FIRST_SEED]"""

import random
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor

from tests import chains

BATCH = 2000


def failing_seeds(seeds):
    failures = []
    for seed in seeds:
        rng = random.Random(seed)
        x = chains.random_input(rng, rng.choice([30, 100, 600]))
        chain = chains.random_chain(rng, x.shape, rng.randint(1, 6), 4000)
        try:
            assert chains.same(chains.in_one_pass(chain.ours, x), chain.numpy(x))
        except Exception:
            print(
                f"seed {seed}: {x.shape} {x.strides} {chain}\n{traceback.format_exc()}", flush=True
            )
            failures.append(seed)
    return failures


def main(count=1_000_000, first=0):
    seeds = range(first, first + count)
    batches = [seeds[i : i + BATCH] for i in range(0, count, BATCH)]
    with ProcessPoolExecutor() as pool:
        failures = sum(map(len, pool.map(failing_seeds, batches)))
    print(f"{count} chains, {failures} wrong")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
