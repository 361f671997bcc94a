"""Expressions: what they may say, how people type them, and their limits."""

import contextlib
import random

import numpy as np
import pytest
from chains import same
from expressions import SHAPES, random_text

import restride as rs
from restride._frontend.expressions import budget
from restride._frontend.shapes import trace
from restride._support.user_text import parse_shape

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("flip(x, 1)", X[:, ::-1]),
        ("rs.roll(x, shift=-1, axis=2).T", np.roll(X, -1, 2).T),
        (
            "x.reshape(*x.shape[:-1], 2, x.shape[-1] // 2)[..., ::-1]",
            X.reshape(2, 3, 2, 2)[..., ::-1],
        ),
        (
            "concat([x[..., i::2] for i in range(2)], 0)",
            np.concatenate([X[..., ::2], X[..., 1::2]]),
        ),
        ("[x := roll(x, 1, 2) for _ in range(2)]; x", np.roll(X, 2, 2)),
        ("[k for k in range(9)]; roll(x, 1, k)", np.roll(X, 1, 2)),
        ("return x.T\nflip(x)", X.T),
        ("a, b = unstack(x); stack([b, a])", X[::-1]),
        ("strided_slice(x, np.s_[1, ::2])", X[1, ::2]),
        ("numpy.take(x, picks, len(x))", X[..., [3, 0]]),
        ("x[..., picks[::-1]]", X[..., [0, 3]]),
        ("roll(x, picks[0], k)", np.roll(X, 3, 2)),
        ("x.astype(np.uint8)", X.astype(np.uint8)),
        ("rearrange(x, 'a b c -> c (a b)')", X.reshape(6, 4).T),
        ("\ufeff y = reshape\uff08x\uff0c\u30106\uff0c\u22121\u3011\uff09\n", X.reshape(6, 4)),
        ("pad(x, 1, \u201cedge\u201d)", np.pad(X, 1, "edge")),
        ("F.pad(x, (1, 0))", np.pad(X, ((0, 0), (0, 0), (1, 0)))),
        ("torch.flip(x, [0]).transpose(0, 1)", X[::-1].swapaxes(0, 1)),
    ],
)
def test_expressions(call, expected):
    assert same(rs.evaluate(call, {"x": X, "picks": np.array([3, 0]), "k": 2}), expected)


def test_the_dialect_says_whose_methods_they_are():
    x = X[0]
    assert same(rs.evaluate("x.transpose(0, 1)", {"x": x}), x)
    assert same(rs.evaluate("x.transpose(0, 1)", {"x": x}, dialect="torch"), x.T)
    with pytest.raises(rs.Error, match="name the dialect"):
        rs.evaluate("paddle.flip(torch.flip(x, [0]), 0).split(2)", {"x": x})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("", "empty"),
        ("reshape(x, (2, 3)", "never closed"),
        ("rehsape(x, -1)", "did you mean reshape"),
        ("np.tranpose(x)", "did you mean np.transpose"),
        ("flip(z)", "z is neither an input"),
        ("[i for i in range(2)]; x[i]", "i is neither an input"),
        ("transpose(x)", "permute_dims"),
        ("np.flip", "not called"),
        ("x @ x", "arithmetic"),
        ("x[0] = 1", "in-place"),
        ("__import__('os')", "neither an input"),
        ("import os", "not allowed"),
        ("x.__class__", "not allowed"),
        ("flip.__globals__", "not allowed"),
        ("'{}'.format(x)", "not allowed"),
        ("(lambda: x)()", "not allowed"),
        ("np.load('x.npy')", "not a layout function"),
        ("x.tofile('x')", "layout methods"),
        ("rearrange(x, 2)", "einops.rearrange"),
        ("[0] * 990_000; [tensor_split(x, 9000) for i in range(99)]", "steps"),
        ("x.astype(',,u1')", "not a data type"),
        ("roll(x, 1 // 0)", "by zero"),
        ("roll(x, 9**9**9)", "too large"),
        ("concat([x] * 10**9)", "steps"),
        ("[[0 for i in range(9999)] for j in range(9999)]", "steps"),
        ("a, b = list", "does not match"),
        ("a, b = np", "does not match"),
        ("a, b = np.s_", "does not match"),
        ("list(np.s_)", "not iterable"),
        ("max(np.s_)", "not iterable"),
        ("a = x;" + "a = a, a;" * 45, "4000000 items"),
        ("a = [x];" + "a = zip(a, a);" * 45, "4000000 items"),
        ("a = x;" + "a = {1: a, 2: a};" * 45, "4000000 items"),
        ("a = 1;" + "a = slice(a, a);" * 45, "4000000 items"),
        ("a = range(99999); [a for i in a]", "4000000 items"),
        ("a = x; [a := [a] for i in range(5000)]; a", "nested"),
        ("x" + ".T" * 5000, "nested"),
        ("(" * 5000, "nested"),
        ("x" + " " * 2_000_000, "limit"),
        ("x\0", "null"),
    ],
    ids=lambda text: ascii(text[:30]),
)
def test_refusals(call, words):
    with pytest.raises(rs.Error, match=words):
        rs.evaluate(call, {"x": X})


def test_a_list_that_is_passed_in_may_be_longer_than_one_that_is_made(monkeypatch):
    monkeypatch.setattr(budget, "_MAX_ITEMS", 10)
    rows = [1, 0] * 10
    assert same(rs.evaluate("x[rows, :]", {"x": X, "rows": rows}), X[rows, :])
    with pytest.raises(rs.Error, match="over 10 items"):
        rs.evaluate("x[[1, 0] * 10, :]", {"x": X})


def test_numpys_key_maker_may_be_passed_in():
    assert same(rs.evaluate("x[s[1, ::2]]", {"x": X, "s": np.s_}), X[1, ::2])


def test_any_well_formed_text_gives_a_result_or_a_refusal():
    results = 0
    for seed in range(3000):
        with contextlib.suppress(rs.Error, MemoryError):
            trace(random_text(random.Random(seed)), SHAPES)
            results += 1
    assert results > 50


@pytest.mark.parametrize(
    "text",
    ["2,4,6", "2x4x6", "2 x 4 x 6", "2\u00d74\u00d76", "2*4*6", "2 4 6", "[2, 4, 6]", "(2,4,6,)",
     "\ufeff\uff082\uff0c4\uff0c6\uff09", "torch.Size([2, 4, 6])"],
)  # fmt: skip
def test_shapes_as_people_type_them(text):
    assert parse_shape(text) == (2, 4, 6)


def test_other_shapes():
    assert parse_shape("()") == parse_shape("") == ()
    assert (
        parse_shape("Bx3xHxW", free=True) == parse_shape("B,3,H,W", free=True) == ("B", 3, "H", "W")
    )
    for text in ("2,,4", "2,-1", "2.5", "B,3", "(2,4"):
        with pytest.raises(rs.Error, match="is not a shape"):
            parse_shape(text)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nx.reshape(6, 4)\n```",
        "*lead, c = x.shape; x.reshape(lead[0] * lead[1], c)",
        "a, *_, c = x.shape; x.reshape(-1, c)",
        "x.reshape(n * 2, -1)",
    ],
)
def test_more_ways_of_writing_it(text):
    x = np.arange(24).reshape(2, 3, 4)
    assert rs.evaluate(text, {"x": x, "n": np.int64(3)}).tolist() == x.reshape(6, 4).tolist()
