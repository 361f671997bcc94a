"""Every operator, through every face of restride. A new operator is picked up by itself.

Each call comes from the operator's docstring, whose result the doctests hold.
"""

import numpy as np
import pytest

import restride as rs
from restride._cli import main
from restride._dialects import FRAMEWORKS
from restride._dispatch.operators import OPERATORS
from restride._pages.reference.samples import examples_of
from tests.port.translations import described, ramp, run

torch = pytest.importorskip("torch")


@pytest.mark.parametrize("name", sorted(OPERATORS))
def test_an_operator_has_every_face(name, tmp_path):
    sample = examples_of(name)[0]  # which is also its reference page's
    call, shapes = sample.call, sample.shapes
    arrays = {key: ramp(shape, start=100 * i + 1) for i, (key, shape) in enumerate(shapes.items())}
    function = eval(f"lambda {', '.join(shapes)}: rs.{call}", {"rs": rs, "np": np})
    result = function(**arrays)
    expected = described(result)

    assert described(rs.evaluate(call, arrays)) == expected
    fused = rs.fuse(function)
    assert described(fused(**arrays)) == described(fused(**arrays)) == expected

    tensors = [torch.tensor(x, dtype=torch.float64, requires_grad=True) for x in arrays.values()]
    assert torch.autograd.gradcheck(function, tensors, fast_mode=True)
    traced = torch.fx.symbolic_trace(function)
    assert described(traced(*map(torch.tensor, arrays.values()))) == expected

    assert "<svg" in rs.draw(call, shapes).svg
    assert rs.compare(call, f"rs.{call}", shapes)
    for to in FRAMEWORKS:
        code = rs.translate(call, to=to, shapes=shapes).code
        assert described(run(code, to, arrays)) == expected, code

    for key, x in arrays.items():
        np.save(tmp_path / f"{key}.npy", x)
    inputs = [f"{key}={tmp_path / key}.npy" for key in arrays]
    assert main(["run", call, *inputs, "-o", str(tmp_path / "out.npz")]) == 0
    with np.load(tmp_path / "out.npz") as saved:
        pieces = described([saved[key] for key in saved.files])
    assert pieces == (expected if isinstance(result, tuple) else [expected])
