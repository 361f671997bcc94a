"""torch's CPU tensors and modes, as `fuse` knows them."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad

from restride import _core
from restride import _ops as rs
from restride._backends.interface import Host
from restride._dialects.proxy import Proxy
from restride._dialects.torch import DIALECT
from restride._frontend.fuse.late.arrays import (
    Arrays,
    Declined,
    check_dtype,
    in_c_order,
)
from restride._frontend.fuse.late.gradients import Gradients
from restride._frontend.fuse.watch.calls import Entry, Role, named
from restride._graph.graph import Value
from restride._libraries.torch import TORCH, numpy_dtype
from restride._plan.box import Shape, dense_strides
from restride._plan.layout import Layout

_C: Any = torch._C
CPU, _BYTE = torch.device("cpu"), np.dtype(np.uint8)
_POOLED_BYTES = 128 << 10  # malloc reuses smaller blocks by itself
HALVES = (torch.float16, torch.bfloat16)
# torch has every copying kernel for these.
_USUAL = {*HALVES, *named(torch, "bool uint8 int8 int16 int32 int64 float double cfloat cdouble")}
CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by rank
_FACTS = frozenset([
    "shape", "ndim", "dtype", "device", "layout", "itemsize", "nbytes", "requires_grad", "is_leaf",
    "is_cpu", "is_cuda", "is_meta", "is_mps", "is_xpu", "is_sparse", "is_nested", "is_quantized",
    "is_mkldnn",
])  # fmt: skip


_dispatch_modes, _function_modes = _C._len_torch_dispatch_stack, _C._len_torch_function_stack
_transforms, _jit_state = _C._are_functorch_transforms_active, _C._get_tracing_state
_modes = torch.utils._python_dispatch


def is_recording() -> bool:
    """Whether a tracer, a transform or a dispatch mode sees each operation."""
    return bool(
        _dispatch_modes() or _modes._is_in_torch_dispatch_mode or _transforms() or _jit_state()
    )


def sees_operations() -> bool:
    """The same, or a function mode other than the one that sets a default device."""
    if not _function_modes():
        return is_recording()
    modes = torch.overrides._get_current_function_mode_stack()  # type: ignore[no-untyped-call]
    return is_recording() or any(type(mode).__name__ != "DeviceContext" for mode in modes)


def subclass_bytes(x: Any) -> int | None:
    """The size of a CPU tensor of an ordinary subclass, without running the subclass's code."""
    cls = type(x)
    if not issubclass(cls, Tensor) or cls.__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return None
    with _C.DisableTorchFunctionSubclass():
        return int(x.numel() * x.itemsize) if x.is_cpu and not x.is_nested else None


def looks_channels_last(x: Any) -> bool:
    return x.ndim in CHANNELS_LAST and bool(
        torch.ops.aten.is_strides_like_format(x, CHANNELS_LAST[x.ndim])
    )


def if_in_order(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape | None:
    """For a call made of others: its result is in C order if the operands' strides are."""
    for each in x if type(x) in (list, tuple) else [x]:
        steps = [step for n, step in zip(each.shape, each.stride(), strict=True) if n > 1]
        if steps != sorted(steps, reverse=True) or 0 in steps or looks_channels_last(each):
            return None
    return dense_strides(shape)


def _picked(shape: Shape, x: Any, *args: Any) -> Shape | None:
    """torch places an axis of length 1 by its stride in `x`."""
    is_known = 1 not in x.shape or x.stride() == dense_strides(x.shape)
    return if_in_order(shape, x) if is_known else None


class _TorchArrays(Arrays):
    library = TORCH
    facts = _FACTS
    copy = Entry(Role.COPY, "the copy of a result", None, rs.copy, in_c_order, own=True)
    pick = Entry(
        Role.COPY,
        "indexing",
        None,
        lambda x, axis, i: rs.take(x, i, axis),
        _picked,
        gradient=False,
    )

    def describe(self, x: Any) -> Hashable:
        if (
            x.is_cpu
            and x.layout is torch.strided
            and not (x.is_nested or x.is_conj() or x.is_neg())
        ):
            try:
                if x.data_ptr() > x.storage_offset() * x.itemsize or not x.numel():
                    return x.shape, x.stride(), x.dtype, x.requires_grad
            except RuntimeError:
                pass
        raise Declined("a tensor is not plain memory on the CPU")

    def layout(self, x: Any, own: bool = False) -> Layout:
        dtype = numpy_dtype(x.dtype)
        check_dtype(dtype, not x.is_quantized if own else x.dtype in _USUAL)
        return Layout(tuple(x.shape), x.stride(), 0, 0, dtype)

    address = staticmethod(Tensor.data_ptr)  # type: ignore[assignment]

    def owner(self, x: Any) -> Any:
        return x.untyped_storage() if _C._has_storage(x) else x

    def proxy(self, value: Value) -> Any:
        return Proxy(value, DIALECT)

    def reserve(self, shape: Shape, strides: Shape, dtype: Any, pooled: bool) -> Any:
        return torch.empty_strided(shape, strides, dtype=dtype, device=CPU)

    def fill(self, owner: Any, write: Callable[[int], None], last: bool) -> None:
        # The pool's pages are faster to fill, but cannot be resized, as the function still may do.
        nbytes = owner.nbytes()
        if not (last and nbytes >= _POOLED_BYTES and hasattr(owner, "_swap_data_ptr_")):
            return write(owner.data_ptr())
        memory = _core.empty((nbytes,), _BYTE, True)
        write(_core.address(memory))
        owner._swap_data_ptr_(torch.from_numpy(memory).untyped_storage())

    def element(self, value: Any, like: Any) -> bytes:
        if type(value) not in (bool, int, float):
            raise Declined("its value is not a real number")
        # torch converts in one way for a single element and in another for several.
        pair = torch.empty(3, dtype=like.dtype)
        pair[0], pair[1:] = value, value
        first, second, _ = TORCH.hosts([pair])[0].reshape(3, 1)
        if first.tobytes() != second.tobytes():
            raise Declined("its value would be converted")
        return bytes(first.tobytes())

    def target(self, x: Any) -> Host:
        self.describe(x)
        storage = x.untyped_storage()
        # Memory that torch does not own may be mapped at a second address too.
        owned = storage.resizable() or (storage.is_shared() and storage.filename is None)
        if not (owned and x.is_contiguous() and self.is_writable(x)):
            raise Declined("restride cannot write straight to the target")
        return TORCH.hosts([x])[0]

    def is_writable(self, x: Any) -> bool:
        return not x.requires_grad and (not x.is_inference() or torch.is_inference_mode_enabled())

    def check_state(self, x: Any) -> None:
        if is_recording() or _function_modes() or forward_ad._current_level >= 0:
            raise Declined("a mode or a transform of torch's is on")
        autocast = x is not None and x.dtype in HALVES and torch.is_autocast_enabled("cpu")
        if autocast and x.dtype is not torch.get_autocast_dtype("cpu"):
            raise Declined("autocast is on, for another dtype")

    def tracks(self, arrays: Sequence[Any]) -> bool:
        if _function_modes():  # which would see the question
            return False
        for x in arrays:
            if x.requires_grad:
                return torch.is_grad_enabled()
        return False

    def gradients(self) -> Any:
        return Gradients()


TORCH_ARRAYS = _TorchArrays()
