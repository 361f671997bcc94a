"""Code is translated as it is written: its names, arithmetic, branches and other calls stay."""

import importlib
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

import restride as rs
from restride._cli import main
from restride._dialects import ROOTS, dialect_named, proxy_of
from restride._frontend.program import FinishedTrace, add_input
from restride._graph.graph import Graph
from restride._libraries.numpy import NUMPY
from tests.port.translations import described, ramp, run

torch = pytest.importorskip("torch")


def code(text, to, **options):
    return rs.translate(text, to=to, dialect="torch", **options).code


def defined(text, name):
    names = {}
    exec(text, names)
    return names[name]


@pytest.mark.parametrize(
    ("text", "to", "expected"),
    [
        ("x.view(B, N, C)", "paddle", "paddle.reshape(x, [B, N, C])"),
        ("return x.view(*shape, -1)", "tensorflow", "return tf.reshape(x, [*shape, -1])"),
        (
            "q = self.qkv(x).view(B, N, self.num_heads, C // self.num_heads).permute(0, 2, 1, 3)",
            "paddle",
            "q = self.qkv(x).reshape([B, N, self.num_heads, C // self.num_heads])"
            ".transpose([0, 2, 1, 3])",
        ),
        ("y = (a @ b).unsqueeze(dim) * 2", "numpy", "y = np.expand_dims(a @ b, dim) * 2"),
        ("n = x.size(1) + x.dim()  # kept", "tensorflow", "n = x.shape[1] + x.ndim  # kept"),
        ("s = x.shape[:-1] + (h, d)", "paddle", "s = tuple(x.shape[:-1]) + (h, d)"),
        ("a = name.split('.')[0], x.t()", "numpy", "a = name.split('.')[0], np.transpose(x)"),
        (
            "y = f(x).flatten(2)",
            "tensorflow",
            "t1 = f(x)\ny = tf.reshape(t1, [t1.shape[0], t1.shape[1], -1])",
        ),
        (
            "y = x.detach().float().type_as(v).to(torch.float32).to(dtype)",
            "paddle",
            "y = x.detach().astype(paddle.float32).astype(v.dtype).astype(paddle.float32)"
            ".astype(dtype)",
        ),
        ("x.detach().float()", "tensorflow", "tf.cast(tf.stop_gradient(x), tf.float32)"),
        ("torch.masked_fill(x, m, 0.0)", "paddle", "paddle.masked_fill(x, m, 0)"),
        # MindSpore's function refuses an int for a float tensor, and its method does not.
        ("torch.masked_fill(x, m, 0.0)", "mindspore", "x.masked_fill(m, 0)"),
        ("x.masked_fill(m == 0, low)", "tensorflow", "tf.where(m == 0, low, x)"),
        ("x.detach()", "mindspore", "mindspore.ops.stop_gradient(x)"),
        ("x.to(device).flip(0)", "paddle", "x.to(device).flip([0])"),
    ],
)
def test_what_a_reviewer_sees(text, to, expected):
    assert code(text, to) == expected


@pytest.mark.parametrize("has_source", [True, False])
def test_casts_that_change_nothing_for_the_given_dtypes_are_kept(has_source):
    text = "def f(x, v):\n    return x.detach().float().t().type_as(v)"
    function = text if has_source else defined(text, "f")
    result = code(function, "paddle", shapes={"x": (2, 3), "v": (1,)})
    assert result == "x.detach().astype(paddle.float32).T.astype(v.dtype)"


@pytest.mark.parametrize(
    "text",
    [
        "y = f(1, x).flatten(1)",
        "y = f(1, x).sum() + f(2, x).flatten(1)",
        "y = [f(i, x).roll(1, 0).flatten(1) for i in range(2)][1]",
        "y = f(1, x).flatten(1) if len(x) > 9 else f(2, x).unflatten(0, (1, -1))",
        "y = f(1, x).expand(len(f(2, x)), -1, -1, -1)",
        "y = torch.cat([f(1, x).flatten(1), f(2, x).flatten(1)])",
    ],
)
def test_other_calls_are_made_once_and_in_order(text):
    def outcome(source, x):
        calls = []
        names = {"np": np, "torch": torch, "x": x, "f": lambda n, x: calls.append(n) or x + n}
        exec(source, names)
        return calls, described(names["y"])

    x = ramp((2, 3, 4))
    assert outcome(code(text, "numpy"), x) == outcome(text, torch.tensor(x))


