"""Random chains of operators, each step beside an independent statement of it in NumPy."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import restride as rs
from restride._dialects import proxy_for
from restride._frontend.program import FinishedTrace, add_input
from restride._graph.graph import Graph
from restride._libraries import library_of

DTYPES = ["u1", "u2", "f4", "i8", "c16", "V3", "V6", "V12", "V5"]
# `randbytes` overflows from 256 MiB. Pieces of whole 32-bit words give the same bytes.
_PIECE = 1 << 24


class Step(NamedTuple):
    text: str
    ours: Any
    numpy: Any


class Chain(list):
    def ours(self, x):
        for step in self:
            x = step.ours(x)
        return x

    def numpy(self, x):
        for step in self:
            x = step.numpy(x)
        return x

    def __repr__(self):
        return " -> ".join(step.text for step in self)


def random_bytes(rng, shape, dtype):
    dtype = np.dtype(dtype)
    data, nbytes = bytearray(), math.prod(shape) * dtype.itemsize
    for start in range(0, nbytes, _PIECE):
        data += rng.randbytes(min(_PIECE, nbytes - start))
    return np.frombuffer(data, dtype).reshape(shape)


def random_shape(rng, size):
    """Mostly small odd lengths, with the odd long one, 1 or 0."""
    shape = []
    for _ in range(rng.randint(1, 5)):
        room = max(1, size // max(1, math.prod(shape)))
        length = rng.choice(
            [1, 2, 2, 3, 3, 4, 5, 6, 8, 12, 16, rng.randint(1, 40), rng.randint(1, 300)]
        )
        shape.append(0 if rng.random() < 0.005 else min(length, room))
    rng.shuffle(shape)
    return tuple(shape)


def random_input(rng, size=2000, large=False):
    """Any strides: permuted, reversed, stepped, broadcast, or a field of unaligned records."""
    shape, dtype = random_shape(rng, size), np.dtype(rng.choice(DTYPES))
    while large and math.prod(shape) < size // 4:
        shape = random_shape(rng, size)
    if rng.random() < 0.4:
        return random_bytes(rng, shape, dtype)
    order = rng.sample(range(len(shape)), len(shape))
    steps = [rng.choice([1, 1, 1, -1, 2, -2, 3, 0]) for _ in shape]
    whole = [shape[i] * abs(steps[i]) or min(shape[i], 1) for i in order]
    if rng.random() < 0.15:
        x = random_bytes(rng, whole, [("gap", "u1"), ("item", dtype)])["item"]
    else:
        x = random_bytes(rng, whole, dtype)
    x = x.transpose(np.argsort(order))[tuple(slice(None, None, step or 1) for step in steps)]
    return np.broadcast_to(x, shape) if 0 in steps else x


def same(a, b):
    """Equal to the bit, so that NaNs count."""
    return a.shape == b.shape and a.dtype == b.dtype and a.tobytes() == b.tobytes()


def traced(function, x):
    library = library_of([x])
    graph = Graph(library, proxy_for(library))
    graph.tracked = library.tracks([x])
    return FinishedTrace(graph, function(graph.wrap(add_input(graph, x))))


def in_one_pass(function, x, out=None):
    """The function's plan, run in the core whatever its size."""
    return traced(function, x).run([x], None if out is None else [out])


def random_chain(rng, shape, length, limit=20_000, steps=None):
    chain, x = Chain(), np.zeros(shape, bool)
    while len(chain) < length:
        step = rng.choice(steps or STEPS)(rng, x.shape) if x.ndim else reshape(rng, ())
        if step and (y := step.numpy(x)).size <= max(limit, x.size) and y.ndim <= 7:
            chain.append(step)
            x = y
    return chain


def call(name, reference, *args, **kwargs):
    text = ", ".join([*map(repr, args), *(f"{k}={v!r}" for k, v in kwargs.items())])
    return Step(f"{name}({text})", lambda x: getattr(rs, name)(x, *args, **kwargs), reference)


def divisor(rng, n):
    return rng.choice([d for d in range(1, min(n, 400) + 1) if n % d == 0] or [1])


def axis_in(rng, shape):
    return rng.randrange(-len(shape), len(shape))


