"""torch tensors as inputs, results and `out`."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import torch
from systems import posix
from tensors.cases import CASES, SHAPE, VIEWS, each

import restride as rs

RAMP = torch.arange(96.0).reshape(SHAPE)
DTYPES = [
    "bool",
    "uint8",
    "int16",
    "uint32",
    "int64",
    "float16",
    "bfloat16",
    "float8_e4m3fn",
    "float64",
    "complex128",
]


def thrice(call):
    """A repeated call takes a shorter path, which must answer alike."""
    return [call() for _ in range(3)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_operator_on_every_dtype(dtype):
    x = (RAMP % 13).to(getattr(torch, dtype))
    for name, call in CASES.items():
        expected = each(call(x.to(torch.complex128).numpy()))
        for results in thrice(lambda call=call: each(call(x))):
            for result, values in zip(results, expected, strict=True):
                assert result.dtype == x.dtype, name
                np.testing.assert_array_equal(
                    result.to(torch.complex128), values, name, strict=True
                )


@pytest.mark.parametrize("name", VIEWS)
def test_views_share_memory_and_version(name):
    x = torch.zeros(5, *SHAPE)[2]
    views = each(thrice(lambda: VIEWS[name](x))[-1])
    x.copy_(RAMP)
    for view, expected in zip(views, each(VIEWS[name](RAMP.numpy())), strict=True):
        np.testing.assert_array_equal(view, expected)
        assert view._version == x._version == 1


def test_results_outlive_their_inputs_and_leave_them_resizable():
    x = torch.arange(1 << 20)
    y = thrice(lambda: rs.flip(x))[-1]
    x.resize_(1 << 21).zero_()
    rs.release_memory()
    gc.collect()
    assert torch.equal(y, torch.arange(1 << 20).flip(0))


@pytest.mark.parametrize(
    "dtypes",
    [
        (torch.int64, torch.float16),
        (torch.float16, torch.bfloat16),
        (torch.uint8, torch.int8),
        (torch.bool, torch.bfloat16, torch.int32),
        (torch.float64, torch.complex64),
    ],
)
def test_joins_promote_as_torch_does(dtypes):
    xs = [torch.tensor([0, 3, 100]).to(dtype) for dtype in dtypes]
    for join in (rs.concat, rs.fuse(lambda xs: rs.concat(xs))):
        torch.testing.assert_close(join(xs), torch.cat(xs), rtol=0, atol=0)


def test_dtypes_without_a_common_type_are_refused():
    with pytest.raises(rs.Error, match="no common type for uint32, int8"):
        rs.concat([torch.zeros(1, dtype=torch.uint32), torch.zeros(1, dtype=torch.int8)])


@pytest.mark.parametrize("name", CASES)
def test_lazily_conjugated_and_negated_tensors(name):
    z = torch.complex(RAMP, RAMP + 1).repeat(1, 1, 1, 2)[..., 1::2]
    thrice(lambda: (CASES[name](z), CASES[name](z.imag)))
    for x in (z.conj(), z.conj().imag):
        assert x.is_conj() or x.is_neg()
        expected = each(CASES[name](x.numpy(force=True)))
        for call in (CASES[name], rs.fuse(CASES[name])):
            for result, values in zip(each(call(x)), expected, strict=True):
                np.testing.assert_array_equal(result.numpy(force=True), values)


def test_a_conjugated_gradient():
    x = torch.ones(3, dtype=torch.complex64, requires_grad=True)
    weights = torch.tensor([1j, 2j, 3j])
    rs.flip(x).backward(weights.conj())
    assert x.grad.tolist() == [-3j, -2j, -1j]


def freed():
    x = torch.ones(2, 2)
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.filterwarnings("ignore")  # torch calls several of these experimental
@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: torch.eye(2).to_sparse(), "sparse_coo"),
        (lambda: torch.eye(2).to_sparse_csr(), "sparse_csr"),
        (lambda: torch.quantize_per_tensor(torch.eye(2), 0.1, 0, torch.qint8), "quantised"),
        (lambda: torch.nested.nested_tensor([torch.ones(1), torch.ones(2)]), "nested"),
        (freed, "freed"),
    ],
)
def test_tensors_that_are_not_plain_memory_are_refused(make, words):
    for call in (rs.flip, lambda x: rs.swapaxes(x, 0, 1), rs.fuse(lambda x: rs.flip(x))):
        thrice(lambda call=call: call(torch.eye(2)))
        with pytest.raises(TypeError, match=words) as raised:
            call(make())
        assert isinstance(raised.value, rs.Error)


def test_libraries_do_not_mix():
    thrice(lambda: rs.concat([RAMP, RAMP]))
    for pair in ([RAMP, RAMP.numpy()], [RAMP.numpy(), RAMP]):
        with pytest.raises(rs.Error, match="different libraries"):
            rs.concat(pair)


def test_out_is_filled_and_its_version_bumped():
    weight = torch.ones(3, 2, requires_grad=True)
    for out in (torch.zeros(3, 2), torch.zeros(2, 3).T):
        stale = (weight * out).sum()
        assert rs.flip(torch.arange(6.0).reshape(3, 2), out=out) is out
        assert out.tolist() == [[5, 4], [3, 2], [1, 0]]
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            stale.backward()
    assert rs.flip(out, out=out).tolist() == [[0, 1], [2, 3], [4, 5]]


def inference_tensor():
    with torch.inference_mode():
        return torch.zeros(3, dtype=torch.complex64)


@pytest.mark.parametrize(
    ("out", "words"),
    [
        (torch.zeros(3, dtype=torch.complex64, requires_grad=True), "needs gradients"),
        (torch.zeros(3, dtype=torch.complex64).conj(), "conjugated"),
        (torch.zeros(1, dtype=torch.complex64).expand(3), "overlap"),
        (torch.zeros(3), "dtype"),
        (np.zeros(3, np.complex64), "torch tensor"),
        (inference_tensor(), "inference"),
    ],
)
def test_an_unfit_out_is_refused_untouched(out, words):
    with pytest.raises(rs.Error, match=words):
        rs.flip(torch.ones(3, dtype=torch.complex64), out=out)
    assert out.tolist() == [0, 0, 0]


def test_out_is_refused_when_an_input_needs_gradients():
    with pytest.raises(rs.Error, match="cannot carry gradients"):
        rs.flip(torch.ones(3, requires_grad=True), out=torch.zeros(3))


def test_bfloat16_without_ml_dtypes():
    script = """
