import contextlib
import dataclasses
import functools
import json
import os
import runpy
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
import torch
from systems import linux

import restride as rs
from restride._cli import main
from restride._frontend.shapes import trace
from tests.port.divergences import PORTS, TRAPS, shapes_of


@pytest.mark.parametrize(("original", "wrong", "right", "shapes"), PORTS)
def test_silent_divergences_in_the_dialects(original, wrong, right, shapes):
    assert not rs.compare(original, wrong, shapes_of(shapes))
    result = rs.compare(original, right, shapes_of(shapes))
    assert result and not result.refused, result


@pytest.mark.parametrize(("original", "port", "shapes"), TRAPS)
def test_a_known_trap_is_a_difference(original, port, shapes):
    result = rs.compare(original, port, shapes_of(shapes))
    assert not result and result.traps


def test_the_first_element_and_where_each_side_took_it_from():
    result = rs.compare(lambda x: x.flip(1, 2), lambda x: np.flip(x, 1), {"x": (2, 2, 3)})
    assert (result.kind, result.element.index) == ("values", (0, 0, 0))
    assert result.element.sources == ("x[0, 1, 2]", "x[0, 1, 0]")
    assert f"on torch {torch.__version__}" in result.sides[0] and "on numpy" in result.sides[1]
    assert result.figure().svg.count('data-tensor="x"') == 12


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        ("np.split(x, 2)", "np.split(x, 4)", "pieces"),
        ("[x]", "x", "pieces"),
        ("x.T", "x", "shape"),
        ("x.astype('f8')", "x", "dtype"),
        ("torch.split(x, 3)", "np.split(x, 3)", "refusal"),
        ("pad(x[0], (1, 0), value=1)", "pad(x[0], (1, 0), 'edge')", "values"),
    ],
)
def test_kinds_of_difference(a, b, kind):
    assert rs.compare(a, b, {"x": (4, 3)}).kind == kind


def test_free_axes_are_searched_and_shrunk():
    odd = rs.compare("torch.chunk(x, 2, 2)", "paddle.chunk(x, 2, 2)", {"x": "B,3,H"}, min_size=1)
    assert (odd.kind, odd.shapes) == ("refusal", {"x": (1, 3, 1)})
    ones = rs.compare("np.squeeze(x)", "np.squeeze(x, 0)", {"x": (1, "H", "W")})
    assert ones.shapes["x"] in [(1, 0, 1), (1, 1, 0)]
    assert rs.compare("x[:40]", "x", {"x": ("N",)}).shapes == {"x": (41,)}
    equal = rs.compare("torch.flip(x, [1])", "tf.reverse(x, [1])", {"x": "B,C,H"}, tries=60)
    assert equal and equal.tried == 60


def test_the_search_gets_past_divisibility():
    patches = "x.reshape(len(x), x.shape[1] // 14, 14, x.shape[2] // 14, 14)"
    result = rs.compare(patches, patches + "[:, :, :, ::-1]", {"x": "B,H,W"}, min_size=1)
    assert result.shapes == {"x": (1, 14, 28)}


def test_agreement_on_refusals_alone_is_not_passed_off_as_equality():
    with pytest.raises(RuntimeError, match="nothing was compared"):
        rs.compare("np.flip(x, 3)", "torch.flip(x, [3])", {"x": "N"})
    assert "refuse every shape" in str(rs.compare("np.flip(x, 3)", "flip(x, 3)", {"x": "2"}))


@pytest.mark.parametrize(
    ("dtype", "length"),
    [("bool", 2), ("uint8", 256), ("int8", 128 * 128), ("float16", 2048), ("bfloat16", 256)],
)
def test_a_narrow_dtype_hides_no_move(dtype, length):
    shapes, dtypes = {"x": (2, length)}, {"x": dtype}
    assert rs.compare("flip(x, 0)", "x", shapes, dtypes=dtypes).kind == "values"
    assert rs.compare("flip(x, 0)", lambda x: torch.flip(x, [0]), shapes, dtypes=dtypes)
    assert rs.compare(lambda x: np.copy(x), "x", shapes, dtypes=dtypes)


