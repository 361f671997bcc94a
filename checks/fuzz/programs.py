"""Random programs on arrays and tensors, fused and plain, with unfilled memory poisoned."""

import argparse
import os
import sys
import warnings
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))

from fuse.poison import poison_unfilled_memory
from fuse.programs import check_program
from fuse.twins import used_strides

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--start", type=int, default=1000)
    options = parser.parse_args()
    os.environ["RESTRIDE_FUSE"] = "always"
    warnings.simplefilter("ignore")
    poison_unfilled_memory()
    deferred, failures = [], 0
    for seed in range(options.start, options.start + options.count):
        try:
            deferred.append(check_program(seed, used_strides))
        except AssertionError as error:
            failures += 1
            print(error, flush=True)
    print(f"{len(deferred)} programs are equal, and {failures} differ")
    print(f"{sum(map(bool, deferred))} put off copies, {sum(deferred)} in all")
    sys.exit(bool(failures))
