"""`fuse(backend="triton")` under the interpreter, as a user calls it."""

import doctest
import functools
import random
import sys
import types

import chains
import numpy as np
import pytest
from tensors import cases

import restride as rs
from restride._dispatch.operators import OPERATORS

torch = pytest.importorskip("torch")
on_triton = functools.partial(rs.fuse, backend="triton")


def through_triton(operator):
    def call(x, *args, **kwargs):
        return on_triton(lambda x: operator(x, *args, **kwargs))(x)

    return call


@pytest.mark.parametrize("name", OPERATORS)
def test_each_operators_example(interpreter, name):
    operator = getattr(rs, name)
    names = {"np": np, "rs": types.SimpleNamespace(**{**vars(rs), name: through_triton(operator)})}
    example = doctest.DocTestParser().get_doctest(operator.__doc__, names, name, None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert outcome.attempted and not outcome.failed and interpreter


def check_chains(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        x = chains.random_input(rng, 1000)
        chain = chains.random_chain(rng, x.shape, rng.randint(1, 5), 4000)
        result = on_triton(chain.ours)(x)
        assert result.flags.c_contiguous
        assert chains.same(result, chain.numpy(x)), f"{x.shape} {x.strides} {x.dtype}: {chain}"


def test_random_chains(interpreter):
    check_chains(1, 40)


def test_random_chains_with_the_kernels_of_large_arrays(interpreter, specialised):
    check_chains(2, 40)


@pytest.mark.parametrize("name", cases.COPIES)
def test_tensors_and_their_gradients(interpreter, name):
    call = cases.COPIES[name]
    x = torch.arange(96.0, dtype=torch.float64).reshape(cases.SHAPE).requires_grad_()
    y = on_triton(call)(x)
    assert np.array_equal(y.detach().numpy(), call(x.detach().numpy()))
    weights = np.random.default_rng(0).integers(-9, 9, y.shape).astype(np.float64)
    y.backward(torch.from_numpy(np.asarray(weights)))
    assert np.array_equal(x.grad.numpy(), cases.naive_gradient(call, [weights]))
    assert interpreter or not y.numel()


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.complex128])
def test_torch_dtypes(interpreter, dtype):
    x = torch.arange(24).reshape(4, 6).remainder(5).to(dtype)
    y = on_triton(lambda x: rs.pad(x.T, 1, value=1))(x)
    assert y.dtype == dtype and torch.equal(y, torch.nn.functional.pad(x.T, (1,) * 4, value=1))


def test_a_lazy_conjugate_keeps_its_meaning(interpreter):
    x = torch.tensor([[1 + 2j, 3 - 4j], [5j, 6]]).conj()
    assert torch.equal(on_triton(lambda x: x.T)(x), x.T)


def test_casts_captured_arrays_and_several_results(interpreter):
    token = np.full((1, 3), 0.5, np.float32)

    def mixed(x):
        joined = np.concatenate([token, x[::-1]])
        return joined.T, np.take(joined, np.arange(100) ** 2 % 5, 0), x[1:3].astype(np.float16)

    x = np.arange(12, dtype=np.int8).reshape(4, 3)
    assert all(map(chains.same, on_triton(mixed)(x), mixed(x)))


@pytest.mark.parametrize("key", [np.s_[:4, :], np.s_[::2, :], np.s_[:3:-1, ::-1]])
def test_out_may_have_any_strides(interpreter, key):
    x, memory, want = np.arange(24.0).reshape(6, 4), np.zeros((8, 6)), np.zeros((8, 6))
    out, want[key] = memory[key], x.T
    assert on_triton(np.transpose)(x, out=out) is out
    assert np.array_equal(memory, want)
    assert len(interpreter) == (1 if out.flags.c_contiguous else 2)


def test_out_may_be_the_input(interpreter):
    x = torch.arange(2500).reshape(50, 50)
    want, version = x.T.clone(), x._version
    on_triton(lambda x: x.T)(x, out=x)
    assert torch.equal(x, want) and x._version > version


def test_outs_may_interleave_but_not_overlap(interpreter):
    x, memory = np.arange(4), np.zeros(8, int)
    both = on_triton(lambda x: (x, x[::-1]))
    with pytest.raises(rs.Error, match="overlap"):
        both(x, out=(memory[:4], memory[3:7]))
    assert not memory.any()
    both(x, out=(memory[::2], memory[1::2]))
    assert memory.tolist() == [0, 3, 1, 2, 2, 1, 3, 0]


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros(5), "shape"),
        (np.zeros(4, np.float32), "dtype"),
        (np.broadcast_to(np.zeros(4), 4), "read-only"),
        (np.lib.stride_tricks.as_strided(np.zeros(4), (4,), (0,)), "overlap"),
        (torch.zeros(4, dtype=torch.float64), "must be an array of numpy"),
        ([0.0] * 4, "not a list"),
    ],
)
def test_an_unfit_out_is_refused_before_any_launch(interpreter, out, message):
    with pytest.raises(rs.Error, match=message):
        on_triton(np.flip)(np.ones(4), out=out)
    assert not interpreter


def test_host_arrays_need_the_interpreter(monkeypatch):
    pytest.importorskip("triton")
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    for x in (np.ones(3), torch.ones(3)):
        with pytest.raises(rs.Error, match="TRITON_INTERPRET=1"):
            on_triton(rs.flip)(x)


def test_a_missing_triton_names_the_extra(monkeypatch):
    from restride._backends.triton.driver import load_triton

    load_triton.cache_clear()
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(rs.Error, match=r"restride\[gpu\]"):
        on_triton(rs.flip)(np.ones(3))


def test_libraries_do_not_mix(interpreter):
    with pytest.raises(rs.Error, match="different libraries or devices"):
        on_triton(lambda a, b: rs.concat([a, b]))(np.ones(2), torch.ones(2))
