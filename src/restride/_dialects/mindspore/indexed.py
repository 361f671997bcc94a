"""MindSpore's functions that take a tensor of indices, and its triangles, diagonals and grids."""

from collections.abc import Mapping
from typing import Any

from restride import _ops as rs
from restride._dialects import picking, placing, selecting
from restride._dialects.common import rank_of, require_one_dtype, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Number, Tensor, Text, is_tensor
from restride._dialects.limits import COMPLEX, Limit
from restride._dialects.mindspore.base import NO_CPU, IntOrList, PlainInt, ValueOrRuntimeError, api
from restride._dialects.padding import converted_fill
from restride._dialects.proxy import refuse
from restride._dialects.table import Trap
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._ops.arguments import axis_of
from restride._plan.work import Indices
from restride._support.language import Phrase

_EITHER: Any = {ArgumentError: ValueOrRuntimeError, BoundsError: ValueOrRuntimeError}


def _has_stray_index(a: Mapping[str, Any]) -> bool:
    x, indices = (a["input"], a["index"]) if "index" in a else (a["input_x"], a["indices"])
    return placing.names_outside(indices, x, a.get("axis", a.get("dim")))


STRAY_INDEX = Trap(
    Phrase(
        "An index outside its axis is not always refused, and its value is then lost or misplaced.",
        "超出轴范围的下标不一定会被拒绝，此时对应的值会丢失或被写到别处。",
    ),
    Phrase("an index lies outside its axis", "下标超出所在轴的范围"),
    "mindspore.ops.scatter(x, 0, mindspore.Tensor([[2, 0]]), y)",
    {"x": (2, 3), "y": (1, 2)},
    _has_stray_index,
)


def _table(tensor: Any, name: str) -> Indices:
    return placing.index_table(tensor, name, ArgumentTypeError)


def _coordinates(indices: Any, x: Any) -> Indices:
    """They cannot count from the end."""
    table = _table(indices, "indices")
    for axis, length in zip(range(table.shape[-1] if table.ndim else 0), shape_of(x), strict=False):
        picking.check_positions(table[..., axis], length)
    return table


@api("ops.gather_elements", ".gather_elements", refusals=_EITHER)
def gather_elements(input: Tensor, dim: PlainInt, index: Tensor) -> Any:
    return picking.gather(input, _table(index, "index"), axis_of(dim, rank_of(input), "dim"))


@api("ops.gather_nd", refusals=_EITHER)
def gather_nd(input_x: Tensor, indices: Tensor) -> Any:
    return rs.gather_nd(input_x, _coordinates(indices, input_x))


def _of_its_kind(value: Any, x: Any) -> Any:
    if dtype_of(x).kind not in {bool: "b", int: "iu"}.get(type(value), "fcV"):
        raise ArgumentTypeError(f"value must be a number of the input's kind, not {value!r}")
    return value


@api("ops.scatter", ".scatter", traps=[STRAY_INDEX], refusals=_EITHER)
def _scatter_number(input: Tensor, axis: PlainInt, index: Tensor, src: Number) -> Any:
    if not isinstance(src, float):
        raise ArgumentTypeError(f"src must be a tensor or a float, whatever the dtype, not {src!r}")
    value, table = converted_fill(src, input), _table(index, "the indices")
    return placing.scatter_elements(input, table, value, axis_of(axis, rank_of(input)))


@api("ops.scatter", traps=[STRAY_INDEX], refusals=_EITHER)
def scatter(input: Tensor, axis: PlainInt, index: Tensor, src: Tensor) -> Any:
    require_one_dtype([input, src], ArgumentTypeError)
    if shape_of(src) != shape_of(index):
        raise ArgumentError(f"the values have shape {shape_of(src)}, the indices {shape_of(index)}")
    table = _table(index, "the indices")
    return placing.scatter_elements(input, table, src, axis_of(axis, rank_of(input)))


@api("ops.tensor_scatter_elements", traps=[STRAY_INDEX], refusals=_EITHER)
def tensor_scatter_elements(
    input_x: Tensor, indices: Tensor, updates: Tensor, axis: PlainInt = 0, reduction: Text = "none"
) -> Any:
    if reduction != "none":
        refuse(f"arithmetic (a scatter with reduction={reduction!r})")
    return scatter(input_x, axis, indices, updates)


@api("ops.tensor_scatter_update", refusals=_EITHER)
def tensor_scatter_update(input_x: Tensor, indices: Tensor, updates: Tensor, /) -> Any:
    require_one_dtype([input_x, updates], ArgumentTypeError)
    if rank_of(indices) < 2:
        raise ArgumentError("indices needs at least two axes")
    return placing.scatter_at(input_x, _coordinates(indices, input_x), updates)


@api(".masked_fill", refusals=_EITHER, spells="masked_fill(mask, value)")
def masked_fill(input_x: Tensor, mask: Tensor, value: Number) -> Any:
    given = placing.mask_of(mask, ArgumentTypeError)
    return placing.fill_masked(input_x, given, converted_fill(value, input_x))


@api("ops.masked_fill", refusals=_EITHER, limits=[Limit("int8 uint8 complex64 complex128")])
def _masked_fill_strictly(input_x: Tensor, mask: Tensor, value: Number) -> Any:
    """Unlike the method, it does not convert the value."""
    return masked_fill(input_x, mask, _of_its_kind(value, input_x))


