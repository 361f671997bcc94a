"""Making a torch result new and contiguous."""

import functools
import sys
from contextlib import suppress
from typing import Any

import torch

from restride._errors import Error
from restride._frontend.fuse.claims import LARGE_BYTES, Claims
from restride._frontend.fuse.late.torch import CHANNELS_LAST, is_recording
from restride._ops import copy

_C: Any = torch._C


def renewed(renewal: Claims, x: Any, alone: bool) -> Any:
    new = _renewed(renewal, x, alone)
    if new is not x:
        vars(new).update(vars(x))  # attributes that the function, or a library, has put on it
    return new


def _renewed(renewal: Claims, x: Any, alone: bool) -> Any:
    if not isinstance(x, torch.Tensor) or isinstance(x, torch.nn.Parameter):
        return x  # a copy would be of another type
    with _C.DisableTorchFunction():
        if x.layout is not torch.strided or x.is_nested or x.is_quantized or _is_spoilt(x):
            return x
        order = memory_format(x, renewal.asked)
        has_memory = not is_recording() and x.device.type in ("cpu", "cuda") and _C._has_storage(x)
        has_memory = has_memory and type(x).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        if has_memory and x.is_contiguous(memory_format=order) and _is_new(renewal, x, alone):
            return x
        is_usual = has_memory and type(x) is torch.Tensor and order is torch.contiguous_format
        is_large = is_usual and x.is_cpu and x.nbytes >= LARGE_BYTES
    if is_usual and (new := renewal.put_off(x)) is not None:
        return new
    x = renewal.real(x)
    if is_large:
        with suppress(Error):
            return copy(x)
    new = x.clone(memory_format=order)
    return new if type(new) is type(x) else x


def _is_spoilt(x: Any) -> bool:
    """Autograd refuses every use of some views once their base is written to, but not a return."""
    try:
        x.grad_fn  # noqa: B018
    except RuntimeError:
        return True
    return False


def memory_format(x: Any, asked: Any) -> Any:
    last = CHANNELS_LAST.get(x.ndim)
    if last and not x.is_contiguous() and x.is_contiguous(memory_format=last) and asked():
        return last
    return torch.contiguous_format


def _is_new(renewal: Claims, x: Any, alone: bool) -> bool:
    storage = x.untyped_storage()
    if storage.nbytes() != x.nbytes:
        return False
    if renewal.is_pending(x):
        return renewal.claim(storage)
    if not (alone and storage.resizable()):  # or NumPy may see it
        return False
    if x.grad_fn is not None and not x._is_view():
        return bool(x._use_count() == 1)  # its storage may also be saved for the backward pass
    return _holders(x) in _holders_when_alone()


def _holders(x: Any) -> tuple[int, ...]:
    counts = x._use_count(), _C._storage_Use_Count(x.untyped_storage()._cdata)
    return (*counts, x._base._use_count(), sys.getrefcount(x._base)) if x._is_view() else counts


@functools.cache
def _holders_when_alone() -> set[tuple[int, ...]]:
    """What torch counts for itself differs between its versions."""
    with torch.inference_mode(False):
        return {
            _holders(torch.empty(2, device="cpu")),
            _holders(torch.empty(2, device="cpu")[None]),
        }
