"""Picture mode: the inputs hold an image, and each tensor is shown as the image that it has become.

An axis of length 3 is taken for red, green and blue, whatever was moved there. So a wrong order of
channels shows as wrong colours, and a wrong order of pixels as stripes or blocks.
"""

import io
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._errors import ArgumentError, ArgumentTypeError
from restride._figures.sampling import Integers, coordinate, offsets_of
from restride._figures.story import Bitmap, Names, Panel
from restride._plan.box import Shape
from restride._support.optional import require

Pixels = np.ndarray[Any, np.dtype[np.uint8]]
_MAX_PIXELS = 1 << 20  # of one tensor
_MAX_TILES = 256
_CARD = 448


class ImageAxes(NamedTuple):
    """Which axes of a tensor are an image's."""

    down: int
    across: int
    channels: int | None


def image_axes(shape: Shape, names: Names = (), sheet: tuple[int, int] | None = None) -> ImageAxes:
    rank = len(shape)
    if rank < 2 or 0 in shape:
        raise ArgumentError(f"draw: a picture needs two axes and some elements, not shape {shape}")
    if sheet is None and "H" in names and "W" in names:
        sheet = names.index("H"), names.index("W")
    if sheet is None:
        is_last = rank > 2 and shape[-1] in (1, 3, 4) and shape[-3] > 4
        sheet = (rank - 3, rank - 2) if is_last else (rank - 2, rank - 1)
    if "C" in names and names.index("C") not in sheet:
        return ImageAxes(*sheet, names.index("C"))
    beside = [axis for axis in (max(sheet) + 1, min(sheet) - 1) if 0 <= axis < rank]
    return ImageAxes(*sheet, next(iter(beside), None))


def load_image(source: Any) -> Any:
    """A Pillow image, from a file, an array or a Pillow image. True gives the test card."""
    pillow = require("PIL.Image", "png")
    if source is True:
        return pillow.fromarray(_test_card())
    try:
        if isinstance(source, str | os.PathLike):
            with pillow.open(os.path.expanduser(source)) as file:
                source = require("PIL.ImageOps", "png").exif_transpose(file)
        elif isinstance(source, np.ndarray):
            source = pillow.fromarray(source)
    except (OSError, TypeError, ValueError, pillow.DecompressionBombError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise ArgumentError(f"draw: the picture cannot be read: {error}") from None
    if not isinstance(source, pillow.Image):
        raise ArgumentTypeError(
            f"draw: picture must be True, a file, an array or a Pillow image, not {source!r}"
        )
    if source.mode.startswith("I;16"):  # Pillow would clip these to white
        source = pillow.fromarray((np.asarray(source) >> 8).astype(np.uint8))
    paper = pillow.new("RGBA", source.size, "white")
    return pillow.alpha_composite(paper, source.convert("RGBA")).convert("RGB")


def values_of(image: Any, shape: Shape, axes: ImageAxes) -> Callable[[Integers], Pixels]:
    """What the elements of a tensor hold when it is filled with the image.

    Three or more channels are red, green and blue in equal runs. Fewer are grey.
    """
    size = shape[axes.across], shape[axes.down]
    _check_size(size[0] * size[1], shape)
    count = 1 if axes.channels is None else shape[axes.channels]
    fitted = image.resize(size, require("PIL.Image", "png").Resampling.LANCZOS)
    planes = np.atleast_3d(np.asarray(fitted if count >= 3 else fitted.convert("L")))

    def values(offsets: Integers) -> Pixels:
        y, x, c = (0 if axis is None else coordinate(offsets, shape, axis) for axis in axes)
        found: Pixels = planes[y, x, c * planes.shape[2] // count]
        return found

    return values


def show(panel: Panel, axes: ImageAxes, values: Callable[[Integers], Pixels]) -> None:
    """Gives the panel its bitmap: a tile for each index of the axes that are not an image's."""
    shape, (down, across, channels) = panel.shape, axes
    own = [down, across, *([channels] if channels is not None and shape[channels] == 3 else [])]
    outer = [axis for axis in range(len(shape)) if axis not in own]
    height, width = shape[down], shape[across]
    _check_size(height * width, shape)
    total = math.prod(shape[axis] for axis in outer)
    count = min(total, _MAX_TILES, _MAX_PIXELS // (height * width))
    spans = [range(n) if axis in own else [0] for axis, n in enumerate(shape)]
    first = offsets_of(shape, spans).transpose([*outer, *own]).reshape(height, width, -1)
    tiles = values(np.add.outer(_tile_offsets(shape, outer, count), first))
    columns = _columns([shape[axis] for axis in outer], count)
    gap = max(1, max(height, width) * columns // 160) if count > 1 else 0
    canvas = np.zeros((-(-count // columns), height + gap, columns, width + gap, 4), np.uint8)
    for i, tile in enumerate(tiles):
        place = canvas[i // columns, :height, i % columns, :width]
        place[..., :3], place[..., 3] = tile, 255
    flat = canvas.reshape(-1, columns * (width + gap), 4)
    flat = flat[: flat.shape[0] - gap, : flat.shape[1] - gap]
    file = io.BytesIO()
    require("PIL.Image", "png").fromarray(flat).save(file, "PNG")
    panel.sheet, panel.sheets_left_out = (down, across), total - count
    panel.bitmap = Bitmap(file.getvalue(), flat.shape[1], flat.shape[0], count, columns)


def _check_size(pixels: int, shape: Shape) -> None:
    if pixels > _MAX_PIXELS:
        raise ArgumentError(f"draw: a picture has {_MAX_PIXELS:,} pixels at most; {shape} has more")


def _tile_offsets(shape: Shape, outer: Sequence[int], count: int) -> Integers:
    numbers, offsets = np.arange(count), np.zeros(count, np.int64)
    for axis in reversed(outer):
        numbers, k = np.divmod(numbers, shape[axis])
        offsets += k * math.prod(shape[axis + 1 :])
    return offsets


def _columns(lengths: Sequence[int], count: int) -> int:
    """Two axes of tiles are a grid already. One is folded into about a square."""
    long = [n for n in lengths if n > 1]
    if len(long) > 1 and 0.25 <= long[-1] ** 2 / count <= 4:
        return min(long[-1], count)
    return math.ceil(math.sqrt(count))


def _test_card() -> Pixels:
    """Colour bars, a ring, a diagonal and a letter F, which no flip or turn leaves as it is."""
    y, x = np.mgrid[:_CARD, :_CARD] / _CARD
    bars = np.array(
        [
            [214, 62, 52],
            [240, 160, 40],
            [236, 220, 80],
            [70, 170, 96],
            [60, 170, 210],
            [72, 84, 190],
        ]
    )
    card = bars[(x * len(bars)).astype(int)] * (1 - 0.45 * y[..., None])
    radius = np.hypot(x - 0.5, y - 0.5)
    card[abs(x - y) < 0.012] = 255
    card[radius < 0.37] = 24
    card[radius < 0.34] = 250
    for left, top, right, bottom in (37, 27, 46, 74), (37, 27, 66, 36), (37, 46, 60, 54):
        card[(x * 100 >= left) & (x * 100 < right) & (y * 100 >= top) & (y * 100 < bottom)] = 24
    return card.astype(np.uint8)  # type: ignore[no-any-return]
