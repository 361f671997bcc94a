"""The calls in every operator's docstring, ready for another library's arrays. Needs only NumPy."""

import doctest
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import restride as rs
from restride._dispatch.operators import OPERATORS

NAMES = [name for name in OPERATORS if name in dir(rs)]


class Example(NamedTuple):
    call: Callable  # takes the inputs, and gives a tuple
    inputs: list  # float32 ramps in the docstring's shapes, so that any misplaced element shows


class _Listener:
    """Stands for `rs` in a docstring."""

    def __init__(self):
        self.heard = []

    def __getattr__(self, name):
        def call(x, *args, **kwargs):
            self.heard.append((name, x, args, kwargs))
            return getattr(rs, name)(x, *args, **kwargs)

        return call


def arrays_of(x, args):
    """The arrays of a docstring's call. Its indices are always lists."""
    return [*(x if isinstance(x, list) else [x]), *[a for a in args if isinstance(a, np.ndarray)]]


def with_arrays(name, x, args, kwargs):
    """The call as a function of `arrays_of` it."""
    operator, joins = getattr(rs, name), isinstance(x, list)
    second = [isinstance(a, np.ndarray) for a in args]
    args = [None if is_array else a for a, is_array in zip(args, second, strict=True)]

    def call(*xs):
        others = [xs[1] if second[i] else a for i, a in enumerate(args)]
        return operator(list(xs) if joins else xs[0], *others, **kwargs)

    return call


def _example(name, x, args, kwargs):
    alone = with_arrays(name, x, args, kwargs)

    def call(*xs):
        result = alone(*xs)
        return result if isinstance(result, tuple) else (result,)

    return Example(call, [ramp(a.shape, 100 * i) for i, a in enumerate(arrays_of(x, args))])


def ramp(shape, start=0):
    return np.arange(start + 1, start + 1 + np.prod(shape), dtype=np.float32).reshape(shape)


def _examples():
    listener = _Listener()
    for name in NAMES:
        for example in doctest.DocTestParser().get_examples(OPERATORS[name].define.__doc__):
            exec(example.source, {"np": np, "rs": listener})
    assert {name for name, *_ in listener.heard} == set(NAMES)
    return [_example(*heard) for heard in listener.heard]


EXAMPLES = _examples()
INPUTS = [x for example in EXAMPLES for x in example.inputs]
_CALLS = [(example.call, len(example.inputs)) for example in EXAMPLES]


def every_example(*xs):
    """All of them as one function of `INPUTS`, since a compiler takes long to start."""
    results, at = [], 0
    for call, count in _CALLS:
        results += call(*xs[at : at + count])
        at += count
    return tuple(results)


EXPECTED = every_example(*INPUTS)  # by the CPU core, which shares no code with the compilers' path
WEIGHTS = [np.random.default_rng(0).integers(-9, 9, y.shape).astype(np.float32) for y in EXPECTED]


def _gradients():
    """Of sum(WEIGHTS * results), from where each element of a numbering of all inputs ends up."""
    starts = np.cumsum([0] + [x.size for x in INPUTS])
    numbered = [ramp(x.shape, start) for x, start in zip(INPUTS, starts, strict=False)]
    total = np.zeros(starts[-1] + 1, np.float32)  # fill values go to 0
    for moved, weight in zip(every_example(*numbered), WEIGHTS, strict=True):
        np.add.at(total, moved.astype(int).ravel(), weight.ravel())
    return [total[x.astype(int)] for x in numbered]


GRADIENTS = _gradients()


def agree(results, expected):
    for i, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        values = result.detach() if hasattr(result, "detach") else result
        np.testing.assert_array_equal(np.asarray(values), wanted, f"result {i}", strict=True)


def batched(x):
    """Operators that carry the batch along, on (N, 4, 6, 6)."""
    y = rs.pad(rs.roll(x, (1, -2), (2, 3)), [(0, 0), (0, 0), (1, 1), (2, 0)], "reflect")
    y = rs.space_to_depth(y, 2, order="CRD", layout="channels_first")
    a, b = rs.tensor_split(rs.channel_shuffle(y, 4), [5], 1)
    y = rs.concat([rs.flip(b, 3), rs.strided_slice(a, (..., slice(None, None, -1), slice(4)))], 1)
    woven = rs.batch_to_space_nd(rs.space_to_batch_nd(y, [3, 2], [[1, 1], [0, 0]]), [3, 2])
    return (
        rs.reshape(rs.swapaxes(woven, 1, 2), (-1, 4, 72)),
        rs.im2col(x, 3, stride=2, padding=1),
        rs.from_format(rs.to_format(x, "NC1HWC0", c0=3), "NC1HWC0", _shape(x)),
        rs.take(rs.diagonal(rs.sliding_windows(x, 4, 3), 1, 1, 2), [3, 0, 1], -1),
        rs.repeat(rs.tile(rs.flip(x, 0), (2, 1, 1, 1)), 2, 0),
    )


def _shape(x):
    if x.shape[0] is None:
        import tensorflow as tf

        return tf.shape(x)[0], *x.shape[1:]
    return x.shape
