"""Translations are run in NumPy and torch, and through the other frameworks' dialects."""

import ast
import random

import numpy as np
import pytest

import restride as rs
from restride._dialects import ROOTS
from restride._frontend.shapes import trace
from restride._port.translate.calls import RESULTS
from restride._port.translate.targets import target_named
from tests.dialects.conformance import FRAMEWORKS, is_faulty, ramps, records
from tests.port.translations import chain_case, described, ramp, run

pytest.importorskip("torch")


@pytest.mark.parametrize("source", FRAMEWORKS)
def test_recorded_calls(source):
    """Each goes to one other framework here, in turn, and to all four in checks/port."""
    sound = [r for r in records(source) if "outputs" in r and not is_faulty(r)]
    targets, declined = [name for name in FRAMEWORKS if name != source], 0
    for i, record in enumerate(sound):
        to, inputs = targets[i % 4], record["inputs"]
        shapes = {name: spec["shape"] for name, spec in inputs.items()}
        dtypes = {name: spec["dtype"] for name, spec in inputs.items()}
        try:
            code = rs.translate(record["call"], to=to, shapes=shapes, dtypes=dtypes).code
        except rs.Error:
            declined += 1
            continue
        result = described(run(code, to, ramps(inputs)))
        assert isinstance(result, list) == record["sequence"], (record["id"], code)
        pieces = result if record["sequence"] else [result]
        got = [{"shape": list(shape), "values": values} for shape, _, values in pieces]
        assert got == record["outputs"], (record["id"], code)
        uses = trace(code, shapes, dtypes=dtypes, dialect=to).graph.uses if got else ()
        assert not any(use.traps for use in uses), (record["id"], code)
    assert declined <= 0.02 * len(sound)


@pytest.mark.parametrize("to", FRAMEWORKS)
def test_random_chains(to):
    rng = random.Random(to)
    for _ in range(60):
        text, shape, reference = chain_case(rng)
        code = rs.translate(text, to=to, shapes={"x": shape}).code
        x = ramp(shape)
        assert described(run(code, to, {"x": x})) == described(reference(x)), (text, shape, code)


@pytest.mark.parametrize("to", FRAMEWORKS)
@pytest.mark.parametrize(
    ("call", "shape"),
    [
        ("to_format(x, 'NC1HWC0', c0=4)", (2, 5, 2, 3)),
        ("to_format(x, 'FRACTAL_Z', c0=2)", (17, 3, 2, 2)),
        ("from_format(x, 'FRACTAL_NZ', (17, 5))", (2, 2, 16, 4)),
        ("im2col(x, (2, 3), stride=2, dilation=(2, 1), padding=((1, 0), (0, 2)))", (2, 2, 5, 6)),
        ("batch_to_space_nd(x, [2, 2, 2, 2, 2])", (64, 2, 2, 2, 2, 2)),
        ("depth_to_space(x, 2, order='DCR', layout='channels_first')", (2, 16, 2, 3, 2)),
        ("torch.cat([x, x.new_ones(2, 1), torch.tensor([[7.0], [9.0]])], 1).int()", (2, 3)),
        ("np.pad(x, 1, constant_values=float('-inf'))", (2, 3)),
    ],
)
def test_compositions(call, shape, to):
    code = rs.translate(call, to=to, shapes={"x": shape}).code
    x = {"x": ramp(shape)}
    assert described(run(code, to, x)) == described(rs.evaluate(call, x))
    names = {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}
    assert names <= {"x", ROOTS[to][0], "float", "t1", "t2"}
    assert ":=" not in code


@pytest.mark.parametrize(
    ("call", "to", "code"),
    [
        ("torch.tensor_split(x, sections=3, dim=1)", "paddle", "paddle.tensor_split(x, 3, axis=1)"),
        ("x.flip(2, 3)", "paddle", "paddle.flip(x, [2, 3])"),
        ("paddle.split(x, 2, 1)", "torch", "torch.chunk(x, 2, dim=1)"),
        ("torch.flatten(x)", "mindspore", "mindspore.mint.flatten(x)"),
        ("F.pixel_shuffle(x, 2)", "paddle", "paddle.nn.functional.pixel_shuffle(x, 2)"),
        ("F.unfold(x, 2, 2)", "paddle", "paddle.nn.functional.unfold(x, 2, dilations=2)"),
        ("torch.cat([a, b], 1)", "mindspore", "mindspore.mint.cat([a, b], dim=1)"),
        ("torch.stack([a, b], 1)", "mindspore", "mindspore.ops.stack([a, b], axis=1)"),  # no kernel
        ("qkv.chunk(3, -1)", "paddle", "paddle.chunk(qkv, 3, axis=-1)"),
        ("qkv.chunk(3, -1)", "tensorflow", "tf.split(qkv, 3, axis=-1)"),
        ("torch.cat(xs, 1)", "tensorflow", "tf.concat(xs, axis=1)"),
        ("paddle.reshape(x, [0, -1])", "numpy", "np.reshape(x, (x.shape[0], -1))"),
    ],
)
def test_the_targets_own_operator_is_used(call, to, code):
    assert rs.translate(call, to=to).code == code


