"""Schedules and their derivatives as nodes of torch's autograd, in both modes and to any order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.autograd import forward_ad

from restride._autodiff.gradient import NAMED, Derivative, Gradient, gradient_of
from restride._backends.interface import Library, Runnable, Spec
from restride._libraries import compiled_call, compiling, is_symbolic, library_of
from restride._plan.box import Shape
from restride._plan.work import Indices
from restride._support.dtypes import name_of

_transforming = torch._C._are_functorch_transforms_active


def is_followed(x: Any) -> bool:
    """Whether reverse mode, forward mode or a torch.func transform is tracking the tensor."""
    return (
        (x.requires_grad and torch.is_grad_enabled())
        or torch._C._functorch.is_functorch_wrapped_tensor(x)
        or forward_ad.unpack_dual(x).tangent is not None  # type: ignore[no-untyped-call]
    )


def record(
    library: Library, runner: Runnable, arrays: Sequence[Any], specs: Sequence[Spec]
) -> Sequence[Any]:
    gradient = gradient_of(runner, specs, list(map(is_followed, arrays)))
    return _node(_ScheduleRun(library, runner, gradient), arrays)


@dataclass
class _TorchAlgebra:
    library: Library
    device: torch.device
    _made: list[Any] = field(default_factory=list)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return self.library.cast(x, dtype)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Any:
        x = torch.zeros(shape, dtype=getattr(torch, name_of(dtype)), device=self.device)
        if self.library.symbolic:
            self._made.append(x)
        return x

    def strided(self, dense: Any, offset: int, shape: Shape, strides: Shape) -> Any:
        # A compiled graph gets tensors at any storage offset, so it slices instead of using one.
        # It cannot write through a view of a view, so tensors made here keep the direct form.
        if self.library.symbolic and not any(dense is x for x in self._made):
            return dense.view(-1)[offset:].as_strided(shape, strides)
        return dense.as_strided(shape, strides, dense.storage_offset() + offset)

    def flip(self, x: Any, axes: Shape) -> Any:
        return x.flip(axes)

    def index_select(self, x: Any, axis: int, indices: Indices) -> Any:
        return x.index_select(axis, self._uploaded(indices))

    def index_add(self, total: Any, axis: int, indices: Indices, x: Any) -> None:
        total.index_add_(axis, self._uploaded(indices), x)

    def index_copy(self, total: Any, axis: int, indices: Indices, x: Any) -> None:
        total.index_copy_(axis, self._uploaded(indices), x)

    def _uploaded(self, indices: Indices) -> Any:
        # A GPU's adapter has an `upload` that does not wait for the device.
        return getattr(self.library, "upload", torch.from_numpy)(indices.copy())


class _ScheduleRun:
    """The schedule itself. Only the `wanted` inputs and `carried` outputs have derivatives."""

    def __init__(self, library: Library, runner: Runnable, gradient: Gradient) -> None:
        self.library, self._runner = library, runner
        self.wanted, self.carried = gradient.wanted, gradient.carried
        self.backward: Derivative = gradient

    def __call__(self, arrays: Sequence[Any]) -> Sequence[Any]:
        return self._runner.execute(self.library, arrays)


class _DerivativeRun:
    """A derivative, all of whose inputs and outputs have derivatives in turn."""

    def __init__(self, library: Library, derivative: Derivative) -> None:
        self.library, self._derivative = library, derivative
        self.backward = derivative.transposed
        if isinstance(derivative, Gradient):
            counts = len(derivative.carried), len(derivative.wanted)
        else:
            counts = len(derivative.transposed.wanted), len(derivative.transposed.carried)
        self.wanted, self.carried = map(range, counts)

    def __call__(self, arrays: Sequence[Any]) -> Sequence[Any]:
        dense = [_dense(x) for x in arrays]
        library = library_of(dense) if is_symbolic(dense[0]) else self.library
        for x in dense:
            library.inspect(x)
        results = self._derivative(_TorchAlgebra(library, dense[0].device), dense)
        return [x.detach() for x in results]  # autograd forbids writes to a function's views


def _dense(x: Any) -> Any:
    return torch.zeros_like(x).clone() if x._is_zerotensor() else x.contiguous()


def _apply(work: _ScheduleRun | _DerivativeRun, arrays: Sequence[Any]) -> Sequence[Any]:
    if _transforming() or any(map(is_followed, arrays)):
        return _node(work, arrays)
    return work(arrays)


def _node(work: _ScheduleRun | _DerivativeRun, arrays: Sequence[Any]) -> Sequence[Any]:
    return (_Transformable if _transforming() else _TorchNode).apply(work, *arrays)  # type: ignore[no-any-return,no-untyped-call]


def _derive(library: Library, derivative: Derivative, operands: Sequence[Any]) -> Sequence[Any]:
    """An operand of None stands for zeros. A result that only those would reach is None too."""
    given = tuple([i for i, x in enumerate(operands) if x is not None])
    if derivative.is_lone and len(given) == len(operands):
        return _apply(_DerivativeRun(library, derivative), operands)
    part, places = derivative.part(given)
    results = (
        _apply(_DerivativeRun(library, part), [operands[i] for i in given])
        if given and places
        else ()
    )
    return _spread(results, places if results else (), len(derivative.results))


def pull_back(library: Library, derivative: Derivative, grads: Sequence[Any]) -> Sequence[Any]:
    """Runs a node's backward pass."""
    if compiling():
        return compiled_call(run_derivative, derivative.name, grads, {})  # type: ignore[no-any-return]
    return _derive(library, derivative, grads)


