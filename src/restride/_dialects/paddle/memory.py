"""Paddle's traps that depend on how a view lies in memory."""

from collections.abc import Mapping
from typing import Any

from restride import _ops as rs
from restride._dialects import strides
from restride._dialects.common import shape_of
from restride._dialects.indexing import entries_of, picks_after_first_axis
from restride._dialects.kinds import is_tensor
from restride._dialects.table import Trap
from restride._graph.graph import Call, Value, value_of
from restride._ops.arguments import is_sequence
from restride._plan.box import dense_strides
from restride._support.language import Phrase

_KEEPS_ORDER = ("reshape", "flatten", "unflatten", "squeeze", "expand_dims", "_select")
_PERMUTES = ("permute_dims", "swapaxes", "moveaxis")


def _maker(value: Value) -> tuple[Call | None, bool]:
    """The call that made a traced value, and whether Paddle would have made a copy there."""
    graph = value.graph
    for number in reversed(range(len(graph.calls))):
        if any(result is value for result in graph.calls[number].results):
            apis = [use.api for use in graph.uses if number in use.calls]
            return graph.calls[number], any(api.gives_view is False for api in apis)
    return None, False


def _is_dense(value: Value) -> bool:
    """Paddle's test of contiguity, in which the stride of an axis of length 1 counts too."""
    call, is_copy = _maker(value)
    name = call.operator.name if call and call.operator else ""
    if is_copy:
        return True
    if call and name in _KEEPS_ORDER and min(value.layout.strides, default=0) >= 0:
        (source,) = call.operands
        if source.layout.size == value.layout.size and _is_dense(source):
            return True
    # A new axis has stride 0 here. Paddle gives it the right one for the place where it was made.
    layout, in_place = value.layout, name not in _PERMUTES
    return all(
        stride == dense or (in_place and (length, stride) == (1, 0))
        for (length, stride), dense in zip(layout.axes, dense_strides(layout.shape), strict=True)
    )


def is_traced_view(x: Any) -> bool:
    """Whether it is traced, and Paddle would not call it contiguous."""
    return (value := value_of(x)) is not None and not _is_dense(value)


def contiguous(x: Any) -> Any:
    return strides.in_c_order(rs.copy(x)) if is_traced_view(x) else strides.contiguous(x)


def picks_from_view(a: Mapping[str, Any]) -> bool:
    """Paddle then uses `gather_nd`, which has kernels for fewer dtypes."""
    has_table = any(is_sequence(entry) or is_tensor(entry) for entry in entries_of(a["key"]))
    return has_table and is_traced_view(a["x"])


def _starts_late(a: Mapping[str, Any]) -> bool:
    value = value_of(a["input"])
    return value is not None and value.layout.offset != 0 and not _maker(value)[1]


LIST_ON_VIEW = Trap(
    Phrase(
        "On a view that is not contiguous, a list or a tensor in an index picks from the first "
        "axis, whichever axis it stands for.",
        "输入为非连续视图时，索引中的列表或张量无论对应哪个轴，都会作用到第一个轴上。",
    ),
    Phrase(
        "the input is not contiguous, and a slice or an ellipsis comes before a list or a tensor",
        "输入不连续，且索引中的列表或张量之前有切片或省略号",
    ),
    "x[:, :4][:, [1, 0, 3, 2]]",
    {"x": (5, 6)},
    lambda a: picks_after_first_axis(shape_of(a["x"]), a["key"]) and is_traced_view(a["x"]),
)
NARROWED_SLICE = Trap(
    Phrase(
        "On a view that starts inside its storage, narrow counts from the storage's start and "
        "returns other elements.",
        "当输入是起点不在存储开头的视图时，narrow 从存储的开头算起，返回的是别的元素。",
    ),
    Phrase(
        "the input is a slice that leaves out leading elements", "输入是略去了开头若干元素的切片"
    ),
    "paddle.narrow(x[1:], 0, 1, 2)",
    {"x": (6,)},
    _starts_late,
)
