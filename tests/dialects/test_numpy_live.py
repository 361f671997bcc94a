"""The NumPy dialect beside NumPy itself, on odd dtypes and bad indices."""

import itertools

import numpy as np
import pytest

import restride as rs
import restride.dialects.numpy as dialect

X = np.arange(12).reshape(3, 4)
PADDED = np.dtype(
    {"names": ["a", "b"], "formats": ["u1", ">i4"], "offsets": [0, 8], "itemsize": 16}
)
DTYPES = ["?", "u1", ">i4", "<i4", ">f8", "M8[s]", ">M8[D]", "m8[s]", "S2", ">U3", PADDED]
CLASSES = (IndexError, TypeError, OverflowError, ValueError)
INDICES = [
    *[None, True, False, np.True_, 1.0, 1.5, np.float64(1), float("nan"), 1j, "a", b"a", {}, ...],
    *[9, -9, 2**70, [2**70], [2**63], [9], [1.0], ["a"], [None], [], (1, 2), [[0], [1, 2]]],
    *[
        [True],
        [True, False, True],
        range(2),
        slice(1.5, None),
        slice(0, 1, 0),
        slice(None, None, -2),
    ],
    *map(np.array, [1.0, [1.0], [], [[0, 1, 0, 1]], [[True] * 4]]),
    *[np.array([], bool), np.array([1], "u8")],
]


def assert_agrees(theirs, ours):
    try:
        expected = np.asarray(theirs())
    except Exception as error:
        with pytest.raises(next((c for c in CLASSES if isinstance(error, c)), rs.Error)) as caught:
            ours()
        assert isinstance(caught.value, rs.Error)
    else:
        got = np.asarray(ours())
        assert (got.dtype, got.shape, got.tolist()) == (
            expected.dtype,
            expected.shape,
            expected.tolist(),
        )


@pytest.mark.parametrize("index", INDICES, ids=repr)
def test_indices(index):
    for key in (index, ([0], index)):
        assert_agrees(lambda key=key: X[key], lambda key=key: dialect.ndarray.__getitem__(X, key))
    assert_agrees(lambda: np.delete(X, index), lambda: dialect.delete(X, index))
    for name in ("delete", "take", "take_along_axis"):
        theirs, ours = getattr(np, name), getattr(dialect, name)
        if name != "take_along_axis" or isinstance(index, np.ndarray):
            assert_agrees(lambda f=theirs: f(X, index, 0), lambda f=ours: f(X, index, 0))


@pytest.mark.parametrize(
    "text",
    [
        *[f"np.{name}([a, b])" for name in ("concatenate", "stack", "hstack", "vstack", "block")],
        *["np.dstack([a, b])", "np.column_stack([a, b])", "np.append(a, b)", "np.resize(a, 5)"],
        "np.concatenate([a, b], casting='no')",
        "np.concatenate([a, b], dtype='>f8')",
    ],
)
def test_the_dtype_of_a_join(text):
    for first, second in itertools.product(DTYPES, repeat=2):
        names = {"a": np.arange(2).astype(first), "b": np.arange(1, 3).astype(second)}
        for ours in (
            lambda names=names: eval(text, {"np": dialect, **names}),
            lambda names=names: rs.evaluate(text, names),
        ):
            assert_agrees(lambda names=names: eval(text, {"np": np, **names}), ours)


@pytest.mark.filterwarnings("ignore:np.append converted:FutureWarning")  # from NumPy 2.6
@pytest.mark.filterwarnings("ignore:The 'generic' unit:DeprecationWarning")
@pytest.mark.parametrize("number", [1, 300, -1, 2.5, 1j, True, np.float64(2.5), [2.5]], ids=repr)
@pytest.mark.parametrize("dtype", ["u1", "f2", "?", "m8[s]"])
def test_a_python_number_adapts_to_the_arrays(number, dtype):
    names = {"x": X.astype(dtype), "n": number}
    for text in ("np.concatenate([n, x, n], axis=None)", "np.hstack([x[0], n])", "np.append(x, n)"):
        assert_agrees(
            lambda t=text: eval(t, {"np": np, **names}), lambda t=text: rs.evaluate(t, names)
        )


def test_restrides_own_joins_keep_dates_from_durations():
    with pytest.raises(TypeError, match="no common type"):
        rs.concat([np.zeros(1, "M8[s]"), np.zeros(1, "m8[s]")])
