"""NumPy code as people write it: what is traced, and what tracing on shapes alone refuses."""

import dataclasses
import operator
import pickle
import random
from collections import namedtuple

import einops
import einops.array_api
import numpy as np
import pytest
from chains import in_one_pass, same

import restride as rs
from restride._frontend.shapes import trace

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
Pair = namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Sample:
    image: object
    axis: int


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x,
        lambda x: x.T[::-1, None, ..., 1],
        lambda x: x[1, 2, 3],
        lambda x: x.reshape(4, -1, order="F").ravel("F"),
        lambda x: x.T.ravel("K"),
        lambda x: x.T.reshape(-1, order="A"),
        lambda x: x.transpose(1, 0, 2).flatten().repeat(2).copy(),
        lambda x: x[..., [2, 1, 0]],
        lambda x: x[[0, 1], :, [3, 0]],
        lambda x: x[:, np.array([True, False, True])],
        lambda x: x.astype(np.int16)[::-1].astype(">f8").mT,
        lambda x: np.concatenate([x, x.astype("i8")], -1),
        lambda x: np.concatenate([np.broadcast_to(X[:1, :1], (len(x), 1, 4)), x], 1),
        lambda x: np.hstack([x[0, 0], [1, 2], 7]),
        lambda x: np.stack(list(x[0]), np.ndim(x) - 2),
        lambda x: np.block([[x[0], np.zeros_like(x[1])], [np.ones((1, 8), x.dtype)]]),
        lambda x: np.pad(x, ((0, 1), (2, 0), (1, 1)), constant_values=((1, 2), (3, 4), (5, 6))),
        lambda x: np.fft.ifftshift(np.fft.fftshift(x, 1), (0, 2)),
        lambda x: np.resize(np.delete(np.append(x, x[0]), [1, -1]), (7, 11)),
        lambda x: np.take_along_axis(x, np.array([[[1], [0], [3]]]), 2),
        lambda x: np.take(x, [[5, -7]], 1, mode="wrap"),
        lambda x: np.column_stack([np.flipud(x[0]), np.fliplr(x[1])[:, 0]]),
        lambda x: np.rollaxis(np.atleast_3d(x[0]), 2),
        lambda x: rs.fuse(np.flip)(rs.roll(x, 1, 2)).T,
        lambda x: einops.rearrange(x, "b h (w p) -> (b p) w h", p=2),
        lambda x: einops.rearrange([x, x[::-1]], "n b h w -> b (n h) w"),
        lambda x: einops.repeat(x, "b h w -> b (r h) w c", r=2, c=3),
        lambda x: einops.pack([x, x[:, 0]], "b * w")[0],
        lambda x: einops.unpack(x, [[2], []], "b * w")[1],
        lambda x: einops.array_api.rearrange(x, "b h w -> w (h b)"),
        lambda x: einops.array_api.repeat(x, "b h w -> b h (w r)", r=2),
        lambda x: einops.array_api.pack([x, x[:, 0]], "b * w")[0],
        lambda x: einops.array_api.unpack(x, [[2], []], "b * w")[0],
    ],
)
def test_unmodified_functions(function):
    fused = rs.fuse(function)
    for x in (X, X[::-1] + 1, X):
        result = fused(x)
        assert same(result, np.asarray(function(x)))
        assert result.flags.c_contiguous and not np.shares_memory(result, x)
        assert same(in_one_pass(function, x), np.asarray(function(x)))


def test_random_keys_index_as_numpy_does():
    rng = random.Random(0)
    entries = [
        0,
        -1,
        None,
        ...,
        True,
        slice(None),
        slice(None, None, -1),
        slice(1, 3),
        [0, 1],
        [-1],
    ]
    entries += [[[0], [1]], [], [5], np.array(1), np.array([True, False]), X[0] > 5, 2.0]
    for _ in range(1500):
        key = tuple(rng.choices(entries, k=rng.randint(1, 4)))
        pick = operator.itemgetter(key)
        try:
            expected = np.asarray(X[key])
        except IndexError:
            if not any(isinstance(entry, list) and not entry for entry in key):
                with pytest.raises(rs.Error):
                    in_one_pass(pick, X)
                with pytest.raises(IndexError):
                    rs.fuse(lambda x, key=key: x[key])(X)
        else:
            assert same(rs.fuse(lambda x, key=key: x.copy()[key])(X), expected), key
            if expected.size:  # NumPy leaves indices unchecked when the result is empty
                assert same(in_one_pass(pick, X), expected), key


def test_structures_go_in_and_come_out():
    @rs.fuse
    def regroup(images, sample, *, extra):
        turned = np.flip(sample.image, sample.axis)
        return {"all": np.stack(images), "pair": Pair(extra["k"].T, [Sample(turned, 7), None])}

    for axis in (0, 1):
        result = regroup([X, X + 1], Sample(X, axis), extra={"k": X})
        assert same(result["all"], np.stack([X, X + 1])) and same(result["pair"].left, X.T)
        sample, nothing = result["pair"].right
        assert same(sample.image, np.flip(X, axis)) and (sample.axis, nothing) == (7, None)


