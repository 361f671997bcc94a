"""A fused function does what the function does: state, types, errors, draws and gradients."""

import collections
import functools
import random
import types

import numpy as np
import pytest
import torch
from fuse.poison import Counts
from fuse.twins import assert_twins, facts, ramp
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import default_collate

import restride as rs


def arange(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def grow_a_cache(cache, x):
    cache["k"] = torch.cat([cache["k"], x.flip(0)])
    cache["n"] += len(x)
    return cache["k"].T.roll(1, 0)


def keep_in_a_list(kept, x):
    y = np.roll(x, len(kept), 0)
    kept.append(y[1:])
    return np.concatenate([y, x])


def write_to_the_argument(x):
    y = x.flip(0)
    x[0] += 1
    return torch.cat([y, x])


def write_to_a_view_of_a_copy(x):
    y = np.roll(x, 1, 0)
    z = np.concatenate([y, y])
    y.T[0] = -1
    return y, z


def draw(x):
    noise = torch.distributions.Normal(0.0, 1.0).sample(x.shape)
    shift = random.randrange(3) + np.random.randint(3) + int(torch.randint(3, ()))
    return torch.cat([x.roll(shift, 1), noise])


class Mask(torch.Tensor):
    pass


def branch_on_types(x):
    y = x.flip(0)
    kinds = [isinstance(x, nn.Parameter), isinstance(y, Mask), type(y).__name__]
    return y, kinds, hasattr(y, "numpy"), hasattr(y, "take_along_axis"), torch.is_tensor(y)


def branch_on_numpy_types(x):
    y = np.roll(x, 1, 0)
    return y, type(y).__name__, isinstance(y, np.matrix), y.flags.owndata, memoryview(y).tobytes()


def catch(x):
    y = x.flip(0)
    try:
        return torch.cat([y, y.T, y[0]])
    except RuntimeError as error:
        return y * 2, str(error)


def store_then_fail(kept, x):
    y = np.roll(x, 1)
    kept[:] = [y]
    z = np.flip(y).copy()
    raise KeyError(z.tolist())


def branch_on_values(x):
    y = x.flip(0)
    return y.roll(1) if y[0, 0] > 3 else y, y[1, 1].item(), f"{y[0]}"


def generate(x):
    def rows():
        for shift in range(3):
            yield np.roll(x, shift)
            x[0] += 1

    return np.stack(list(rows()))


def return_a_spoilt_view(x):
    y = x * 2
    row = y.unbind()[0]
    y.zero_()
    return row


Point = collections.namedtuple("Point", "x y")
CASES = {
    "a cache": lambda: (grow_a_cache, {"k": ramp(1, 3), "n": 0}, ramp(2, 3)),
    "a list": lambda: (keep_in_a_list, [], arange(3, 2)),
    "a write to the argument": lambda: (write_to_the_argument, ramp(2, 3)),
    "a write to a copy": lambda: (write_to_a_view_of_a_copy, arange(2, 3)),
    "random draws": lambda: (draw, ramp(2, 3)),
    "a parameter": lambda: (branch_on_types, nn.Parameter(ramp(2, 3))),
    "NumPy's types": lambda: (branch_on_numpy_types, arange(2, 3)),
    "a caught error": lambda: (catch, ramp(2, 2)),
    "values": lambda: (branch_on_values, ramp(3, 3)),
    "a generator": lambda: (generate, arange(4)),
    "scalars": lambda: (lambda x: (np.roll(x, 1)[0], np.roll(x, 1).sum(), len(x)), arange(4)),
    "containers": lambda: (lambda x: {"p": Point(x.flip(0), [x.roll(1), None])}, ramp(4)),
    "mixed dtypes": lambda: (lambda x: torch.cat([x.flip(0), x.long(), x.half()]), ramp(4)),
}


@pytest.mark.parametrize("name", CASES)
def test_it_does_what_the_function_does(name):
    assert assert_twins(CASES[name]) > 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: (branch_on_types, ramp(2, 3).as_subclass(Mask)),
        lambda: (branch_on_numpy_types, arange(2, 3).view(np.recarray)),
        lambda: (lambda x: np.roll(x, 1), np.ma.array([1, 2, 3], mask=[0, 1, 0])),
        lambda: (lambda x: np.concatenate([x, x]), np.array([[], None], object)),
        lambda: (lambda x: x.t().clone(), ramp(2, 3).to_sparse()),
        lambda: (return_a_spoilt_view, ramp(2, 3).requires_grad_()),
        lambda: (lambda x: x[..., [1, 0]], ramp(2, 2).T.as_strided((1, 2, 2), (1, 2, 1))),
        lambda: (lambda text, n: text * n, "ab", 2),
    ],
)
def test_what_is_not_a_plain_array_is_left_to_its_library(make):
    assert_twins(make)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (store_then_fail, [], arange(4)),
        lambda: (lambda x: x.flip(0).reshape(5), ramp(2, 3)),
        lambda: (lambda x: x.flip(0).T.view(6), ramp(2, 3)),
        lambda: (lambda x: x.flip(0)[[0, 2]], ramp(2, 3)),
        lambda: (lambda x: x.flip(0)[::-1], ramp(2, 3)),
        lambda: (lambda x: torch.flip(np.roll(x, 1), [0]), arange(4)),
        lambda: (lambda x: np.take(np.roll(x, 1), [7]), arange(4)),
        lambda: (lambda x: np.concatenate([x.copy(), x.T]), arange(2, 3)),
    ],
)
def test_errors_are_the_functions_own(make):
    assert assert_twins(make, raises=True) > 0


