"""A limit is checked before the work that it bounds. Work is counted in function calls."""

import sys

import numpy as np
import pytest

import restride as rs
import restride.dialects.numpy as dialect

X = np.arange(24).reshape(2, 3, 4)
MANY = range(10**6)


def broadcast(shape):
    return np.broadcast_to(np.int8(0), shape)


def refuses_within(calls, call, words):
    left = calls

    def count(frame, event, arg):
        nonlocal left
        left -= event == "call"
        if left < 0:
            pytest.fail(f"no refusal within {calls} calls")

    sys.setprofile(count)
    try:
        with pytest.raises(rs.Error, match=words):
            call()
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rs.expand_dims(X, MANY), "limit is 64"),
        (lambda: rs.expand_dims(X, range(10**30)), "limit"),
        (lambda: rs.reshape(X, MANY), "limit is 64"),
        (lambda: rs.reshape(X, broadcast(10**12)), "limit"),
        (lambda: rs.unflatten(X, 0, MANY), "limit is 64"),
        (lambda: rs.tile(X, MANY), "limit is 64"),
        (lambda: rs.broadcast_to(X, MANY), "limit is 64"),
        (lambda: rs.sliding_windows(X, 1, broadcast(10**6)), "limit is 64"),
        (lambda: rs.pad(X, MANY), "limit is 64"),
        (lambda: rs.ConcatBuffer(2, MANY, "u1"), "limit is 64"),
        (lambda: dialect.resize(X, MANY), "limit is 64"),
        (lambda: rs.pad(broadcast((2,) * 31), 1, "edge"), "too large"),
        (lambda: rs.pad(broadcast((3,) * 25), 2, "reflect"), "too large"),
        (lambda: rs.take(X, range(2**62), 0), "too large"),
        (lambda: rs.repeat(broadcast((40, 2**30)), [2**40] * 39 + [1], 0), "too large"),
        (lambda: rs.pad(broadcast((2,) * 20), 1, "edge"), "pieces"),
        (lambda: rs.roll(broadcast((3,) * 30), 1, range(30)), "pieces"),
        (lambda: rs.tensor_split(X, range(2 * 10**6)), "pieces"),
        (lambda: rs.tensor_split(X, range(10**9)), "limit is 2000000"),
        (lambda: rs.split(X, sizes=range(10**9)), "limit is 2000000"),
        (lambda: dialect.array_split(X, range(10**9)), "limit is 2000000"),
        (lambda: rs.unstack(broadcast(10**9)), "pieces"),
        (lambda: rs.evaluate("tensor_split(x, 1_999_999)", {"x": X}), "steps"),
    ],
)
def test_a_limit_is_met_before_the_work(call, words):
    assert rs.ConcatBuffer and rs.evaluate("x.T", {"x": X}).size  # imports are not counted
    refuses_within(5000, call, words)


@pytest.mark.parametrize(
    "body",
    ["flip(x)", "x.shape", "np.flip(x)", "list(x)", "tensor_split(x, 999)", "concat([x] * 99)"],
)
def test_what_an_operator_does_counts_as_steps(body, monkeypatch):
    monkeypatch.setattr("restride._frontend.expressions.budget._MAX_STEPS", 20_000)
    rs.evaluate(body, {"x": X})
    text = f"[[{body} for i in range(99)] for j in range(99)]"
    refuses_within(4 * 20_000, lambda: rs.evaluate(text, {"x": X}), "steps")


def test_a_large_table_may_be_read_but_not_for_ever(monkeypatch):
    monkeypatch.setattr("restride._frontend.expressions.budget._MAX_STEPS", 2000)
    inputs = {"x": X, "order": np.arange(200_000) ** 2 % 3}
    assert np.array_equal(rs.evaluate("take(x, order, 1)", inputs), X[:, inputs["order"]])
    with pytest.raises(rs.Error, match="steps"):
        rs.evaluate("[take(x, order, 1) for i in range(9)]", inputs)


@pytest.mark.parametrize("name", ["np.repeat", "torch.repeat_interleave", "ops.repeat_interleave"])
def test_a_table_of_counts_may_be_longer_than_other_arguments(name, monkeypatch):
    monkeypatch.setattr("restride._ops.arguments.MAX_PIECES", 10)
    x, counts = X.ravel(), X.ravel() % 3
    result = rs.evaluate(f"{name}(x, counts)", {"x": x, "counts": counts})
    assert np.array_equal(result, np.repeat(x, counts))


def test_axes_of_one_element_make_no_pieces():
    x = np.arange(2, dtype=np.int8).reshape((2,) + (1,) * 13)
    assert np.array_equal(rs.pad(x, 1, "edge"), np.pad(x, 1, "edge"))