import sys; sys.modules["ml_dtypes"] = None
import torch, restride as rs
x = torch.arange(3.0).bfloat16().requires_grad_()
for value in (0.1, -0.0, 257, 259, -3e38, float("inf"), float("nan")):
    ours, theirs = rs.pad(x, 1, value=value), torch.nn.functional.pad(x, (1, 1), value=value)
    assert torch.equal(ours.view(torch.int16), theirs.view(torch.int16)), value
rs.concat([rs.tile(x, 2), torch.ones(1)]).sum().backward()
assert x.grad.tolist() == [2, 2, 2]
try:
    rs.pad(x, 1, value=3.4e38)
except rs.Error as error:
    print(error)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "cannot be held by dtype bfloat16" in done.stdout, done.stderr


class ThreadCounts(torch.utils.data.Dataset):
    def __len__(self):
        return 1

    def __getitem__(self, index):
        rs.flip(np.zeros(1 << 22, np.uint8))
        default = rs._core.get_threads()
        rs.set_threads(3)
        rs.flip(np.zeros(1 << 22, np.uint8))
        return default, rs.get_threads()


@posix("fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_dataloader_worker_uses_one_thread_unless_it_asks():
    before = rs.get_threads()
    rs.set_threads(4)
    try:
        rs.flip(np.zeros(1 << 22, np.uint8))
        options = {"batch_size": None, "num_workers": 1, "multiprocessing_context": "fork"}
        assert list(torch.utils.data.DataLoader(ThreadCounts(), **options)) == [[1, 3]]
        assert rs.get_threads() == 4
    finally:
        rs.set_threads(before)


def test_arguments_without_readable_values_are_refused():
    index = torch.tensor([0])
    masked = np.ma.array([0, 1], mask=[False, True])
    for indices in (index.to_sparse(), index.to("meta"), index.bfloat16(), masked):
        with pytest.raises(rs.Error, match="value"):
            rs.take(torch.ones(2), indices, 0)
    with pytest.raises(rs.Error, match="lazy module"):
        rs.copy(torch.nn.LazyLinear(2).weight)