def torch_itself(call, x):
    return described(run(call.replace("F.", "torch.nn.functional."), "torch", {"x": x}))


@pytest.mark.parametrize(
    ("call", "to"),
    [
        ("x.split(4)", "paddle"),
        ("torch.tensor_split(x, [-7])", "paddle"),
        ("torch.tensor_split(x, 3, -1)", "tensorflow"),
        ("torch.chunk(x, 3)", "numpy"),
        ("torch.squeeze(x, -2)", "numpy"),
        ("F.pad(x, [1, 0, 0, 2])", "paddle"),
        ("F.pad(x, [-1, 2])", "tensorflow"),
        ("F.pad(x, [0, 5 - x.shape[-1] % 5])", "tensorflow"),
        ("torch.roll(x, 5, -1)", "mindspore"),
        ("x.repeat(2, 3)", "tensorflow"),
        ("x.unfold(0, 3, 2)", "mindspore"),
        ("x.reshape(*x.shape[:-1], 2, -1).transpose(-1, -2)", "numpy"),
        ("torch.narrow(x, 0, 1, x.shape[0] // 2)", "paddle"),
    ],
)
def test_without_shapes_the_code_is_right_for_other_shapes(call, to):
    translation = rs.translate(call, to=to)
    conditions = [note for note in translation.notes if note.startswith(("Holds only", "Raises"))]
    assert not conditions
    rng, tried = random.Random(call), 0
    for _ in range(60):
        x = ramp([rng.choice([1, 1, 2, 4, 5, 6, 9, 10, 17]) for _ in range(rng.randint(0, 3))])
        try:
            expected = torch_itself(call, x)
        except (RuntimeError, IndexError):
            continue
        tried += 1
        assert described(run(translation.code, to, {"x": x})) == expected, x.shape
    assert tried >= 15


def test_batch_to_space_for_torch_takes_any_rank_and_an_empty_batch():
    call = "tf.batch_to_space(x, [2, 3], [[0, 1], [1, 0]])"
    code = rs.translate(call, to="torch").code
    for shape in [(6, 1, 2), (12, 3, 2, 5), (6, 2, 1, 2, 3), (0, 2, 2, 1)]:
        x = {"x": ramp(shape)}
        assert described(run(code, "torch", x)) == described(rs.evaluate(call, x))


def test_a_threshold_in_the_expression_is_not_missed():
    call = "torch.flip(x, [0]) if len(x) > 1000 else torch.roll(x, min(len(x) // 2, 300), 0)"
    code = rs.translate(call, to="numpy").code
    for x in map(ramp, [(5,), (700,), (1001,)]):
        assert described(run(code, "numpy", {"x": x})) == torch_itself(call, x)


def test_a_call_that_would_kill_mindspore_is_not_written():
    code = rs.translate("paddle.flip(x, [0])", to="mindspore", shapes={"x": (3, 0)}).code
    assert "flip" not in code and "reverse" not in code
    assert run(code, "mindspore", {"x": ramp((3, 0))}).shape == (3, 0)


@pytest.mark.parametrize(
    ("call", "to", "note"),
    [
        ("F.unfold(x, 2)", "paddle", "Holds only where x has 4 axes"),
        ("torch.tensor_split(x, 3)", "mindspore", "Holds where no axis has length 0"),
        ("np.pad(x, 2, 'reflect')", "tensorflow", "Raises an error on some shapes"),
    ],
)
def test_a_condition_is_stated(call, to, note):
    assert any(each.startswith(note) for each in rs.translate(call, to=to).notes)


def test_a_trap_of_the_target_is_avoided_only_where_it_applies():
    call = "torch.tensor_split(x, [-7])"
    near, far = (rs.translate(call, to="paddle", shapes={"x": (n,)}) for n in (5, 9))
    assert near.code == "[x[:-7], x[-7:]]" and "wraps around twice" in near.notes[0]
    assert far.code == "paddle.tensor_split(x, [-7])" and far.notes == []


def test_a_trap_of_the_source_is_noted():
    translation = rs.translate("paddle.tensor_split(x, [-7])", to="torch", shapes={"x": (5,)})
    assert translation.code == "torch.tensor_split(x, [-7])"
    assert "wraps around twice" in translation.notes[0]


def test_a_dtype_without_a_kernel_is_composed():
    options = {"to": "paddle", "shapes": {"x": (1, 4, 2, 2)}, "dtypes": {"x": "int64"}}
    code = rs.translate("F.pixel_shuffle(x, 2)", **options).code
    assert "pixel_shuffle" not in code
    x = ramp((1, 4, 2, 2), "int64")
    assert described(run(code, "paddle", {"x": x})) == torch_itself("F.pixel_shuffle(x, 2)", x)


