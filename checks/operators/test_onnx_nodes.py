"""The node tests that come with the installed onnx, through the ONNX dialect."""

import functools
import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node

import restride as rs
from restride._dialects.onnx import DIALECT, NEWEST

MODULES = """reshape transpose concat split slice pad tile expand flatten squeeze unsqueeze
depthtospace spacetodepth gather gatherelements gathernd scatter scatterelements scatternd
tensorscatter center_crop_pad reversesequence trilu col2im compress"""
for _name in MODULES.split():
    importlib.import_module(f"{node.__name__}.{_name}")  # which registers its cases
# An expanded case is the same operator written as a graph of others, with arithmetic among them.
CASES = [case for case in node._NodeTestCases if "_expanded" not in case.name]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def call_of(case):
    (operator,), (opset,) = case.model.graph.node, case.model.opset_import
    ((inputs, outputs),) = case.data_sets
    given = iter(map(as_array, inputs))
    args = [next(given) if name else None for name in operator.input]
    values = {each.name: onnx.helper.get_attribute_value(each) for each in operator.attribute}
    kwargs = {key: x.decode() if isinstance(x, bytes) else x for key, x in values.items()}
    if operator.op_type == "Split" and opset.version < 18:
        kwargs["num_outputs"] = len(operator.output)
    entry = DIALECT.apis[f"onnx.opset{opset.version}.{operator.op_type}"]
    return functools.partial(entry, **kwargs), args, list(map(as_array, outputs))


def overlaps(call, args):
    """By ONNX's own Col2Im, which adds: ones stay at most 1 unless blocks overlap."""
    from onnx.reference import ReferenceEvaluator

    made = onnx.helper.make_node("Col2Im", ["x", "image", "block"], ["y"], **call.keywords)
    feeds = dict(zip(made.input, [np.ones_like(args[0]), *args[1:]], strict=True))
    return ReferenceEvaluator(made).run(None, feeds)[0].max() > 1


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_node(case):
    call, args, expected = call_of(case)
    if call.keywords.get("reduction", "none") != "none":
        with pytest.raises(rs.TraceError, match="reduction"):
            call(*args)
        pytest.skip("it reduces, and is refused")
    if call.func.path.endswith("Col2Im") and overlaps(call, args):
        with pytest.raises(rs.ArgumentError, match="overlap"):
            call(*args)
        pytest.skip("its blocks overlap, and it is refused")
    # Copies of Python objects are refused, so strings go in as NumPy's fixed-width ones.
    args, expected = (
        [x.astype("U32") if getattr(x, "dtype", None) == np.dtype("O") else x for x in arrays]
        for arrays in (args, expected)
    )
    result = call(*args)
    for found, wanted in zip(result if type(result) is tuple else [result], expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("path", [path for path in DIALECT.apis if ".opset" in path])
def test_parameters_are_those_of_the_opset(path):
    _, opset, name = path.split(".")
    schema = onnx.defs.get_schema(name, int(opset.removeprefix("opset")))
    (overload,) = DIALECT.apis[path].overloads
    theirs = {each.name for each in schema.inputs} | set(schema.attributes)
    extra = {"num_outputs"} if name == "Split" else set()
    assert set(overload.signature.parameters) == (theirs - {"consumed_inputs"}) | extra


def test_the_newest_opset_is_known():
    assert onnx.defs.onnx_opset_version() == NEWEST
