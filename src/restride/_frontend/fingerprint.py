"""A summary of where a traced result's elements come from, to compare traces without data."""

import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from restride._dispatch.arrays import as_value, is_array
from restride._graph.graph import Graph, Input
from restride._graph.origins import Origins
from restride._graph.stages import Stage
from restride._plan.box import Fill, Shape, reach
from restride._plan.layout import Layout
from restride._plan.work import Indices
from restride._support.pytree import parts_of

_MAX_ELEMENTS = 512  # at most this many elements of one array are followed
_MAX_PIECES = 16  # elements are followed in this many arrays at each end of a sequence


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
def _positions(size: int) -> Indices:
    if size <= _MAX_ELEMENTS:
        return np.arange(size, dtype=np.int64)
    return np.append(np.random.default_rng(0).integers(0, size, _MAX_ELEMENTS), [0, size - 1])


def _follow(graph: Graph, layout: Layout, at: Indices, inputs: Mapping[int, str]) -> Indices:
    """A number for each of the elements `at`, in C order, that stands for its origin."""
    if not at.size:
        return at
    stages = [
        Stage(number, origin, dtype)
        for number, (origin, dtype) in enumerate(graph.buffers)
        if not isinstance(origin, Input)
    ]
    result = Stage(len(graph.buffers), layout.plan(), layout.dtype)
    numbers = np.zeros_like(at)
    for which, source, offsets, dtype in Origins([*stages, result]).of_many(result.target, at):
        if isinstance(source, Fill):
            assert dtype is not None
            numbers[which] = _of_values(np.frombuffer(source.data or bytes(dtype.itemsize), dtype))
        elif source in inputs:
            numbers[which] = offsets + (zlib.crc32(inputs[source].encode()) << 30)
        else:
            numbers[which] = _of_values(_constants_at(graph, source, offsets))
    return numbers


def _constants_at(graph: Graph, number: int, offsets: Indices) -> np.ndarray[Any, Any]:
    array, origin = constant_in(graph, number), graph.buffers[number].origin
    assert isinstance(origin, Input)
    key: Any = (*[slice(None, None, -1 if step < 0 else 1) for step in array.strides], ...)
    at = offsets - reach(0, zip(array.shape, array.strides, strict=True))[0] // origin.unit
    return as_strided(array[key], (int(at.max()) + 1,), (origin.unit,))[at]


def _of_values(values: np.ndarray[Any, Any]) -> Indices:
    return np.array([~zlib.crc32(value.tobytes()) for value in values], np.int64)


def constant_in(graph: Graph, number: int) -> np.ndarray[Any, Any]:
    """A captured array's elements."""
    return np.asarray(graph.library.hosts([graph.captured[number]])[0])
