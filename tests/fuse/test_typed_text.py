"""Only punctuation is respelled: names, strings and numbers mean what was typed."""

import numpy as np
import pytest

import restride as rs
from restride._cli import main

X = np.arange(24).reshape(4, 6)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("roll(x, 2²)", "²"),
        ("x.reshape(6×4)", "×.*comma"),
        ("roll(x, ½)", "½"),
        ("roll(x, ①)", "①"),
        ("x²", "²"),
        ("pad(x, 1, “edge)", "unterminated string"),
    ],
)
def test_other_signs_are_refused_by_name(text, cause):
    with pytest.raises(rs.ExpressionError, match=cause):
        rs.evaluate(text, {"x": X})


@pytest.mark.parametrize("shape", ["2²", "2,3²", "①,2"])
def test_other_signs_make_no_shape(shape):
    with pytest.raises(rs.Error, match="is not a shape"):
        rs.draw("flip(x)", {"x": shape})


@pytest.mark.parametrize("name", ["m²", "权重（左），1。", "it’s", "µ", "ﬁ", "a×b", "# 1"])
@pytest.mark.parametrize("quotes", ['""', "“”"])
def test_a_string_stays_as_typed(name, quotes, tmp_path):
    text = f"｛{quotes[0]}{name}{quotes[1]}：flip（x）｝  # it’s “done”"
    np.save(tmp_path / "x.npy", X)
    assert main(["run", text, f"x={tmp_path}/x.npy", "-o", f"{tmp_path}/out.npz"]) == 0
    with np.load(tmp_path / "out.npz") as out:
        assert list(out) == [name] and np.array_equal(out[name], np.flip(X))


def test_names_that_python_would_merge_stay_apart(capsys):
    micro, mu = "\u00b5", "\u03bc"
    result = rs.evaluate(f"stack([{micro}, {mu}])", {micro: X, mu: -X})
    assert np.array_equal(result, np.stack([X, -X]))
    assert main(["draw", f"flip({micro})", f"{micro}＝2×3"]) == 0
    assert mu not in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "```python\r\ny = flip(x, 0)\r\nswapaxes(y[::-1], 0, 1)\r\n```\r\n",
        "\ufeff    y = x\r\n\r\n    y.T\r\n",
        ">>> y = permute_dims(x,\r\n...     (1, 0))\r\n>>> y",
        "rearrange（x，‘a b -》 b a’）",
        "rearrange(x, '（a c） b －＞ b （a c）', c=２)",
        "rearrange(x, pattern='a b → b a')",
        "x［…，：］.T",
    ],
)
def test_pasted_text(text):
    assert np.array_equal(rs.evaluate(text, {"x": X}), X.T)
    assert "(6, 4)" in rs.draw(text, {"x": X.shape}).caption
