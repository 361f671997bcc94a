"""Both of torch's ONNX exporters, with the result run by onnxruntime."""

import numpy as np
import onnxruntime
import pytest
import torch
from tensors.examples import EXPECTED, INPUTS, agree, batched, every_example, ramp
from tensors.test_compilers import Module, fused, picks, ported, tensors

import restride as rs

pytestmark = pytest.mark.filterwarnings("ignore", "error::torch.jit.TracerWarning")


@pytest.fixture(params=[True, False], ids=["dynamo", "torchscript"])
def dynamo(request):
    return request.param


def export(function, xs, dynamo, path, batch=False):
    names, options = [f"x{i}" for i in range(len(xs))], {}
    if batch and dynamo:
        options["dynamic_shapes"] = (({0: torch.export.Dim("batch")},),)
    elif batch:
        options["dynamic_axes"] = {"x0": {0: "batch"}}
    model, file = Module(function).eval(), path / "model.onnx"
    torch.onnx.export(model, tensors(*xs), file, input_names=names, dynamo=dynamo, **options)
    session = onnxruntime.InferenceSession(file)
    return lambda *xs: session.run(None, dict(zip(names, xs, strict=True)))


def test_every_docstring_example(dynamo, tmp_path):
    run = export(every_example, list(map(np.zeros_like, INPUTS)), dynamo, tmp_path)
    agree(run(*INPUTS), EXPECTED)


def test_a_dynamic_batch(dynamo, tmp_path):
    run = export(batched, [ramp((2 if dynamo else 1, 4, 6, 6))], dynamo, tmp_path, batch=True)
    for batch in (1, 2, 5):
        x = ramp((batch, 4, 6, 6))
        agree(run(x), batched(x))


def test_dialects_and_expressions(dynamo, tmp_path):
    x = ramp((6, 4))
    agree(export(ported, [x * 0], dynamo, tmp_path)(x), ported(x))


def test_a_fused_function(dynamo, tmp_path):
    x = ramp((3, 4))
    agree(export(fused, [x * 0], dynamo, tmp_path)(x), [np.roll(x, 1, 0).T[1:] * 2])


def test_indices_that_are_known_only_at_run_time(dynamo, tmp_path):
    x, indices = ramp((2, 5)), np.array([[4, -1, 0], [-5, 2, 2]])
    run = export(picks, [x, indices * 0], dynamo, tmp_path)
    agree(run(x, indices), [x[:, indices], x.T.ravel()[indices]])


def test_a_nan_beside_the_diagonal_stays_there(dynamo, tmp_path):
    x = np.where(np.eye(3), 1, np.nan).astype(np.float32)
    agree(export(rs.diagonal, [x], dynamo, tmp_path)(x), [x.diagonal()])


def test_empty_results(dynamo, tmp_path):
    def model(x):
        nothing = rs.narrow(x, 1, 1, 0)
        return nothing, rs.concat([x, nothing], 1), rs.pad(nothing, 1, value=7)

    x = ramp((2, 3))
    agree(export(model, [x], dynamo, tmp_path)(x), model(x))


def test_a_batch_that_needs_another_plan_fails(tmp_path):
    def model(x):
        return (rs.strided_slice(x, slice(None, 3)),)

    run = export(model, [ramp((5, 2))], False, tmp_path, batch=True)
    agree(run(ramp((7, 2))), [ramp((3, 2))])
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run(ramp((2, 2)))
