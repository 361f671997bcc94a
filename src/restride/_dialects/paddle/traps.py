"""Where Paddle contradicts its own documentation."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from restride._dialects.common import each, rank_of, shape_of
from restride._dialects.indexing import (
    entries_of,
    is_empty_list,
    is_pick,
    picks_and_reverses,
    picks_outside,
)
from restride._dialects.kinds import is_tensor
from restride._dialects.table import Trap
from restride._dispatch.arrays import inspect_array
from restride._support.language import Phrase

_Arguments = Mapping[str, Any]


def _input(a: _Arguments) -> Any:
    """The first argument, which overloads in torch's style call by another name."""
    return a["x"] if "x" in a else a["input"]


def _has_literal_zero(a: _Arguments) -> bool:
    old = shape_of(a["x"])
    return 0 in old and any(n == 0 and old[i : i + 1] != (0,) for i, n in enumerate(a["shape"]))


LITERAL_ZERO = Trap(
    Phrase(
        "On an empty input a 0 in the shape is a literal 0; the documentation says that it copies "
        "the input's dimension.",
        "输入为空张量时，shape 中的 0 被当作真正的 0；而文档说它表示复制输入的对应维度。",
    ),
    Phrase(
        "the input is empty, and shape has a 0 where the input does not",
        "输入为空，且 shape 在输入不为 0 的位置上为 0",
    ),
    "paddle.reshape(x, [0, -1])",
    {"x": (2, 0)},
    _has_literal_zero,
)


def _wraps_twice(a: _Arguments) -> bool:
    shape, cuts, axis = shape_of(a["x"]), a["num_or_indices"], a.get("axis", 0)
    if isinstance(cuts, int) or not -len(shape) <= axis < len(shape):
        return False
    whole = range(shape[axis])
    for start, stop in pairwise([0, *cuts, len(whole)]):
        first, last = (end + len(whole) if end < 0 else end for end in (start, stop))
        if whole[first : max(first, last)] != whole[start:stop]:
            return True
    return False


def wraps_twice(name: str, axis: int | None = None) -> Trap:
    def applies(a: _Arguments) -> bool:
        return _wraps_twice(a if axis is None else {**a, "axis": min(axis, rank_of(a["x"]) - 1)})

    return Trap(
        Phrase(
            "An index below -length wraps around twice, and elements are lost; the documentation "
            "promises Python's slices.",
            "小于 -length 的下标会回绕两次，导致元素丢失；而文档承诺其行为与 Python 切片一致。",
        ),
        Phrase(
            "an index lies between -2 * length and -length", "某个下标介于轴长的 -2 倍与 -1 倍之间"
        ),
        f"paddle.{name}(x, [-7])",
        {"x": (5,) if axis is None else (1,) * axis + (5, 1)},
        applies,
    )


def _is_short(a: _Arguments) -> bool:
    order = a.get("perm", a.get("dims"))
    return order is not None and len(order) < rank_of(_input(a))


