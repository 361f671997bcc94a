"""A changed variable never gives a stale result, and an unchanged one costs no second trace."""

import collections
import dataclasses
import functools
import itertools
import os
import random
import types

import numpy as np
import pytest
import torch
from chains import same

import restride as rs

X = np.arange(12)
SHIFT = 0
settings = types.ModuleType("settings")


def read_global():
    return SHIFT


dispatched = functools.singledispatch(abs)
dispatched.register(int, lambda _: SHIFT)


class Plain:
    shared = 0

    @property
    def doubled(self):
        return 2 * self.value

    def __index__(self):
        return self.value

    def roll(self, x):
        return np.roll(x, self.value)

    __call__ = roll


class Number(int):
    pass


class Made:
    def __init__(self):
        self.value = SHIFT

    @classmethod
    def another(cls):
        return cls()


class Slotted:
    __slots__ = ("value",)


@dataclasses.dataclass
class Options:
    value: int = 0


def cases():
    """Each is a function, and a way to change what it depends on to a number."""
    plain, slotted, options, space = Plain(), Slotted(), Options(), types.SimpleNamespace()
    cell, nested, ordered, members = 0, {"a": [[0]]}, collections.OrderedDict(), set()
    small, large, tensor = np.zeros(2, int), np.zeros(300_000, int), torch.zeros(1, dtype=int)
    helper, buffer, field = None, bytearray(1), "val" + "ue".lower()

    part, number, wrapper, made = small[:1], Number(), functools.cache(abs), Made()
    defaults, universal = collections.defaultdict(read_global), np.frompyfunc(dispatched, 1, 1)

    def set_cell(k):
        nonlocal cell
        cell = k

    def set_helper(k):
        nonlocal helper
        helper = functools.partial(np.roll, shift=k)

    def set_global(k):
        globals()["SHIFT"] = k

    def set_members(k):
        members.clear()
        members.add(k)

    def with_default(x, shift=0):
        return np.roll(x, shift)

    def rolling(read):
        return lambda x: np.roll(x, read())

    def setting(holder, name="value"):
        return lambda k: setattr(holder, name, k)

    def storing(holder, key):
        return lambda k: holder.__setitem__(key, k)

    inner = rs.fuse(rolling(lambda: cell))
    return {
        "cell": (rolling(lambda: cell), set_cell),
        "global": (lambda x: np.roll(x, SHIFT), set_global),
        "global of a helper": (rolling(read_global), set_global),
        "comprehension": (lambda x: np.stack([np.roll(x, SHIFT) for _ in "ab"]), set_global),
        "module": (rolling(lambda: settings.value), setting(settings)),
        "attribute": (rolling(lambda: plain.value), setting(plain)),
        "replaced __dict__": (
            rolling(lambda: plain.value),
            lambda k: setattr(plain, "__dict__", {"value": k}),
        ),
        "singledispatch": (rolling(lambda: dispatched(1)), set_global),
        "class attribute": (rolling(lambda: plain.shared), setting(Plain, "shared")),
        "property": (rolling(lambda: plain.doubled), setting(plain)),
        "special method": (rolling(lambda: range(9)[plain]), setting(plain)),
        "bound method": (plain.roll, setting(plain)),
        "callable": (plain, setting(plain)),
        "getattr": (rolling(lambda: getattr(plain, field)), setting(plain)),
        "slot": (rolling(lambda: slotted.value), setting(slotted)),
        "dataclass": (rolling(lambda: dataclasses.astuple(options)), setting(options)),
        "namespace": (rolling(lambda: space.value), setting(space)),
        "nested containers": (rolling(lambda: nested["a"][0]), storing(nested["a"][0], 0)),
        "ordered dict": (rolling(lambda: ordered["k"]), storing(ordered, "k")),
        "set": (rolling(lambda: max(members)), set_members),
        "bytearray": (rolling(lambda: buffer[0]), storing(buffer, 0)),
        "index array": (lambda x: x[small], storing(small, 0)),
        "captured array": (lambda x: np.concatenate([small, x]), storing(small, 0)),
        "computed from an array": (lambda x: np.concatenate([large[:2] * 2, x]), storing(large, 0)),
        "tensor": (rolling(lambda: int(tensor)), storing(tensor, 0)),
        "replaced function": (lambda x: helper(x), set_helper),
        "default": (with_default, lambda k: setattr(with_default, "__defaults__", (k,))),
        "inner fused function": (lambda x: inner(x)[::-1], set_cell),
        "an array's base": (rolling(lambda: part.base[1]), storing(small, 1)),
        "attribute of a number": (rolling(lambda: number.value), setting(number)),
        "attribute of a wrapper": (rolling(lambda: wrapper.value), setting(wrapper)),
        "attribute of a fused function": (rolling(lambda: inner.value), setting(inner)),
        "default factory": (rolling(lambda: defaults.default_factory()), set_global),
        "frompyfunc": (rolling(lambda: universal(0)), set_global),
        "constructor": (rolling(lambda: type(made)().value), set_global),
        "class method": (rolling(lambda: made.another().value), set_global),
        "environment": (
            rolling(lambda: int(os.environ["RESTRIDE_TEST_SHIFT"])),
            lambda k: os.environ.update(RESTRIDE_TEST_SHIFT=str(k)),
        ),
    }


