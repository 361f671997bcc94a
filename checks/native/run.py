"""Builds the core without Python, and replays the plans of random chains on it.

python -m checks.native.run [address] [thread] [avx512] [aarch64]
"""

import random
import subprocess
import sys
from pathlib import Path

from checks.native.computations import record_computations
from restride._plan.box import Fill
from tests import chains

ROOT = Path(__file__).parents[2]
SANITIZE = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
# CMake options, what runs the program, and how many small and large chains it is given.
BUILDS = {
    "address": ([f"-DCMAKE_CXX_FLAGS={SANITIZE}"], [], (2000, 100)),
    # ThreadSanitizer cannot place its shadow memory under the widest address randomisation.
    "thread": (["-DCMAKE_CXX_FLAGS=-O1 -fsanitize=thread"], ["setarch", "-R"], (0, 25)),
    "avx512": (["-DRESTRIDE_EMULATE_AVX512=ON", f"-DCMAKE_CXX_FLAGS={SANITIZE}"], [], (4000, 400)),
    "aarch64": (
        [
            "-DCMAKE_SYSTEM_NAME=Linux",
            "-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++",
            "-DCMAKE_CXX_FLAGS=-O2",
        ],
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
        (4000, 200),
    ),
}


def plans_in_bytes(size, count):
    """A line for each plan: its bytes, its sources and its boxes, as replay.cpp reads them."""
    rng = random.Random(size)
    for _ in range(count):
        x = chains.random_input(rng, size, large=size > 10_000)
        chain = chains.random_chain(rng, x.shape, rng.randint(1, 3), 4 * size)
        schedule = chains.traced(chain.ours, x).runner.schedule
        for _, plan, dtype in schedule.stages:
            if not plan.composes or not plan.boxes:
                continue
            width, sources, numbers = dtype.itemsize, {}, []
            for source, src, dst, loops in plan.boxes:
                unit = width if isinstance(source, Fill) else schedule.units.get(source, width)
                number = sources.setdefault(source, len(sources))
                numbers += [number, src * unit, dst * width, width, len(loops)]
                numbers += [n for count, a, b in loops for n in (count, a * unit, b * width)]
            total = width * sum(box.size for box in plan.boxes)
            yield " ".join(map(str, [total, len(sources), len(plan.boxes), *numbers]))


def main(names):
    tools = Path(sys.executable).parent
    for name in names:
        options, launcher, (small, large) = BUILDS[name]
        folder = ROOT / "build" / f"native-{name}"
        generator = ["-GNinja", f"-DCMAKE_MAKE_PROGRAM={tools / 'ninja'}"]
        configure = ["-S", ROOT, "-B", folder, "-DRESTRIDE_REPLAY=ON", *generator, *options]
        for arguments in (configure, ["--build", folder, "--", "--quiet"]):
            subprocess.run([tools / "cmake", *arguments], check=True, stdout=subprocess.DEVNULL)
        lines = [*plans_in_bytes(3000, small), *plans_in_bytes(300_000, large)]
        print(f"{name}: ", end="", flush=True)
        subprocess.run(
            [*launcher, folder / "replay"], input="\n".join(lines), text=True, check=True
        )
        recorded = record_computations(small // 5, large // 4)
        subprocess.run([*launcher, folder / "replay", "computations"], input=recorded, check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
