"""torch tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.utils import _python_dispatch as _modes

from restride import _core
from restride._backends.interface import (
    Host,
    Library,
    Runnable,
    Spec,
    View,
    dense_spec,
    is_awkward_for_gradients,
)
from restride._errors import ArgumentError, ArgumentTypeError
from restride._libraries import LENDERS, load_adapter, symbolic_adapter, torch_autograd
from restride._support.dtypes import dtype_named, is_native, name_of

_PLAIN = (torch.Tensor, torch.nn.Parameter)
_STRIDED = torch.strided
_transforming = torch._C._are_functorch_transforms_active
_jit_tracing = torch._C._get_tracing_state
_dispatch_modes = torch._C._len_torch_dispatch_stack
_from_numpy = torch.from_numpy
_KEYS = torch._C._TorchDispatchModeKey
_unwatched = torch._C.DisableTorchFunction
_DTYPES: dict[torch.dtype, np.dtype[Any]] = {}  # those that have passed `describe`


@functools.cache
def numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    return dtype_named(str(dtype).removeprefix("torch."), dtype.itemsize)


@functools.cache
def torch_dtype(dtype: np.dtype[Any]) -> torch.dtype:
    found = getattr(torch, name_of(dtype), None)
    if not isinstance(found, torch.dtype) or not dtype.isnative:
        raise ArgumentTypeError(f"torch has no dtype {dtype}")
    return found


def _split(x: Any, axis: int, sizes: list[int], shapes: list[tuple[int, ...]]) -> tuple[Any, ...]:
    pieces = zip(x.split_with_sizes(sizes, axis), shapes, strict=True)
    return tuple([piece if piece.shape == shape else piece.view(shape) for piece, shape in pieces])


_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": torch.reshape,
    "permute": torch.permute,
    "narrow": torch.narrow,
    "expand": lambda x, shape: x.expand(shape),
    "stride": lambda x, axis, step: x[(slice(None),) * axis + (slice(None, None, step),)],
    "unfold": lambda x, axis, size, step: x.unfold(axis, size, step),
    "diagonal": lambda x, axis1, axis2: x.diagonal(0, axis1, axis2),
    "empty": lambda x, shape: x[None][:0].reshape(shape),
    "split": _split,
}
# as_strided is one call, but its gradient is a copy, and a guess where the input overlaps itself.
_UNTRACKED = frozenset({"strides"})
_TRACKED = _UNTRACKED.union(_STEPS)


class Torch(Library):
    name = "torch"
    steps = _STEPS

    def inspect(self, x: Any) -> Spec:
        _check_plain(x)
        dtype = _DTYPES[x.dtype] = numpy_dtype(x.dtype)
        size = dtype.itemsize
        return tuple(x.shape), tuple([stride * size for stride in x.stride()]), dtype

    def describe(self, x: Any) -> Spec:
        spec = self.inspect(x)
        # `record` makes such an array contiguous first.
        if not x.is_contiguous() and self.tracks((x,)) and is_awkward_for_gradients(spec):
            return dense_spec(spec[0], spec[2])
        return spec

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        try:
            return numpy_dtype(functools.reduce(torch.promote_types, map(torch_dtype, dtypes)))
        except RuntimeError:
            names = ", ".join(map(name_of, dtypes))
            raise ArgumentTypeError(f"torch has no common type for {names}") from None

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.to(torch_dtype(dtype), memory_format=torch.contiguous_format).contiguous()

    def ways(self, x: Any) -> frozenset[str]:
        return _TRACKED if self.tracks((x,)) else _UNTRACKED

    def view(self, x: Any, view: View) -> Any:
        if not view.start:
            return x.as_strided(view.shape, view.steps)
        return x.as_strided(view.shape, view.steps, x.storage_offset() + view.start)

    def tracks(self, arrays: Sequence[Any]) -> bool:
        if _transforming() or forward_ad._current_level >= 0:
            return any(map(torch_autograd.is_followed, arrays))
        for x in arrays:
            if x.requires_grad:
                return torch.is_grad_enabled()
        return False

    def record(self, runner: Runnable, arrays: Sequence[Any]) -> Sequence[Any]:
        specs = list(map(self.describe, arrays))
        arrays = [
            x if x.is_contiguous() or spec == self.inspect(x) else x.contiguous()
            for x, spec in zip(arrays, specs, strict=True)
        ]
        return torch_autograd.record(self, runner, arrays, specs)

    def resolve(self, arrays: Sequence[Any]) -> Sequence[Any]:
        return [_resolved(x) if x.is_conj() or x.is_neg() else x for x in arrays]

    def lend(self, arrays: Sequence[Any]) -> tuple[Host, ...] | None:
        if _transforming() or forward_ad._current_level >= 0 or _jit_tracing() or _dispatch_modes():
            return None
        if _modes._is_in_torch_dispatch_mode:  # a mode before dispatch is not on that stack
            return None
        hosts = []
        try:
            for x in arrays:
                if type(x) not in _PLAIN or not x.is_cpu:
                    return None
                dtype = _DTYPES[x.dtype]  # quantised ones are never listed
                if x.requires_grad and torch.is_grad_enabled():
                    return None
                if x.is_neg() or (dtype.kind != "f" and x.is_conj()):
                    return None
                # Sparse and nested tensors raise here.
                hosts.append(_core.borrow(x, x.data_ptr(), x.shape, x.stride(), dtype))
        except (KeyError, RuntimeError, ValueError):
            return None
        return tuple(hosts)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        # Not Tensor.numpy(), which leaves the tensor's storage unable to be resized ever after.
        return [
            _core.borrow(x, x.data_ptr(), x.shape, x.stride(), numpy_dtype(x.dtype))
            for x in self.resolve(arrays)
        ]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        if is_native(host.dtype):
            return _from_numpy(host)
        return _from_numpy(host.view(f"i{host.itemsize}")).view(torch_dtype(host.dtype))

    def check_target(self, out: Any) -> None:
        if not isinstance(out, torch.Tensor):
            raise ArgumentTypeError(f"out must be a torch tensor, not {type(out).__name__}")
        self.inspect(out)
        if self.tracks((out,)):
            raise ArgumentError("out needs gradients, which writing to it would not carry")
        if out.is_conj() or out.is_neg():
            raise ArgumentError("out is lazily conjugated or negated")
        if out.is_inference() and not torch.is_inference_mode_enabled():
            raise ArgumentError("out was made in inference mode, and cannot change outside it")

    def target(self, out: Any) -> Host:
        self.check_target(out)
        if not out.is_cpu:
            raise ArgumentTypeError(f"out is on {out.device}, but the input is on the CPU")
        return self.hosts([out])[0]

    def mark_written(self, out: Any) -> None:
        torch.autograd.graph.increment_version(out)


def check_dense(x: Any) -> None:
    if type(x) not in _PLAIN and torch.nn.parameter.is_lazy(x):
        raise ArgumentTypeError("a lazy module's tensor has no elements until its first call")
    if x.layout is not _STRIDED or x.is_nested:
        kind = "nested" if x.is_nested else str(x.layout).removeprefix("torch.")
        raise ArgumentTypeError(f"a {kind} tensor has no strides; make it a dense one first")
    if x.is_quantized:
        raise ArgumentTypeError("a quantised tensor would lose its scales; dequantize() it first")


def _check_plain(x: Any) -> None:
    check_dense(x)
    if type(x) not in _PLAIN and type(x).__torch_dispatch__ != torch.Tensor.__torch_dispatch__:
        raise ArgumentTypeError(
            f"{type(x).__name__} has rules of its own (it overrides __torch_dispatch__); "
            "pass a plain tensor"
        )
    if not (x.is_cpu or x.is_cuda):
        raise ArgumentTypeError(f"tensors on {x.device} are not supported")
    if not _transforming() and not _has_memory(x):
        raise ArgumentTypeError("the tensor has no memory of its own, or its storage was freed")


def _is_recording() -> bool:
    """Whether a mode is on that builds a graph, or that makes fake tensors."""
    modes = [torch._C._get_dispatch_mode(_KEYS.PROXY), torch._C._get_dispatch_mode(_KEYS.FAKE)]
    modes.append(torch._ops._get_dispatch_mode_pre_dispatch(_KEYS.PROXY))  # type: ignore[no-untyped-call]
    return any(mode is not None for mode in modes)


def _has_memory(x: Any) -> bool:
    try:
        with _unwatched():  # or `fuse` would take this for a look at the values
            return bool(x.data_ptr() > x.storage_offset() * x.itemsize or x.numel() == 0)
    except RuntimeError:
        return False


def _resolved(x: Any) -> Any:
    """Applies lazy conjugation and negation. Unlike resolve_conj(), it keeps the strides."""
    if x.numel() == 0:
        return x
    span = 1 + sum((n - 1) * stride for n, stride in zip(x.shape, x.stride(), strict=True))
    memory = x.detach().as_strided((span,), (1,)).resolve_conj().resolve_neg()
    return memory.as_strided(x.shape, x.stride())


TORCH = Torch()
LENDERS.update(dict.fromkeys(_PLAIN, TORCH))


def adapter(x: Any) -> Library | None:
    if not isinstance(x, torch.Tensor):
        return symbolic_adapter("fx") if isinstance(x, torch.fx.Proxy) else None
    has_mode = _dispatch_modes() or _modes._is_in_torch_dispatch_mode
    is_fake = type(x) not in _PLAIN and isinstance(x, torch._subclasses.FakeTensor)
    if is_fake or _jit_tracing() or (has_mode and _is_recording()):
        return symbolic_adapter("torch")
    if x.is_cpu:
        return TORCH
    if x.is_meta:
        return symbolic_adapter("torch")
    return load_adapter("cuda")(x) if x.is_cuda else TORCH
