"""A traced call as a step: its name in `meanings`, and its arguments in one spelling."""

import inspect
from functools import cache
from typing import Any

from restride._dialects.table import Use
from restride._graph.graph import Call
from restride._ops.arguments import (
    integer,
    integer_array,
    integers,
    is_sequence,
    pairs,
    per_axis,
    plain,
)
from restride._ops.formats import default_c0
from restride._ops.padding import read_widths
from restride._plan.layout import Layout
from restride._port.translate.fitting import Axis
from restride._port.translate.meanings import NAMED_AXES
from restride._port.translate.spelling import ALL

# A step's name, then ways to state its arguments, of which one may hold for every shape.
Readings = tuple[str, list[dict[str, Any]]]
_signature = cache(inspect.signature)


def read_call(call: Call) -> Readings:
    if call.operator is None:
        return "cast", [{"dtype": call.args[0]}]
    bound = _signature(call.operator.define).bind(None, *call.args, **call.kwargs)
    bound.apply_defaults()
    given = dict(list(bound.arguments.items())[1:])
    name, x = call.operator.name, call.operands[0].layout
    if name == "reshape":
        return name, _reshapes(integers(given["shape"], "shape"))
    if name in ("_select", "strided_slice"):
        return "select", _keys(given["key"], x.ndim)
    if name == "pad":
        value = bool(given["value"]) if x.dtype == bool else given["value"]
        return name, _pads(given["widths"], x.ndim, given["mode"], value)
    name, arguments = _arguments(name, given, x)
    return name, [arguments]


def _arguments(name: str, given: dict[str, Any], x: Layout) -> tuple[str, dict[str, Any]]:
    def axis(key: str = "axis", rank: int = x.ndim) -> Axis | None:
        return None if given[key] is None else Axis(integer(given[key], key), rank)

    def axes(key: str = "axis", added: int = 0) -> tuple[Axis, ...] | None:
        value = given[key]
        return None if value is None else tuple([Axis(i, x.ndim + added) for i in ints(key)])

    def ints(key: str) -> tuple[int, ...]:
        return integers(given[key], key)

    def each(key: str, count: int) -> tuple[int, ...]:
        return per_axis(given[key], key, count)

    found = {key: plain(value) for key, value in given.items()}
    match name:
        case "flatten":
            found = {"start": axis("start"), "end": axis("end")}
        case "unflatten":
            found = {"axis": axis(), "sizes": ints("sizes")}
        case "squeeze" | "flip":
            found = {"axis": axes()}
        case "expand_dims":
            found = {"axis": axes(added=len(ints("axis")))}
        case "permute_dims" | "broadcast_to" | "tile":
            found = {key: ints(key) for key in given}
        case "moveaxis":
            found = {key: axes(key) for key in given}
        case "rot90":
            found["axes"] = ints("axes")
        case "swapaxes" | "diagonal":
            found |= {"axis1": axis("axis1"), "axis2": axis("axis2")}
        case "narrow" | "unstack" | "concat" | "channel_shuffle":
            found["axis"] = axis()
        case "stack":
            found["axis"] = axis(rank=x.ndim + 1)
        case "parallel_concat":
            name, found = "concat", {"axis": 0}
        case "tensor_split":
            del found["axis"]
            cuts = next(value for value in found.values() if value is not None)
            if is_sequence(cuts):
                return "cut_at", {"indices": integers(cuts, "indices"), "axis": axis()}
            return "sections", {"count": integer(cuts, "sections"), "axis": axis()}
        case "split" if given["size"] is None:
            return "split_sizes", {"sizes": ints("sizes"), "axis": axis()}
        case "split":
            return "split_size", {"size": found["size"] or 1, "axis": axis()}
        case "take":
            found = {"indices": integer_array(given["indices"], "indices"), "axis": axis()}
        case "repeat":
            counts = tuple(integer_array(given["repeats"], "repeats").ravel().tolist())
            found = {"repeats": counts[0] if len(counts) == 1 else counts, "axis": axis()}
        case "roll" if given["axis"] is None:
            found = {"shift": (sum(ints("shift")),), "axis": None}
        case "roll":
            shifts, along = ints("shift"), axes() or ()
            count = len(along) if len(shifts) == 1 else len(shifts)
            found = {"shift": (shifts * count)[:count], "axis": (along * count)[:count]}
        case "sliding_windows":
            count = len(ints("axis"))
            found = {"size": each("size", count), "axis": axes(), "step": each("step", count)}
        case "im2col":
            padding = found["padding"]
            if not is_sequence(padding) or not any(is_sequence(plain(row)) for row in padding):
                padding = [(width, width) for width in each("padding", 2)]
            found = {key: each(key, 2) for key in ("size", "stride", "dilation")}
            found["padding"] = tuple(pairs(padding, "padding", 2))
        case "batch_to_space_nd" | "space_to_batch_nd":
            block, (key, margins) = ints("block_shape"), list(found.items())[1]
            margins = [(0, 0)] * len(block) if margins is None else margins
            found = {"block_shape": block, key: tuple(pairs(margins, key, len(block)))}
        case "to_format":
            found["c0"] = found["c0"] or default_c0(x.dtype.itemsize)
        case "from_format":
            found["shape"] = ints("shape")
    return name, found


def _reshapes(shape: tuple[int, ...]) -> list[dict[str, Any]]:
    if -1 in shape or 0 in shape:
        return [{"shape": shape}]
    places = [*range(len(shape))]
    return [{"shape": shape}] + [
        {"shape": (*shape[:i], -1, *shape[i + 1 :])} for i in places[-1:] + places[:-1]
    ]


