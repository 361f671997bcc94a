"""The recipes in examples/, on small random models. checks/recipes has the real ones."""

from pathlib import Path

import torch
from checkpoints import assert_same, load, rand, save_folder
from torch.nn import functional

import restride as rs

RECIPES = Path(__file__).parents[2] / "examples/recipes"


def converted(recipe, old, config, folder):
    save_folder(old, folder / "old", config)
    rs.convert(RECIPES / recipe, folder / "old", folder / "new")
    rs.convert(RECIPES / recipe, folder / "new", folder / "back", reverse=True)
    assert_same(load(folder / "back"), old)
    return load(folder / "new")


def heads(x, size):
    return x.unflatten(1, (-1, size)).transpose(0, 1)


def attend(q, k, v):
    mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return mixed.transpose(0, 1).flatten(1)


def test_gpt2(tmp_path):
    shapes = {"attn.c_attn": (8, 24), "attn.c_proj": (8, 8), "mlp.c_fc": (8, 32)}
    old = {"wte.weight": rand(11, 8)}
    for name, shape in (shapes | {"mlp.c_proj": (32, 8)}).items():
        old |= {f"h.0.{name}.weight": rand(*shape) / 3, f"h.0.{name}.bias": rand(shape[1])}

    def logits(w, project):
        def layer(name, x):
            return project(x, w[f"h.0.{name}.weight"], w[f"h.0.{name}.bias"])

        x = w["wte.weight"][[3, 1, 4, 5]]
        q, k, v = (heads(part, 4) for part in layer("attn.c_attn", x).chunk(3, 1))
        x = x + layer("attn.c_proj", attend(q, k, v))
        return (x + layer("mlp.c_proj", layer("mlp.c_fc", x).tanh())) @ w["wte.weight"].T

    new = converted("gpt2_to_linear.toml", old, {}, tmp_path)
    wanted = logits(old, lambda x, weight, bias: x @ weight + bias)
    torch.testing.assert_close(logits(new, functional.linear), wanted, atol=1e-4, rtol=0)


def test_llama(tmp_path):
    rows = {"self_attn.q": 24, "self_attn.k": 12, "self_attn.v": 12, "mlp.gate": 7, "mlp.up": 7}
    old = {f"model.layers.0.{name}_proj.weight": rand(n, 24) / 4 for name, n in rows.items()}
    config = {"hidden_size": 24, "num_attention_heads": 4, "num_key_value_heads": 2}
    new = converted("llama_fused.toml", old, config | {"head_dim": None}, tmp_path)
    x, head = rand(5, 24), rand(7, 11)
    turns = torch.polar(torch.ones(5, 3), torch.arange(5.0)[:, None] * torch.tensor([1, 0.3, 0.1]))

    def project(w, name, x):
        return x @ w[f"model.layers.0.{name}_proj.weight"].T

    def mix(q, k, v, pair):
        q, k = (torch.view_as_real(torch.complex(*pair(heads(t, 6))) * turns) for t in (q, k))
        return attend(q.flatten(2), k.flatten(2), heads(v, 6))

    y = mix(*(project(old, f"self_attn.{n}", x) for n in "qkv"), lambda t: t.chunk(2, -1))
    wanted = (project(old, "mlp.gate", y).sigmoid() * project(old, "mlp.up", y)) @ head
    fused = project(new, "self_attn.qkv", x).split([24, 12, 12], 1)
    y = mix(*fused, lambda t: (t[..., ::2], t[..., 1::2]))
    gate, up = project(new, "mlp.gate_up", y).chunk(2, 1)
    torch.testing.assert_close((gate.sigmoid() * up) @ head, wanted, atol=1e-4, rtol=0)


def test_resnet_for_paddle(tmp_path):
    layers = {"conv1": torch.nn.Conv2d(3, 4, 3), "bn1": torch.nn.BatchNorm2d(4)}
    model, x = torch.nn.ModuleDict(layers | {"fc": torch.nn.Linear(4, 4)}), rand(2, 3, 5, 5)
    model.bn1(rand(2, 4, 3, 3) * 3 + 1)  # which moves its statistics
    wanted = model.fc(model.bn1.eval()(model.conv1(x)).mean((2, 3)))
    w = converted("resnet_to_paddle.toml", model.state_dict(), {}, tmp_path)
    # As Paddle's documentation defines its layers.
    y = functional.conv2d(x, w["conv1.weight"], w["conv1.bias"]).mean((2, 3))
    y = (y - w["bn1._mean"]) / (w["bn1._variance"] + 1e-5).sqrt() * w["bn1.weight"] + w["bn1.bias"]
    torch.testing.assert_close(y @ w["fc.weight"] + w["fc.bias"], wanted)
