"""Fused torch modules, and what `fuse` keeps alive."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest
import torch
from fuse.twins import ramp
from torch import nn

import restride as rs
from restride._frontend.fuse.late import lowering, steps


class WithToken(nn.Module):
    subclasses = 0

    def __init_subclass__(cls):
        WithToken.subclasses += 1

    def __init__(self):
        super().__init__()
        self.token, self.linear = nn.Parameter(ramp(1, 4)), nn.Linear(4, 4)
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.linear(torch.cat([self.token, x.flip(0)]).roll(1, 1)).T


def test_it_is_the_same_module():
    module, x = WithToken(), ramp(2, 4)
    fused = rs.fuse(module)
    assert isinstance(fused, WithToken) and WithToken.subclasses == 0
    assert list(fused.state_dict()) == list(module.state_dict())
    assert list(nn.Sequential(fused).state_dict()) == list(nn.Sequential(module).state_dict())
    fused.load_state_dict(WithToken().state_dict())
    assert fused.double().eval() is fused and not module.training
    assert torch.equal(fused(x.double()), module(x.double())) and module.calls == 2
    assert len(fused.plan(x.double()).stages) == 2  # before the linear layer, and after it


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_a_copy_is_fused_and_has_its_own_parameters(clone):
    fused, x = rs.fuse(WithToken()), ramp(2, 4)
    other, expected = clone(fused), fused(x)
    nn.init.zeros_(fused.token)
    assert torch.equal(other(x), expected) and other.plan(x).stages


def test_it_compiles_and_exports():
    fused, x = rs.fuse(nn.Sequential(nn.Linear(4, 4), nn.Unflatten(1, (2, 2)))), ramp(2, 4)
    compiled = torch.compile(fused, backend="eager", fullgraph=True)
    for run in (compiled, torch.export.export(fused, (x,)).module()):
        assert torch.equal(run(x), fused(x))


def test_nothing_keeps_a_model_or_an_array_alive():
    references = []
    for _ in range(30):
        module, x, a = WithToken(), ramp(2, 4), np.ones((3, 4))
        y, b = rs.fuse(module)(x), rs.fuse(lambda a, module=module: np.roll(a, 1).T)(a)
        rs.fuse(module.forward).plan(x)
        references += map(weakref.ref, (module, module.token, x, y, a, b))
    del module, x, y, a, b
    gc.collect()
    assert not [reference for reference in references if reference() is not None]


def test_arrays_are_freed_without_the_garbage_collector():
    fused = rs.fuse(lambda x: np.concatenate([np.roll(x, 1), x]).T)
    gc.disable()
    try:
        for _ in range(2):
            x = np.ones((3, 5))
            references = [weakref.ref(x), weakref.ref(fused(x))]
            del x
            assert all(reference() is None for reference in references)
    finally:
        gc.enable()


def test_the_caches_hold_to_their_bounds(monkeypatch):
    for module, name in [(lowering, "_steps"), (steps, "_runners")]:
        monkeypatch.setattr(module, name, type(getattr(module, name))(100_000))
    fused = rs.fuse(lambda x: np.roll(x, 1).T)
    for n in range(2, 300):
        fused(np.ones((2, n)))
    assert 0 < len(lowering._steps) < 100 and 0 < len(steps._runners) < 100