def _keys(key: Any, rank: int) -> list[dict[str, Any]]:
    def plainly(entry: Any) -> Any:
        if not isinstance(entry, slice):
            return entry if entry is None or entry is ... else integer(entry, "key")
        start, stop, step = (
            part if part is None else int(part) for part in (entry.start, entry.stop, entry.step)
        )
        step = None if step == 1 else step
        return slice(None if start == 0 and (step or 1) > 0 else start, stop, step)

    entries = [plainly(entry) for entry in (key if isinstance(key, tuple) else [key])]
    if ... in entries:
        return [{"key": tuple(entries)}]
    whole = entries + [ALL] * (rank - sum(entry is not None for entry in entries))
    last = list(whole)
    while entries and entries[-1] == ALL:
        entries.pop()
    while last and last[0] == ALL:
        last.pop(0)
    return [{"key": tuple(each)} for each in (entries, [..., *last], whole)]


def _pads(given: Any, rank: int, mode: str, value: Any) -> list[dict[str, Any]]:
    """A way that would leave out some padding is empty."""
    widths = read_widths(given, rank)
    rows = [(Axis(i, len(widths)), pair) for i, pair in enumerate(widths)]
    value = plain(value) if mode == "constant" else 0
    everywhere = [(None, widths[0])] if len(set(widths)) == 1 else rows
    last = [(i - len(widths), pair) for i, pair in enumerate(widths)]
    ways = [[row for row in rows if any(row[1])], everywhere, last[-1:], last[-2:], rows]
    needed = len(ways[0])
    return [
        {"widths": way, "mode": mode, "value": value}
        if way is everywhere or sum(any(pair) for _, pair in way) == needed
        else {}
        for way in ways
    ]


def read_idiom(use: Use, calls: list[Call]) -> Readings | None:
    """The whole of a dialect's call as one step on its first argument, where there is one."""
    root, name = use.api.path.partition(".")[0], use.api.path.rpartition(".")[2]
    values: list[Any] = [*use.arguments.values(), None][1:]  # the arguments after the array
    last = calls[-1]
    x, shape = calls[0].operands[0].layout, last.results[0].layout.shape if last.results else ()
    if name.endswith("_like") or name.startswith("new_"):
        return _filled(calls, shape)
    if any(call.operator is None for call in calls):
        return None
    given = values[0]
    match name:
        case "hstack" | "vstack" | "dstack":
            return name, [{}]
        case "contiguous" | "ascontiguousarray" if x.ndim:
            return "contiguous", [{}]
        case "T" | "t" | "H":
            return "reverse_axes", [{}]
        case "transpose" | "permute_dims" if given is None or given == ():
            return "reverse_axes", [{}]
        case "squeeze" if root != "np" and given is not None:
            axes = integers(given[0] if given and _is_nested(given) else given, "axis")
            if axes and root != "tf":
                return "squeeze_ones", [{"axes": axes}]
            return None if axes or root == "torch" else ("squeeze", [{"axis": None}])
        case "squeeze" if given is None:
            return "squeeze", [{"axis": None}]
        case "reshape" | "view" if len(calls) == 1 and _is_ints(given) and 0 not in shape:
            kept = [new or length for new, length in zip(given, shape, strict=False)]
            return ("reshape", _reshapes(tuple(kept))) if len(given) == len(shape) else None
        case "unflatten" if root == "paddle" and 0 not in (*x.shape, *values[1]):
            return name, [{"axis": given, "sizes": values[1]}]
        case "expand" | "broadcast_to" if _is_ints(given) and -1 in given:
            return "broadcast_to", [{"shape": tuple(given)}]
        case "chunk" if root != "paddle" and x.shape[values[1]]:
            return name, [{"count": given, "axis": values[1]}]
        case "split" | "chunk" | "Split" if read_call(last)[0] == "sections":
            return "split_evenly", read_call(last)[1]
        case _ if name in NAMED_AXES:
            arguments = read_call(last)[1][0]
            cuts = arguments.get("count", arguments.get("indices"))
            return "named_split", [{"name": name, "cuts": cuts}]
        case "pixel_shuffle" | "PixelShuffle" if root != "paddle":
            return "pixel_shuffle", [{"block": given}]
        case "pixel_unshuffle" | "PixelUnshuffle" if root != "paddle":
            return "pixel_unshuffle", [{"block": given}]
        case "slice" | "strided_slice" if root == "paddle":
            bounds = values[1 : 3 if name == "slice" else 4]
            slices = {i % x.ndim: slice(*ends) for i, *ends in zip(given, *bounds, strict=True)}
            key = tuple([slices.get(i, ALL) for i in range(x.ndim)])
            return ("select", _keys(key, x.ndim)) if len(slices) == len(given) else None
    return None


def _filled(calls: list[Call], shape: tuple[int, ...]) -> Readings | None:
    pads = [call for call in calls if call.operator and call.operator.name == "pad"]
    if len(pads) != 1:
        return None
    dtype, value = pads[0].results[0].layout.dtype, plain(pads[0].kwargs.get("value", 0))
    is_cast = any(call.operator is None for call in calls)
    return "full", [{"shape": shape, "value": value, "dtype": dtype if is_cast else None}]


def _is_ints(value: Any) -> bool:
    return is_sequence(value) and all(type(item) is int for item in value)


def _is_nested(value: Any) -> bool:
    return is_sequence(value) and is_sequence(value[0])
