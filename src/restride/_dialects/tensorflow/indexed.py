"""TensorFlow's functions that take coordinates or lengths, and its triangles and grids."""

from typing import Any

from restride import _ops as rs
from restride._dialects import placing
from restride._dialects.common import rank_of, require_one_dtype, require_rank
from restride._dialects.dtypes import dtype_of
from restride._dialects.kinds import Int, OptionalInt, Text, is_tensor
from restride._dialects.limits import Limit
from restride._dialects.proxy import refuse
from restride._dialects.tensorflow.base import Tensor, api, as_tensor
from restride._errors import ArgumentError, ArgumentTypeError, BoundsError
from restride._plan.work import Indices


def _from_start(tensor: Any, name: str) -> Indices:
    table = placing.index_table(tensor, name)
    if table.min(initial=0) < 0:
        raise BoundsError(f"{name} cannot count from the end")
    return table


@api(
    "gather_nd",
    limits=[Limit(needs_elements=True)],
    spells="gather_nd(indices, batch_axes=batch_dims)",
)
def gather_nd(params: Tensor, indices: Tensor, batch_dims: Int = 0, name: Any = None) -> Any:
    require_rank(params, batch_dims + 1)
    return rs.gather_nd(params, _from_start(indices, "indices"), batch_axes=batch_dims)


@api("tensor_scatter_nd_update")
def tensor_scatter_nd_update(
    tensor: Tensor, indices: Tensor, updates: Any, name: Any = None
) -> Any:
    updates, table = (
        as_tensor(updates, "updates", dtype_of(tensor)),
        _from_start(indices, "indices"),
    )
    require_one_dtype([tensor, updates], ArgumentError)
    require_rank(tensor, 1)
    return placing.scatter_at(tensor, table[:, None] if table.ndim == 1 else table, updates)


@api("where", is_layout=False)
def where(condition: Any, x: Any = None, y: Any = None, name: Any = None) -> Any:
    """It is layout only with a known mask, and a number to put where that is true."""
    if not isinstance(x, int | float) or not is_tensor(y):
        refuse("a choice between tensors (where)")
    return placing.fill_masked(y, placing.mask_of(condition), x)


@api("reverse_sequence", spells="reverse_sequence(lengths=seq_lengths, axis=seq_axis, batch_axis)")
def reverse_sequence(
    input: Tensor,
    seq_lengths: Tensor,
    seq_axis: OptionalInt = None,
    batch_axis: OptionalInt = None,
    name: Any = None,
) -> Any:
    if seq_axis is None:
        raise ArgumentTypeError("seq_axis is missing")
    if min(seq_axis, batch_axis or 0) < 0:
        raise ArgumentError("seq_axis and batch_axis cannot count from the end")
    lengths = _from_start(seq_lengths, "seq_lengths")
    return rs.reverse_sequence(input, lengths, axis=seq_axis, batch_axis=batch_axis or 0)


@api("meshgrid", means="meshgrid(indexing)")
def meshgrid(*args: Any, indexing: Text = "xy", name: Any = None) -> list[Any]:
    xs = [as_tensor(x, "each argument") for x in args]
    require_one_dtype(xs, ArgumentError)
    return list(placing.grids([x if rank_of(x) == 1 else rs.flatten(x) for x in xs], indexing))


@api("experimental.numpy.tril", limits=[Limit("bool")], spells="tril(k, value=0)")
def tril(m: Tensor, k: Int = 0) -> Any:
    return rs.tril(m, k)


@api("experimental.numpy.triu", limits=[Limit("bool")], spells="triu(k, value=0)")
def triu(m: Tensor, k: Int = 0) -> Any:
    return rs.triu(m, k)
