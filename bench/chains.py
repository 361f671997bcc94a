"""Seeded random chains on awkward shapes, so that speed is not tuned to twenty workloads."""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
_MIB = 1 << 20
_DTYPES = ["u1", "u1", "V3", "u2", "u2", "f4", "f4", "V6", "f8", "V12", "c16"]


class Step(NamedTuple):
    text: str
    apply: Callable[[Any, Any], Any]  # takes an array namespace and an array
    shape: Shape  # of its result


class Chain(NamedTuple):
    shape: Shape  # of each input
    dtype: str
    inputs: int
    steps: list[Step]  # with several inputs, the first step joins them

    def run(self, xp: Any, *xs: Any) -> Any:
        x = xs if self.inputs > 1 else xs[0]
        for step in self.steps:
            x = step.apply(xp, x)
        return x

    def __str__(self) -> str:
        steps = "; ".join(step.text for step in self.steps)
        return f"{self.inputs} x {self.shape} {self.dtype}: {steps}"


def _with(shape: Shape, axis: int, *lengths: int) -> Shape:
    return shape[:axis] + lengths + shape[axis + 1 :]


def _transpose(rng: random.Random, shape: Shape) -> Step:
    order = tuple(range(len(shape)))
    while list(order) == sorted(order):
        order = tuple(rng.sample(order, len(order)))
    after = tuple(shape[i] for i in order)
    return Step(f"transpose{order}", lambda xp, x: xp.transpose(x, order), after)


def _flip(rng: random.Random, shape: Shape) -> Step:
    axes = tuple(sorted(rng.sample(range(len(shape)), rng.randint(1, 2))))
    return Step(f"flip{axes}", lambda xp, x: xp.flip(x, axes), shape)


def _slice(rng: random.Random, shape: Shape) -> Step:
    axis = rng.randrange(len(shape))
    start, step = rng.randrange(min(4, shape[axis] // 2 + 1)), rng.choice([1, 2, 2, 3, -2])
    part = slice(start if step > 0 else -1 - start, None, step)
    key = (slice(None),) * axis + (part,)
    after = _with(shape, axis, len(range(shape[axis])[part]))
    return Step(f"axis {axis} [{part.start}::{step}]", lambda xp, x: x[key], after)


def _pad(rng: random.Random, shape: Shape) -> Step:
    axes = rng.sample(range(len(shape)), rng.randint(1, 2))
    widths = [
        (rng.randint(0, 3), rng.randint(1, 3)) if axis in axes else (0, 0)
        for axis in range(len(shape))
    ]
    after = tuple(n + sum(width) for n, width in zip(shape, widths, strict=True))
    return Step(f"pad{widths}", lambda xp, x: xp.pad(x, widths), after)


def _roll(rng: random.Random, shape: Shape) -> Step:
    axis = rng.randrange(len(shape))
    shift = rng.randint(1, max(1, shape[axis] - 1))
    return Step(f"roll({shift}, {axis})", lambda xp, x: xp.roll(x, shift, axis), shape)


def _deal(rng: random.Random, shape: Shape) -> Step:
    """Deals one axis out into a new one, as space_to_depth does."""
    axis = max(rng.sample(range(len(shape)), 2), key=lambda i: shape[i])
    block = min(rng.randint(2, 5), shape[axis])
    count, to = shape[axis] // block, rng.randrange(len(shape) + 1)
    key, split = (slice(None),) * axis + (slice(count * block),), _with(shape, axis, count, block)
    rest = _with(shape, axis, count)

    def apply(xp: Any, x: Any) -> Any:
        return xp.moveaxis(xp.reshape(x[key], split), axis + 1, to)

    return Step(f"deal axis {axis} by {block} to {to}", apply, (*rest[:to], block, *rest[to:]))


def _join(rng: random.Random, shape: Shape, count: int) -> Step:
    axis = rng.choice([len(shape) - 1, rng.randrange(len(shape))])
    if rng.random() < 0.5:
        after = _with(shape, axis, count * shape[axis])
        return Step(f"concatenate({axis})", lambda xp, xs: xp.concatenate(xs, axis), after)
    after = _with(shape, axis, shape[axis], count)
    return Step(f"stack({axis + 1})", lambda xp, xs: xp.stack(xs, axis + 1), after)


def _shape(rng: random.Random, elements: float) -> Shape:
    """Two to four long axes of odd length, and mostly one of 2 to 12 channels."""
    channels = rng.choice([0, 0, 3, rng.randint(2, 12), rng.randint(2, 12)])
    weights = [rng.uniform(1, 2.5) for _ in range(rng.randint(2, 4))]
    shape = [int((elements / (channels or 1)) ** (w / sum(weights))) | 1 for w in weights]
    if channels:
        shape.insert(rng.choice([len(shape), len(shape), 1]), channels)
    return tuple(shape)


def random_chain(seed: int) -> Chain:
    """One to four steps whose result has 4 to 64 MiB and is not a view of contiguous memory."""
    rng = random.Random(seed)
    while True:
        dtype, inputs = rng.choice(_DTYPES), rng.choice([1, 1, 1, rng.randint(2, 6)])
        itemsize = np.dtype(dtype).itemsize
        shape = _shape(rng, 2 ** rng.uniform(2, 6.5) * _MIB / itemsize / inputs)
        steps = [_join(rng, shape, inputs)] if inputs > 1 else []
        for _ in range(rng.randint(1 - len(steps), 3)):
            make = rng.choice([_transpose, _transpose, _flip, _slice, _pad, _roll, _deal])
            steps.append(make(rng, steps[-1].shape if steps else shape))
        chain = Chain(shape, dtype, inputs, steps)
        if 4 * _MIB <= math.prod(steps[-1].shape) * itemsize <= 64 * _MIB and _moves(chain):
            return chain


def _moves(chain: Chain) -> bool:
    if any(step.text.startswith(("pad", "roll", "stack", "concat")) for step in chain.steps):
        return True
    x = np.empty(chain.shape, chain.dtype)  # never touched, so it costs no memory
    result = chain.run(np, x)
    return not (result.flags.c_contiguous and np.may_share_memory(result, x))
