"""Side files, links, modes and owners survive a rewrite."""

import os
import shutil
import stat
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr
from chains import same
from folders import snapshot
from systems import posix

X = np.arange(24, dtype="f4").reshape(4, 6)
versions = pytest.mark.parametrize("version", [2, 3])


def group(version=3, names=("a", "b")):
    root = zarr.create_group("g.zarr", zarr_format=version, attributes={"title": "g"})
    for name in names:
        root.create_array(name, data=X, chunks=(2, 3))
    return root


@versions
@pytest.mark.parametrize(
    ("expression", "how"),
    [
        ("x.T", "x=g.zarr"),
        ("tensor_split(x, 2)", "x=g.zarr"),
        ("{'q': x, 'k': x}", "x=g.zarr:a"),
        ("x.T", "x=g.zarr --each a"),
        ("tensor_split(x, 2)", "x=g.zarr --each a --force"),
        ("{'a': x}", "x=in.npy"),
        ("x.T", "x=other.zarr --each a"),
    ],
)
def test_subgroups_and_side_files_stay(run, version, expression, how):
    root = group(version, ["a"])
    shutil.copytree("g.zarr", "other.zarr")
    np.save("in.npy", X)
    root.create_group("s/t", attributes={"kind": "empty"})
    Path("g.zarr/docs/empty").mkdir(parents=True)
    notes = [Path("g.zarr", name) for name in ["README", "a/notes.txt", "s/7", "docs/a.md"]]
    for path in notes:
        path.write_text(path.name)
    run(expression, *how.split(), "-o", "g.zarr")
    assert all(path.read_text() == path.name for path in notes)
    assert Path("g.zarr/docs/empty").is_dir()
    root = zarr.open_group("g.zarr", zarr_format=version)
    assert (dict(root.attrs), dict(root["s/t"].attrs)) == ({"title": "g"}, {"kind": "empty"})


def test_an_arrays_side_files_stay_and_its_old_chunks_do_not(run):
    zarr.create_array("a.zarr", data=X + 1, chunks=(1, 1), zarr_format=2)
    Path("a.zarr/LICENSE").write_text("mine")
    run("x[:1, :2]", "x=a.zarr", "-o", "a.zarr")
    assert sorted(os.listdir("a.zarr")) == [".zarray", ".zattrs", "0.0", "0.1", "LICENSE"]


def test_a_zips_other_files_stay(run):
    np.savez("m.npz", w=X)
    with zipfile.ZipFile("m.npz", "a") as file:
        file.writestr("__MACOSX/._w.npy", "tags")
    run("tensor_split(x, 2)", "x=m.npz", "-o", "m.npz")
    with zipfile.ZipFile("m.npz") as file:
        assert file.read("__MACOSX/._w.npy") == b"tags"


def mark(path, mode):
    """Gives it a mode, an extended attribute and, where we may, another owner."""
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    try:
        os.setxattr(path, "user.origin", b"lab")
    except (AttributeError, OSError):
        pytest.skip("no extended attributes here")
    os.chmod(path, mode)
    return marks(path)


def marks(path):
    status = os.stat(path)
    return status.st_uid, status.st_gid, status.st_mode, os.getxattr(path, "user.origin")


@pytest.mark.parametrize("name", ["m.npy", "m.npz", "m.safetensors", "m.zarr"])
@posix("modes and owners")
def test_a_replaced_file_keeps_its_owner_mode_and_attributes(run, name):
    np.save("in.npy", X)
    run("x", "x=in.npy", "-o", name)
    os.utime(name, (0, 0))
    before = mark(name, 0o750)
    run("x.T", f"x={name}", "-o", name)
    assert marks(name) == before and os.stat(name).st_mtime > 0


