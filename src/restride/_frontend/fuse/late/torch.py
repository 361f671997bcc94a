"""torch's CPU tensors and functions, as `fuse` knows them."""

import re
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import functional as F

from restride import _core
from restride import _ops as rs
from restride._backends.interface import Host
from restride._dialects.proxy import Proxy
from restride._dialects.torch import DIALECT
from restride._dialects.torch.base import fill_for
from restride._dispatch.arrays import inspect_array
from restride._frontend.fuse.late.arrays import (
    ARRAYS,
    Arrays,
    Declined,
    check_dtype,
    in_c_order,
    strides_in_order,
)
from restride._frontend.fuse.late.batches import JOINS
from restride._frontend.fuse.late.gradients import Gradients
from restride._frontend.fuse.late.picks import PICKINGS, Picking
from restride._frontend.fuse.watch import calls
from restride._frontend.fuse.watch.calls import Entry, Role, methods_of, named
from restride._frontend.fuse.watch.kinds import add_values
from restride._frontend.fuse.watch.supervisor import add_orders
from restride._graph.graph import Value
from restride._libraries import operations_torch  # noqa: F401 (it lists torch's arithmetic)
from restride._libraries.torch import TORCH, numpy_dtype
from restride._plan.box import Shape, dense_strides
from restride._plan.fill import encode_fill
from restride._plan.layout import Layout

_C: Any = torch._C
_CPU, _BYTE = torch.device("cpu"), np.dtype(np.uint8)
_POOLED_BYTES = 128 << 10  # malloc reuses smaller blocks by itself
_HALVES = (torch.float16, torch.bfloat16)
# torch has every copying kernel for these.
_USUAL = {*_HALVES, *named(torch, "bool uint8 int8 int16 int32 int64 float double cfloat cdouble")}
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


def _channels_last(shape: Shape) -> Shape:
    return strides_in_order(shape, [0, *range(2, len(shape)), 1])


def _looks_channels_last(x: Any) -> bool:
    return x.ndim in CHANNELS_LAST and bool(
        torch.ops.aten.is_strides_like_format(x, CHANNELS_LAST[x.ndim])
    )