def test_a_conjugate_is_a_difference():
    assert not rs.compare(lambda x: np.conj(x), "x", {"x": 3}, dtypes={"x": "complex64"})


@dataclasses.dataclass
class Pair:
    a: object
    b: object


@pytest.mark.parametrize(
    ("a", "b", "kind"),
    [
        ("(x, 1)", "(x, 2)", "values"),
        ("(x, None)", "(x,)", "pieces"),
        (lambda x: (x, []), "(x, None)", "pieces"),
        ("{'a': x}", "{'b': x}", "pieces"),
        ("[[x, x], [x]]", "[[x], [x, x]]", "pieces"),
        (lambda x: (x, x.shape, None), "[x, x.shape, None]", None),
        (lambda x: {"a": x.T, "b": x}, "{'b': x, 'a': x.T}", None),
        (lambda *, x: Pair(x.T, x), "{'b': x, 'a': x.T}", None),
    ],
)
def test_the_whole_result_is_compared(a, b, kind):
    assert rs.compare(a, b, {"x": (2, 3)}, framework_a="numpy").kind == kind


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: np.concatenate([x, y]),
        lambda x, y, /: np.concatenate([x, y]),
        lambda x, /, axis=0, *, y: np.concatenate([x, y], axis),
        lambda first, second: np.concatenate([second, first]),
        lambda *x, **y: np.concatenate(x[::-1]),
    ],
)
def test_inputs_go_by_name_or_else_in_order_in_a_run_as_in_a_trace(function):
    shapes = {"y": (2,), "x": (3,)}
    assert rs.compare(function, "np.concatenate([x, y])", shapes)
    (call,) = trace(function, shapes).graph.calls
    assert [operand.layout.shape for operand in call.operands] == [(3,), (2,)]


LIMIT = 77


def clipped(x, limit=None):
    return np.copy(x[: limit or LIMIT])


def test_in_the_callers_process_a_warning_is_not_a_refusal(monkeypatch):
    def warning(x):
        warnings.warn("soon gone", DeprecationWarning, stacklevel=1)
        return np.copy(x)

    monkeypatch.setattr("restride._port.compare.process.CAN_FORK", False)
    with pytest.raises(rs.OperationError, match=r"warnings are errors here.*soon gone"):
        rs.compare(warning, "x", {"x": 3})
    with pytest.warns(DeprecationWarning):
        result = rs.compare(warning, "x", {"x": 3})
    assert result and result.sides[0].endswith(f"on numpy {np.__version__}")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # NumPy's, about torch's __array__
def test_lengths_are_tried_around_settings_outside_the_function(tmp_path):
    (tmp_path / "clip.py").write_text("N = 90\ndef g(x): return x[:N]\ndef f(x): return g(x)\n")
    for function, shortest in [
        (lambda x: clipped(x), 78),
        (functools.partial(clipped, limit=50), 51),
        (f"{tmp_path}/clip.py:f", 91),
    ]:
        assert rs.compare(function, "x", {"x": "N"}).shapes == {"x": (shortest,)}


@pytest.mark.parametrize(
    ("a", "shapes", "dtypes", "words"),
    [
        (lambda x: np.copy(x).permute(0), {"x": 3}, None, "nothing was compared"),
        (lambda x: np.array(x, object), {"x": 3}, None, "objects"),
        (lambda x: torch.clone(x).to_sparse(), {"x": 3}, None, "cannot be read"),
        ("x.ndim", {"x": 3}, None, "not an array"),
        ("x", {"x": "B,H-1"}, None, "not a shape"),
        ("x", {"x": "2*N"}, None, "for two axes"),
        ("x", {"x": (1,) * 65}, None, "65 axes"),
        ("x", {0: 3}, None, "names as keys"),
        ("x", {"x": 3}, "int32", "dtypes must be a dict"),
        ("x", {"x": 3}, {"x": object}, "numbers or booleans"),
    ],
)
def test_what_cannot_be_compared_is_not_equal(a, shapes, dtypes, words):
    with pytest.raises(rs.Error, match=words):
        rs.compare(a, "flip(x, 5)", shapes, dtypes=dtypes)