def test_a_wrong_rule_is_never_emitted(monkeypatch):
    RESULTS.clear()
    rules = target_named("paddle").by_step
    wrong = [lambda x, axis: iter([f"paddle.flip({x}, {axis[0]})"])]
    monkeypatch.setitem(rules, "flip", wrong + rules["flip"])
    translation = rs.translate("x.flip(0, 1)", to="paddle", shapes={"x": (2, 2)})
    assert translation.code == "paddle.flip(x, [0, 1])"


def test_methods_alone_must_have_one_meaning():
    options = {"to": "tensorflow", "shapes": {"x": (3,)}}
    assert rs.translate("x.repeat(2)", dialect="torch", **options).code == "tf.tile(x, [2])"
    assert rs.translate("x.repeat(2)", dialect="numpy", **options).code == "tf.repeat(x, 2)"
    for target in ("tensorflow", "torch"):
        with pytest.raises(ValueError, match="say whose"):
            rs.translate("x.repeat(2)", to=target, shapes={"x": (3,)})
    code = rs.translate("x.transpose(2, 0, 1)", to="torch", shapes={"x": (2, 3, 4)}).code
    assert (
        code == rs.translate("np.transpose(x, (2, 0, 1))", to="torch", shapes={"x": (2, 3, 4)}).code
    )


def test_a_shared_value_is_computed_once():
    call = "y = torch.roll(torch.flip(x, [0, 1]), 1, 0); torch.cat([y, y.flip(0), y])"
    translation = rs.translate(call, to="numpy", shapes={"x": (3, 2)})
    assert translation.code.count("np.roll") == translation.module.count("np.roll") == 1
    x = ramp((3, 2))
    y = np.roll(x[::-1, ::-1], 1, 0)
    assert np.array_equal(run(translation.code, "numpy", {"x": x}), np.vstack([y, y[::-1], y]))


def test_huge_shapes_need_no_memory():
    shapes = {"x": (10**4, 4, 10**4, 10**4)}
    assert "transpose" in rs.translate("F.pixel_shuffle(x, 2)", to="numpy", shapes=shapes).code


@pytest.mark.parametrize(
    ("call", "options", "error", "message"),
    [
        ("np.flip(x)", {"to": "padle"}, ValueError, "did you mean paddle"),
        ("np.flip(x)", {"to": "cann"}, ValueError, "cannot be written for cann"),
        ("np.flip(x)", {"to": None}, ValueError, "no dialect"),
        ("np.flip(x", {}, ValueError, "cannot read"),
        ("torch.flp(x, [0])", {}, ValueError, "did you mean torch.flip"),
        ("np.pad(x, 1, 'mean')", {}, TypeError, "not layout"),
        ("x.shape", {"shapes": {"x": (2,)}}, ValueError, "not an array"),
        ("np.flip(x, 3)", {"shapes": {"x": (2,)}}, IndexError, "out of range"),
        ("x.narrow(d, 0, 1)", {"to": "tf", "dialect": "torch"}, ValueError, "the value of d"),
        ("x.flip(**options)", {"to": "tf"}, ValueError, "write out its"),
        ("x.view(n)", {"values": {"n": object()}}, TypeError, "a number or a tuple"),
        ("torch = x.T; torch[0]", {}, ValueError, "rename it"),
        ("y = x.view(2, 3); y[0, 0] = 1", {"to": "paddle"}, ValueError, "writes to a view"),
        ("y = x.t(); y += 1; z = x", {"to": "tf"}, ValueError, "it also changes x"),
        ("tf.reshape(x, tf.shape(x) * 1)", {}, ValueError, "whole shape tensor"),
        ("np.flip(x)", {"shapes": {"x": (-2,)}}, ValueError, "at least 0"),
        ("np.flip(x)", {"shapes": (2, 3)}, TypeError, "dict"),
        ("np.flip(x)", {"dtypes": {"x": "flot"}}, TypeError, "'flot' is not a dtype"),
        ("np.flip(x)", {"dtypes": {"x": "(2,"}}, TypeError, "is not a dtype"),
        ("np.flip(x)", {"dtypes": {"y": "int8"}}, ValueError, "y, which is not an input"),
        ("np.flip(x)", {"shapes": {"x": ("H", "H/2")}}, ValueError, "not a shape"),
        (
            "np.reshape(x, [1] * 10)",
            {"to": "paddle", "shapes": {"x": ()}},
            ValueError,
            "limit is 9",
        ),
        (3, {}, TypeError, "expression or a function"),
    ],
)
def test_refusals(call, options, error, message):
    with pytest.raises(error, match=message) as caught:
        rs.translate(call, **{"to": "torch", **options})
    assert isinstance(caught.value, rs.Error)