SHORT_PERMUTATION = Trap(
    Phrase(
        "A permutation shorter than the rank is accepted, and the other axes stay where they are, "
        "even if that repeats one.",
        "长度小于维数的 perm 也会被接受，其余的轴保持原位，即使这样会使某个轴重复。",
    ),
    Phrase("the permutation names fewer axes than the input has", "排列给出的轴少于输入的轴数"),
    "paddle.transpose(x, [1, 0])",
    {"x": (2, 3, 4)},
    _is_short,
)
MISSING_AXIS = Trap(
    Phrase(
        "An axis beyond the rank is accepted, and the nearest axis is sliced in its place.",
        "超出维数范围的轴也会被接受，实际切片的是离它最近的轴。",
    ),
    Phrase("axes names an axis that the input does not have", "axes 指定了输入没有的轴"),
    "paddle.slice(x, [2], [0], [1])",
    {"x": (2, 3)},
    lambda a: any(not -rank_of(a["input"]) <= axis < rank_of(a["input"]) for axis in a["axes"]),
)
MISSING_WINDOW_AXIS = Trap(
    Phrase("An axis beyond the rank is not always refused.", "超出维数范围的轴不一定会被拒绝。"),
    Phrase(
        "axis is below -rank, or is past the last axis while size is 0",
        "axis 小于维数的相反数，或在 size 为 0 时超出最后一个轴",
    ),
    "paddle.unfold(x, -3, 1, 1)",
    {"x": (3, 2)},
    lambda a: a["axis"] < -(rank := rank_of(a["x"]) or 1) or (a["axis"] >= rank and not a["size"]),
)
NEGATIVE_LENGTH = Trap(
    Phrase(
        "A length below -1 is accepted, and the result has no elements.",
        "小于 -1 的长度也会被接受，结果不含任何元素。",
    ),
    Phrase("shape has a length below -1", "shape 中有小于 -1 的长度"),
    "paddle.expand(x, [-2, 3])",
    {"x": (1, 3)},
    lambda a: min(a.get("shape", ()), default=0) < -1,
)


def _mixes_none_and_list(a: _Arguments) -> bool:
    key = a["key"] if isinstance(a["key"], tuple) else ()
    lists = [i for i, e in enumerate(key) if isinstance(e, list | tuple) or is_tensor(e)]
    return bool(lists) and any(entry is None for entry in key[: lists[-1]])


NONE_BEFORE_LIST = Trap(
    Phrase(
        "A None before a list in an index makes the list pick from the wrong axis, or from memory "
        "outside the tensor.",
        "索引中 None 出现在列表之前时，列表会作用到错误的轴上，甚至读到张量之外的内存。",
    ),
    Phrase("the index has a None before a list or a tensor", "索引中的列表或张量之前有 None"),
    "x[None, [0, 1]]",
    {"x": (2, 3)},
    _mixes_none_and_list,
)
UNCHECKED_INDEX = Trap(
    Phrase(
        "A list in an index is not always checked against its axis, and then other memory is read.",
        "索引中的列表不一定会做越界检查，此时会读到其他位置的内存。",
    ),
    Phrase(
        "a list or a tensor in the index holds a position outside its axis",
        "索引中的列表或张量含有超出轴范围的位置",
    ),
    "x[0, :, [0, 4]]",
    {"x": (2, 4, 3)},
    lambda a: picks_outside(shape_of(a["x"]), a["key"]),
)
BACKWARD_BESIDE_LIST = Trap(
    Phrase(
        "A backward slice beside a list in an index can kill the process.",
        "索引中同时出现反向切片和列表时，进程可能崩溃。",
    ),
    Phrase(
        "the index has a negative step, and a list, a tensor or a bool",
        "索引中既有负步长，又有列表、张量或布尔值",
    ),
    "x[[1, 0], ::-1]",
    {"x": (5, 4)},
    lambda a: picks_and_reverses(a["key"]),
)


def _misplaces_bool(a: _Arguments) -> bool:
    others = [entry for entry in entries_of(a["key"]) if entry is None or is_pick(entry)]
    return len(others) > 1 and any(isinstance(entry, bool) for entry in others)


MISPLACED_BOOL = Trap(
    Phrase(
        "A bool beside a None, a list or another bool in an index puts axes in the wrong places.",
        "索引中的布尔值与 None、列表或另一个布尔值同时出现时，结果的轴会错位。",
    ),
    Phrase(
        "the index has a bool, and a None, a list, a tensor or another bool",
        "索引中既有布尔值，又有 None、列表、张量或另一个布尔值",
    ),
    "x[:, [1, 0], None, True]",
    {"x": (3, 2)},
    _misplaces_bool,
)
EMPTY_LIST = Trap(
    Phrase(
        "An empty list among the entries of an index can give the other axes wrong lengths.",
        "索引的多个分量中出现空列表时，其他轴的长度可能出错。",
    ),
    Phrase(
        "the index has several entries, and one is an empty list", "索引有多项，其中一项是空列表"
    ),
    "x[1:, [], ...]",
    {"x": (2, 4)},
    lambda a: len(entries := entries_of(a["key"])) > 1 and any(map(is_empty_list, entries)),
)
INDEXING = (NONE_BEFORE_LIST, UNCHECKED_INDEX, BACKWARD_BESIDE_LIST, MISPLACED_BOOL, EMPTY_LIST)


