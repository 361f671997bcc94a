"""Paddle's scatters, masks, triangles, diagonals and grids."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from restride import _ops as rs
from restride._dialects import constants, picking, placing, selecting
from restride._dialects.common import (
    rank_of,
    require_axes,
    require_one_dtype,
    require_rank,
    shape_of,
)
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import NUMBER, TENSOR, Number, checked, is_tensor
from restride._dialects.limits import COMPLEX, NARROW, Limit
from restride._dialects.padding import converted_fill, filled_like
from restride._dialects.paddle.base import (
    INPUT,
    Int,
    IntOrList,
    NoOut,
    OptionalInt,
    Tensor,
    Tensors,
    api,
    both,
)
from restride._dialects.proxy import refuse
from restride._dialects.scatter import into_diagonal
from restride._dialects.table import Trap
from restride._dispatch.arrays import cast
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import axis_of, shown
from restride._support.language import Phrase


class _ValueOrRuntimeError(BoundsError, RuntimeError):
    """Paddle checks some shapes and indices in Python, and others in its kernels."""


_EITHER: Any = dict.fromkeys((ArgumentError, BoundsError), _ValueOrRuntimeError)
_NO_SHORT_INTEGERS = Limit("uint8 int8 int16")
PlainInt = Annotated[int, checked("int", lambda value: isinstance(value, int))]


def _is_wider(a: Mapping[str, Any]) -> bool:
    if "dim" not in a and "arr" not in a:  # the scatter of rows
        return False
    x, index, axis = (
        a[name]
        for name in (("input", "index", "dim") if "dim" in a else ("arr", "indices", "axis"))
    )
    pairs = enumerate(zip(shape_of(index), shape_of(x), strict=False))
    return any(n > m for i, (n, m) in pairs if i not in (axis, axis + rank_of(x)))


WIDE_INDEX = Trap(
    Phrase(
        "Indices that are longer than the input on another axis are not always refused, and then "
        "write to the wrong places.",
        "下标张量在其他轴上比输入更长时不一定会被拒绝，此时会写到错误的位置。",
    ),
    Phrase("the indices are longer than the input on another axis", "下标张量在其他轴上比输入更长"),
    "paddle.scatter(x, 0, paddle.to_tensor([[0, 0, 1]]), value=7)",
    {"x": (3, 2)},
    _is_wider,
)


def _put(arr: Any, axis: int, indices: Any, values: Any, broadcast: Any) -> Any:
    axis, shape = axis_of(axis, rank_of(arr)), shape_of(arr)
    table = placing.index_table(indices, "the indices", ArgumentTypeError)
    if table.ndim != len(shape):
        raise ArgumentError(f"the indices have {table.ndim} axes, and the input {len(shape)}")
    if broadcast and all(n <= m for n, m in zip(table.shape, shape, strict=True)):
        wanted = (*shape[:axis], table.shape[axis], *shape[axis + 1 :])
        table = rs.broadcast_to(table, wanted)
    if not is_tensor(values):
        if broadcast and dtype_of(constants.tensor(values, None)) != dtype_of(arr):
            raise ArgumentError(f"values {values!r} would become a tensor of another dtype")
        values = converted_fill(values, arr)
    else:
        require_one_dtype([arr, values], ArgumentError)
        values = values if broadcast else placing.corner(values, table.shape, "the values")
    return placing.scatter_elements(arr, table, values, axis)


@both("scatter", refusals=_EITHER, traps=[WIDE_INDEX])
def _scatter_along(
    input: Tensor,
    dim: PlainInt,
    index: Tensor,
    src: Any = None,
    reduce: Any = None,
    out: NoOut = None,
    value: Any = None,
) -> Any:
    """torch's form, which Paddle tells from its own by the integer in second place."""
    if reduce is not None:
        refuse(f"arithmetic (scatter with reduce={reduce!r})")
    if (src is None) == (value is None):
        raise ArgumentTypeError("give exactly one of src and value")
    return _put(input, dim, index, value if src is None else src, broadcast=False)


