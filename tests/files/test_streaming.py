"""Random chains through files, in so little memory that each takes many blocks."""

import os
import random
import re
import subprocess
import sys

import numpy as np
import pytest
import zarr
from chains import random_bytes, random_chain, random_shape, same

from restride._files import blocks, flat
from restride._support.disk import reader_of

ROUNDS = int(os.environ.get("RESTRIDE_FUZZ", "1"))
SPELLINGS = [
    (r"concat\(tensor_split\((.*)\)(\[.*\])\)", r"concat([tensor_split(x, \1)[i] for i in \2], @)"),
    (r"stack\(\[x, flip\((.*?)\)", r"stack([x, flip(x, \1)"),
    (r"stack\(unstack\(", r"stack(unstack(x, "),
    (r"(\w+)\(", r"\1(x, "),
]


def spelt(chain):
    lines = []
    for step in chain:
        pattern, spelling = next(pair for pair in SPELLINGS if re.match(pair[0], step.text))
        line = re.sub(pattern, spelling, step.text, count=1).replace("Ellipsis", "...")
        if "@" in line:
            line = line.replace("@", re.search(r", (-?\d+)\)", step.text)[1])
        lines.append(f"x = {line}")
    return "; ".join(lines)


@pytest.mark.parametrize("seed", range(8 * ROUNDS))
def test_chains_on_npy(run, monkeypatch, seed):
    rng = random.Random(seed)
    for _ in range(15):
        # Small arrays have no long gaps, so what counts as one is scaled down with them.
        monkeypatch.setattr(flat, "_READ_CALL", rng.choice([0, 8, 64, 4096]))
        monkeypatch.setattr(blocks, "_BLOCK_COST", rng.choice([1, 256, 1 << 20]))
        monkeypatch.setattr(blocks, "_SPARE_BOXES", rng.choice([2, 1024, 1024]))
        dtype = rng.choice(["u1", ">u2", "f4", ">i8", "c16", "V3"])
        x = random_bytes(rng, random_shape(rng, 1500), dtype)
        np.save("in.npy", np.asfortranarray(x) if rng.random() < 0.3 else x)
        chain = random_chain(rng, x.shape, rng.randint(1, 5), 4000)
        expected = chain.numpy(x).astype(x.dtype)
        memory = 1024 + max(x.nbytes, expected.nbytes) // rng.choice([1, 2, 6])
        run(spelt(chain), "x=in.npy", "-o", "out.npy", "--memory", memory)
        assert same(np.load("out.npy"), expected), f"{x.shape} {dtype}: {chain}"


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_chains_on_zarr(run, seed):
    rng = random.Random(seed)
    for _ in range(6):
        x = random_bytes(rng, random_shape(rng, 600), rng.choice(["u1", "f4", "i8"]))
        chunks = [max(1, rng.choice([n, n, n // 2, n // 3 + 1, n + 1])) for n in x.shape]
        zarr.create_array("in.zarr", data=x, chunks=chunks, overwrite=True)
        chain = random_chain(rng, x.shape, rng.randint(1, 4), 1500)
        expected = chain.numpy(x)
        memory = 1024 + max(x.nbytes, expected.nbytes) * rng.choice([1, 8])
        output, load = rng.choice([("out.npy", np.load), ("out.zarr", zarr.open_array)])
        run(spelt(chain), "x=in.zarr", "-o", output, "--memory", memory)
        assert same(np.asarray(load(output)[...]), expected), f"{x.shape} {chunks}: {chain}"


STAGED = {
    "x.T.reshape(100, 99).T.reshape(100, 99).T.reshape(100, 99).T": lambda x: (
        x.T.reshape(100, 99).T.reshape(100, 99).T.reshape(100, 99).T
    ),
    "x.T.astype('f2')[::-1]": lambda x: x.T.astype("f2")[::-1],
    "x[::2].astype('>i8')": lambda x: x[::2].astype(">i8"),
    "np.concatenate([x, np.ones((1, 99))])": lambda x: np.concatenate([x, np.ones((1, 99))]),
    "np.stack([x[0, :3], np.array([1, 2, 3])[::-1]])": lambda x: np.stack([x[0, :3], [3, 2, 1]]),
    "pad(x, 2, value=7)": lambda x: np.pad(x, 2, constant_values=7),
    "x[3, 4]": lambda x: x[3, 4, ...],
}


@pytest.mark.parametrize("expression", STAGED)
def test_stages_casts_and_constants(run, expression):
    x = np.arange(9900, dtype="f4").reshape(100, 99)
    np.save("in.npy", x)
    run(expression, "x=in.npy", "-o", "out.npy", "--memory", "64K")
    assert same(np.load("out.npy"), STAGED[expression](x))
    assert sorted(os.listdir()) == ["in.npy", "out.npy"]


def test_inputs_serve_as_arguments(run):
    x = np.arange(4 * 300 * 2).reshape(4, 300, 2)
    order = np.random.default_rng(0).permutation(300).reshape(20, 15)
    np.savez("in.npz", x=x, order=order, block=[2, 2])
    run("take(x, i, 1)", "x=in.npz:x", "i=in.npz:order", "-o", "out.npy", "--memory", "16K")
    assert same(np.load("out.npy"), x[:, order])
    run("batch_to_space_nd(x, b)", "x=in.npz:x", "b=in.npz:block", "-o", "out.npy")
    expected = x.reshape(2, 2, 300, 2).transpose(2, 0, 3, 1).reshape(1, 600, 4)
    assert same(np.load("out.npy"), expected)


def note_reads(monkeypatch):
    def noting(file):
        return lambda *args: sizes.append(reader_of(file)(*args)) or sizes[-1]

    sizes = []
    monkeypatch.setattr("restride._files.flat.reader_of", noting)
    return sizes


def test_a_block_reads_only_what_it_needs(run, monkeypatch):
    x = np.arange(1 << 20, dtype="u4").reshape(16, 1 << 16)
    np.save("in.npy", x)
    read = note_reads(monkeypatch)
    run("x[::4, :100].T", "x=in.npy", "-o", "out.npy")
    assert same(np.load("out.npy"), x[::4, :100].T)
    assert read == [400] * 4


@pytest.mark.parametrize("axis", [0, 1])
def test_a_shuffle_of_long_rows_reads_each_once(run, monkeypatch, axis):
    x = np.arange(2 * 200 * 4096, dtype="u4").reshape((2, 200, 4096) if axis else (400, 4096))
    order = np.random.default_rng(0).permutation(x.shape[axis])
    np.save("in.npy", x)
    read = note_reads(monkeypatch)
    expression = f"take(x[..., ::-1], {order.tolist()}, {axis})"
    run(expression, "x=in.npy", "-o", "out.npy", "--memory", "2M")
    assert same(np.load("out.npy"), np.take(x[..., ::-1], order, axis))
    assert sum(read) < 1.5 * x.nbytes


def test_zarr_chunks_that_are_not_needed_are_not_read(run):
    x = np.arange(64 * 64, dtype="u2").reshape(64, 64)
    zarr.create_array("in.zarr", data=x, chunks=(8, 8))
    for row in 1, 2, 3, 5, 6, 7:
        for column in range(8):
            with open(f"in.zarr/c/{row}/{column}", "wb") as file:
                file.write(b"damaged")
    run("x[::32].T", "x=in.zarr", "-o", "out.npy")
    assert same(np.load("out.npy"), x[::32].T)
    assert "a chunk cannot be read" in run.refused("x.T", "x=in.zarr", "-o", "out.npy")


PEAK = """
import sys
from restride._cli import main
code = main(sys.argv[1:])
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
sys.exit(code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_resident_memory_stays_within_the_limit(tmp_path):
    x = np.arange(6000 * 8000, dtype="u4").reshape(6000, 8000)
    np.save(tmp_path / "in.npy", x)
    command = ["run", "x.T", "x=in.npy", "-o", "out.npy", "--memory", "96MiB", "-q"]
    peak = subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=tmp_path)
    assert int(peak) <= 96 << 10
    assert np.array_equal(np.load(tmp_path / "out.npy", mmap_mode="r"), x.T)
