"""TensorFlow's functions that move blocks of space. Images are channels last."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

from restride import _ops as rs
from restride._dialects.common import empty_like, require_axes, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.graph_ops import NUMBERS
from restride._dialects.kinds import Int, IntList, Text, checked
from restride._dialects.limits import Limit
from restride._dialects.table import Trap
from restride._dialects.tensorflow.base import Matrix, Tensor, api, index_tensor
from restride._errors import ArgumentError
from restride._ops.arguments import integer, one_of
from restride._ops.picks import select
from restride._support.language import Phrase

_MAX_BLOCKED = 4
_LAYOUTS = {"NHWC": "channels_last", "NCHW": "channels_first"}
_REAL = [name for name in NUMBERS if not name.startswith("complex")]
_NO_KERNEL = Trap(
    Phrase(
        "The CPU has no kernel for bools or complex numbers, though the docs allow any type.",
        "文档允许任意类型，但 CPU 上没有 bool 和复数类型的内核。",
    ),
    Phrase("the input holds bools or complex numbers", "输入是布尔值或复数"),
    "tf.space_to_batch(tf.cast(x, tf.bool), [2], [[0, 0]])",
    {"x": (1, 2)},
    lambda a: dtype_of(a["input"]).kind in "bc",
)
_NOT_ON_CPU = Trap(
    Phrase(
        "data_format='NCHW' is documented, but refused on the CPU.",
        "文档中有 data_format='NCHW'，但在 CPU 上会报错。",
    ),
    Phrase("data_format is 'NCHW'", "data_format 为 'NCHW'"),
    "tf.nn.depth_to_space(x, 2, 'NCHW')",
    {"x": (1, 4, 1, 1)},
    lambda a: a["data_format"] == "NCHW",
)

BlockShape = Annotated[tuple[int, ...], index_tensor(1, typed=True)]
BlockSize = Annotated[int, checked("an int", lambda value: isinstance(value, int))]
_batch_api = partial(api, traps=[_NO_KERNEL], dtypes={"CPU": _REAL})


def _blocked(move: Callable[..., Any], x: Any, block: tuple[int, ...], margins: Any) -> Any:
    """The kernel ignores unblocked axes at either end, and takes at most four others."""
    result = move(x, block, margins)
    busy = [i for i, size in enumerate(block) if size != 1 or any(margins[i])]
    if busy and busy[-1] - busy[0] >= _MAX_BLOCKED:
        raise ArgumentError(f"block_shape {block} works on more than {_MAX_BLOCKED} axes")
    return result


def _square(x: Any, block_size: int, least: int = 2) -> tuple[int, int]:
    require_axes(x, 4)
    return (integer(block_size, "block_size", least),) * 2


@_batch_api("batch_to_space")
def _batch_to_space_square(
    input: Tensor, block_shape: BlockSize, crops: Matrix, name: Any = None
) -> Any:
    return rs.batch_to_space_nd(input, (int(block_shape),) * 2, crops)


@_batch_api(
    "batch_to_space", "compat.v1.batch_to_space_nd", spells="batch_to_space_nd(block_shape, crops)"
)
def batch_to_space(input: Tensor, block_shape: BlockShape, crops: Matrix, name: Any = None) -> Any:
    return _blocked(rs.batch_to_space_nd, input, block_shape, crops)


@_batch_api(
    "space_to_batch",
    "space_to_batch_nd",
    "nn.space_to_batch",
    "compat.v1.space_to_batch_nd",
    spells="space_to_batch_nd(block_shape, paddings)",
)
def space_to_batch(
    input: Tensor, block_shape: BlockShape, paddings: Matrix, name: Any = None
) -> Any:
    return _blocked(rs.space_to_batch_nd, input, block_shape, paddings)


@_batch_api("compat.v1.batch_to_space", aliases={"block_shape": "block_size"})
def _batch_to_space_v1(input: Tensor, crops: Matrix, block_size: Int, name: Any = None) -> Any:
    return rs.batch_to_space_nd(input, _square(input, block_size), crops)


@_batch_api("compat.v1.space_to_batch", aliases={"block_shape": "block_size"})
def _space_to_batch_v1(input: Tensor, paddings: Matrix, block_size: Int, name: Any = None) -> Any:
    return rs.space_to_batch_nd(input, _square(input, block_size, 1), paddings)


@_batch_api("raw_ops.BatchToSpaceND")
def _raw_batch_to_space_nd(
    *, input: Tensor, block_shape: BlockShape, crops: Matrix, name: Any = None
) -> Any:
    return batch_to_space(input, block_shape, crops)


@_batch_api("raw_ops.SpaceToBatchND")
def _raw_space_to_batch_nd(
    *, input: Tensor, block_shape: BlockShape, paddings: Matrix, name: Any = None
) -> Any:
    return space_to_batch(input, block_shape, paddings)


@_batch_api("raw_ops.BatchToSpace")
def _raw_batch_to_space(*, input: Tensor, crops: Matrix, block_size: Int, name: Any = None) -> Any:
    return rs.batch_to_space_nd(input, _square(input, block_size), crops)


@_batch_api("raw_ops.SpaceToBatch")
def _raw_space_to_batch(
    *, input: Tensor, paddings: Matrix, block_size: Int, name: Any = None
) -> Any:
    return rs.space_to_batch_nd(input, _square(input, block_size), paddings)


@api(
    "nn.depth_to_space",
    traps=[_NOT_ON_CPU],
    spells="depth_to_space(block=block_size, order='DCR', layout=data_format)",
)
def depth_to_space(
    input: Tensor, block_size: Int, data_format: Text = "NHWC", name: Any = None
) -> Any:
    layout = _LAYOUTS[one_of(data_format, "data_format", list(_LAYOUTS))]
    return rs.depth_to_space(input, _square(input, block_size)[0], order="DCR", layout=layout)


@api(
    "nn.space_to_depth",
    traps=[_NOT_ON_CPU],
    spells="space_to_depth(block=block_size, order='DCR', layout=data_format)",
)
def space_to_depth(
    input: Tensor, block_size: Int, data_format: Text = "NHWC", name: Any = None
) -> Any:
    layout = _LAYOUTS[one_of(data_format, "data_format", list(_LAYOUTS))]
    return rs.space_to_depth(input, _square(input, block_size)[0], order="DCR", layout=layout)


def _spatial(values: tuple[int, ...], name: str) -> tuple[int, ...]:
    if len(values) < 4 or values[:4:3] != (1, 1) or min(values[:4]) < 1:
        raise ArgumentError(f"{name} must be [1, rows, columns, 1], all positive, not {values}")
    return values[1:3]


@api("image.extract_patches", limits=[Limit("bool")])
def extract_patches(
    images: Tensor,
    sizes: IntList,
    strides: IntList,
    rates: IntList,
    padding: Text,
    name: Any = None,
) -> Any:
    """Each patch is flattened as (row, column, channel)."""
    require_axes(images, 4)
    same = one_of(padding, "padding", ("SAME", "VALID")) == "SAME"
    batch, *lengths, channels = shape_of(images)
    sizes, hops, rates = map(_spatial, (sizes, strides, rates), ("sizes", "strides", "rates"))
    spans = [(size - 1) * rate + 1 for size, rate in zip(sizes, rates, strict=True)]
    counts, widths = [], []
    for length, span, hop in zip(lengths, spans, hops, strict=True):
        if not same and span - length >= 2 * hop:
            raise ArgumentError(f"a patch spans {span}, far more than the image's {length}")
        counts.append(-(-length // hop) if same else max(0, (length - span) // hop + 1))
        extra = max(0, (counts[-1] - 1) * hop + span - length)
        widths.append((extra // 2, extra - extra // 2))
    shape = (batch, *counts, sizes[0] * sizes[1] * channels)
    if 0 in shape:
        return empty_like(images, shape)
    if any(map(any, widths)):
        images = rs.pad(images, [(0, 0), *widths, (0, 0)])
    windows = rs.sliding_windows(images, spans, (1, 2), step=hops)
    taps = select(windows, (..., *[slice(None, None, rate) for rate in rates]))
    return rs.reshape(rs.moveaxis(taps, 3, -1), shape)
