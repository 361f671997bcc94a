"""torch's views of parts of one dimension."""

from typing import Any

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, require_rank, shape_of
from restride._dialects.dtypes import dtype_of
from restride._dialects.torch.base import (
    Int,
    IntList,
    Spread,
    Tensor,
    api,
    both,
    dim_of,
    python_api,
)
from restride._dialects.values import values_of
from restride._errors import ArgumentError
from restride._ops import picks
from restride._ops.arguments import axis_of, integer
from restride._plan.limits import check_pieces

Pieces = tuple[Any, ...]


@both("narrow", spells="narrow(axis=dim, start, length)")
def narrow(input: Tensor, dim: Int, start: Int, length: Int) -> Any:
    require_rank(input, 1)
    return rs.narrow(input, dim, start, length)


@both("narrow_copy", means="narrow(axis=dim, start, length)")
def narrow_copy(input: Tensor, dim: Int, start: Int, length: Int) -> Any:
    return rs.copy(narrow(input, dim, start, length))


@both("select", means="pick(axis=dim, index)")
def select(input: Tensor, dim: Int, index: Int) -> Any:
    return picks.select(input, (*[slice(None)] * axis_of(dim, rank_of(input), "dim"), index))


@both("tensor_split", spells="cut_at(indices, axis=dim)")
def _split_at(input: Tensor, indices: IntList, dim: Int = 0) -> Pieces:
    require_rank(input, 1)
    return rs.tensor_split(input, indices, dim)


@both("tensor_split")
def _split_by_tensor(input: Tensor, tensor_indices_or_sections: Tensor, dim: Int = 0) -> Pieces:
    require_rank(input, 1)
    given, name = tensor_indices_or_sections, "tensor_indices_or_sections"
    if dtype_of(given) != "int64" or rank_of(given) > 1:
        raise ArgumentError(f"{name} must be an int64 tensor of at most one dimension")
    return rs.tensor_split(input, values_of(given, name).tolist(), dim)


@both("tensor_split", spells="sections(count=sections, axis=dim)")
def _split_into(input: Tensor, sections: Int, dim: Int = 0) -> Pieces:
    require_rank(input, 1)
    return rs.tensor_split(input, sections, dim)


@python_api("split", spells="split_size(size=split_size_or_sections, axis=dim)")
def split(tensor: Tensor, split_size_or_sections: Int, dim: Int = 0) -> Pieces:
    require_rank(tensor, 1)
    return rs.split(tensor, size=integer(split_size_or_sections, "the size", 0), axis=dim)


@python_api("split", spells="split_sizes(sizes=split_size_or_sections, axis=dim)")
def _split_sizes(tensor: Tensor, split_size_or_sections: IntList, dim: Int = 0) -> Pieces:
    return split_with_sizes(tensor, split_size_or_sections, dim)


@python_api(".split", spells="split_size(size=split_size, axis=dim)")
def _split_method(input: Tensor, split_size: Int, dim: Int = 0) -> Pieces:
    return split(input, split_size, dim)


@python_api(".split", spells="split_sizes(sizes=split_size, axis=dim)")
def _split_sizes_method(input: Tensor, split_size: IntList, dim: Int = 0) -> Pieces:
    return split_with_sizes(input, split_size, dim)


@both("split_with_sizes", means="split_sizes(sizes=split_sizes, axis=dim)")
def split_with_sizes(input: Tensor, split_sizes: IntList, dim: Int = 0) -> Pieces:
    require_rank(input, 1)
    dim_of(dim, input)
    return rs.split(input, sizes=[integer(n, "each size", 0) for n in split_sizes], axis=dim)


@both("chunk", spells="chunk(count=chunks, axis=dim) | split_evenly(count=chunks, axis=dim)")
def chunk(input: Tensor, chunks: Int, dim: Int = 0) -> Pieces:
    """Every piece but the last is as long as the first, so there may be fewer than `chunks`."""
    require_rank(input, 1)
    count = integer(chunks, "chunks", 1)
    length = shape_of(input)[dim_of(dim, input)]
    if length:
        return rs.split(input, size=-(-length // count), axis=dim)
    check_pieces(count)
    return rs.tensor_split(input, count, dim)


@both("unbind", spells="unstack(axis=dim)")
def unbind(input: Tensor, dim: Int = 0) -> Pieces:
    return rs.unstack(input, dim)


def _split_on(name: str, dim: int, least_rank: int) -> None:
    def dim_for(x: Any) -> int:
        require_rank(x, least_rank)
        return min(dim, rank_of(x) - 1)

    @both(name, spells=f"{name}(cuts=sections)")
    def into(input: Tensor, sections: Int) -> Pieces:
        return common.split_evenly(input, sections, dim_for(input))

    @both(name, spells=f"{name}(cuts=indices)")
    def at(input: Tensor, indices: IntList) -> Pieces:
        return rs.tensor_split(input, indices, dim_for(input))

    @api(f".{name}")
    def at_spread(input: Tensor, *indices: Spread) -> Pieces:
        return at(input, indices)


_split_on("vsplit", 0, 2)
_split_on("hsplit", 1, 1)
_split_on("dsplit", 2, 3)