def test_out_follows_the_structure():
    fused = rs.fuse(lambda x: {"a": x[0], "b": x[1]})
    out = {"b": np.empty_like(X[0]), "a": np.empty_like(X[0])}
    assert fused(X, out=out) is out and same(out["a"], X[0]) and same(out["b"], X[1])


def test_results_are_separate_arrays():
    a, b = rs.fuse(lambda x: [x.astype("i4")] * 2)(X)
    assert same(a, b) and not np.shares_memory(a, b)


def write(x):
    x[0] = 0


def add_in_place(x):
    x += 1


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x + 1, "add"),
        (lambda x: X * x, "multiply"),
        (lambda x: np.sqrt(x), "sqrt"),
        (lambda x: np.mean(x), "mean"),
        (lambda x: x.sum(), "sum"),
        (lambda x: x.rehsape(-1), "did you mean reshape"),
        (lambda x: x[x], "index"),
        (lambda x: X[x], "index"),
        (lambda x: np.take(x, x), "index"),
        (lambda x: x if x[0, 0, 0] else x.T, "branch"),
        (lambda x: x[x > 0], ">"),
        (lambda x: np.ascontiguousarray(x), "np.copy"),
        (lambda x: np.array([x, x]), "np.stack"),
        (lambda x: np.pad(x, 1, "mean"), "mean"),
        (lambda x: np.roll(x.T, 1).ravel("K"), "strides"),
        (lambda x: np.concatenate([x], out=X.copy()), "in-place"),
        (lambda x: einops.reduce(x, "b h w -> b", "mean"), "mean"),
        (lambda x: (row for row in x), "generator"),
        (write, "in-place"),
        (add_in_place, "in-place"),
    ],
)
def test_what_is_not_layout_is_refused_by_name(function, words):
    with pytest.raises(rs.Error, match=words):
        in_one_pass(function, X)


def test_an_array_may_be_a_slices_bound():
    fused = rs.fuse(lambda key, x: x.copy()[key])
    for start in (0, 1):
        assert same(fused(slice(np.int64(start), None), X), X[start:])
        assert same(fused(slice(np.array(start), None), X), X[start:])


def test_a_tuple_that_cannot_be_rebuilt_may_hold_only_constants_in_a_trace():
    class Own(tuple):
        pass

    assert in_one_pass(lambda x: (x, Own(x.shape)), X)[1] == X.shape
    with pytest.raises(rs.Error, match="holds a Own"):
        in_one_pass(lambda x: Own([x]), X)
    result = rs.fuse(lambda x: Own([np.roll(x, 1)]))(X)
    assert type(result) is Own and same(result[0], np.roll(X, 1))


def test_a_list_that_contains_itself():
    endless = [X]
    endless.append(endless)
    assert same(rs.fuse(lambda xs: xs[0])(endless), X)
    assert same(rs.fuse(lambda x: [np.roll(x, 1), endless])(X)[0], np.roll(X, 1))
    with pytest.raises(rs.Error, match="nest"):
        rs.fuse(np.flip, chunks=endless)(X)
    with pytest.raises(rs.Error, match="nest"):
        rs.evaluate("concat(xs)", {"xs": endless})


@pytest.mark.parametrize(
    "function",
    [
        lambda x, endless: x[endless],
        lambda x, endless: rs.take(x, endless, 0),
        lambda x, endless: np.block([x, endless]),
        lambda x, endless: (x, endless),
    ],
)
def test_a_list_whose_first_item_is_itself_is_refused_in_a_trace(function):
    endless = []
    endless += [endless, endless]
    with pytest.raises(rs.Error, match="nest"):
        rs.draw(lambda x: function(x, endless), {"x": X.shape})


def test_a_shape_that_contains_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(rs.Error, match="nest"):
        rs.draw("x", {"x": endless})


def test_a_ragged_mask_is_refused():
    with pytest.raises(rs.Error, match="different lengths"):
        in_one_pass(lambda x: x[[[True], [True, False]]], X)


def test_a_traced_array_cannot_outlive_its_call():
    leaked = []
    trace(lambda x: leaked.append(x) or x, {"x": X.shape})
    with pytest.raises(rs.Error, match="outside the call"):
        leaked[0].reshape(-1)


@rs.fuse
def decorated(x):
    """Its own words."""
    return x.T


class Roller:
    shift = 1

    @rs.fuse
    def roll(self, x):
        return np.roll(x, self.shift)


def test_it_behaves_as_the_function_did():
    assert (decorated.__name__, decorated.__doc__) == ("decorated", "Its own words.")
    assert pickle.loads(pickle.dumps(decorated)) is decorated
    assert same(pickle.loads(pickle.dumps(rs.fuse(np.flip)))(X), np.flip(X))
    assert same(Roller().roll(X), np.roll(X, 1))
    assert str(Roller().roll.plan(X)).startswith("1 stage\nout0 (2, 3, 4) float32: 2 boxes")
    with pytest.raises(ValueError, match="backend"):
        rs.fuse(backend="gpu")(np.flip)
