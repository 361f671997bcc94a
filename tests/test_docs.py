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
PAGES = sorted([*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("docs/guides/*.md")])
BLOCK = re.compile(r'^```(\w*)(?: title="(.*?)")?\n(.*?)^```', re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
# These have tests of their own below, apart from the text, which is a diagram.
APART = {("converting.md", "toml"), ("accelerators.md", "python"), ("design.md", "text")}


def blocks(page, language=None):
    found = BLOCK.findall(page.read_text("utf-8"))
    return [text for kind, _, text in found if kind == language] if language else found


def run_command(line, expected, capfd):
    """It may fail only where the page shows its error."""
    program, *words = shlex.split(line, comments=True)
    capfd.readouterr()
    assert program == "restride"
    assert main(words) < 2 or expected.startswith("restride "), capfd.readouterr().err
    return "".join(capfd.readouterr())


def installed_by(line):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    ours, *others = shlex.split(line, comments=True)[2:]
    extra = re.fullmatch(r"\.(?:\[(\w+)\])?", ours)[1]
    extras = project["optional-dependencies"][extra] if extra else []
    return {re.match(r"\w+", name)[0] for name in [*project["dependencies"], *extras, *others]}


def check_set_up(line):
    """Installing and building take too long to run here, so only their names are checked."""
    if line.startswith("pip install"):
        assert installed_by(line)
    else:
        program, target, *_ = line.split()
        assert program == "make" and f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p)], ids=lambda page: page.name)
def test_a_page_can_be_followed_in_an_empty_folder(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("RESTRIDE_FUSE")
    names = {"__name__": "page"}
    for language, title, text in blocks(page):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "pycon":
            examples = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            runner = doctest.DocTestRunner(optionflags=FLAGS)
            assert runner.run(examples, clear_globs=False).failed == 0
            names = examples.globs
        elif language == "console":
            assert text.startswith("$ ")
            for line, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                printed = run_command(line, expected, capfd)
                assert doctest.OutputChecker().check_output(expected, printed, FLAGS), printed
        elif language == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                if line not in COMMANDS:
                    check_set_up(line)
        else:
            assert (page.name, language) in APART, "nothing runs this example"


@pytest.mark.parametrize("page", [p for p in PAGES if ".zh" in p.name], ids=lambda p: p.name)
def test_a_chinese_page_has_the_same_steps(page):
    english = page.with_name(page.name.replace(".zh", ""))
    assert [block[:2] for block in blocks(page)] == [block[:2] for block in blocks(english)]


@pytest.mark.parametrize(
    "guide", [p for p in PAGES if p.parent.name == "guides"], ids=lambda p: p.name
)
def test_a_guide_installs_each_package_before_it_imports_it(guide):
    present = {"restride", "numpy", *sys.stdlib_module_names}
    for language, _, text in blocks(guide):
        if language == "sh":
            present |= installed_by(text)
        assert set(re.findall(r"^>>> (?:import|from) (\w+)", text, re.M)) <= present


def test_the_example_for_a_gpu():
    import torch

    (code,) = blocks(ROOT / "docs/accelerators.md", "python")
    names = {"torch": torch, "rs": rs}
    exec(code if torch.cuda.is_available() else code.replace('"cuda"', '"cpu"'), names)
    assert bool((names["images"].grad == 1).all())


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
    Path("models").mkdir()
    for name in ("model.py", "old.py", "new.py", "models/net.py"):
        Path(name).write_text(MODEL)
    Path("demo.py").write_text("from models.net import g\ng(__import__('numpy').eye(2))\n")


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