@api("ops.reverse_sequence", refusals=_EITHER)
def reverse_sequence(
    x: Tensor, seq_lengths: Tensor, seq_dim: PlainInt, batch_dim: PlainInt = 0
) -> Any:
    if min(seq_dim, batch_dim) < 0:
        raise ArgumentError("seq_dim and batch_dim cannot count from the end")
    lengths = _table(seq_lengths, "seq_lengths")
    return rs.reverse_sequence(x, lengths, axis=seq_dim, batch_axis=batch_dim)


@api("mint.tril", dtypes=NO_CPU, refusals=_EITHER)
@api(
    "ops.tril",
    ".tril",
    limits=[Limit(COMPLEX, needs_elements=True)],
    refusals=_EITHER,
    spells="tril(k=diagonal, value=0)",
)
def tril(input: Tensor, diagonal: PlainInt = 0) -> Any:
    return rs.tril(input, diagonal)


@api(
    "ops.triu",
    "mint.triu",
    ".triu",
    limits=[Limit(COMPLEX)],
    refusals=_EITHER,
    spells="triu(k=diagonal, value=0)",
)
def triu(input: Tensor, diagonal: PlainInt = 0) -> Any:
    return rs.triu(input, diagonal)


@api("ops.diag_embed", refusals=_EITHER)
def diag_embed(
    input: Tensor, offset: PlainInt = 0, dim1: PlainInt = -2, dim2: PlainInt = -1
) -> Any:
    return rs.diag_embed(input, offset, dim1, dim2)


def _tensors(given: tuple[Any, ...]) -> tuple[Any, ...]:
    if not given or not all(map(is_tensor, given)):
        raise ArgumentTypeError("it takes one or more tensors")
    require_one_dtype(given, ArgumentError)
    return given


@api("ops.block_diag", refusals=_EITHER)
def block_diag(*inputs: Any) -> Any:
    return rs.block_diag(_tensors(inputs))


@api(
    "ops.meshgrid",
    limits=[Limit(needs_elements=True)],
    means="meshgrid(indexing)",
    refusals=_EITHER,
)
def meshgrid(*inputs: Any, indexing: Text = "xy") -> tuple[Any, ...]:
    return placing.grids(_tensors(inputs), indexing)


@api("mint.meshgrid", refusals=_EITHER, means="meshgrid(indexing) | meshgrid(indexing='ij')")
def _mint_meshgrid(*tensors: Any, indexing: Any = None) -> tuple[Any, ...]:
    is_listed = len(tensors) == 1 and isinstance(tensors[0], list | tuple)
    return meshgrid(*(tensors[0] if is_listed else tensors), indexing=indexing or "ij")


@api("mint.scatter", traps=[STRAY_INDEX], refusals=_EITHER)
def _mint_scatter_number(input: Tensor, dim: PlainInt, index: Tensor, src: Number) -> Any:
    return _scatter_number(input, dim, index, src)


@api("mint.scatter", ".scatter", traps=[STRAY_INDEX], refusals=_EITHER)
def _mint_scatter(input: Tensor, dim: PlainInt, index: Tensor, src: Tensor) -> Any:
    return scatter(input, dim, index, src)


@api("ops.masked_select", "mint.masked_select", ".masked_select", refusals=_EITHER)
def masked_select(input: Tensor, mask: Tensor) -> Any:
    return selecting.masked_select(input, mask)


@api(".masked_scatter", refusals=_EITHER)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Any:
    if placing.joint_shape(shape_of(input), shape_of(mask)) != shape_of(input):
        raise ArgumentError("the mask must broadcast to the input's shape")
    return selecting.masked_scatter(input, mask, source)


@api("ops.index_fill", ".index_fill", refusals=_EITHER)
def index_fill(x: Tensor, axis: PlainInt, index: Tensor, value: Number) -> Any:
    if dtype_of(index) != "int32":
        raise ArgumentTypeError(f"index must be int32, not {dtype_of(index)}")
    return placing.scatter_slices(x, _table(index, "index"), converted_fill(value, x), axis)


@api("mint.diag", dtypes=NO_CPU, means="diag(offset=diagonal)")
def _mint_diag(input: Tensor, diagonal: PlainInt = 0) -> Any:
    return rs.diag(input, diagonal)


@api("mint.nn.functional.embedding", dtypes=NO_CPU)
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: Any = None,
    max_norm: Any = None,
    norm_type: Any = 2.0,
    scale_grad_by_freq: Any = False,
) -> Any:
    return selecting.embedding(
        input, weight, max_norm, padding_idx is not None or scale_grad_by_freq
    )


@api("mint.nn.Fold", role="layer", dtypes=NO_CPU)
@api("mint.nn.functional.fold", dtypes=NO_CPU)
def fold(
    input: Tensor,
    output_size: IntOrList,
    kernel_size: IntOrList,
    dilation: IntOrList = 1,
    padding: IntOrList = 0,
    stride: IntOrList = 1,
) -> Any:
    return selecting.fold(input, output_size, kernel_size, dilation, padding, stride)
