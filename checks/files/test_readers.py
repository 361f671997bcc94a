"""Files of zarr-python 2, transformers and MindSpore are rewritten, then read by their maker."""

import os
import subprocess
from pathlib import Path

import pytest
import safetensors.torch
import torch

from restride._cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


def run(expression, arguments):
    assert main(["run", expression, *arguments.split()]) == 0


def under(environment, code):
    python = Path(os.environ["RESTRIDE_FRAMEWORKS"], environment, "bin/python")
    done = subprocess.run([python, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


ZARR = """
import numcodecs, numpy as np, zarr
x = np.zeros((64, 96), "i4")
x[:3, :5] = 9
"""


@pytest.mark.parametrize("output", ["g.zarr", "out.zarr"])
def test_zarr_python_2(output):
    make = """
root = zarr.open_group("g.zarr")
options = dict(order="F", filters=[numcodecs.Delta("i4")], dimension_separator="/")
root.create_dataset("s/a", data=x, chunks=(8, 16), fill_value=None, **options)
zarr.consolidate_metadata("g.zarr/s")
zarr.consolidate_metadata("g.zarr")
np.save("x.npy", x)
"""
    under("zarr-2", ZARR + make)
    run("x.T", f"x=g.zarr --each s/a -o {output}")
    run("x", f"x=x.npy -o {output}/s/new")
    check = f"""
for group in zarr.open_consolidated("{output}")["s"], zarr.open_consolidated("{output}/s"):
    a = group["a"]
    read = a.get_basic_selection(..., out=np.full(a.shape, -1, "i4"))
    assert np.array_equal(read, x.T) and np.array_equal(group["new"][...], x)
    assert (a.order, a.chunks, a.fill_value, a._dimension_separator) == ("F", (16, 8), None, "/")
    assert a.filters == [numcodecs.Delta("i4")] and a.compressor == zarr.storage.default_compressor
"""
    under("zarr-2", ZARR + check)


MINDSPORE = """
import numpy as np, mindspore as ms
ms.runtime.launch_blocking()
x = np.arange(12, dtype="f4").reshape(3, 4)
"""


def test_mindspore_checks_its_crc():
    make = """
tensors = {"w": x, "b": x[0].astype("f2"), "step": np.array(300, "i4"), "rate": np.array(0.5)}
listed = [{"name": name, "data": ms.Tensor.from_numpy(x)} for name, x in tensors.items()]
ms.save_checkpoint(listed, "m.safetensors", crc_check=True, format="safetensors")
"""
    under("mindspore", MINDSPORE + make)
    run("x.T", "x=m.safetensors --each w -o all.safetensors")
    run("x.T", "x=m.safetensors:w -o one.safetensors")
    for name in "all.safetensors", "one.safetensors":
        with safetensors.safe_open(name, "np") as file:
            assert "crc_num" in file.metadata()
        check = f"""
found = ms.load_checkpoint("{name}", crc_check=True, format="safetensors")
assert np.array_equal(found["w"].asnumpy(), x.T)
"""
        under("mindspore", MINDSPORE + check)


@pytest.mark.filterwarnings("ignore")
def test_transformers_loads_shards_that_were_rewritten_in_its_cache():
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=32, num_hidden_layers=2, **sizes)
    model = transformers.LlamaForCausalLM(config).eval()
    model.save_pretrained("model", max_shard_size="6KB")
    shards = sorted(Path("model").glob("*.safetensors"))
    assert len(shards) > 2
    Path("blobs").mkdir()
    for path in Path("model").iterdir():
        path.symlink_to(".." / path.rename("blobs" / path.relative_to("model")))
    blobs = {path: path.read_bytes() for path in Path("blobs").iterdir()}
    # Each weight goes to a new name and back, so the index must follow twice.
    for shard in shards:
        run("{'moved': x.T}", f"x={shard} --each * -o {shard}")
    moved = transformers.utils.hub.get_checkpoint_shard_files(
        "model", "model/model.safetensors.index.json"
    )[1]["weight_map"]
    assert set(moved) == {f"{name}.moved" for name in model.state_dict()}
    for shard in shards:
        names = list(safetensors.torch.load_file(shard))
        inputs = " ".join(f"x{i}={shard}:{name}" for i, name in enumerate(names))
        back = ", ".join(f"'{n.removesuffix('.moved')}': x{i}.T" for i, n in enumerate(names))
        run(f"{{{back}}}", f"{inputs} -o {shard} --force")
    again, report = transformers.LlamaForCausalLM.from_pretrained("model", output_loading_info=True)
    assert not report["missing_keys"] and not report["unexpected_keys"]
    tokens = torch.arange(8)[None]
    assert torch.equal(again(tokens).logits, model(tokens).logits)
    assert {path: path.read_bytes() for path in blobs} == blobs
