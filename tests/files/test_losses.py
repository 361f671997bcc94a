"""Writing an output never destroys more than the user asked for, and odd files are named."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr
from chains import same
from folders import snapshot

X = np.arange(24, dtype="f4").reshape(4, 6)


def contents(path):
    with np.load(path) as file:
        return dict(file)


def test_an_array_that_is_given_but_not_used_is_not_dropped(run):
    np.savez("ab.npz", a=X, b=X + 1)
    assert "drop its 1 other" in run.refused("x.T", "x=ab.npz:a", "y=ab.npz:b", "-o", "ab.npz")
    assert list(contents("ab.npz")) == ["a", "b"]


def test_each_does_not_drop_the_neighbours_of_its_indices(run):
    np.savez("model.npz", w=X)
    np.savez("orders.npz", rows=[1, 0], columns=[0, 1])
    arguments = "take(x, i, 0)", "x=model.npz", "i=orders.npz:rows", "--each", "w"
    assert "(rows, columns)" in run.refused(*arguments, "-o", "orders.npz")


def test_a_named_output_replaces_its_own_pieces_and_not_a_layers_weights(run):
    np.save("x.npy", X)
    np.savez("model.npz", **{"fc.weight": X, "fc.bias": X[0]})
    assert "drop its 2 other" in run.refused("x.T", "x=x.npy", "-o", "model.npz:fc")
    for count in 2, 3:
        run(f"tensor_split(x, {count})", "x=x.npy", "-o", "parts.npz:p")
    assert "(p.2)" in run.refused("tensor_split(x, 2)", "x=x.npy", "-o", "parts.npz:p")


@pytest.mark.parametrize("suffix", ["npz", "safetensors", "zarr"])
@pytest.mark.parametrize(
    "arguments",
    [
        "x x=x.npy",
        "{'a':x} x=x.npy",
        "x x=m.@:a",
        "concat([x,y]) x=m.@:a y=m.@:b",
        "{'a':x[:len(y)]} x=m.@:a y=m.@:b",
        "x x=other.npz --each a",
    ],
)
def test_no_array_is_removed_without_force(run, suffix, arguments):
    np.save("x.npy", X)
    np.savez("other.npz", a=X)
    output = f"m.{suffix}"
    run("{'a': x, 'b': x.T.T}", "x=x.npy", "-o", output)
    before, arguments = snapshot(), [*arguments.replace("@", suffix).split(), "-o", output]
    assert "--force" in run.refused(*arguments)
    assert snapshot() == before
    run(*arguments, "--force")
    run("x[:4]", f"x={output}", "-o", "only.npy")
    assert same(np.load("only.npy"), X)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("expression", ["x.T", "{'a': x.T}"])
def test_an_array_does_not_replace_the_group_that_it_is_in(run, version, expression):
    root = zarr.create_group("g.zarr", zarr_format=version)
    for name in "s/a", "s/b", "c":
        root.create_array(name, data=X)
    before, arguments = snapshot(), (expression, "x=g.zarr:s/a", "-o", "g.zarr/s")
    assert "--force" in run.refused(*arguments)
    assert snapshot() == before
    run(*arguments, "--force")
    assert same(root["s" if expression == "x.T" else "s/a"][...], X.T) and same(root["c"][...], X)
    assert "s/b" not in root


def test_a_file_that_cannot_be_read_may_hold_anything(run):
    np.save("x.npy", X)
    Path("m.safetensors").write_bytes(safetensors.numpy.save({"w": X, "b": X})[:-1])
    assert "truncated" in run.refused("x", "x=x.npy", "-o", "m.safetensors")
    Path("g.zarr").mkdir()
    Path("g.zarr/zarr.json").write_text("{")
    assert "--force" in run.refused("x", "x=x.npy", "-o", "g.zarr")
    run("x", "x=x.npy", "-o", "g.zarr", "--force")
    np.savez("ab.npz", a=X, b=X)
    Path("ab.npz").rename("ab.npy")
    assert "(a, b)" in run.refused("x", "x=x.npy", "-o", "ab.npy")


@pytest.mark.parametrize("name", ["../up", "/root", "a//b", "zarr.json", "a/b"])
def test_a_name_that_zarr_cannot_hold(run, name):
    np.save("x.npy", X)
    before = snapshot()
    run.refused(f"{{'a': x, '{name}': x}}", "x=x.npy", "-o", "out.zarr")
    assert snapshot() == before


@pytest.mark.parametrize("expression", ["x.shape", "[x, 3]", "x.ndim", "{'a\\0b': x}"])
def test_what_is_no_array_is_refused_and_not_left_out(run, expression):
    np.savez("x.npz", x=X)
    assert "result" in run.refused(expression, "x=x.npz", "-o", "x.npz")
    assert same(contents("x.npz")["x"], X)


@pytest.mark.parametrize("name", [None, "a"])
def test_zarr_in_place_keeps_its_version_attributes_and_fill_value(run, name):
    options = {"attributes": {"units": "m"}, "fill_value": -9, "zarr_format": 2}
    zarr.create_array("x.zarr", name=name, data=X, **options)
    run("x.T", "x=x.zarr", "-o", "x.zarr")
    array = zarr.open_array("x.zarr", path=name or "")
    assert same(array[:], X.T)
    assert (dict(array.attrs), array.fill_value, array.metadata.zarr_format) == (
        {"units": "m"},
        -9,
        2,
    )


def test_other_formats_in_place_keep_names_and_metadata(run):
    np.savez_compressed("x.npz", w=X)
    safetensors.numpy.save_file({"w": X}, "x.safetensors", {"format": "pt"})
    for path in "x.npz", "x.safetensors":
        run("x.T", f"x={path}", "-o", path)
    with zipfile.ZipFile("x.npz") as file:
        assert file.getinfo("w.npy").compress_type == zipfile.ZIP_DEFLATED
    with safetensors.safe_open("x.safetensors", "numpy") as file:
        assert file.metadata() == {"format": "pt"} and same(file.get_tensor("w"), X.T)


@pytest.mark.parametrize(("member", "words"), [("m/data.pkl", "pickle"), ("zarr.json", "unzip")])
def test_other_zips_are_named(run, member, words):
    with zipfile.ZipFile("in.bin", "w") as file:
        file.writestr(member, "{}")
    assert words in run.refused("x.T", "x=in.bin", "-o", "out.npy")


def test_a_git_lfs_pointer_is_named(run):
    Path("m.safetensors").write_text("version https://git-lfs.github.com/spec/v1\nsize 123\n")
    assert "git lfs pull" in run.refused("x.T", "x=m.safetensors", "-o", "out.npy")


@pytest.mark.parametrize("method", [zipfile.ZIP_LZMA, zipfile.ZIP_BZIP2])
def test_a_folder_zipped_by_hand_is_read_and_its_damage_is_one_line(run, monkeypatch, method):
    np.save("x.npy", X)
    with zipfile.ZipFile("x.zip", "w", method) as file:
        file.write("x.npy", "d/x.npy")
        file.mkdir("d")
        file.writestr("__MACOSX/d/._x.npy", "attributes")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    run("x.T", "x=~/x.zip", "-o", "out.npy")
    assert same(np.load("out.npy"), X.T)
    data = bytearray(Path("x.zip").read_bytes())
    data[70] ^= 255
    Path("x.zip").write_bytes(data)
    assert "x.zip:d/x: it is truncated, damaged" in run.refused("x.T", "x=x.zip", "-o", "out.npy")
