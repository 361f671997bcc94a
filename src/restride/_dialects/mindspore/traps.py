"""Where MindSpore 2.10 on the CPU contradicts its documentation."""

from collections.abc import Mapping
from typing import Any

from restride._dialects.common import rank_of, shape_of
from restride._dialects.graph_ops import Masks
from restride._dialects.indexing import entries_of, list_as_tuple, picks_and_reverses
from restride._dialects.mindspore.base import slice_key
from restride._dialects.table import Trap
from restride._errors import Error
from restride._support.language import Phrase

_Arguments = Mapping[str, Any]


def _first(a: _Arguments) -> Any:
    return next(iter(a.values()))


def _length(x: Any, axis: int) -> int | None:
    shape = shape_of(x)
    return shape[axis] if -len(shape) <= axis < len(shape) else None


def _first_unchecked(a: _Arguments) -> bool:
    shapes = list(map(shape_of, a["values"]))
    if not shapes or shapes[0][:1] in ((), (1,)):
        return False
    return all(shape == (1, *shapes[0][1:]) for shape in shapes[1:])


FIRST_UNCHECKED = Trap(
    Phrase(
        "The first tensor's shape[0] is not checked: it is concatenated, where the docs promise "
        "ValueError.",
        "不检查第一个张量的 shape[0]：文档承诺抛出 ValueError，实际却直接拼接。",
    ),
    Phrase(
        "only the first tensor has a first axis whose length is not 1",
        "只有第一个张量的第 0 轴长度不为 1",
    ),
    "mindspore.ops.ParallelConcat()((x, y))",
    {"x": (2, 2), "y": (1, 2)},
    _first_unchecked,
)
SCALAR_CRASH = Trap(
    Phrase(
        "A tensor of rank 0 after the first crashes the process, where the docs promise "
        "ValueError.",
        "第一个张量之后出现零维张量会导致进程崩溃，而文档承诺抛出 ValueError。",
    ),
    Phrase("a tensor other than the first has rank 0", "第一个之外的某个张量是 0 维"),
    "mindspore.ops.ParallelConcat()((x, y))",
    {"x": (1,), "y": ()},
    lambda a: 0 in [rank_of(x) for x in a["values"]][1:] and rank_of(a["values"][0]) > 0,
)


def _empty_sections(axis: int | None) -> Trap:
    def applies(a: _Arguments) -> bool:
        count = a["indices_or_sections"]
        along = a["axis"] if axis is None else axis
        return isinstance(count, int) and count > 1 and _length(a["input"], along) == 0

    name = {None: "tensor_split", 0: "vsplit", 1: "hsplit", 2: "dsplit"}[axis]
    return Trap(
        Phrase(
            "An empty axis gives one piece, where the docs promise as many as there are sections.",
            "切分长度为 0 的轴只得到一份，而文档承诺得到 sections 份。",
        ),
        Phrase(
            "the axis has length 0, and more than one section is asked for",
            "轴长为 0，且要求切分为多份",
        ),
        f"mindspore.ops.{name}(x, 3)",
        {"x": (0, 0, 0)},
        applies,
    )


EMPTY_SECTIONS = {axis: _empty_sections(axis) for axis in (None, 0, 1, 2)}
VECTOR_VSPLIT = Trap(
    Phrase(
        "A vector is accepted, though the docs require two or more axes.",
        "文档要求输入至少为二维，实际却接受一维输入。",
    ),
    Phrase("the input has one axis", "输入只有一个轴"),
    "mindspore.ops.vsplit(x, 2)",
    {"x": (4,)},
    lambda a: rank_of(a["input"]) == 1,
)


T_OF_MANY = Trap(
    Phrase(
        "More than two axes are accepted, though it is documented for a matrix.",
        "文档只针对二维张量，实际却接受更高维的输入。",
    ),
    Phrase("the input has more than two axes", "输入多于两个轴"),
    "mindspore.ops.t(x)",
    {"x": (1, 2, 3)},
    lambda a: rank_of(a["input"]) > 2,
)


def _same_place(a: _Arguments) -> bool:
    places = a["destination"] if isinstance(a["destination"], tuple) else ()
    return len({place % (rank_of(a["x"]) or 1) for place in places}) < len(places)


SAME_PLACE = Trap(
    Phrase(
        "A destination given twice may be accepted, though the docs require them to differ.",
        "文档要求目标位置互不相同，但重复时可能不会报错。",
    ),
    Phrase("two of `destination` are the same axis", "`destination` 中有两项是同一个轴"),
    "mindspore.ops.moveaxis(x, (0, 1), (0, 0))",
    {"x": (1, 2, 3)},
    _same_place,
)


def _fortran_part(a: _Arguments) -> bool:
    rank = rank_of(a["input"])
    whole = rank < 2 or (a["start_dim"] % rank, a["end_dim"] % rank) == (0, rank - 1)
    return a.get("order") == "F" and not whole