def test_view_against_copy_is_a_warning():
    result = rs.compare(lambda x: torch.flip(x, [0]), lambda x: np.flip(x, 0), {"x": (3,)})
    assert result and result.warnings[0].startswith("b returns a view")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "complex64"])
def test_zeros_of_different_signs_are_equal_with_a_warning(dtype):
    options = {"shapes": {"x": (3,)}, "dtypes": {"x": dtype}}
    negative = "pad(x, 1, value=-0.0)"
    result = rs.compare(negative, "pad(x, 1)", **options)
    assert result and [*result.warnings] == ["out has -0.0 on one side where the other has 0.0"]
    assert not rs.compare(negative, negative, **options).warnings


def test_channels_last():
    first, last = "F.pixel_shuffle(x, 2)", "tf.nn.depth_to_space(x, 2)"
    assert rs.compare(first, last, {"x": (2, 4, 3, 5)}, channels_last="b")
    assert rs.compare(last, first, {"x": (2, 3, 5, 4)}, channels_last="a")
    assert rs.compare(first, last, {"x": (2, 8, 3, 5)}, channels_last="b").kind == "values"


@linux("fork")
def test_a_crash_or_a_hang_is_a_finding():
    def fragile(x):
        return os.kill(os.getpid(), signal.SIGSEGV) if len(x) % 2 else x

    crash = rs.compare("x", fragile, {"x": "N"}, framework_b="numpy")
    assert (crash.kind, crash.shapes) == ("crash", {"x": (1,)}) and "Segm" in crash.message
    hang = rs.compare(lambda x: time.sleep(60), "x", {"x": "2"}, framework_a="np", timeout=0.3)
    assert hang.kind == "hang"


@linux("fork")
def test_a_worker_does_not_outlive_a_killed_parent():
    code = """
import os, signal, restride as rs
def f(x):
    os.kill(parent, signal.SIGKILL)
    return x
parent = os.getpid()
os.dup(1)  # the worker keeps this copy, so the output ends only when the worker does
rs.compare(f, "x", {"x": 2})
"""
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as parent:
        try:
            parent.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            os.killpg(parent.pid, signal.SIGKILL)
            raise
    assert parent.returncode == -signal.SIGKILL


def test_a_crash_or_a_hang_in_a_file_is_a_finding(tmp_path):
    path = tmp_path / "fragile.py"
    path.write_text(
        "import faulthandler, time\nimport numpy as np\n"
        "die = getattr(faulthandler, '_read_null', faulthandler._sigsegv)\n"
        "def crash(x):\n    return die() if len(x) % 2 else np.copy(x)\n"
        "def hang(x):\n    time.sleep(60)\n    return np.copy(x)\n"
    )
    crash = rs.compare("x", f"{path}:crash", {"x": "N"})
    assert (crash.kind, crash.shapes) == ("crash", {"x": (1,)})
    assert "Segm" in crash.message or "Access violation" in crash.message
    assert rs.compare(f"{path}:hang", "x", {"x": "2"}, timeout=0.3).kind == "hang"


def test_a_process_with_many_open_files():
    resource = pytest.importorskip("resource")
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] in range(2048):
        pytest.skip("ulimit")
    with contextlib.ExitStack() as stack:
        for _ in range(1024):
            stack.enter_context(open(os.devnull))
        assert rs.compare(lambda x: np.copy(x), "x", {"x": 2})


def test_a_trap_is_a_warning_where_the_real_results_agree():
    def halved(x):
        return torch.nn.functional.pixel_unshuffle(x, 2)

    result = rs.compare(halved, halved, {"x": (0, 1, 2, 2)})
    assert result and "trap in a" in result.warnings[0]


