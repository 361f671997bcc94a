"""Paddle tensors."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle

from restride import _core
from restride._backends.interface import Host, Spec, View, dense_spec
from restride._errors import ArgumentError, ArgumentTypeError
from restride._libraries.capsules import exported
from restride._libraries.hosted import Function, Hosted
from restride._support.dtypes import dtype_named, name_of

_STEPS: dict[str, Callable[..., Any]] = {
    "reshape": lambda x, shape: x.reshape(list(shape)),
    "permute": lambda x, axes: x.transpose(list(axes)),
    "narrow": lambda x, axis, start, count: paddle.slice(x, [axis], [start], [start + count]),
}
_UNTRACKED, _TRACKED = frozenset({"strides"}), frozenset(_STEPS)


@functools.cache
def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("paddle.")
    if name in ("pstring", "raw"):
        raise ArgumentTypeError(f"dtype {name} cannot be copied as bytes")
    return dtype_named(name, paddle.base.core.size_of_dtype(dtype))


def _paddle_dtype(dtype: np.dtype[Any]) -> Any:
    found = getattr(paddle, name_of(dtype), None)
    if not isinstance(found, paddle.dtype) or not dtype.isnative:
        raise ArgumentTypeError(f"paddle has no dtype {dtype}")
    return found


class _Paddle(Hosted):
    name = "paddle"
    steps = _STEPS

    def inspect(self, x: Any) -> Spec:
        if not isinstance(x, paddle.Tensor) or not hasattr(x, "data_ptr"):
            raise ArgumentTypeError("a static graph's value is symbolic, with no elements to move")
        if not x.is_dense():
            raise ArgumentTypeError("a sparse or distributed tensor has no strides; make it dense")
        shape, dtype = tuple(x.shape), numpy_dtype(x.dtype)
        if 0 in shape:
            return dense_spec(shape, dtype)
        if not x._is_initialized():
            raise ArgumentTypeError("the tensor has not been given its elements")
        if not x.place.is_cpu_place():
            raise ArgumentTypeError(f"Paddle tensors must be on the CPU, not on {x.place}")
        return shape, tuple([stride * dtype.itemsize for stride in x.strides]), dtype

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.astype(_paddle_dtype(dtype)).contiguous()

    def ways(self, x: Any) -> frozenset[str]:
        return _TRACKED if self.tracks((x,)) else _UNTRACKED

    def view(self, x: Any, view: View) -> Any:
        if 0 in view.shape:
            return paddle.empty(list(view.shape), x.dtype).cpu()
        return paddle.as_strided(x, list(view.shape), list(view.steps), x.offset + view.offset)

    def needs_gradient(self, x: Any) -> bool:
        return not x.stop_gradient

    def tracks(self, arrays: Sequence[Any]) -> bool:
        return any(map(self.needs_gradient, arrays)) and paddle.is_grad_enabled()

    def link(self, forward: Function, backward: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        outputs: Sequence[Any] = _PaddleNode.apply(forward, backward, *arrays)
        return outputs

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        return [
            np.empty(tuple(x.shape), numpy_dtype(x.dtype))
            if 0 in x.shape
            else _core.borrow(
                x, x.data_ptr(), tuple(x.shape), tuple(x.strides), numpy_dtype(x.dtype)
            )
            for x in arrays
        ]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        _paddle_dtype(host.dtype)
        return paddle.from_dlpack(exported(host))

    def target(self, out: Any) -> Host:
        if not isinstance(out, paddle.Tensor):
            raise ArgumentTypeError(f"out must be a Paddle tensor, not {type(out).__name__}")
        self.inspect(out)
        if self.tracks((out,)):
            raise ArgumentError("out needs gradients, which writing to it would not carry")
        return self.hosts([out])[0]

    def mark_written(self, out: Any) -> None:
        out._bump_inplace_version()


class _PaddleNode(paddle.autograd.PyLayer):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, forward: Function, backward: Function, *arrays: Any) -> tuple[Any, ...]:
        ctx.reverse, ctx.needs = backward, [not x.stop_gradient for x in arrays]
        return tuple(forward(arrays))

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        pairs = zip(ctx.reverse(grads), ctx.needs, strict=True)
        return tuple([grad if need else None for grad, need in pairs])


PADDLE = _Paddle()


def adapter(x: Any) -> Hosted | None:
    return PADDLE if isinstance(x, paddle.Tensor | paddle.pir.Value) else None
