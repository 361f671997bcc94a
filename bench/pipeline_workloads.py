"""Input pipelines: layout work with the casts, arithmetic and run-time indices that come with it.

As in workloads.py, each is a function of an array namespace and its inputs.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Array = Any
Random = np.random.Generator
MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]  # ImageNet's
SIDE = 224


class Pipeline(NamedTuple):
    name: str
    run: Callable[..., Array]
    shapes: list[tuple[int, ...]]
    dtype: str
    share: float = 1  # of the inputs' bytes that the result needs
    # Makes one call's arguments from the inputs, with new offsets, indices or lengths.
    vary: Callable[..., tuple[Any, ...]] | None = None

    def inputs(self) -> list[Array]:
        random = np.random.default_rng(0)
        if self.dtype == "float32":
            return [random.standard_normal(shape, np.float32) for shape in self.shapes]
        top = {"uint8": 256, "int16": 1 << 14}[self.dtype]
        return [random.integers(0, top, shape, self.dtype) for shape in self.shapes]


def as_floats(xp: Any, x: Array) -> Array:
    return xp.astype(x, xp.float32)


def standardised(xp: Any, pixels: Array) -> Array:
    mean, std = xp.asarray(MEAN, dtype=xp.float32), xp.asarray(STD, dtype=xp.float32)
    return (as_floats(xp, pixels) / 255 - mean) / std


def channels_first(xp: Any, x: Array) -> Array:
    return xp.transpose(x, (0, 3, 1, 2))


def classify(xp: Any, images: Array) -> Array:
    return channels_first(xp, standardised(xp, images[:, 16 : 16 + SIDE, 16 : 16 + SIDE]))


def letterbox(xp: Any, frames: Array) -> Array:
    bars = ((0, 0), (8, 8), (0, 0), (0, 0))
    framed = xp.pad(xp.flip(frames, (3,)), bars, constant_values=114)
    return as_floats(xp, channels_first(xp, framed)) / 255


def video_clip(xp: Any, frames: Array) -> Array:
    centred = as_floats(xp, frames[::2]) / 127.5 - 1
    return xp.astype(xp.transpose(centred, (3, 0, 1, 2)), xp.float16)


def vision_tokens(xp: Any, frames: Array) -> Array:
    """Patches of two frames and 14 by 14 pixels, in squares of four, as Qwen2-VL takes them."""
    count, height, width, channels = frames.shape
    split = (count // 2, 2, channels, height // 28, 2, 14, width // 28, 2, 14)
    patches = xp.reshape(channels_first(xp, standardised(xp, frames)), split)
    return xp.reshape(
        xp.transpose(patches, (0, 3, 6, 4, 7, 2, 1, 5, 8)), (-1, channels * 2 * 14 * 14)
    )


def to_picture(xp: Any, x: Array) -> Array:
    levels = xp.astype(xp.round(xp.clip(x, 0, 1) * 255), xp.uint8)
    return xp.flip(xp.transpose(levels, (0, 2, 3, 1)), (3,))


def pack_bayer(xp: Any, mosaic: Array) -> Array:
    colours = [mosaic[row::2, column::2] for row in (0, 1) for column in (0, 1)]
    return xp.clip((as_floats(xp, xp.stack(colours, 0)) - 512) / 15871, 0, 1)


def planar_audio(xp: Any, samples: Array) -> Array:
    return as_floats(xp, xp.transpose(xp.reshape(samples, (-1, 2)), (1, 0))) / 32768


def halve_weight(xp: Any, weight: Array) -> Array:
    return xp.astype(xp.transpose(weight, (1, 0)), xp.float16)


def rotary(xp: Any, queries: Array, cos: Array, sin: Array) -> Array:
    heads = xp.transpose(queries, (0, 2, 1, 3))
    return heads * cos + xp.concatenate([-heads[..., 32:], heads[..., :32]], -1) * sin


def random_crops(xp: Any, images: Array, corners: list[list[int]], mirrors: list[bool]) -> Array:
    crops = []
    for image, (top, left), mirror in zip(images, corners, mirrors, strict=True):
        crop = image[top : top + SIDE, left : left + SIDE]
        crops.append(xp.flip(crop, (1,)) if mirror else crop)
    return channels_first(xp, standardised(xp, xp.stack(crops, 0)))


def pad_batch(xp: Any, clips: list[Array]) -> Array:
    longest = max(len(clip) for clip in clips)
    padded = [xp.pad(clip, ((0, longest - len(clip)), (0, 0))) for clip in clips]
    return xp.transpose(xp.stack(padded, 0), (0, 2, 1))


def shuffled_batch(xp: Any, images: Array, chosen: Array) -> Array:
    return channels_first(xp, standardised(xp, images[chosen]))


def _new_crops(random: Random, wrap: Any, images: Array) -> tuple[Any, ...]:
    count = len(images)
    return (
        images,
        random.integers(0, 33, (count, 2)).tolist(),
        (random.random(count) < 0.5).tolist(),
    )


def _new_lengths(random: Random, wrap: Any, clips: Array) -> tuple[Any, ...]:
    return ([clip[: int(random.integers(600, 1500))] for clip in clips],)


def _new_indices(random: Random, wrap: Any, images: Array) -> tuple[Any, ...]:
    return images, wrap(random.permutation(len(images))[:1024])


_CROPPED = (SIDE / 256) ** 2
PIPELINES = [
    Pipeline("classify", classify, [(64, 256, 256, 3)], "uint8", _CROPPED),
    Pipeline("classify one image", classify, [(1, 256, 256, 3)], "uint8", _CROPPED),
    Pipeline("letterbox", letterbox, [(4, 720, 1280, 3)], "uint8"),
    Pipeline("video clip", video_clip, [(32, 360, 640, 3)], "uint8", 0.5),
    Pipeline("vision tokens", vision_tokens, [(8, 560, 840, 3)], "uint8"),
    Pipeline("to picture", to_picture, [(2, 3, 1080, 1920)], "float32"),
    Pipeline("pack Bayer", pack_bayer, [(2848, 4256)], "int16"),
    Pipeline("planar audio", planar_audio, [(9_600_000,)], "int16"),
    Pipeline("halve weight", halve_weight, [(4096, 3072)], "float32"),
    Pipeline("rotary", rotary, [(8, 1024, 16, 64), (1024, 64), (1024, 64)], "float32"),
    Pipeline("random crops", random_crops, [(64, 256, 256, 3)], "uint8", _CROPPED, _new_crops),
    Pipeline("pad batch", pad_batch, [(32, 1500, 80)], "float32", 0.7, _new_lengths),
    Pipeline("shuffled batch", shuffled_batch, [(8192, 32, 32, 3)], "uint8", 0.125, _new_indices),
]
