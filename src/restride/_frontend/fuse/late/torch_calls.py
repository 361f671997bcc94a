"""What each of torch's functions is to `fuse`, and the strides that torch gives its result."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from restride import _ops as rs
from restride._dialects.torch import DIALECT
from restride._dialects.torch.base import fill_for
from restride._dispatch.arrays import inspect_array
from restride._frontend.fuse.late.arrays import (
    ARRAYS,
    Declined,
    in_c_order,
    strides_in_order,
)
from restride._frontend.fuse.late.batches import JOINS
from restride._frontend.fuse.late.picks import PICKINGS, Picking
from restride._frontend.fuse.late.torch import (
    CHANNELS_LAST,
    CPU,
    HALVES,
    TORCH_ARRAYS,
    if_in_order,
    is_recording,
    looks_channels_last,
)
from restride._frontend.fuse.watch import calls
from restride._frontend.fuse.watch.calls import Role, methods_of, named
from restride._frontend.fuse.watch.kinds import add_values
from restride._frontend.fuse.watch.supervisor import add_orders
from restride._libraries import operations_torch  # noqa: F401 (it lists torch's arithmetic)
from restride._libraries.torch import TORCH
from restride._plan.box import Shape, dense_strides
from restride._plan.fill import encode_fill

_C: Any = torch._C
_function_modes = _C._len_torch_function_stack


def _channels_last(shape: Shape) -> Shape:
    return strides_in_order(shape, [0, *range(2, len(shape)), 1])


def _suggested(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape:
    """In the memory format that torch reads from the operands' strides, if they all agree."""
    xs = x if type(x) in (list, tuple) else [x]
    return _channels_last(shape) if all(map(looks_channels_last, xs)) else dense_strides(shape)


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
    if dim < xs[0].ndim and not any(map(looks_channels_last, xs)):
        return dense_strides(shape)  # a view of their concatenation
    return _suggested(shape, [x.unsqueeze(dim) for x in xs]) if dim == xs[0].ndim else None


def _rolled(shape: Shape, x: Any, *args: Any, **kwargs: Any) -> Shape | None:
    """torch joins two pieces for each axis, and a piece of length 1 may suggest another format."""
    return (
        if_in_order(shape, x) if x.ndim not in CHANNELS_LAST or x.stride(1) > x.stride(-1) else None
    )


def _padded(shape: Shape, x: Any, pad: Any, mode: Any = "constant", value: Any = None) -> Any:
    if min(pad, default=0) < 0:
        return None
    if mode == "constant":
        if value and x.dtype in HALVES:  # versions of torch round a number in different ways
            (theirs,) = TORCH.hosts([torch.full((), value, dtype=x.dtype, device=CPU)])
            if theirs.tobytes() != encode_fill(fill_for(value, x), theirs.dtype).data:
                return None
        return _suggested(shape, x) if any(pad) else _like(shape, x)
    # Autocast widens these, and their gradients are sums.
    if not x.is_floating_point() or x.dtype in HALVES or TORCH.tracks((x,)):
        return None
    return _rolled(shape, x)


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
        return _parts(x, torch.full((), value, dtype=x.dtype, device=CPU))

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
    if torch.device(kwargs.get("device") or CPU) != CPU:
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
        _suggested(shape, xs) if all(x.ndim > 2 for x in xs) else if_in_order(shape, xs)
    ),
)
_copies("roll", _rolled)
_copies("fftshift ifftshift", _rolled, [torch.fft])
_copies("pad", _padded, [F])
_copies("pixel_shuffle pixel_unshuffle channel_shuffle", _rolled, [torch])
_copies("repeat tile", in_c_order, gradient=False)
_copies("repeat_interleave index_select", if_in_order, gradient=False)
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
