"""A fused function's result under torch.compile, in code that the compiler can read."""

from typing import Any

import numpy as np
import torch

from restride._frontend.fuse.late.torch import CHANNELS_LAST


def ended(result: Any, views: bool, asked_order: bool, out: Any) -> Any:
    if out is not None:
        _write(result, out)
        return out
    return result if views else _renewed(result, asked_order)


def _renewed(x: Any, asked_order: bool) -> Any:
    if isinstance(x, torch.Tensor) and not isinstance(x, torch.nn.Parameter):
        last = CHANNELS_LAST.get(x.ndim)
        if asked_order and last is not None and x.is_contiguous(memory_format=last):
            return x.clone()
        return x.clone(memory_format=torch.contiguous_format) if x.layout == torch.strided else x
    if isinstance(x, np.ndarray):
        return x.copy()
    if type(x) is tuple or type(x) is list:
        return type(x)([_renewed(part, asked_order) for part in x])
    if isinstance(x, tuple) and hasattr(x, "_fields"):
        return type(x)(*[_renewed(part, asked_order) for part in x])
    if type(x) is dict:
        return {key: _renewed(part, asked_order) for key, part in x.items()}
    return x


def _write(result: Any, out: Any) -> None:
    if isinstance(result, torch.Tensor | np.ndarray):
        if result.shape != out.shape or result.dtype != out.dtype:
            raise ValueError("out differs from the result in its shape or dtype")
        out[...] = _renewed(result, False)  # which may be a view of `out`
    elif isinstance(result, tuple | list | dict):
        result = _renewed(result, False)
        for key in result if isinstance(result, dict) else range(len(result)):
            _write(result[key], out[key])