@pytest.mark.parametrize("name", cases())
def test_a_change_is_noticed(name):
    function, change = cases()[name]
    fused = rs.fuse(function)
    for k in (1, 1, 2, 3, 1):
        change(k)
        assert same(fused(X), function(X))


def test_an_object_passed_as_an_argument_is_watched():
    fused = rs.fuse(lambda x, options: np.roll(x, options.value))
    for options in (Plain(), Options(), Slotted()):
        for options.value in (1, 2):
            assert same(fused(X, options), np.roll(X, options.value))


def test_scalars_are_keyed_by_type_and_bits():
    fused = rs.fuse(lambda x, value: rs.pad(x, 1, value=value))
    for value in (0.0, -0.0, False, np.float32(0), np.float32(-0.0), 1, True):
        x = np.ones(1)
        assert same(fused(x, value), np.array([value, 1.0, value], float))


def test_a_function_with_state_of_its_own_runs_every_time():
    counter, stack, calls = itertools.count(1), [3, 2, 1], 0

    def counting(x):
        nonlocal calls
        calls += 1
        return np.roll(x, calls)

    for function in (
        counting,
        lambda x: np.roll(x, next(counter)),
        lambda x: np.roll(x, stack.pop()),
    ):
        fused = rs.fuse(function)
        assert all(same(fused(X), np.roll(X, k)) for k in (1, 2, 3))


def test_a_random_choice_is_made_on_every_call():
    ours, generator = random.Random(0), np.random.default_rng(0)
    for function in (
        lambda x: np.roll(x, random.randrange(12)),
        lambda x: np.roll(x, ours.getrandbits(3)),
        lambda x: np.roll(x, generator.integers(12)),
        lambda x: x[np.random.permutation(12)],
        lambda x: np.roll(x, int(torch.randint(12, ()))),
    ):
        fused = rs.fuse(function)
        assert len({fused(X)[0] for _ in range(30)}) > 1


def test_it_traces_once_for_each_layout():
    log, tally, calls, options = [], {"n": 0}, 0, Options(3)
    order, state = np.array([1, 0]), types.SimpleNamespace(calls=0)

    def function(x):
        nonlocal calls
        calls += 1
        state.calls += 1
        tally["n"] += 1
        log.append(x.shape)
        return np.roll(x, options.value + SHIFT)[order]

    fused = rs.fuse(function)
    for x in (X, X + 1, X[:4], X[::-1], X.astype("f4"), X, X[:4]):
        fused(x)
    assert len(log) == tally["n"] == calls == state.calls == 4


def test_an_array_of_a_megabyte_is_compared_rather_than_traced_again():
    border, log = np.zeros(1 << 17, int), []
    fused = rs.fuse(lambda x: log.append(1) or np.concatenate([border[::-1] + 1, x]))
    for border[-1] in (0, 0, 5, 5):
        assert fused(X)[0] == border[-1] + 1
    assert len(log) == 2


def test_questions_about_an_argument_get_the_real_array_s_answers():
    @functools.singledispatch
    def by_type(x):
        return x

    by_type.register(np.ndarray, np.flip)
    for function in (by_type, lambda x: x[::-1] if isinstance(x, np.ndarray) else x):
        assert same(rs.fuse(function)(X), X[::-1].copy())
    fused = rs.fuse(lambda a, b: a[:1] if a is b else np.concatenate([a, b]))
    assert [len(fused(X, other)) for other in (X, X.copy(), X)] == [1, 24, 1]


def test_torch_s_own_settings_are_watched():
    x, layer = torch.ones(2, 2), torch.nn.Flatten(0)
    padded, flat = rs.fuse(lambda x: torch.cat([x, torch.zeros(1, 2)])), rs.fuse(layer)
    assert padded(x).dtype == torch.float32 and len(flat(x)) == 4
    torch.set_default_dtype(torch.float64)
    try:
        assert padded(x).dtype == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert len(flat(x)) == 4
    with torch.nn.modules.module.register_module_forward_hook(lambda *given: given[2][1:]):
        assert len(flat(x)) == 3