FORTRAN_FLATTEN = Trap(
    Phrase(
        "With order='F' all the axes are reversed first, so start_dim and end_dim name the wrong "
        "ones.",
        "order='F' 时会先反转所有轴，因此 start_dim 和 end_dim 指向了错误的轴。",
    ),
    Phrase("order is 'F', and not all the axes are flattened", "order 为 'F'，且没有展平全部的轴"),
    "mindspore.ops.flatten(x, order='F')",
    {"x": (2, 3, 4)},
    _fortran_part,
)
EMPTY_PAD = Trap(
    Phrase(
        "Padding an empty input leaves the result unfilled, holding stale memory.",
        "对空输入做填充时不会写入结果，其中是残留的内存内容。",
    ),
    Phrase("the input has no elements, and the result has some", "输入没有元素，而结果有元素"),
    "mindspore.ops.Pad(((1, 1), (1, 0)))(x)",
    {"x": (0, 2)},
    lambda a: (
        0 in shape_of(_first(a))
        and all(n or any(pair) for n, pair in zip(shape_of(_first(a)), a["paddings"], strict=False))
    ),
)


def _wraps_twice(a: _Arguments) -> bool:
    lengths, padding = shape_of(_first(a))[::-1], a["pad" if "pad" in a else "padding"]
    return a["mode"] == "circular" and any(
        max(before, after) > length + min(before, 0) + min(after, 0)
        for length, before, after in zip(lengths, padding[::2], padding[1::2], strict=False)
    )


LONG_CIRCULAR = Trap(
    Phrase(
        "Circular padding longer than the axis is accepted, but reads outside the input.",
        "circular 填充长度超过轴长时不会报错，但会读到输入之外的内存。",
    ),
    Phrase(
        "mode is 'circular', and a padding is longer than its axis",
        "mode 为 'circular'，且填充长度超过轴长",
    ),
    "mindspore.ops.pad(x, [0, 3], 'circular')",
    {"x": (1, 1, 2)},
    _wraps_twice,
)


def _lost_padding(a: _Arguments) -> bool:
    lengths = shape_of(_first(a))[:0:-1]
    return any(n == 0 and any(pair) for n, pair in zip(lengths, a["paddings"][::-1], strict=False))


LOST_PADDING = Trap(
    Phrase(
        "The padding of an empty axis is lost, against the documented shape.",
        "长度为 0 的轴上的填充会丢失，结果与文档给出的形状不符。",
    ),
    Phrase("a blocked axis has length 0 and is padded", "某个被分块的轴长度为 0 且被填充"),
    "mindspore.ops.space_to_batch_nd(x, [2], [[1, 1]])",
    {"x": (1, 0)},
    _lost_padding,
)

CROPS_AGAIN = Trap(
    Phrase(
        "A negative padding is right only the first time: each repeat of the call crops further, "
        "and returns wrong values.",
        "负的填充只有第一次调用时结果正确：此后每重复调用一次就多裁剪一次，返回错误的值。",
    ),
    Phrase(
        "mode is 'constant', a padding is negative, and the same call has run before",
        "mode 为 'constant'，填充大小含有负数，且同样的调用此前运行过",
    ),
    "mindspore.ops.pad(x, [-1, 1])",
    {"x": (5,)},
    lambda a: a["mode"] == "constant" and min(a["padding"], default=0) < 0,
)
EMPTY_EDGE = Trap(
    Phrase(
        "Replicating the edge of an empty axis is accepted, and gives stale memory.",
        "对长度为 0 的轴做 replicate 填充不会报错，结果是残留的内存内容。",
    ),
    Phrase(
        "mode is 'replicate', and the input has no elements", "mode 为 'replicate'，且输入没有元素"
    ),
    "mindspore.ops.pad(x, [1, 1], 'replicate')",
    {"x": (1, 2, 0)},
    lambda a: a["mode"] in ("replicate", "edge") and 0 in shape_of(a["input_x"]),
)

_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


def _key(a: _Arguments) -> list[Any]:
    """Of `x[key]` or of a strided slice."""
    if "key" in a:
        return list(entries_of(list_as_tuple(a["key"])))
    masks = Masks(*[a[name] for name in _MASKS])
    try:
        return list(slice_key(a["begin"], a["end"], a["strides"], masks))
    except Error:
        return []


def _spans(a: _Arguments) -> list[tuple[Any, range, int]]:
    """For each axis: its entry of the key, the indices that this takes, and its length."""
    shape, key = shape_of(_first(a)), [entry for entry in _key(a) if entry is not None]
    at = next((i for i, entry in enumerate(key) if entry is ...), len(key))
    key[at : at + 1] = [slice(None)] * (len(shape) - len(key) + (at < len(key)))
    try:
        return [
            (entry, range(n)[entry] if isinstance(entry, slice) else range(1), n)
            for entry, n in zip(key, shape, strict=True)
        ]
    except (TypeError, ValueError):  # the call is refused
        return []


def _starts_outside(a: _Arguments) -> bool:
    spans = _spans(a)
    outside = any(span.step < 0 and (entry.start or 0) >= n for entry, span, n in spans)
    return outside and all(span for _, span, _ in spans)


