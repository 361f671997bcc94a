"""JAX arrays on one CPU device."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restride._backends.interface import Host, Library, Spec, dense_spec
from restride._errors import ArgumentTypeError
from restride._libraries import symbolic_adapter


class _Jax(Library):
    name = "jax"
    has_views = False
    aligned = True  # or JAX copies it

    def describe(self, x: Any) -> Spec:
        if not isinstance(x, jax.Array) or not isinstance(x.dtype, np.dtype):
            raise ArgumentTypeError(f"{type(x).__name__} is not a dense array of numbers")
        if x.is_deleted():
            raise ArgumentTypeError("the array has been deleted or donated")
        if [device.platform for device in x.devices()] != ["cpu"]:
            raise ArgumentTypeError(f"the array must be on one CPU device, not on {x.devices()}")
        return dense_spec(x.shape, x.dtype)

    def promote(self, dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
        try:
            with _keeping(*dtypes):
                return np.dtype(jnp.result_type(*dtypes))
        except ValueError:
            names = ", ".join(map(str, dtypes))
            raise ArgumentTypeError(f"jax has no common type for {names}") from None

    def cast(self, x: Any, dtype: np.dtype[Any]) -> Any:
        with _keeping(x.dtype, dtype):
            return x.astype(dtype)

    def hosts(self, arrays: Sequence[Any]) -> Sequence[Host]:
        return [np.asarray(x, order="C") for x in arrays]

    def wrap(self, host: Host, like: Sequence[Any]) -> Any:
        device = next((x.device for x in like if x.committed), None)
        if device is None and jax.default_backend() != "cpu":
            device = jax.devices("cpu")[0]
        with _keeping(host.dtype):
            return jax.device_put(host, device, may_alias=True)


@contextlib.contextmanager
def _keeping(*dtypes: np.dtype[Any]) -> Iterator[None]:
    """Within this, JAX neither narrows these types to 32 bits nor traces what it is given."""
    wide = any(jax.dtypes.canonicalize_dtype(dtype) != dtype for dtype in dtypes)
    with jax.enable_x64(True) if wide else contextlib.nullcontext(), jax.ensure_compile_time_eval():
        yield


JAX = _Jax()


def adapter(x: Any) -> Library | None:
    if isinstance(x, jax.core.Tracer):
        return symbolic_adapter("jax")
    return JAX if isinstance(x, jax.Array) or hasattr(x, "todense") else None
