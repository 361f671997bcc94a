"""The public names and signatures. A line may be added to api.txt, but never changed or removed."""

import dataclasses
import inspect
from pathlib import Path

import numpy as np
import pytest

import restride as rs


def signature(function):
    bare = [p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values()]
    return str(inspect.Signature(bare))


def members(name, kind):
    fields = (
        [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    )
    for member in sorted({*vars(kind), *fields}):
        if not member.startswith("_") or member == "__call__":
            value = getattr(kind, member, None)
            yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"


def public():
    for name in sorted(rs.__all__):
        value = getattr(rs, name)
        is_class = isinstance(value, type)
        # The other classes are results, which programs do not construct.
        yield name + (signature(value) if not is_class or name == "ConcatBuffer" else "")
        yield from members(name, value) if is_class else ()
    yield from members("fuse(fn)", type(rs.fuse(np.flip)))


def test_the_public_api_is_as_pinned():
    assert list(public()) == Path(__file__).with_name("api.txt").read_text().splitlines()


def test_nothing_else_looks_public():
    assert {name for name in vars(rs) if not name.startswith("_")} <= {*rs.__all__, "dialects"}


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("reshape(x, 5)", rs.ArgumentError),
        ("reshape(x, 'a')", rs.ArgumentTypeError),
        ("flip(x, 2)", rs.AxisError),
        ("x[9]", rs.BoundsError),
        ("torch.reshape(x, [5])", rs.OperationError),
        ("x + 1", rs.TraceError),
        ("flip(", rs.ExpressionError),
    ],
)
def test_refusals_can_be_caught_by_their_public_class(call, kind):
    with pytest.raises(kind):
        rs.evaluate(call, {"x": np.arange(4)})
