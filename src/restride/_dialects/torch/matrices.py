"""torch's triangles, diagonals, grids and padded batches."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from restride import _ops as rs
from restride._dialects import placing, selecting
from restride._dialects.common import (
    rank_of,
    require_one_dtype,
    shape_of,
)
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Number, Text, is_tensor
from restride._dialects.torch.base import (
    Int,
    IntOrList,
    NoOut,
    Tensor,
    Tensors,
    api,
    both,
    fill_for,
    python_api,
)
from restride._dialects.torch.copies import cat, promote_types
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, ArgumentTypeError
from restride._ops.arguments import axis_of, integer, one_of


@both("tril", spells="tril(k=diagonal, value=0)")
def tril(input: Tensor, diagonal: Int = 0, *, out: NoOut = None) -> Any:
    return rs.tril(input, diagonal)


@both("triu", spells="triu(k=diagonal, value=0)")
def triu(input: Tensor, diagonal: Int = 0, *, out: NoOut = None) -> Any:
    return rs.triu(input, diagonal)


@both("diag", spells="diag(offset=diagonal)")
def diag(input: Tensor, diagonal: Int = 0, *, out: NoOut = None) -> Any:
    return rs.diag(input, diagonal)


@both("diagflat")
def diagflat(input: Tensor, offset: Int = 0) -> Any:
    return placing.flat_diagonal(input, offset)


@both("diag_embed", spells="diag_embed(offset, axis1=dim1, axis2=dim2)")
def diag_embed(input: Tensor, offset: Int = 0, dim1: Int = -2, dim2: Int = -1) -> Any:
    return rs.diag_embed(input, offset, dim1, dim2)


def _tensors(given: tuple[Any, ...]) -> list[Any]:
    if not all(map(is_tensor, given)):
        raise ArgumentTypeError("each argument must be a tensor")
    return list(given)


def _result_type(xs: Sequence[Any]) -> np.dtype[Any]:
    """As in arithmetic, a tensor of rank 0 counts only if it is a higher kind of number."""

    def kind(x: Any) -> int:
        return {"b": 0, "i": 1, "u": 1, "c": 3}.get(dtype_of(x).kind, 2)

    ranked = [x for x in xs if rank_of(x)]
    highest = max(map(kind, ranked), default=-1)
    higher = [dtype_of(x) for x in xs if not rank_of(x) and kind(x) > highest]
    if higher and highest == 2:  # the floats keep their precision
        higher = [np.dtype(np.complex64)]
    return reduce(promote_types, [*map(dtype_of, ranked), *higher])


@python_api("block_diag")
def block_diag(*tensors: Any) -> Any:
    if not tensors:
        return np.zeros((1, 0), np.float32)
    xs = _tensors(tensors)
    dtype = _result_type(xs)
    return rs.block_diag([cast(x, dtype) for x in xs])


@python_api("meshgrid", means="meshgrid(indexing) | meshgrid(indexing='ij')")
def meshgrid(*tensors: Any, indexing: Any = None) -> tuple[Any, ...]:
    is_listed = len(tensors) == 1 and isinstance(tensors[0], list | tuple)
    xs = _tensors(tensors[0] if is_listed else tensors)
    if not xs:
        raise ArgumentError("tensors must not be empty")
    require_one_dtype(xs, ArgumentError)
    return placing.grids(xs, "ij" if indexing is None else indexing)


@python_api("cartesian_prod")
def cartesian_prod(*tensors: Any) -> Any:
    return selecting.cartesian_product(_tensors(tensors))


@api("combinations")
def combinations(input: Tensor, r: Int = 2, with_replacement: Any = False) -> Any:
    return selecting.combinations(input, r, with_replacement)


@python_api("nn.utils.rnn.pad_sequence")
def pad_sequence(
    sequences: Tensors,
    batch_first: Any = False,
    padding_value: Number = 0.0,
    padding_side: Text = "right",
) -> Any:
    side = "end" if one_of(padding_side, "padding_side", ("right", "left")) == "right" else "start"
    if not sequences or not all(map(rank_of, sequences)):
        raise ArgumentError("sequences must hold at least one tensor, and none of rank 0")
    if len({shape_of(x)[1:] for x in sequences}) > 1:
        raise ArgumentError("the sequences may differ only in their first dimension")
    xs = [cast(x, dtype_of(sequences[0])) for x in sequences]
    batch = rs.pad_stack(xs, side=side, value=fill_for(padding_value, xs[0]))
    return batch if batch_first else rs.copy(rs.swapaxes(batch, 0, 1))


@api("_chunk_cat")
def _chunk_cat(tensors: Tensors, dim: Int, num_chunks: Int, *, out: NoOut = None) -> Any:
    """Pads each tensor's `dim` to whole chunks, and joins chunk i of all the tensors into row i."""
    require_one_dtype(tensors, ArgumentError)
    count, rows = integer(num_chunks, "num_chunks", 1), []
    for x in tensors:
        shape = shape_of(x)
        axis = axis_of(dim, len(shape), "dim")
        widths = [(0, -length % count * (i == axis)) for i, length in enumerate(shape)]
        rows.append(rs.reshape(rs.pad(x, widths), (*shape[:axis], count, -1)))
    return cat(rows, -1)


@python_api("nn.Fold", role="layer")
@python_api("nn.functional.fold")
def fold(
    input: Tensor,
    output_size: IntOrList,
    kernel_size: IntOrList,
    dilation: IntOrList = 1,
    padding: IntOrList = 0,
    stride: IntOrList = 1,
) -> Any:
    return selecting.fold(input, output_size, kernel_size, dilation, padding, stride)
