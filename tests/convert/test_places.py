"""Model folders, torch's files and HDF5, for `convert` and for `run`."""

import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import safetensors
import torch
import zarr
from checkpoints import assert_same, load, rand, rule, save, save_folder
from systems import WINDOWS, linux

from restride._cli import main

TURN = rule("l.{i}.w", "x.T", "m.{i}.w")
OLD = {f"l.{i}.w": rand(20, 30) for i in range(6)} | {"b": rand(3)}
NEW = {name.replace("l.", "m."): x.t() for name, x in OLD.items()}


@pytest.fixture
def model(convert):
    save_folder(OLD, "model", {"heads": 2})
    Path("blob").write_text("words")
    if WINDOWS:  # where a symbolic link needs a privilege
        Path("model/vocab.txt").hardlink_to("blob")
    else:
        Path("model/vocab.txt").symlink_to("../blob")
    Path("model/pooling").mkdir()
    Path("model/pooling/config.json").write_text("{}")


def test_a_folder_is_sharded_within_the_limit_and_its_files_are_copied(convert, model):
    Path("model/pytorch_model.bin").write_text("the old weights again")
    assert "pytorch_model.bin" in convert(TURN, "model -o out --max-shard-size 6KB")
    assert_same(load("out"), NEW)
    shards = sorted(Path("out").glob("*.safetensors"))
    assert [path.name for path in shards] == [f"model-0000{i}-of-00003.safetensors" for i in "123"]
    for path in shards:
        with safetensors.safe_open(path, "pt") as file:
            assert path.stat().st_size <= 6000 and file.metadata() == {"format": "pt"}
    index = json.loads(Path("out/model.safetensors.index.json").read_text())
    assert index["metadata"] == {"total_size": sum(x.nbytes for x in OLD.values())}
    assert not Path("out/vocab.txt").is_symlink() and Path("out/vocab.txt").read_text() == "words"
    assert Path("out/pooling/config.json").exists() and not Path("out/pytorch_model.bin").exists()
    convert(TURN, "model -o out --max-shard-size 1GB")  # no shard of the first run may stay
    assert [path.name for path in Path("out").glob("model*")] == ["model.safetensors"]


@pytest.mark.parametrize("output", ["model", "model/new", "model/pooling/new"])
def test_the_output_may_be_the_input_or_lie_in_it(convert, model, output):
    convert(TURN, f"model -o {output}")
    assert_same(load(output), NEW)
    assert len(list(Path(output).glob("*.safetensors"))) == 2
    assert Path(output, "vocab.txt").read_text() == "words"
    assert not [
        path for path in Path(output).rglob("*") if "part" in path.name or path.name == "new"
    ]


def test_nothing_in_the_outputs_place_is_lost(convert, model):
    convert(TURN, "model -o out")
    assert "would drop its 6 other" in convert.refused("", "model -o out")
    for name in "notes.txt", "config.json":
        Path("out", name).write_text("mine")
        assert name in convert.refused(TURN, "model -o out")
        convert(TURN, "model -o out --force")
    Path("photos").mkdir()
    Path("photos/cat.jpg").touch()
    assert "no model" in convert.refused(TURN, "model -o photos --force")
    assert "inside" in convert.refused(TURN, "model -o . --force")
    assert "must end in" in convert.refused(TURN, "model -o out.pt")


@pytest.mark.parametrize(
    ("home", "words"),
    [
        ("../other.safetensors", "own folder"),
        ("gone.safetensors", "gone.safetensors: No such file"),
        ("model-00002-of-00002.safetensors", "does not hold it"),
    ],
)
def test_a_wrong_index(convert, model, home, words):
    path = Path("model/model.safetensors.index.json")
    index = json.loads(path.read_text())
    index["weight_map"]["b"] = home
    path.write_text(json.dumps(index))
    assert words in convert.refused(TURN, "model -o out")


def test_run_takes_folders(model):
    assert main(["run", "x.T", "x=model", "--each", "l.*", "-o", "out"]) == 0
    assert_same(load("out"), {name: x.t() for name, x in OLD.items()})
    assert Path("out/config.json").exists()
    assert main(["run", "x.T", "x=model：l.3.w", "-o", "one.npy"]) == 0
    assert np.array_equal(np.load("one.npy"), OLD["l.3.w"].T)


@pytest.mark.parametrize("output", ["out.npz", "out.zarr"])
def test_other_formats_there_and_back(convert, model, output):
    convert(TURN, f"model -o {output}")
    stored = np.load(output) if output.endswith("npz") else zarr.open_group(output)
    assert np.array_equal(stored["m.2.w"][...], NEW["m.2.w"])
    convert(TURN, f"{output} -o back.safetensors --reverse")
    assert_same(load("back.safetensors"), OLD)


