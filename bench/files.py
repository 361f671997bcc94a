"""`restride run` against NumPy on memory maps, and Dask arrays against dask.array's own chains."""

import argparse
import math
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np

import restride as rs
from bench.timing import best, check, geomean, race, random_array
from restride._files.sizes import parse_size

OURS = "import sys; from restride._cli import main; assert main(sys.argv[1:]) == 0"
# Both sides end with their result on the disk.
NUMPY = """
import numpy as np
x = np.load("in.npy", mmap_mode="r")
y = {expression}
out = np.lib.format.open_memmap("numpy.npy", "w+", y.dtype, y.shape)
out[...] = y
out.flush()
"""
PEAK = '\nprint(next(s for s in open("/proc/self/status") if "VmHWM" in s).split()[1])'


def file_cases(nbytes):
    """Each is an input's shape, our expression and NumPy's."""
    rows = math.isqrt(nbytes // 4) // 1000 * 1000  # a power of two would be NumPy's worst case
    side = math.isqrt(nbytes // (16 * 4 * 4))
    woven = f"x.reshape(2, 2, 4, {side}, {side}, 4).transpose(2, 3, 0, 4, 1, 5)"
    return {
        "transpose": ((rows, nbytes // 4 // rows), "x.T", "x.T"),
        "batch_to_space_nd, cropped": (
            (16, side, side, 4),
            "batch_to_space_nd(x, [2, 2], [[1, 2], [3, 1]])",
            f"{woven}.reshape(4, {2 * side}, {2 * side}, 4)[:, 1:-2, 3:-1]",
        ),
    }


def write_input(path, shape):
    left = math.prod(shape)
    with path.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for start in range(0, left, 1 << 22):
            file.write(np.arange(start, min(left, start + (1 << 22)), dtype="u4").data)
    subprocess.run(["sync", path], check=True)


def timed(folder, script, *arguments):
    """Seconds from the start of Python to its exit, and its peak resident bytes."""
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", script + PEAK, *arguments], cwd=folder)
    return time.perf_counter() - start, int(peak) << 10


def files(size, memory, folder):
    print(f"{size} of float32 in a .npy, --memory {memory}")
    print(
        f"{'':28}{'restride':>9}{'NumPy':>9}{'ratio':>7}{'peak / --memory':>17}{'NumPy peak':>13}"
    )
    for name, (shape, ours, theirs) in file_cases(parse_size(size)).items():
        with tempfile.TemporaryDirectory(dir=folder) as work:
            write_input(Path(work, "in.npy"), shape)
            command = ["run", ours, "x=in.npy", "-o", "ours.npy", "--memory", memory, "-q"]
            seconds, peak = timed(work, OURS, *command)
            peer, peer_peak = timed(work, NUMPY.format(expression=theirs))
            subprocess.run(["cmp", "ours.npy", "numpy.npy"], cwd=work, check=True)
        print(
            f"{name:28}{seconds:8.2f}s{peer:8.2f}s{peer / seconds:7.1f}"
            f"{peak / parse_size(memory):17.2f}{peer_peak / 2**30:9.1f} GiB",
            flush=True,
        )


def batch_to_space(x):
    n, h, w, c = x.shape
    woven = x.reshape(2, 2, n // 4, h, w, c).transpose(2, 3, 0, 4, 1, 5)
    return woven.reshape(n // 4, 2 * h, 2 * w, c)[:, 1:-2, 3:-1]


def shifted_windows(x):
    n, h, w, c = x.shape
    x = np.roll(np.pad(x, [(0, 0), (0, -h % 7), (0, -w % 7), (0, 0)]), (-3, -3), (1, 2))
    x = x.reshape(n, x.shape[1] // 7, 7, x.shape[2] // 7, 7, c).transpose(0, 1, 3, 2, 4, 5)
    return x.reshape(-1, 49, c)


def focus(x):
    return np.concatenate([x[..., i::2, j::2] for j in (0, 1) for i in (0, 1)], 1)


def flipped_channels_first(x):
    return np.pad(np.flip(x, 2).transpose(0, 3, 1, 2), [(0, 0), (0, 0), (2, 2), (2, 2)])


# The same functions run on dask.array unchanged.
CHAINS = {
    "transpose": (np.transpose, (8000, 8000), (2000, 2000)),
    "batch_to_space_nd, cropped": (batch_to_space, (16, 1024, 1024, 4), (4, 256, 1024, 4)),
    "shifted windows": (shifted_windows, (32, 150, 150, 96), (2, 150, 150, 96)),
    "focus": (focus, (48, 3, 640, 640), (4, 3, 640, 640)),
    "flip, channels first, pad": (flipped_channels_first, (64, 600, 600, 3), (4, 600, 600, 3)),
}


def computed(function, x):
    return function(x).compute()


def persisted(function, x):
    """Many of dask.array's chunks are views, whose copy is put off until they are used."""
    return function(x).map_blocks(np.ascontiguousarray).persist()


def chains():
    print("\nDask's threaded scheduler on about 256 MiB of float32; building the graph is included")
    print(f"{'':28}{'to one NumPy array':>29}{'to contiguous chunks':>29}")
    print(f"{'':28}" + f"{'restride':>10}{'dask.array':>12}{'ratio':>7}" * 2)
    ratios = {computed: [], persisted: []}
    for name, (function, shape, chunks) in CHAINS.items():
        x = random_array(shape, "f4")
        lazy = da.from_array(x, chunks, name=False).map_blocks(np.ascontiguousarray).persist()
        sides, line = {"ours": rs.fuse(function), "peer": function}, f"{name:28}"
        for side, way in sides.items():
            check(f"{name} ({side})", computed(way, lazy), function(x))
        for finish, found in ratios.items():
            times = race(
                {side: partial(finish, way, lazy) for side, way in sides.items()}, rounds=2
            )
            found.append(times["peer"] / times["ours"])
            line += f"{times['ours'] * 1e3:8.0f}ms{times['peer'] * 1e3:10.0f}ms{found[-1]:7.1f}"
        print(line, flush=True)
    print(f"{'geometric mean':28}" + "".join(f"{geomean(r):29.1f}" for r in ratios.values()))


# Each takes the chunks along one side of a square grid of them.
GRAPHS = {
    "transpose": lambda n: (np.transpose, (50 * n, 50 * n), 50),
    "roll": lambda n: (lambda x: np.roll(x, (7, 9), (0, 1)), (50 * n, 50 * n), 50),
    "batch_to_space_nd, cropped": lambda n: (
        batch_to_space,
        (4, 50 * n, 50 * n, 3),
        (4, 50, 50, 3),
    ),
    "shifted windows": lambda n: (shifted_windows, (1, 50 * n, 50 * n, 8), (1, 50, 50, 8)),
    "reshape to coprime rows": lambda n: (
        lambda x: x.reshape(50 * n - 1, -1),
        (50 * n, 50 * n - 1),
        50,
    ),
}


def graphs():
    sides = (50, 100, 200)
    print("\nSeconds to build the graph, by the number of input chunks")
    print(f"{'':28}" + "".join(f"{n * n:9,}" for n in sides))
    for name, case in GRAPHS.items():
        times = []
        for function, shape, chunks in map(case, sides):
            x = da.empty(shape, chunks=chunks, dtype="f4")
            times.append(best(lambda x=x, f=function: (rs.release_memory(), rs.fuse(f)(x)), 0, 1))
        print(f"{name:28}" + "".join(f"{seconds:9.2f}" for seconds in times), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["files", "chains", "graphs"])
    parser.add_argument("--size", default="4GiB", help="of each input file")
    parser.add_argument("--memory", default="1GiB")
    parser.add_argument("--folder", help="with room for three times --size")
    args = parser.parse_args()
    print(f"NumPy {np.__version__}, Dask {dask.__version__}, {rs.get_threads()} threads\n")
    parts = {
        "files": partial(files, args.size, args.memory, args.folder),
        "chains": chains,
        "graphs": graphs,
    }
    for name in [args.only] if args.only else parts:
        parts[name]()


if __name__ == "__main__":
    main()
