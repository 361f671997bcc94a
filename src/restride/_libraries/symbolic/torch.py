"""Meta and fake tensors, and any tensor while make_fx, torch.export or torch.jit.trace records."""

import math
import sys
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch._subclasses import FakeTensor

from restride._backends.interface import Host
from restride._errors import ArgumentError, ArgumentTypeError
from restride._libraries.symbolic.library import Symbolic, Unknown
from restride._libraries.torch import TORCH, check_dense, numpy_dtype, torch_dtype
from restride._plan.box import Shape, dense_strides

_jit_tracing = torch._C._get_tracing_state


def _exporting_onnx() -> bool:
    onnx = sys.modules.get("torch.onnx")
    return bool(onnx and onnx.is_in_onnx_export())


@contextmanager
def _tracer_paused() -> Iterator[None]:
    """Only for this thread. A filter of warnings would apply to every thread."""
    state = _jit_tracing()
    torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def _unknown(n: Any) -> Unknown:
    if isinstance(n, torch.SymInt):
        return Unknown(n, n.node.hint, n.node.expr)
    # The tracer would warn that the integer becomes a constant, but it is only an example.
    with _tracer_paused():
        return Unknown(n, int(n), id(n))


def _polynomial(expression: Any, lengths: Mapping[Hashable, Any]) -> Any:
    """A SymPy expression in the inputs' lengths, if it is made of their sums and products."""
    if expression in lengths or expression.is_Integer:
        return int(expression) if expression.is_Integer else lengths[expression]
    parts = [_polynomial(part, lengths) for part in expression.args]
    if not parts or any(part is None for part in parts):
        return None
    if expression.is_Pow and type(parts[1]) is int and parts[1] > 0:
        return parts[0] ** parts[1]
    return sum(parts) if expression.is_Add else math.prod(parts) if expression.is_Mul else None


