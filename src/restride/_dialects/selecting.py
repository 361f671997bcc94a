"""Masks, embeddings, combinations and `fold`: torch's functions that other frameworks took over."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import picking, placing
from restride._dialects.common import (
    empty_like,
    height_and_width,
    needs_gradients,
    rank_of,
    require_axes,
    require_one_dtype,
    shape_of,
)
from restride._dialects.proxy import refuse
from restride._errors import ArgumentError
from restride._graph.graph import value_of
from restride._libraries import library_of
from restride._ops.arguments import integer
from restride._plan.limits import check_pieces
from restride._plan.work import Indices


def _where_true(x: Any, mask: Any) -> tuple[Any, Indices]:
    """`x` broadcast with the mask, and the positions in C order that the mask names."""
    given = placing.mask_of(mask)
    shape = placing.joint_shape(shape_of(x), given.shape)
    return rs.broadcast_to(x, shape), np.flatnonzero(np.broadcast_to(given, shape))


def masked_select(x: Any, mask: Any) -> Any:
    x, places = _where_true(x, mask)
    return rs.take(x, places, None)


def masked_scatter(x: Any, mask: Any, source: Any) -> Any:
    require_one_dtype([x, source], ArgumentError)
    x, places = _where_true(x, mask)
    values = placing.corner(rs.flatten(source), places.shape, "the flattened source")
    return rs.reshape(placing.scatter_slices(rs.flatten(x), places, values, 0), shape_of(x))


def embedding(indices: Any, weight: Any, max_norm: Any, changes_gradient: Any) -> Any:
    """`changes_gradient` if an option such as padding_idx does."""
    if max_norm is not None:
        refuse("arithmetic (embedding with max_norm)")
    value = value_of(weight)
    tracked = needs_gradients(value.graph) if value else library_of([weight]).tracks([weight])
    if tracked and changes_gradient:
        refuse("an embedding with a gradient of its own (padding_idx, scale_grad_by_freq, sparse)")
    require_axes(weight, 2)
    table = placing.index_table(indices, "the indices")
    picking.check_positions(table, shape_of(weight)[0])
    return rs.take(weight, table, 0)


def cartesian_product(xs: Sequence[Any]) -> Any:
    if not xs:
        raise ArgumentError("it needs at least one tensor")
    require_one_dtype(xs, ArgumentError)
    for x in xs:
        require_axes(x, 1)
    return xs[0] if len(xs) == 1 else rs.flatten(rs.stack(placing.grids(xs, "ij"), -1), 0, -2)


def combinations(x: Any, r: int, with_replacement: Any) -> Any:
    require_axes(x, 1)
    if not integer(r, "r", 0):
        return empty_like(x, (0,))
    (length,) = shape_of(x)
    check_pieces(r * math.comb(length + r - 1 if with_replacement else length, r))
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return rs.take(x, np.array(list(choose(range(length), r)), np.int64).reshape(-1, r), 0)


def fold(x: Any, shape: Any, size: Any, dilation: Any, padding: Any, stride: Any) -> Any:
    """The input may lack its batch axis. Only windows that do not overlap are layout."""
    require_axes(x, 2, 3)
    images = rs.col2im(
        x if rank_of(x) == 3 else rs.expand_dims(x, 0),
        height_and_width(shape, "the output size"),
        height_and_width(size, "the kernel size"),
        stride=height_and_width(stride, "the stride"),
        dilation=height_and_width(dilation, "the dilation"),
        padding=height_and_width(padding, "the padding"),
    )
    return images if rank_of(x) == 3 else rs.squeeze(images, 0)