def test_packed_types_are_renamed(convert):
    x = torch.arange(6, dtype=torch.uint8).reshape(2, 3).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file({"w": x}, "a.safetensors")
    convert(rule("w", to="v"), "a.safetensors -o b.safetensors")
    assert_same(load("b.safetensors"), {"v": x})
    assert "F4" in convert.refused(rule("w", "x.T"), "a.safetensors -o c.safetensors")


@pytest.mark.parametrize("kind", ["zip", "old", "deflated"])
def test_torch_files(convert, kind):
    big, tied = rand(6, 8), torch.nn.Parameter(rand(3, 2, dtype=torch.bfloat16))
    tensors = {"view": big[2:5, 1::2], "turned": big.T, "row": big[4], "wide": big[0].expand(2, 8)}
    tensors |= {"embed": tied, "head": tied, "fp8": rand(2, 2, dtype=torch.float8_e5m2)}
    tensors |= {"count": torch.tensor(3), "none": rand(0, 2), "mask": big > 0}
    if kind == "old":
        del tensors["fp8"]  # which that format cannot hold
    torch.save({"model": tensors, "epoch": 3}, "a.pt", _use_new_zipfile_serialization=kind != "old")
    if kind == "deflated":
        with zipfile.ZipFile("a.pt") as old, zipfile.ZipFile("b.pt", "w", 8) as new:
            for name in old.namelist():
                new.writestr(name, old.read(name))
        os.replace("b.pt", "a.pt")
    recipe = rule("model.{name:view|turned}", "x.flip(0)")
    convert(recipe, "a.pt -o out.safetensors")
    old = {f"model.{name}": x.detach() for name, x in tensors.items()}
    flipped = {name: old[name].flip(0) for name in ("model.view", "model.turned")}
    assert_same(load("out.safetensors"), old | flipped)
    with safetensors.safe_open("out.safetensors", "pt") as file:
        assert file.metadata() == {"format": "pt", "epoch": "3"}
    torch.save({name: x.mT.contiguous().mT for name, x in flipped.items()}, "b.bin")
    convert(recipe, "b.bin -o back.safetensors --reverse")
    assert_same(load("back.safetensors"), {name: old[name] for name in flipped})


class Trojan:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_a_pickles_code_is_not_run(convert):
    torch.save({"w": rand(2), "x": Trojan()}, "a.pt")
    Path("b.pt").write_bytes(pickle.dumps(Trojan()))
    for name in "a.pt", "b.pt":
        assert "pickle" in convert.refused("", f"{name} -o out.safetensors")


@pytest.mark.parametrize("options", [{}, {"chunks": (7, 16), "compression": "gzip"}])
def test_hdf5(convert, options):
    x = np.arange(60 * 50, dtype=">i4").reshape(60, 50)
    with h5py.File("a.h5", "w") as file:
        file.attrs["title"] = np.bytes_("run 1")
        data = file.create_dataset("g/t", data=x, **options)
        data.attrs.update(units="K", scale_factor=np.float32(0.5))
        data.dims[0].label = "time"
        file["cell"] = np.arange(50.0)
        file["cell"].make_scale()
        data.dims[1].attach_scale(file["cell"])
        file["one"] = 2.5
    assert main(["run", "x[3::2].T", "x=a.h5:g/t", "-o", "t.zarr", "--memory", "4K"]) == 0
    made = zarr.open_array("t.zarr")
    assert np.array_equal(made[...], x[3::2].T)
    assert dict(made.attrs).items() >= {"units": "K", "scale_factor": 0.5}.items()
    assert made.metadata.dimension_names == ("cell", "time")
    convert(rule("g/{name}", "x.T", "{name}"), "a.h5 -o out.safetensors")
    with safetensors.safe_open("out.safetensors", "np") as file:
        assert np.array_equal(file.get_tensor("t"), x.T) and file.get_tensor("one") == 2.5
        assert file.metadata().items() >= {"title": "run 1", "t.units": "K"}.items()


@linux("/proc")
def test_memory_is_bounded(convert):
    save({name: torch.ones(4096, 4096) for name in "abc"}, "a.safetensors")
    Path("r.toml").write_text(rule({"a": "a", "b": "b"}, "concat([a.T, b])", "w"))
    code = "import restride as rs; rs.convert('r.toml', 'a.safetensors', 'out', memory='100MiB')\n"
    code += "print(next(s for s in open('/proc/self/status') if 'VmHWM' in s).split()[1])"
    assert int(subprocess.check_output([sys.executable, "-c", code])) << 10 < 100 << 20
