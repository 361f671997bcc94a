"""A function that names a torch tensor is traced once, is never stale, and keeps its gradient."""

import contextlib

import einops
import pytest
import torch
from torch.autograd import forward_ad

import restride as rs

X = torch.arange(24.0).reshape(2, 3, 4)

MOVED = {
    "expand": lambda x, t: torch.cat([t.expand(len(x), -1, -1), x], 1),
    "repeat": lambda x, t: torch.cat([t.to(x.dtype).repeat(x.shape[0], 1, 1), x], 1),
    "itself": lambda x, t: torch.cat([t, x[:1], t], 1),
    "indexed": lambda x, t: torch.stack([t[0, 0], x[0, 0]]),
    "returned": lambda x, t: torch.cat([t.mT.flip(1), x[:1, :1].mT])[: t.size(0)],
    "einops": lambda x, t: einops.pack([einops.repeat(t, "1 1 d -> b d", b=2), x], "b * d")[0],
    "restride": lambda x, t: rs.concat([x[:1], t], 1),
}


def written(x, t):
    copy = t.repeat(2, 1, 1)
    copy[0] = 5
    return torch.cat([copy, x], 1)


def unfollowed(x, t):
    with torch.no_grad():
        frozen = t.repeat(2, 1, 1)
    return torch.cat([frozen, t.expand(2, 1, 4), x], 1)


def aliased(x, t):
    alias = torch.from_dlpack(torch.utils.dlpack.to_dlpack(t))
    return torch.roll(x, int(alias.sum()))


READ = {
    "arithmetic": lambda x, t: torch.cat([(2 * t).expand(2, -1, -1), x], 1),
    "a view's value": lambda x, t: torch.cat([t, x[:1].roll(int(t[0, 0, 0]))], 1),
    "list": lambda x, t: x.roll(int(t.flatten().tolist()[0])),
    "index": lambda x, t: x[:, t.flatten().long() % 3],
    "cast": lambda x, t: torch.cat([t, x[:1].double()], 1),
    "detached": lambda x, t: torch.cat([t.detach(), x[:1]], 1),
    "gradient": lambda x, t: x if t.grad is None else x.roll(int(t.grad.sum())),
    "written": written,
    "no_grad": unfollowed,
    "alias": aliased,
}


class Model(torch.nn.Module):
    def __init__(self, body):
        super().__init__()
        self.token = torch.nn.Parameter(torch.ones(1, 1, 4))
        self.body = body

    def forward(self, x):
        return self.body(x, self.token)


def check(fused, model):
    got, wanted = fused(X), model(X)
    assert torch.equal(got, wanted) and got.requires_grad == wanted.requires_grad
    if wanted.requires_grad:
        weights = torch.rand_like(wanted)
        ours, theirs = (torch.autograd.grad(y, model.token, weights)[0] for y in (got, wanted))
        torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("name", MOVED | READ)
def test_it_follows_every_change(name):
    model = Model((MOVED | READ)[name])
    fused = rs.fuse(model)
    changes = [
        lambda: None,
        lambda: model.token.data.add_(1),  # which no version counter sees
        lambda: setattr(model.token, "grad", torch.ones(1, 1, 4)),
        lambda: setattr(model.token, "data", torch.arange(8.0).reshape(1, 1, 8)[..., ::2]),
        lambda: model.token.requires_grad_(not model.token.requires_grad),
        lambda: model.token.data.add_(1),
        lambda: setattr(model, "token", torch.nn.Parameter(model.token.data + 1)),
    ]
    for modes in ([torch.enable_grad], [torch.no_grad], [torch.inference_mode, torch.enable_grad]):
        for change in changes:
            change()
            for mode in modes:
                with mode():
                    check(fused, model)


def counting(model):
    log = []
    return rs.fuse(lambda x: log.append(1) or model(x)), log


@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad])
@pytest.mark.parametrize("name", MOVED)
def test_a_tensor_that_is_only_moved_may_change_without_a_trace(name, mode):
    model = Model(MOVED[name])
    fused, log = counting(model)
    with mode():
        for _ in range(3):
            check(fused, model)
            model.token.data.add_(1)
    assert len(log) == 1


def test_a_tensor_that_is_read_is_compared_by_value():
    order, log = torch.tensor([2, 0]), []
    fused = rs.fuse(lambda x: log.append(1) or x[:, order])
    for first in (2, 2, 1, 1):
        order.numpy()[0] = first
        assert torch.equal(fused(X), X[:, order])
    assert len(log) == 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_forward_mode_reaches_a_named_tensor():
    held = [torch.ones(1, 1, 4)]
    fused = rs.fuse(lambda x: MOVED["expand"](x, held[0]))
    fused(X)
    with forward_ad.dual_level():
        held[0] = forward_ad.make_dual(held[0], torch.full((1, 1, 4), 3.0))
        for _ in range(2):
            assert forward_ad.unpack_dual(fused(X)).tangent.sum() == 24
