"""Drive letters, open files, reserved names and the console."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import zarr
from chains import same
from folders import snapshot
from systems import WINE, windows

from restride._support import disk, machine

X = np.arange(24, dtype="f4").reshape(4, 6)


@pytest.mark.parametrize("colon", [":", "："])
def test_an_array_is_named_after_a_whole_path(run, tmp_path, colon):
    folder = tmp_path / "模型 v2"
    folder.mkdir()
    np.savez(folder / "in.npz", **{"conv/kernel:0": X, "b": X[0]})
    run("x.T", f"x={folder / 'in.npz'}{colon}conv/kernel:0", "-o", f"{folder / 'out.npz'}:权重")
    with np.load(folder / "out.npz") as found:
        assert list(found) == ["权重"] and same(found["权重"], X.T)


@pytest.mark.parametrize("output", ["out.npy", "out.safetensors", "out.zarr"])
def test_bytes_are_not_taken_for_text(run, output):
    x = np.uint8([[10, 13], [10, 0x1A]])
    zarr.create_array("in.zarr", data=x, compressors=None)
    run("x.T", "x=in.zarr", "-o", output)
    files = [path for path in (Path(output), *Path(output).glob("c/*/*")) if path.is_file()]
    assert [path.read_bytes()[-4:] for path in files] == [x.T.tobytes()]


@windows
def test_a_drive_is_not_taken_for_a_file(run, tmp_path):
    Path(tmp_path.drive[0]).touch()
    missing = tmp_path / "missing.npy"
    assert f"{missing}: " in run.refused("x", f"x={missing}", "-o", "out.npy")


@windows
@pytest.mark.parametrize("output", ["out.npy", "out.npz", "out.safetensors", "out.zarr"])
def test_an_output_that_a_program_has_open_is_kept(run, output):
    if WINE and output == "out.zarr":
        pytest.skip("Wine renames a folder that holds an open file")
    np.save("in.npy", X)
    run("x", "x=in.npy", "-o", output)
    before = snapshot()
    with open(f"{output}/zarr.json" if output == "out.zarr" else output, "rb"):
        line = run.refused("x.T", "x=in.npy", "-o", output)
    assert output in line and "a program has it open" in line and snapshot() == before


@windows
def test_a_file_that_is_open_for_a_moment_is_waited_for(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("old")
    new.write_text("new")
    threading.Timer(0.1, old.open().close).start()
    disk.rename(new, old)
    assert old.read_text() == "new"


@windows
@pytest.mark.parametrize("name", ["kernel:0", "C:/a", "nul", "a/Con.x", "a.", "a?"])
def test_names_that_windows_reserves_are_refused(run, name):
    np.save("in.npy", X)
    assert "Windows" in run.refused(f"{{{name!r}: x}}", "x=in.npy", "-o", "out.zarr")
    assert "Windows" in run.refused("x", "x=in.npy", "-o", "name:stream.npy")
    assert os.listdir() == ["in.npy"]


def test_arrays_whose_names_differ_only_in_case_are_kept_apart_or_refused(run):
    np.save("in.npy", X)
    arguments = "{'w': x, 'W': x.T}", "x=in.npy", "-o", "out.zarr"
    if Path("IN.npy").exists():
        assert "out.zarr" in run.refused(*arguments) and os.listdir() == ["in.npy"]
    else:
        run(*arguments)
        assert {"w", "W"} <= set(os.listdir("out.zarr"))


def test_a_folders_lock_keeps_a_second_run_waiting(tmp_path):
    def second():
        with disk.locking(tmp_path):
            order.append("second")

    order, thread = [], threading.Thread(target=second)
    with disk.locking(tmp_path):
        thread.start()
        thread.join(0.1)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_the_machines_facts_are_sane():
    before = machine.resident_bytes()
    held = np.ones(64 << 20, "u1")
    assert 1 << 20 < before <= machine.resident_bytes() > held.nbytes
    assert 1 <= machine.allowed_cores() <= os.cpu_count()
    assert 128 << 10 <= (machine.cache_bytes() or 1 << 20) <= 2 << 30


@windows
def test_chinese_reaches_a_pipe_as_utf8(tmp_path):
    command = [
        sys.executable,
        "-X",
        "utf8=0",
        "-m",
        "restride",
        "run",
        "x",
        "x=无.npy",
        "-o",
        "y.npy",
    ]
    assert "无.npy".encode() in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr
