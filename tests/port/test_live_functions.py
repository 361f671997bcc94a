"""A loaded function is translated as it runs, whatever its file says by now."""

import __future__

import ast
import functools
import marshal

import numpy as np
import pytest

import restride as rs

X = np.arange(8).reshape(2, 4)


def function(body, parameters="x, a=0, n=1"):
    return f"import numpy as np\ndef f({parameters}):\n    {body}\n"


@pytest.fixture
def load(tmp_path):
    def load(source, edited=None):
        path, names = tmp_path / "model.py", {}
        exec(marshal.loads(marshal.dumps(compile(source, path, "exec"))), names)  # as from a .pyc
        path.write_text(edited or source, encoding="utf-8")
        return names["f"]

    return load


def check(f, shape=X.shape):
    """With a name in the shape, it must be read from its source."""
    names = {}
    exec(rs.translate(f, to="numpy", shapes={"x": shape}).module, names)
    translated = names.get(f.__name__) or names["translated"]
    assert translated(X).tolist() == f(X).tolist()


@pytest.mark.parametrize(
    ("body", "edited"),
    [
        ("return x[:, 1:]", "return x[:, 2:]"),
        ("return x[:, 1:]", "return x[:, :1]"),
        ("return x[:, 1:]", "return x[:, 1:].T"),
        ("return x[:, 1:]", "return x[:, -1:]"),
        ("return x[a, n]", "return x[a:n]"),
        ("return x.T if n else x", "return x.T if not n else x"),
        ("return x[a or n]", "return x[a and n]"),
        ("return np.roll(x, shift=a, axis=n)", "return np.roll(x, axis=a, shift=n)"),
        ("assert x.ndim == 2\n    return x[1:]", "assert x.ndim == 2\n    return x[:1]"),
        ("x = x.T\n    return x", "assert x.ndim\n    return x"),
        ("if a:\n        x = x.T\n        x = x[1]\n    return x",
         "if a:\n        x = x.T\n    x = x[1]\n    return x"),
    ],
)  # fmt: skip
def test_an_edited_body_is_not_read(load, body, edited):
    check(load(function(body), function(edited)))


@pytest.mark.parametrize("edited", ["x, n=2", "x, n", "x, n=1.0", "x, n=gone", "x, n=exit()"])
@pytest.mark.parametrize("star", [",", ", *,"])
def test_an_edited_default_is_not_read(load, edited, star):
    source, edited = (function("return x[:, n:]", p.replace(",", star)) for p in ("x, n=1", edited))
    check(load(source, edited), ("B", 4))


@pytest.mark.parametrize(
    "source",
    [
        "N = 1\ndef f(x, n=N):\n    return x[:, n:]\nN = 2\n",
        "def f(x, n=1):\n    return x[:, n:]\nf.__defaults__ = (2,)\n",
        "f = [lambda x, n=n: x[:, n:] for n in range(3)][1]\nn = 0\n",
        "def g(k):\n    def f(x, n=k):\n        return x[:, n:]\n    return f\nf, k = g(1), 3\n",
        "def g(x, n=[1]):\n    return x[:, n[0]:]\ng.__defaults__[0][0] = 2\nf = lambda x: g(x)\n",
    ],
)
def test_a_default_has_the_value_that_the_function_holds(load, source):
    check(load(source), ("B", 4))


@pytest.mark.parametrize("default", ["lambda y: y[:, k:]", "lambda y, n=k: y[:, n:]"])
def test_a_lambda_as_a_default_keeps_the_values_that_it_holds(load, default):
    source = f"def g(k):\n    def f(x, cut={default}):\n        return cut(x).T\n    return f\n"
    check(load(source + "f, k = g(1), 3\n"))


def test_a_default_that_has_no_literal_is_traced(load):
    check(load("S = slice(1, 3)\ndef f(x, s=S):\n    return x[:, s]\nS = slice(2)\n"))


@pytest.mark.parametrize(
    "default", ["N + 1", "np.float32", "float('nan')", "slice(None)", "lambda y: y"]
)
def test_a_default_that_still_holds_stays_as_written(load, default):
    f = load("N = 1\n" + function("return x.T", f"x, n={default}"))
    assert f"n={default})" in rs.translate(f, to="numpy").module


def flipping(f):
    return functools.wraps(f)(lambda x: f(x)[::-1])


@flipping
def decorated(x):
    return x.T


@pytest.mark.parametrize("f", [decorated.__wrapped__, flipping(decorated)])
def test_wrappers_count_as_they_are_and_not_as_the_source_shows(f):
    check(f)


def test_a_function_that_pytest_compiled_is_read():
    def f(x):
        assert x.shape[1] % 2 == 0, "odd"
        return np.reshape(x, (x.shape[0], 2, -1))

    check(f, ("B", "N"))


@pytest.mark.parametrize("members", ["8, 0, 16", "16, 8, 0", "0, 16, 8"])
def test_cached_bytecode_is_read_whatever_the_order_of_a_set(load, members):
    check(load(function(f"return x.T if a in {{{members}}} else x")), ("B", 4))


@pytest.mark.parametrize("flags", [0, __future__.annotations.compiler_flag])
def test_a_notebook_cell_is_read(tmp_path, flags):
    path, names = tmp_path / "cell.py", {}
    path.write_text(source := function("return np.flip(x, n)"))
    for statement in ast.parse(source).body:
        exec(compile(ast.Module([statement], []), path, "exec", flags), names)
    check(names["f"], ("B", 4))


def test_a_lambda_is_told_from_the_one_inside_it(load):
    check(load("f = lambda x: x.T if x.ndim == 2 else (lambda x: x[::-1])(x)\n"), ("B", 4))


def test_a_lambda_is_told_from_its_neighbour_on_the_line(load):
    check(load("g, f, h = (lambda x: x[1:]), (lambda x: x.T), (lambda x: x[::-1])\n"), ("B", 4))
