"""Drawing a function that takes numbers beside its tensors."""

import numpy as np
import pytest
from figures.reading import assert_shows

import restride as rs
from restride._cli import main

X = np.arange(1, 13).reshape(3, 4)


def rolled(image, axis=0, shift=1):
    return np.roll(image, shift % 4, axis)


@pytest.mark.parametrize("name", ["image", "x"])
def test_a_value_goes_to_the_parameter_of_its_name(name):
    figure = rs.draw(rolled, {name: X.shape}, values={"shift": 2})
    assert_shows(figure, {"out": np.roll(X, 2, 0)})


def test_a_value_in_an_expression():
    figure = rs.draw("np.roll(x, n, (0, 1))", {"x": X.shape}, values={"n": (1, 2)})
    assert_shows(figure, {"out": np.roll(X, (1, 2), (0, 1))})


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "'size'. Give a tensor's shape, or a number's --value"),
        (["size=2"], "write --value size=2"),
        (["--value", "size=2", "--value", "sise=2"], "unexpected keyword argument 'sise'"),
        (["--value", "x=2"], "both a shape and a value"),
        (["--value", "size=two"], "needs a number"),
    ],
)
def test_the_command_says_how_to_give_one(tmp_path, capsys, words, cause):
    (tmp_path / "m.py").write_text("def f(x, size):\n    return x.reshape(12 // size, size)\n")
    assert main(["draw", f"{tmp_path / 'm.py'}:f", "x=3,4", *words]) == 2
    assert cause in capsys.readouterr().err


def test_translate_gives_a_value_by_name_and_the_tensors_in_order():
    names, module = {"np": np}, {}
    exec("def f(image, axis=0, shift=1):\n    return np.roll(image, shift, axis)", names)
    result = rs.translate(names["f"], to="numpy", shapes={"x": X.shape}, values={"shift": 2})
    exec(result.module, module)
    assert np.array_equal(module["f"](X), np.roll(X, 2, 0))