def _is_unsound_view(a: _Arguments) -> bool:
    shape, strides, layout = a["shape"], a["stride"], inspect_array(a["x"])
    first, odd = divmod(a["offset"], layout.dtype.itemsize)
    if odd or len(shape) != len(strides) or min([first, *shape, *strides]) < 0:
        return True
    last = first + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
    return 0 not in shape and not layout.offset <= first <= last < layout.offset + layout.size


UNCHECKED_STRIDES = Trap(
    Phrase(
        "shape, stride and offset are not checked, so the view may lie outside the tensor. offset "
        "counts bytes from the start of the storage.",
        "shape、stride 和 offset 不经检查，视图可能落在张量之外。offset 以字节计，"
        "并从存储的开头算起。",
    ),
    Phrase(
        "the view reaches outside the input, or its arguments are negative, unpaired or misaligned",
        "视图超出输入的范围，或其参数为负数、不成对或未对齐",
    ),
    "paddle.as_strided(x[1:], [2], [1])",
    {"x": (4,)},
    _is_unsound_view,
)


def _crops_unchecked(a: _Arguments) -> bool:
    offsets, is_empty = a["offsets"] or (), 0 in (*shape_of(a["x"]), *(a["shape"] or ()))
    return any(offset < 0 or (offset and is_empty) for offset in offsets)


UNCHECKED_CROP = Trap(
    Phrase(
        "Offsets outside the input are not always refused, although the documentation forbids "
        "them.",
        "超出输入范围的 offsets 不一定会被拒绝，而文档并不允许这样。",
    ),
    Phrase(
        "an offset is negative, or is not 0 while the input or the result is empty",
        "偏移为负数，或在输入或结果为空时不为 0",
    ),
    "paddle.crop(x, [1, -1], [-1, 1])",
    {"x": (8, 0)},
    _crops_unchecked,
)
UNPAIRED_BOUNDS = Trap(
    Phrase(
        "Lists of different lengths, or axes that are negative, missing or repeated, can kill the "
        "process.",
        "各列表长度不一致，或 axes 中有负数、不存在或重复的轴时，进程可能崩溃。",
    ),
    Phrase(
        "the four lists differ in length, or axes are not distinct axes counted from 0",
        "四个列表的长度不同，或 axes 不是从 0 数起的互不相同的轴",
    ),
    "paddle.slice_scatter(x, y, [1], [1], [], [2])",
    {"x": (2, 5), "y": (2, 2)},
    lambda a: (
        len({len(a[name]) for name in ("axes", "starts", "ends", "strides")}) > 1
        or len(set(a["axes"]) & set(range(rank_of(a["x"])))) < len(a["axes"])
    ),
)
UNCHECKED_GATHER = Trap(
    Phrase(
        "An axis below -rank is not always refused, and an empty input's indices are not checked.",
        "小于 -rank 的 axis 不一定会被拒绝；输入为空张量时也不检查下标。",
    ),
    Phrase("axis is below -rank, or the input is empty", "axis 小于维数的相反数，或输入为空"),
    "paddle.gather(x, paddle.to_tensor([0]), -2)",
    {"x": (4,)},
    lambda a: 0 in shape_of(_input(a)) or (a.get("axis") or 0) < -rank_of(_input(a)),
)
UNCHECKED_SELECT = Trap(
    Phrase("An empty input's indices are not checked.", "输入为空张量时不检查下标。"),
    Phrase("the input is empty, and the index is not", "输入为空，而下标不为空"),
    "paddle.index_select(x, paddle.to_tensor([6]))",
    {"x": (3, 0)},
    lambda a: 0 in shape_of(_input(a)) and 0 not in shape_of(a["index"]),
)