@posix("modes and owners")
def test_an_owner_that_cannot_be_kept_is_refused(run, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    if os.geteuid():
        pytest.skip("only root can give a file away")
    np.save("m.npy", X)
    os.chown("m.npy", 1234, 5678)
    monkeypatch.setattr(os, "chown", refuse)
    before = snapshot()
    assert "m.npy: you cannot give a new file its owner" in run.refused(
        "x.T", "x=m.npy", "-o", "m.npy"
    )
    assert snapshot() == before


@pytest.mark.parametrize("output", ["g.zarr", "far/out.zarr"])
@posix("modes and owners")
def test_members_keep_their_modes_and_links(run, output):
    group(names=["a", "b", "s/c"])
    Path("far").mkdir()
    zarr.create_array("shared.zarr", data=X + 1)
    links = {"outer": "../shared.zarr", "inner": "b", "broken": "nowhere"}
    for name, target in (links | {"old": "a"}).items():
        os.symlink(target, f"g.zarr/{name}")
    os.link("g.zarr/b/c/0/0", "g.zarr/twin")
    modes = {"b/c/0/0": 0o400, "b": 0o750, "s": 0o2770, "zarr.json": 0o640, "a": 0o700}
    before = {name: mark(f"g.zarr/{name}", mode) for name, mode in modes.items()}
    os.chmod("g.zarr/a/zarr.json", 0o600)
    run("x.T", "x=g.zarr", "--each", "a", "-o", output, "--chunks", "1,1")
    assert {name: marks(f"{output}/{name}") for name in modes} == before
    assert stat.S_IMODE(os.stat(f"{output}/a/c/5/3").st_mode) == 0o600
    assert all(Path(output, name).is_symlink() for name in links)
    assert Path(output, "twin").samefile(f"{output}/b/c/0/0")
    expected = {"a": X.T, "outer": X + 1, "inner": X, "old": X}
    assert all(same(zarr.open_array(f"{output}/{name}")[...], x) for name, x in expected.items())


@pytest.mark.parametrize("link", [os.symlink, os.link])
@posix("symbolic links")
def test_a_shared_blob_is_not_changed(run, link):
    for folder in "blobs", "snapshots/1", "snapshots/2":
        Path(folder).mkdir(parents=True)
    safetensors.numpy.save_file({"w": X}, "blobs/ab")
    Path("blobs/cd").write_text('{"weight_map": {"w": "m.safetensors"}}')
    for revision in "12":
        link(Path("blobs/ab").absolute(), f"snapshots/{revision}/m.safetensors")
        link(Path("blobs/cd").absolute(), f"snapshots/{revision}/m.safetensors.index.json")
    before, path = snapshot("blobs"), "snapshots/1/m.safetensors"
    run("{'t': x.T}", f"x={path}", "--each", "w", "-o", path)
    assert same(safetensors.numpy.load_file(path)["w.t"], X.T)
    assert "w.t" in Path(f"{path}.index.json").read_text()
    assert snapshot("blobs") == before
    assert same(safetensors.numpy.load_file("snapshots/2/m.safetensors")["w"], X)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@versions
@pytest.mark.parametrize("linked", ["folder", "subgroup", "files", "hard"])
@posix("symbolic links")
def test_a_shared_store_is_not_changed(run, version, linked):
    group(version, ["s/a", "s/b"])
    zarr.consolidate_metadata("g.zarr/s")
    zarr.consolidate_metadata("g.zarr")
    shared = Path("g.zarr").rename("shared").absolute()
    if linked == "folder":
        os.symlink("shared", "g.zarr")
    else:
        shutil.copytree(shared, "g.zarr", copy_function=os.link if linked == "hard" else os.symlink)
    if linked == "subgroup":
        shutil.rmtree("g.zarr/s")
        os.symlink("../shared/s", "g.zarr/s")
    before = snapshot(shared)
    run("x.T", "x=g.zarr", "--each", "s/a", "-o", "g.zarr")
    run("x[:1]", "x=g.zarr/s/b", "-o", "g.zarr/s/b")
    found = zarr.open_consolidated("g.zarr")
    assert same(found["s/a"][...], X.T) and same(found["s/b"][...], X[:1])
    assert snapshot(shared) == before and sorted(os.listdir()) == ["g.zarr", "shared"]