def zero_padded(x, widths):
    """np.pad cannot make a zero of every dtype."""
    for axis, (before, after) in enumerate(widths):
        if before or after:
            edges = [(*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in (before, after)]
            x = np.concatenate([np.zeros(edges[0], x.dtype), x, np.zeros(edges[1], x.dtype)], axis)
    return x


def reshape(rng, shape):
    left, new = math.prod(shape), []
    for _ in range(rng.randint(0, 3)):
        new.append(divisor(rng, left))
        left //= new[-1]
    new.insert(rng.randint(0, len(new)), left)
    return call("reshape", lambda x: x.reshape(new), new)


def permute(rng, shape):
    axes = rng.sample(range(len(shape)), len(shape))
    return call("permute_dims", lambda x: x.transpose(axes), axes)


def axes(rng, shape):
    a, b = axis_in(rng, shape), axis_in(rng, shape)
    k, distinct = rng.randint(-3, 3), (a - b) % len(shape)
    return rng.choice(
        [
            call("swapaxes", lambda x: x.swapaxes(a, b), a, b),
            call("moveaxis", lambda x: np.moveaxis(x, a, b), a, b),
            call("expand_dims", lambda x: np.expand_dims(x, a), a),
            call("squeeze", np.squeeze),
            call("flatten", np.ravel),
            call("copy", np.copy),
            call("broadcast_to", lambda x: np.broadcast_to(x, (2, *shape)), (2, *shape)),
            distinct and call("diagonal", lambda x: x.diagonal(k, a, b), k, a, b),
            distinct and call("rot90", lambda x: np.rot90(x, k, (a, b)), k, (a, b)),
        ]
    )


def slicing(rng, shape):
    def entry(n):
        if n and rng.random() < 0.08:
            return rng.randrange(-n, n)
        step = rng.choice([1, 1, 1, -1, 2, -2, 3])
        ends = [rng.choice([None, None, rng.randint(0, n // 3)]), rng.choice([None, n - n // 4])]
        return slice(*ends[:: 1 if step > 0 else -1], step)

    key = (*map(entry, shape), ...)
    return call("strided_slice", lambda x: x[key], key)


def flip(rng, shape):
    chosen = tuple(rng.sample(range(len(shape)), rng.randint(1, len(shape))))
    return call("flip", lambda x: np.flip(x, chosen), chosen)


def roll(rng, shape):
    chosen = rng.choice([None, axis_in(rng, shape), (axis_in(rng, shape), axis_in(rng, shape))])
    shift = rng.randint(-9, 9)
    return call("roll", lambda x: np.roll(x, shift, chosen), shift, chosen)


def pad(rng, shape):
    widths = [[rng.choice([0, 0, 0, 1, 2, 7]) for _ in "ab"] for _ in shape]
    mode = rng.choice(["constant"] * 4 + ["edge", "reflect", "symmetric", "wrap"])
    if mode == "constant" or 0 in shape:
        return call("pad", lambda x: zero_padded(x, widths), widths)
    return call("pad", lambda x: np.pad(x, widths, mode), widths, mode)


def repeats(rng, shape):
    axis = axis_in(rng, shape)
    n, reps = shape[axis], [rng.randint(1, 2) for _ in range(rng.randint(1, len(shape) + 1))]
    counts = rng.choice([rng.randint(1, 3), [rng.randint(0, 3) for _ in range(n)] or 1])
    picks = [rng.randrange(-n, n) for _ in range(rng.choice([1, 3, 90]))] if n else None
    return rng.choice(
        [
            call("tile", lambda x: np.tile(x, reps), reps),
            call("repeat", lambda x: np.repeat(x, counts, axis), counts, axis),
            picks and call("take", lambda x: np.take(x, picks, axis), picks, axis),
        ]
    )


def windows(rng, shape):
    axis = rng.randrange(len(shape))
    size, step = rng.randint(min(1, shape[axis]), min(4, shape[axis])), rng.randint(1, 3)

    def reference(x):
        every = np.lib.stride_tricks.sliding_window_view(x, size, axis)
        return every[(slice(None),) * axis + (slice(None, None, step),)]

    return call("sliding_windows", reference, size, axis, step=step)


def cut_and_join(rng, shape):
    axis, count = axis_in(rng, shape), rng.randint(1, 5)
    order = rng.choices(range(count), k=rng.randint(1, 5))
    joint = axis_in(rng, shape)

    def rearranged(split, join):
        return lambda x: join([split(x, count, axis)[i] for i in order], axis)

    def mirrored(flip, join):
        return lambda x: join([x, flip(x, axis), x], joint)

    return rng.choice(
        [
            Step(
                f"concat(tensor_split({count}, {axis}){order})",
                rearranged(rs.tensor_split, rs.concat),
                rearranged(np.array_split, np.concatenate),
            ),
            Step(
                f"stack([x, flip({axis}), x], {joint})",
                mirrored(rs.flip, rs.stack),
                mirrored(np.flip, np.stack),
            ),
            0 < shape[axis] < 20
            and Step(
                f"stack(unstack({axis})[::-1], {joint})",
                lambda x: rs.stack(rs.unstack(x, axis)[::-1], joint),
                lambda x: np.stack(np.unstack(x, axis=axis)[::-1], joint),
            ),
        ]
    )


def batch_to_space(rng, shape):
    m, batch, block = rng.randrange(len(shape)), shape[0], []
    for _ in range(m):
        block.append(divisor(rng, batch))
        batch //= block[-1]
    full = [n * b for n, b in zip(shape[1:], block, strict=False)]
    crops = [[rng.randint(0, min(3, n // 2)) for _ in "ab"] for n in full]

    def reference(x):
        y = x.reshape((*block, batch, *shape[1:]))
        woven = [axis for i in range(m) for axis in (m + 1 + i, i)]
        y = y.transpose((m, *woven, *range(2 * m + 1, y.ndim)))
        y = y.reshape((batch, *full, *shape[m + 1 :]))
        return y[(slice(None), *(slice(a, n - b) for n, (a, b) in zip(full, crops, strict=True)))]

    return call("batch_to_space_nd", reference, block, crops)


def space_to_batch(rng, shape):
    m = rng.randrange(len(shape))
    block, pads = [rng.randint(1, 3) for _ in range(m)], []
    for n, b in zip(shape[1:], block, strict=False):
        before = rng.randint(0, 2)
        pads.append([before, -(n + before) % b])

    def reference(x):
        y = zero_padded(x, [(0, 0), *pads])
        outer, rest = [n // b for n, b in zip(y.shape[1:], block, strict=False)], shape[m + 1 :]
        y = y.reshape((shape[0], *(n for p in zip(outer, block, strict=True) for n in p), *rest))
        y = y.transpose(
            (*range(2, 2 * m + 1, 2), 0, *range(1, 2 * m, 2), *range(2 * m + 1, y.ndim))
        )
        return y.reshape((shape[0] * math.prod(block), *outer, *rest))

    return call("space_to_batch_nd", reference, block, pads)


def shuffle(rng, shape):
    axis = rng.randrange(len(shape))
    groups = divisor(rng, shape[axis])
    split = (*shape[:axis], groups, shape[axis] // groups, *shape[axis + 1 :])
    return call(
        "channel_shuffle",
        lambda x: x.reshape(split).swapaxes(axis, axis + 1).reshape(shape),
        groups,
        axis=axis,
    )


STEPS = [reshape, permute, slicing] * 2 + [
    axes, flip, roll, pad, repeats, windows, cut_and_join, batch_to_space, space_to_batch, shuffle
]  # fmt: skip


def check(rng, size=2000, longest=6):
    """One chain step by step, fused and traced, in restride's spelling and in NumPy's."""
    x = random_input(rng, size, large=size > 10_000)
    chain = random_chain(rng, x.shape, rng.randint(1, longest), 10 * size)
    expected = chain.numpy(x)
    whole = [partial(in_one_pass, spelling) for spelling in (chain.ours, chain.numpy)]
    for way in (chain.ours, rs.fuse(chain.ours), rs.fuse(chain.numpy), *whole):
        assert same(way(x), expected), f"{x.shape} {x.strides} {x.dtype}: {chain}"