class _SymbolicTorch(Symbolic):
    name = "torch"
    real = TORCH

    def dtype_of(self, x: Any) -> np.dtype[Any]:
        check_dense(x)
        return numpy_dtype(x.dtype)

    def lengths(self, x: Any) -> Sequence[int | Unknown]:
        return [n if type(n) is int else _polynomial_or_unknown(n, {}) for n in x.shape]

    def strides(self, x: Any, shape: Shape) -> Shape | None:
        if _jit_tracing():  # its graph will take tensors of any strides
            return None
        if all(type(n) is int for n in (*x.shape, *x.stride())):
            return tuple(x.stride())
        from torch._prims_common import is_contiguous_or_false

        return dense_strides(shape) if is_contiguous_or_false(x) else None

    def as_length(self, value: Any, lengths: Mapping[Hashable, Any]) -> Any:
        if isinstance(value, torch.SymFloat | torch.SymBool):  # reading it adds a guard
            return float(value) if isinstance(value, torch.SymFloat) else bool(value)
        is_traced = isinstance(value, torch.Tensor) and _jit_tracing()
        if isinstance(value, torch.SymInt) or (
            is_traced and not value.ndim and value.dtype == torch.int64
        ):
            return _polynomial_or_unknown(value, lengths)
        return None

    def needs_gradient(self, x: Any) -> bool:
        return bool(x.requires_grad and torch.is_grad_enabled())

    @property
    def has_windows(self) -> bool:
        # ONNX has neither. Its exporters multiply by a mask for a diagonal, which spreads NaNs.
        return not _exporting_onnx()

    def require(self, truths: Sequence[Any], arrays: list[Any], message: str) -> list[Any]:
        if not _jit_tracing():
            for truth in truths:
                if isinstance(truth, torch.SymBool) and truth.node.hint is not None:
                    truth = bool(truth)  # a guard, so other lengths are compiled anew
                torch._check(truth, lambda: message)  # type: ignore[no-untyped-call]
            return arrays
        # A trace has no assertions, and drops what no result needs. So the first input is given
        # its own shape through a lookup that fails, unless there is nothing false to count.
        false = sum((~truth).to(torch.int64) for truth in truths if truth is not True)
        if isinstance(false, int):
            return arrays
        zero = false.new_zeros(1).index_select(0, false.reshape(1)).sum()
        return [x.unsqueeze(0).narrow(0, zero, 1).squeeze(0) for x in arrays]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        # The tracer would warn that the tensor becomes a constant, which is intended here.
        with _tracer_paused():
            x = TORCH.wrap(host, ())
        if like and isinstance(like[0], FakeTensor) and torch._guards.active_fake_mode() is None:
            x = like[0].fake_mode.from_tensor(x)
        return x.to(like[0].device) if like and not like[0].is_cpu else x

    def write(self, out: Any, result: Any) -> Any:
        if not isinstance(out, torch.Tensor):
            raise ArgumentTypeError(f"out must be a torch tensor, not {type(out).__name__}")
        if self.needs_gradient(out) or self.needs_gradient(result):
            raise ArgumentError("out= cannot carry gradients, and out or an input needs them")
        if out.dtype != result.dtype:
            raise ArgumentTypeError(f"out has dtype {out.dtype}, but the result has {result.dtype}")
        if out.shape != result.shape:
            shapes = f"{tuple(out.shape)}, but the result has {tuple(result.shape)}"
            raise ArgumentError(f"out has shape {shapes}")
        return out.copy_(result)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return TORCH.cast(x, dtype)

    def reshape(self, x: Any, shape: Shape) -> Any:
        if _exporting_onnx() and any(type(n) is int and n == 0 for n in shape):
            return x.new_zeros(shape)  # to ONNX's Reshape, 0 means "as in the input"
        return x.reshape(shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return x.permute(axes)

    def narrow(self, x: Any, axis: int, start: int, count: int, step: int) -> Any:
        if type(step) is int and step == 1:
            return x.narrow(axis, start, count)
        extent = (count - 1) * step + 1  # a traced count may turn out to be 0
        x = x.narrow(axis, start, extent.clamp(min=0) if torch.is_tensor(extent) else extent)
        return x[(slice(None),) * axis + (slice(None, None, step),)]

    def unfold(self, x: Any, axis: int, size: int, step: int) -> Any:
        return x.unfold(axis, size, step)

    def diagonal(self, x: Any, first: int, second: int) -> Any:
        return x.diagonal(0, first, second)

    def flip(self, x: Any, axes: Shape) -> Any:
        return x.flip(axes)

    def expand(self, x: Any, shape: Shape) -> Any:
        return x.expand(shape)

    def concat(self, xs: Sequence[Any], axis: int) -> Any:
        if len(devices := {str(x.device) for x in xs}) > 1:
            raise ArgumentTypeError(f"the tensors are on different devices: {sorted(devices)}")
        return torch.cat(list(xs), axis)

    def split(self, x: Any, axis: int, sizes: Shape) -> Sequence[Any]:
        return x.split_with_sizes(sizes, axis)  # type: ignore[no-any-return]

    def gather(self, x: Any, indices: Any, axis: int) -> Any:
        if indices.is_meta and not x.is_meta:
            raise ArgumentTypeError(f"indices on the meta device have no values for {x.device}")
        return x.index_select(axis, indices if indices.device == x.device else indices.to(x.device))

    def from_start(self, indices: Any, length: int) -> Any:
        indices = indices.to(torch.int64)
        # One that is too low goes past the end, since compiled code would count it back again.
        counted = torch.where(indices < 0, indices + length, indices)
        return counted.masked_fill(counted < 0, length)

    def constant(self, like: Any, indices: Host) -> Any:
        return self.wrap(indices.copy(), [like])

    def full(self, like: Any, shape: Shape, value: Host) -> Any:
        dtype = torch_dtype(value.dtype)
        if value.dtype.names:  # a stand-in type, which can be zero or a bfloat16
            bits = int.from_bytes(value.tobytes(), sys.byteorder)
            value = np.asarray(bits << 16, np.uint32).view(np.float32)
        return like.new_full(shape, value.item(), dtype=dtype)

    def copy(self, x: Any) -> Any:
        return x.clone(memory_format=torch.contiguous_format)

    def dense(self, x: Any) -> Any:
        return x.contiguous()


def _polynomial_or_unknown(n: Any, lengths: Mapping[Hashable, Any]) -> Any:
    found = _polynomial(n.node.expr, lengths) if isinstance(n, torch.SymInt) else None
    return _unknown(n) if found is None else found


LIBRARY = _SymbolicTorch()