def test_attributes_and_globals_are_read_and_written_on_every_call():
    settings = types.SimpleNamespace(shift=0, last=None)
    cached = functools.cache(lambda: settings)

    @rs.fuse
    def roll(x):
        settings.last = np.roll(x, cached().shift)
        return settings.last[::-1]

    for settings.shift in range(3):
        expected = np.roll(arange(5), settings.shift)
        assert np.array_equal(roll(arange(5)), expected[::-1])
        assert np.array_equal(settings.last, expected)


def test_hooks_run_on_every_call_and_see_values():
    model, seen = nn.Sequential(nn.PixelUnshuffle(2), nn.ZeroPad2d(1)), []
    model[0].register_forward_hook(lambda module, args, result: seen.append(result.tolist()))
    fused, x = rs.fuse(model), ramp(1, 1, 2, 4)
    results = [fused(x), fused(x), model(x)]
    assert seen == seen[2:] * 3 and all(torch.equal(y, results[2]) for y in results)


def join(x, y):
    return torch.cat([x.flip(0), y]).roll(1, 0), nn.functional.pad(x, (1, 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize(
    "context", [torch.inference_mode, torch.no_grad, functools.partial(torch.autocast, "cpu")]
)
def test_under_torchs_contexts(context, dtype):
    def inside(x, y):
        with context():
            return join(x, y)

    def arguments():
        return ramp(2, 3, dtype=dtype).requires_grad_(), ramp(1, 3, dtype=dtype)

    assert_twins(lambda: (inside, *arguments()), raises=None)
    with context():
        assert_twins(lambda: (join, *arguments()), raises=None)


def test_what_is_unused_gets_no_gradient():
    def both(a, b, unused):
        return a.flip(0).roll(1), b.sqrt().flip(0)

    leaves = [torch.zeros(3, requires_grad=True) for _ in range(3)]
    rs.fuse(both)(*leaves)[0].sum().backward()
    assert [x.grad is None for x in leaves] == [False, True, True]


def test_a_tensor_in_the_middle_of_a_chain_gets_its_gradient():
    def gradients(wrap):
        x, seen = ramp(2, 3).requires_grad_(), []

        def chain(x):
            hooked = x.flip(0)
            hooked.register_hook(lambda grad: seen.append(grad.clone()))
            kept = hooked.roll(1, 1)
            seen.append(kept)
            return kept.T.reshape(-1)

        y = wrap(chain)(x)
        return torch.autograd.grad(y, [x, seen[0]], ramp(6)), seen[1]

    assert facts(gradients(rs.fuse), False) == facts(gradients(lambda f: f), False)


def test_a_functions_own_out_parameter_is_its_own():
    def add(x, out=None):
        return np.roll(x, 1) + out

    out = np.ones(3, np.float32)
    assert rs.fuse(add)(arange(3), out=out).tolist() == [3, 1, 2] and out.tolist() == [1, 1, 1]


def test_results_are_new_and_contiguous_unless_views_are_asked_for():
    for x in (arange(2, 3), ramp(2, 3)):
        new, view = rs.fuse(lambda x: x.T)(x), rs.fuse(lambda x: x.T, views=True)(x)
        x[0, 1] = -1
        assert (new[1, 0], view[1, 0]) == (1, -1) and np.asarray(new).flags.c_contiguous


def test_a_new_result_keeps_the_attributes_of_the_old():
    def labelled(x):
        y = x.T
        y.label = "kept"
        return y

    assert rs.fuse(labelled)(ramp(2, 3)).label == "kept"


@pytest.mark.parametrize("setting", ["always", "never", "auto"])
def test_a_memory_order_that_is_asked_for_is_kept(setting, monkeypatch):
    monkeypatch.setenv("RESTRIDE_FUSE", setting)
    last = rs.fuse(lambda x: x.flip(0).contiguous(memory_format=torch.channels_last))
    fortran = rs.fuse(lambda x: np.roll(x, 1).copy(order="F"))
    for _ in range(3):
        assert last(ramp(2, 3, 4, 5)).stride() == (60, 1, 15, 3)
        assert fortran(arange(2, 3)).flags.f_contiguous
    named = rs.fuse(lambda x: x.permute(0, 3, 1, 2) if "channels_last".islower() else x)
    assert named(ramp(2, 3, 4, 5)).is_contiguous()


def collate_by_hand(xs):
    out = torch.zeros(len(xs), 4, 2)
    for i, x in enumerate(xs):
        out[i, : len(x)] = x
    return out.transpose(1, 2).contiguous()


def fill_a_slice(out, x):
    out[1] = np.roll(x, 1, 0).T


RAGGED = [ramp(3, 2), ramp(4, 2), ramp(1, 2)]


@pytest.mark.parametrize(
    "make",
    [
        lambda: (collate_by_hand, RAGGED),
        lambda: (lambda xs: pad_sequence(xs, True).permute(2, 0, 1).contiguous(), RAGGED),
        lambda: (lambda xs: default_collate([x.flip(0) for x in xs]), [ramp(3, 2)] * 3),
        lambda: (lambda x: np.ascontiguousarray(np.pad(np.roll(x, 1, 0), 1).T), arange(3, 2)),
        lambda: (lambda x: np.array([np.roll(x, 1), np.tile(x[:1], (3, 1))]), arange(3, 2)),
        lambda: (fill_a_slice, np.zeros((2, 2, 3), np.float32), arange(3, 2)),
    ],
)
def test_these_take_one_pass_from_the_first_call(make):
    function, *arguments = make()
    before, plan = Counts.reserved, rs.fuse(function, views=True).plan(*arguments)
    assert len(plan.stages) == 1 and "ran plain" not in str(plan) and Counts.reserved > before
    assert_twins(make)


def test_the_plan_says_what_ran_where():
    calls = []

    def f(x):
        y = np.roll(x, 1)
        calls.append(1)
        return np.sqrt(y)

    line = f.__code__.co_firstlineno
    text = str(rs.fuse(f).plan(arange(4)))
    assert calls == [1] and f"test_contract.py:{line + 1}: fused roll" in text
    assert f"test_contract.py:{line + 3}: sqrt ran plain: it is not a copy" in text
