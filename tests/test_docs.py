"""The examples in the manual run, and give what it says."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import zarr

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