def _sizes_unchecked(a: _Arguments) -> bool:
    shape, sizes, axis = shape_of(a["x"]), a["num_or_sections"], a["axis"]
    if isinstance(sizes, int) or 0 not in shape or not -len(shape) <= axis < len(shape):
        return False
    return sizes.count(-1) > 1 or (shape[axis] == 0 and any(sizes))


UNCHECKED_SIZES = Trap(
    Phrase(
        "On an empty input, sizes may hold more than one -1, and need not add up to an empty axis; "
        "the documentation forbids both.",
        "输入为空张量时，num_or_sections 中可以出现多个 -1，且切分空轴时不检查其总和；"
        "而文档不允许这两种情况。",
    ),
    Phrase(
        "the input is empty, and num_or_sections has more than one -1, or any but 0 for an empty "
        "axis",
        "输入为空，且 num_or_sections 中有多个 -1，或对长度为 0 的轴给出了非 0 的值",
    ),
    "paddle.split(x, [-1, 3, -1])",
    {"x": (0, 3)},
    _sizes_unchecked,
)
REINTERPRETED = Trap(
    Phrase(
        "If y has another dtype than x, its bytes are read as x's dtype, without conversion.",
        "y 与 x 的数据类型不同时，y 的字节会不经转换地按 x 的类型读取。",
    ),
    Phrase("x and y differ in dtype", "x 与 y 的数据类型不同"),
    "paddle.diagonal_scatter(x, y.astype('float64'))",
    {"x": (1, 3), "y": (1,)},
    lambda a: inspect_array(a["x"]).dtype != inspect_array(a["y"]).dtype,
)
NEGATIVE_COUNT = Trap(
    Phrase(
        "A negative number of pieces kills the process.", "num_or_sections 为负整数时，进程会崩溃。"
    ),
    Phrase("num_or_sections is a negative integer", "num_or_sections 是负整数"),
    "paddle.split(x, -2)",
    {"x": (8, 3)},
    lambda a: isinstance(a["num_or_sections"], int) and a["num_or_sections"] < 0,
)


def _slices_past_the_end(a: _Arguments) -> bool:
    shape, starts = shape_of(a["input"]), dict[int, int]()
    for axis, start, end in zip(a["axes"], a["starts"], a["ends"], strict=False):
        if -len(shape) <= axis < len(shape):
            span, axis = range(shape[axis])[start:end], axis % len(shape)
            starts[axis] = starts.get(axis, 0) + (span.start if span else 0)
            if span and starts[axis] + len(span) > shape[axis]:
                return True
    return False


REPEATED_AXIS = Trap(
    Phrase(
        "When an axis is named twice the starts add up, and the slice may run past the axis's end.",
        "同一个轴出现两次时起点会相加，切片可能越过该轴的末尾。",
    ),
    Phrase(
        "axes names an axis twice, and the starts and the last length together exceed it",
        "axes 中有重复的轴，且各起点与最后一个长度之和超过轴长",
    ),
    "paddle.slice(x, [1, 1], [2, 1], [3, 3])",
    {"x": (2, 3)},
    _slices_past_the_end,
)