def run_derivative(name: str, operands: Sequence[Any], kwargs: Any) -> Sequence[Any]:
    """Runs a backward pass by name. Compiled autograd's graph holds this function."""
    return _derive(library_of(x for x in operands if x is not None), NAMED[name], operands)


def _set_up(ctx: Any, work: _ScheduleRun | _DerivativeRun, outputs: Sequence[Any]) -> None:
    ctx.set_materialize_grads(False)
    ctx.work, ctx.outputs = work, len(outputs)
    if len(work.carried) < len(outputs):
        carried = set(work.carried)
        ctx.mark_non_differentiable(*[x for i, x in enumerate(outputs) if i not in carried])


def _spread(values: Sequence[Any], places: Sequence[int], count: int) -> list[Any]:
    return list(map(dict(zip(places, values, strict=True)).get, range(count)))


class _TorchNode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, work: _ScheduleRun | _DerivativeRun, *arrays: Any) -> tuple[Any, ...]:
        outputs = tuple(work(arrays))
        _set_up(ctx, work, outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
        work = ctx.work
        results = pull_back(work.library, work.backward, [grads[i] for i in work.carried])
        return None, *_spread(results, work.wanted, len(ctx.needs_input_grad) - 1)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Any) -> tuple[Any, ...]:
        work, results = ctx.work, ()
        if work.carried and work.wanted:
            derivative, given = work.backward.transposed, [tangents[i] for i in work.wanted]
            device = next(x.device for x in tangents if x is not None)
            zeros = _TorchAlgebra(work.library, device).zeros  # forward mode takes no None
            pairs = zip(_derive(work.library, derivative, given), derivative.results, strict=True)
            results = tuple([zeros(*result) if x is None else x for x, result in pairs])
        return tuple(_spread(results, work.carried, ctx.outputs))


class _Transformable(_TorchNode):
    """The form that torch.func needs, which takes several times as long to call."""

    @staticmethod
    def forward(work: _ScheduleRun | _DerivativeRun, *arrays: Any) -> tuple[Any, ...]:  # type: ignore[override]
        return tuple(work(arrays))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _set_up(ctx, inputs[0], output)

    @staticmethod
    def vmap(
        info: Any, axes: tuple[Any, ...], work: _ScheduleRun | _DerivativeRun, *arrays: Any
    ) -> Any:
        count = info.batch_size
        columns = [
            [x] * (count or 1) if axis is None else x.unbind(axis) or [_stand_in(x, axis)]
            for x, axis in zip(arrays, axes[1:], strict=True)
        ]
        rows = [_apply(work, row) for row in zip(*columns, strict=True)]
        outputs = tuple([torch.stack(column)[:count] for column in zip(*rows, strict=True)])
        return outputs, (0,) * len(outputs)


def _stand_in(x: Any, axis: int) -> Any:
    """One sample of an empty batch, to learn the results' shapes from."""
    shape, strides = ([n for i, n in enumerate(ns) if i != axis] for ns in (x.shape, x.stride()))
    return x.new_empty_strided(shape, strides)
