"""Other names for torch's entries: `*_copy`, the unsafe cuts and `torch.functional`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from restride import _ops as rs
from restride._dialects.common import rank_of
from restride._dialects.table import Overload
from restride._dialects.torch import copies, cuts, matrices, nn, tensors, views  # noqa: F401  (their entries come first)
from restride._dialects.torch.base import (
    DIALECT,
    Int,
    IntList,
    OptionalInt,
    Tensor,
    api,
    python_api,
)
from restride._ops.arguments import axis_of, integer
from restride._ops.picks import select


def _alias(path: str, original: str, change: Callable[[Any], Any] = lambda define: define) -> None:
    """`change` wraps each signature's function. Only a method takes a shape as `*args`."""
    entry = DIALECT.apis[DIALECT.tensor + original if original[0] == "." else f"torch.{original}"]
    for overload in entry.overloads:
        if original[0] == path[0] == "." or original[0] != "." or not _is_spread(overload):
            add = DIALECT.api(
                path,
                aliases=overload.aliases,
                refusals=entry.refusals,
                traps=entry.traps,
                means=overload.means,
            )
            add(change(overload.define))


def _is_spread(overload: Overload) -> bool:
    parameters = overload.signature.parameters.values()
    return any(p.kind is inspect.Parameter.VAR_POSITIONAL for p in parameters)


def _copying(define: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(define)
    def copied(*args: Any, **kwargs: Any) -> Any:
        result = define(*args, **kwargs)
        return tuple(map(rs.copy, result)) if isinstance(result, tuple) else rs.copy(result)

    return copied


@api("alias_copy", means="copy()")
def alias_copy(input: Tensor) -> Any:
    return rs.copy(input)


@api("ops.aten.slice")
def _slice(
    input: Tensor, dim: Int = 0, start: OptionalInt = None, end: OptionalInt = None, step: Int = 1
) -> Any:
    before = [slice(None)] * axis_of(dim, rank_of(input), "dim")
    return select(input, (*before, slice(start, end, integer(step, "step", 1))))


@python_api("nn.functional.upsample_nearest")
def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Any:
    return DIALECT.apis["torch.nn.functional.interpolate"](input, size, scale_factor)


for _name in ("as_strided", "diagonal", "permute", "select", "split_with_sizes", "squeeze", "t"):
    _alias(f"{_name}_copy", _name, _copying)
for _name in ("transpose", "unbind", "unsqueeze", ".split", ".expand", ".unfold"):
    _alias(f"{_name.lstrip('.')}_copy", _name, _copying)
_alias("slice_copy", "ops.aten.slice", _copying)


@api("view_copy", means="reshape(shape=size)")
def view_copy(input: Tensor, size: IntList) -> Any:
    """Unlike `view`, it takes any strides."""
    return rs.reshape(input, size, copy=True)


for _name in ("chunk", "split", "split_with_sizes"):
    _alias(f"unsafe_{_name}", f".{_name}")
    _alias(f".unsafe_{_name}", f".{_name}")
for _name in ("atleast_1d", "atleast_2d", "atleast_3d", "block_diag", "broadcast_tensors"):
    _alias(f"functional.{_name}", _name)
for _name in ("cartesian_prod", "einsum", "meshgrid", "split"):
    _alias(f"functional.{_name}", _name)