def test_a_rare_call_is_left_only_if_nothing_else_will_do():
    text, options = "y = np.resize(x, n).T", {"to": "torch", "shapes": {"x": (3,)}}
    left = rs.translate(text, **options)
    assert "np.resize(x, n)" in left.code and "np.resize is not translated" in left.notes[0]
    assert "np.resize" not in rs.translate(text, values={"n": 5}, **options).code
    with pytest.raises(ValueError, match="the value of n"):
        rs.translate("np.resize(x, n)", **options)


def test_tensorflow_gets_a_new_tensor_only_where_nobody_would_see_the_write():
    own, passed = "def f(x):\n    y = x * 2\n    y[:, 0] = 1\n", "def f(x):\n    x[:, 0] = 1\n"
    assert "tensor_scatter_nd_update" in code(own, "tensorflow")
    for text in (passed, "v = x.t()\nx[:, 0] = 1", "v = x.t()\nv[:, 0] = 1"):
        result = rs.translate(text, to="tensorflow", dialect="torch")
        assert "[:, 0] = 1" in result.code and "cannot be changed" in result.notes[-1]


def test_a_mask_is_not_taken_for_indices():
    options = {"shapes": {"x": "A,B", "m": "A,"}, "dtypes": {"m": "bool"}}
    assert code("x[m].t()", "tensorflow", **options) == "tf.transpose(x[m])"


def test_a_comprehension_hides_no_variable():
    result, x = code("x.split(i, 1)", "tensorflow", values={"i": 2}), ramp((2, 5))
    assert described(run(result, "tensorflow", {"x": x, "i": 2})) == described(
        np.split(x, [2, 4], 1)
    )


@pytest.mark.parametrize("to", ["numpy", "paddle", "mindspore", "tensorflow"])
@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x.split(n, -1)", {"n": 4}),
        ("x.unfold(1, n, m)", {"n": 3, "m": 2}),
        ("x.narrow(1, n, m)", {"n": -2, "m": 2}),
        ("torch.roll(x, n, (0, 1))", {"n": (1, -8)}),
        ("F.pad(x, n, value=m)", {"n": (1, 0, 0, 2), "m": 5}),
        ("x.repeat(n, 1, m)", {"n": 2, "m": 3}),
        ("x.repeat_interleave(n, dim=1)", {"n": 3}),
        ("x[:, None].expand(-1, n, -1)", {"n": 3}),
        ("x.new_ones(n, x.size(1))", {"n": 3}),
        ("x.transpose(n, m)", {"n": -1, "m": 0}),
        ("torch.fft.fftshift(x, 1)", {}),
        ("einops.rearrange(x, 'a (b c) -> c (a b)', b=n)", {"n": 3}),
        ("einops.repeat(x, 'a b -> (a n) b 2', n=n)", {"n": 3}),
        ("x[:, n]", {"n": np.array([[5, 0], [1, 1]])}),
        ("x.index_select(1, n)", {"n": np.array([5, 0, 1])}),
        ("x.gather(0, n)", {"n": np.array([[1, 0, 1]])}),
    ],
)
def test_variables_are_kept_by_name(text, values, to):
    einops = pytest.importorskip("einops")
    tables = {name: v.shape for name, v in values.items() if isinstance(v, np.ndarray)}
    result = code(text, to, shapes=tables, dtypes=dict.fromkeys(tables, "int64"))
    x = ramp((2, 6))
    tensors = {name: torch.tensor(values[name]) for name in tables}
    names = {"torch": torch, "F": torch.nn.functional, "einops": einops, "x": torch.tensor(x)}
    expected = eval(text, names | values | tensors)
    assert described(run(result, to, {"x": x, **values})) == described(expected), result


