"""Workloads from a seed: the operators, dtypes, channel counts and odd sizes of real models.

Each kind takes a random generator and a number of bytes, and gives a workload of about that size.
Tune the kernels on seeds below 1,000 only, since the benchmark reports later ones.
"""

import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from bench import workloads as known
from bench.workloads import Array, Workload, workload

SMALLEST, LARGEST = 100_000, 200_000_000  # bytes of a result
UNSEEN = range(1000, 1100)
_FLOATS = ("float32", "float16")
_CHANNELS = (8, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256, 320, 384, 512)
_KINDS: list[Callable[[random.Random, float], Workload]] = []
_kind = _KINDS.append


def unseen_workloads() -> dict[str, Workload]:
    """By seed and name, since two seeds can give the same name."""
    return {f"{seed}: {(workload := generated(seed)).name}": workload for seed in UNSEEN}


def generated(seed: int) -> Workload:
    """The kinds take turns, and sizes are spread evenly over a logarithmic scale."""
    rng = random.Random(seed)
    nbytes = SMALLEST * (LARGEST / SMALLEST) ** rng.random()
    while True:
        found = _KINDS[seed % len(_KINDS)](rng, nbytes)
        given = sum(map(math.prod, found.shapes)) * np.dtype(found.dtype).itemsize
        if max(SMALLEST, nbytes / 1.5) <= given <= min(LARGEST, nbytes * 1.5):
            count = f"{len(found.shapes)} x " * (len(found.shapes) > 1)
            return found._replace(name=f"{found.name}, {count}{found.shapes[0]} {found.dtype}")


def _count(nbytes: float, dtype: str, *others: int) -> int:
    """The length of one more axis that makes up the bytes."""
    return max(1, round(nbytes / np.dtype(dtype).itemsize / math.prod(others)))


def _between(rng: random.Random, low: int, high: int) -> int:
    return round(low * (high / low) ** rng.random())


def _frames(rng: random.Random, nbytes: float) -> tuple[int, int, int, int]:
    """A batch of uint8 pictures, NHWC."""
    h, c = _between(rng, 96, 1200), rng.choice([3, 3, 3, 3, 4])
    w = round(h * rng.choice([1, 4 / 3, 3 / 2, 16 / 9]))
    return _count(nbytes, "uint8", h, w, c), h, w, c


def _features(rng: random.Random, nbytes: float) -> tuple[tuple[int, int, int, int], str]:
    """A batch of feature maps, NHWC, and its dtype."""
    h, c, dtype = _between(rng, 7, 160), rng.choice(_CHANNELS), rng.choice(_FLOATS)
    w = rng.choice([h, h, round(h * rng.uniform(0.7, 1.6))])
    return (_count(nbytes, dtype, h, w, c), h, w, c), dtype


def _frames_or_features(rng: random.Random, nbytes: float) -> tuple[Any, str]:
    return (_frames(rng, nbytes), "uint8") if rng.random() < 0.4 else _features(rng, nbytes)