def _not_reversed(a: _Arguments) -> bool:
    spans = [
        (span, n) for entry, span, n in _spans(a) if isinstance(entry, slice) or "key" not in a
    ]
    cut = [span for span, length in spans if len(span) != length]
    return (
        len(cut) == 1
        and len(cut[0]) > 0
        and any(len(span) == n > 1 and span.step < 0 for span, n in spans)
    )


def _shifted_begin(a: _Arguments) -> bool:
    key = _key(a)
    first = next((i for i, entry in enumerate(key) if entry is None or entry is ...), len(key))
    return any(entry not in (None, ..., slice(None, None, 1)) for entry in key[first:])


STARTS_OUTSIDE = Trap(
    Phrase(
        "A backward slice that begins past the end is not clamped, and reads outside the input.",
        "反向切片的起点超出轴末尾时不会被截断，会读到输入之外的内存。",
    ),
    Phrase(
        "a stride is negative, and its begin is the axis's length or more",
        "步长为负，且对应的 begin 不小于轴长",
    ),
    "mindspore.ops.strided_slice(x, (5,), (0,), (-2,))",
    {"x": (5,)},
    _starts_outside,
)
NOT_REVERSED = Trap(
    Phrase(
        "A whole axis with stride -1 is not reversed when another axis is cut.",
        "当另一个轴被截取时，步长为 -1 的整轴不会被反转。",
    ),
    Phrase(
        "one axis is cut, and another is taken whole with stride -1",
        "一个轴被截取，另一个轴以步长 -1 整体取出",
    ),
    "mindspore.ops.strided_slice(x, (1, -1), (3, -4), (1, -1))",
    {"x": (3, 3)},
    _not_reversed,
)
SHIFTED_BEGIN = Trap(
    Phrase(
        "After an ellipsis or a new axis, `begin` is applied to the wrong axis, and may read "
        "outside the input.",
        "在省略号或新增轴之后，`begin` 会作用到错误的轴上，并可能读到输入之外的内存。",
    ),
    Phrase(
        "an axis after an ellipsis or a new axis is not masked whole",
        "省略号或新轴之后的某个轴没有被掩码整体选中",
    ),
    "mindspore.ops.strided_slice(x, (0, 1), (0, 3), (1, 1), ellipsis_mask=1)",
    {"x": (2, 1, 3)},
    _shifted_begin,
)
SPARE_BITS = Trap(
    Phrase(
        "Bits of shrink_axis_mask beyond `begin` are not ignored, and may read outside the input.",
        "shrink_axis_mask 中超出 `begin` 长度的位不会被忽略，可能读到输入之外的内存。",
    ),
    Phrase(
        "shrink_axis_mask has a bit for an axis that `begin` does not reach",
        "shrink_axis_mask 中有一位对应 `begin` 未覆盖的轴",
    ),
    "mindspore.ops.strided_slice(x, (1,), (2,), (1,), shrink_axis_mask=3)",
    {"x": (2, 2)},
    lambda a: a["shrink_axis_mask"] % 2 ** rank_of(a["input_x"]) >> len(a["begin"]) > 0,
)
EMPTY_MASKED = Trap(
    Phrase("A mask on an empty input can crash the process.", "对空输入使用掩码可能导致进程崩溃。"),
    Phrase("the input has no elements, and a mask is set", "输入没有元素，且设置了掩码"),
    "mindspore.ops.strided_slice(x, (0, 0), (1, 3), (1, 2), end_mask=1)",
    {"x": (0, 3)},
    lambda a: 0 in shape_of(a["input_x"]) and any(a[name] for name in _MASKS),
)
STOPS_EARLY = Trap(
    Phrase(
        "A backward slice whose stop lies before the start of the axis loses element 0.",
        "反向切片的终点位于轴起点之前时，会丢失第 0 个元素。",
    ),
    Phrase(
        "a step is negative, its stop is below -length, and it reaches index 0",
        "步长为负，stop 小于轴长的相反数，且切片到达下标 0",
    ),
    "x[2:-4:-1]",
    {"x": (3,)},
    lambda a: any(
        span.step < 0 and 0 in span and entry.stop is not None for entry, span, _ in _spans(a)
    ),
)
BACKWARD_BESIDE_LIST = Trap(
    Phrase(
        "A backward slice beside a list in an index can take no elements.",
        "索引中同时出现反向切片和列表时，该切片可能取不到任何元素。",
    ),
    Phrase(
        "the index has a negative step, and a list, a tensor or a bool",
        "索引中既有负步长，又有列表、张量或布尔值",
    ),
    "x[[0], ::-1]",
    {"x": (2, 3)},
    lambda a: picks_and_reverses(list_as_tuple(a["key"])),
)
STRIDED_SLICE = (STARTS_OUTSIDE, NOT_REVERSED, SHIFTED_BEGIN, SPARE_BITS, EMPTY_MASKED)
INDEXING = (STARTS_OUTSIDE, NOT_REVERSED, STOPS_EARLY, BACKWARD_BESIDE_LIST)