def _suggested(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape:
    """In the memory format that torch reads from the operands' strides, if they all agree."""
    xs = x if type(x) in (list, tuple) else [x]
    return _channels_last(shape) if all(map(_looks_channels_last, xs)) else dense_strides(shape)


def _if_in_order(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape | None:
    """For a call made of others: its result is in C order if the operands' strides are."""
    for each in x if type(x) in (list, tuple) else [x]:
        steps = [step for n, step in zip(each.shape, each.stride(), strict=True) if n > 1]
        if steps != sorted(steps, reverse=True) or 0 in steps or _looks_channels_last(each):
            return None
    return dense_strides(shape)


def _picked(shape: Shape, x: Any, *args: Any) -> Shape | None:
    """torch places an axis of length 1 by its stride in `x`."""
    is_known = 1 not in x.shape or x.stride() == dense_strides(x.shape)
    return _if_in_order(shape, x) if is_known else None


def _like(shape: Shape, x: Any, *args: Any, memory_format: Any = None, **kwargs: Any) -> Shape:
    return tuple(torch.empty_like(x, memory_format=memory_format).stride())


def _turned(shape: Shape, x: Any, k: int = 1, dims: Any = (0, 1)) -> Shape | None:
    """torch flips, and for a quarter turn it then swaps the axes of what that made."""
    if k % 4 == 0:
        return None
    like = torch.empty_like(x)
    return tuple((like.transpose(*dims) if k % 2 else like).stride())


def _stacked(shape: Shape, xs: Any, dim: int = 0, *, axis: Any = None) -> Shape | None:
    dim = (dim if axis is None else axis) % len(shape)
    if dim < xs[0].ndim and not any(map(_looks_channels_last, xs)):
        return dense_strides(shape)  # a view of their concatenation
    return _suggested(shape, [x.unsqueeze(dim) for x in xs]) if dim == xs[0].ndim else None


def _rolled(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape | None:
    """torch joins two pieces for each axis, and a piece of length 1 may suggest another format."""
    return (
        _if_in_order(shape, x)
        if x.ndim not in CHANNELS_LAST or x.stride(1) > x.stride(-1)
        else None
    )


def _padded(shape: Shape, x: Any, pad: Any, mode: Any = "constant", value: Any = None) -> Any:
    if min(pad, default=0) < 0:
        return None
    if mode == "constant":
        if value and x.dtype in _HALVES:  # versions of torch round a number in different ways
            (theirs,) = TORCH.hosts([torch.full((), value, dtype=x.dtype, device=_CPU)])
            if theirs.tobytes() != encode_fill(fill_for(value, x), theirs.dtype).data:
                return None
        return _suggested(shape, x) if any(pad) else _like(shape, x)
    # Autocast widens these, and their gradients are sums.
    if not x.is_floating_point() or x.dtype in _HALVES or TORCH.tracks((x,)):
        return None
    return (
        _if_in_order(shape, x)
        if x.ndim not in CHANNELS_LAST or x.stride(1) > x.stride(-1)
        else None
    )


def _contiguous(x: Any, *, memory_format: Any = torch.contiguous_format) -> Any:
    layout = inspect_array(x)
    if memory_format is not torch.contiguous_format:
        if CHANNELS_LAST.get(layout.ndim) is not memory_format:
            raise Declined("the memory format does not fit")
        layout = layout.permuted([0, *range(2, layout.ndim), 1])
    return x if layout.is_contiguous() else rs.copy(x)


def _pad_sequence(
    xs: Any, batch_first: Any = False, padding_value: Any = 0.0, padding_side: Any = "right"
) -> Any:
    if len({inspect_array(x).shape[1:] for x in xs}) > 1 or not xs[0].dim():
        raise Declined("its tensors differ on a later axis")
    value = np.array(float(padding_value)).astype(inspect_array(xs[0]).dtype).item()
    if value != padding_value or type(batch_first) is not bool:
        raise Declined("its fill value would be converted")
    padded = rs.pad_stack(xs, side={"right": "end", "left": "start"}[padding_side], value=value)
    return padded if batch_first else rs.moveaxis(padded, 0, 1)


def _new(make: Any, value: Any) -> Callable[..., Any]:
    """For torch.zeros and its kin. `make` is the `empty` of the same signature."""

    def lower(*args: Any, **kwargs: Any) -> Any:
        _check_options(kwargs)
        x = make(*args, **kwargs)
        return _parts(x, torch.full((), value, dtype=x.dtype, device=_CPU))

    return lower


def _full(size: Any, fill_value: Any, **kwargs: Any) -> Any:
    _check_options(kwargs)
    element = torch.full((), fill_value, **kwargs)
    return _parts(torch.empty(size, dtype=element.dtype), element)


def _full_like(x: Any, fill_value: Any, **kwargs: Any) -> Any:
    return _new(torch.empty_like, fill_value)(x, **kwargs)


def _new_full(x: Any, size: Any, fill_value: Any, **kwargs: Any) -> Any:
    return _new(Tensor.new_empty, fill_value)(x, size, **kwargs)


def _check_options(kwargs: dict[str, Any]) -> None:
    TORCH_ARRAYS.check_state(None)
    if not {"dtype", "device", "memory_format"}.issuperset(kwargs):
        raise Declined("it has options that restride leaves to torch")
    if torch.device(kwargs.get("device") or _CPU) != _CPU:
        raise Declined("it is not on the CPU")


def _parts(x: Any, element: Any) -> Any:
    TORCH_ARRAYS.describe(x)
    return TORCH_ARRAYS, tuple(x.shape), x.stride(), element


def _changes_nothing(method: Any) -> Callable[..., bool]:
    def applies(x: Any, *args: Any, **kwargs: Any) -> bool:
        if "memory_format" in kwargs or is_recording() or _function_modes():
            return False
        sample = torch.empty(0, dtype=x.dtype)
        return bool(x.is_cpu) and method(sample, *args, **kwargs) is sample

    return applies


def _only_reorders(equation: Any, operands: Any) -> bool:
    match = re.fullmatch(r"(\w+)->(\w+)", equation.replace(" ", ""))
    return bool(match and len(operands) == 1 and sorted(match[1]) == sorted(set(match[2])))


def _einsum(equation: Any, x: Any) -> Any:
    if type(x) in (list, tuple) or not _only_reorders(equation, [x]):
        raise Declined("it is arithmetic")
    return x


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
        return torch.empty_strided(shape, strides, dtype=dtype, device=_CPU)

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
        autocast = x is not None and x.dtype in _HALVES and torch.is_autocast_enabled("cpu")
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
ARRAYS.update({Tensor: TORCH_ARRAYS, torch.nn.Parameter: TORCH_ARRAYS})
add_values(type(Tensor), torch.Size, torch.dtype, torch.device, torch.layout, torch.memory_format)
add_orders(*CHANNELS_LAST.values())


declare = partial(calls.declare, library="torch")


def _both(names: str) -> list[Any]:
    return named(torch, names) + named(Tensor, names)


def _copies(names: str, strides: Any, owners: Any = (torch, Tensor), **facts: Any) -> None:
    """Each is planned by the dialect's entry of the same name."""
    paths = {
        torch: "torch",
        Tensor: "torch.Tensor",
        F: "torch.nn.functional",
        torch.fft: "torch.fft",
    }
    for name in names.split():
        for owner in owners:
            if api := DIALECT.apis.get(f"{paths[owner]}.{name}"):
                declare(Role.COPY, named(owner, name), lower=api, strides=strides, **facts)


declare(
    Role.FACT,
    _both("size dim ndimension numel nelement stride storage_offset element_size is_contiguous")
    + _both("is_floating_point is_complex is_signed is_conj is_neg is_inference get_device")
    + named(torch, "device is_grad_enabled is_inference_mode_enabled is_autocast_enabled")
    + named(torch, "get_default_dtype promote_types finfo iinfo")
    + named(_C, "_get_tracing_state _is_tracing _log_api_usage_once _get_deterministic_algorithms")
    + named(_C, "_has_torch_function _has_torch_function_unary _has_torch_function_variadic"),
)
declare(Role.READ, [torch.Size, *methods_of(torch.Size)])
declare(Role.SWITCH, [_C._set_grad_enabled])
declare(
    Role.READ,
    _both("add sub mul div neg abs pow sqrt rsqrt exp log sin cos tanh sigmoid relu clamp round")
    + _both("sum mean min max all any eq ne lt le gt ge where matmul bmm softmax masked_fill item")
    + _both("tolist arange linspace tensor rand randn randint randperm conv1d conv2d layer_norm")
    + _both("subtract multiply divide true_divide negative absolute minimum maximum clip gather")
    + _both("clamp_min clamp_max take_along_dim embedding")
    + _both("as_tensor asarray from_numpy new_tensor")
    + named(F, "linear gelu"),
)
declare(
    Role.VIEW,
    _both("view view_as permute transpose t swapaxes swapdims movedim moveaxis squeeze unsqueeze")
    + _both("unflatten expand expand_as broadcast_to narrow select diagonal unfold detach unbind")
    + _both("split split_with_sizes chunk tensor_split hsplit vsplit dsplit"),
)
for _method in named(
    Tensor, "to type_as cpu float double half bfloat16 long int short char byte bool"
):
    declare(Role.VIEW, [_method], applies=_changes_nothing(_method))
declare(Role.VIEW, [torch.dropout], applies=lambda x, p, train: train is False or p == 0)
declare(Role.COPY, [torch.einsum], lower=_einsum, may_view=True, first=1)
_copies("reshape flatten", in_c_order, may_view=True)
declare(
    Role.COPY,
    _both("ravel"),
    lower=lambda x: _contiguous(x).reshape(-1),
    strides=in_c_order,
    may_view=True,
)
declare(
    Role.COPY,
    [Tensor.contiguous],
    lower=_contiguous,
    strides=lambda shape, x, memory_format=torch.contiguous_format: _like(
        shape, x, memory_format=memory_format
    ),
    may_view=True,
)
_copies("clone flip fliplr flipud", _like)
_copies("rot90", _turned)
_copies("cat concat concatenate", _suggested)
_copies("stack", _stacked)
_copies(
    "hstack vstack dstack",
    lambda shape, xs: (
        _suggested(shape, xs) if all(x.ndim > 2 for x in xs) else _if_in_order(shape, xs)
    ),
)
_copies("roll", _rolled)
_copies("fftshift ifftshift", _rolled, [torch.fft])
_copies("pad", _padded, [F])
_copies("pixel_shuffle pixel_unshuffle channel_shuffle", _rolled, [torch])
_copies("repeat tile", in_c_order, gradient=False)
_copies("repeat_interleave index_select", _if_in_order, gradient=False)
_copies(
    "unfold",
    lambda shape, x, *_, **__: dense_strides(shape) if x.is_floating_point() else None,
    [F],
    gradient=False,
)
declare(Role.COPY, [torch.nn.utils.rnn.pad_sequence], lower=_pad_sequence, strides=in_c_order)
for _name, _value in (("zeros", 0), ("empty", 0), ("ones", 1)):
    declare(Role.NEW, named(torch, _name), lower=_new(torch.empty, _value))
    declare(Role.NEW, named(torch, f"{_name}_like"), lower=_new(torch.empty_like, _value))
    declare(Role.NEW, named(Tensor, f"new_{_name}"), lower=_new(Tensor.new_empty, _value))
declare(Role.NEW, [torch.full], lower=_full)
declare(Role.NEW, [torch.full_like], lower=_full_like)
declare(Role.NEW, [Tensor.new_full], lower=_new_full)
declare(
    Role.ASSIGN,
    [Tensor.copy_],
    lower=lambda x, other: (x, other if type(other) in ARRAYS else None, x),
)
declare(
    Role.ASSIGN,
    [Tensor.fill_],
    lower=lambda x, value: (x, value if type(value) not in ARRAYS else None, x),
)
declare(Role.ASSIGN, [Tensor.zero_], lower=lambda x: (x, 0, x))

JOINS.update(
    {
        id(function): function is torch.stack
        for function in named(torch, "stack cat concat concatenate")
    }
)


def _along(x: Any, /, dim: Any, index: Any) -> tuple[Any, Any, Any]:
    return x, index, dim


def _embedding(
    weight: Any, indices: Any, padding: Any = -1, scales: Any = False, sparse: Any = False, /
) -> tuple[Any, Any, Any]:
    """The options change only its gradient."""
    if (type(padding), type(scales), type(sparse)) != (int, bool, bool):
        raise TypeError("its options are not valid")
    return weight, indices, 0


for _names, _read, _run, _kind in [
    ("index_select", _along, lambda x, i, axis: x.index_select(axis, i), "take"),
    ("gather", _along, lambda x, i, axis: x.gather(axis, i), "gather"),
    ("take_along_dim", lambda x, /, indices, dim: (x, indices, dim), torch.take_along_dim, "along"),
    ("embedding", _embedding, lambda x, i, axis: torch.embedding(x, i), "take"),
]:
    PICKINGS.update(
        dict.fromkeys(map(id, _both(_names)), Picking(_read, _run, "torch", False, _kind))
    )
