"""MindSpore tensors, in PyNative mode."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import mindspore
import numpy as np
from mindspore.common._grad_function import _Function
from mindspore.common.api import _pynative_executor

from restride import _core
from restride._backends.interface import Host, Spec, dense_spec
from restride._errors import ArgumentTypeError
from restride._libraries.hosted import Function, Hosted
from restride._support.dtypes import dtype_named, is_native, name_of


def _retried(function: Callable[..., Any]) -> Callable[..., Any]:
    """Under NumPy 2, the first of MindSpore's calls to parse a tuple fails, once."""

    def call(*args: Any) -> Any:
        with contextlib.suppress(SystemError):
            return function(*args)
        return function(*args)

    return call


_STEPS = {
    "reshape": _retried(mindspore.ops.reshape),
    "permute": _retried(mindspore.ops.transpose),
    "narrow": _retried(mindspore.ops.narrow),
}
_WAYS = frozenset(_STEPS)


@functools.cache
def _numpy_dtype(name: str, itemsize: int) -> np.dtype[Any]:
    if not name.startswith(("bool", "int", "uint", "float", "bfloat", "complex")) or name == "int4":
        raise ArgumentTypeError(f"dtype {name} is quantised, or cannot be copied as bytes")
    return dtype_named(name, itemsize)


def _mindspore_dtype(dtype: np.dtype[Any]) -> Any:
    found = getattr(mindspore, name_of(dtype).replace("bool", "bool_"), None)
    if found is None or not dtype.isnative:
        raise ArgumentTypeError(f"mindspore has no dtype {dtype}")
    return found


@_retried
def _reinterpreted(x: Any, dtype: Any) -> Any:
    """from_numpy refuses bfloat16 under NumPy 2, so its bits cross as integers."""
    return x.view(dtype) if x.ndim else x.unsqueeze(0).view(dtype).squeeze()


class _MindSpore(Hosted):
    name = "mindspore"
    steps = _STEPS

    def inspect(self, x: Any) -> Spec:
        if not isinstance(x, mindspore.Tensor):
            raise ArgumentTypeError(f"a {type(x).__name__} has no strides; make it a dense tensor")
        if min(x.shape, default=0) < 0:
            raise ArgumentTypeError(
                "a tensor of dynamic shape is symbolic, with no elements to move"
            )
        if not x.device.startswith("CPU"):
            raise ArgumentTypeError(f"MindSpore tensors must be on the CPU, not on {x.device}")
        shape, dtype = tuple(x.shape), _dtype_of(x)
        if x.has_init or x.is_contiguous() or 0 in shape:
            return dense_spec(shape, dtype)
        return shape, tuple([stride * dtype.itemsize for stride in x.stride()]), dtype

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.astype(_mindspore_dtype(dtype))

    def ways(self, x: Any) -> frozenset[str]:
        return _WAYS

    def needs_gradient(self, x: Any) -> bool:
        return bool(x._requires_grad or getattr(x, "requires_grad", False))

    def tracks(self, arrays: Sequence[Any]) -> bool:
        if not _pynative_executor.enable_grad():
            return False
        return bool(_pynative_executor.grad_flag()) or any(x._requires_grad for x in arrays)

    def link(self, forward: Function, backward: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        outputs = _MindSporeNode.apply(forward, backward, *arrays)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        # Not asnumpy(), which copies a view and refuses bfloat16.
        arrays = [x.init_data() if x.has_init else x for x in arrays]
        mindspore.runtime.synchronize()  # the kernels that fill them may still be running
        hosts = []
        for x in arrays:
            shape, strides, dtype = self.inspect(x)
            steps = tuple([stride // dtype.itemsize for stride in strides])
            hosts.append(_core.borrow(x, 0 if 0 in shape else x.data_ptr(), shape, steps, dtype))
        return hosts

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        dtype = _mindspore_dtype(host.dtype)
        if is_native(host.dtype):
            return mindspore.Tensor.from_numpy(host)
        return _reinterpreted(mindspore.Tensor.from_numpy(host.view(f"i{host.itemsize}")), dtype)


def _dtype_of(x: Any) -> np.dtype[Any]:
    return _numpy_dtype(str(x.dtype).lower(), x.itemsize)


class _MindSporeNode(_Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, forward: Function, backward: Function, *arrays: Any) -> tuple[Any, ...]:
        ctx.reverse = backward
        return tuple(forward(arrays))

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        return None, None, *ctx.reverse(grads)


MINDSPORE = _MindSpore()


def adapter(x: Any) -> Hosted | None:
    kinds = mindspore.Tensor, mindspore.COOTensor, mindspore.CSRTensor
    return MINDSPORE if isinstance(x, kinds) else None
