"""The examples in the manual run, and give what it says."""

import doctest
import re
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr

import restride as rs
from restride._cli import _COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md")])
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))  # test_guides.py follows these


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "pycon")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {"__name__": "page"}, page.name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(examples).failed == 0


COMMANDS = [
    line
    for page in PAGES
    for block in blocks(page, "sh")
    for line in block.replace("\\\n", " ").splitlines()
    if line.startswith("restride ")
]
MODEL = """
import numpy as np

def f(x):
    return np.flip(x, 1)

def g(x):
    return x[:, ::-1]

def window_partition(x):
    n, h, w, c = x.shape
    return x.reshape(n, h // 2, 2, w // 2, 2, c).swapaxes(2, 3).reshape(-1, 2, 2, c)
"""


@pytest.fixture
def readers_files(tmp_path, monkeypatch):
    """The files that the manual's commands suppose the reader has."""
    monkeypatch.chdir(tmp_path)
    x = np.ones((4, 3, 3), np.float32)
    for name in ("in.npy", "right.npy"):
        np.save(name, x)
    zarr.save_array("left.zarr", x)
    weights = dict.fromkeys(["qkv.weight", "mlp.fc1.weight", "q_proj.weight"], x[0])
    for name in ("model.safetensors", "torch.safetensors"):
        safetensors.numpy.save_file(weights, name)
    for name in ("model.py", "old.py", "new.py"):
        Path(name).write_text(MODEL)


@pytest.mark.parametrize("command", dict.fromkeys(COMMANDS))
def test_commands(command, readers_files):
    words = shlex.split(command, comments=True)[1:]
    assert main([sys.executable if word.startswith("~/envs/") else word for word in words]) == 0


def test_the_recipes(tmp_path):
    whole, ranks = map(tomllib.loads, blocks(ROOT / "docs/converting.md", "toml"))
    x = np.arange(24.0).reshape(4, 6)
    names = ["ln_1.bias", "attn.c_attn.weight", "gate.weight", "up.weight", "experts.0.weight"]
    np.savez(tmp_path / "old.npz", **{f"h.0.{name}": x for name in names})
    rs.convert(whole, tmp_path / "old.npz", tmp_path / "new.npz")
    with np.load(tmp_path / "new.npz") as new:
        assert len(new) == 6 and np.array_equal(new["layers.0.v.weight"], x.T[4:])
    for rank in (0, 1):
        np.savez(tmp_path / f"{rank}.npz", **{"layers.0.gate_up.weight": x + rank})
    rs.convert(ranks, [tmp_path / "0.npz", tmp_path / "1.npz"], tmp_path / "both.npz")
    with np.load(tmp_path / "both.npz") as both:
        expected = np.concatenate([x[:2], x[:2] + 1, x[2:], x[2:] + 1])
        assert np.array_equal(both["layers.0.gate_up.weight"], expected)


@pytest.mark.parametrize("page", PAGES + GUIDES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", prose)
    generated = "reference/"  # by `make docs`
    assert [t for t in targets if generated not in t and not (page.parent / t).exists()] == []


@pytest.mark.parametrize("command", _COMMANDS)
def test_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert re.search(rf"examples?:\s+restride {command} ", capsys.readouterr().out)
