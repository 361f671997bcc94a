"""`compare` on each silent divergence, with both sides in their real frameworks."""

import pytest

import restride as rs
from checks.dialects.framework import interpreter
from restride._frontend.expressions.names import dialects_in
from restride._frontend.expressions.parse import names_in, parse
from tests.port.divergences import IN_GRAPH, PORTS, TRAPS, shapes_of

IMPORTS = {"numpy": "numpy as np", "tensorflow": "tensorflow as tf"}


def as_file(folder, side, call, shapes):
    (framework,) = dialects_in(names_in(parse(call))) or ["numpy"]
    decorator = "@tf.function(autograph=False)\n" * any(name in call for name in IN_GRAPH)
    path = folder / f"side_{side}.py"
    imports = f"import {IMPORTS.get(framework, framework)}\n"
    path.write_text(f"{imports}{decorator}def f({', '.join(shapes)}):\n    return {call}\n")
    return {side: f"{path}:f", f"python_{side}": interpreter(framework)}


def compare(folder, a, b, text):
    shapes = shapes_of(text)
    return rs.compare(
        shapes=shapes, **as_file(folder, "a", a, shapes), **as_file(folder, "b", b, shapes)
    )


@pytest.mark.parametrize(("original", "wrong", "right", "shapes"), PORTS)
def test_ports(tmp_path, original, wrong, right, shapes):
    caught = compare(tmp_path, original, wrong, shapes)
    assert caught.kind in ("values", "shape", "pieces"), caught
    passed = compare(tmp_path, original, right, shapes)
    assert passed and not passed.refused, passed


@pytest.mark.parametrize(("original", "port", "shapes"), TRAPS)
def test_traps(tmp_path, original, port, shapes):
    result = compare(tmp_path, original, port, shapes)
    assert any("trap" in warning for warning in result.warnings) if result else result.traps, result


def test_a_segmentation_fault(tmp_path):
    result = compare(
        tmp_path, "np.concatenate([x, y])", "mindspore.ops.ParallelConcat()((x, y))", "x=1 y="
    )
    assert result.kind == "crash" and result.traps, result
