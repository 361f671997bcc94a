"""Where a traced array's elements come from, so that two traces can be compared without data."""

import math
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from restride._dispatch.operators import as_value, is_array
from restride._graph.graph import Cast, Graph
from restride._plan.box import Fill, Plan, Shape, dense_strides, reach
from restride._plan.layout import Layout, Lookup
from restride._support.pytree import parts_of

_Indices = np.ndarray[Any, np.dtype[np.int64]]
_ELSEWHERE = -(2**63)
_MAX_ELEMENTS = 512  # that are followed in one array
_MAX_PIECES = 16  # whose elements are followed, from either end of a sequence


class Spec(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]


def fingerprint(graph: Graph, result: Any, inputs: Mapping[int, str], deep: bool = True) -> Any:
    """Equal for results with the same structure, shapes, dtypes and origins. `inputs` names the
    buffers that are inputs."""
    if is_array(result):
        layout = as_value(graph, result).layout
        positions = _positions(layout.size if deep else 0)
        return layout.shape, layout.dtype, _follow(graph, layout, positions, inputs).tobytes()
    parts = parts_of(tuple(result) if isinstance(result, tuple) else result)
    if parts is None:
        return repr(result)
    if isinstance(parts, dict):
        return {key: fingerprint(graph, part, inputs) for key, part in parts.items()}
    return [
        fingerprint(graph, part, inputs, min(i, len(parts) - 1 - i) < _MAX_PIECES)
        for i, part in enumerate(parts)
    ]


@lru_cache(256)
def _positions(size: int) -> _Indices:
    if size <= _MAX_ELEMENTS:
        return np.arange(size, dtype=np.int64)
    return np.append(np.random.default_rng(0).integers(0, size, _MAX_ELEMENTS), [0, size - 1])


def _follow(graph: Graph, layout: Layout, at: _Indices, inputs: Mapping[int, str]) -> _Indices:
    """A number for each of the elements `at`, in C order, that stands for its origin."""
    if not at.size:
        return at
    offsets = np.full_like(at, layout.offset)
    for (length, stride), step in zip(layout.axes, dense_strides(layout.shape), strict=True):
        if length > 1:
            offsets += at // step % length * stride
    return _in_buffer(graph, layout.source, offsets, inputs)


def _in_buffer(graph: Graph, number: int, at: _Indices, inputs: Mapping[int, str]) -> _Indices:
    origin, dtype = graph.buffers[number]
    if isinstance(origin, Cast):
        return _follow(graph, origin.layout, at, inputs)
    if isinstance(origin, Lookup):
        shape, axis = origin.layout.shape, origin.axis
        rest, inner = np.divmod(at, after := math.prod(shape[axis + 1 :]))
        outer, index = np.divmod(rest, len(origin.indices))
        picked = (outer * shape[axis] + origin.indices[index]) * after + inner
        return _follow(graph, origin.layout, picked, inputs)
    if isinstance(origin, Plan):
        return _in_plan(graph, origin, dtype, at, inputs)
    if number in inputs:
        return at + (zlib.crc32(inputs[number].encode()) << 30)
    array = constant_in(graph, number)
    key: Any = (*[slice(None, None, -1 if step < 0 else 1) for step in array.strides], ...)
    at = at - reach(0, zip(array.shape, array.strides, strict=True))[0] // origin.unit
    return _of_values(as_strided(array[key], (int(at.max()) + 1,), (origin.unit,))[at])


def _in_plan(
    graph: Graph, plan: Plan, dtype: np.dtype[Any], at: _Indices, inputs: Mapping[int, str]
) -> _Indices:
    found = np.zeros_like(at)
    reads: dict[int | Fill, _Indices] = {}  # _ELSEWHERE where an element is from another source
    for box in plan.boxes:
        left, offsets = at - box.dst, np.full_like(at, box.src)
        for count, src, dst in sorted(box.loops, key=lambda loop: -loop[2]):
            if count > 1:
                steps = np.minimum(np.maximum(left // dst, 0), count - 1)
                left, offsets = left - steps * dst, offsets + steps * src
        if (inside := left == 0).any():
            reads.setdefault(box.source, np.full_like(at, _ELSEWHERE))[inside] = offsets[inside]
    for source, offsets in reads.items():
        inside = offsets != _ELSEWHERE
        if isinstance(source, Fill):
            found[inside] = _of_values(np.frombuffer(source.data or bytes(dtype.itemsize), dtype))
        else:
            found[inside] = _in_buffer(graph, source, offsets[inside], inputs)
    return found


def _of_values(values: np.ndarray[Any, Any]) -> _Indices:
    return np.array([~zlib.crc32(value.tobytes()) for value in values], np.int64)


def constant_in(graph: Graph, number: int) -> np.ndarray[Any, Any]:
    """A captured array's elements."""
    return np.asarray(graph.library.hosts([graph.captured[number]])[0])
