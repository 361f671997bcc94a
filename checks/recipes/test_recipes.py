"""The recipes in examples/ on real models from Hugging Face, each run in its own framework."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from checkpoints import assert_same, load

import restride as rs

RECIPES = Path(__file__).parents[2] / "examples/recipes"


def under(environment, *arguments):
    """Runs models.py in a framework's environment, and gives the last line that it prints."""
    python = Path(os.environ["RESTRIDE_FRAMEWORKS"], environment, "bin/python")
    command = [python, Path(__file__).with_name("models.py"), *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


@pytest.mark.parametrize(
    ("recipe", "model", "before", "environment", "after"),
    [
        ("gpt2_to_linear", "openai-community/gpt2", "causal", "census", "gpt2_linear"),
        ("llama_fused", "HuggingFaceTB/SmolLM2-135M-Instruct", "causal", "census", "llama_fused"),
        ("resnet_to_paddle", "timm/resnet18.a1_in1k", "resnet", "paddlepaddle", "paddle_resnet"),
    ],
)
def test_recipe(recipe, model, before, environment, after, tmp_path):
    old, new, back = under("census", "download", model), tmp_path / "new", tmp_path / "back"
    shards = None if environment == "paddlepaddle" else "200MB"
    rs.convert(RECIPES / f"{recipe}.toml", old, new, max_shard_size=shards)
    rs.convert(RECIPES / f"{recipe}.toml", new, back, reverse=True)
    assert_same(load(back), load(old))
    under("census", before, old, tmp_path / "wanted.npy")
    under(environment, after, new, tmp_path / "got.npy")
    got, wanted = np.load(tmp_path / "got.npy"), np.load(tmp_path / "wanted.npy")
    error, largest = np.abs(got - wanted).max(), np.abs(wanted).max()
    print(f"\n{model}: logits of up to {largest:.1f} differ by {error:.1e} at most")
    assert error < 2e-5 * largest  # float32 sums in another order