@both("scatter", refusals=_EITHER)
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Tensor,
    overwrite: Any = True,
    name: Any = None,
    out: NoOut = None,
) -> Any:
    require_one_dtype([x, updates], ArgumentError)
    require_rank(x, 1)
    table, shape = placing.index_table(index, "index"), shape_of(x)
    if table.shape[1:] not in ((), (1,)):
        raise ArgumentError(f"index must be a vector or a column, not of shape {table.shape}")
    if table.ndim:
        if shape_of(updates)[1:] != shape[1:] or not rank_of(updates):
            raise ArgumentError(f"updates of shape {shape_of(updates)} do not hold rows of x")
        updates = placing.corner(updates, (len(table), *shape[1:]), "updates")
    if not overwrite and len(np.unique(picking.from_start(table, shape[0]))) < table.size:
        refuse("arithmetic (scatter with overwrite=False adds the rows of a repeated index)")
    return placing.scatter_slices(x, table, updates, 0)


@both("put_along_axis", traps=[WIDE_INDEX], refusals=_EITHER)
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Any,
    axis: Int,
    reduce: Any = "assign",
    include_self: Any = True,
    broadcast: Any = True,
) -> Any:
    if reduce != "assign":
        refuse(f"arithmetic (put_along_axis with reduce={reduce!r})")
    return _put(arr, axis, indices, values, broadcast)


@both(
    "take_along_axis", "take_along_dim", refusals=_EITHER, aliases={"input": "arr", "dim": "axis"}
)
def take_along_axis(
    arr: Tensor, indices: Tensor, axis: Int, broadcast: Any = True, *, out: NoOut = None
) -> Any:
    if 0 in shape_of(indices):  # Paddle then does not look at their dtype
        indices = np.zeros(shape_of(indices), np.int64)
    table, axis = placing.index_table(indices, "indices"), axis_of(axis, rank_of(arr))
    return (placing.gather_broadcasting if broadcast else picking.gather)(arr, table, axis)


@both(
    "gather_nd",
    limits=[Limit("float16", needs_elements=True)],
    spells="gather_nd(indices=index, batch_axes=0)",
)
def gather_nd(x: Tensor, index: Tensor, name: Any = None) -> Any:
    return rs.gather_nd(x, placing.index_table(index, "index"))


def _fill_value(value: Any, x: Any) -> Any:
    if not is_tensor(value):
        number = converted_fill(NUMBER.read(value, "value"), x)
        return number % 256 if dtype_of(x) == np.uint8 else number
    if rank_of(value):
        raise ArgumentError(f"value must be a number or have rank 0, not shape {shape_of(value)}")
    return cast(value, dtype_of(x))


@both("masked_fill", spells="masked_fill(mask, value)")
def masked_fill(x: Tensor, mask: Tensor, value: Any, name: Any = None) -> Any:
    return placing.fill_masked(x, placing.mask_of(mask), _fill_value(value, x))


@both("index_fill")
def index_fill(x: Tensor, index: Tensor, axis: Int, value: Any, name: Any = None) -> Any:
    require_axes(index, 1)
    table = placing.index_table(index, "index")
    return placing.scatter_slices(x, table, _fill_value(value, x), axis)


@both("tril", limits=[_NO_SHORT_INTEGERS], aliases=INPUT, spells="tril(k=diagonal, value=0)")
def tril(x: Tensor, diagonal: Int = 0, name: Any = None, *, out: NoOut = None) -> Any:
    return rs.tril(x, diagonal)


@both("triu", limits=[_NO_SHORT_INTEGERS], aliases=INPUT, spells="triu(k=diagonal, value=0)")
def triu(x: Tensor, diagonal: Int = 0, name: Any = None, *, out: NoOut = None) -> Any:
    return rs.triu(x, diagonal)


@both("diag", limits=[_NO_SHORT_INTEGERS, Limit("bool")], spells="diag(offset)")
def diag(x: Tensor, offset: Int = 0, padding_value: Number = 0, name: Any = None) -> Any:
    if rank_of(x) == 2:
        return rs.diag(x, offset)
    require_axes(x, 0, 1, 2)
    if not padding_value:
        return placing.flat_diagonal(x, offset)
    side = shape_of(x := rs.flatten(x))[0] + abs(offset)
    return into_diagonal(filled_like(x, (side, side), padding_value, None), x, offset, 0, 1)


