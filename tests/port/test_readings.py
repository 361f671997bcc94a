"""Methods that name no framework: used where all agree, and refused where they do not."""

import numpy as np
import pytest
import safetensors.torch
import torch

import restride as rs
from restride._cli import main

W = torch.arange(24.0).reshape(4, 6)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    safetensors.torch.save_file({"w": W}, "in.safetensors")

    def run(text, *options):
        words = ["run", text, "x=in.safetensors", "--each", "w", "-o", "out.safetensors", *options]
        return None if main(words) else safetensors.torch.load_file("out.safetensors")["w"]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "x.transpose(0, 1)",
        "x.repeat(2, 1)",
        "x.split(2, 1)[0]",
        "x.t().split(2)[0]",
        "x.squeeze(0)",
        "x.reshape(2, 3, 4)[0, :, [1, 2]]",
    ],
)
def test_run_refuses_what_frameworks_read_differently(text, run, capsys, tmp_path):
    assert run(text) is None and "--dialect" in capsys.readouterr().err
    assert not (tmp_path / "out.safetensors").exists()
    assert torch.equal(run(text, "--dialect", "torch"), eval(text, {"x": W}))


@pytest.mark.parametrize(
    "text",
    [
        "x.permute(1, 0)",
        "x.t()",
        "x.T",
        "x.flip(0, 1)",
        "x.transpose(1, 0)",
        "x.view(2, 12)[:, 1::2]",
        "x.reshape(2, 3, 4).flatten(1)",
        "x.reshape(2, 3, 4).transpose(1, 2).contiguous()",
        "x.unsqueeze(0).expand(2, x.size(0), -1)",
        "torch.flip(x, [0]).transpose(0, 1)",
        "x[np.array([1, 0])].t()",
    ],
)
def test_run_uses_torchs_methods_where_nothing_else_fits(text, run):
    assert torch.equal(run(text), eval(text, {"x": W, "torch": torch, "np": np}))


@pytest.mark.parametrize(
    "text",
    [
        "x[::-1]",
        "x[[1, 0]]",
        "x.reshape(2, 3, 4).transpose(2, 0, 1)",
        "x.repeat(2, axis=0)",
        "np.flip(x).transpose(0, 1)",
    ],
)
def test_run_uses_numpys_methods_where_nothing_else_fits(text, run):
    assert np.array_equal(run(text), eval(text, {"x": W.numpy(), "np": np}))


@pytest.mark.parametrize("call", ["x.transpose(0, 1)", "bare.py:f"])
def test_every_command_refuses_and_names_its_option(call, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bare.py").write_text("def f(x):\n    return x.transpose(0, 1)\n")
    for words, option in [
        (["draw", call, "x=2,3"], "--dialect"),
        (["translate", call, "x=2,3", "--to", "tf"], "--dialect"),
        (["compare", call, "swapaxes(x, 0, 1)", "x=M,N"], "--framework-a"),
    ]:
        assert main(words) == 2 and option in capsys.readouterr().err
        assert main([*words, option, "torch"]) == 0


@pytest.mark.parametrize("call", ["x.t()", "bare.py:f"])
def test_every_command_takes_a_method_that_numpy_lacks(call, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bare.py").write_text("def f(x):\n    return x.t()\n")
    assert main(["draw", call, "x=2,3"]) == 0 and "shape (3, 2)" in capsys.readouterr().out
    assert main(["translate", call, "x=2,3", "--to", "numpy"]) == 0
    assert main(["compare", call, "swapaxes(x, 0, 1)", "x=2,3"]) == 0


def test_empty_arrays_do_not_make_a_reshape_ambiguous():
    text = "x.reshape(x.shape[1], x.shape[0], x.shape[2])"
    assert rs.compare(text, f"np.copy({text})", {"x": "A,B,C"})
    code = rs.translate(text, to="numpy", shapes={"x": "A,B,C"}).code
    assert eval(code, {"np": np, "x": np.zeros((2, 3, 4))}).shape == (3, 2, 4)