def test_a_trap_explains_a_real_difference():
    result = rs.compare(
        lambda image: torch.nn.functional.pixel_unshuffle(image, 2),
        "space_to_depth(x, 2, order='CRD', layout='channels_first')",
        {"x": (0, 1, 2, 2)},
    )
    assert result.kind == "shape" and result.traps[0].startswith("a: ")


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.py").write_text(
        "import torch\n\ndef f(x):\n    print('noise')\n    return x.split(4)\n"
    )
    (tmp_path / "new.py").write_text(
        "\ufeffimport numpy as np\n"
        "def wrong(x): return np.split(x, 2)\n"
        "def right(t): return np.split(t, range(4, len(t), 4))\n"
        "def broken(x): return missing(x)\n"
        "def two(x, y): return x\n"
        "class Layer:\n    def __init__(self, k): pass\n"
        "number = 3\n",
        "utf-8",
    )
    (tmp_path / "absent.py").write_text("import numpy, no_such_module\ndef f(x): return x\n")
    return lambda *arguments: (main(["compare", *arguments]), *capsys.readouterr())


def test_the_command(command, tmp_path):
    code, out, _ = command("old.py:f", "new.py:wrong", "x=10", "--json", "-o", "both.svg")
    report = json.loads(out)
    assert (code, report["equal"], report["kind"], report["tried"]) == (1, False, "pieces", 1)
    assert (tmp_path / "both.svg").exists()
    code, out, _ = command("old.py:f", "new.py:right", "x=N,2", "--python-b", sys.executable)
    assert code == 0 and out.startswith("equal (") and "noise" not in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["nowhere.py:f"], "No such file"),
        (["new.py"], "name the function"),
        (["new.py:rihgt"], "did you mean right"),
        (["new.py:broken"], "NameError"),
        (["new.py:two"], "do not fit"),
        (["new.py:Layer"], "without arguments"),
        (["new.py:number"], "cannot be called"),
        (["absent.py:f"], "no_such_module"),
        (["new.py:right", "--python-a", "no-such-python"], "no Python interpreter"),
        (["np.flpi(x)"], "did you mean np.flip"),
    ],
)
def test_trouble_is_exit_2(command, arguments, words):
    code, out, err = command(arguments[0], "x", "x=4", *arguments[1:])
    assert (code, out) == (2, "") and words in err and err.count("\n") == 1


WINDOWED = """
import numpy as np

class Config:
    window: int = 4 * 1024

class Old:
    def __init__(self):
        self.config = Config()

    def __call__(self, x):
        rows = x.reshape(len(x), -1) * 1
        if rows.shape[1] > self.config.window:
            rows = rows[:, 1:]
        return rows

def new(x):
    return x.reshape(len(x), -1) * 1
"""


@pytest.mark.parametrize("is_live", [False, True])
def test_shapes_are_chosen_from_the_comparisons_in_the_code(is_live, tmp_path):
    """The threshold is computed, is read from a setting, and is on a product of lengths."""
    path = tmp_path / "windowed.py"
    path.write_text(WINDOWED)
    sides = f"{path}:Old", f"{path}:new"
    if is_live:
        names = runpy.run_path(str(path))
        sides = names["Old"](), names["new"]
    result = rs.compare(*sides, {"x": "2,N,3"}, min_size=1, tries=20)
    assert (result.kind, result.shapes) == ("shape", {"x": (2, 1366, 3)})


@pytest.mark.parametrize(
    ("a", "b", "length"),
    [
        ("np.roll(x, min(len(x), 5000) // 2)", "np.roll(x, len(x) // 2)", 5002),
        ("np.flip(x)[:70000]", "np.flip(x)", 70001),
        ("np.flip(x) if len(x) * 3 == 6303 else x", "np.copy(x)", 2101),
    ],
)
def test_a_branch_beyond_the_usual_lengths_is_found(a, b, length):
    result = rs.compare(a, b, {"x": "N"}, min_size=1)
    assert not result and length <= result.shapes["x"][0] < 2 * length


def test_a_branch_that_is_too_large_to_try_is_named():
    result = rs.compare("np.copy(x)[:500000]", "np.copy(x)", {"x": "N,100"}, tries=5)
    assert result and any("too large to try" in warning for warning in result.warnings)


def test_a_length_may_be_a_formula():
    result = rs.compare(
        "torch.chunk(x, 2, 1)", "paddle.chunk(x, 2, 1)", {"x": "N,2*H+2"}, min_size=1
    )
    assert result and not rs.compare("torch.chunk(x, 2)", "paddle.chunk(x, 2)", {"x": "2*H+1,"})
