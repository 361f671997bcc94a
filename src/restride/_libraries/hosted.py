"""The base of the adapters whose gradients are computed by NumPy, on the library's memory."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from restride import _core
from restride._autodiff.gradient import Derivative, gradient_of
from restride._backends.interface import (
    Host,
    Library,
    Runnable,
    Spec,
    dense_spec,
    is_awkward_for_gradients,
)
from restride._errors import ArgumentTypeError
from restride._libraries.numpy import NumPy
from restride._plan.box import Shape
from restride._support.dtypes import name_of

Function = Callable[[Sequence[Any]], Sequence[Any]]


class Hosted(Library):
    aligned = True

    @abstractmethod
    def inspect(self, x: Any) -> Spec: ...

    def describe(self, x: Any) -> Spec:
        spec = self.inspect(x)
        # `record` makes such an array contiguous first.
        return (
            dense_spec(spec[0], spec[2])
            if self.tracks((x,)) and is_awkward_for_gradients(spec)
            else spec
        )

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        names = ", ".join(map(name_of, dtypes))
        raise ArgumentTypeError(f"{self.name} does not join different dtypes ({names}); cast first")

    @abstractmethod
    def needs_gradient(self, x: Any) -> bool: ...

    @abstractmethod
    def link(self, forward: Function, backward: Function, arrays: Sequence[Any]) -> Sequence[Any]:
        """`forward(arrays)` as one node of the library's autograd."""

    def record(self, runner: Runnable, arrays: Sequence[Any]) -> Sequence[Any]:
        specs = list(map(self.describe, arrays))
        arrays = [
            x if spec == self.inspect(x) else x.contiguous()
            for x, spec in zip(arrays, specs, strict=True)
        ]
        needs = list(map(self.needs_gradient, arrays))
        gradient = gradient_of(runner, specs, needs)
        if not (gradient.wanted and gradient.carried):
            return runner.execute(self, arrays)
        results: list[Any] = []

        def forward(_: Sequence[Any]) -> Sequence[Any]:
            results.extend(runner.execute(self, arrays))
            return [results[i] for i in gradient.carried]

        wanted = [arrays[i] for i in gradient.wanted]
        carried = dict(
            zip(gradient.carried, self.link(forward, self._of(gradient), wanted), strict=True)
        )
        outputs = [carried.get(i, result) for i, result in enumerate(results)]
        results.clear()  # the node keeps `forward`, and so would keep its own outputs alive
        return outputs

    def _of(self, derivative: Derivative) -> Function:
        """A function that can itself be differentiated."""

        def forward(arrays: Sequence[Any]) -> Sequence[Any]:
            for x in arrays:
                self.inspect(x)
            hosts = [np.asarray(host, order="C") for host in self.hosts(arrays)]
            results = derivative(_HostAlgebra(self), hosts)
            return [self.wrap(np.asarray(host, order="C"), arrays) for host in results]

        def function(arrays: Sequence[Any]) -> Sequence[Any]:
            if not self.tracks(arrays):
                return forward(arrays)
            return self.link(forward, self._of(derivative.transposed), arrays)

        return function


class _HostAlgebra(NumPy):
    """NumPy arrays, cast as the library that owns them would."""

    def __init__(self, owner: Library) -> None:
        self._owner, self.aligned = owner, owner.aligned

    @property
    def library(self) -> Library:
        return self

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Host:
        x = np.asarray(x, order="C")
        return x if x.dtype == dtype else self._owner.cast_host(x, dtype)

    def zeros(self, shape: Shape, dtype: np.dtype[Any]) -> Host:
        return np.zeros(shape, dtype)

    def strided(self, dense: Host, offset: int, shape: Shape, strides: Shape) -> Host:
        size = dense.itemsize
        return _core.view(dense, offset * size, shape, tuple([s * size for s in strides]), True)

    def flip(self, x: Host, axes: Shape) -> Host:
        return np.flip(x, axes)

    def index_add(self, total: Host, axis: int, indices: Host, x: Host) -> None:
        np.add.at(np.moveaxis(total, axis, 0), indices, np.moveaxis(x, axis, 0))

    def index_select(self, x: Host, axis: int, indices: Host) -> Host:
        return x.take(indices, axis)

    def index_copy(self, total: Host, axis: int, indices: Host, x: Host) -> None:
        np.moveaxis(total, axis, 0)[indices] = np.moveaxis(x, axis, 0)
