"""torch tensors."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from restride._arrays import load_adapter
from restride._arrays.dtypes import dtype_named, is_native, name_of
from restride._arrays.library import Host, Library, Spec, View
from restride._errors import ArgumentTypeError

_INTEGERS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@functools.cache
def numpy_dtype(dtype: torch.dtype) -> np.dtype[Any]:
    return dtype_named(str(dtype).removeprefix("torch."), dtype.itemsize)


@functools.cache
def torch_dtype(dtype: np.dtype[Any]) -> torch.dtype:
    found = getattr(torch, name_of(dtype), None)
    if not isinstance(found, torch.dtype) or not dtype.isnative:
        raise ArgumentTypeError(f"torch has no dtype {dtype}")
    return found


class Torch(Library):
    name = "torch"

    def describe(self, x: Any) -> Spec:
        dtype = numpy_dtype(x.dtype)
        return tuple(x.shape), tuple([s * dtype.itemsize for s in x.stride()]), dtype

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        return numpy_dtype(functools.reduce(torch.promote_types, map(torch_dtype, dtypes)))

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.to(torch_dtype(dtype), memory_format=torch.contiguous_format)

    def view(self, x: Any, view: View) -> Any:
        size = x.itemsize
        strides = [s // size for s in view.strides]
        return x.as_strided(view.shape, strides, x.storage_offset() + view.offset // size)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        return [x.detach().view(_INTEGERS.get(x.itemsize, x.dtype)).numpy().view(numpy_dtype(x.dtype)) for x in arrays]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        if is_native(host.dtype):
            return torch.from_numpy(host)
        return torch.from_numpy(host.view(f"i{host.itemsize}")).view(torch_dtype(host.dtype))

    def target(self, out: Any) -> Host:
        return self.hosts([out])[0]

    def mark_written(self, out: Any) -> None:
        torch.autograd.graph.increment_version(out)


TORCH = Torch()


def adapter(x: Any) -> Library | None:
    if not isinstance(x, torch.Tensor):
        return None
    return load_adapter("cuda")(x) if x.is_cuda else TORCH