def random_function(rng):
    """Its thresholds are large, so that a translation from small samples would miss them."""
    window, block = rng.choice([257, 1024, 3000]), rng.choice([96, 1024, 777])
    n = "x.shape[1]"
    steps = [
        f"if {n} > {window}:\n        x = x[:, -{window}:]",
        f"x = F.pad(x, (0, 0, 0, -{n} % {block}))",
        f"s = int({n} ** 0.5)\n"
        "    x = x[:, : s * s].reshape(len(x), s, s, -1).transpose(1, 2).flatten(1, 2)",
        f"if {n} * x.size(2) >= {window} * 2:\n        x = x.flip(1)\n"
        "    else:\n        x = x.repeat(1, 2, 1)",
        f"x = torch.roll(x, min({n} // 3, {window}), 1)",
        f"a, b = x.split([{n} // 7, {n} - {n} // 7], 1)\n    x = torch.cat([b, a], 1)",
        f"if {n} % {block} == 5:\n        return x.transpose(0, 2)",
        f"while {n} > {window}:\n        x = x[:, ::2]",
        f"x = x.narrow(1, {n} // {block}, math.ceil({n} / 2))",
        f"x = x.unsqueeze(2).expand(-1, -1, 1 + ({n} > {block}), -1).flatten(2)",
    ]
    body = "".join(f"    {step}\n" for step in rng.sample(steps, 4))
    header = "import math\nimport torch\nimport torch.nn.functional as F\n"
    return f"{header}def f(x):\n{body}    return x\n", [window, block]


@pytest.mark.parametrize("to", ["numpy", "paddle", "mindspore", "tensorflow"])
def test_arithmetic_and_branches_hold_far_from_any_sample(to):
    """NumPy runs its own code. For the others, their dialects stand in."""
    rng = random.Random(to)
    for _ in range(8):
        text, numbers = random_function(rng)
        module = rs.translate(text, to=to, shapes=rng.choice([None, {"x": "B,N,C"}])).module
        original, port = defined(text, "f"), ported(module, to)
        for n in [576, 4999, *[m + by for m in numbers for by in (0, 1, 5)]]:
            x = ramp((2, n, 3))
            assert described(port(x)) == described(original(torch.tensor(x))), (module, n)


def ported(module, to):
    """The function, with the target's dialect in place of the target."""
    if to == "numpy":
        return defined(module, "f")
    names = {ROOTS[to][0]: importlib.import_module(f"restride.dialects.{to}"), "math": math}
    exec(module[module.index("def f") :], names)

    def call(x):
        graph = Graph(NUMPY, proxy_of(dialect_named(to)))
        return FinishedTrace(graph, names["f"](graph.wrap(add_input(graph, x)))).run([x])

    return call


ATTENTION = '''
import a_package_that_is_not_installed
import torch
from torch import Tensor, nn
from typing import Optional

from .helpers import rotate_half

HEADS = 2


def repeat_kv(states: Tensor, n_rep: int) -> Tensor:
    """Each head, n_rep times."""
    batch, heads, length, width = states.shape
    if n_rep == 1:  # nothing to do
        return states
    states = states[:, :, None].expand(batch, heads, n_rep, length, width)
    return states.reshape(batch, heads * n_rep, length, width)


def cut(x, dim):
    return x.narrow(dim, 1, 2)


class Base(nn.Module):
    def forward(self, x: torch.Tensor, mask: Optional[Tensor] = None):
        k = self.proj(x).view(*x.shape[:2], HEADS, -1).transpose(1, 2)
        if k.shape[2] > self.config.window:
            k = k[:, :, -self.config.window :]
        return rotate_half(k)


class Attention(Base):
    def __init__(self, config):
        super().__init__()
'''
HELPERS = """
import torch

def rotate_half(x):
    a, b = x.chunk(2, dim=-1)
    return torch.cat((-b, a), dim=-1)
"""


@pytest.fixture
def package(tmp_path, monkeypatch):
    folder = tmp_path / "zoo"
    folder.mkdir()
    (folder / "__init__.py").write_text("raise SystemExit\nfrom .attention import *")
    (folder / "attention.py").write_bytes(
        b"\xef\xbb\xbf" + ATTENTION.replace("\n", "\r\n").encode()
    )
    (folder / "helpers.py").write_text(HELPERS)
    monkeypatch.chdir(tmp_path)


def printed(capsys, *arguments):
    assert main(["translate", *arguments, "--to", "numpy"]) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    "name", ["zoo/attention.py:repeat_kv", "zoo.attention:repeat_kv", "zoo:repeat_kv"]
)
def test_a_function_loads_from_a_package_and_takes_a_number(name, package, capsys):
    text = printed(capsys, name, "states=B,2*H,N,8", "n_rep=4")
    assert "# nothing to do" in text and "states: np.ndarray" in text and "torch" not in text
    port, x = defined(text, "repeat_kv"), ramp((1, 2, 3, 8))
    assert described(port(x)) == described(np.repeat(x, 4, 1))
    assert described(port(x, 3)) == described(np.repeat(x, 3, 1)) and port(x, 1) is x


