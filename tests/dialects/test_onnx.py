"""The ONNX dialect where versions or frameworks differ. checks/operators has ONNX's own tests."""

import numpy as np
import pytest

import restride as rs
from restride.dialects import onnx

SHAPES = {"x": (1, 8, 2, 3)}
SHUFFLE = "onnx.DepthToSpace(x, blocksize=2, mode='CRD')"


def test_only_the_crd_order_is_a_pixel_shuffle():
    assert rs.compare(SHUFFLE, "torch.pixel_shuffle(x, 2)", SHAPES)
    assert not rs.compare("onnx.DepthToSpace(x, blocksize=2)", "torch.pixel_shuffle(x, 2)", SHAPES)


def test_it_draws_under_its_own_name():
    assert "onnx.DepthToSpace" in rs.draw(SHUFFLE, SHAPES).text()


@pytest.mark.parametrize("to", ["torch", "numpy", "paddle", "mindspore", "tensorflow"])
def test_it_translates(to):
    code = rs.translate(SHUFFLE, to=to, shapes=SHAPES).code
    x = np.arange(48, dtype=np.float32).reshape(SHAPES["x"])
    expected = x.reshape(1, 2, 2, 2, 2, 3).transpose(0, 1, 4, 2, 5, 3).reshape(1, 2, 4, 6)
    np.testing.assert_array_equal(rs.evaluate(code, {"x": x}, dialect=to), expected)


def test_a_zero_in_a_shape_keeps_the_length_unless_allowed():
    assert onnx.Reshape(np.zeros((2, 3, 4)), [0, -1]).shape == (2, 12)
    assert onnx.Reshape(np.zeros((3, 0)), [0, 3], allowzero=1).shape == (0, 3)


def test_a_backward_slice_moves_its_start_to_the_first_element():
    assert onnx.Slice(np.arange(3), [-9], [-99], [0], [-1]).tolist() == [0]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("onnx.opset13.Split(x, num_outputs=2, axis=3)", "do not divide"),
        ("onnx.Split(x, num_outputs=7, axis=1)", "negative"),
        ("onnx.opset13.Reshape(x, [-1], allowzero=1)", "allowzero"),
        ("onnx.opset13.SpaceToDepth(x, blocksize=1, mode='CRD')", "mode"),
        ("onnx.opset18.Pad(x, [0] * 8, mode='wrap')", "mode"),
        ("onnx.opset13.Trilu(x)", "not a layout function"),
        ("onnx.ScatterND(x, [[0]], x, reduction='add')", "reduction"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(rs.Error, match=words):
        rs.evaluate(call, {"x": np.zeros(SHAPES["x"])})
