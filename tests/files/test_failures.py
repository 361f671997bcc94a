"""Whatever goes wrong gets one line, and leaves every file as it was."""

import errno
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr
from chains import same
from folders import snapshot
from systems import WINDOWS, posix

from restride._cli.run import parse_size
from restride._files import blocks

X = np.arange(200 * 300, dtype="f4").reshape(200, 300)
OUTPUTS = ["out.npy", "out.npz", "out.safetensors", "out.zarr"]


@pytest.fixture
def files(run):
    """An input in each format, and an earlier output in each."""
    np.save("in.npy", X)
    np.savez("in.npz", w=X, b=X[0])
    safetensors.numpy.save_file({"w": X, "b": X[0]}, "in.safetensors")
    for output in OUTPUTS:
        run("x[:2, :2]", "x=in.npy", "-o", output)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("x.T( x=in.npy -o out.npy", "("),
        ("x**2 x=in.npy -o out.npy", "arithmetic"),
        ("reshape(x,7) x=in.npy -o out.npy", "(200, 300)"),
        ("y.T x=in.npy -o out.npy", "y"),
        ("x.shape[0] x=in.npy -o out.npy", "not an array"),
        ("__import__('os').getcwd() x=in.npy -o out.npy", "__import__"),
        ("x x=missing.npy -o out.npy", "missing.npy: "),
        ("x x=missing.npz:w -o out.npy", "missing.npz: "),
        ("x x=. -o out.npy", "folder"),
        ("x in.npy -o out.npy", "NAME=VALUE"),
        ("x x=in.npz -o out.npy", "holds 2 arrays"),
        ("x x=in.safetensors:v -o out.npy", "no array 'v'; it has"),
        ("x x=in.npy:w -o out.npy", "one array"),
        ("unstack(x) x=in.npy -o out.npy", "write a .npz"),
        ("x x=in.npy -o out.txt", "must end in"),
        ("x x=in.npy -o missing/out.npy", "missing: No such folder"),
        ("x x=in.npy -o out.npy --memory lots", "--memory"),
        ("x x=in.npy -o out.npy --memory 512", "512 bytes"),
        ("x.astype('c16') x=in.npy -o out.safetensors", "no type for complex128"),
        ("x.T x=in.safetensors:w -o in.safetensors", "would drop its 1 other"),
        ("x.T x=in.npz --each *.weight -o out.npz", "no array matches"),
        ("x.T x=in.npy --each * -o out.npz", "exactly one input"),
        ("x.T x=in.npz --each * -o out.npy", "--each writes"),
        ("permute_dims(x,(1,0)) x=in.npz --each * -o out.npz", "b: permute_dims"),
    ],
)
def test_bad_requests(run, files, arguments, words):
    before = snapshot()
    assert words in run.refused(*arguments.split())
    assert snapshot() == before


