"""Runs one model and saves its logits: `models.py FUNCTION FOLDER OUT.npy`.

Each function imports its framework, since no environment has them all.
"""

import json
import sys
from pathlib import Path

import numpy as np

TOKENS = np.random.default_rng(0).integers(0, 40000, (2, 24))
IMAGES = np.random.default_rng(0).normal(size=(2, 3, 96, 96)).astype(np.float32)


def download(name):
    from huggingface_hub import snapshot_download

    print(snapshot_download(name, allow_patterns=["config.json", "model.safetensors"]))


def causal(folder, kind=None, **options):
    import torch
    import transformers

    model, found = (kind or transformers.AutoModelForCausalLM).from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True, **options
    )
    assert not found["missing_keys"] and not found["mismatched_keys"], found
    with torch.no_grad():
        return model(torch.from_numpy(TOKENS)).logits.numpy()


def gpt2_linear(folder):
    """transformers' GPT-2, built with Linear layers."""
    import torch
    from transformers.models.gpt2 import modeling_gpt2

    class Linear(torch.nn.Linear):
        def __init__(self, outputs, inputs):
            super().__init__(inputs, outputs)

    modeling_gpt2.Conv1D = Linear
    return causal(folder)


def llama_fused(folder):
    """Phi-3 is a Llama with both fusions. GLM's rotary embedding pairs neighbouring rows."""
    from transformers import AutoConfig, Phi3Config, Phi3ForCausalLM
    from transformers.models.glm import modeling_glm
    from transformers.models.phi3 import modeling_phi3

    modeling_phi3.apply_rotary_pos_emb = modeling_glm.apply_rotary_pos_emb
    settings = AutoConfig.from_pretrained(folder).to_dict()
    config = Phi3Config(**{k: v for k, v in settings.items() if k != "model_type"})
    return causal(folder, Phi3ForCausalLM, config=config)


def resnet(folder):
    import safetensors.torch
    import timm
    import torch

    model = timm.create_model(json.loads(Path(folder, "config.json").read_text())["architecture"])
    model.load_state_dict(safetensors.torch.load_file(Path(folder, "model.safetensors")))
    with torch.no_grad():
        return model.eval()(torch.from_numpy(IMAGES)).numpy()


def paddle_resnet(folder):
    import paddle
    import safetensors.numpy

    model = paddle.vision.models.resnet18()
    weights = safetensors.numpy.load_file(Path(folder, "model.safetensors"))
    missing, unexpected = model.set_state_dict(weights)
    assert not missing and all(name.endswith("num_batches_tracked") for name in unexpected)
    model.eval()
    return model(paddle.to_tensor(IMAGES)).numpy()


if __name__ == "__main__":
    function, argument, *output = sys.argv[1:]
    result = globals()[function](argument)
    if output:
        np.save(output[0], result)
