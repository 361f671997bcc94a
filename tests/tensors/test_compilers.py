"""Operators, dialects and expressions under each compiler, exporter and tracer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from systems import torchscript
from tensors.cases import CASES, SHAPE, VIEWS, each
from tensors.examples import (
    EXPECTED,
    GRADIENTS,
    INPUTS,
    WEIGHTS,
    agree,
    batched,
    every_example,
    ramp,
)
from torch._dynamo.testing import CompileCounterWithBackend
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import restride as rs
from restride._libraries import is_symbolic
from restride.dialects import paddle, tensorflow
from restride.dialects import torch as dialect

# The compilers trip over their own warnings when those are errors.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*torch.jit.(script|trace)", "ignore:The .grad attribute", "ignore:.*LeafSpec"
)


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


def tensors(*arrays, grad=False):
    return tuple([torch.tensor(x, requires_grad=grad) for x in arrays])


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *xs):
        return self.function(*xs)


def compiled(function, *_, **options):
    return torch.compile(function, fullgraph=True, backend="aot_eager", **options)


def exported(function, *xs, **options):
    program = torch.export.export(Module(function), xs, **options)
    assert "restride" not in program.graph_module.code
    return program.module()


def fx_traced(function, *xs):
    def spread(given):
        return function(*[given[i] for i in range(len(xs))])

    graph = torch.fx.symbolic_trace(spread)
    return lambda *xs: [y for result in graph(xs) for y in each(result)]  # a cut is one proxy


TORCH = {
    "compile": compiled,
    "export": lambda f, *xs: exported(f, *xs, strict=False),
    "strict export": lambda f, *xs: exported(f, *xs, strict=True),
    "jit.trace": lambda f, *xs: torchscript("trace")(f, xs, check_trace=False),
    "symbolic_trace": fx_traced,
    "make_fx": lambda f, *xs: make_fx(f)(*xs),
    "make_fx, before dispatch": lambda f, *xs: make_fx(f, pre_dispatch=True)(*xs),
}
each_torch_compiler = pytest.mark.parametrize("compiler", TORCH)


@each_torch_compiler
def test_every_docstring_example_in_torch(compiler):
    zeros = tensors(*map(np.zeros_like, INPUTS))
    every_example(*zeros)  # a plan that is cached must not hide the call from a tracer
    graph, xs = TORCH[compiler](every_example, *zeros), tensors(*INPUTS, grad=True)
    results = graph(*xs)
    agree(results, EXPECTED)
    agree(torch.autograd.grad(results, xs, tensors(*WEIGHTS)), GRADIENTS)


@pytest.mark.parametrize("kind", ["meta", "fake"])
def test_every_docstring_example_without_elements(kind):
    real = tensors(*INPUTS, grad=True)
    xs = [x.to("meta") for x in real] if kind == "meta" else map(FakeTensorMode().from_tensor, real)
    xs = list(xs)
    for y, wanted in zip(every_example(*xs), every_example(*real), strict=True):
        assert (type(y), y.device, y.dtype) == (type(xs[0]), xs[0].device, wanted.dtype)
        assert (y.shape, y.is_contiguous()) == (wanted.shape, wanted.is_contiguous())
        assert y.requires_grad


def test_a_table_for_a_fake_tensor_outside_its_mode():
    x = FakeTensorMode().from_tensor(torch.zeros(SHAPE))
    assert CASES["take, by a table"](x).shape == (1, 80, 2, 3)


def test_every_docstring_example_in_jax():
    def loss(*xs):
        return sum((y * w).sum() for y, w in zip(every_example(*xs), WEIGHTS, strict=True))

    agree(jax.jit(every_example)(*INPUTS), EXPECTED)
    agree(jax.jit(jax.grad(loss, range(len(INPUTS))))(*INPUTS), GRADIENTS)
    both = jax.jit(jax.vmap(every_example, -1))(*[np.stack([x, -x], -1) for x in INPUTS])
    agree(both, [np.stack([y, -y]) for y in EXPECTED])


def test_jax_transforms_without_jit():
    x = jnp.arange(3.0)
    assert jax.grad(lambda x: rs.pad(x, (2, 0), "reflect").sum())(x).tolist() == [1, 2, 2]
    assert jax.jacfwd(rs.flip)(x).tolist() == [[0, 0, 1], [0, 1, 0], [1, 0, 0]]
    assert jax.vmap(lambda y: rs.concat([x, y]))(x[:, None])[2].tolist() == [0, 1, 2, 2]


def test_torch_compiles_again_for_a_second_shape_and_then_no_more():
    counter = CompileCounterWithBackend("aot_eager")

    def shuffle(x):
        y = rs.space_to_depth(rs.roll(x, 1, 2), 2, order="DCR", layout="channels_first")
        return rs.tensor_split(y, 3, 1)

    model = torch.compile(shuffle, fullgraph=True, backend=counter)
    for batch in (2, 3, 7, 12):
        x = ramp((batch, 4, 6, 6))
        agree(model(*tensors(x)), shuffle(x))
    assert counter.frame_count == 2


def test_every_axis_dynamic_with_lengths_as_arguments():
    def windows(x):
        n, h, w, c = x.shape
        y = rs.reshape(rs.flip(x, 1), (n, h // 2, 2, w // 2, 2, c))
        y = rs.reshape(rs.swapaxes(y, 2, 3), (n * (h // 2), -1, c))
        return rs.pad(y, [(0, 0), (1, 0), (0, 0)], value=3), rs.narrow(x, 1, 1, h - 2)

    counter = CompileCounterWithBackend("aot_eager")
    model = torch.compile(windows, fullgraph=True, backend=counter, dynamic=True)
    for shape in [(3, 8, 10, 5), (2, 6, 12, 7), (4, 12, 4, 2)]:
        x, same = tensors(ramp(shape), ramp(shape), grad=True)
        agree(results := model(x), windows(ramp(shape)))
        (results[0].square().sum() + windows(same)[0].square().sum()).backward()
        assert torch.equal(x.grad, same.grad)
    assert counter.frame_count == 1


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_a_dynamic_batch(strict):
    shapes = (({0: torch.export.Dim("batch")},),)
    model = exported(batched, torch.zeros(3, 4, 6, 6), dynamic_shapes=shapes, strict=strict)
    for batch in (1, 2, 5):
        x = ramp((batch, 4, 6, 6))
        agree(model(*tensors(x)), batched(x))


@pytest.mark.parametrize("example", [1, 2])
def test_a_jit_trace_takes_any_batch(example):
    model = torchscript("trace")(batched, torch.zeros(example, 4, 6, 6), check_trace=False)
    for batch in (1, 3):
        x = ramp((batch, 4, 6, 6))
        agree(model(*tensors(x)), batched(x))


def test_a_jit_trace_of_a_long_join_takes_any_batch():
    model = torchscript("trace")(lambda x: rs.stack(x.unbind(1)[::-1], 1), torch.zeros(2, 100, 3))
    agree([model(*tensors(ramp((5, 100, 3))))], [ramp((5, 100, 3))[:, ::-1]])


def test_a_jit_trace_fails_on_a_shape_that_needs_another_plan():
    model = torchscript("trace")(lambda x: rs.squeeze(x), torch.zeros(2, 3))
    assert model(torch.zeros(4, 5)).shape == (4, 5)
    with pytest.raises(RuntimeError, match="out of range"):
        model(torch.zeros(1, 5))


def test_a_length_that_depends_on_the_data():
    def model(x):
        return (rs.pad(rs.flip(x[x[:, 0] > 3], 1), [(0, 0), (1, 0)], "edge"),)

    graph = exported(model, torch.zeros(5, 2))
    for x in (ramp((5, 2)), ramp((5, 2), -5), ramp((5, 2), -10)):
        agree(graph(*tensors(x)), model(x))


def ported(x):
    halves = dialect.tensor_split(x, 2, dim=1)
    y = rs.evaluate("paddle.flip(a, [0]).T", {"a": paddle.concat(halves[::-1], axis=-1)})
    y = dialect.nn.PixelUnshuffle(2)(dialect.unsqueeze(y, 0))
    return (
        tensorflow.pad(y, [[0, 0], [1, 0], [0, 0]], mode="REFLECT"),
        dialect.reshape(x, (x.shape[0], 2, -1)),
        rs.evaluate("np.concatenate([x[0], np.ones(2, np.float32)])", {"x": x}),
    )


@each_torch_compiler
def test_dialects_and_expressions_in_torch(compiler):
    x = ramp((6, 4))
    agree(TORCH[compiler](ported, torch.zeros(6, 4))(*tensors(x)), ported(x))


def test_dialects_and_expressions_in_jax():
    agree(jax.jit(ported)(ramp((6, 4))), ported(ramp((6, 4))))


def picks(x, indices):
    return rs.take(x, indices, 1), rs.take(rs.swapaxes(x, 0, 1), indices, None)


@each_torch_compiler
def test_indices_that_are_known_only_at_run_time(compiler):
    x, indices = ramp((2, 5)), np.array([[4, -1, 0], [-5, 2, 2]])
    graph = TORCH[compiler](picks, *tensors(x, indices * 0))
    agree(graph(*tensors(x, indices)), [x[:, indices], x.T.ravel()[indices]])
    for outside in (5, -6):
        with pytest.raises((IndexError, RuntimeError)):
            graph(*tensors(x, indices * 0 + outside))


def test_traced_indices_into_a_constant_in_jax():
    table = jnp.asarray(ramp((2, 5)))
    assert jax.jit(lambda i: rs.take(table, i, 1))(np.array([-1, 0])).tolist() == [[5, 1], [10, 6]]


def test_other_arguments_must_be_known():
    with pytest.raises(rs.Error, match=r"roll: .*values are not known"):
        jax.jit(rs.roll)(jnp.ones(3), 1)
    x, shift = torch.arange(3), torch.tensor(1)
    with pytest.raises(Exception, match="values are not known"):
        compiled(lambda x: rs.roll(x, shift))(x)
    model = torch.compile(lambda x, shift: rs.roll(x + 1, shift), backend="aot_eager")
    assert [model(x, shift * k).tolist() for k in (1, 2)] == [[3, 1, 2], [2, 3, 1]]


def test_numpy_arrays_and_refusals_pass_through_torch_compile():
    model = torch.compile(lambda x, axis: rs.flip(x * 2, axis), backend="eager")
    np.testing.assert_array_equal(model(np.arange(3), 0), np.array([4, 2, 0]), strict=True)
    with pytest.raises(rs.Error, match="axis 5"):
        model(torch.arange(3), 5)


def test_more_operators_than_the_compiler_keeps_variants_of():
    x = ramp((2, 2))
    for operator in (rs.flip, rs.copy, rs.flatten, rs.squeeze, rs.unstack, rs.rot90, rs.diagonal):
        model = torch.compile(operator, fullgraph=True, backend="eager")
        agree(each(model(torch.tensor(x))), each(operator(x)))
    for operator in (rs.stack, rs.concat, rs.block_diag):
        model = torch.compile(operator, fullgraph=True, backend="eager")
        agree([model(tensors(x, x))], [operator([x, x])])


def test_floats_and_dtypes_as_arguments_under_torch_compile():
    def model(x, value):
        return dialect.Tensor.to(rs.pad(x, 1, value=value), dialect.float64)

    graph = compiled(model, dynamic=True)
    agree([graph(torch.ones(1), v) for v in (0.5, 2.5)], np.array([[0.5, 1, 0.5], [2.5, 1, 2.5]]))


@pytest.mark.parametrize("name", CASES)
def test_views_stay_views_and_copies_are_new(name):
    def write(x):
        results = each(CASES[name](x))
        for y in results:
            if y.numel():
                y[(0,) * y.ndim] = -1
        return x, *results

    def strided():
        return torch.tensor(ramp(SHAPE[::-1])).permute(3, 2, 1, 0)

    results = make_fx(write)(strided())(strided())
    agree(results, [y.numpy() for y in write(strided())])
    assert name in VIEWS or all(y.is_contiguous() for y in results[1:])


def test_out_and_mixed_dtypes():
    def model(a, b, out):
        rs.concat(iter([a, b]), out=out)
        return rs.pad(a, 1, value=2**62 + 1)

    out = torch.zeros(3)
    assert compiled(model)(torch.arange(2), torch.ones(1), out)[0] == 2**62 + 1
    assert out.tolist() == [0, 1, 1]
    with pytest.raises(rs.Error, match="out has shape"):
        rs.flip(torch.ones(2, device="meta"), out=torch.ones(3, device="meta"))
    with pytest.raises(rs.Error, match="out="):
        jax.jit(lambda x: rs.flip(x, out=x))(jnp.ones(2))


def test_refusals_are_the_usual_ones():
    x = torch.ones(2, 3, device="meta")
    with pytest.raises(rs.Error, match=r"flip: axis 2 .*\(2, 3\)"):
        rs.flip(x, 2)
    with pytest.raises(rs.Error, match="copy=False"):
        rs.reshape(x.T, -1, copy=False)
    with pytest.raises(RuntimeError, match=r"torch\.Tensor\.view: .*no view"):
        dialect.Tensor.view(x.T, -1)
    with pytest.raises(rs.Error, match="different libraries"):
        rs.concat([x, np.ones((2, 3))])
    with pytest.raises(rs.Error, match="symbolic"):
        rs.take(np.ones(3), x.long(), 0)


def test_is_symbolic():
    x, seen = torch.ones(2), []

    def look(x):
        seen.append(is_symbolic(x))
        return x

    for real in (x, np.ones(2), jnp.ones(2), 3, None):
        look(real)
    torch.func.vmap(look)(x)
    assert seen == [False] * 6
    look(x.to("meta")), look(FakeTensorMode().from_tensor(x))
    torch.fx.symbolic_trace(look), make_fx(look)(x), jax.jit(look)(1.0), jax.grad(look)(1.0)
    assert seen[6:] == [True] * 6
    torchscript("trace")(look, x, check_trace=False)
    assert seen[12:] == [True]


@rs.fuse
def fused(x):
    """restride's operators, the library's own methods, and arithmetic."""
    return (rs.roll(x, 1, 0).swapaxes(0, 1)[1:] * 2,)


@pytest.mark.parametrize("compiler", TORCH)
def test_fused_functions_in_torch(compiler):
    x, graph = ramp((3, 4)), TORCH[compiler](lambda x: fused(x), torch.zeros(3, 4))
    agree(graph(*tensors(x)), [np.roll(x, 1, 0).T[1:] * 2])


def test_fused_functions_on_the_meta_device():
    assert fused(torch.empty(3, 4, device="meta"))[0].shape == (3, 3)


def test_fused_functions_in_jax():
    x = ramp((3, 4))
    expected = np.roll(x, 1, 0).T[1:] * 2
    agree(jax.jit(fused)(x), [expected])
    agree(jax.vmap(fused)(np.stack([x, x])), [np.stack([expected, expected])])
    assert jax.grad(lambda x: fused(x)[0].sum())(x).tolist() == [[0, 2, 2, 2]] * 3


@pytest.mark.parametrize("compiler", [torch.compile(backend="eager", fullgraph=True), lambda f: f])
def test_the_backward_pass_of_a_fused_chain_under_compiled_autograd(compiler):
    def chain(x):
        return x.flip(0).roll(1, 1).T.reshape(-1)

    (x,), weights = tensors(ramp((3, 4)), grad=True), torch.arange(12.0)
    (expected,) = torch.autograd.grad(chain(x), x, weights)
    y = rs.fuse(chain)(x)
    with torch._dynamo.compiled_autograd._enable(compiler):
        y.backward(weights)
    assert torch.equal(x.grad, expected)