@_kind
def _batch_to_space(rng: random.Random, nbytes: float) -> Workload:
    (n, h, w, c), dtype = _frames_or_features(rng, nbytes)
    b, crops = rng.choice([2, 2, 3, 4]), tuple([(0, rng.randint(0, 1)) for _ in "hw"])
    shape = (n * b * b, h // b + 1, w // b + 1, c)
    name = f"batch_to_space by {b}"
    return workload(name, known.batch_to_space, shape, dtype, block=(b, b), crops=crops)


@_kind
def _batch_to_space_1d(rng: random.Random, nbytes: float) -> Workload:
    b, c = rng.choice([2, 4, 8, 16]), rng.choice([1, 2, 2, 16, 32, 80, 128])
    length, dtype = _between(rng, 200, 40_000), rng.choice([*_FLOATS, "int16"])
    shape = (b * _count(nbytes, dtype, b, length, c), length, c)
    name, crops = f"batch_to_space 1-D by {b}", ((0, rng.randrange(b)),)
    return workload(name, known.batch_to_space, shape, dtype, block=(b,), crops=crops)


@_kind
def _space_to_batch(rng: random.Random, nbytes: float) -> Workload:
    shape, dtype = _frames_or_features(rng, nbytes)
    b = rng.choice([2, 2, 3, 4])
    pads = tuple([(b // 2, -(n + b // 2) % b) for n in shape[1:3]])
    return workload(
        f"space_to_batch by {b}", known.space_to_batch, shape, dtype, block=b, pads=pads
    )


@_kind
def _parallel_concat(rng: random.Random, nbytes: float) -> Workload:
    count, width, dtype = _between(rng, 4, 600), rng.choice(_CHANNELS), rng.choice(_FLOATS)
    shape = (1, _count(nbytes, dtype, count, width), width)
    return workload("parallel_concat", known.parallel_concat, [shape] * count, dtype)


@_kind
def _concat_channels(rng: random.Random, nbytes: float) -> Workload:
    (_, h, w, _), dtype = _features(rng, nbytes)
    channels = rng.choices(rng.choice([_CHANNELS, (1, 2, 3, 4)]), k=rng.randint(2, 5))
    n = _count(nbytes, dtype, h, w, sum(channels))
    shapes = [(n, h, w, c) for c in channels]
    return workload(f"concat of channels {channels}", known.concat_last, shapes, dtype)


@_kind
def _collate(rng: random.Random, nbytes: float) -> Workload:
    n, *shape = _frames(rng, nbytes)
    return workload("collate to CHW", known.collate_to_chw, [tuple(shape)] * n, "uint8")


def pad_to_batch(xp: Any, *xs: Array) -> Array:
    most = [max(lengths) for lengths in zip(*[x.shape for x in xs], strict=True)]
    widths = [[(0, m - n) for m, n in zip(most, x.shape, strict=True)] for x in xs]
    return xp.stack([xp.pad(x, each) for x, each in zip(xs, widths, strict=True)], 0)


@_kind
def _pad_to_batch(rng: random.Random, nbytes: float) -> Workload:
    side, dtype = _between(rng, 100, 1000), rng.choice(["uint8", "float32"])
    n = max(2, min(64, _count(nbytes, dtype, 3, side, side)))
    shapes = [(3, *[round(side * rng.uniform(0.8, 1.2)) for _ in "hw"]) for _ in range(n)]
    return workload("pad images to a batch", pad_to_batch, shapes, dtype)


def mosaic(xp: Any, *xs: Array, border: int) -> Array:
    y = xp.concatenate([xp.concatenate(xs[:2], 2), xp.concatenate(xs[2:], 2)], 1)
    y = xp.pad(y, ((0, 0), (border, border), (border, border), (0, 0)))
    return xp.transpose(y, (0, 3, 1, 2))


@_kind
def _mosaic(rng: random.Random, nbytes: float) -> Workload:
    shapes, border = [_frames(rng, nbytes / 4)] * 4, rng.randint(1, 16)
    return workload("padded mosaic to CHW", mosaic, shapes, "uint8", border=border)


def quarter_turn(xp: Any, x: Array) -> Array:
    return xp.transpose(xp.flip(x, (2,)), (0, 2, 1, 3))


@_kind
def _quarter_turn(rng: random.Random, nbytes: float) -> Workload:
    return workload("quarter turn", quarter_turn, _frames(rng, nbytes), "uint8")


def crop_and_mirror(xp: Any, x: Array, *, margin: int) -> Array:
    return xp.flip(x[:, margin:-margin, margin:-margin], (2,))


@_kind
def _crop_and_mirror(rng: random.Random, nbytes: float) -> Workload:
    shape = _frames(rng, nbytes)
    margin = rng.randint(1, shape[1] // 16)
    return workload("crop and mirror", crop_and_mirror, shape, "uint8", margin=margin)


@_kind
def _transpose_weight(rng: random.Random, nbytes: float) -> Workload:
    columns, dtype = rng.choice([2, 3, 4, 6, 8, 10, 16, 20, 32, 43]) * 128, rng.choice(_FLOATS)
    shape = (_count(nbytes, dtype, columns), columns)
    return workload("transpose", known.permute, shape, dtype, axes=(1, 0))


@_kind
def _to_nchw(rng: random.Random, nbytes: float) -> Workload:
    shape, dtype = _frames_or_features(rng, nbytes)
    return workload("NHWC to NCHW", known.permute, shape, dtype, axes=(0, 3, 1, 2))


@_kind
def _to_nhwc(rng: random.Random, nbytes: float) -> Workload:
    (n, h, w, c), dtype = _frames_or_features(rng, nbytes)
    return workload("NCHW to NHWC", known.permute, (n, c, h, w), dtype, axes=(0, 2, 3, 1))


@_kind
def _odd_axes(rng: random.Random, nbytes: float) -> Workload:
    rank, dtype = rng.randint(3, 6), rng.choice(_FLOATS)
    side = _count(nbytes, dtype) ** (1 / rank)
    shape = tuple([round(side * rng.uniform(0.6, 1.5)) | 1 for _ in range(rank)])
    axes = tuple(range(rank))
    while axes == tuple(range(rank)):
        axes = tuple(rng.sample(range(rank), rank))
    return workload(f"permute to {axes}", known.permute, shape, dtype, axes=axes)


@_kind
def _pixel_shuffle(rng: random.Random, nbytes: float) -> Workload:
    r, c, dtype = rng.choice([2, 2, 3, 4]), rng.choice([3, 3, 16, 64]), rng.choice(_FLOATS)
    h, w = _between(rng, 24, 360), _between(rng, 24, 640)
    shape = (_count(nbytes, dtype, c * r * r, h, w), c * r * r, h, w)
    return workload(f"pixel_shuffle by {r}", known.pixel_shuffle, shape, dtype, r=r)


@_kind
def _patchify(rng: random.Random, nbytes: float) -> Workload:
    p, c = rng.choice([(2, 4), (2, 16), (4, 3), (8, 3), (14, 3), (16, 3), (32, 3)])
    side, dtype = p * rng.choice([7, 14, 16, 24, 32, 37]), rng.choice(_FLOATS)
    shape = (_count(nbytes, dtype, c, side, side), c, side, side)
    return workload(f"patchify by {p}", known.patchify, shape, dtype, p=p)


@_kind
def _shifted_windows(rng: random.Random, nbytes: float) -> Workload:
    (shape, dtype), size = _features(rng, nbytes), rng.choice([7, 8, 12])
    return workload(f"shifted windows of {size}", known.shifted_windows, shape, dtype, size=size)


@_kind
def _split_heads(rng: random.Random, nbytes: float) -> Workload:
    heads, width = rng.choice([3, 6, 8, 12, 16, 32]), rng.choice([32, 40, 64, 80, 128])
    tokens, dtype = rng.choice([49, 77, 197, 257, 577, 1024, 1500]), rng.choice(_FLOATS)
    shape = (_count(nbytes, dtype, tokens, 3 * heads * width), tokens, 3 * heads * width)
    return workload(f"split {heads} heads", known.split_heads, shape, dtype, heads=heads)


@_kind
def _focus(rng: random.Random, nbytes: float) -> Workload:
    h, w = 32 * rng.randint(3, 40), 32 * rng.randint(3, 40)
    dtype = rng.choice([*_FLOATS, "uint8"])
    return workload("focus", known.focus, (_count(nbytes, dtype, 3, h, w), 3, h, w), dtype)


@_kind
def _to_nc1hwc0(rng: random.Random, nbytes: float) -> Workload:
    (n, h, w, c), _ = _features(rng, nbytes)
    return workload("to NC1HWC0", known.to_nc1hwc0, (n, c, h, w), "float16", c0=16)