@both("diagflat")
def diagflat(x: Tensor, offset: Int = 0, name: Any = None) -> Any:
    return placing.flat_diagonal(x, offset)


@both(
    "diag_embed",
    limits=[Limit(f"bool {NARROW} {COMPLEX}")],
    spells="diag_embed(offset, axis1=dim1, axis2=dim2)",
)
def diag_embed(input: Tensor, offset: Int = 0, dim1: Int = -2, dim2: Int = -1) -> Any:
    return rs.diag_embed(input, offset, dim1, dim2)


@api("block_diag")
def _block_diag_of_rows(inputs: Annotated[Any, TENSOR], name: Any = None) -> Any:
    """One tensor counts as the list of its rows, so torch's `block_diag(x, y)` ignores y."""
    return rs.block_diag(rs.unstack(inputs))


@api("block_diag")
def block_diag(inputs: Tensors, name: Any = None) -> Any:
    return rs.block_diag(inputs)


@api(
    "meshgrid",
    "functional.meshgrid",
    limits=[Limit(f"bool {NARROW}")],
    means="meshgrid(indexing) | meshgrid(indexing='ij')",
)
def meshgrid(*args: Any, name: Any = None, indexing: Any = None) -> list[Any]:
    xs = args[0] if len(args) == 1 and isinstance(args[0], list | tuple) else args
    if not xs or not all(map(is_tensor, xs)):
        raise ArgumentError(f"the arguments must be tensors, not {shown(args)}")
    require_one_dtype(xs, ArgumentError)
    return list(placing.grids(xs, "ij" if indexing is None else indexing))


@both("masked_select", refusals=_EITHER)
def masked_select(x: Tensor, mask: Tensor, name: Any = None, *, out: NoOut = None) -> Any:
    return selecting.masked_select(x, mask)


@both("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: Any = None) -> Any:
    return selecting.masked_scatter(x, mask, value)


@api("cartesian_prod")
def cartesian_prod(x: Tensors, name: Any = None) -> Any:
    return selecting.cartesian_product(x)


@both("combinations")
def combinations(x: Tensor, r: Int = 2, with_replacement: Any = False, name: Any = None) -> Any:
    return selecting.combinations(x, r, with_replacement)


@api("nn.functional.embedding", aliases=INPUT)
def embedding(
    x: Tensor,
    weight: Tensor,
    padding_idx: OptionalInt = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    sparse: Any = False,
    scale_grad_by_freq: Any = False,
    name: Any = None,
) -> Any:
    """Unlike torch's, it gives zeros for `padding_idx`."""
    rows = selecting.embedding(x, weight, max_norm, scale_grad_by_freq or sparse)
    if padding_idx is None:
        return rows
    padding = picking.from_start(np.array(padding_idx), shape_of(weight)[0])
    return placing.fill_masked(rows, placing.index_table(x, "x")[..., None] == padding, 0)


_FOLD_NAMES = {
    name[:-1]: name for name in ("output_sizes", "kernel_sizes", "strides", "paddings", "dilations")
}


@api("nn.functional.fold", aliases=INPUT | _FOLD_NAMES)
def fold(
    x: Tensor,
    output_sizes: IntOrList,
    kernel_sizes: IntOrList,
    strides: IntOrList = 1,
    paddings: IntOrList = 0,
    dilations: IntOrList = 1,
    name: Any = None,
) -> Any:
    require_axes(x, 3)
    return selecting.fold(x, output_sizes, kernel_sizes, dilations, paddings, strides)


@api("nn.Fold", role="layer", aliases=_FOLD_NAMES)
def _fold_layer(
    x: Tensor,
    output_sizes: IntOrList,
    kernel_sizes: IntOrList,
    dilations: IntOrList = 1,
    paddings: IntOrList = 0,
    strides: IntOrList = 1,
    name: Any = None,
) -> Any:
    return fold(x, output_sizes, kernel_sizes, strides, paddings, dilations)
