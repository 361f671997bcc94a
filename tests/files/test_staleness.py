"""What repeats a fact about the arrays is brought up to date with them."""

import hashlib
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr
from chains import same
from folders import snapshot

X = np.arange(24, dtype="f4").reshape(4, 6)
INDEX = Path("model.safetensors.index.json")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("consolidated", [["s"], ["s/t", "s", ""], [""]])
@pytest.mark.parametrize(
    "how",
    [
        "x=g.zarr --each s/t/a -o g.zarr",
        "x=g.zarr --each s/t/a -o out.zarr",
        "x=g.zarr/s/t --each a -o g.zarr/s/t",
        "x=g.zarr:s/t/a -o g.zarr/s/t/a",
        "x=g.zarr/s/t -o g.zarr/s/../s/t",
    ],
)
def test_consolidated_metadata_at_every_depth(run, version, consolidated, how):
    root = zarr.create_group("g.zarr", zarr_format=version)
    for name in "s/t/a", "s/b", "u/c":
        root.create_array(name, data=X, chunks=(2, 2))
    for group in consolidated:
        zarr.consolidate_metadata(f"g.zarr/{group}")
    run("x.T", *how.split())
    top = "out.zarr" if "out" in how else "g.zarr"
    for group in consolidated:
        found = zarr.open_consolidated(f"{top}/{group}")
        assert same(found["s/t/a".removeprefix(group).lstrip("/")][...], X.T)
    assert same(zarr.open_group(top)["s/b"][...], X)
    assert (zarr.open_group(top).metadata.consolidated_metadata is None) == ("" not in consolidated)


@pytest.fixture
def shards(run):
    safetensors.numpy.save_file({"qkv": X, "bias": X[0]}, "1.safetensors")
    safetensors.numpy.save_file({"out.q": X}, "2.safetensors")
    files = {"qkv": "1.safetensors", "bias": "1.safetensors", "out.q": "2.safetensors"}
    totals = {"total_size": 216, "total_parameters": 54}
    INDEX.write_text(json.dumps({"metadata": totals, "weight_map": files}))


def assert_index_is_right(folder=Path()):
    tensors = {
        name: (path.name, x)
        for path in folder.glob("[12].safetensors")
        for name, x in safetensors.numpy.load_file(path).items()
    }
    assert json.loads((folder / INDEX).read_text()) == {
        "metadata": {
            "total_size": sum(x.nbytes for _, x in tensors.values()),
            "total_parameters": sum(x.size for _, x in tensors.values()),
        },
        "weight_map": {name: file for name, (file, _) in tensors.items()},
    }


@pytest.mark.parametrize("expression", ["{'q': x[:1], 'k': x[1:]}", "x.astype('f2')", "x[:2]"])
@pytest.mark.parametrize("output", ["1.safetensors", "elsewhere.safetensors"])
def test_a_shards_index(run, shards, expression, output):
    run(expression, "x=1.safetensors", "--each", "qkv", "-o", output)
    assert_index_is_right()


def test_an_index_that_is_still_right_is_not_touched(run, shards):
    before = INDEX.stat()
    run("x.T", "x=1.safetensors", "--each", "qkv", "-o", "1.safetensors")
    assert INDEX.stat().st_ino == before.st_ino


def test_a_new_folder_that_is_filled_shard_by_shard(run, shards):
    Path("new").mkdir()
    ("new" / INDEX).write_bytes(INDEX.read_bytes())
    for name in "1.safetensors", "2.safetensors":
        run("tensor_split(x.astype('f2'), 2)", f"x={name}", "--each", "*", "-o", f"new/{name}")
    assert_index_is_right(Path("new"))


def test_a_name_that_another_shard_has_is_refused(run, shards):
    before = snapshot()
    assert "is in 1.safetensors" in run.refused(
        "{'bias': x}", "x=2.safetensors", "-o", "2.safetensors"
    )
    assert snapshot() == before


def test_checksums_are_of_the_new_file(run):
    old = {"crc_num": "1", "modelspec.hash_sha256": "0x0", "sshs_legacy_hash": "0", "format": "ms"}
    safetensors.numpy.save_file({"w": X, "b": X[0].astype("f8")}, "m.safetensors", old)
    run("x.T", "x=m.safetensors", "--each", "w", "-o", "m.safetensors")
    data = Path("m.safetensors").read_bytes()
    digest = hashlib.sha256(data[8 + int.from_bytes(data[:8], "little") :]).hexdigest()
    crc = zlib.crc32(b"b" + X[0].astype("f8").tobytes() + b"w" + X.T.tobytes())
    with safetensors.safe_open("m.safetensors", "np") as file:
        new = {"crc_num": str(crc), "modelspec.hash_sha256": f"0x{digest}", "format": "ms"}
        assert file.metadata() == new
    run("x", "x=m.safetensors:w", "-o", "out.zarr")
    assert dict(zarr.open_array("out.zarr").attrs) == {"format": "ms"}
