"""JAX arrays, and those of libraries that restride knows only through DLPack."""

import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from jax.experimental import sparse
from tensors.cases import CASES, SHAPE, each

import restride as rs
from restride._backends.interface import realigned
from restride._libraries import library_of

RAMP = np.arange(96).reshape(SHAPE) % 13


class Bare:
    """Exports its memory, and has no way to take any in."""

    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class Old(Bare):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__()


class Strict(Bare):
    """Takes only what TensorFlow does."""

    @classmethod
    def from_dlpack(cls, source):
        inner = torch.from_dlpack(source)
        assert inner.is_contiguous()
        assert inner.data_ptr() % 64 == 0
        return cls(inner)


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "bfloat16", "complex64"])
def test_every_operator_on_jax(dtype):
    host = RAMP.astype(jnp.dtype(dtype))
    x = jnp.asarray(host)
    for name, call in CASES.items():
        for f in (call, rs.fuse(call)):
            for result, expected in zip(each(f(x)), each(call(host)), strict=True):
                assert isinstance(result, jax.Array), name
                np.testing.assert_array_equal(result, expected, name, strict=True)


def test_jax_shares_memory_both_ways():
    x = jnp.arange(1000)
    library = library_of([x])
    assert library.hosts([x])[0].ctypes.data == x.unsafe_buffer_pointer()
    host = realigned(np.arange(1000, dtype=np.int32))
    assert library.wrap(host, [x]).unsafe_buffer_pointer() == host.ctypes.data


def test_jax_keeps_float64():
    with jax.enable_x64(True):
        x = jnp.array([0.1, 1 + 2**-40])
    for y in (rs.flip(x), rs.concat([x, jnp.ones(0)])):
        assert y.dtype == np.float64
        assert set(np.asarray(y).tolist()) == {0.1, 1 + 2**-40}


@pytest.mark.parametrize("dtypes", [("int32", "float16"), ("uint32", "int8"), ("bfloat16", "f2")])
def test_jax_promotes_by_its_own_rules(dtypes):
    xs = [jnp.arange(3, dtype=dtype) for dtype in dtypes]
    np.testing.assert_array_equal(rs.concat(xs), jnp.concatenate(xs), strict=True)


def test_a_constant_inside_jit_is_not_symbolic():
    table = jnp.arange(3)
    assert jax.jit(lambda x: x + rs.flip(table))(1).tolist() == [3, 2, 1]


def test_jax_refusals():
    for x in (sparse.BCOO.fromdense(jnp.eye(2)), jax.random.split(jax.random.key(0))):
        with pytest.raises(rs.Error, match="not a dense array of numbers"):
            rs.flip(x)
    with pytest.raises(rs.Error, match="out="):
        rs.flip(jnp.ones(2), out=jnp.ones(2))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float8_e5m2])
def test_a_dlpack_library_gets_its_own_kind_back(dtype):
    x = torch.from_numpy(RAMP % 8).to(dtype).transpose(0, 1)
    for name, call in CASES.items():
        for result, expected in zip(each(call(Strict(x))), each(call(x)), strict=True):
            assert type(result) is Strict
            assert result.inner.dtype == dtype
            assert torch.equal(result.inner.float(), expected.float()), name


@pytest.mark.parametrize("kind", [Bare, Old])
def test_without_from_dlpack_the_result_is_a_numpy_array(kind):
    x = np.arange(6).reshape(2, 3)[:, ::-1]
    assert np.shares_memory(rs.swapaxes(kind(x), 0, 1), x)
    assert rs.concat([kind(x), x], 1).tolist() == [[2, 1, 0] * 2, [5, 4, 3] * 2]


def test_bfloat16_crosses_although_older_versions_of_numpy_refuse_it():
    x = Bare(torch.tensor([1.5, -2], dtype=torch.bfloat16))
    np.testing.assert_array_equal(rs.flip(x), np.array([-2, 1.5], jnp.bfloat16), strict=True)


def test_dlpack_refusals():
    class OnGpu(Bare):
        def __dlpack_device__(self):
            return 2, 0

    with pytest.raises(rs.Error, match="not in the CPU's memory"):
        rs.flip(OnGpu(np.ones(2)))
    with pytest.raises(rs.Error, match="would not share its memory"):
        rs.flip(Bare(torch.ones(2, requires_grad=True)))


def test_repeated_joins_tell_every_arrangement_of_inputs_apart():
    a = np.arange(4).reshape(2, 2)
    for count in (1, 2, 3) * 2:
        for xs in itertools.product([a, a.T, a[:1], a.astype(float)], repeat=count):
            np.testing.assert_array_equal(rs.concat(xs), np.concatenate(xs), strict=True)


def test_no_framework_is_imported_for_numpy_arrays():
    script = """
import sys, numpy, restride
restride.fuse(lambda x: restride.flip(x))(restride.flip(numpy.ones(1 << 20)))
frameworks = {"torch", "jax", "paddle", "tensorflow", "mindspore", "ml_dtypes"}
print(*frameworks & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
