"""`restride convert` on a sharded Llama, against `cp` and a script that loads everything."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy

from bench.files import OURS, timed
from restride._files.sizes import parse_size

RECIPE = Path(__file__).parents[1].absolute() / "examples/recipes/llama_fused.toml"
CONFIG = {"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8}
LAYER = {  # Llama 3 8B's
    "self_attn.q_proj": (4096, 4096),
    "self_attn.k_proj": (1024, 4096),
    "self_attn.v_proj": (1024, 4096),
    "self_attn.o_proj": (4096, 4096),
    "mlp.gate_proj": (14336, 4096),
    "mlp.up_proj": (14336, 4096),
    "mlp.down_proj": (4096, 14336),
    "input_layernorm": (4096,),
    "post_attention_layernorm": (4096,),
}
SHARD = 2 << 30
SCRIPT = f"""
import glob, json, os, shutil, torch
from safetensors.torch import load_file, save_file

w = {{k: v for file in glob.glob("in/*.safetensors") for k, v in load_file(file).items()}}
def rotary(x, heads):
    return x.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)
for layer in {{name.split(".")[2] for name in w if ".layers." in name}}:
    def take(name):
        return w.pop(f"model.layers.{{layer}}.{{name}}_proj.weight")
    q, k, v = (take(f"self_attn.{{name}}") for name in "qkv")
    qkv = torch.cat([rotary(q, 32), rotary(k, 8), v])
    w[f"model.layers.{{layer}}.self_attn.qkv_proj.weight"] = qkv
    gate_up = torch.cat([take("mlp.gate"), take("mlp.up")])
    w[f"model.layers.{{layer}}.mlp.gate_up_proj.weight"] = gate_up
shards, homes = [{{}}], {{}}
for name, x in w.items():
    if sum(y.nbytes for y in shards[-1].values()) + x.nbytes > {SHARD}:
        shards.append({{}})
    shards[-1][name], homes[name] = x, f"{{len(shards)}}.safetensors"
os.mkdir("out")
for number, shard in enumerate(shards, 1):
    save_file(shard, f"out/{{number}}.safetensors", {{"format": "pt"}})
with open("out/model.safetensors.index.json", "w") as file:
    json.dump({{"weight_map": homes}}, file)
shutil.copy("in/config.json", "out")
for path in [*glob.glob("out/*"), "out"]:
    os.fsync(os.open(path, os.O_RDONLY))
"""


def write_model(folder, nbytes):
    """Whole layers, and an embedding that takes the rest."""
    layers = max(1, nbytes // (2 * sum(map(np.prod, LAYER.values()))))
    shapes = {f"model.layers.{i}.{k}.weight": v for i in range(layers) for k, v in LAYER.items()}
    rest = nbytes // 2 - sum(map(np.prod, shapes.values()))
    shapes["model.embed_tokens.weight"] = (max(1, rest // 4096), 4096)
    sizes = [int(np.prod(shape)) for shape in shapes.values()]
    noise = np.random.default_rng(0).integers(0, 2**16, max(sizes) + len(sizes), np.uint16)
    shards, homes, end = {}, {}, 0
    for i, (name, size) in enumerate(zip(shapes, sizes, strict=True)):
        homes[name], end = f"{end // SHARD}.safetensors", end + 2 * size
        tensor = noise[i : i + size].view(ml_dtypes.bfloat16).reshape(shapes[name])
        shards.setdefault(homes[name], {})[name] = tensor
    folder.mkdir()
    for file, tensors in shards.items():
        safetensors.numpy.save_file(tensors, folder / file, {"format": "pt"})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    os.sync()


def copy(work):
    start = time.perf_counter()
    subprocess.run(
        "cp -r --reflink=never in out && sync out/* out", shell=True, cwd=work, check=True
    )
    return time.perf_counter() - start, 0


def sample(folder):
    """A layer's fused tensors, to see that both programs do the same."""
    homes = json.loads((folder / "model.safetensors.index.json").read_text())["weight_map"]
    for name in "self_attn.qkv_proj", "mlp.gate_up_proj":
        name = f"model.layers.0.{name}.weight"
        with safetensors.safe_open(folder / homes[name], "np") as file:
            yield hash(file.get_tensor(name).tobytes())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", default="8GiB")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", default=".", help="where the files go")
    args = parser.parse_args()
    size = parse_size(args.size, "--size")
    command = [
        "convert",
        RECIPE,
        "in",
        "-o",
        "out",
        "-q",
        f"--max-shard-size={min(SHARD, size // 2)}",
    ]
    sides = {
        "cp and sync": copy,
        "restride convert": lambda work: timed(work, OURS, *command),
        "torch and safetensors": lambda work: timed(work, SCRIPT),
    }
    runs, samples = {name: [] for name in sides}, set()
    with tempfile.TemporaryDirectory(dir=args.folder) as work:
        write_model(Path(work, "in"), size)
        for _ in range(args.rounds):
            for name, side in sides.items():
                runs[name].append(side(work))
                if side is not copy:
                    samples.add(tuple(sample(Path(work, "out"))))
                shutil.rmtree(Path(work, "out"))
                os.sync()
    assert len(samples) == 1
    ours = statistics.median(seconds for seconds, _ in runs["restride convert"])
    print(f"{args.size} of bfloat16; the median of {args.rounds} rounds")
    for name, each in runs.items():
        times, peaks = zip(*each, strict=True)
        median, memory = statistics.median(times), f"{max(peaks) / 2**30:.2f} GiB" * any(peaks)
        listed = ", ".join(f"{seconds:.1f}" for seconds in times)
        print(f"{name:24}{median:6.1f} s ({listed}){median / ours:6.2f} of restride's  {memory}")


if __name__ == "__main__":
    main()
