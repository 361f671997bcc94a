"""Small checkpoints, written and read by the safetensors library."""

import json
from pathlib import Path

import safetensors.torch
import torch

_GENERATOR = torch.Generator().manual_seed(0)


def rand(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=_GENERATOR).to(dtype)


def rule(source, do=None, to=None, **more):
    def text(value):
        if isinstance(value, dict):
            return "{ " + ", ".join(f"{k} = {text(v)}" for k, v in value.items()) + " }"
        return json.dumps(value)

    fields = {"from": source, "do": do, "to": to, **more}
    return "[[rule]]\n" + "".join(f"{k} = {text(v)}\n" for k, v in fields.items() if v is not None)


def save(tensors, path, metadata=None):
    dense = {k: x.clone(memory_format=torch.contiguous_format) for k, x in tensors.items()}
    safetensors.torch.save_file(dense, path, metadata)


def save_folder(tensors, path, config, shards=2):
    folder, names = Path(path), list(tensors)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    homes = {
        n: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, n in enumerate(names)
    }
    for file in set(homes.values()):
        save({n: tensors[n] for n in names if homes[n] == file}, folder / file, {"format": "pt"})
    index = {"metadata": {"total_size": 0}, "weight_map": homes}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def load(path):
    """A file, or a folder as transformers reads it."""
    path = Path(path)
    if not path.is_dir():
        return safetensors.torch.load_file(path)
    if (path / "model.safetensors").exists():
        return load(path / "model.safetensors")
    homes = json.loads((path / "model.safetensors.index.json").read_text())["weight_map"]
    shards = {file: load(path / file) for file in set(homes.values())}
    assert sum(map(len, shards.values())) == len(homes)
    return {name: shards[file][name] for name, file in homes.items()}


def assert_same(got, wanted):
    """Bit for bit."""
    assert sorted(got) == sorted(wanted)
    for name, x in wanted.items():
        assert (got[name].shape, got[name].dtype) == (x.shape, x.dtype), name
        a, b = (t.reshape(-1).contiguous().view(torch.uint8) for t in (got[name], x))
        assert torch.equal(a, b), name
