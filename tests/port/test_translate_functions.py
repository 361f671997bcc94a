"""Translating functions, and the command line."""

import json
import sys
from types import ModuleType

import numpy as np
import pytest

import restride as rs
from restride._cli import main
from tests.port.translations import described, ramp

torch = pytest.importorskip("torch")

TORCH_MODEL = """
import torch
import torch.nn.functional as F

def windows(x, size=4):
    B, H, W, C = x.shape
    x = F.pad(x, (0, 0, 0, -W % size, 0, -H % size))
    _, H, W, _ = x.shape
    x = torch.roll(x, (-2, -2), (1, 2)).view(B, H // size, size, W // size, size, C)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, size, size, C), (H, W)

def picky(x):
    assert x.ndim == 2, "a matrix is needed"
    return x.t()
"""
PADDLE_MODEL = """
import paddle
import paddle.nn.functional as F
from paddle import nn

class Net(nn.Layer):
    pass

def halves(x):
    return paddle.split(x, 2, axis=1)

def swap(x: paddle.Tensor):
    a, b = halves(x)
    return F.pad(paddle.concat([b, a], axis=1), [1, 0, 0, 0])
"""
MIXED_MODEL = """
import numpy as np
import paddle
import torch
import torch.nn.functional as F

print("loading")

def bare(x):
    return x.split(2)

def functional(x):
    return F.pad(x, (1, 0)).split(2)

def in_numpy(x):
    print("tracing")
    return np.roll(x, 1).repeat(2)

def counted(x):
    return x.flip(0).reshape(int(np.prod(x.shape)), 1)

def either(x):
    return x.transpose(0, 1).reshape(int(np.prod(x.shape)))

class Leaves:
    def __init__(self):
        raise SystemExit(0)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(TORCH_MODEL)
    (tmp_path / "ported.py").write_text(PADDLE_MODEL)
    (tmp_path / "mixed.py").write_text(MIXED_MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def defined(text, name):
    names = {}
    exec(text, names)
    return names[name]


@pytest.mark.parametrize(
    ("given", "shapes"),
    [("2,6,7,3", [(2, 6, 7, 3)]), ("B,H,W,3", [(1, 1, 1, 3), (2, 8, 8, 3), (3, 41, 18, 3)])],
)
def test_a_torch_function_in_numpy(given, shapes, capsys):
    assert main(["translate", "model.py:windows", f"x={given}", "--to", "numpy"]) == 0
    port, original = defined(capsys.readouterr().out, "windows"), defined(TORCH_MODEL, "windows")
    for shape in shapes:
        (got, sizes), (expected, its_sizes) = port(ramp(shape)), original(torch.tensor(ramp(shape)))
        assert described(got) == described(expected) and sizes == its_sizes


def test_a_paddle_function_needs_no_paddle(tmp_path):
    assert main(["translate", "ported.py:swap", "x=2,4", "--to", "torch", "-o", "out.py"]) == 0
    port = defined((tmp_path / "out.py").read_text(), "swap")
    assert port(torch.tensor(ramp((2, 4)))).tolist() == [[0] * 4, [3, 4, 1, 2], [7, 8, 5, 6]]


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("functional", torch.tensor),
        ("in_numpy", np.array),
        ("counted", torch.tensor),
    ],
)
def test_an_import_that_a_function_does_not_use_does_not_decide(name, make, capsys):
    assert main(["translate", f"mixed.py:{name}", "x=6", "--to", "numpy"]) == 0
    port, x = defined(capsys.readouterr().out, name), ramp((6,))
    original = defined(MIXED_MODEL.replace("import paddle", ""), name)
    assert described(port(x)) == described(original(make(x)))
    assert main(["draw", f"mixed.py:{name}", "x=6"]) == 0


@pytest.mark.parametrize(
    ("name", "shape", "words"),
    [
        ("bare", "6", "in torch and another in paddle"),
        ("either", "2,3", "numpy and another in torch"),
    ],
)
def test_a_functions_framework_is_not_guessed(name, shape, words, capsys):
    assert main(["translate", f"mixed.py:{name}", f"x={shape}", "--to", "tf"]) == 2
    assert words in capsys.readouterr().err


def test_a_framework_that_was_imported_for_real_gets_its_stand_in():
    names = {"paddle": ModuleType("paddle")}
    exec("def g(x): return paddle.split(x, 2)\ndef f(x): return g(x.flip([0]))", names)
    code = rs.translate(names["f"], to="numpy", shapes={"x": (6,)}).code
    pieces = eval(code, {"np": np, "x": ramp((6,))})
    assert [piece.tolist() for piece in pieces] == [[6, 5, 4], [3, 2, 1]]


def test_a_function_that_exits_is_no_success(capsys):
    assert main(["translate", "mixed.py:Leaves", "x=1", "--to", "tf"]) == 2
    assert "raised SystemExit" in capsys.readouterr().err


def test_einops_dicts_and_several_inputs():
    einops = pytest.importorskip("einops")

    def patches(image, token):
        rows = einops.rearrange(image, "c (h p) (w q) -> (h w) (p q c)", p=2, q=2)
        return {"rows": np.concatenate([token, rows]), "token": token}

    shapes = {"token": (1, 12), "image": (3, 4, 6)}
    port = defined(rs.translate(patches, to="torch", shapes=shapes).module, "patches")
    image, token = ramp(shapes["image"]), ramp(shapes["token"], start=100)
    got, expected = port(torch.tensor(image), torch.tensor(token)), patches(image, token)
    assert list(got) == list(expected)
    assert described([*got.values()]) == described([*expected.values()])


def test_a_formula_holds_far_from_the_small_shapes():
    def heads(x):
        batch, tokens, width = x.shape
        return x.reshape(batch, tokens, 3, 8, width // 24).permute(2, 0, 3, 1, 4).unbind(0)

    code = rs.translate(heads, to="numpy", shapes={"x": "B,N,C"}, dialect="torch").code
    x = ramp((1, 2, 2304))
    assert described(eval(code, {"np": np, "x": x})) == described(heads(torch.tensor(x)))


def test_a_module():
    layers = torch.nn.Sequential(torch.nn.PixelUnshuffle(2), torch.nn.Flatten())
    code = rs.translate(layers, to="numpy", shapes={"x": (2, 1, 4, 2)}).code
    x = ramp((2, 1, 4, 2))
    assert described(eval(code, {"np": np, "x": x})) == described(layers(torch.tensor(x)))


def test_arrays_from_outside_are_not_frozen_in_silence():
    parameter, table = torch.nn.Parameter(torch.zeros(1, 2)), np.array([[5, 6]], np.float32)
    with pytest.raises(ValueError, match="pass that as an argument"):
        rs.translate(lambda x: torch.cat([parameter, x]), to="paddle", shapes={"x": (1, 2)})
    notes = rs.translate(lambda x: np.vstack([table, x]), to="torch", shapes={"x": (1, 2)}).notes
    assert "written out" in notes[0]


def test_an_expression_prints_its_code_and_its_notes_apart(capsys):
    assert main(["translate", "torch.tensor_split(x, [-7])", "--to", "paddle", "x=5"]) == 0
    out, err = capsys.readouterr()
    assert out == "[x[:-7], x[-7:]]\n" and err.startswith("note: paddle.tensor_split")
    assert main(["translate", "x.repeat(2)", "x=3", "--to", "tf", "--from", "np", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["code"] == "tf.repeat(x, 2)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.py:windows", "a=1,", "b=1,", "c=1,"], "has no parameter c"),
        (["absent.module:f"], "no module absent.module"),
        (["x.view(s)", "--value", "s=2,y"], "a number or a tuple"),
        (["model.py:window", "x=1"], "did you mean windows"),
        (["model.py:picky", "x=3"], "a matrix is needed"),
        (["absent.py:f", "x=1"], "absent.py: No such file"),
        (["model.py:picky", "x=2,2", "-o", "model.py"], "holds the original"),
        (["np.flip(x)", "x=2,-"], "not a shape"),
    ],
)
def test_trouble_is_one_line(arguments, message, capsys, tmp_path):
    assert main(["translate", *arguments, "--to", "paddle"]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
    assert (tmp_path / "model.py").read_text() == TORCH_MODEL
