"""Libraries whose memory restride does not fill get stand-ins, which keep the same contract."""

import dask.array as da
import jax.numpy as jnp
import numpy as np
import pytest

import restride as rs

X = np.arange(12, dtype=np.float32).reshape(3, 4)
LIBRARIES = {"dask": lambda: da.from_array(X, 2), "jax": lambda: jnp.asarray(X)}


@pytest.fixture(params=LIBRARIES)
def x(request):
    return LIBRARIES[request.param]()


def equal(x, expected):
    return np.array_equal(np.asarray(x), expected)


def closure(x):
    y = x.T[::-1]
    return lambda: y + 1


def caught(x):
    try:
        return x.T.reshape(5)
    except (TypeError, ValueError):
        return x.T[1:]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.T[::-1].reshape(2, 2, 3) * 2,
        lambda x: (x.T[::-1] + 1).T[1:],
        lambda x: rs.roll(x, 1, 0).sum(0)[::-1],
        lambda x: rs.concat([x.T, -x.T]),
        lambda x: x.T if float(x[::-1][0, 0]) > 3 else x,
        lambda x: sum(row[::-1] for row in x.T),
        lambda x: closure(x)(),
        caught,
    ],
)
def test_the_library_runs_what_is_not_layout(function, x):
    for _ in range(2):
        result = rs.fuse(function)(x)
        assert isinstance(result, type(x)) and equal(result, function(X))


def test_a_chain_is_one_pass(x):
    plan = rs.fuse(lambda x: rs.pad(x.T[::-1].reshape(2, 6), 1)).plan(x)
    assert len(plan.stages) == 1 and "plain" not in str(plan)


def test_no_stand_in_is_seen_or_left_behind(x):
    class Owner:
        pass

    owner, kept = Owner(), {"all": []}

    def store(x):
        y = x.T[::-1]
        owner.y = kept["y"] = y
        kept["all"].append(y[1:])
        return isinstance(y.T, type(x)), type(y.T) is type(x), closure(x)

    is_instance, is_type, later = rs.fuse(store)(x)
    assert is_instance and is_type and equal(later(), X.T[::-1] + 1)
    for y, expected in [(owner.y, X.T[::-1]), (kept["y"], X.T[::-1]), (*kept["all"], X.T[-2::-1])]:
        assert type(y) is type(x) and equal(y, expected)


def test_an_error_leaves_no_stand_in_behind(x):
    kept = []

    def fail(x):
        y = x.T
        kept.append(y)
        raise KeyError(y[1:])

    with pytest.raises(KeyError) as caught:
        rs.fuse(fail)(x)
    assert type(kept[0]) is type(x) is type(caught.value.args[0])


def test_a_write_in_place_comes_after_the_copy():
    def write(x):
        y = x.T[::-1]
        x[0] = -1
        return y, x[::-1]

    before, after = rs.fuse(write)(da.from_array(X, 2))
    assert equal(before, X.T[::-1]) and equal(after, [X[2], X[1], [-1] * 4])