def of_padding(call: str, count: int = 0, mode: str | None = None) -> list[Trap]:
    """For a call with a {} where its list goes. An integer in its place pads `count` axes.
    `mode` is None where the call itself names one."""

    def pad_of(a: _Arguments) -> tuple[int, ...]:
        return each(a["padding"], 2 * count) if count else tuple(a["pad"])

    def is_odd(a: _Arguments) -> bool:
        length = len(pad_of(a))
        return a.get("mode", mode) == "constant" and (
            length % 2 == 1 or length > 2 * rank_of(_input(a))
        )

    def spatial_lengths(a: _Arguments) -> tuple[int, ...]:
        shape = shape_of(_input(a))
        return shape[1:-1] if str(a.get("data_format")).upper().endswith("C") else shape[2:]

    def crops_too_much(a: _Arguments) -> bool:
        pad, spatial = pad_of(a), spatial_lengths(a)
        lengths = zip(reversed(spatial), pad[::2], pad[1::2], strict=False)
        return len(pad) == 2 * len(spatial) and min(map(sum, lengths), default=0) < 0

    odd = Trap(
        Phrase(
            "A pad list of odd length, or longer than twice the rank, is accepted; the "
            "documentation forbids both.",
            "长度为奇数或超过维数两倍的 pad 也会被接受；而文档不允许这两种情况。",
        ),
        Phrase(
            "mode is 'constant', and pad has an odd length or more than two entries for each axis",
            "mode 为 'constant'，且 pad 的长度为奇数或多于每轴两项",
        ),
        call.format([1, 1, 1]),
        {"x": (2, 2)},
        is_odd,
    )
    scalar = Trap(
        Phrase("Padding a tensor of rank 0 kills the process.", "对零维张量做填充时，进程会崩溃。"),
        Phrase("mode is 'constant', and the input has rank 0", "mode 为 'constant'，且输入是 0 维"),
        call.format([]),
        {"x": ()},
        lambda a: a.get("mode", mode) == "constant" and not rank_of(_input(a)),
    )
    negative = Trap(
        Phrase(
            "Negative pads that remove more than an axis has can kill the process.",
            "负的 pad 裁掉的长度超过该轴的长度时，进程可能崩溃。",
        ),
        Phrase("a spatial axis would have a negative length", "某个空间轴的长度将为负数"),
        call.format([-5] * 2 * (count or 2)),
        {"x": (1, 3) + (3,) * (count or 2)},
        crops_too_much,
    )
    unwritten = Trap(
        Phrase(
            "Padding an empty axis with its own elements is accepted, and leaves the result "
            "unwritten.",
            "用空轴自身的元素去填充该轴也会被接受，结果的内存不会被写入。",
        ),
        Phrase(
            "mode is not 'constant', and a spatial axis is empty",
            "mode 不是 'constant'，且某个空间轴为空",
        ),
        call.format(str([1] * 2 * (count or 2)) + ("" if mode else ", 'replicate'")),
        {"x": (1, 1) + (0,) * (count or 2)},
        lambda a: a.get("mode", mode) != "constant" and 0 in spatial_lengths(a),
    )
    if mode == "constant":
        return [odd, scalar, negative]
    return [negative, unwritten] if mode else [odd, scalar, negative, unwritten]


NEGATIVE_UPSCALE = Trap(
    Phrase(
        "A negative upscale_factor makes the call hang.",
        "upscale_factor 为负数时，调用会一直卡住。",
    ),
    Phrase("upscale_factor is negative", "upscale_factor 为负数"),
    "paddle.nn.functional.pixel_shuffle(x, -2)",
    {"x": (1, 4, 1, 1)},
    lambda a: a["upscale_factor"] < 0,
)
ONE_AXIS_SHIFT = Trap(
    Phrase(
        "Shifting just one axis fails under NumPy 2, and naming an axis as -1 always fails.",
        "在 NumPy 2 下只平移一个轴会报错；把轴写成 -1 则总会报错。",
    ),
    Phrase("exactly one axis is shifted, or axes holds -1", "恰好平移一个轴，或 axes 中有 -1"),
    "paddle.fft.fftshift(x, 1)",
    {"x": (2, 3)},
    lambda a: len(a["axes"] or shape_of(a["x"])) == 1 or -1 in (a["axes"] or ()),
)