@pytest.mark.parametrize("source", ["in.npy", "in.npz:w", "in.safetensors:b"])
def test_files_whose_size_disagrees_with_their_header(run, files, source):
    path = Path(source.partition(":")[0])
    whole = path.read_bytes()
    damaged = [whole[:length] for length in (0, 3, 9, 40, len(whole) // 2, len(whole) - 1)]
    for data in damaged + [whole + b"\0" * 4] * (path.suffix != ".npz"):
        path.write_bytes(data)
        before = snapshot()
        assert str(path) in run.refused("x[:1]", f"x={source}", "-o", "out.npy")
        assert snapshot() == before


@pytest.mark.parametrize("shape", [(10**9, 10**9), (-1, 4), (10**30,), (0, 10**30), "x"])
def test_a_npy_header_that_lies(run, shape):
    with open("in.npy", "wb") as file:
        fields = {"descr": "<f4", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, fields)
    assert "in.npy" in run.refused("x.T", "x=in.npy", "-o", "out.npy")


@pytest.mark.parametrize(
    "header",
    [
        b'{"w":{"dtype":"U8","shape":[5],"data_offsets":[0,4]}}',
        b'{"w":{"dtype":"U8","shape":[-2,-2],"data_offsets":[0,4]}}',
        b'{"w":{"dtype":"U8","shape":[3],"data_offsets":[1,4]}}',
        b'{"w":{"dtype":[],"shape":[4],"data_offsets":[0,4]}}',
        b'{"w":[]}',
        b"{",
        b"[]",
    ],
)
def test_a_safetensors_header_that_lies(run, header):
    Path("in.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + b"abcd")
    assert "in.safetensors" in run.refused("x", "x=in.safetensors", "-o", "out.npy")


@pytest.mark.parametrize("saver", [np.savez, np.savez_compressed])
def test_a_flipped_bit_in_a_npz(run, saver):
    saver("in.npz", w=X)
    data = bytearray(Path("in.npz").read_bytes())
    data[len(data) // 2] ^= 1
    Path("in.npz").write_bytes(data)
    assert "damaged" in run.refused("x.T", "x=in.npz", "-o", "out.npy")


class Marks:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_pickles_are_never_loaded(run):
    np.save("a.npy", np.array([Marks()]))
    np.savez("b.npz", x=np.array([Marks()]))
    Path("c.npy").write_bytes(pickle.dumps(Marks()))
    for source in "a.npy", "b.npz", "c.npy":
        assert "pickle" in run.refused("x", f"x={source}", "-o", "out.npy")
    assert not Path("unpickled").exists()


def test_only_zarr_is_replaced_by_zarr(run, files):
    Path("notes.zarr").mkdir()
    Path("notes.zarr/notes.txt").write_text("mine")
    zarr.create_group("group.zarr").create_array("a", data=X)
    before = snapshot()
    assert "not replaced" in run.refused("x", "x=in.npy", "-o", "notes.zarr")
    assert "would delete" in run.refused("x", "x=group.zarr/a", "-o", "group.zarr")
    assert snapshot() == before


def test_the_output_may_be_the_input(run, files):
    os.chmod("in.npy", 0o640)
    run("x.T", "x=in.npy", "-o", "in.npy", "--memory", "192K")
    assert same(np.load("in.npy"), X.T)
    assert WINDOWS or os.stat("in.npy").st_mode & 0o777 == 0o640


def at_the_third_block(monkeypatch, action):
    make, count = blocks.BlockMaker.make, iter(range(10**6))

    def wrapper(*args):
        if next(count) == 2:
            action()
        make(*args)

    monkeypatch.setattr(blocks.BlockMaker, "make", wrapper)


@pytest.mark.parametrize("unnamed", [True, False])
@pytest.mark.parametrize("output", OUTPUTS[:3])
def test_a_disk_that_fills_part_way(run, files, monkeypatch, output, unnamed):
    def fail():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    if not unnamed:
        monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    before = snapshot()
    at_the_third_block(monkeypatch, fail)
    line = run.refused("x.T", "x=in.npy", "-o", output, "--memory", "192K")
    assert f"{output}: No space left" in line and snapshot() == before


def test_an_input_that_changes_while_it_is_read(run, files, monkeypatch):
    before = Path("out.npy").read_bytes()
    at_the_third_block(monkeypatch, lambda: os.utime("in.npy", (0, 0)))
    assert "changed" in run.refused("x.T", "x=in.npy", "-o", "out.npy", "--memory", "192K")
    assert Path("out.npy").read_bytes() == before


@pytest.mark.parametrize("source", ["g.zarr:a", "g.zarr/a", "g.zarr --each a"])
@pytest.mark.parametrize("change", ["write", "remove", "describe"])
def test_a_zarr_input_that_changes_while_it_is_read(run, monkeypatch, source, change):
    array = zarr.create_array("g.zarr", name="a", data=X, chunks=(50, 50))
    action = {
        "write": lambda: array.set_basic_selection((0, 0), -1),
        "remove": lambda: os.remove("g.zarr/a/c/0/0"),
        "describe": lambda: array.update_attributes({"units": "m"}),
    }
    at_the_third_block(monkeypatch, action[change])
    arguments = f"x.T x={source} -o out.zarr --memory 192K".split()
    assert "changed" in run.refused(*arguments) and os.listdir() == ["g.zarr"]


def test_a_file_that_is_added_to_the_output_meanwhile_is_not_lost(run, files, monkeypatch):
    at_the_third_block(monkeypatch, Path("out.zarr/notes").touch)
    arguments = ["x.T", "x=in.npy", "-o", "out.zarr", "--memory", "192K", "--chunks", "50,50"]
    assert "changed" in run.refused(*arguments) and Path("out.zarr/notes").exists()


def test_zarr_is_on_the_disk_before_it_is_published(run, files, monkeypatch):
    fsync, synced = os.fsync, {}

    def noting(fd):
        fsync(fd)
        synced[os.fstat(fd).st_ino] = os.path.exists("new.zarr")

    monkeypatch.setattr(os, "fsync", noting)
    run("{'a/b': x}", "x=in.npy", "-o", "new.zarr", "--chunks", "50,50")
    made = [Path("new.zarr"), *snapshot("new.zarr")]
    if WINDOWS:  # which cannot do it for a folder
        made = [path for path in made if path.is_file()]
    assert len(made) > 24 and all(synced[path.stat().st_ino] is False for path in made)
    assert WINDOWS or synced[Path().stat().st_ino] is True


def command(prelude, *arguments, **options):
    script = f"{prelude}\nimport sys\nfrom restride._cli import main\nsys.exit(main(sys.argv[1:]))"
    argv = [sys.executable, "-B", "-c", script, "run", "--memory", "192K", *arguments]
    return subprocess.run(argv, **{"stderr": subprocess.PIPE, **options}, text=True, timeout=120)


@pytest.mark.parametrize("output", ["out.npy", "out.zarr"])
@posix("limits on file size")
def test_the_system_refusing_to_grow_a_file(files, output):
    before = snapshot()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"
    done = command(limit, "x.T", "x=in.npy", "-o", output)
    assert (done.returncode, done.stderr) == (2, f"restride run: {output}: File too large\n")
    assert snapshot() == before


@posix("limits on file size")
def test_a_thousand_chunks_that_all_fail(files):
    before = snapshot()
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    np.save("noise.npy", np.random.default_rng(0).random((1000, 200)))
    arguments = "x", "x=noise.npy", "-o", "out.zarr", "--chunks", "1,all", "--memory", "1G"
    done = command(limit, *arguments)
    os.remove("noise.npy")
    assert (done.returncode, done.stderr) == (2, "restride run: out.zarr: File too large\n")
    assert snapshot() == before


SIGNAL_AFTER_A_BLOCK = """
import os, signal, time
from restride._files.blocks import BlockMaker
signal.signal(signal.SIGINT, signal.default_int_handler)
make, pending = BlockMaker.make, [{number}]
def signalling(*args):
    make(*args)
    if pending:
        number = pending.pop()
        os.kill(os.getpid(), 9) if number == 9 else signal.raise_signal(number)
        time.sleep(0.2)
BlockMaker.make = signalling
"""


ENDINGS = [(signal.SIGINT, 130), (signal.SIGTERM, 143)]
ENDINGS += [(signal.SIGBREAK, 149), (9, 9)] if WINDOWS else [(9, -9)]


@pytest.mark.parametrize(("number", "code"), ENDINGS)
@pytest.mark.parametrize("output", ["in.npy", "out.zarr"])
def test_ctrl_c_and_kills(files, output, number, code):
    before = snapshot()
    done = command(SIGNAL_AFTER_A_BLOCK.format(number=int(number)), "x.T", "x=in.npy", "-o", output)
    assert done.returncode == code and "Traceback" not in done.stderr
    after = snapshot()
    if number == 9 and (output == "out.zarr" or sys.platform != "linux"):
        after = {path: data for path, data in after.items() if ".part" not in path.parts[0]}
    assert after == before


@posix("terminals")
def test_the_progress_bar_is_for_a_terminal(run, files):
    assert run("x.T", "x=in.npy", "-o", "out.npy") == ("out.npy: (300, 200) float32\n", "")
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        assert command("", "x.T", "x=in.npy", "-o", "out.npy", stderr=terminal).returncode == 0
        terminal.write(b"$")
        terminal.flush()
        shown = ""
        while not shown.endswith("$"):
            shown += screen.read(1 << 16).decode()
    assert "% of 234.4 KiB" in shown and shown.endswith(" \r$")


def test_sizes():
    sizes = {"1GiB": 2**30, "1.5g": 3 * 2**29, "64 MB": 64 * 10**6, "4096": 4096, "2048B": 2048}
    assert {text: parse_size(text) for text in sizes} == sizes
