"""A real cluster: a scheduler and two worker processes on loopback."""

import os
import socket

import dask.array as da
import numpy as np
import pytest
import zarr
from chains import same
from distributed import Client, LocalCluster

import restride as rs
from restride._cli import main
from restride._files import cluster as cluster_module


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, processes=True, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_a_fused_chain(client):
    assert len({os.getpid(), *client.run(os.getpid).values()}) == 3
    x = np.arange(60 * 42, dtype="f4").reshape(60, 42)
    order = np.random.default_rng(0).permutation(62).tolist()

    def chain(x):
        return np.roll(np.pad(x, 1, constant_values=9), 5, 1).T[:, order].reshape(31, -1)

    y = rs.fuse(chain)(da.from_array(x, ((7, 30, 23), (20, 1, 21))))
    assert same(client.compute(y).result(), chain(x))


@pytest.mark.parametrize(("source", "output"), [("in.npy", "out.zarr"), ("in.zarr", "out.npy")])
def test_the_command(client, tmp_path, monkeypatch, source, output):
    monkeypatch.chdir(tmp_path)
    x = np.arange(300 * 200).reshape(300, 200)
    np.save("in.npy", x)
    zarr.create_array("in.zarr", data=x, chunks=(64, 64))
    ran = lambda dask_worker: dask_worker.state.executed_count  # noqa: E731
    before = sum(client.run(ran).values())
    options = ["--memory", "1M", "--scheduler", client.scheduler.address]
    assert main(["run", "x.T.astype('f4')[::-1]", f"x={source}", "-o", output, *options]) == 0
    result = np.load(output) if output == "out.npy" else zarr.open_array(output)[...]
    assert same(result, x.T.astype("f4")[::-1])
    assert sum(client.run(ran).values()) > before + 2
    assert sorted(os.listdir()) == sorted(["in.npy", "in.zarr", output])


def test_a_failure_on_a_worker_leaves_the_output_as_it_was(client, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    zarr.create_array("in.zarr", data=np.arange(64), chunks=(8,))
    (tmp_path / "in.zarr/c/3").write_bytes(b"damaged")
    (tmp_path / "out.npy").write_bytes(b"before")
    arguments = ["flip(x)", "x=in.zarr", "-o", "out.npy", "--scheduler", client.scheduler.address]
    assert main(["run", *arguments]) == 2
    assert "in.zarr: a chunk cannot be read" in capsys.readouterr().err
    assert (tmp_path / "out.npy").read_bytes() == b"before"
    assert sorted(os.listdir()) == ["in.zarr", "out.npy"]


def test_a_scheduler_that_is_not_there(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cluster_module, "_PATIENCE", 0.3)
    np.save("in.npy", np.arange(3))
    with socket.socket() as held:  # the port is ours, and nothing listens on it
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        assert main(["run", "x", "x=in.npy", "-o", "out.npy", "--scheduler", address]) == 2
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err
