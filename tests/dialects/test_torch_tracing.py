"""`rs.fuse` on PyTorch functions and modules as people write them."""

import einops
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from chains import in_one_pass
from einops.layers.torch import Rearrange
from torch import nn

import restride as rs
from restride.dialects import torch as dialect


def ramp(*shape, dtype=torch.float32):
    return torch.arange(1, np.prod(shape) + 1).reshape(shape).to(dtype)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


def window_partition(x, size=2, shift=1):
    _, height, width, _ = x.shape
    x = F.pad(x, (0, 0, 0, -width % size, 0, -height % size))
    x = torch.roll(x, shifts=(-shift, -shift), dims=(1, 2))
    b, h, w, c = x.size()
    x = x.view(b, h // size, size, w // size, size, c)
    return x.permute(0, 1, 3, 2, 4, 5).contiguous().view(-1, size * size, c)


def patch_merging(x):
    corners = [x[:, i::2, j::2, :] for j in (0, 1) for i in (0, 1)]
    return torch.cat(corners, -1).view(x.size(0), -1, 4 * x.size(-1))


def patchify(images, p=2):
    n, c, h, w = images.shape
    x = torch.einsum("nchpwq->nhwpqc", images.reshape(shape=(n, c, h // p, p, w // p, p)))
    return x.reshape(n, -1, p * p * c)


def patchify_by_windows(images):
    return images.unfold(2, 2, 2).unfold(3, 2, 2).flatten(2, 3).transpose(1, 2).flatten(2)


def split_heads(x, heads=2):
    q, k, v = x.reshape(*x.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4).unbind(0)
    return {"q": q, "k": k.mT, "v": v}


def repeat_kv(x, times=3):
    batch, heads, length, depth = x.shape
    x = x[:, :, None, :, :].expand(batch, heads, times, length, depth)
    return x.reshape(batch, heads * times, length, depth)


def shift_right(x):
    assert isinstance(x, torch.Tensor) and torch.is_tensor(x) and not x.is_cuda
    start = x.new_zeros(x.size(0), 1, x.size(2))
    start[:, :, 0] = 5
    end = torch.full((len(x), 1, x.shape[2]), -1.0, device=x.device, dtype=x.dtype)
    return torch.cat([start, x[:, :-1], end, torch.ones_like(x) * 2], dim=1).to(x.device)


def frames(x):
    x = x.mT.contiguous().unsqueeze(1)
    return x.as_strided((x.size(0), x.size(2) - 1, 2), (x.stride(1), 1, 1))


def reordered(x):
    order = torch.arange(x.size(1), device=x.device).view(2, -1).t().reshape(-1)
    return x[:, order].index_select(0, torch.tensor([1, 0]))


SEQUENCE = nn.Sequential(
    nn.ReflectionPad2d(1),
    nn.PixelUnshuffle(2),
    nn.ChannelShuffle(2),
    nn.Dropout().eval(),
    Rearrange("b c h w -> b (h w) c"),
    nn.Unflatten(2, (2, -1)),
    nn.Flatten(1, 2),
)

MODELS = {
    "Swin's windows": (window_partition, (2, 5, 7, 3)),
    "Swin's patch merging": (patch_merging, (2, 4, 6, 3)),
    "ViT's patches": (patchify, (2, 3, 4, 6)),
    "patches by unfold": (patchify_by_windows, (2, 3, 4, 6)),
    "attention heads": (split_heads, (2, 5, 24)),
    "repeat_kv": (repeat_kv, (2, 2, 5, 4)),
    "constants": (shift_right, (2, 3, 4)),
    "as_strided": (frames, (5, 3)),
    "computed indices": (reordered, (2, 6)),
    "rearrange": (lambda x: einops.rearrange(x, "b (h p) w -> b w p h", p=2), (2, 4, 3)),
    "repeat": (lambda x: einops.repeat(x, "h w -> (h 2) w c", c=3), (2, 3)),
    "pack": (lambda x: einops.pack([x, x[:, 0]], "b * c")[0], (2, 3, 4)),
    "modules": (SEQUENCE, (2, 3, 4, 6)),
}


@pytest.mark.parametrize("name", MODELS)
def test_results_and_gradients_are_torchs(name):
    function, shape = MODELS[name]
    fused = rs.fuse(function)
    for x in (ramp(*shape), -ramp(*shape), ramp(*shape, dtype=torch.bfloat16)):
        assert_same(fused(x), function(x))
        assert_same(in_one_pass(function, x), function(x))

    def gradient(run):
        x = ramp(*shape, dtype=torch.float64).requires_grad_()
        result = run(x)
        outputs = list(result.values()) if isinstance(result, dict) else [result]
        return torch.autograd.grad(outputs, x, [ramp(*y.shape, dtype=y.dtype) for y in outputs])

    assert_same(gradient(fused), gradient(function))


@pytest.mark.parametrize("name", ["Swin's windows", "ViT's patches", "repeat_kv", "modules"])
def test_a_chain_takes_one_pass(name, monkeypatch):
    function, shape = MODELS[name]
    # einops stores to a list, which ends a pass if earlier tests have left threads running.
    monkeypatch.setattr("threading.active_count", lambda: 1)
    assert len(rs.fuse(function).plan(ramp(*shape)).stages) == 1


class WithToken(nn.Module):
    def __init__(self):
        super().__init__()
        self.token = nn.Parameter(ramp(1, 1, 4))

    def forward(self, x):
        tokens = self.token.type_as(x).repeat(x.shape[0], 1, 1)
        return torch.cat((tokens, x.flatten(2).transpose(1, 2)), dim=1)


def test_a_captured_parameter_is_read_at_each_call_and_gets_its_gradient():
    module, x = WithToken(), ramp(3, 4, 2, 2)
    fused = rs.fuse(module)
    with torch.no_grad():
        assert_same(fused(x), module(x))
        module.token.mul_(-2)
    assert_same(fused(x), module(x))
    fused(x).sum().backward()
    assert_same(module.token.grad, torch.full((1, 1, 4), 3.0))


def assign(x):
    x[0] = 1


def assign_into_a_real_tensor(x):
    torch.zeros(x.shape)[:] = x


def add_in_place(x):
    x += 1


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: x * 2, "arithmetic.*mul"),
        (lambda x: torch.ones(3) + x, "arithmetic.*add"),
        (lambda x: -x, "arithmetic.*neg"),
        (lambda x: x.sum(0), "torch.sum"),
        (lambda x: F.relu(x), "torch.relu"),
        (nn.Linear(3, 2), "torch.linear"),
        (nn.Dropout(), "dropout"),
        (lambda x: torch.einsum("ij->i", x), "arithmetic"),
        (lambda x: einops.reduce(x, "a b -> a", "max"), "torch.amax"),
        (assign, "in-place"),
        (assign_into_a_real_tensor, "in-place"),
        (add_in_place, "in-place"),
        (lambda x: x.unsqueeze_(0), "in-place.*unsqueeze_"),
        (lambda x: torch.cat([x, x], out=torch.empty(4, 3)), "in-place"),
        (lambda x: x if x[0, 0] else x.T, "branch"),
        (lambda x: x[x > 0], "comparing"),
        (lambda x: x[: x[0, 0].item()], "values.*item"),
        (lambda x: x[x.long()], "no values"),
        (lambda x: x.numpy(), "numpy"),
        (lambda x: torch.as_tensor(x, dtype=torch.int32), "not a layout operation"),
        (lambda x: x.to("meta"), "moving"),
        (lambda x: x.view(torch.int32), "bits"),
        (lambda x: x.grad, "grad"),
        (lambda x: x.flip(0).as_strided((2,), (1,)), "strides of an intermediate"),
        (lambda x: x.as_strided((2,), (1,), 1), "storage"),
    ],
)
def test_what_is_not_layout_is_refused_by_name(function, named):
    with pytest.raises(rs.Error, match=named):
        in_one_pass(function, ramp(2, 3))


def test_view_follows_the_inputs_strides():
    assert_same(in_one_pass(lambda x: x.view(-1), ramp(2, 3)), ramp(6))
    with pytest.raises(RuntimeError, match="no view"):
        in_one_pass(lambda x: x.view(-1), ramp(2, 3).T)


@pytest.mark.parametrize(
    "x", [ramp(4, 6), ramp(6, 4).T, ramp(6, 6)[2:], ramp(4, 12)[:, ::2], ramp(6).expand(4, 6)]
)
def test_as_strided_reads_what_torch_reads(x):
    def diagonals(x):
        return x.as_strided((3, 3), (sum(x.stride()), x.stride(1)))

    assert_same(in_one_pass(diagonals, x), diagonals(x))
    assert_same(dialect.as_strided(x, (3, 3), (sum(x.stride()), x.stride(1))), diagonals(x))


@pytest.mark.parametrize("x", [ramp(4, 6)[:1], ramp(4, 6)[:, :3]])
def test_as_strided_never_reads_outside_its_input(x):
    with pytest.raises(RuntimeError, match="not the input's own"):
        in_one_pass(lambda x: x.as_strided((7,), (1,)), x)


def test_a_storage_offset_counts_from_the_storage():
    x = ramp(10)[3:]
    assert_same(rs.evaluate("x.as_strided((2,), (2,), 4)", {"x": x}), x.as_strided((2,), (2,), 4))


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.view_as(x)

    @staticmethod
    def backward(context, gradient):
        return -gradient


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.detach().T,
        lambda x: x.data.T,
        torch.no_grad()(lambda x: x.flip(0)),
        lambda x: ReverseGradient.apply(x).T,
    ],
)
def test_a_trace_refuses_a_changed_gradient_only_where_there_is_one(function):
    x = ramp(2, 3)
    assert_same(in_one_pass(function, x), function(x))
    with pytest.raises(rs.Error, match="gradients"):
        in_one_pass(function, x.requires_grad_())


def test_dialect_functions_take_real_tensors_and_give_views():
    x = ramp(2, 6)
    pieces = dialect.split(x, 4, dim=1)
    assert_same(pieces, torch.split(x, 4, dim=1))
    assert pieces[1].data_ptr() == x[:, 4:].data_ptr()
    assert dialect.cat([x.long(), x.half()]).dtype == torch.float16
    assert dialect.cat([x.long().numpy(), x.half().numpy()]).dtype == np.float16
    assert_same(dialect.Tensor.to(x, torch.bfloat16), x.bfloat16())
    assert_same(dialect.zeros_like(x), torch.zeros_like(x))


def test_strides_are_those_of_the_axes_as_they_were_given():
    def function(x):
        axes = [1, 0]
        turned = x.permute(axes)
        axes.reverse()
        return turned.as_strided(turned.shape, turned.stride())

    x = torch.arange(9).reshape(3, 3)
    assert torch.equal(in_one_pass(function, x), function(x))
