"""What the records do not show: further calls, other libraries' arrays, and data in the tables."""

import itertools
import re
import subprocess
import sys

import numpy as np
import pytest
import torch

import restride as rs
from restride._dialects import dialect_named
from restride._dialects.paddle.memory import LIST_ON_VIEW
from restride.dialects import mindspore, numpy, tensorflow
from tests.dialects.conformance import (
    NO_KERNEL,
    RECORDS,
    difference,
    fails_on_cpu,
    is_faulty,
    ramps,
    records,
    through_evaluate,
    traps_of,
)

# On a view these read the memory between its elements, or depend on the order of equal strides.
REFUSED_ON_PURPOSE = re.compile("as_strided: .* not the input's own|order 'K' has no one meaning")


@pytest.mark.parametrize("path", sorted(RECORDS.glob("*-*.jsonl")), ids=lambda p: p.stem)
def test_further_calls_give_the_recorded_answers(path):
    """The class of a refusal is kept only for the main records."""
    framework, kind = path.stem.split("-")
    sound, wrong = [r for r in records(framework, kind) if not traps_of(framework, r)], []
    for record in sound:
        if NO_KERNEL.search(record.get("message", "")):
            how = None if fails_on_cpu(framework, record) else ("limit", record["message"])
        else:
            how = difference(framework, record)
        if how and how[0] != "class" and not REFUSED_ON_PURPOSE.search(how[1]):
            wrong.append(f"{record['call']} {record['inputs']} {how}")
    assert len(sound) > 0.8 * len(records(framework, kind))
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(
    ("framework", "words"), [("mindspore", "[[0], [0, 1]]"), ("paddle", "masked_select(x")]
)
def test_these_further_refusals_keep_their_class(framework, words):
    refused = [r for r in records(framework, "further") if words in r["call"] and "raises" in r]
    assert refused and not any(difference(framework, record) for record in refused)


def test_paddles_list_on_a_view_is_a_trap_only_where_paddle_is_wrong():
    indexed = [r for kind in ("further", "views") for r in records("paddle", kind)]
    trapped = [r for r in indexed if traps_of("paddle", r) == [LIST_ON_VIEW]]
    assert len(trapped) > 10
    assert [r["call"] for r in trapped if not difference("paddle", r)] == []
    code = "x[:, :4][:, [1, 0, 3, 2]]"
    result = rs.compare(code, code, {"x": (5, 6)}, framework_a="torch", framework_b="paddle")
    assert result.kind == "trap"


@pytest.mark.parametrize(
    ("framework", "names"),
    [
        ("numpy", {"np": numpy}),
        ("mindspore", {"mindspore": mindspore}),
        ("tensorflow", {"tf": tensorflow}),
    ],
)
def test_recorded_results_on_torch_tensors(framework, names):
    def route(framework, record):
        inputs = {name: torch.from_numpy(x) for name, x in ramps(record["inputs"]).items()}
        return eval(record["call"], names | inputs)

    sound = [r for r in records(framework) if "outputs" in r and not is_faulty(r)]
    found = {r["call"]: difference(framework, r, route) for r in sound if r["api"] in r["call"]}
    assert {call: how for call, how in found.items() if how} == {}


def test_constants_join_another_librarys_tensors():
    x = torch.tensor([1.0, 2.0])
    assert tensorflow.concat([[0], x, tensorflow.ones([1])], 0).tolist() == [0, 1, 2, 1]
    assert mindspore.ops.cat([mindspore.Tensor([7.0]), x]).equal(torch.tensor([7.0, 1, 2]))


@pytest.mark.parametrize(
    ("call", "shape", "expected"),
    [
        ("ops.strided_slice(x, (1, -1), (3, -4), (1, -1))", (3, 3), [[6, 5, 4], [9, 8, 7]]),
        ("ops.strided_slice(x, (5,), (0,), (-2,))", (5,), [5, 3]),
        ("ops.strided_slice(x, (0, 1), (1, 2), (1, 1), new_axis_mask=1)", (2, 3), [[[4, 5, 6]]]),
        ("ops.pad(x, [0, 3], 'circular')", (1, 1, 2), [[[1, 2, 1, 2, 1]]]),
        ("ops.space_to_batch_nd(x, [2], [[1, 1]])", (1, 0), [[0], [0]]),
        ("ops.Pad(((1, 0), (1, 0)))(x)", (0, 2), [[0, 0, 0]]),
        ("ops.flatten(x, order='F')", (2, 2, 2), [[1, 3, 2, 4], [5, 7, 6, 8]]),
        ("ops.tensor_split(x, 3)", (0,), [[], [], []]),
    ],
)
def test_at_a_trap_the_documentation_is_followed(call, shape, expected):
    record = {"call": call, "inputs": {"x": {"shape": shape, "dtype": "float32"}}}
    assert np.array(rs.evaluate(call, ramps(record["inputs"]))).tolist() == expected
    assert traps_of("mindspore", record)


@pytest.mark.parametrize("framework", ["paddle", "mindspore"])
def test_a_list_beside_a_backward_slice_is_a_trap_with_numpys_answer(framework):
    record = {"call": "x[[1, 0], ::-1]", "inputs": {"x": {"shape": (2, 3), "dtype": "float32"}}}
    assert through_evaluate(framework, record).tolist() == [[6, 5, 4], [3, 2, 1]]
    assert traps_of(framework, record)
    assert not traps_of(framework, record | {"call": "x[[1, 0], ::2]"})


@pytest.mark.parametrize("shapes", [[(2, 2), (1, 2)], [(2, 2)], [(1,), ()]])
def test_parallel_concat_refuses_what_its_documentation_refuses(shapes):
    with pytest.raises(ValueError, match="first axis of length 1") as caught:
        mindspore.ops.ParallelConcat()([np.zeros(shape) for shape in shapes])
    assert len(caught.value.traps) == 1


def test_dtypes_by_platform():
    dtypes = dialect_named("mindspore").apis["mindspore.ops.ParallelConcat"].dtypes
    assert set(dtypes["CPU"]) - set(dtypes["Ascend"]) == {"float64", "complex64", "complex128"}
    assert "bool" not in dtypes["CPU"]


def test_tensorflow_refusals_can_be_caught_by_its_own_name():
    with pytest.raises(tensorflow.errors.InvalidArgumentError, match=r"tf\.reshape.*\(2, 3\)"):
        tensorflow.reshape(np.zeros((2, 3)), [4])


def test_a_shape_tensor_is_never_repeated_as_a_tuple():
    x = np.zeros((2, 3))
    assert rs.evaluate("tf.reshape(x, [tf.shape(x)[1] * 2, -1])", {"x": x}).shape == (6, 1)
    with pytest.raises(rs.Error, match=r"whole tf\.shape"):
        rs.evaluate("tf.broadcast_to(x, tf.shape(x) * 2)", {"x": x})


def test_no_dialect_imports_a_framework():
    code = (
        "import sys; from restride.dialects import *;"
        "print(sys.modules.keys() & {'torch', 'paddle', 'mindspore', 'tensorflow', 'jax'})"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert output.strip() == b"set()"


def test_block_diag_promotes_scalars_as_torch_does():
    torch = pytest.importorskip("torch")
    names = ("bool", "int8", "int64", "float32", "float64", "complex64", "complex128")
    for first, second, shape in itertools.product(names, names, [(), (2,)]):
        x, y = np.ones(shape, first), np.ones((), second)
        expected = torch.block_diag(torch.tensor(x), torch.tensor(y)).numpy()
        assert rs.evaluate("torch.block_diag(x, y)", {"x": x, "y": y}).dtype == expected.dtype
