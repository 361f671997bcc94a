"""Gradients in torch, against finite differences and against torch's own operations."""

import functools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from tensors.cases import CASES, SHAPE, VIEWS, each, naive_gradient
from torch._dynamo import compiled_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch.autograd import forward_ad, gradcheck, gradgradcheck

import restride as rs
from restride._backends.runner import Runner
from restride._dispatch.arrays import cast, enter
from restride._dispatch.operators import OPERATORS
from restride._graph.graph import Graph, value_of
from restride._graph.stages import schedule
from restride._libraries import library_of
from restride._libraries.symbolic.calls import StandIn

# torch's forward mode loads its own rules through torch.jit.script.
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.script.*")


def leaf(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(len(shape))
    return torch.randn(shape, dtype=dtype, generator=generator, requires_grad=True)


def test_every_operator_has_a_case():
    assert {name.split(",")[0] for name in CASES} == set(OPERATORS) & set(dir(rs))


@pytest.mark.parametrize("fused", [False, True], ids=["eager", "fused"])
@pytest.mark.parametrize("name", CASES)
def test_gradcheck_and_gradgradcheck(name, fused):
    call, x = rs.fuse(CASES[name]) if fused else CASES[name], leaf(*SHAPE)
    assert gradcheck(call, x, check_forward_ad=True, fast_mode=True)
    assert gradgradcheck(call, x, check_fwd_over_rev=True, fast_mode=True)


LAYOUTS = {
    "dense": lambda: leaf(*SHAPE),
    "transposed": lambda: leaf(*SHAPE[::-1]).permute(3, 2, 1, 0),
    "with gaps": lambda: leaf(5, 8, 2, 3)[1:, ::2],
    "expanded": lambda: leaf(1, 1, 2, 3).expand(SHAPE),
    "windows": lambda: leaf(7, 2, 3).unfold(0, 4, 1).movedim(3, 1),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", CASES)
def test_each_element_gets_its_own_gradient_whatever_the_strides(name, layout):
    x, rng = LAYOUTS[layout](), np.random.default_rng(1)
    for call in (CASES[name], rs.fuse(CASES[name])):
        results = each(call(x))
        for result, expected in zip(results, each(CASES[name](x.detach().numpy())), strict=True):
            np.testing.assert_array_equal(result.detach(), expected, strict=True)
        weights = [np.asarray(rng.integers(-9, 9, y.shape), float) for y in results]
        (grad,) = torch.autograd.grad(results, x, list(map(torch.from_numpy, weights)), True)
        np.testing.assert_array_equal(grad, naive_gradient(CASES[name], weights))


@pytest.mark.parametrize("name", VIEWS)
def test_views_are_made_by_torchs_own_operations(name):
    x = leaf(*SHAPE)
    for view in each(VIEWS[name](x)):
        assert view._base is x
        assert "AsStrided" not in view.grad_fn.name()


def test_a_cut_is_one_node():
    assert len({piece.grad_fn for piece in rs.tensor_split(leaf(50, 2), 20)}) == 1


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_results_may_be_written_in_place(dtype):
    x = leaf(2, 3, dtype=dtype)
    y = rs.flip(x)
    rs.narrow(y, 1, 0, 1).mul_(3)
    y.mul_(2).sum().backward()
    assert x.grad.tolist() == [[2, 2, 6]] * 2


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_narrow_types_are_added_in_float32(dtype):
    x = leaf(3, dtype=dtype)
    table = np.random.default_rng(0).permutation(np.arange(3).repeat(4096))
    for y in (rs.take(x, table, 0), rs.tile(x, 4096), rs.pad(x, (0, 3 * 4095), "wrap")):
        (grad,) = torch.autograd.grad(y, x, torch.ones_like(y))
        assert grad.dtype == dtype
        assert grad.tolist() == [4096] * 3


def test_only_inputs_that_need_a_gradient_get_one():
    a, b = leaf(2, dtype=torch.float32), torch.arange(3)
    c = leaf(2, dtype=torch.complex128)
    weights = torch.arange(7) * (1 + 2j)
    ours, theirs = (
        torch.autograd.grad(join([a, b, c]), (a, c), weights.to(c.dtype))
        for join in (rs.concat, torch.cat)
    )
    torch.testing.assert_close(ours, theirs)


def test_a_schedule_with_lookups_casts_and_a_captured_parameter():
    token = torch.nn.Parameter(leaf(1, 3).detach())
    table = np.random.default_rng(0).integers(0, 5, 90)

    def model(x, mask):
        picked = rs.take(rs.concat([token, x]), table, 0)
        wide = cast(rs.flip(picked, 0), np.dtype(np.complex128))
        whole = cast(cast(x, np.dtype(np.int64)), np.dtype(np.float64))
        return picked, wide, rs.pad(picked, 1, value=7), rs.concat([x, whole]), rs.flip(mask)

    fused, x, mask = rs.fuse(model), leaf(4, 3), torch.ones(3, dtype=torch.float64)
    assert len(fused.plan(x, mask).stages) > 5
    assert [y.requires_grad for y in fused(x, mask)] == [True] * 4 + [False]

    def call(x, _):  # gradcheck nudges the parameter in place
        return fused(x, mask)[:4]

    assert gradcheck(call, (x, token), fast_mode=True)
    assert gradgradcheck(call, (x, token), fast_mode=True)
    assert gradcheck(lambda x: call(x, None), x, check_forward_ad=True, fast_mode=True)


def random_step(rng, shape):
    """The same step in restride's words and in torch's."""
    axis, other = map(int, rng.integers(0, len(shape), 2))
    n, k = shape[axis], int(rng.integers(1, 4))
    size, start, table = int(rng.integers(1, n + 1)), int(rng.integers(n)), rng.integers(0, n, 70)
    key, rest = (slice(None),) * axis + (slice(start, None, k),), (0, 0) * (len(shape) - axis - 1)
    widths = [(k, 1) if i == axis else (0, 0) for i in range(len(shape))]
    steps = [
        (lambda x: rs.flip(x, axis), lambda x: x.flip(axis)),
        (lambda x: rs.roll(x, k, axis), lambda x: x.roll(k, axis)),
        (lambda x: rs.swapaxes(x, axis, other), lambda x: x.transpose(axis, other)),
        (lambda x: rs.reshape(x, shape[::-1]), lambda x: x.reshape(shape[::-1])),
        (lambda x: rs.strided_slice(x, key), lambda x: x[key]),
        (lambda x: x[key], lambda x: x[key]),
        (lambda x: rs.repeat(x, k, axis), lambda x: x.repeat_interleave(k, axis)),
        (lambda x: rs.take(x, table, axis), lambda x: x.index_select(axis, torch.tensor(table))),
        (lambda x: rs.concat([x, x[key]], axis), lambda x: torch.cat([x, x[key]], axis)),
        (lambda x: rs.pad(x, widths, value=3), lambda x: F.pad(x, (*rest, k, 1), value=3)),
        (lambda x: rs.sliding_windows(x, size, axis, step=k), lambda x: x.unfold(axis, size, k)),
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("seed", range(100))
def test_random_chains_agree_with_torch_to_second_order(seed):
    rng = np.random.default_rng(seed)
    x = expected = torch.tensor(rng.integers(-3, 4, rng.integers(1, 6, 3)) * 1.0).requires_grad_()
    steps = []
    while len(steps) < 5 and expected.numel() < 2000:
        ours, theirs = random_step(rng, tuple(expected.shape))
        steps.append(ours)
        expected = theirs(expected)
    weights = torch.tensor(rng.integers(-3, 4, expected.shape))

    def chain(x):
        return functools.reduce(lambda x, step: step(x), steps, x)

    def derivatives(y):
        (first,) = torch.autograd.grad((weights * y**2).sum(), x, create_graph=True)
        return y, first, *torch.autograd.grad((first**2).sum(), x, retain_graph=True)

    for call in (chain, rs.fuse(chain)):
        torch.testing.assert_close(derivatives(call(x)), derivatives(expected), rtol=0, atol=0)


def test_the_strides_of_a_tensor_with_a_gradient_are_its_own():
    def first_two(x):
        return x.as_strided((2,), (1,))

    for x in (leaf(2, 3), leaf(2, 1).expand(2, 3)):
        assert torch.equal(rs.fuse(first_two)(x), first_two(x))


def test_torch_func_transforms():
    def ours(x):
        return rs.pad(rs.roll(rs.swapaxes(x, 0, 1), 1, 0), 1, value=2).sin().sum(0)

    def theirs(x):
        return torch.nn.functional.pad(x.T.roll(1, 0), (1, 1, 1, 1), value=2).sin().sum(0)

    func, x = torch.func, leaf(2, 3, 4).detach()
    for transform in (func.jacrev, func.jacfwd, func.hessian):
        torch.testing.assert_close(transform(ours)(x[0]), transform(theirs)(x[0]))
    for batch in (x, x[:, :0]):
        torch.testing.assert_close(func.vmap(ours, 1)(batch), func.vmap(theirs, 1)(batch))
    per_sample = [func.vmap(func.grad(lambda x, f=f: f(x).sum()))(x) for f in (ours, theirs)]
    torch.testing.assert_close(*per_sample)


def test_no_graph_is_built_when_none_is_wanted():
    x = leaf(3)
    for _ in range(3):
        with torch.no_grad():
            assert not rs.flip(x).requires_grad
        assert rs.flip(x).requires_grad


def test_checkpointing():
    from torch.utils.checkpoint import checkpoint

    x = leaf(4)
    checkpoint(lambda x: rs.tile(x, 2) ** 2, x, use_reentrant=False).sum().backward()
    torch.testing.assert_close(x.grad, 4 * x.detach())


def parts(a, b, c):
    return rs.flip(a), rs.concat([a, b]), rs.tile(c, 2)


def torch_parts(a, b, c):
    return a.flip(0), torch.cat([a, b]), c.tile(2)


def as_one_node(a, b, c):
    graph = Graph(library_of([a]), StandIn)
    results = parts(*[graph.wrap(enter(graph, x, graph.add_input)) for x in (a, b, c)])
    runner = Runner(schedule(graph.buffers, [value_of(y).layout for y in results]))
    return runner.run(graph.library, [a, b, c])


@pytest.mark.parametrize("used", [(0,), (1,), (2,), (0, 2), (0, 1, 2)])
def test_an_input_that_no_used_output_reads_gets_none(used):
    def derivatives(call):
        xs = [leaf(3), leaf(2), leaf(4)]
        ys = call(*xs)
        grad = functools.partial(torch.autograd.grad, allow_unused=True, create_graph=True)
        first = grad(sum((ys[i] ** 3).sum() for i in used), xs)
        return first, grad(next(g for g in first if g is not None).sum(), xs)

    torch.testing.assert_close(derivatives(as_one_node), derivatives(torch_parts))


def test_forward_mode_when_only_some_inputs_have_tangents():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(leaf(2), torch.tensor([1.0, 2.0]).double())
        results = as_one_node(leaf(3), dual, leaf(4))
        tangents = [forward_ad.unpack_dual(y).tangent.tolist() for y in results]
    assert tangents == [[0] * 3, [0, 0, 0, 1, 2], [0] * 8]


def test_no_gradient_is_made_up_when_none_arrives():
    class Stop(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, grad: None)

    x = leaf(3)
    Stop.apply(rs.flip(x)).sum().backward()
    assert x.grad is None


@pytest.mark.filterwarnings("ignore:The .grad attribute")
def test_compiled_autograd():
    names = ["flip", "take, by a table", "copy, of windows", "strided_slice"]
    torch.compiler.reset()
    xs = [leaf(3), leaf(2), leaf(4)]
    joined, counter = as_one_node(*xs)[1], CompileCounterWithBackend("aot_eager")
    counts = []
    for scale in (1, 2):
        x = leaf(*SHAPE[::-1])
        ys = [CASES[name](x.permute(3, 2, 1, 0)) for name in names]
        weights = [scale * np.arange(y.numel()).reshape(y.shape) for y in ys]
        loss = sum((y * torch.tensor(w)).sum() for y, w in zip(ys, weights, strict=True))
        with compiled_autograd._enable(torch.compile(backend=counter, fullgraph=True)):
            (loss + joined.sum()).backward(retain_graph=True)
        pairs = zip(names, weights, strict=True)
        expected = sum(naive_gradient(CASES[name], [w]) for name, w in pairs)
        np.testing.assert_array_equal(x.grad.permute(3, 2, 1, 0), expected)
        assert [x.grad if x.grad is None else x.grad.tolist() for x in xs] == [
            [1] * 3,
            [1] * 2,
            None,
        ]
        for x in xs:
            x.grad = None
        counts.append(counter.frame_count)
    assert counts[0] == counts[1] > 0
