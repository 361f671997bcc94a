"""JAX's tracers."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restride._backends.interface import Host
from restride._errors import ArgumentTypeError
from restride._libraries.jax import JAX
from restride._libraries.symbolic.library import Symbolic
from restride._plan.box import Shape, dense_strides


class _SymbolicJax(Symbolic):
    name = "jax"
    real = JAX

    def dtype_of(self, x: Any) -> np.dtype[Any]:
        if not isinstance(x.dtype, np.dtype):
            raise ArgumentTypeError(f"{x.dtype} is not a type of numbers")
        return x.dtype

    def lengths(self, x: Any) -> Sequence[int]:
        if not all(isinstance(n, int) for n in x.shape):
            raise ArgumentTypeError(f"shape {x.shape} is polymorphic; each length must be known")
        return x.shape  # type: ignore[no-any-return]

    def strides(self, x: Any, shape: Shape) -> Shape:
        return dense_strides(shape)

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        return x.astype(dtype)

    def reshape(self, x: Any, shape: Shape) -> Any:
        return jnp.reshape(x, shape)

    def permute(self, x: Any, axes: Shape) -> Any:
        return jnp.transpose(x, axes)

    def narrow(self, x: Any, axis: int, start: int, count: int, step: int) -> Any:
        return jax.lax.slice_in_dim(x, start, start + max((count - 1) * step + 1, 0), step, axis)

    def flip(self, x: Any, axes: Shape) -> Any:
        return jnp.flip(x, axes)

    def expand(self, x: Any, shape: Shape) -> Any:
        return jnp.broadcast_to(x, shape)

    def concat(self, xs: Sequence[Any], axis: int) -> Any:
        return jnp.concatenate(xs, axis)

    def split(self, x: Any, axis: int, sizes: Shape) -> Sequence[Any]:
        return jnp.split(x, list(itertools.accumulate(sizes[:-1])), axis)

    def gather(self, x: Any, indices: Any, axis: int) -> Any:
        return jnp.take(x, indices, axis)

    def from_start(self, indices: Any, length: int) -> Any:
        return indices  # jnp.take counts from the end itself

    def constant(self, like: Any, indices: Host) -> Any:
        return indices

    def full(self, like: Any, shape: Shape, value: Host) -> Any:
        return jnp.full(shape, value, value.dtype)


LIBRARY = _SymbolicJax()