@pytest.mark.parametrize("name", ["Attention.forward", "Attention"])
def test_a_method_keeps_its_settings_its_branch_and_its_helpers(name, package, capsys):
    port = defined(printed(capsys, f"zoo/attention.py:{name}", "x=B,N,4"), "forward")
    x = ramp((1, 1030, 4))
    owner = SimpleNamespace(proj=lambda x: x + 1, config=SimpleNamespace(window=1024))
    k = (x + 1).reshape(1, 1030, 2, 2).transpose(0, 2, 1, 3)[:, :, 6:]
    assert described(port(owner, x)) == described(np.concatenate([-k[..., 1:], k[..., :1]], -1))


def test_a_value_that_the_code_relies_on_is_asserted(package, capsys):
    port, x = defined(printed(capsys, "zoo:cut", "dim=1"), "cut"), ramp((4, 4))
    assert described(port(x)) == described(x[:, 1:3])
    with pytest.raises(AssertionError):
        port(x, 0)


class Windowed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.config, self.merge = SimpleNamespace(window=1024), torch.nn.Flatten(0, 1)

    def forward(self, k):
        if k.shape[2] > self.config.window:
            k = k[:, :, -self.config.window :]
        return self.merge(k)


def test_an_instance_becomes_a_function_of_its_inputs():
    port = defined(rs.translate(Windowed(), to="numpy", shapes={"k": "B,H,N"}).module, "forward")
    for x in map(ramp, [(2, 3, 5), (1, 2, 1500)]):
        assert described(port(x)) == described(Windowed()(torch.tensor(x)))


def test_a_function_without_source_needs_every_length():
    function = defined("def f(x): return x.flip(0)", "f")
    with pytest.raises(ValueError, match="has no source"):
        rs.translate(function, to="numpy", shapes={"x": "N"}, dialect="torch")


def test_a_formula_in_a_shape_settles_a_condition():
    def notes(shape):
        return rs.translate("qkv.chunk(3, -1)", to="paddle", shapes={"qkv": shape}).notes

    assert any("Raises an error" in note for note in notes("B,N,C"))
    assert not any("Raises an error" in note for note in notes("B,N,3*C"))


def test_an_expression_may_be_given_a_shape():
    result = code("y = self.fc(x).transpose(0, 2)", "tensorflow", shapes={"self.fc(x)": "B,N,C"})
    assert result == "y = tf.transpose(self.fc(x), [2, 1, 0])"


def test_what_is_known_of_a_variable_ends_when_it_may_change():
    text = "for _ in range(n):\n    y = x.transpose(0, -1)\n    x = x[0]"
    names = {"np": np, "x": ramp((2, 3, 4)), "n": 2}
    exec(code(text, "numpy", shapes={"x": (2, 3, 4)}), names)
    assert described(names["y"]) == described(ramp((2, 3, 4))[0].T)
    text = "if flag:\n    x = x[0]\ny = x.flatten(1)"
    for flag, shape in [(True, (3, 4)), (False, (2, 12))]:
        names = {"np": np, "x": ramp((2, 3, 4)), "flag": flag}
        exec(code(text, "numpy", shapes={"x": (2, 3, 4)}), names)
        assert names["y"].shape == shape


@pytest.mark.parametrize(
    ("text", "dialect"),
    [
        ("x.T.ravel('K')", "numpy"),
        ("np.reshape(x.T, (2, -1), order='A')", "numpy"),
        ("x.t().as_strided((2, 2), (1, 4))", "torch"),
        ("x[:, :3].as_strided((2, 2), (1, 4))", "torch"),
        ("x.t().reshape(x.t().stride(1), -1)", "torch"),
    ],
)
def test_a_call_that_reads_strides_sees_those_of_the_view_before_it(text, dialect):
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    expected = eval(text, {"np": np, "x": x if dialect == "numpy" else torch.tensor(x)})
    written = rs.translate(text, to="numpy", shapes={"x": (3, 4)}, dialect=dialect).code
    assert eval(written, {"np": np, "x": x}).tolist() == expected.tolist()


def test_strides_that_are_not_known_are_stated_or_refused():
    notes = rs.translate("x.ravel('K')", to="torch", dialect="numpy").notes
    assert "Holds only where x is contiguous." in notes
    with pytest.raises(rs.Error, match="lies in memory"):
        rs.translate("y = x.T\nz = y.ravel('K')", to="torch", dialect="numpy")
